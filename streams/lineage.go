package streams

import (
	"context"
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
}

// then gives the lineage after one more step, or nil if the step cannot be followed.
func (l *lineage) then(step *ddl.Step) *lineage {
	if l == nil {
		return nil
	}
	before := l.definition
	if step.Kind == ddl.Create {
		before = nil
	}
	after, changes, err := step.Apply(before)
	if err != nil {
		return nil
	}
	if step.Kind == ddl.Create {
		changes = ddl.Compare(l.definition, after)
	}
	return &lineage{after, append(slices.Clip(l.changes), changes)}
}

// copiedFrom adds what an online schema change does beyond its ALTER: it copies with INSERT IGNORE, which
// makes values fit where a strict ALTER would have been refused.
func (l *lineage) copiedFrom(original *table.Definition) *lineage {
	if l == nil {
		return nil
	}
	forced := slices.DeleteFunc(ddl.Compare(original, l.definition), func(c ddl.Change) bool { return c.Effect != ddl.Rewritten })
	return &lineage{l.definition, append(slices.Clip(l.changes), forced)}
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
			return &lineage{definition: b.Definition}, nil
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
	if l := followSteps(name, b.Definition, steps); l != nil && l.definition.SameLayout(&live.Definition) {
		return l, nil
	}
	return nil, nil
}

// followSteps gives nil if a step cannot be followed, or if an unrelated table took the name.
func followSteps(name table.Name, first *table.Definition, steps []loggedStep) *lineage {
	tables := map[table.Name]*lineage{name: {definition: first}}
	original := first
	for i := range steps {
		step := &steps[i].Step
		switch {
		case step.IfNotExists && tables[step.Table] != nil:
		case step.Kind == ddl.CreateLike:
			tables[step.Table] = tables[step.Other]
		case step.Kind == ddl.Create && step.Table != name:
			tables[step.Table] = tables[name].then(step)
		case step.Kind == ddl.Alter || step.Kind == ddl.Reindex:
			if tables[step.Table] = tables[step.Table].then(step); step.Table == name && tables[name] != nil {
				original = tables[name].definition
			}
		case step.Kind == ddl.Rename && step.Other == name:
			tables[name] = tables[step.Table].copiedFrom(original)
			delete(tables, step.Table)
		default:
			delete(tables, step.Table)
		}
	}
	return tables[name]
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
				if _, selected := steps[name]; selected && reshapes(&step) {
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
