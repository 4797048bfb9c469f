package lake

import (
	"slices"

	"tap-mysql/internal/singer"
	"tap-mysql/internal/typed"
)

var marks = []string{singer.SourceName, singer.SourceDatabase, singer.SourceTable}

// viewOf gives a stream's columns as they are now, from the last layout of each table that it is made of. The members of a merged
// stream migrate one by one, so that has every column that any of them has, in a type that holds the values of all.
func viewOf(last ...*typed.Layout) *typed.Layout {
	slices.SortStableFunc(last, func(a, b *typed.Layout) int { return len(b.Columns) - len(a.Columns) })
	view := &typed.Layout{Stream: last[0].Stream, IsMerged: last[0].IsMerged}
	for _, layout := range last {
		if len(view.Key) == 0 {
			view.Key = layout.Key
		}
		for _, column := range layout.Columns {
			if !slices.Contains(layout.Departed, column.Name) {
				widen(view, column)
			}
		}
	}
	return view
}

// widen has a layout hold the values of one more column.
func widen(layout *typed.Layout, column typed.Column) {
	if at := layout.Find(column.Name); at >= 0 {
		layout.Columns[at].Type = widest(layout.Columns[at].Type, column.Type)
	} else {
		layout.Columns = append(layout.Columns, column)
	}
}

func namesOf(columns []typed.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// widest gives a type that holds the values of both.
func widest(a, b typed.Type) typed.Type {
	among := func(kinds ...typed.Kind) bool {
		return slices.Contains(kinds, a.Kind) && slices.Contains(kinds, b.Kind)
	}
	switch {
	case a == b:
		return a
	case among(typed.Boolean, typed.Int32, typed.Int64):
		return typed.Type{Kind: typed.Int64}
	case among(typed.Boolean, typed.Int32, typed.Int64, typed.Uint64, typed.Decimal):
		scale := max(a.Scale, b.Scale)
		return typed.DecimalOf(max(wholeDigits(a), wholeDigits(b))+scale, scale)
	case among(typed.Int32, typed.Float, typed.Double):
		return typed.Type{Kind: typed.Double}
	case among(typed.Date, typed.Datetime):
		return typed.Type{Kind: typed.Datetime}
	case among(typed.Date, typed.Datetime, typed.Timestamp):
		return typed.Type{Kind: typed.Timestamp}
	}
	return typed.Type{Kind: typed.Text}
}

func wholeDigits(t typed.Type) int {
	if t.Kind == typed.Decimal {
		return t.Precision - t.Scale
	}
	return len("18446744073709551615")
}
