// Package hint tells target-pg which column is which, so that a rename, a new column with a constant default and a wider
// type need no new copy. docs/target-pg.md gives the rules of the messages.
package hint

import (
	"maps"
	"slices"
	"strconv"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/memo"
)

// After gives the ids once the changes of one statement have taken effect, all together.
func After(before memo.ColumnIDs, changes []ddl.Change) memo.ColumnIDs {
	after := memo.ColumnIDs{Added: before.Added, ByName: map[string]string{}}
	maps.Copy(after.ByName, before.ByName)
	for _, change := range changes {
		switch change.Effect {
		case ddl.Dropped:
			delete(after.ByName, change.Column)
		case ddl.Renamed:
			delete(after.ByName, change.Was)
		}
	}
	for _, change := range changes {
		if change.IsNew {
			after.Added++
			after.ByName[change.Column] = change.Column + "#" + strconv.Itoa(after.Added)
		} else if change.Effect == ddl.Renamed {
			after.ByName[change.Column] = before.Of(change.Was)
		}
	}
	maps.DeleteFunc(after.ByName, func(name, id string) bool { return name == id })
	return after
}

// NameAfter gives the name that a column has at the end of a lineage, or "" if it has been dropped.
func NameAfter(name string, lineage *ddl.Lineage) string {
	for _, changes := range lineage.Changes {
		if at := slices.IndexFunc(changes, func(c ddl.Change) bool { return c.Effect == ddl.Renamed && c.Was == name }); at >= 0 {
			name = changes[at].Column
		} else if slices.ContainsFunc(changes, func(c ddl.Change) bool { return c.Effect == ddl.Dropped && c.Column == name }) {
			return ""
		}
	}
	return name
}
