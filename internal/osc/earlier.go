package osc

import (
	"context"
	"errors"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// earlierWrites is the log just before a shadow's creation. When the tool ran on another server, a write that this one
// logged there may still have been on its way when the tool swapped the tables.
type earlierWrites struct {
	audit *audit
	from  position.Position
	// toolServer is the origin of the tool's statements.
	toolServer string
	// changedAt is the last statement on the table. Rows before it have another definition, or are gone.
	changedAt position.Offset
	hasAny    bool
}

// readEarlierWrites counts their inserts as missing from the shadow. It gives nil if the tool ran on this server.
func (a *audit) readEarlierWrites(ctx context.Context) (*earlierWrites, error) {
	e := &earlierWrites{audit: a, toolServer: a.swap.Event.GTID.Origin()}
	if e.toolServer == "" || e.toolServer == a.source.Server().Identity || len(a.swap.Shape.Key) == 0 {
		return nil, nil
	}
	var err error
	if e.from, _, err = a.source.Log().Since(ctx, a.swap.Created.Time.Add(-a.swap.Margin)); err != nil {
		return nil, err
	}
	return e, e.scan(ctx, func(c *rows.Change) error {
		e.hasAny = true
		a.trackMissing(c)
		return nil
	})
}

// reread has their rows read again, except for the inserts that have since been seen in the shadow.
func (e *earlierWrites) reread(ctx context.Context) error {
	if e == nil || !e.hasAny {
		return nil
	}
	return e.scan(ctx, func(c *rows.Change) error {
		if c.Before == nil && !e.mayBeMissing(c) {
			return nil
		}
		return e.audit.rereader.Reread(ctx, c)
	})
}

func (e *earlierWrites) mayBeMissing(insert *rows.Change) bool {
	key, err := insert.Decoder.Key(insert.After.Cells)
	_, isMissing := e.audit.missing[key.Identity()]
	return isMissing || e.audit.overflowed || err != nil
}

func (e *earlierWrites) scan(ctx context.Context, visit func(*rows.Change) error) error {
	swap := &e.audit.swap
	since := swap.Created.Time.Add(-swap.Margin)
	span := baseline.Span{From: e.from, Until: swap.Created.Offset, Want: func(name table.Name) bool { return name == swap.Table }}
	return e.audit.source.Scan(ctx, span, func(event *binlog.Event, steps []ddl.Step) error {
		switch {
		case !e.changedAt.IsZero() && event.Start.Compare(e.changedAt) <= 0:
		case event.Kind == binlog.StatementEvent:
			e.takeSteps(steps, event.Start)
		case event.Kind == binlog.RowsEvent && event.GTID.Origin() != e.toolServer && !event.Time.Before(since):
			// Rows that do not fit come before a statement that has yet to be met.
			if err := e.audit.eachTableChange(ctx, event, visit); !errors.Is(err, ErrNotFaithful) {
				return err
			}
		}
		return nil
	})
}

func (e *earlierWrites) takeSteps(steps []ddl.Step, at position.Offset) {
	for _, step := range steps {
		if step.Touches(e.audit.swap.Table) && step.ChangesRowsOrShape() {
			e.changedAt, e.hasAny = at, false
			clear(e.audit.missing)
		}
	}
}
