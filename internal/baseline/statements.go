package baseline

import (
	"context"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Steps gives what an event's statement did, and nothing for any other event.
func (s *Source) Steps(ctx context.Context, event *binlog.Event) []ddl.Step {
	if event.Kind != binlog.StatementEvent {
		return nil
	}
	session := event.Statement.Context
	session.DatabaseDefaults = func(database string) (charset, collation string) {
		// Without them the step cannot be followed, which its reader answers.
		_ = s.pool.Use(ctx, func(conn *source.Conn) (err error) {
			charset, collation, err = conn.DatabaseDefaults(ctx, database)
			return err
		})
		return charset, collation
	}
	session.Today = s.today
	session.HoldsRepeatedHour = func(name table.Name, column string) bool {
		holds, err := source.Ask(ctx, s.pool, func(conn *source.Conn) (bool, error) {
			return conn.HoldsRepeatedHour(ctx, name, column, session.TimeZone)
		})
		return holds || err != nil
	}
	steps := ddl.Parse(event.Statement.Text, session)
	if event.Statement.ErrorCode != 0 {
		return ddl.Failed(steps)
	}
	return steps
}

// Span is a part of the log. Only the rows of the tables that it wants are read, and Want may be nil for none.
type Span struct {
	From  position.Position
	Until position.Offset
	Want  func(table.Name) bool
}

// Scan visits a span's events, each with its steps, on a connection of its own.
func (s *Source) Scan(ctx context.Context, span Span, visit func(*binlog.Event, []ddl.Step) error) error {
	if span.From.Compare(span.Until) >= 0 {
		return nil
	}
	reader, err := s.Log().Scan(ctx, span.From, func(name table.Name) bool { return span.Want != nil && span.Want(name) })
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		event, err := reader.Next(ctx, span.Until)
		if err != nil || event == nil {
			return err
		}
		if err := visit(event, s.Steps(ctx, event)); err != nil {
			return err
		}
	}
}
