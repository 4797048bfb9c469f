package ddl

import (
	"errors"
	"slices"

	"tap-mysql/internal/table"
)

// Lineage says how a table's columns came from those of an earlier definition. Comparing two definitions
// cannot tell that: a swap of two names looks like a move, and a name that is used again like nothing at all.
// A nil Lineage is one that could not be followed.
type Lineage struct {
	Definition *table.Definition
	// Changes holds a list for each statement, since the changes of one statement take effect together.
	Changes [][]Change
	// HasHoles is true if some changes were not read from statements, so that renames may be missing.
	HasHoles bool
	// steps are those that led here, and earlier has the definition before each list of Changes.
	steps   []*Step
	earlier []*table.Definition
}

// Then gives the lineage after one more step.
func (l *Lineage) Then(step *Step) *Lineage {
	next, _ := l.follow(step)
	return next
}

func (l *Lineage) follow(step *Step) (*Lineage, error) {
	if l == nil {
		return nil, ErrDiverged
	}
	after, changes, err := step.Apply(l.Definition)
	if err != nil {
		return nil, err
	}
	next := l.with(after, changes)
	next.steps = append(slices.Clip(l.steps), step)
	return next, nil
}

func (l *Lineage) with(after *table.Definition, changes []Change) *Lineage {
	return &Lineage{after, append(slices.Clip(l.Changes), changes), l.HasHoles, l.steps, append(slices.Clip(l.earlier), l.Definition)}
}

// CopiedFrom adds what an online schema change does beyond its ALTER. It copies the rows after the last statement,
// so a new column has the default that any of them gave it.
func (l *Lineage) CopiedFrom(original *table.Definition) *Lineage {
	if l == nil {
		return nil
	}
	var forced []Change
	for _, change := range CompareCopy(original, l.Definition) {
		givesDefault := func(step *Step) bool { return step.GivesDefault(change.Column) }
		isNew := change.IsNew
		switch change.IsNew = false; {
		case change.Effect == Rewritten:
		case !isNew || l.shadowStepsOn(change.Column) < 2:
			continue
		case change.Effect == AddedEmpty && slices.ContainsFunc(l.steps, givesDefault):
			change.Effect, change.Detail = AddedFilled, "was added with a default"
		case change.Effect == AddedEmpty:
			continue
		}
		forced = append(forced, change)
	}
	return l.with(l.Definition, forced)
}

// shadowStepsOn counts the statements on shadows that define, rename or give a default to a column of this name.
func (l *Lineage) shadowStepsOn(column string) (count int) {
	is := func(name string) bool { return table.SameName(name, column) }
	for _, step := range l.steps {
		e := step.edits
		if _, isShadow := ShadowOf(step.Table); isShadow && e != nil && (slices.ContainsFunc(e.columns, func(c columnEdit) bool { return is(c.column.Name) }) ||
			slices.ContainsFunc(e.newDefaults, func(n newDefault) bool { return is(n.column) }) || slices.ContainsFunc(e.renames, func(r columnRename) bool { return is(r.to) })) {
			count++
		}
	}
	return count
}

// HidesRename reports whether the table had the same list of names before and after some rename.
func (l *Lineage) HidesRename() bool {
	definitions := append(slices.Clip(l.earlier), l.Definition)
	for from, first := range l.earlier {
		hasRenamed := false
		for i, changes := range l.Changes[from:] {
			hasRenamed = hasRenamed || slices.ContainsFunc(changes, func(c Change) bool { return c.Effect == Renamed })
			if hasRenamed && slices.Equal(first.Names(), definitions[from+i+1].Names()) {
				return true
			}
		}
	}
	return false
}

// Rewrites reports whether a column that matters may have got other values.
func (l *Lineage) Rewrites(matters func(column string) bool) bool {
	return slices.ContainsFunc(slices.Concat(l.Changes...), func(c Change) bool { return c.Effect == Rewritten && matters(c.Column) })
}

// reaching adds the differences that the statements do not explain.
func (l *Lineage) reaching(live *table.Definition) *Lineage {
	whole := l.with(live, Compare(l.Definition, live))
	whole.HasHoles = l.HasHoles || !l.Definition.SameLayout(live)
	return whole
}

// lostIn gives the lineage of a table after a statement that cannot be followed, and so may have changed any column.
func lostIn(first, live *table.Definition) *Lineage {
	var doubts []Change
	for _, column := range live.Columns {
		doubts = append(doubts, Change{Column: column.Name, Effect: Rewritten, Detail: "may have been changed by a statement that the tap cannot follow"})
	}
	return &Lineage{Definition: live, Changes: [][]Change{Compare(first, live), doubts}, HasHoles: true}
}

// Follow takes a table from its first definition to its live one, through steps on it, on its shadows, and on the names that
// it is given in between. It gives nil if the steps do not fit the definition, or if an unrelated table took the name.
func Follow(name table.Name, first, live *table.Definition, steps []Step) *Lineage {
	tables := map[table.Name]*Lineage{name: {Definition: first}}
	original, isLost := first, map[table.Name]bool{}
	for i := range steps {
		switch step := &steps[i]; {
		case !step.Reshapes() && step.Kind != Reindex, step.IfNotExists && tables[step.Table] != nil:
		case step.Kind == CreateLike:
			tables[step.Table] = tables[step.Other]
		case step.Kind == Create && step.Table != name:
			tables[step.Table] = tables[name].Then(step)
		case step.Kind == Alter || step.Kind == Reindex || step.Kind == Unreadable:
			next, err := tables[step.Table].follow(step)
			// A statement that does not fit comes after one that was not logged, which a comparison serves as well.
			tables[step.Table], isLost[step.Table] = next, isLost[step.Table] || err != nil && !errors.Is(err, ErrDiverged)
			if step.Table == name && tables[name] != nil {
				original = tables[name].Definition
			}
		case step.Kind == Rename:
			tables[step.Other], isLost[step.Other] = tables[step.Table], isLost[step.Table]
			if IsShadowOf(step.Table, name) {
				tables[step.Other], isLost[step.Other] = tables[step.Other].CopiedFrom(original), isLost[step.Other] || isLost[name]
			}
			delete(tables, step.Table)
		case step.Kind == DropDatabase:
			delete(tables, name)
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

// Replaces reports whether the steps leave other rows under a table's name than it had, beyond taking some away. A table that
// comes back under its name, and a shadow that takes its place, have the same rows.
func Replaces(name table.Name, steps []Step) bool {
	current := name
	for _, step := range steps {
		switch {
		case step.Kind == Rename && IsShadowOf(step.Table, name) && step.Other == name:
			current = name
		case step.Kind == Rename && step.Table == current:
			current = step.Other
		case step.Touches(current) && (step.Kind == Drop || step.Kind == DropDatabase || step.Kind == Truncate && !step.OnlyRemoves):
			current = table.Name{}
		}
	}
	return current != name
}

// Reshapes reports whether a table may have other columns, or another key, after the step.
func (s *Step) Reshapes() bool {
	switch s.Kind {
	case Truncate, Write, CreateTrigger:
		return false
	case Reindex:
		return s.ChangesPrimaryKey
	default:
		return true
	}
}

// ChangesRowsOrShape reports whether a table that existed may have other rows or columns after the step.
func (s *Step) ChangesRowsOrShape() bool {
	return s.Reshapes() && !s.IfNotExists || s.Kind == Truncate || s.Kind == Write
}

// Touches reports whether the step acts on the named table, or gives another table its name.
func (s *Step) Touches(name table.Name) bool {
	return s.Table == name || s.Kind == Rename && s.Other == name || s.Kind == DropDatabase && s.Table.Database == name.Database
}

// Concerned gives the tables that the step changes, and those that it builds a replacement for.
func (s *Step) Concerned() []table.Name {
	names := []table.Name{s.Table}
	if s.Kind == Rename {
		names = append(names, s.Other)
	}
	if stem, isShadow := ShadowOf(s.Table); isShadow && s.Kind != Write {
		for name := stem; IsShadowOf(s.Table, name); name.Table = "_" + name.Table {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Failed gives the steps of a statement that was logged with an error, and so may have done any part of its work.
func Failed(steps []Step) (doubtful []Step) {
	for _, step := range steps {
		if step.Reshapes() && step.Kind != DropDatabase {
			if step.Kind == Rename {
				doubtful = append(doubtful, Step{Kind: Unreadable, Table: step.Other})
			}
			step = Step{Kind: Unreadable, Table: step.Table}
		}
		doubtful = append(doubtful, step)
	}
	return doubtful
}
