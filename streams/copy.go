package streams

import (
	"context"
	"fmt"
	"log/slog"
	"math/big"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// startCopy takes a new version and both bookmarks, as they stand before any row is read.
func (p *pass) startCopy(w *work) {
	p.ledger.update(w.stream, func(b *bookmarks.Bookmark) {
		isFirst := b.Version == 0 && b.SyncedMethod == ""
		if w.plan.Action != bookmarks.StartCopy {
			slog.Info("copy the table again ("+b.Recopy+")", "stream", w.Name, "method", b.Method)
		}
		b.Warnings = nil
		if !isFirst && b.Method != spec.FullTable {
			p.tellOfLeftovers(w, b)
		}
		// Targets give a batch's rows no version, so activating one would retire them all. They also load a
		// batch ahead of the deletes that they still hold.
		b.Unversioned = p.Run.Batch != nil && (isFirst || !p.Run.ActivateVersion && w.deletes.Load() == 0)
		if p.Run.Batch != nil && !b.Unversioned {
			w.tell("this copy is sent as records, not as BATCH, so that the target can remove the rows that are gone")
		}
		b.Version, b.Recopy, b.SyncedMethod, b.SyncedAt = nextVersion(b.Version), "", b.Method, p.clock.Now
		b.Position, b.Shadow, b.Mark, b.Bridging = w.start, position.Position{}, nil, false
		b.Copy = &bookmarks.Copy{Ranges: []keyset.Range{{}}}
		if index := w.shape.PagingIndex(); index != nil {
			b.Copy.Key = index.Columns
		}
		if w.key != nil {
			w.key.raise(b, w.ceiling)
		}
		w.changesProblem(b, dropsSince(b.Definition, w.shape.Table))
		b.Delivered.Retired = slices.DeleteFunc(slices.Clone(b.Delivered.Retired), func(name string) bool {
			return name == anyRetired || w.shape.Emits(name)
		})
		noteDefinition(b, w.shape, &w.shape.Table.Definition)
	})
	if p.ledger.read(w.stream).Method == spec.LogBased {
		w.follower = p.tail.newFollower(w, w.start, &w.shape.Table.Definition)
	}
}

// tellOfLeftovers says that a recopy alone does not remove rows whose deletes were never logged.
func (p *pass) tellOfLeftovers(w *work, b *bookmarks.Bookmark) {
	if p.Run.ActivateVersion {
		w.tell("rows that are gone with no delete in the log are removed by ACTIVATE_VERSION after this copy; " +
			"if the target ignores that message, run `tap-mysql verify --repair`")
		return
	}
	b.Warn(fmt.Sprintf("the stream was copied again at %s (%s), and with activate_version off the target keeps any row "+
		"that is gone with no delete in the log; run `tap-mysql verify --repair`", formatTime(p.clock.Now), b.Recopy))
}

// tableCopy is a copy in progress. Each of its ranges is read by one worker at a time.
type tableCopy struct {
	pass *pass
	work *work
	// order and index are empty for a table that must be read in one pass.
	order   keyset.Order
	index   string
	asBatch bool

	// ranges and chunks are changed under the ledger's lock.
	ranges []*keyset.Range
	chunks int
}

func newTableCopy(p *pass, w *work, b *bookmarks.Bookmark) *tableCopy {
	c := &tableCopy{pass: p, work: w, asBatch: p.Run.Batch != nil && b.Unversioned}
	if index := w.shape.PagingIndex(); index != nil {
		c.order, c.index = keyset.OrderOf(&w.shape.Table.Definition, index.Columns), index.Name
	}
	for _, r := range b.Copy.Ranges {
		c.ranges = append(c.ranges, &r)
	}
	return c
}

func (c *tableCopy) tasks() []task {
	tasks := make([]task, len(c.ranges))
	for i, r := range c.ranges {
		tasks[i] = c.task(r)
	}
	return tasks
}

func (c *tableCopy) task(r *keyset.Range) task {
	return task{c.work, func(ctx context.Context, k *worker) error { return c.copyRange(ctx, k, r) }}
}

func (c *tableCopy) copyRange(ctx context.Context, k *worker, r *keyset.Range) error {
	c.edit(func() {
		if c.chunks == 0 {
			c.work.progress.BeginCopy(c.work.shape.Table.EstimatedRows)
		}
		c.chunks++
	})
	last := guessChunk(c.work.shape)
	for {
		leg, isAll := c.order.FirstLeg(*r)
		query, err := c.query(leg, k.nextLimit(last))
		if err != nil {
			return fmt.Errorf("the bookmark's copy_ranges do not fit the table: %w; run `tap-mysql state resync`", err)
		}
		if last, err = k.readChunk(ctx, c.work, query, c.asBatch); err != nil {
			return err
		}
		if last.last == nil && isAll {
			return c.finishRange(ctx, k, r)
		}
		if last.last == nil {
			last.last = leg.Last
		}
		if slices.Equal(last.last, r.After) {
			return fmt.Errorf("the copy of %s does not get past %s; check the table with CHECK TABLE", c.work.Table, c.order.Describe(r.After))
		}
		previous := r.After
		c.edit(func() { r.After, c.chunks = last.last, c.chunks+1 })
		if err := c.pass.ledger.printIfDue(); err != nil {
			return err
		}
		if err := c.share(ctx, k, r, previous, last); err != nil {
			return err
		}
	}
}

func (c *tableCopy) query(r keyset.Range, limit int) (rows.Query, error) {
	if c.order == nil {
		return rows.Query{}, nil
	}
	if c.asBatch {
		limit = min(c.pass.Run.Batch.Rows, orUnlimited(c.pass.Run.ChunkRows))
	}
	where, err := c.order.Within(r)
	return rows.Query{Where: where, OrderBy: c.order.AscendingWithin(r), Index: c.index, Limit: limit, Extra: c.order}, err
}

// edit changes the ranges and the bookmark together.
func (c *tableCopy) edit(change func()) {
	c.pass.ledger.update(c.work.stream, func(b *bookmarks.Bookmark) {
		change()
		b.Copy = &bookmarks.Copy{Key: b.Copy.Key}
		for _, r := range c.ranges {
			b.Copy.Ranges = append(b.Copy.Ranges, *r)
		}
	})
}

// finishRange keeps the last range in the bookmark until the copy has been checked and activated.
func (c *tableCopy) finishRange(ctx context.Context, k *worker, r *keyset.Range) error {
	isLast := false
	c.edit(func() {
		if isLast = len(c.ranges) == 1; !isLast {
			c.ranges = slices.DeleteFunc(c.ranges, func(other *keyset.Range) bool { return other == r })
		}
	})
	if !isLast {
		return nil
	}
	if err := c.checkOrderHeld(ctx, k); err != nil {
		return err
	}
	if b := c.pass.ledger.read(c.work.stream); c.pass.Run.ActivateVersion && !b.Unversioned {
		if err := c.pass.out.ActivateVersion(c.work.Name, b.Version); err != nil {
			return err
		}
	}
	c.pass.ledger.update(c.work.stream, func(b *bookmarks.Bookmark) { b.Copy = nil })
	c.work.progress.EndCopy()
	return c.pass.ledger.printIfDue()
}

// checkOrderHeld catches an ALTER between two chunks that sorted the key another way, so that rows were passed over.
func (c *tableCopy) checkOrderHeld(ctx context.Context, k *worker) error {
	if c.chunks < 2 {
		return nil
	}
	conn, err := k.Conn(ctx)
	if err != nil {
		return err
	}
	tables, err := conn.Describe(ctx, []table.Name{c.work.Table})
	if now := tables[c.work.Table]; err == nil && (now == nil || !c.order.SortsLike(keyset.OrderOf(&now.Definition, c.order.Names()))) {
		return errTableChanged
	}
	return err
}

// share gives the far part of a range to an idle worker, unless the chunks are so small that it would not pay.
func (c *tableCopy) share(ctx context.Context, k *worker, r *keyset.Range, previous keyset.Key, last chunk) error {
	const worthSharing = 1 << 20
	if last.bytes < worthSharing || !k.queue.hasIdleWorker() {
		return nil
	}
	middle, err := c.findMiddle(ctx, k, *r, previous, last.rows)
	if err != nil || middle == nil {
		return err
	}
	far := &keyset.Range{After: middle, Last: r.Last}
	c.edit(func() { r.Last, c.ranges = middle, slices.Insert(c.ranges, slices.Index(c.ranges, r)+1, far) })
	k.queue.add(c.task(far))
	return nil
}

// findMiddle gives a key inside the range, or nil if little is left. It halves dense integers, which costs
// the server nothing, and otherwise has the server count a few chunks ahead.
func (c *tableCopy) findMiddle(ctx context.Context, k *worker, r keyset.Range, previous keyset.Key, chunkRows int) (keyset.Key, error) {
	const chunksAhead, mostChunksWhenDense = 4, 100_000
	conn, err := k.Conn(ctx)
	if err != nil {
		return nil, err
	}
	query, err := c.query(r, 1)
	if err != nil {
		return nil, err
	}
	if len(c.order) == 1 && c.order[0].IsInteger() && previous != nil {
		highest := query
		highest.OrderBy += " DESC"
		end, err := c.work.shape.Probe(ctx, conn, highest)
		if err != nil || end == nil {
			return nil, err
		}
		left, stride := difference(end, r.After), difference(r.After, previous)
		switch chunks := new(big.Int).Quo(left, stride); {
		case chunks.Cmp(big.NewInt(2)) < 0:
			return nil, nil
		case chunks.Cmp(big.NewInt(mostChunksWhenDense)) < 0:
			return keyset.Key{difference(end, keyset.Key{left.Rsh(left, 1).String()}).String()}, nil
		}
	}
	query.Offset = chunksAhead * chunkRows
	return c.work.shape.Probe(ctx, conn, query)
}

// difference subtracts keys of one integer column.
func difference(a, b keyset.Key) *big.Int {
	x, y := new(big.Int), new(big.Int)
	x.SetString(a[0], 10)
	y.SetString(b[0], 10)
	return x.Sub(x, y)
}
