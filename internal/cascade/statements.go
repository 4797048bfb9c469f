package cascade

import (
	"context"
	"errors"
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/table"
)

// Concerned gives the readers of the children whose foreign keys, parents or index a statement may change.
func (w *Watch) Concerned(event *binlog.Event, steps []ddl.Step) (readers []Reader) {
	for i := range steps {
		for _, p := range w.touchedBy(&steps[i]) {
			for _, c := range p.children {
				mayMatter := len(c.keys)+len(c.parts) > 0 || len(steps[i].AddedKeys) > 0
				if mayMatter && !c.reader.HasHad(event) && !slices.Contains(readers, c.reader) {
					readers = append(readers, c.reader)
				}
			}
		}
	}
	return readers
}

func (w *Watch) touchedBy(s *ddl.Step) (touched []*parent) {
	switch {
	case s.Kind == ddl.CreateTrigger || s.IfNotExists:
		return nil
	case s.Kind == ddl.Rename:
		return slices.Concat(w.parents[s.Table], w.parents[s.Other])
	case s.Kind != ddl.DropDatabase:
		return slices.Clone(w.parents[s.Table])
	}
	for name, parents := range w.parents {
		if s.Touches(name) {
			touched = append(touched, parents...)
		}
	}
	return touched
}

// TakeStatement follows a statement. The watch must have been settled.
func (w *Watch) TakeStatement(ctx context.Context, event *binlog.Event, steps []ddl.Step) error {
	for i := range steps {
		s := &statement{watch: w, event: event, step: &steps[i], steps: steps}
		for _, p := range w.touchedBy(s.step) {
			if err := s.take(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// statement is one step of a statement that is being followed.
type statement struct {
	watch *Watch
	event *binlog.Event
	step  *ddl.Step
	steps []ddl.Step

	// before is the parent's definition until then, and changes are those of its columns.
	before  *table.Definition
	changes []ddl.Change
	// mayBringRows is true if the table may now hold any rows.
	mayBringRows bool
}

func (s *statement) take(ctx context.Context, p *parent) error {
	if !slices.ContainsFunc(p.children, func(c *Child) bool { return !c.reader.HasHad(s.event) }) {
		return nil
	}
	if s.step.Kind == ddl.Write {
		return eachAt(s.event, p.children, func(c *Child) error { return s.takeWrite(c, p) })
	}
	s.follow(p)
	return eachAt(s.event, slices.Clone(p.children), func(c *Child) error {
		wasWatching := len(c.keys)+len(c.parts) > 0
		if !wasWatching && len(s.step.AddedKeys) == 0 && c.isAtStart {
			return nil
		}
		c.changedAt = s.event.Start
		isSpoiled := c.spoil(func(part *part) bool { return part.name() == p.name && s.spoils(c, part) })
		if !c.isAtStart {
			return s.followKeys(ctx, c, p)
		}
		if isSpoiled && s.step.Kind != ddl.Truncate || s.needsPlan(c, p) {
			return fault.ErrTableChanged
		}
		return nil
	})
}

// takeWrite answers a write that was logged as text, and so may have done anything to the table.
func (s *statement) takeWrite(c *Child, p *parent) error {
	c.spoil(func(part *part) bool { return part.name() == p.name })
	deletes, updates := c.outcomeOf(p, true, nil), c.outcomeOf(p, false, nil)
	o := outcome{spoiled: slices.Concat(deletes.spoiled, updates.spoiled)}
	if deletes.problem+updates.problem != "" {
		o.problem = "a write to " + p.name.String() + " was logged as SQL text, and may have cascaded to " + c.name.String()
	}
	return c.answer(&o, s.event)
}

// follow takes the parent's definition through the step.
func (s *statement) follow(p *parent) {
	s.before, s.changes, s.mayBringRows = p.definition, nil, false
	switch s.step.Kind {
	case ddl.Truncate:
		s.mayBringRows = s.step.BringsRows
	case ddl.Alter, ddl.Reindex:
		after, changes, err := s.step.Apply(p.definition)
		if s.step.Kind == ddl.Reindex && err != nil {
			return
		}
		s.changes, s.mayBringRows = changes, err != nil && !errors.Is(err, ddl.ErrPlacesUnknown)
		p.setDefinition(after)
	case ddl.Rename:
		isSwap := slices.ContainsFunc(s.steps, func(other ddl.Step) bool {
			return other.Kind == ddl.Rename && other.Other == p.name && ddl.IsShadowOf(other.Table, p.name)
		})
		s.mayBringRows = !isSwap
		p.setDefinition(nil)
	case ddl.Create:
		created, _, _ := s.step.Apply(nil) // With an error the columns count as unknown.
		p.setDefinition(created)
	default:
		s.mayBringRows = s.step.Kind == ddl.Unreadable
		p.setDefinition(nil)
	}
}

func (s *statement) spoils(c *Child, p *part) bool {
	return s.mayBringRows || slices.ContainsFunc(s.changes, func(change ddl.Change) bool {
		isHeld := table.HasName(p.names(), change.Column) || table.HasName(p.names(), change.Was)
		return isHeld && (change.Effect.Stale() || change.Effect == ddl.Dropped && !c.hasLost(p.name(), change.Column))
	})
}

// needsPlan reports whether the keys, or the columns that they refer to, may no longer be those of the baseline.
func (s *statement) needsPlan(c *Child, p *parent) bool {
	isDropped := func(key table.ForeignKey) bool {
		return key.Child == p.name && table.HasName(s.step.DroppedKeys, key.Name)
	}
	if len(s.step.AddedKeys) > 0 || slices.ContainsFunc(c.keys, isDropped) {
		return true
	}
	if s.step.Kind != ddl.Alter && s.step.Kind != ddl.Reindex {
		return s.step.Kind != ddl.Truncate
	}
	columns := c.columnsOf(p.name)
	if s.before == nil || len(columns) == 0 {
		return false
	}
	isRenamed := func(change ddl.Change) bool { return table.HasName(columns, change.Was) }
	return p.definition == nil || slices.ContainsFunc(s.changes, isRenamed) || !slices.Equal(fieldsOf(s.before, columns), fieldsOf(p.definition, columns))
}

// followKeys keeps a child's keys a superset of those that hold, until the baseline tells.
func (s *statement) followKeys(ctx context.Context, c *Child, p *parent) error {
	known := slices.DeleteFunc(slices.Clone(c.known), func(key table.ForeignKey) bool {
		return key.Child == p.name && table.HasName(s.step.DroppedKeys, key.Name) && s.event.Statement.ErrorCode == 0
	})
	added := slices.Clone(s.step.AddedKeys)
	for _, key := range s.step.AddedKeys {
		ancestry := c.ancestry
		if _, isKnown := ancestry.Keys[key.Parent]; !isKnown {
			var err error
			if ancestry, err = c.base.Source().Ancestry(ctx, []table.Name{key.Parent}); err != nil {
				return err
			}
		}
		added = append(added, ancestry.Above(key.Parent)...)
	}
	isRenamed := s.step.Kind == ddl.Rename && s.step.Table == p.name
	switch {
	case isRenamed:
		added = append(added, c.renamed(known, p.name, s.step.Other)...)
	case s.step.Kind == ddl.Alter || s.step.Kind == ddl.Reindex:
		known = withColumnsRenamed(known, p.name, s.changes)
	default:
		// Another table may have come under the name, with keys of its own.
		added = append(added, c.ancestry.Keys[p.name]...)
	}
	for _, key := range added {
		if !holdsKey(known, &key) {
			known = append(known, key)
		}
	}
	c.setKeys(known)
	fresh := slices.DeleteFunc(c.tables(), func(name table.Name) bool { return c.parents[name] != nil })
	for _, name := range fresh {
		s.watch.track(c, name, p.from)
	}
	if moved := c.parents[s.step.Other]; isRenamed && moved != nil && moved.definition == nil {
		moved.setDefinition(s.before)
	}
	switch {
	case len(s.step.AddedKeys) > 0:
		return s.checkNewParents(ctx, c, fresh)
	case s.step.Kind == ddl.Create, s.step.Kind == ddl.Rename && !isRenamed:
		return s.checkNewcomer(ctx, c, p.name)
	}
	return nil
}

// renamed gives the keys as they are once a parent has another name. The old name stays too, since a table may come back to it.
func (c *Child) renamed(keys []table.ForeignKey, from, to table.Name) (moved []table.ForeignKey) {
	for _, key := range keys {
		if from == c.name || key.Parent != from && key.Child != from {
			continue
		}
		if key.Parent == from {
			key.Parent = to
		}
		if key.Child == from {
			key.Child = to
		}
		moved = append(moved, key)
	}
	return moved
}

// withColumnsRenamed follows the columns of a table through the changes of one statement.
func withColumnsRenamed(keys []table.ForeignKey, name table.Name, changes []ddl.Change) []table.ForeignKey {
	rename := func(columns []string) []string {
		columns = slices.Clone(columns)
		for i, column := range columns {
			if at := slices.IndexFunc(changes, func(c ddl.Change) bool { return table.HasName([]string{c.Was}, column) }); at >= 0 {
				columns[i] = changes[at].Column
			}
		}
		return columns
	}
	for i := range keys {
		if keys[i].Child == name {
			keys[i].Columns = rename(keys[i].Columns)
		}
		if keys[i].Parent == name {
			keys[i].ParentColumns = rename(keys[i].ParentColumns)
		}
	}
	return keys
}
