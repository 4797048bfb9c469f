package scan

import (
	"context"
	"fmt"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/position"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/step"
)

// KeyQuery sends the rows from the bookmark's key, for INCREMENTAL and for a bridge.
type KeyQuery struct {
	Work   *plan.Work
	Feed   *emit.Feed
	Source Source
	// Reading is the key as it stood before the query.
	Reading KeyReading
}

// Task gives the query's one task.
func (q *KeyQuery) Task() Task {
	var first *early
	if shape := q.Work.Shape; isSmall(shape.Table) || shape.Table.IndexLedBy(q.Work.Key.Column.Name) != nil {
		first = newEarly(q.Feed, shape, q.Source, fewChanges, func(ctx context.Context, k *worker) (Page, error) {
			return q.cursor(k, true).Next(ctx, 0)
		})
	}
	return Task{feed: q.Feed, early: first, run: func(ctx context.Context, k *worker) error { return q.run(ctx, k, first) }}
}

func (q *KeyQuery) cursor(k *worker, hasFewRows bool) *keyCursor {
	w := q.Work
	cursor := &keyCursor{query: q, worker: k, hasFewRows: hasFewRows, from: w.Key.Earlier(w.Key.Token(q.Feed.Bookmark().Key.Value), w.Stream.Lookback)}
	// Without an index every page would cost a scan, and without a safe value there is none at which a page could end.
	if index := w.Shape.Table.IndexLedBy(w.Key.Column.Name); index != nil && q.Reading.Safe != nil {
		cursor.index = index.Name
	}
	return cursor
}

func (q *KeyQuery) run(ctx context.Context, k *worker, first *early) error {
	w := q.Work
	end := []step.Step{step.EndBridge()}
	if w.Plan.Action == bookmarks.QueryKey {
		var start position.Position
		if w.BeginsSpell {
			start = w.Start
		}
		q.Feed.Apply(step.BeginKeyQuery(w.Key, start, q.Reading.Highest))
		end = []step.Step{step.EndKeyQuery(w.Shape, w.Start, w.Clock.Now), w.NoteLiveColumns()}
	}
	err := k.pager(first.before(q.Source), w.Shape).Read(ctx, q.cursor(k, first.isRead()), func(read func(rows.Visitor) error) (int, error) {
		return k.chunk(ctx, q.Feed, w.Shape, emit.Records, func(to *emit.Writer) error {
			return read(func(encoder *rows.Encoder, cells [][]byte) error { return to.Row(encoder, cells, emit.Read) })
		})
	})
	if err == nil {
		err = k.buffer.Commit(q.Feed, append(end, step.RaiseKey(w.Key, q.Reading.Safe))...)
	}
	if err != nil {
		return err
	}
	return k.pool.atSafePoint()
}

// keyCursor pages by spans of the key's values, so that rows which share a value are never parted.
type keyCursor struct {
	query  *KeyQuery
	worker *worker
	// index is empty for a reading in one page.
	index string
	// hasFewRows is true if one page is enough.
	hasFewRows bool
	// The present page runs from one value to before another. A nil value leaves that side open.
	from, below []byte
	isPastFirst bool
}

func (c *keyCursor) Next(ctx context.Context, pageRows int) (page Page, err error) {
	key := c.query.Work.Key
	if c.index != "" && !c.hasFewRows {
		if c.below, err = c.findPageEnd(ctx, pageRows); err != nil {
			return page, err
		}
	}
	page = Page{Query: rows.Query{Index: c.index}}
	if c.isPastFirst {
		page.Query.Where, err = key.Between(repkey.Bound{Operator: ">=", Token: c.from}, repkey.Bound{Operator: "<", Token: c.below})
	} else {
		page.Query.Where, err = key.From(c.from, c.below)
	}
	return page, err
}

func (c *keyCursor) Pass(_ context.Context, page *Page) (more bool, err error) {
	q := c.query
	if len(q.Work.Shape.Key) == 0 && page.Rows > 0 {
		q.Feed.Apply(step.WarnSince(fmt.Sprintf("the target may hold rows twice from %s on, because a query by replication key sends some again "+
			"and the table has no key; add one, or name key properties in the catalog, %s", drift.FormatTime(q.Work.Clock.Now), drift.AfterNewKey)))
	}
	if c.below == nil {
		return false, nil
	}
	c.from, c.isPastFirst = c.below, true
	if err := c.worker.buffer.Commit(q.Feed, step.RaiseKey(q.Work.Key, c.from)); err != nil {
		return false, err
	}
	return true, c.worker.pool.atSafePoint()
}

// findPageEnd gives a value about so many rows on, or nil if the safe value comes first.
func (c *keyCursor) findPageEnd(ctx context.Context, pageRows int) ([]byte, error) {
	w := c.query.Work
	where, err := w.Key.Between(repkey.Bound{Operator: ">", Token: c.from}, repkey.Bound{Operator: "<=", Token: c.query.Reading.Safe})
	if err != nil {
		return nil, err
	}
	order := keyset.Order{w.Key.Column}
	end, err := w.Shape.Probe(ctx, c.query.Source, rows.Query{Where: where, Index: c.index, OrderBy: order.Ascending(), Offset: pageRows - 1, Extra: order})
	if end == nil {
		return nil, err
	}
	return []byte(end[0]), err
}
