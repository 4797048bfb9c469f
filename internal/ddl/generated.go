package ddl

import (
	"slices"

	"tap-mysql/internal/table"
)

// redefinesFormula says how a generated column's own definition may give other values than before, or gives "".
// Even a wider type may, since the server computes the column anew where the old type had cut it short.
func redefinesFormula(s *slot) string {
	was, now := digestOf(s.was.Formula), digestOf(s.Formula)
	switch {
	case !s.was.Generated:
		return "was given a generating expression"
	case s.edit != nil && (was == "" || was != s.edit.digest), was != "" && now != "" && was != now, s.was.Virtual != s.Virtual:
		return "may have another generating expression"
	case !s.was.SameStorage(&s.Column):
		return "is generated, and its type or character set changed"
	case s.was.Nullable && !s.Nullable:
		return "is generated, and became NOT NULL"
	default:
		return ""
	}
}

func digestOf(formula *table.Formula) string {
	if formula == nil {
		return ""
	}
	return formula.Digest
}

// withDependents adds the generated columns that may read differently although they are defined as they were.
func (d *draft) withDependents(changes []Change) []Change {
	if !slices.ContainsFunc(d.slots, func(s slot) bool { return s.Generated }) {
		return changes
	}
	known := d.withFormulas()
	// A column can read a generated one, which on MariaDB need not come before it.
	for settled := -1; settled != len(changes); {
		settled = len(changes)
		for i, s := range d.slots {
			if !s.Generated || s.was == nil || isRewritten(changes, s.Name) {
				continue
			}
			if cause := d.disturbance(known, &known.Columns[i], changes); cause != "" {
				changes = append(changes, Change{Column: s.Name, Effect: Rewritten, Detail: cause})
			}
		}
	}
	return changes
}

// withFormulas gives the new columns, with a formula for each that is generated. Today's serves where the definition
// lacks one: if it is not the one of that time, a later statement changed it, and will be answered.
func (d *draft) withFormulas() *table.Definition {
	known := d.definition()
	for i := range known.Columns {
		column := &known.Columns[i]
		if !column.Generated || column.Formula != nil {
			continue
		}
		if today := d.columnToday(column.Name); today != nil && today.Formula != nil {
			column.Formula, column.Virtual = today.Formula, today.Virtual
		} else {
			column.Formula = unknownFormula(column, known.Columns)
		}
	}
	return known
}

// disturbance says why a generated column may have other values, or gives "".
func (d *draft) disturbance(in *table.Definition, column *table.Column, changes []Change) string {
	for _, input := range column.Formula.Inputs {
		switch {
		case isRewritten(changes, input) || d.showsChange(input):
			return "is computed from column " + input + ", which changed"
		case column.Formula.ReadsDefaults && d.mayChangeDefault(input):
			return "is computed from the default of column " + input + ", which may have changed"
		}
	}
	switch {
	case column.Formula.HasLooseText && d.context.MariaDB && d.inherited.collation != d.before.Collation:
		return "is computed from text that follows the table's default character set"
	case !column.Virtual && in.Computes(column, func(f *table.Formula) bool { return f.BySession }) && d.mayCopyRows():
		return "depends on the session's settings, such as its time zone, and may have been computed anew under others"
	default:
		return ""
	}
}

// showsChange reports whether an expression could tell the column of this name from the one that had it before.
func (d *draft) showsChange(name string) bool {
	at, wasAt := d.find(name), d.findOld(name)
	return at != wasAt && (wasAt >= 0 || d.slots[at].was != nil) || at >= 0 && at == wasAt && !looksAlike(d.slots[at].was, &d.slots[at].Column)
}

// looksAlike reports whether an expression gets the same from a value in either type, given that both can hold it.
func looksAlike(old, now *table.Column) bool {
	switch {
	case old.Collation != now.Collation || old.Unsigned != now.Unsigned || old.Zerofill != now.Zerofill:
		return false
	case old.SameStorage(now), old.IsInteger() && now.IsInteger(), old.IsText() && now.IsText():
		return true
	case old.HasLabels():
		return now.Type == old.Type && appendsLabels(old, now) // A label's number counts too.
	default:
		return now.Type == old.Type && (now.Type == "decimal" || now.Type == "varbinary")
	}
}

func (d *draft) mayChangeDefault(name string) bool {
	at := d.find(name)
	return at >= 0 && d.slots[at].edit != nil ||
		slices.ContainsFunc(d.newDefaults, func(n newDefault) bool { return table.SameName(n.column, name) })
}

func isRewritten(changes []Change, column string) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Effect == Rewritten && table.SameName(c.Column, column) })
}
