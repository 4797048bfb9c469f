package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// KeyReading is how far a feed's replication key has come on the source.
type KeyReading struct {
	// Safe is a value below which no write is still to be committed, as far as the tap can see. Once everything that is
	// visible after the reading has been sent, it can be saved as the key. It is nil if the key cannot move.
	Safe []byte
	// Highest is the table's highest value. It may be nil if that is not above the saved one.
	Highest []byte
}

// KeyQuestion asks for one feed's reading.
type KeyQuestion struct {
	Work *plan.Work
	Feed *emit.Feed
	// Saved is the value to rise from, or nil.
	Saved []byte
	// Sent, if it is set, is the highest value among the rows that have been sent, and stands in for a query.
	Sent []byte
	// IsForQuery is true if rows are about to be sent from the saved value, which must not be too high for that.
	IsForQuery bool
	// MustWait is true if the reading is needed even if the table is locked.
	MustWait bool

	Reading KeyReading
	// IsLocked is true if the table was passed over, so that there is no reading.
	IsLocked bool
	// ahead is the highest value, if that has been read with those of other tables.
	ahead []byte
}

// ReadKeys answers the questions. An error of one table stops its feed. While it waits for writers it calls meanwhile.
func ReadKeys(ctx context.Context, pool *source.Pool, clock source.Clock, questions []*KeyQuestion, meanwhile func() error) error {
	open, err := answerQuiet(ctx, pool, questions)
	if err == nil {
		err = readHighestAhead(ctx, pool, open)
	}
	if err != nil {
		return err
	}
	for _, q := range open {
		if err := q.Feed.Stop(q.findHighest(ctx, pool, clock)); err != nil {
			return err
		}
	}
	rising := slices.DeleteFunc(open, func(q *KeyQuestion) bool { return q.Reading.Safe == nil })
	if len(rising) == 0 {
		return nil
	}
	return holdBackForWriters(ctx, pool, rising, meanwhile)
}

// answerQuiet settles the questions whose table has no higher key or is locked, and gives the others. It asks about many
// tables at once, which spares a run with no changes two round trips for each.
func answerQuiet(ctx context.Context, pool *source.Pool, questions []*KeyQuestion) (open []*KeyQuestion, err error) {
	var asked []*KeyQuestion
	var queries []string
	for _, q := range questions {
		query := q.quietQuery()
		if q.Sent == nil && !q.MustWait {
			// A query for no rows only takes the table's lock.
			query = cmp.Or(query, "SELECT 1 FROM "+q.Work.Shape.Table.Name.Quoted()+" LIMIT 0")
		}
		if query != "" {
			asked, queries = append(asked, q), append(queries, query)
		} else {
			open = append(open, q)
		}
	}
	answers, err := askPastLocks(ctx, pool, queries)
	for i, answer := range answers {
		switch q := asked[i]; {
		case errors.Is(answer.Err, source.ErrHeldUp) && !q.MustWait:
			q.IsLocked = true
		// After an error the table's own query meets it again.
		case len(answer.Rows) == 0, answer.Rows[0].Int(0) == 1, answer.Rows[0].Int(1) == 0 && q.mayHaveFallen():
			open = append(open, q)
		}
	}
	return open, err
}

// quietQuery asks whether a row is above the saved value, and whether one is at it. It is "" where that would not be quick.
func (q *KeyQuestion) quietQuery() string {
	w := q.Work
	if q.Sent != nil || q.Saved == nil || w.Shape.Table.IndexLedBy(w.Key.Column.Name) == nil {
		return ""
	}
	var answers [2]string
	for i, operator := range []string{">", ">="} {
		conditions, err := w.Key.Between(repkey.Bound{Operator: operator, Token: q.Saved})
		if err == nil {
			answers[i], err = w.Shape.Exists(conditions...)
		}
		if err != nil {
			return ""
		}
	}
	return "SELECT " + answers[0] + ", " + answers[1]
}

func (q *KeyQuestion) findHighest(ctx context.Context, from Source, clock source.Clock) (err error) {
	key, r := q.Work.Key, &q.Reading
	if q.Sent != nil {
		r.Safe = q.Sent
		return nil
	}
	reaching := repkey.Bound{Operator: ">=", Token: q.Saved}
	if r.Highest = q.ahead; r.Highest == nil {
		if r.Highest, err = probeHighest(ctx, from, q.Work.Shape, key, reaching); err != nil {
			return err
		}
	}
	if r.Highest == nil && q.mayHaveFallen() {
		if isLowered, err := q.answerFall(ctx, from); err != nil || !isLowered {
			return err
		}
		q.Saved, q.IsForQuery = key.Token(q.Feed.Bookmark().Key.Value), false
		return q.findHighest(ctx, from, clock)
	}
	if bytes.Equal(r.Highest, q.Saved) {
		return nil
	}
	r.Safe = r.Highest
	if !key.IsTime() {
		return nil
	}
	// A time that is still to come does not move the key. Nor does one long after the clock's reading, which is saved
	// with it: the next run would take that for a change of zone.
	const mostAhead = 30 * time.Second
	if now := key.At(clock.Now.Add(min(time.Since(clock.Read), mostAhead)), clock.Zone()); key.Compare(r.Highest, now) > 0 {
		r.Safe, err = probeHighest(ctx, from, q.Work.Shape, key, reaching, repkey.Bound{Operator: "<=", Token: now})
	}
	return err
}

func probeHighest(ctx context.Context, from rows.Source, shape *rows.Shape, key *repkey.Key, bounds ...repkey.Bound) ([]byte, error) {
	conditions, err := key.Between(bounds...)
	if err != nil {
		return nil, err
	}
	found, err := shape.Probe(ctx, from, rows.Query{Where: conditions, Extra: keyset.Order{key.Column}, OrderBy: table.Quote(key.Column.Name) + " DESC"})
	if found == nil {
		return nil, err
	}
	return []byte(found[0]), err
}

// holdBackForWriters keeps the safe values below whatever an open transaction may yet commit.
func holdBackForWriters(ctx context.Context, pool *source.Pool, rising []*KeyQuestion, meanwhile func() error) error {
	clock, err := readWriters(ctx, pool)
	if err != nil {
		return err
	}
	var counters []*KeyQuestion
	for _, q := range rising {
		if key := q.Work.Key; !key.IsTime() {
			counters = append(counters, q)
		} else if limit := key.At(clock.Now.Add(-clock.OldestWriter), clock.Zone()); key.Compare(limit, q.Reading.Safe) < 0 {
			q.Reading.Safe = limit
		}
	}
	if len(counters) == 0 || !clock.WritersKnown {
		return nil
	}
	// Nothing tells which numbers an open transaction holds, so the key waits for it or stays.
	haveEnded, err := awaitWriters(ctx, pool, clock, meanwhile)
	if err == nil && !haveEnded {
		for _, q := range counters {
			q.Reading.Safe = nil
			q.Feed.Tell("a transaction that has written stays open on the source, so the replication key does not move yet")
		}
	}
	return err
}

func readWriters(ctx context.Context, pool *source.Pool) (source.Clock, error) {
	clock, err := source.Ask(ctx, pool, func(conn *source.Conn) (source.Clock, error) { return conn.Clock(ctx) })
	clock.Read = time.Now()
	return clock, err
}

// awaitWriters reports whether the transactions that are writing now end within a short while.
func awaitWriters(ctx context.Context, pool *source.Pool, last source.Clock, meanwhile func() error) (bool, error) {
	// The server refreshes its list of transactions only when it has not been read for 100 ms.
	const refresh, step, looks = 120 * time.Millisecond, 20 * time.Millisecond, 8
	var open []string
	for look := range looks {
		for time.Since(last.Read) < refresh {
			if err := retry.Pause(ctx, step); err != nil {
				return false, err
			}
			if err := meanwhile(); err != nil {
				return false, err
			}
		}
		var err error
		if last, err = readWriters(ctx, pool); err != nil {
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
