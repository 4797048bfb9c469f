// Package replay turns the log into records. A Dispatcher reads the log once for many feeds, and hands each event to
// the Table of each feed that it concerns.
package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// Pace says when a reader of the log should bring its bookmarks up to date.
type Pace interface {
	// IsDue reports whether they are wanted for a STATE.
	IsDue() bool
	// AtSafePoint is called once they are up to date.
	AtSafePoint() error
}

// Options are what a Dispatcher works with.
type Options struct {
	Source *baseline.Source
	Output *emit.Output
	Pace   Pace
	// Cascades knows the parents of the feeds that are added.
	Cascades *cascade.Keeper
	// IsAside is true while another Dispatcher holds the run's main dump.
	IsAside bool
	// IsTrial is true if the records are thrown away, as those of a split are.
	IsTrial bool
	// Hear, unless it is nil, is told the steps of every statement.
	Hear func([]ddl.Step)
}

// Dispatcher is one reading of the log. It serves one goroutine at a time.
type Dispatcher struct {
	options Options
	buffer  *emit.Buffer
	changes rows.ChangeReader
	backlog backlog

	tables []*Table
	byFeed map[*emit.Feed]*Table
	// byName is nil when it has to be built again.
	byName  map[table.Name][]*Table
	parents cascade.Watch

	reader *binlog.Reader
	// start is the position of the baseline that the first tables were planned at.
	start position.Position
	// reached is the latest visible end that has been got to, and is zero before start has been.
	reached position.Offset
	// hasMovedTable is true if a feed came from another server. Until start is reached, such a feed has had
	// transactions that the reader's position does not show, so no position is saved.
	hasMovedTable bool
	// rereadBytes is the size of all the keys and deletes that wait to be read again.
	rereadBytes int
	// debts are settled before any of the tables is read.
	debts    []debt
	verdicts verdicts
}

// New gives a Dispatcher with no tables. The caller closes it.
func New(options Options) *Dispatcher {
	return &Dispatcher{options: options, buffer: options.Output.Buffer(), byFeed: map[*emit.Feed]*Table{}}
}

// Close ends the reader, and lets go of the feeds.
func (d *Dispatcher) Close() {
	d.backlog.drop()
	_ = d.buffer.Release() // No bookmark accounts for these records, and the next write meets the same error.
	d.closeReader()
	for _, t := range d.tables {
		t.warnOfReplay()
	}
}

func (d *Dispatcher) closeReader() {
	if d.reader != nil {
		d.reader.Close()
		d.reader = nil
	}
}

func (d *Dispatcher) add(t *Table) {
	t.dispatcher = d
	d.tables, d.byFeed[t.feed], d.byName = append(d.tables, t), t, nil
}

// Has reports whether the log is read for the feed.
func (d *Dispatcher) Has(feed *emit.Feed) bool { return d.byFeed[feed] != nil }

// Remove ends the reading for a feed, if there is any.
func (d *Dispatcher) Remove(feed *emit.Feed) {
	if t := d.byFeed[feed]; t != nil {
		t.warnOfReplay()
		d.parents.Remove(t.child)
		delete(d.byFeed, feed)
		d.tables, d.byName = slices.DeleteFunc(d.tables, func(other *Table) bool { return other == t }), nil
	}
}

// IsActive reports whether any table is still being read.
func (d *Dispatcher) IsActive() bool { return slices.ContainsFunc(d.tables, (*Table).isActive) }

// named gives the tables whose events come under a name.
func (d *Dispatcher) named(name table.Name) []*Table {
	if d.byName == nil {
		d.byName = map[table.Name][]*Table{}
		for _, t := range d.tables {
			d.byName[t.name] = append(d.byName[t.name], t)
			if t.absence.isRenamed() {
				d.byName[t.absence.name] = append(d.byName[t.absence.name], t)
			}
		}
	}
	return d.byName[name]
}

func (d *Dispatcher) wants(name table.Name) bool {
	return len(d.named(name)) > 0 || d.parents.Wants(name)
}

// ReachStart brings every table up to the baseline, where the live tables hold. A table that changes after that stops its feed.
func (d *Dispatcher) ReachStart(ctx context.Context, base *baseline.Baseline) error {
	d.start = base.Start()
	if err := d.sendOwed(ctx, base); err != nil {
		return err
	}
	if err := d.advance(ctx, d.start.Offset); err != nil {
		return err
	}
	if err := d.parents.ReachStart(ctx); err != nil {
		return err
	}
	if err := d.each(d.tables, func(t *Table) error { return t.reachStart(ctx) }); err != nil {
		return err
	}
	return d.checkpoint(ctx, d.tables)
}

// CatchUp sends all that is visible in the log now.
func (d *Dispatcher) CatchUp(ctx context.Context) error {
	if !d.IsActive() {
		d.closeReader()
		return d.options.Output.Flush()
	}
	end, err := d.options.Source.Log().VisibleEnd(ctx)
	if err != nil {
		return d.stopAll(d.tables, err)
	}
	return d.catchUpTo(ctx, end)
}

func (d *Dispatcher) catchUpTo(ctx context.Context, end position.Offset) error {
	if err := d.advance(ctx, end); err != nil {
		return err
	}
	if err := d.checkpoint(ctx, d.tables); err != nil {
		return err
	}
	return d.options.Output.Flush()
}

// Absorb takes over the tables of another Dispatcher that has reached its start, and closes it.
func (d *Dispatcher) Absorb(ctx context.Context, other *Dispatcher) error {
	defer other.Close()
	switch {
	case !other.IsActive():
		return nil
	case !d.IsActive():
		d.closeReader()
		d.start, d.reached = other.start, other.reached
	case other.reached.Compare(d.reached) < 0:
		if err := other.catchUpTo(ctx, d.reached); err != nil {
			return err
		}
	}
	at := other.position()
	for _, t := range other.tables {
		if t.from.Compare(at.Offset) < 0 {
			t.from = at
		}
		d.add(t)
	}
	other.tables = nil
	d.parents.Absorb(&other.parents)
	if !other.options.IsAside && other.reader != nil {
		d.reader, other.reader = other.reader, nil
		d.reader.Want(d.wants)
	}
	return nil
}

// Connect opens the reader. While it is open, the server does not purge the file that it is in.
func (d *Dispatcher) Connect(ctx context.Context) error {
	origin := d.origin()
	if d.reader != nil || origin.IsZero() {
		return nil
	}
	open := d.options.Source.Log().Read
	if d.options.IsAside {
		open = d.options.Source.Log().Scan
	}
	reader, err := open(ctx, origin, d.wants)
	if err != nil {
		return d.stopAll(d.begunBy(origin.Offset), err)
	}
	d.reader = reader
	return nil
}

// origin gives the earliest position of any table that is being read.
func (d *Dispatcher) origin() (earliest position.Position) {
	for _, t := range d.tables {
		if t.isActive() && (earliest.IsZero() || t.from.Compare(earliest.Offset) < 0) {
			earliest = t.from
		}
	}
	return earliest
}

// begunBy gives the tables whose own reading starts at or before an offset.
func (d *Dispatcher) begunBy(at position.Offset) []*Table {
	return slices.DeleteFunc(slices.Clone(d.tables), func(t *Table) bool { return t.from.Compare(at) > 0 })
}

// Wait returns when the log may have more, or the limit is over.
func (d *Dispatcher) Wait(ctx context.Context, limit time.Duration) error {
	if err := d.Connect(ctx); err != nil {
		return err
	}
	if d.reader == nil {
		return retry.Pause(ctx, limit)
	}
	err := d.reader.Wait(ctx, limit)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return d.abandon(ctx, err)
}

// Reached gives the latest visible end that has been got to.
func (d *Dispatcher) Reached() position.Offset { return d.reached }

// advance hands out the events up to a visible end.
func (d *Dispatcher) advance(ctx context.Context, until position.Offset) error {
	for d.IsActive() && (d.reader != nil || d.origin().Compare(until) < 0) {
		if d.reader == nil {
			if err := d.Connect(ctx); err != nil {
				return err
			}
			continue
		}
		event, err := d.reader.Next(ctx, until)
		switch {
		case err != nil:
			err = d.abandon(ctx, err)
		case event != nil:
			err = d.dispatch(ctx, event)
		default:
			d.reached = until
			return d.clearBacklog(ctx)
		}
		if err != nil {
			return err
		}
	}
	// With no table left the reader may be inside a transaction, so later ones need a reader of their own.
	d.closeReader()
	d.reached = until
	return d.clearBacklog(ctx)
}

// abandon saves how far a broken reader got. It stops the tables that need the place where it broke.
func (d *Dispatcher) abandon(ctx context.Context, cause error) error {
	if err := d.checkpoint(ctx, d.tables); emit.IsLostTarget(err) {
		return err
	}
	at := d.reader.Offset()
	d.closeReader()
	if emit.ConcernsAll(cause) {
		return cause
	}
	if begun := d.begunBy(at); slices.ContainsFunc(begun, (*Table).isActive) {
		return d.stopAll(begun, cause)
	}
	return d.stopAll(d.begunBy(d.origin().Offset), cause)
}

// Stop stops every feed that the log is read for, unless the cause concerns all feeds: then it gives that back.
func (d *Dispatcher) Stop(cause error) error { return d.stopAll(d.tables, cause) }

func (d *Dispatcher) stopAll(tables []*Table, cause error) error {
	return d.each(tables, func(*Table) error { return cause })
}

// each calls do for the tables that are still being read, and stops those for which it fails.
func (d *Dispatcher) each(tables []*Table, do func(*Table) error) error {
	for _, t := range tables {
		if !t.isActive() {
			continue
		}
		if err := do(t); err != nil {
			if err := t.stop(err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Dispatcher) dispatch(ctx context.Context, event *binlog.Event) error {
	switch event.Kind {
	case binlog.RowsEvent:
		return d.routeRows(ctx, event)
	case binlog.BoundaryEvent:
		return d.takeBoundary(ctx)
	}
	if err := d.clearBacklog(ctx); err != nil {
		return err
	}
	switch event.Kind {
	case binlog.StatementEvent:
		return d.takeStatement(ctx, event)
	case binlog.LostEvent:
		if err := d.parents.TakeLoss(event); err != nil {
			return err
		}
		return d.each(d.tables, func(t *Table) error { return t.takeLoss(event) })
	default:
		return d.each(d.tables, func(t *Table) error { return t.takeUncleanStop(event) })
	}
}

func (d *Dispatcher) takeBoundary(ctx context.Context) error {
	if !d.options.Pace.IsDue() {
		return nil
	}
	if err := d.checkpoint(ctx, d.tables); err != nil {
		return err
	}
	return d.options.Pace.AtSafePoint()
}

// checkpoint sends what the tables still owe, and moves their bookmarks to the reader's last boundary.
func (d *Dispatcher) checkpoint(ctx context.Context, tables []*Table) error {
	if err := d.clearBacklog(ctx); err != nil {
		return err
	}
	owing := d.parents.Settle(ctx)
	if owing == nil {
		owing = d.each(tables, func(t *Table) error { return t.flushRereads(ctx) })
	}
	if err := d.buffer.Release(); err != nil {
		return err
	}
	if d.hasMovedTable && d.reached.IsZero() {
		return owing
	}
	at := d.position()
	for _, t := range tables {
		if err := t.save(at); err != nil {
			return err
		}
	}
	return cmp.Or(owing, d.each(tables, (*Table).beginDueCopy))
}

// position gives the last boundary, with the time up to which the log has been read.
func (d *Dispatcher) position() position.Position {
	if d.reader == nil {
		return d.start
	}
	at := d.reader.Position()
	if !d.reached.IsZero() && at.Compare(d.start.Offset) <= 0 {
		covered := at.Time
		if at = d.start; covered.After(at.Time) {
			at.Time = covered
		}
	}
	return at
}
