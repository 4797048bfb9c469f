package streams

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// buildShape works out which columns the stream emits, and its key.
func (w *work) buildShape(live *table.Table, run spec.Run, b *bookmarks.Bookmark) (err error) {
	w.shape = &rows.Shape{Table: live, Values: run.Values, LogMetadata: run.AddLogMetadata, Notices: &w.notices}
	if w.shape.Key, err = w.chooseKeyProperties(live); err != nil {
		return err
	}
	w.withhold(live, b)
	for i := range live.Columns {
		if column := &live.Columns[i]; w.emits(column, b) {
			w.shape.Columns = append(w.shape.Columns, column)
		}
	}
	if len(w.shape.Columns) == 0 {
		return fault.Input("no column of %s is selected; select at least one, or deselect the stream", live.Name)
	}
	if b.Method == spec.LogBased && b.Definition != nil && b.Delivered.Known {
		w.shape.Departed = w.departedColumns(live, b)
	}
	if w.Where != "" {
		if w.shape.Filter, err = filter.Parse(w.Where); err != nil {
			return err
		}
		_, err = w.shape.Filter.Bind(&live.Definition)
	}
	return err
}

func (w *work) chooseKeyProperties(live *table.Table) (keyset.Order, error) {
	names := w.KeyProperties
	if own := live.Key(); len(names) == 0 && own != nil {
		names = own.Columns
	}
	key := keyset.OrderOf(&live.Definition, names)
	if key == nil {
		return nil, fault.Input("the catalog's key properties (%s) are not all columns of %s; correct them, or run Meltano with --refresh-catalog",
			strings.Join(names, ", "), live.Name)
	}
	if len(key) > 0 && !key.IsUniqueIn(live) && !live.IsView {
		w.advise("no unique index backs the key properties (%s), so rows that share them overwrite each other in the target; "+
			"if the table's key has changed, run Meltano with --refresh-catalog", strings.Join(names, ", "))
	}
	return key, nil
}

// emits applies the selection. Key properties and a configured replication key are always sent.
func (w *work) emits(column *table.Column, b *bookmarks.Bookmark) bool {
	if slices.Contains(w.shape.Key, column) || strings.EqualFold(column.Name, w.ReplicationKey) {
		return true
	}
	switch choice := w.Choose(column.Name); {
	case choice == spec.Deselected:
		return false
	case choice == spec.Unlisted:
		w.advise("column %s is not in the catalog and is left out; run Meltano with --refresh-catalog, or set include_new_columns", column.Name)
		return false
	case hasName(b.Delivered.Withheld, column.Name):
		w.advise("column %s is left out because it may be an excluded column under a new name; "+
			"to send it, remove it from withheld_columns in the bookmark", column.Name)
		return false
	}
	return true
}

// departedColumns gives the selected columns that were dropped after the bookmark's position.
func (w *work) departedColumns(live *table.Table, b *bookmarks.Bookmark) (departed []*table.Column) {
	for i := range b.Definition.Columns {
		column := &b.Definition.Columns[i]
		choice := w.Choose(column.Name)
		leftOut := hasName(b.Delivered.Omitted, column.Name) || hasName(b.Delivered.Withheld, column.Name)
		if live.Column(column.Name) == nil && !leftOut && (choice == spec.Selected || choice == spec.Implied) {
			departed = append(departed, column)
		}
	}
	return departed
}

// advise notes a warning that holds for this run only.
func (w *work) advise(format string, args ...any) {
	w.advice = append(w.advice, fmt.Sprintf(format, args...))
}

// noteDefinition moves the bookmark to a definition, and notes what the rows sent under it look like.
func noteDefinition(b *bookmarks.Bookmark, shape *rows.Shape, definition *table.Definition) {
	b.Definition = definition
	delivered := &b.Delivered
	delivered.Known, delivered.Key, delivered.Values, delivered.Where = true, shape.Key.Names(), shape.Values, whereText(shape)
	delivered.Table = shape.Table.Name.String()
	if definition == nil {
		return
	}
	var omitted []string
	for _, column := range definition.Columns {
		// Today's shape says nothing of a column that has since been dropped or renamed.
		isGone := shape.Table.Column(column.Name) == nil
		if !shape.Declares(column.Name) && (!isGone || hasName(delivered.Omitted, column.Name)) {
			omitted = append(omitted, column.Name)
		}
	}
	delivered.Omitted = omitted
}

func whereText(shape *rows.Shape) string {
	if shape.Filter == nil {
		return ""
	}
	return shape.Filter.String()
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// withName adds a name to a copy of the list.
func withName(names []string, name string) []string {
	if hasName(names, name) {
		return names
	}
	return append(slices.Clone(names), name)
}
