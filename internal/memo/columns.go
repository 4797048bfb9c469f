package memo

import (
	"cmp"
	"maps"
)

// ColumnIDs tell a table's columns apart through renames, within one version. In the zero value each id is its column's name.
type ColumnIDs struct {
	// ByName holds the ids that differ from their names.
	ByName map[string]string
	// Added counts the columns that the version has gained, and so makes each new id another.
	Added int
}

// Of gives a column's id.
func (c ColumnIDs) Of(name string) string { return cmp.Or(c.ByName[name], name) }

// Equal reports whether the two give every column the same id.
func (c ColumnIDs) Equal(other ColumnIDs) bool {
	return c.Added == other.Added && maps.Equal(c.ByName, other.ByName)
}

// HasChangedColumns reports whether target-pg has been told of a rename or a new column in this version.
func (m *Memo) HasChangedColumns() bool {
	return !m.ColumnIDs.Equal(ColumnIDs{}) || len(m.Receipts)+len(m.Unconfirmed) > 0
}
