package drift

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// NoteDefinition moves the bookmark to a definition, and notes what the rows sent under it look like.
func NoteDefinition(b *bookmarks.Bookmark, shape *rows.Shape, definition *table.Definition) {
	b.Definition = definition
	delivered := &b.Delivered
	delivered.Known, delivered.Key, delivered.Values, delivered.Where = true, shape.Key.Names(), shape.Values, whereText(shape)
	delivered.Table, b.Memo.Columns.Sent = shape.Table.Name.String(), sentOptions(shape)
	if definition == nil {
		return
	}
	var omitted []string
	for _, column := range definition.Columns {
		// Today's shape says nothing of a column that has since been dropped or renamed.
		isGone := shape.Table.Column(column.Name) == nil
		if !shape.Declares(column.Name) && (!isGone || table.HasName(delivered.Omitted, column.Name)) {
			omitted = append(omitted, column.Name)
		}
	}
	delivered.Omitted = omitted
}

// FilterChanged reports whether the delivered rows were chosen by another row filter.
func (j Judge) FilterChanged(b *bookmarks.Bookmark) bool {
	return !j.maySpellFilter(b.Delivered.Where) && (b.Delivered.Known || b.Peer != nil)
}

// Settings says how the stream's settings have left delivered rows stale, or gives "".
func (j Judge) Settings(b *bookmarks.Bookmark) string {
	if problem := j.columnOptionsProblem(b); problem != "" {
		return problem
	}
	if !b.Delivered.Known {
		return j.peerProblem(b)
	}
	if key := j.Shape.Key.Names(); len(key) != len(b.Delivered.Key) ||
		slices.ContainsFunc(key, func(name string) bool { return !table.HasName(b.Delivered.Key, name) }) {
		return fmt.Sprintf("the key properties changed from (%s) to (%s)", strings.Join(b.Delivered.Key, ", "), strings.Join(key, ", "))
	}
	for _, column := range j.Shape.Columns {
		if table.HasName(b.Delivered.Omitted, column.Name) {
			return "column " + column.Name + " is newly selected"
		}
	}
	if column := Recollated(b.Definition, &j.Shape.Table.Definition, j.FiltersBy); column != "" {
		return "column " + column + " has another collation, so the row filter may pass other rows"
	}
	return j.optionsProblem(b.Delivered.Values)
}

// Recollated names a column that matters, and whose values are now compared by other rules. Else it gives "".
func Recollated(before, after *table.Definition, matters func(column string) bool) string {
	if before == nil {
		return ""
	}
	for _, then := range before.Columns {
		if now := after.Column(then.Name); now != nil && now.Collation != then.Collation && matters(then.Name) {
			return now.Name
		}
	}
	return ""
}

// FiltersBy reports whether the row filter reads the column.
func (j Judge) FiltersBy(column string) bool {
	return j.Shape.Filter != nil && table.HasName(j.Shape.Filter.Columns(), column)
}

func (j Judge) optionsProblem(before spec.Values) string {
	if before == j.Shape.Values {
		return ""
	}
	earlier := *j.Shape
	earlier.Values = before
	for _, column := range j.Shape.Columns {
		now, _ := j.Shape.Property(column) // The SCHEMA has been built, so this cannot fail.
		if then, _ := earlier.Property(column); !reflect.DeepEqual(then, now) {
			return "a value option changed how column " + column.Name + " is written"
		}
	}
	return ""
}

// peerProblem names a column that the Python taps leave out, or give another type.
func (j Judge) peerProblem(b *bookmarks.Bookmark) string {
	if b.Peer == nil {
		return ""
	}
	for _, column := range j.Shape.Columns {
		switch {
		case slices.Contains([]string{"set", "year", "vector", "uuid", "inet4", "inet6", "geometrycollection"}, column.Type),
			strings.HasSuffix(column.Type, "blob"):
			return fmt.Sprintf("the tap that wrote the bookmark leaves out column %s (%s)", column.Name, column.Type)
		case column.Type == "time", column.Type == "bit" && column.Length > 1,
			column.Type == "tinyint" && column.Length == 1 && slices.Contains(j.Shape.Key, column):
			return fmt.Sprintf("the tap that wrote the bookmark gives column %s (%s) another type", column.Name, column.Type)
		}
	}
	// JSON lands in a column of the same type whether or not it is sent as a string.
	return j.optionsProblem(spec.Values{Tinyint1AsBoolean: true, DateAsDatetime: true, JSONAsString: j.Shape.Values.JSONAsString})
}
