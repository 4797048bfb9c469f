package streams

import (
	"context"
	"slices"
	"time"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// A ceiling is a value of the replication key below which no write is still to be committed, as far as the
// tap can see. Once everything that is visible after it was taken has been sent, it can be saved as the key.

// takeCeilings sets each work's ceiling, and leaves it nil where the key cannot move. For a work that has a
// candidate from the log, that stands in for a query. While it waits for writers it calls meanwhile.
func (p *pass) takeCeilings(ctx context.Context, works []*work, c clock, meanwhile func() error) error {
	var counters []*work
	for _, w := range works {
		var err error
		if w.ceiling, err = p.findCeiling(ctx, w, c); err != nil {
			if err := p.stop(w, err); err != nil {
				return err
			}
		}
		if w.ceiling != nil && !w.key.isTime() {
			counters = append(counters, w)
		}
	}
	if len(counters) == 0 || !c.WritersKnown {
		return nil
	}
	// Nothing tells which numbers an open transaction holds, so the key waits for it or stays.
	ended, err := p.awaitWriters(ctx, c, meanwhile)
	if err == nil && !ended {
		for _, w := range counters {
			w.ceiling = nil
			w.tell("a transaction that has written stays open on the source, so the replication key does not move yet")
		}
	}
	return err
}

func (p *pass) findCeiling(ctx context.Context, w *work, c clock) ([]byte, error) {
	var limit []byte
	if w.key.isTime() {
		limit = w.key.at(c.Now.Add(-c.OldestWriter), c)
	}
	saved := w.key.token(p.ledger.read(w.stream).Key.Value)
	if w.follower != nil && w.follower.highest != nil && saved != nil {
		if limit != nil && w.key.compare(limit, w.follower.highest) < 0 {
			return limit, nil
		}
		return slices.Clone(w.follower.highest), nil
	}
	query := rows.Query{Extra: keyset.Order{w.key.column}, OrderBy: table.Quote(w.key.column.Name) + " DESC"}
	var err error
	if query.Where, err = w.key.between(bound{">", saved}, bound{"<=", limit}); err != nil {
		return nil, err
	}
	conn, err := p.conn(ctx)
	if err != nil {
		return nil, err
	}
	found, err := w.shape.Probe(ctx, conn, query)
	if found == nil {
		return nil, err
	}
	return []byte(found[0]), err
}

// bound is one side of a span of the replication key. With a nil token that side is open.
type bound struct {
	operator string
	token    []byte
}

// between gives the conditions for the rows whose key is not NULL and lies within the bounds.
func (k *replicationKey) between(bounds ...bound) ([]string, error) {
	var conditions []string
	for _, side := range bounds {
		if side.token == nil {
			continue
		}
		condition, err := keyset.Condition(k.column, side.operator, string(side.token))
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	if conditions == nil {
		conditions = []string{table.Quote(k.column.Name) + " IS NOT NULL"}
	}
	return conditions, nil
}

// awaitWriters reports whether the transactions that are writing now end within a short while.
func (p *pass) awaitWriters(ctx context.Context, last clock, meanwhile func() error) (bool, error) {
	// The server refreshes its list of transactions only when it has not been read for 100 ms.
	const refresh, step, looks = 120 * time.Millisecond, 20 * time.Millisecond, 8
	var open []string
	for look := range looks {
		for time.Since(last.taken) < refresh {
			if err := sleep(ctx, step); err != nil {
				return false, err
			}
			if err := meanwhile(); err != nil {
				return false, err
			}
		}
		conn, err := p.conn(ctx)
		if err != nil {
			return false, err
		}
		if last, err = readClock(ctx, conn); err != nil {
			return false, err
		}
		if !last.WritersKnown {
			return false, nil
		}
		if look == 0 {
			open = last.Writers
		}
		if open = slices.DeleteFunc(slices.Clone(open), func(id string) bool { return !slices.Contains(last.Writers, id) }); len(open) == 0 {
			return true, nil
		}
	}
	return false, nil
}
