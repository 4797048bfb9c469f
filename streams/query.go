package streams

import (
	"context"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// queryKey sends the rows from the bookmark's key, for INCREMENTAL and for a bridge.
func (k *worker) queryKey(ctx context.Context, w *work) error {
	p := k.pass
	from := w.key.earlier(w.key.token(p.ledger.read(w.stream).Key.Value), w.Lookback)
	var err error
	// With no ceiling there is no value at which a page could end.
	if index := w.shape.Table.IndexLedBy(w.key.column.Name); index != nil && w.ceiling != nil {
		err = k.queryPages(ctx, w, index.Name, from)
	} else {
		err = k.queryOnce(ctx, w, from)
	}
	if err != nil {
		return err
	}
	p.ledger.update(w.stream, func(b *bookmarks.Bookmark) {
		w.key.raise(b, w.ceiling)
		if b.Bridging = false; w.plan.Action == bookmarks.QueryKey {
			b.Position, b.SyncedAt = w.start, p.clock.Now
			noteDefinition(b, w.shape, &w.shape.Table.Definition)
		}
	})
	return p.ledger.printIfDue()
}

// queryOnce also serves a view or an unindexed key, where every page would cost a scan and a sort.
func (k *worker) queryOnce(ctx context.Context, w *work, from []byte) error {
	query, err := w.key.queryFrom(from)
	if err == nil {
		_, err = k.readChunk(ctx, w, query, false)
	}
	return err
}

// queryFrom finds all the rows that are new since a value of the key.
func (k *replicationKey) queryFrom(from []byte) (rows.Query, error) {
	if from == nil {
		return rows.Query{}, nil
	}
	newer, err := keyset.Condition(k.column, ">=", string(from))
	return rows.Query{Where: []string{"(" + newer + " OR " + k.isNull() + ")"}}, err
}

func (k *replicationKey) isNull() string { return table.Quote(k.column.Name) + " IS NULL" }

// queryPages reads spans of the key's values, so that rows which share a value are never parted.
func (k *worker) queryPages(ctx context.Context, w *work, index string, from []byte) error {
	if w.key.column.Nullable {
		if _, err := k.readChunk(ctx, w, rows.Query{Where: []string{w.key.isNull()}, Index: index}, false); err != nil {
			return err
		}
	}
	var last chunk
	for {
		until, err := k.findPageEnd(ctx, w, index, from, k.nextLimit(last))
		if err != nil {
			return err
		}
		where, err := w.key.between(bound{">=", from}, bound{"<", until})
		if err != nil {
			return err
		}
		if last, err = k.readChunk(ctx, w, rows.Query{Where: where, Index: index}, false); err != nil || until == nil {
			return err
		}
		from = until
		k.pass.ledger.update(w.stream, func(b *bookmarks.Bookmark) { w.key.raise(b, until) })
		if err := k.pass.ledger.printIfDue(); err != nil {
			return err
		}
	}
}

// findPageEnd gives a value about so many rows on, or nil if the ceiling comes first.
func (k *worker) findPageEnd(ctx context.Context, w *work, index string, from []byte, pageRows int) ([]byte, error) {
	where, err := w.key.between(bound{">", from}, bound{"<=", w.ceiling})
	if err != nil {
		return nil, err
	}
	conn, err := k.Conn(ctx)
	if err != nil {
		return nil, err
	}
	order := keyset.Order{w.key.column}
	end, err := w.shape.Probe(ctx, conn, rows.Query{Where: where, Index: index, OrderBy: order.Ascending(), Offset: pageRows - 1, Extra: order})
	if end == nil {
		return nil, err
	}
	return []byte(end[0]), err
}
