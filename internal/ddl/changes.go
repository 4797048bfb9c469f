package ddl

import (
	"reflect"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// noStatement is the context of a comparison.
var noStatement = &Context{}

// Compare gives the changes between two definitions when the statements are not known. It cannot see a rename, or
// a default: a new nullable column that is not generated is AddedEmpty, and the caller must look whether it is.
func Compare(before, after *table.Definition) []Change {
	if reflect.DeepEqual(before.Columns, after.Columns) {
		return nil
	}
	return comparison(before, after).changes()
}

// CompareCopy is Compare for a shadow that an online schema change filled from the original. The tools copy with
// INSERT IGNORE, which makes values fit where a strict ALTER would have been refused, and leave generated columns out.
func CompareCopy(original, shadow *table.Definition) []Change {
	d := comparison(original, shadow)
	d.fillsShadow = true
	return d.changes()
}

func comparison(before, after *table.Definition) *draft {
	d := &draft{edits: &edits{context: noStatement}, before: before}
	for _, column := range after.Columns {
		was := before.Column(column.Name)
		if was != nil && (before.Partial || after.Partial) {
			column.AutoIncrement, column.Virtual, column.Zerofill = was.AutoIncrement, was.Virtual, was.Zerofill
		}
		d.slots = append(d.slots, slot{Column: column, was: was})
	}
	return d
}

// changes lists the dropped columns, then the others in their new order, and then those that are computed from them.
func (d *draft) changes() []Change {
	var changes []Change
	for _, old := range d.before.Columns {
		if d.findOld(old.Name) < 0 {
			changes = append(changes, Change{Column: old.Name, Effect: Dropped, Detail: "was dropped"})
		}
	}
	for i := range d.slots {
		switch s := &d.slots[i]; {
		case s.was != nil:
			changes = append(changes, d.altered(s)...)
		case d.before.Find(s.Name) >= 0:
			replacement := d.added(s)
			replacement.Effect, replacement.Detail = Rewritten, "was replaced by a new column of that name"
			changes = append(changes, replacement)
		default:
			changes = append(changes, d.added(s))
		}
	}
	return d.withDependents(changes)
}

func (d *draft) added(s *slot) Change {
	change := Change{Column: s.Name, Effect: AddedFilled, IsNew: true, Constant: d.constant(s)}
	switch {
	case s.Generated:
		change.Detail = "was added as a generated column"
	case d.givesDefault(s.Name):
		change.Detail = "was added with a default"
	case !s.Nullable:
		change.Detail = "was added as NOT NULL"
	default:
		change.Effect, change.Detail = AddedEmpty, "was added"
	}
	return change
}

func (d *draft) altered(s *slot) []Change {
	var changes []Change
	// A change of case counts, since the name is a key in every record.
	if s.was.Name != s.Name {
		// A tool that copies by name may leave a renamed column empty.
		changes = append(changes, Change{Column: s.Name, Was: s.was.Name, Effect: Renamed, Detail: "was renamed from " + s.was.Name, KeepsMeaning: !d.fillsShadow})
	}
	// A shadow is filled under the sql_mode of its ALTER, which has been judged.
	mayPadChar := d.context.hasMode(modePadChar) || d.context == noStatement && !d.fillsShadow
	effect := retyped(s.was, &s.Column, mayPadChar)
	switch cause := d.rewriting(s); {
	case cause != "":
		return append(changes, Change{Column: s.Name, Effect: Rewritten, Detail: cause})
	case effect != harmless:
		return append(changes, Change{Column: s.Name, Effect: effect, Detail: describeRetyping(s.was, &s.Column), KeepsMeaning: keepsMeaning(s.was, &s.Column)})
	default:
		return changes
	}
}

// rewriting says how values may have changed even if the new type holds them all, or gives "".
func (d *draft) rewriting(s *slot) string {
	old, now := s.was, &s.Column
	// In strict mode the server refuses a statement rather than cut a value or replace a NULL.
	strict := d.context.hasMode(modeStrict) && !d.ignoresErrors
	switch {
	case now.Generated:
		return redefinesFormula(s)
	case old.Generated && d.fillsShadow:
		return "is no longer generated, and was not copied"
	case now.AutoIncrement && !old.AutoIncrement && !d.context.hasMode(modeKeepZero):
		return "became AUTO_INCREMENT, which gives a new number to a row with 0"
	// Even in strict mode, a NULL becomes the next number or the present time.
	case old.Nullable && !now.Nullable && (!strict || now.AutoIncrement || now.Type == "timestamp"):
		return "became NOT NULL, which may have replaced NULLs"
	case old.Nullable && now.AutoIncrement && d.fillsShadow:
		return "is AUTO_INCREMENT, so the copy gave numbers to its NULLs"
	case s.edit != nil && s.edit.hidesLabels(now.Charset) && slices.ContainsFunc(old.Labels, mayBeHidden) && (now.Type == "set" || !strict),
		!strict && keepsLabels(old, now) && mayConfuseLabels(old, now):
		return "has labels that cannot be compared with the old ones"
	case d.mayMoveInstants(now):
		return "has times in an hour that the server's clock passed twice, which a copy of the table moves"
	default:
		return ""
	}
}

func mayBeHidden(label string) bool { return label == "" || strings.Contains(label, "?") }
