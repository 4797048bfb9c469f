package plan

import (
	"cmp"
	"slices"
	"strings"

	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// buildShape works out which columns the stream emits, its key properties and its SCHEMA.
func (p *planner) buildShape(live *table.Table) (err error) {
	w, b, run := p.work, &p.work.Bookmark, p.request.Run
	shape := &rows.Shape{Table: live, Values: run.Values, Member: w.Stream.Member, LogMetadata: run.AddLogMetadata, Notices: p.request.Notices}
	w.Shape, shape.Private, shape.Renamed, shape.Secret = shape, b.Memo.Columns.Private, p.columns.Renamed(), p.columns.Secret()
	if shape.Key, err = p.chooseKeyProperties(live); err != nil {
		return err
	}
	drift.Withhold(w.Stream, live, p.lineage, b)
	for i := range live.Columns {
		if column := &live.Columns[i]; p.emits(column) {
			shape.Columns = append(shape.Columns, column)
		}
	}
	if len(shape.Columns) == 0 {
		return fault.Input("no column of %s is selected; select at least one, or deselect the stream", live.Name)
	}
	// A column that the user no longer sees may have been revoked rather than dropped.
	if b.Method == spec.LogBased && b.Definition != nil && b.Delivered.Known && !p.sendsColumns() && !live.IsOpen {
		shape.Departed = p.departedColumns(live)
	}
	if err := cmp.Or(p.convertColumns(), w.Judge().CheckSecret(b)); err != nil {
		return err
	}
	if w.Stream.Where != "" {
		if shape.Filter, err = p.parseFilter(live); err != nil {
			return err
		}
	}
	if w.Schema, err = shape.Schema(w.Stream.SentAs()); err == nil && w.Key != nil && shape.Emits(w.Key.Column.Name) {
		w.Schema.ReplicationKey = w.Key.Column.Name
	}
	return err
}

func (p *planner) chooseKeyProperties(live *table.Table) (keyset.Order, error) {
	names := p.work.Stream.KeyProperties
	if own := live.Key(); len(names) == 0 && own != nil {
		names = own.Columns
	}
	key := keyset.OrderOf(&live.Definition, names)
	if key == nil {
		return nil, fault.Input("the catalog's key properties (%s) are not all columns of %s; correct them, or run Meltano with --refresh-catalog",
			strings.Join(names, ", "), live.Name)
	}
	if len(key) > 0 && !key.IsUniqueIn(live) && !live.IsView {
		p.advise("no unique index backs the key properties (%s), so rows that share them overwrite each other in the target; "+
			"if the table's key has changed, run Meltano with --refresh-catalog", strings.Join(names, ", "))
	}
	return key, nil
}

// emits applies the selection. Key properties and a configured replication key are always sent.
func (p *planner) emits(column *table.Column) bool {
	w := p.work
	if slices.Contains(w.Shape.Key, column) || table.SameName(column.Name, w.Stream.ReplicationKey) {
		return true
	}
	switch choice := w.Stream.Choose(column.Name); {
	case choice == spec.Deselected:
		return false
	case choice == spec.Unlisted:
		p.advise("column %s is not in the catalog and is left out; run Meltano with --refresh-catalog, or set include_new_columns", column.Name)
		return false
	case table.HasName(w.Bookmark.Delivered.Withheld, column.Name):
		p.advise("column %s is left out because it may be an excluded column under a new name; "+
			"to send it, remove it from withheld_columns in the bookmark", column.Name)
		return false
	case p.columns.WhyWithheld(column.Name) != "":
		p.advise("column %s is left out because %s", column.Name, p.columns.WhyWithheld(column.Name))
		return false
	}
	return true
}

// departedColumns gives the selected columns that were dropped after the bookmark's position.
func (p *planner) departedColumns(live *table.Table) (departed []*table.Column) {
	b := &p.work.Bookmark
	for i := range b.Definition.Columns {
		column := &b.Definition.Columns[i]
		choice := p.work.Stream.Choose(column.Name)
		isLeftOut := table.HasName(b.Delivered.Omitted, column.Name) || table.HasName(b.Delivered.Withheld, column.Name)
		if live.Column(column.Name) == nil && !isLeftOut && (choice == spec.Selected || choice == spec.Implied) {
			departed = append(departed, column)
		}
	}
	return departed
}
