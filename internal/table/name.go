// Package table is the plain model of a MySQL table: its name, columns and keys.
package table

import (
	"slices"
	"strings"
)

// Name is a table's database and name.
type Name struct {
	Database string
	Table    string
}

// String gives the name for messages.
func (n Name) String() string { return n.Database + "." + n.Table }

// Quoted gives the name for SQL.
func (n Name) Quoted() string { return Quote(n.Database) + "." + Quote(n.Table) }

// Folded gives the name as a server with lower_case_table_names compares it.
func (n Name) Folded() Name {
	return Name{strings.ToLower(n.Database), strings.ToLower(n.Table)}
}

// Quote makes any identifier safe to place in SQL.
func Quote(identifier string) string {
	return "`" + strings.ReplaceAll(identifier, "`", "``") + "`"
}

// HasName reports whether a list holds a column's name. Such names ignore case, as they do on the server.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
