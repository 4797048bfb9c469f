package streams

import (
	"context"
	"fmt"
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// storedCode caches what the server's triggers, views and functions mean for writes that are logged as text.
type storedCode struct {
	// writes holds the further steps that a write to a table stands for.
	writes    map[table.Name][]ddl.Step
	functions source.Functions
}

// withIndirectWrites adds the tables that a write reaches through views, triggers and stored functions. Where those
// cannot be named, it adds a write with no table: to the written table's database, or for a function to any.
func (t *tail) withIndirectWrites(ctx context.Context, steps []ddl.Step, text []byte) ([]ddl.Step, error) {
	if !slices.ContainsFunc(steps, func(step ddl.Step) bool { return step.Kind == ddl.Write }) {
		if t.planIsFixed {
			t.code = nil // The statement is newer than the cache, and may have changed what it holds.
		}
		return steps, nil
	}
	for _, step := range steps {
		// Hosted servers write their own heartbeats as statements, to tables of the mysql database.
		if step.Kind != ddl.Write || step.Table.Table == "" || step.Table.Database == "mysql" {
			continue
		}
		further, err := t.writesThrough(ctx, step.Table)
		if err != nil {
			return nil, err
		}
		if steps = append(steps, further...); t.code.functions.AreCalledBy(text) {
			steps = append(steps, ddl.Step{Kind: ddl.Write})
		}
	}
	return steps, nil
}

func (t *tail) writesThrough(ctx context.Context, written table.Name) ([]ddl.Step, error) {
	conn, err := t.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if t.code == nil {
		functions, err := conn.StoredFunctions(ctx)
		if err != nil {
			return nil, err
		}
		t.code = &storedCode{writes: map[table.Name][]ddl.Step{}, functions: functions}
	}
	steps, cached := t.code.writes[written]
	if cached {
		return steps, nil
	}
	reached, known, err := conn.IndirectWrites(ctx, written)
	if err != nil {
		return nil, err
	}
	for _, name := range reached {
		steps = append(steps, ddl.Step{Kind: ddl.Write, Table: name})
	}
	if !known {
		steps = append(steps, ddl.Step{Kind: ddl.Write, Table: table.Name{Database: written.Database}, Other: written})
	}
	t.code.writes[written] = steps
	return steps, nil
}

// warnOfUnseenWrite answers a write with no table.
func (f *follower) warnOfUnseenWrite(step *ddl.Step, event *binlog.Event) {
	switch step.Other {
	case f.table: // on_statement_dml has answered it.
	case table.Name{}:
		f.warn("function", fmt.Sprintf("a call of a stored function was logged as SQL text at %s, and may have changed this table; "+
			"have every session use binlog_format=ROW, then %s", formatTime(event.Time), repairRemedy))
	default:
		f.warn("trigger", fmt.Sprintf("a write to %s was logged as SQL text at %s, and may have changed this table through a trigger, view or routine "+
			"that the tap cannot see; have every session use binlog_format=ROW, or grant TRIGGER and SHOW VIEW, then %s",
			step.Other, formatTime(event.Time), repairRemedy))
	}
}
