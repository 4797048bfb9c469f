package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// takeStatement hands a statement's steps to the tables that it touches.
func (d *Dispatcher) takeStatement(ctx context.Context, event *binlog.Event) error {
	source := d.options.Source
	steps := source.Steps(ctx, event)
	if d.options.Hear != nil {
		d.options.Hear(steps)
	}
	if !d.reached.IsZero() && !slices.ContainsFunc(steps, func(s ddl.Step) bool { return s.Kind == ddl.Write }) {
		source.ForgetRoutines()
	}
	steps, err := source.WithIndirectWrites(ctx, steps, event.Statement.Text)
	if err != nil {
		return d.stopAll(d.begunBy(event.Start), err)
	}
	if err := d.takeParentStatement(ctx, event, steps); err != nil {
		return err
	}
	var touched []*Table
	for i := range steps {
		for _, t := range d.touchedBy(&steps[i]) {
			if !t.hasHad(event) && !slices.Contains(touched, t) {
				touched = append(touched, t)
			}
		}
	}
	if len(touched) == 0 {
		return nil
	}
	// A feed that stops at this statement keeps all that came before it.
	if err := d.checkpoint(ctx, touched); err != nil {
		return err
	}
	return d.each(touched, func(t *Table) error {
		for i := 0; i < len(steps) && t.stage != ended; i++ {
			if isAnswered, err := t.followPartitions(&steps[i], event); err != nil {
				return err
			} else if isAnswered {
				continue
			}
			if err := t.takeStep(ctx, &steps[i], event); err != nil {
				return err
			}
			t.losses.noteStep(&steps[i], t.name)
		}
		return nil
	})
}

func (d *Dispatcher) touchedBy(s *ddl.Step) (touched []*Table) {
	if s.Table.Table == "" {
		return slices.DeleteFunc(slices.Clone(d.tables), func(t *Table) bool {
			return s.Table.Database != "" && t.name.Database != s.Table.Database
		})
	}
	for _, name := range s.Concerned() {
		touched = append(touched, d.named(name)...)
	}
	return touched
}

func (t *Table) takeStep(ctx context.Context, s *ddl.Step, event *binlog.Event) error {
	if isIgnored, err := t.ignores(ctx, event); isIgnored || err != nil {
		return err
	}
	switch {
	case s.Kind == ddl.Write && s.Table.Table == "":
		t.warnOfUnseenWrite(s, event.Time)
		return nil
	case !s.Touches(t.name):
		t.noteOtherTable(s)
		return nil
	case s.IfNotExists && !t.absence.isAway && (s.Kind == ddl.Create || s.Kind == ddl.CreateLike):
		// Either the table was there, or its DROP has been answered and its columns count as unknown.
		return nil
	case !s.Reshapes():
		return t.takeOwnStep(s, event)
	case t.stage == live:
		return fault.ErrTableChanged
	case t.work.IsGone:
		t.stage = deletesOnly
	}
	t.history.changedAt = event.Start
	if s.Kind == ddl.Rename && s.Other == t.name {
		return t.takeArrival(ctx, s.Table, event)
	}
	return t.takeOwnStep(s, event)
}

// ignores reports whether a statement is old history to a sweep that began by time. In another server's
// log, all up to the table's last change of columns is taken for the restoring of a dump.
func (t *Table) ignores(ctx context.Context, event *binlog.Event) (bool, error) {
	s := t.sweep
	if !s.covers(event) || !s.isByTime {
		return false, nil
	}
	if s.predates(event) || !s.isForeign {
		return s.predates(event), nil
	}
	last, hasChanged, err := t.lastChange(ctx)
	return hasChanged && event.Start.Compare(last) <= 0, err
}

func (t *Table) takeOwnStep(s *ddl.Step, event *binlog.Event) error {
	t.history.keyWasAltered = t.history.keyWasAltered || t.mayAlterKey(s)
	if t.stage == live && (s.Kind == ddl.Truncate || s.Kind == ddl.Reindex) {
		// The position is about to pass the statement that would explain a new identity.
		t.feed.Apply(step.Identify(table.Identity{}))
	}
	switch s.Kind {
	case ddl.Write:
		return t.answer(drift.StatementDML, "a write to the table was logged as SQL text, not as rows", event.Time)
	case ddl.Truncate:
		return t.answer(drift.Truncate, "the table, or a partition of it, was emptied or exchanged", event.Time)
	case ddl.Rename, ddl.Drop:
		return t.takeDeparture(s, event.Time)
	case ddl.DropDatabase, ddl.CreateLike:
		return t.replace(nil, replaced, event.Time)
	case ddl.Create:
		created, _, _ := s.Apply(nil) // With an error the columns count as unknown.
		return t.replace(created, replaced, event.Time)
	case ddl.Alter, ddl.Unreadable:
		return t.alter(s, event)
	case ddl.Reindex:
		return t.rebuild(s, event)
	default:
		return nil
	}
}

// mayAlterKey reports whether a step may drop the index behind the key properties. Only the primary key's changes are tracked.
func (t *Table) mayAlterKey(s *ddl.Step) bool {
	if slices.Equal(t.work.Shape.Key.Names(), t.work.Shape.Table.PrimaryKey()) {
		return s.ChangesPrimaryKey
	}
	return s.Kind == ddl.Alter || s.Kind == ddl.Reindex
}

func (t *Table) alter(s *ddl.Step, event *binlog.Event) error {
	before := t.history.definition
	t.setDefinition(nil)
	cannotFollow := func(format string, args ...any) error {
		return t.answer(drift.SchemaChange, fmt.Sprintf(format, args...), event.Time)
	}
	switch {
	case before == nil && t.sweep.covers(event) && t.sweep.isByTime:
		// The plan has compared the saved definition with the live one.
		return nil
	case before == nil:
		return cannotFollow(unknownColumns)
	case event.Statement.ErrorCode != 0:
		return cannotFollow("the statement at %s was logged with an error, and may have done part of its work", event.Start)
	case s.Kind == ddl.Unreadable:
		return cannotFollow("the statement at %s changed the table in a way that the tap cannot follow", event.Start)
	}
	after, changes, err := s.Apply(before)
	if errors.Is(err, ddl.ErrPlacesUnknown) {
		return nil // No delivered value has changed, and a row that needs the places is answered when it comes.
	} else if err != nil {
		return cannotFollow("the ALTER at %s cannot be followed (%v)", event.Start, err)
	}
	t.setDefinition(after)
	return t.judgeChanges(t.followColumns(event, changes), "", event.Time)
}

// rebuild answers a statement that keeps the columns, but may have the server compute their values anew.
func (t *Table) rebuild(s *ddl.Step, event *binlog.Event) error {
	after, changes, err := s.Apply(t.history.definition)
	if err != nil || len(changes) == 0 && after.InnoDB == t.history.definition.InnoDB {
		return nil //nolint:nilerr // Only unknown columns are an error here, and they are answered when a row needs them.
	}
	t.setDefinition(after)
	if t.stage != live {
		changes = t.followColumns(event, changes)
	}
	return t.judgeChanges(changes, "", event.Time)
}

// judgeChanges answers what changes of columns do to the delivered rows. The preface leads the words of a problem.
func (t *Table) judgeChanges(changes []ddl.Change, preface string, at time.Time) error {
	if t.work.IsGone {
		return nil
	}
	finding := t.work.Judge().Changes(t.feed.Bookmark().Delivered.Retired, changes)
	t.feed.Apply(step.RetireColumns(finding))
	if finding.Problem == "" {
		return nil
	}
	if preface == "" && t.work.Judge().KeepsKeys(changes) {
		t.losses.staleColumns = append(t.losses.staleColumns, finding.Problem)
		return t.applyPolicy(drift.SchemaChange, finding.Problem, at)
	}
	return t.answer(drift.SchemaChange, preface+finding.Problem, at)
}

// warnOfUnseenWrite answers a write with no table.
func (t *Table) warnOfUnseenWrite(s *ddl.Step, at time.Time) {
	switch {
	case s.Other == t.name: // on_statement_dml has answered it.
	case t.isRepeat("unseen write through "+s.Other.String(), at):
	case s.Other == table.Name{}:
		t.feed.Apply(step.WarnUntil(fmt.Sprintf("a call of a stored function was logged as SQL text, last at %s, and may have changed this table; "+
			"have every session use binlog_format=ROW, then %s", drift.FormatTime(at), drift.Remedy)))
	default:
		t.feed.Apply(step.WarnUntil(fmt.Sprintf("a write to %s was logged as SQL text, last at %s, and may have changed this table through a trigger, view or routine "+
			"that the tap cannot see; have every session use binlog_format=ROW, or grant TRIGGER and SHOW VIEW, then %s",
			s.Other, drift.FormatTime(at), drift.Remedy)))
	}
}
