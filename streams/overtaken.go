package streams

import (
	"context"
	"errors"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// prelude is the log just before a shadow's creation. When the tool ran on another server, a write that this one
// logged there may still have been on its way when the tool swapped the tables.
type prelude struct {
	*migration
	from position.Position
	// until is where the shadow was created, and toolServer is the origin of the tool's statements.
	until      position.Position
	toolServer string
	// changedAt is the last statement on the table. Rows before it have another definition, or are gone.
	changedAt position.Offset
	hasWrites bool
}

// readPrelude counts the prelude's inserts as missing from the shadow. It gives nil if the tool ran on this server.
func (m *migration) readPrelude(ctx context.Context, created position.Position, swap *binlog.Event) (*prelude, error) {
	p := &prelude{migration: m, until: created, toolServer: swap.GTID.Origin()}
	if p.toolServer == "" || p.toolServer == m.tail.server.Identity || len(m.shape.Key) == 0 {
		return nil, nil
	}
	var err error
	if p.from, _, err = m.tail.log.Since(ctx, created.Time.Add(-m.BridgeMargin)); err != nil {
		return nil, err
	}
	return p, p.scan(ctx, func(c *change) error {
		p.hasWrites = true
		m.trackMissing(c)
		return nil
	})
}

// reread queues the prelude's rows, except for the inserts that have since been seen in the shadow.
func (p *prelude) reread(ctx context.Context) error {
	if p == nil || !p.hasWrites {
		return nil
	}
	return p.scan(ctx, func(c *change) error {
		if c.before == nil && !p.mayBeMissing(c) {
			return nil
		}
		return p.rereadChange(c)
	})
}

func (p *prelude) mayBeMissing(insert *change) bool {
	key, err := insert.decoder.Key(insert.after.Cells)
	_, isMissing := p.missing[key.Identity()]
	return isMissing || p.overflowed || err != nil
}

func (p *prelude) scan(ctx context.Context, visit func(*change) error) error {
	since := p.until.Time.Add(-p.BridgeMargin)
	want := func(name table.Name) bool { return name == p.table }
	return scanLog(ctx, p.tail.log, p.from, p.until.Offset, want, func(event *binlog.Event) error {
		switch {
		case !p.changedAt.IsZero() && event.Start.Compare(p.changedAt) <= 0:
		case event.Kind == binlog.StatementEvent:
			p.takeStatement(event)
		case event.Kind == binlog.RowsEvent && event.GTID.Origin() != p.toolServer && !event.Time.Before(since):
			// Rows that do not fit come before a statement that has yet to be met.
			if err := p.eachTableChange(ctx, event, visit); !errors.Is(err, errNotAMigration) {
				return err
			}
		}
		return nil
	})
}

func (p *prelude) takeStatement(event *binlog.Event) {
	for _, step := range ddl.Parse(event.Statement.Text, event.Statement.Context) {
		if (step.Table == p.table || step.Other == p.table && step.Kind == ddl.Rename) &&
			(reshapes(&step) && !step.IfNotExists || step.Kind == ddl.Truncate || step.Kind == ddl.Write) {
			p.changedAt, p.hasWrites = event.Start, false
			clear(p.missing)
		}
	}
}
