package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"tap-mysql/internal/table"
)

// ErrPlacesUnknown means that a statement left the listed columns of an open definition as they were, but may have moved them.
var ErrPlacesUnknown = fmt.Errorf("%w: it drops or moves a column whose place is not known", ErrDiverged)

var errUnlistedInput = errors.New("a generated column may be computed from one that was changed and that the user cannot see")

// applyToOpen is Apply for a definition that leaves columns out. A new column is left out too.
func (s *Step) applyToOpen(before *table.Definition) (*table.Definition, []Change, error) {
	edits, isFollowed := s.edits.bearingOn(before)
	if s.edits.mayChangeInputsOf(before) {
		return nil, nil, errUnlistedInput
	} else if !isFollowed {
		if s.edits.changesAnyOf(before) {
			return nil, nil, ErrDiverged
		}
		return nil, nil, ErrPlacesUnknown
	}
	d := &draft{edits: edits, today: edits.context.today(s.Table), before: withStandIns(before)}
	if err := d.build(s.Table.Database); err != nil {
		return nil, nil, err
	}
	listed, skipped := d.slots[:0], 0
	for _, slot := range d.slots {
		if slot.was == nil || before.Find(slot.was.Name) < 0 {
			skipped++
			continue
		}
		slot.Skipped, skipped = skipped, 0
		listed = append(listed, slot)
	}
	d.slots, d.before = listed, before
	after, changes := d.finish()
	return after, changes, nil
}

// withStandIns gives the definition with a column for each that it skips, under a name that no statement can hold.
func withStandIns(open *table.Definition) *table.Definition {
	whole := *open
	whole.Columns = nil
	for _, column := range open.Columns {
		for range column.Skipped {
			whole.Columns = append(whole.Columns, table.Column{Name: "\x00" + strconv.Itoa(len(whole.Columns))})
		}
		whole.Columns = append(whole.Columns, column)
	}
	return &whole
}

// bearingOn gives the edits that change or move the listed columns. It fails if that depends on where an unlisted one is.
func (e *edits) bearingOn(open *table.Definition) (kept *edits, isFollowed bool) {
	// With no column skipped, an unlisted one lies behind all that are listed.
	isBehind := !slices.ContainsFunc(open.Columns, func(c table.Column) bool { return c.Skipped > 0 })
	isUnlisted := func(name string) bool { return open.Find(name) < 0 }
	kept = new(*e)
	kept.drops = slices.DeleteFunc(slices.Clone(e.drops), func(d columnDrop) bool { return isUnlisted(d.name) })
	kept.renames = slices.DeleteFunc(slices.Clone(e.renames), func(r columnRename) bool { return isUnlisted(r.from) })
	kept.required, kept.columns = slices.DeleteFunc(slices.Clone(e.required), isUnlisted), nil
	if len(kept.drops) < len(e.drops) && !isBehind {
		return nil, false
	}
	// placed has the new names of the columns whose places are known, and added those of the ones that go to the very end.
	var placed, added []string
	for _, column := range open.Columns {
		if !slices.ContainsFunc(e.renames, func(r columnRename) bool { return table.HasName([]string{r.from}, column.Name) }) {
			placed = append(placed, column.Name)
		}
	}
	for _, rename := range kept.renames {
		placed = append(placed, rename.to)
	}
	for _, edit := range e.columns {
		if !isUnlisted(edit.replaces) {
			placed = append(placed, edit.column.Name)
		}
	}
	for _, edit := range e.columns {
		isNew, isMoved := edit.replaces == "", edit.first || edit.after != ""
		hasPlace := edit.first || table.HasName(placed, edit.after)
		switch {
		case !isUnlisted(edit.replaces) && (hasPlace || !isMoved):
		case isNew && (!isMoved || table.HasName(added, edit.after)):
			added = append(added, edit.column.Name)
			continue
		case !isMoved, isUnlisted(edit.replaces) && isBehind && !hasPlace:
			continue
		case !hasPlace, edit.optional, !isNew && !isBehind:
			return nil, false
		default:
			edit.replaces, placed = "", append(placed, edit.column.Name)
		}
		kept.columns = append(kept.columns, edit)
	}
	return kept, true
}

func (e *edits) changesAnyOf(d *table.Definition) bool {
	return e.conversion != charsetClause{} || e.ignoresErrors || len(e.required) > 0 ||
		slices.ContainsFunc(e.drops, func(drop columnDrop) bool { return d.Find(drop.name) >= 0 }) ||
		slices.ContainsFunc(e.renames, func(r columnRename) bool { return d.Find(r.from) >= 0 }) ||
		slices.ContainsFunc(e.columns, func(c columnEdit) bool { return d.Find(c.replaces) >= 0 })
}

func (e *edits) mayChangeInputsOf(open *table.Definition) bool {
	redefinesUnlisted := func(c columnEdit) bool { return c.replaces != "" && open.Find(c.replaces) < 0 }
	return (e.conversion != charsetClause{} || slices.ContainsFunc(e.columns, redefinesUnlisted)) &&
		slices.ContainsFunc(open.Columns, func(c table.Column) bool { return c.Generated })
}
