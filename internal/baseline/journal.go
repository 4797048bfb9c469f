package baseline

import (
	"context"
	"slices"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Entry is a step, with its place in the log.
type Entry struct {
	Step  ddl.Step
	Start position.Offset
	GTID  position.GTID
	Time  time.Time
}

// IsBefore reports whether a reader that starts from the position has had the step.
func (e *Entry) IsBefore(p position.Position) bool {
	return e.Start.Compare(p.Offset) < 0 || p.GTID.Has(e.GTID)
}

// Journal holds the DDL of a span of the log, by the log's name of each table that was asked about. A table's list also
// has the steps on its shadows, and on the names that it was given.
type Journal map[table.Name][]Entry

// LastChange gives the start of the last statement that may have changed a table's columns.
func (j Journal) LastChange(name table.Name) (at position.Offset, changed bool) {
	for _, e := range j[name] {
		// Applications repeat CREATE TABLE IF NOT EXISTS at every start, and the server logs it each time.
		if e.Step.Touches(name) && e.Step.Reshapes() && (changed || !e.Step.IfNotExists) {
			at, changed = e.Start, true
		}
	}
	return at, changed
}

// JournalSince reads the journal from a position to the log's very end.
func (s *Source) JournalSince(ctx context.Context, names []table.Name, from position.Position) (Journal, error) {
	end, err := s.Log().End(ctx)
	if err != nil {
		return nil, err
	}
	return s.readJournal(ctx, names, Span{From: from, Until: end})
}

func (s *Source) readJournal(ctx context.Context, names []table.Name, span Span) (Journal, error) {
	// owners gives, for a name, the tables that have had it.
	owners, server := map[table.Name][]table.Name{}, s.Server()
	for _, name := range names {
		owners[server.Fold(name)] = []table.Name{server.Fold(name)}
	}
	j := Journal{}
	err := s.Scan(ctx, span, func(event *binlog.Event, steps []ddl.Step) error {
		for _, step := range steps {
			if step.Kind == ddl.Write || step.Kind == ddl.CreateTrigger {
				continue
			}
			for _, owner := range ownersOf(&step, owners) {
				j[owner] = append(j[owner], Entry{step, event.Start, event.GTID, event.Time})
				if step.Kind == ddl.Rename && !slices.Contains(owners[step.Other], owner) {
					owners[step.Other] = append(owners[step.Other], owner)
				}
			}
		}
		return nil
	})
	return j, err
}

func ownersOf(step *ddl.Step, owners map[table.Name][]table.Name) (found []table.Name) {
	names := step.Concerned()
	if step.Kind == ddl.DropDatabase {
		for name := range owners {
			if step.Touches(name) {
				names = append(names, name)
			}
		}
	}
	seen := map[table.Name]bool{}
	for _, name := range names {
		for _, owner := range owners[name] {
			if !seen[owner] {
				seen[owner], found = true, append(found, owner)
			}
		}
	}
	return found
}

// Entries gives a table's journal from an offset to the baseline's start. One reading serves all of its tables.
func (b *Baseline) Entries(ctx context.Context, name table.Name, from position.Position) ([]Entry, error) {
	if b.earlier == nil || from.Compare(b.earlierFrom) < 0 {
		earlier, err := b.source.readJournal(ctx, b.names, Span{From: from, Until: b.start.Offset})
		if err != nil {
			return nil, err
		}
		b.earlier, b.earlierFrom = earlier, from.Offset
	}
	return slices.DeleteFunc(slices.Clone(b.earlier[b.LogName(name)]), func(e Entry) bool { return e.Start.Compare(from.Offset) < 0 }), nil
}

// LaterEntries gives a table's journal from the baseline's start on. It waits for a statement that has changed the table's
// storage and is not logged yet. One that is still rebuilding the table counts as an entry.
func (b *Baseline) LaterEntries(ctx context.Context, name table.Name) ([]Entry, error) {
	isRebuilding, err := source.Ask(ctx, b.source.LogPool(), func(conn *source.Conn) (bool, error) { return conn.AwaitStatements(ctx, name) })
	if err != nil {
		return nil, err
	}
	later, err := b.source.JournalSince(ctx, []table.Name{name}, b.start)
	entries := later[b.LogName(name)]
	if isRebuilding {
		entries = append(entries, Entry{Step: ddl.Step{Kind: ddl.Reindex, Table: b.LogName(name)}})
	}
	return entries, err
}

// JournalOf reads the journal of any tables, from a position to the baseline's start.
func (b *Baseline) JournalOf(ctx context.Context, names []table.Name, from position.Position) (Journal, error) {
	return b.source.readJournal(ctx, names, Span{From: from, Until: b.start.Offset})
}
