package drift

import (
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/table"
)

// Finding is what changes of a table's columns mean for the delivered rows.
type Finding struct {
	// Problem is the first change that leaves them stale, or "".
	Problem string
	// Retired is the bookmark's list of dropped columns after the changes.
	Retired []string
}

// Changes judges changes of columns, given the names that were retired before them.
func (j Judge) Changes(retired []string, changes []ddl.Change) Finding {
	f := Finding{Retired: retired}
	for _, change := range changes {
		emitted := j.Shape.Emits(change.Column)
		switch {
		case change.Effect == ddl.Dropped:
			f.retire(change.Column)
		case f.Problem != "" || !emitted && !j.FiltersBy(change.Column):
		case change.Effect.Stale():
			f.Problem = "column " + change.Column + " " + change.Detail
		case change.Effect == ddl.AddedEmpty && (table.HasName(f.Retired, change.Column) || table.HasName(f.Retired, anyRetired)):
			f.Problem = "column " + change.Column + " may have the name of one that was dropped"
		}
		if change.Effect == ddl.Renamed {
			f.retire(change.Was)
		}
	}
	return f
}

// KeepsKeys reports whether changes leave every row under its key, and on its side of the row filter.
func (j Judge) KeepsKeys(changes []ddl.Change) bool {
	decides := func(column string) bool { return table.HasName(j.Shape.Key.Names(), column) || j.FiltersBy(column) }
	return !slices.ContainsFunc(changes, func(c ddl.Change) bool { return c.Effect != ddl.Widened && (decides(c.Column) || decides(c.Was)) })
}

// anyRetired stands for all names once too many have been retired to list.
const anyRetired = "*"

func (f *Finding) retire(column string) {
	const mostListed = 64
	if len(f.Retired) >= mostListed {
		f.Retired = []string{anyRetired}
	}
	f.Retired = withName(f.Retired, column)
}

// RetiredAfterCopy gives the dropped columns whose values a target may still hold once the table has been copied again.
func (j Judge) RetiredAfterCopy(b *bookmarks.Bookmark) []string {
	f := Finding{Retired: b.Delivered.Retired}
	if b.Definition != nil {
		for _, column := range b.Definition.Columns {
			if j.Shape.Table.Column(column.Name) == nil {
				f.retire(column.Name)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(f.Retired), func(name string) bool { return name == anyRetired || j.Shape.Emits(name) })
}

// Misread names the first column whose values would be wrong if rows of the live table had been decoded with the
// tracked definition. A table map need not show such a difference, and an earlier run may have sent the rows.
func (j Judge) Misread(tracked, live *table.Definition) string {
	isOpen := tracked.IsOpen || live.IsOpen
	for i := range tracked.Columns {
		then, at := &tracked.Columns[i], i
		if isOpen {
			at = live.Find(then.Name)
		}
		if at < 0 || at >= len(live.Columns) {
			continue
		}
		now := &live.Columns[at]
		keepsLabels := len(then.Labels) <= len(now.Labels) && slices.Equal(then.Labels, now.Labels[:len(then.Labels)])
		differs := then.Name != now.Name || tracked.Place(i) != live.Place(at) || then.Charset != now.Charset || !keepsLabels
		if differs && (j.Shape.Declares(then.Name) || j.Shape.Declares(now.Name)) {
			return now.Name
		}
	}
	return ""
}

// withName adds a name to a copy of the list.
func withName(names []string, name string) []string {
	if table.HasName(names, name) {
		return names
	}
	return append(slices.Clone(names), name)
}
