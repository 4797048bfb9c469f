package streams

import (
	"context"
	"slices"
	"strings"
	"time"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// A ceiling is a value of the replication key below which no write is still to be committed, as far as the
// tap can see. Once everything that is visible after it was taken has been sent, it can be saved as the key.

// takeCeilings sets each work's ceiling, and leaves it nil where the key cannot move. For a work that has a
// candidate from the log, that stands in for a query. While it waits for writers it calls meanwhile.
func (p *pass) takeCeilings(ctx context.Context, works []*work, meanwhile func() error) error {
	var rising []*work
	for _, w := range p.withoutQuiet(ctx, works) {
		var err error
		if w.ceiling, err = p.findHighest(ctx, w); err != nil {
			if err := p.stop(w, err); err != nil {
				return err
			}
		}
		if w.ceiling != nil {
			rising = append(rising, w)
		}
	}
	if len(rising) == 0 {
		return nil
	}
	c, err := p.readWriters(ctx)
	if err != nil {
		return err
	}
	var counters []*work
	for _, w := range rising {
		if !w.key.isTime() {
			counters = append(counters, w)
		} else if limit := w.key.at(c.Now.Add(-c.OldestWriter), c); w.key.compare(limit, w.ceiling) < 0 {
			w.ceiling = limit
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

// withoutQuiet drops the works whose key has no higher value. It asks about many tables in one query, which
// spares a run with no changes two round trips for each.
func (p *pass) withoutQuiet(ctx context.Context, works []*work) (busy []*work) {
	const tablesAtOnce = 50
	for some := range slices.Chunk(works, tablesAtOnce) {
		answers := p.askForHigher(ctx, some)
		for i, w := range some {
			if w.ceiling = nil; answers == nil || answers.Int(i) == 1 {
				busy = append(busy, w)
			}
		}
	}
	return busy
}

// askForHigher gives a 0 for each quiet work. After any error it gives nil, and each table's own query meets that error.
func (p *pass) askForHigher(ctx context.Context, works []*work) source.Row {
	questions := make([]string, len(works))
	for i, w := range works {
		if questions[i] = "1"; w.shape.Table.IndexLedBy(w.key.column.Name) == nil || w.follower != nil {
			continue
		}
		conditions, err := p.higherValues(w)
		if err == nil {
			questions[i], err = w.shape.Exists(conditions...)
		}
		if err != nil {
			return nil
		}
	}
	conn, err := p.Conn(ctx)
	if err != nil {
		return nil
	}
	answers, err := conn.Query(ctx, "SELECT "+strings.Join(questions, ", "))
	if err != nil {
		return nil
	}
	return answers[0]
}

// higherValues gives the conditions for values above the saved one, leaving out times that are still to come.
func (p *pass) higherValues(w *work) ([]string, error) {
	var limit []byte
	if w.key.isTime() {
		limit = w.key.at(p.clock.now(), p.clock)
	}
	return w.key.between(bound{">", w.key.token(p.ledger.read(w.stream).Key.Value)}, bound{"<=", limit})
}

func (p *pass) findHighest(ctx context.Context, w *work) ([]byte, error) {
	if w.follower != nil && w.follower.highest != nil && p.ledger.read(w.stream).Key.Value != nil {
		return slices.Clone(w.follower.highest), nil
	}
	conditions, err := p.higherValues(w)
	if err != nil {
		return nil, err
	}
	conn, err := p.Conn(ctx)
	if err != nil {
		return nil, err
	}
	found, err := w.shape.Probe(ctx, conn, rows.Query{
		Where: conditions, Extra: keyset.Order{w.key.column}, OrderBy: table.Quote(w.key.column.Name) + " DESC",
	})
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
			if err := source.Pause(ctx, step); err != nil {
				return false, err
			}
			if err := meanwhile(); err != nil {
				return false, err
			}
		}
		var err error
		if last, err = p.readWriters(ctx); err != nil {
			return false, err
		}
		// Another client can keep the list from being refreshed. That ends no transaction that was seen.
		if !last.WritersKnown && look > 0 {
			continue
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
