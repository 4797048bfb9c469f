package pgtable

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"

	"tap-mysql/internal/pgclient"
	"tap-mysql/internal/process"
)

// Table is a stream's table. One goroutine at a time may use it, and Declare comes first.
type Table struct {
	db     *Database
	stream string
	name   Name

	schema   *Schema
	layout   *layout
	relation *relation
	plan     *plan

	// split is that of the first SCHEMA, so that the claims keep their name if the output of several runs follows.
	split    string
	claimed  map[string]bool
	reported map[string]bool
	// written is true once rows have been written. Until then, expectsNew and lowest are unknown.
	written bool
	// expectsNew is true while the keys that arrive are ones that the table does not have.
	expectsNew bool
	// lowest is a version that no live row is below.
	lowest int64
}

// Name gives the table's place.
func (t *Table) Name() Name { return t.name }

func (t *Table) warnOnce(warning string) {
	if !t.reported[warning] && len(t.reported) < maxWarnings {
		t.reported[warning] = true
		slog.Warn(t.stream + ": " + warning)
	}
}

// wholeClaim gives what a change of the table's definition must hold. The loaders of a merged table share that.
func (t *Table) wholeClaim() []string {
	if t.schema.isMerged() {
		return nil
	}
	return []string{wholeTable}
}

// Load commits a batch's records. Meanwhile it parses next, if that is set, which must be the next to be loaded.
// An error is a *RecordError.
func (t *Table) Load(ctx context.Context, c *Conn, batch, next *Batch) error {
	const maxRefits = 10
	for records, refits := batch.records, 0; len(records) > 0; {
		r := t.rowsOf(batch, records)
		if next != nil && r.err == nil {
			t.encodeAhead(next)
			next = nil
		}
		var err error
		switch {
		case r.misfit != nil:
			err = recordError(records[r.taken:][:1], c.explain(t.widen(ctx, c, r)))
		case r.err != nil:
			err = recordError(records[r.taken:][:1], r.err)
		default:
			if err = t.write(ctx, c, r, records[:r.taken]); err == nil {
				records = records[r.taken:]
			} else if refits++; errors.Is(err, errAltered) && refits <= maxRefits {
				_, err = t.migrate(ctx, c, nil)
				err = recordError(records[:r.taken], c.explain(err))
			}
		}
		if r.release(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) encodeAhead(batch *Batch) {
	p, ahead := t.plan, make(chan *rows, 1)
	batch.ahead = ahead
	go func() {
		defer close(ahead)
		_ = process.Guard(func() error { // The same fault recurs where it can be reported.
			ahead <- t.encode(p, batch.records, batch.File != "")
			return nil
		})
	}()
}

func (t *Table) rowsOf(batch *Batch, records []record) *rows {
	if batch.ahead != nil {
		r := <-batch.ahead
		if batch.ahead = nil; r != nil && r.plan == t.plan {
			return r
		}
	}
	return t.encode(t.plan, records, batch.File != "")
}

// widen makes room for the value at which encoding stopped.
func (t *Table) widen(ctx context.Context, c *Conn, r *rows) error {
	before := t.relation.signature
	if _, err := t.migrate(ctx, c, r.misfit); err != nil {
		return fmt.Errorf("widening the column for %s: %w", r.misfit.field, err)
	}
	if t.relation.signature == before {
		return r.err
	}
	return nil
}

var errAltered = errors.New("the table keeps being altered by another session; run again once it has stopped")

// begin opens a transaction in which the claims hold and the columns are those of the plan.
func (t *Table) begin(ctx context.Context, c *Conn, members []string) error {
	results, err := c.queryAll(ctx, sql("BEGIN"), t.fence(members),
		sql("LOCK TABLE "+t.name.quoted()+" IN ROW EXCLUSIVE MODE"), recurring(signatureSQL, t.name.quoted()))
	switch {
	case err != nil:
		return err
	case len(results[1].Rows) != len(members):
		return errClaimLost
	case firstCell(results[3]) != t.relation.oid:
		return t.droppedError()
	case string(results[3].Rows[0][1]) != t.relation.signature:
		return errAltered
	}
	return nil
}

// write commits the rows of some records in one transaction.
func (t *Table) write(ctx context.Context, c *Conn, r *rows, records []record) error {
	members := append(t.wholeClaim(), slices.Collect(maps.Keys(r.members))...)
	if err := t.claim(ctx, c, members); err != nil {
		return recordError(records, c.explain(err))
	}
	attempt := func() error {
		err := t.begin(ctx, c, members)
		if err == nil {
			err = t.look(ctx, c)
		}
		if err == nil {
			err = t.send(ctx, c, r, r.list)
		}
		if err == nil {
			err = t.enter(ctx, c, r.highest)
		}
		return c.finish(ctx, err)
	}
	err := attempt()
	if pgclient.State(err) == uniqueViolation && t.expectsNew {
		t.expectsNew = false
		err = attempt()
	}
	if isRowsFault(err) {
		records = t.findRefused(ctx, c, r, records, members)
	}
	if err != nil {
		return recordError(records, c.explain(err))
	}
	t.lowest = min(t.lowest, r.lowest)
	for _, warning := range slices.Sorted(maps.Keys(r.warnings)) {
		t.warnOnce(warning)
	}
	return nil
}

// look learns, before the first write, whether the table is empty.
func (t *Table) look(ctx context.Context, c *Conn) error {
	if t.written {
		return nil
	}
	empty, err := c.value(ctx, "SELECT NOT EXISTS (SELECT FROM "+t.name.quoted()+")")
	t.written, t.expectsNew, t.lowest = err == nil, empty == "t", unversioned
	if empty == "t" {
		t.lowest = math.MaxInt64
	}
	return err
}

// enter notes a higher version in the open transaction. The members of a merged stream each have their own.
func (t *Table) enter(ctx context.Context, c *Conn, version int64) error {
	if version <= t.layout.Version || t.schema.isMerged() {
		return nil
	}
	t.layout.enter(version)
	return t.writeLayout(ctx, c, t.layout, "")
}
