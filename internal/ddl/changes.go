package ddl

import (
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// Compare gives the changes between two definitions when the statements are not known. It cannot see a rename, or
// a default: a new nullable column that is not generated is AddedEmpty, and the caller must look whether it is.
func Compare(before, after *table.Definition) []Change {
	var changes []Change
	for _, old := range before.Columns {
		if after.Find(old.Name) < 0 {
			changes = append(changes, dropped(&old))
		}
	}
	for _, column := range after.Columns {
		if old := before.Column(column.Name); old != nil {
			changes = append(changes, altered(old, &column, copyRules{})...)
		} else {
			changes = append(changes, added(&column, false))
		}
	}
	return withDependents(changes, after.Columns)
}

// changes lists the dropped columns, and then the others in their new order.
func (d *draft) changes() []Change {
	var changes []Change
	for _, old := range d.before.Columns {
		if d.findOld(old.Name) < 0 {
			changes = append(changes, dropped(&old))
		}
	}
	columns := make([]table.Column, len(d.slots))
	for i, s := range d.slots {
		columns[i] = s.Column
		switch {
		case s.was != nil:
			changes = append(changes, altered(s.was, &s.Column, d.copyRules(s))...)
		case d.before.Find(s.Name) >= 0:
			changes = append(changes, Change{Column: s.Name, Effect: Rewritten, Detail: "was replaced by a new column of that name"})
		default:
			changes = append(changes, added(&s.Column, s.edit.fills))
		}
	}
	return withDependents(changes, columns)
}

// copyRules say how the server carried a column's values over.
type copyRules struct {
	// strict is true if it would have refused the statement rather than cut a value or replace a NULL.
	strict bool
	// padsChar is true if it read CHAR with its trailing spaces.
	padsChar bool
	// redefined is true if the statement gave the column a whole new definition.
	redefined bool
	// hidesLabels is true if that definition has labels that a table.Column shows with a question mark.
	hidesLabels bool
}

func (d *draft) copyRules(s slot) copyRules {
	// Even in strict mode, a NULL becomes the next number or the present time.
	replacesNull := s.Type == "timestamp" || s.edit != nil && s.edit.autoIncrement
	return copyRules{
		strict:      d.context.hasMode(modeStrict) && !d.ignoresErrors && !replacesNull,
		padsChar:    d.context.hasMode(modePadChar),
		redefined:   s.edit != nil,
		hidesLabels: s.edit != nil && strings.ContainsFunc(strings.Join(s.edit.column.Labels, ""), isSupplementary),
	}
}

func dropped(column *table.Column) Change {
	return Change{Column: column.Name, Effect: Dropped, Detail: "was dropped"}
}

func added(column *table.Column, hasDefault bool) Change {
	change := Change{Column: column.Name, Effect: AddedFilled}
	switch {
	case column.Generated:
		change.Detail = "was added as a generated column"
	case hasDefault:
		change.Detail = "was added with a default"
	case !column.Nullable:
		change.Detail = "was added as NOT NULL"
	default:
		change.Effect, change.Detail = AddedEmpty, "was added"
	}
	return change
}

func altered(old, now *table.Column, rules copyRules) []Change {
	var changes []Change
	// A change of case counts, since the name is a key in every record.
	if old.Name != now.Name {
		changes = append(changes, Change{Column: now.Name, Was: old.Name, Effect: Renamed, Detail: "was renamed from " + old.Name})
	}
	change := Change{Column: now.Name, Effect: Rewritten}
	switch {
	case now.Generated && (rules.redefined || !old.Generated):
		// A definition does not hold the old expression, so the same one cannot be told from another.
		change.Detail = "was given a generating expression"
	case old.Nullable && !now.Nullable && !rules.strict:
		change.Detail = "became NOT NULL, which may have replaced NULLs"
	case rules.hidesLabels && strings.Contains(strings.Join(old.Labels, ""), "?") && (now.Type == "set" || !rules.strict):
		change.Detail = "has labels that cannot be compared with the old ones"
	default:
		if change.Effect = retyped(old, now, rules); change.Effect == harmless {
			return changes
		}
		change.Detail = describeRetyping(old, now)
	}
	return append(changes, change)
}

// withDependents adds the generated columns when another was rewritten, since they may be computed from it.
func withDependents(changes []Change, columns []table.Column) []Change {
	if !slices.ContainsFunc(changes, func(c Change) bool { return c.Effect == Rewritten }) {
		return changes
	}
	for _, column := range columns {
		stale := func(c Change) bool { return c.Column == column.Name && c.Effect.Stale() }
		if column.Generated && !slices.ContainsFunc(changes, stale) {
			changes = append(changes, Change{Column: column.Name, Effect: Rewritten, Detail: "may be computed from a column that changed"})
		}
	}
	return changes
}
