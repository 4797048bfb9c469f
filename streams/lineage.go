package streams

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// lineage says how a table's columns came from those of an earlier definition. Comparing two definitions
// cannot tell that: a swap of two names looks like a move, and a name that is used again like nothing at all.
type lineage struct {
	definition *table.Definition
	// changes holds a list for each statement, since the changes of one statement take effect together.
	changes [][]ddl.Change
	// steps are those that led here.
	steps []*ddl.Step
	// hasHoles is true if some changes were not read from statements, so that renames may be missing.
	hasHoles bool
}

// then gives the lineage after one more step, or nil if the step cannot be followed.
func (l *lineage) then(step *ddl.Step) *lineage {
	next, _ := l.follow(step)
	return next
}

func (l *lineage) follow(step *ddl.Step) (*lineage, error) {
	if l == nil {
		return nil, ddl.ErrDiverged
	}
	after, changes, err := step.Apply(l.definition)
	if err != nil {
		return nil, err
	}
	next := l.with(after, changes)
	next.steps = append(slices.Clip(l.steps), step)
	return next, nil
}

func (l *lineage) with(after *table.Definition, changes []ddl.Change) *lineage {
	return &lineage{after, append(slices.Clip(l.changes), changes), l.steps, l.hasHoles}
}

// copiedFrom adds what an online schema change does beyond its ALTER. It copies the rows after the last statement,
// so a new column has the default that any of them gave it.
func (l *lineage) copiedFrom(original *table.Definition) *lineage {
	if l == nil {
		return nil
	}
	var forced []ddl.Change
	for _, change := range ddl.CompareCopy(original, l.definition) {
		givesDefault := func(step *ddl.Step) bool { return step.GivesDefault(change.Column) }
		if change.Effect == ddl.AddedEmpty && slices.ContainsFunc(l.steps, givesDefault) {
			change.Effect, change.Detail = ddl.AddedFilled, "was added with a default"
			forced = append(forced, change)
		} else if change.Effect == ddl.Rewritten {
			forced = append(forced, change)
		}
	}
	return l.with(l.definition, forced)
}

// rewrites reports whether a column that matters may have got other values.
func (l *lineage) rewrites(matters func(column string) bool) bool {
	return slices.ContainsFunc(slices.Concat(l.changes...), func(c ddl.Change) bool { return c.Effect == ddl.Rewritten && matters(c.Column) })
}

// reaching adds the differences that the statements do not explain.
func (l *lineage) reaching(live *table.Definition) *lineage {
	whole := l.with(live, ddl.Compare(l.definition, live))
	whole.hasHoles = l.hasHoles || !l.definition.SameLayout(live)
	return whole
}

// lostIn gives the lineage of a table after a statement that cannot be followed, and so may have changed any column.
func lostIn(first, live *table.Definition) *lineage {
	var doubts []ddl.Change
	for _, column := range live.Columns {
		doubts = append(doubts, ddl.Change{Column: column.Name, Effect: ddl.Rewritten, Detail: "may have been changed by a statement that the tap cannot follow"})
	}
	return &lineage{definition: live, changes: [][]ddl.Change{ddl.Compare(first, live), doubts}, hasHoles: true}
}

// journal holds what the log says was done to the columns of a pass's tables. It is read on demand.
type journal struct {
	alteredAt map[table.Name]time.Time
	// steps runs from the offset to the pass's start. It lists a shadow's steps under the table that it replaces.
	from  position.Offset
	steps map[table.Name][]loggedStep
}

type loggedStep struct {
	ddl.Step
	start position.Offset
	gtid  position.GTID
}

// traceLineage follows the statements from the bookmark's definition to the live table, before any row is read.
// It gives nil if the log cannot tell, or if the stream has no use for the answer.
func (p *pass) traceLineage(ctx context.Context, s *stream, live *table.Table) (*lineage, error) {
	b := &s.bookmark
	if b.Definition == nil || b.Position.IsZero() || p.logProblem(live) != nil || !s.needsLineage() {
		return nil, nil
	}
	l, err := p.readLineage(ctx, &p.journal, b, live)
	if err != nil && !isTransient(err) && ctx.Err() == nil {
		slog.Debug("the log cannot say how the table was altered", "stream", s.Name, "cause", err)
		return nil, nil
	}
	return l, err
}

// needsLineage holds if nothing else reads the log's statements for the stream, or if it has a column to keep out.
func (s *stream) needsLineage() bool {
	b := &s.bookmark
	return b.Method == spec.Incremental || s.Method == spec.Incremental || len(b.Delivered.Omitted) > 0 ||
		slices.ContainsFunc(b.Definition.Columns, func(c table.Column) bool { return s.Choose(c.Name) == spec.Deselected })
}

func (p *pass) readLineage(ctx context.Context, j *journal, b *bookmarks.Bookmark, live *table.Table) (*lineage, error) {
	name := p.logName(live.Name)
	if b.Definition.SameLayout(&live.Definition) {
		if err := j.readTimes(ctx, p); err != nil {
			return nil, err
		}
		if at, known := j.alteredAt[name]; !known || at.Before(b.SyncedAt.Add(-time.Second)) {
			return (&lineage{definition: b.Definition}).reaching(&live.Definition), nil
		}
	}
	saved, err := p.locate(ctx, b.Position)
	if err != nil || saved.standing != bookmarks.Usable {
		return nil, err
	}
	from := saved.at
	if shadow, err := p.locate(ctx, b.Shadow); err != nil {
		return nil, err
	} else if shadow.standing == bookmarks.Usable && shadow.at.Compare(from.Offset) < 0 {
		from = shadow.at
	}
	if err := j.readSteps(ctx, p, from); err != nil {
		return nil, err
	}
	steps := slices.DeleteFunc(slices.Clone(j.steps[name]), func(step loggedStep) bool {
		isHad := step.start.Compare(saved.at.Offset) < 0 || saved.at.GTID.Has(step.gtid)
		return step.start.Compare(from.Offset) < 0 || isHad && !ddl.IsShadowOf(step.Table, name)
	})
	return followSteps(name, b.Definition, &live.Definition, steps), nil
}

// followSteps gives nil if the steps do not fit the definition, or if an unrelated table took the name.
func followSteps(name table.Name, first, live *table.Definition, steps []loggedStep) *lineage {
	tables := map[table.Name]*lineage{name: {definition: first}}
	original, isLost := first, map[table.Name]bool{}
	for i := range steps {
		step := &steps[i].Step
		switch {
		case step.IfNotExists && tables[step.Table] != nil:
		case step.Kind == ddl.CreateLike:
			tables[step.Table] = tables[step.Other]
		case step.Kind == ddl.Create && step.Table != name:
			tables[step.Table] = tables[name].then(step)
		case step.Kind == ddl.Alter || step.Kind == ddl.Reindex || step.Kind == ddl.Unreadable:
			next, err := tables[step.Table].follow(step)
			// A statement that does not fit comes after one that was not logged, which a comparison serves as well.
			tables[step.Table], isLost[step.Table] = next, isLost[step.Table] || err != nil && !errors.Is(err, ddl.ErrDiverged)
			if step.Table == name && tables[name] != nil {
				original = tables[name].definition
			}
		case step.Kind == ddl.Rename && step.Other == name:
			tables[name] = tables[step.Table].copiedFrom(original)
			isLost[name] = isLost[name] || isLost[step.Table]
			delete(tables, step.Table)
		default:
			delete(tables, step.Table)
			delete(isLost, step.Table)
		}
	}
	switch {
	case isLost[name]:
		return lostIn(first, live)
	case tables[name] == nil:
		return nil
	default:
		return tables[name].reaching(live)
	}
}

func (j *journal) readTimes(ctx context.Context, p *pass) error {
	if j.alteredAt != nil {
		return nil
	}
	conn, err := p.Conn(ctx)
	if err != nil {
		return err
	}
	altered, err := conn.AlteredAt(ctx, slices.Collect(maps.Keys(p.tables)))
	if err == nil {
		j.alteredAt = altered
	}
	return err
}

func (j *journal) readSteps(ctx context.Context, p *pass, from position.Position) error {
	if j.steps != nil && j.from.Compare(from.Offset) <= 0 {
		return nil
	}
	steps := map[table.Name][]loggedStep{}
	for name := range p.tables {
		steps[p.logName(name)] = nil
	}
	err := scanLog(ctx, p.log, from, p.start.Offset, func(table.Name) bool { return false }, func(event *binlog.Event) error {
		if event.Kind != binlog.StatementEvent {
			return nil
		}
		for _, step := range p.parse(ctx, event) {
			for _, name := range concerned(&step) {
				if _, selected := steps[name]; selected && (reshapes(&step) || step.Kind == ddl.Reindex) {
					steps[name] = append(steps[name], loggedStep{step, event.Start, event.GTID})
				}
			}
		}
		return nil
	})
	if err == nil {
		j.from, j.steps = from.Offset, steps
	}
	return err
}
