package streams

import (
	"context"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// history holds, for a span of the log, where each table's columns last changed. A dropped database is
// filed under a name with no table.
type history map[table.Name]position.Offset

func readHistory(ctx context.Context, log *binlog.Log, from position.Position, until position.Offset) (history, error) {
	h := history{}
	err := scanLog(ctx, log, from, until, func(table.Name) bool { return false }, func(event *binlog.Event) error {
		if event.Kind == binlog.StatementEvent {
			for _, step := range ddl.Parse(event.Statement.Text, event.Statement.Context) {
				h.note(&step, event.Start)
			}
		}
		return nil
	})
	return h, err
}

func (h history) note(step *ddl.Step, at position.Offset) {
	// Applications repeat CREATE TABLE IF NOT EXISTS at every start, and the server logs it each time.
	if _, changedBefore := h.lastChange(step.Table); !reshapes(step) || step.IfNotExists && !changedBefore {
		return
	}
	h[step.Table] = at
	if step.Kind == ddl.Rename {
		h[step.Other] = at
	}
}

// lastChange gives the start of the last statement that may have changed the table's columns.
func (h history) lastChange(name table.Name) (position.Offset, bool) {
	own, changed := h[name]
	if dropped, wasDropped := h[table.Name{Database: name.Database}]; wasDropped && (!changed || dropped.Compare(own) > 0) {
		return dropped, true
	}
	return own, changed
}

// reshapes reports whether a table may have other columns, or another key, after the step.
func reshapes(step *ddl.Step) bool {
	switch step.Kind {
	case ddl.Truncate, ddl.Write, ddl.CreateTrigger:
		return false
	case ddl.Reindex:
		return step.ChangesPrimaryKey
	default:
		return true
	}
}

// scanLog reads a span of the log on a connection of its own.
func scanLog(ctx context.Context, log *binlog.Log, from position.Position, until position.Offset,
	want func(table.Name) bool, visit func(*binlog.Event) error,
) error {
	if from.Compare(until) >= 0 {
		return nil
	}
	reader, err := log.Scan(ctx, from, want)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		event, err := reader.Next(ctx, until)
		if err != nil || event == nil {
			return err
		}
		if err := visit(event); err != nil {
			return err
		}
	}
}
