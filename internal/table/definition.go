package table

import (
	"slices"
)

// PrimaryIndex is the name that the server gives a primary key.
const PrimaryIndex = "PRIMARY"

// Definition is a table's shape at one moment. It is never changed in place.
type Definition struct {
	// Columns are in the server's order, invisible ones included.
	Columns []Column
	// Charset and Collation are the defaults that a new text column takes.
	Charset   string
	Collation string
	// InnoDB is true if that is known to be the engine.
	InnoDB bool
	// Partial is true if it is not known which columns are ZEROFILL, virtual, AUTO_INCREMENT or invisible, as in
	// a bookmark of release 0.1.0.
	Partial bool
	// IsOpen is true if the table may have more columns than are listed, as when the user may read only some.
	IsOpen bool
	// RowEnd is set for a system-versioned table. It names the ROW END column, or is HiddenRowEnd if none is listed.
	RowEnd string
}

// HiddenRowEnd is a name that no column can have.
const HiddenRowEnd = " "

// Place gives the place that a listed column has among all of the table's, and so in the log's rows.
func (d *Definition) Place(at int) int {
	place := at
	for i := 0; d.IsOpen && i <= at; i++ {
		place += d.Columns[i].Skipped
	}
	return place
}

// Find gives the place of a column, or -1. Column names ignore case, as they do on the server.
func (d *Definition) Find(name string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return SameName(c.Name, name) })
}

// Column gives the named column, or nil.
func (d *Definition) Column(name string) *Column {
	if at := d.Find(name); at >= 0 {
		return &d.Columns[at]
	}
	return nil
}

// Names gives the columns' names, in their order.
func (d *Definition) Names() []string {
	names := make([]string, len(d.Columns))
	for i, column := range d.Columns {
		names[i] = column.Name
	}
	return names
}

// SameLayout reports whether a row stored under one definition reads the same under the other.
func (d *Definition) SameLayout(other *Definition) bool {
	return slices.EqualFunc(d.Columns, other.Columns, func(a, b Column) bool {
		return a.Name == b.Name && a.Skipped == b.Skipped && a.SameStorage(&b)
	})
}

// Index is an ordered (B-tree) index on plain columns.
type Index struct {
	Name    string
	Columns []string
	Unique  bool
	// Unordered is true when the index cannot serve ORDER BY on its columns: it holds a prefix or a hash,
	// mixes directions, or is invisible.
	Unordered bool
}

// Table is a table or view as the server describes it now.
type Table struct {
	Name Name
	Definition
	// ColumnTypes holds each column's full type as the server prints it, such as "int(10) unsigned".
	ColumnTypes []string
	// Positions holds each column's ORDINAL_POSITION, which also counts the columns that the user may not see.
	Positions []int64
	// Indexes has the primary key first, or the unique index that the server uses in its place, then the others by name.
	Indexes []Index
	// HasSearchIndex is true if it also has a FULLTEXT, SPATIAL or VECTOR index.
	HasSearchIndex bool
	// LogsVirtualsEarly is true if the server may log virtual columns as they were before a trigger changed the row.
	LogsVirtualsEarly bool
	IsView            bool
	IsPartitioned     bool
	Engine            string
	EstimatedRows     int64
	// OnMySQL57 marks a table of MySQL 5.7, which prints JSON numbers in its own way.
	OnMySQL57 bool
	// RoundsFloats marks a table behind Vitess, which passes values on as text, and so a FLOAT with six digits.
	RoundsFloats bool
}

// Key gives the index that identifies a row: the primary key, else the first unique index whose columns
// are all NOT NULL, else nil.
func (t *Table) Key() *Index {
	for i, index := range t.Indexes {
		if t.Identifies(index) {
			return &t.Indexes[i]
		}
	}
	return nil
}

// PrimaryKey gives the columns of the primary key, or nil.
func (t *Table) PrimaryKey() []string {
	if len(t.Indexes) > 0 && t.Indexes[0].Name == PrimaryIndex {
		return t.Indexes[0].Columns
	}
	return nil
}

// Identifies reports whether no two rows can share a value of the index.
func (t *Table) Identifies(index Index) bool {
	return index.Unique && !slices.ContainsFunc(index.Columns, func(name string) bool {
		column := t.Column(name)
		return column == nil || column.Nullable
	})
}

// IndexLedBy gives an ordered index whose first column is the named one, or nil.
func (t *Table) IndexLedBy(column string) *Index {
	for i, index := range t.Indexes {
		if !index.Unordered && SameName(index.Columns[0], column) {
			return &t.Indexes[i]
		}
	}
	return nil
}
