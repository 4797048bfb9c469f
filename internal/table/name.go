// Package table is the plain model of a MySQL table: its name, columns and keys.
package table

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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

// SameName reports whether two names mean one column. Like the server it goes by lower case, so σ and ς are two.
func SameName(a, b string) bool {
	for _, r := range a {
		other, size := utf8.DecodeRuneInString(b)
		if size == 0 || r != other && unicode.ToLower(r) != unicode.ToLower(other) {
			return false
		}
		b = b[size:]
	}
	return b == ""
}

// HasName reports whether a list holds a column's name.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return SameName(other, name) })
}
