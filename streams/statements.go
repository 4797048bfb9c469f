package streams

import (
	"context"
	"fmt"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// takeStatement hands a statement's steps to the followers of the tables that it touches.
func (t *tail) takeStatement(ctx context.Context, event *binlog.Event) error {
	steps, err := t.withIndirectWrites(ctx, t.parse(ctx, event), event.Statement.Text)
	if err != nil {
		return t.stopAll(err)
	}
	var touched []*follower
	for i := range steps {
		for _, f := range t.touchedBy(&steps[i]) {
			if !f.hasHad(event) && !slices.Contains(touched, f) {
				touched = append(touched, f)
			}
		}
	}
	if len(touched) == 0 {
		return nil
	}
	// A stream that stops at this statement keeps all that came before it.
	if err := t.checkpoint(ctx, touched); err != nil {
		return err
	}
	return t.each(touched, func(f *follower) error {
		for i := range steps {
			if err := f.takeStep(ctx, &steps[i], event); err != nil {
				return err
			}
		}
		return nil
	})
}

// parse gives a statement's steps. One that was logged with an error may have done any part of its work.
func (v *survey) parse(ctx context.Context, event *binlog.Event) []ddl.Step {
	session := event.Statement.Context
	session.DatabaseDefaults = func(database string) (charset, collation string) {
		if conn, err := v.Conn(ctx); err == nil {
			charset, collation, _ = conn.DatabaseDefaults(ctx, database) // Without them the step cannot be followed.
		}
		return charset, collation
	}
	v.informOfTables(ctx, &session)
	steps := ddl.Parse(event.Statement.Text, session)
	if event.Statement.ErrorCode == 0 {
		return steps
	}
	var doubtful []ddl.Step
	for _, step := range steps {
		if reshapes(&step) && step.Kind != ddl.DropDatabase {
			if step.Kind == ddl.Rename {
				doubtful = append(doubtful, ddl.Step{Kind: ddl.Unreadable, Table: step.Other})
			}
			step = ddl.Step{Kind: ddl.Unreadable, Table: step.Table}
		}
		doubtful = append(doubtful, step)
	}
	return doubtful
}

// primaryKey gives today's primary key.
func (v *survey) primaryKey(name table.Name) []string {
	if live := v.tables[name]; live != nil && len(live.Indexes) > 0 && live.Indexes[0].Name == table.PrimaryIndex {
		return live.Indexes[0].Columns
	}
	return nil
}

func (t *tail) touchedBy(step *ddl.Step) []*follower {
	if step.Table.Table == "" {
		return slices.DeleteFunc(slices.Clone(t.followers), func(f *follower) bool {
			return step.Table.Database != "" && f.table.Database != step.Table.Database
		})
	}
	var touched []*follower
	for _, name := range concerned(step) {
		touched = append(touched, t.byTable[name]...)
	}
	return touched
}

// concerned gives the tables that a step changes, and those that it builds a replacement for.
func concerned(step *ddl.Step) []table.Name {
	names := []table.Name{step.Table}
	if step.Kind == ddl.Rename {
		names = append(names, step.Other)
	}
	if stem, isShadow := ddl.ShadowOf(step.Table); isShadow && step.Kind != ddl.Write {
		for name := stem; ddl.IsShadowOf(step.Table, name); name.Table = "_" + name.Table {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (f *follower) takeStep(ctx context.Context, step *ddl.Step, event *binlog.Event) error {
	arrives := step.Kind == ddl.Rename && step.Other == f.table
	own := step.Table == f.table || step.Kind == ddl.DropDatabase && step.Table.Database == f.table.Database
	if ignored, err := f.ignores(ctx, event); ignored || err != nil {
		return err
	}
	switch {
	case step.Kind == ddl.Write && step.Table.Table == "":
		f.warnOfUnseenWrite(step, event)
		return nil
	case !own && !arrives:
		f.noteShadow(step)
		return nil
	case step.IfNotExists && !f.vacated && (step.Kind == ddl.Create || step.Kind == ddl.CreateLike):
		// Either the table was there, or its DROP has been answered and its columns count as unknown.
		return nil
	case !reshapes(step):
		return f.takeOwnStep(step, event)
	case f.tail.planIsFixed:
		return errTableChanged
	}
	f.changedAt = event.Start
	if arrives {
		return f.takeArrival(ctx, step.Table, event)
	}
	return f.takeOwnStep(step, event)
}

// ignores reports whether a statement is old history to a sweep that began by time. In another server's
// log, all up to the table's last change of columns is taken for the restoring of a dump.
func (f *follower) ignores(ctx context.Context, event *binlog.Event) (bool, error) {
	s := f.sweep
	if s == nil || !s.byTime || event.Start.Compare(s.until) >= 0 {
		return false, nil
	}
	if s.predates(event) || !s.foreign {
		return s.predates(event), nil
	}
	if _, err := f.isSettled(ctx, event); err != nil {
		return false, err
	}
	last, changed := f.tail.history.lastChange(f.table)
	return changed && event.Start.Compare(last) <= 0, nil
}

func (f *follower) takeOwnStep(step *ddl.Step, event *binlog.Event) error {
	f.keyWasAltered = f.keyWasAltered || f.mayAlterKey(step)
	switch step.Kind {
	case ddl.Write:
		return f.report(f.statementRule(), "a write to the table was logged as SQL text, not as rows", event.Time)
	case ddl.Truncate:
		return f.report(f.truncateRule(), "the table, or a partition of it, was emptied or exchanged", event.Time)
	case ddl.Rename, ddl.Drop:
		// While a shadow exists, its own RENAME is likely to follow.
		if f.vacated = !f.shadow.IsZero(); f.vacated {
			return nil
		}
		return f.replace(nil, replaced, event)
	case ddl.DropDatabase, ddl.CreateLike:
		return f.replace(nil, replaced, event)
	case ddl.Create:
		created, _, _ := step.Apply(nil) // With an error the columns count as unknown.
		return f.replace(created, replaced, event)
	case ddl.Alter, ddl.Unreadable:
		return f.alter(step, event)
	case ddl.Reindex:
		return f.rebuild(step, event)
	default:
		return nil
	}
}

// mayAlterKey reports whether a step may drop the index behind the key properties. Only the primary key's changes are tracked.
func (f *follower) mayAlterKey(step *ddl.Step) bool {
	if slices.Equal(f.shape.Key.Names(), f.tail.primaryKey(f.table)) {
		return step.ChangesPrimaryKey
	}
	return step.Kind == ddl.Alter || step.Kind == ddl.Reindex
}

const replaced = "the table was dropped or renamed, and another took its name"

// replace answers another table, or none, taking the name.
func (f *follower) replace(definition *table.Definition, problem string, event *binlog.Event) error {
	f.setDefinition(definition)
	f.shadow, f.vacated = position.Position{}, false
	return f.report(f.truncateRule(), problem, event.Time)
}

func (f *follower) alter(step *ddl.Step, event *binlog.Event) error {
	before := f.definition
	f.setDefinition(nil)
	switch {
	case before == nil && f.sweep != nil && f.sweep.byTime && event.Start.Compare(f.sweep.until) < 0:
		// The plan has compared the saved definition with the live one.
		return nil
	case before == nil:
		return f.report(f.schemaRule(), unknownColumns, event.Time)
	case event.Statement.ErrorCode != 0:
		return f.report(f.schemaRule(), fmt.Sprintf("the statement at %s was logged with an error, and may have done part of its work", event.Start), event.Time)
	case step.Kind == ddl.Unreadable:
		return f.report(f.schemaRule(), fmt.Sprintf("the statement at %s changed the table in a way that the tap cannot follow", event.Start), event.Time)
	}
	after, changes, err := step.Apply(before)
	if err != nil {
		return f.report(f.schemaRule(), fmt.Sprintf("the ALTER at %s cannot be followed (%v)", event.Start, err), event.Time)
	}
	return f.takeChanges(after, changes, event)
}

// rebuild answers a statement that keeps the columns, but may have the server compute their values anew.
func (f *follower) rebuild(step *ddl.Step, event *binlog.Event) error {
	after, changes, err := step.Apply(f.definition)
	if err != nil || len(changes) == 0 && after.InnoDB == f.definition.InnoDB {
		return nil //nolint:nilerr // Only unknown columns are an error here, and they are answered when a row needs them.
	}
	return f.takeChanges(after, changes, event)
}

// takeChanges moves to a new definition, and answers what that does to the delivered rows.
func (f *follower) takeChanges(after *table.Definition, changes []ddl.Change, event *binlog.Event) error {
	f.setDefinition(after)
	var problem string
	f.tail.ledger.update(f.stream, func(b *bookmarks.Bookmark) { problem = f.changesProblem(b, changes) })
	if problem == "" {
		return nil
	}
	return f.report(f.schemaRule(), problem, event.Time)
}
