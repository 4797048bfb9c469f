package lake

import (
	"maps"
	"slices"

	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/typed"
)

var (
	marks = []string{singer.SourceName, singer.SourceDatabase, singer.SourceTable}
	// ofChange are the columns that say what became of a row, and are no part of it.
	ofChange = []string{rows.DeletedAt, rows.Operation, rows.SequenceKey, rows.TableVersion}
)

// isMerged tells a mark from a column of that name in a table that a loader has filled, since only the mark repeats.
func isMerged(layout *typed.Layout) bool {
	at := layout.Find(singer.SourceTable)
	return at >= 0 && layout.Columns[at].Repeats
}

// viewOf gives the stream's columns as they are now. The members of a merged stream migrate one by one, and may be another
// job's, so that has every column that any has had, in a type that holds the values of all.
func viewOf(latest *typed.Layout, all map[string]*typed.Layout) *typed.Layout {
	sources := []*typed.Layout{latest}
	if isMerged(latest) {
		sources = nil
		for _, id := range slices.Sorted(maps.Keys(all)) {
			if isMerged(all[id]) {
				sources = append(sources, all[id])
			}
		}
		slices.SortStableFunc(sources, func(a, b *typed.Layout) int { return len(b.Columns) - len(a.Columns) })
	}
	view := &typed.Layout{Stream: latest.Stream, Key: latest.Key}
	for _, layout := range sources {
		for _, column := range layout.Columns {
			switch at := view.Find(column.Name); {
			case slices.Contains(layout.Departed, column.Name):
			case at < 0:
				view.Columns = append(view.Columns, column)
			default:
				view.Columns[at].Type = widest(view.Columns[at].Type, column.Type)
			}
		}
	}
	if len(view.Key) > 0 && isMerged(view) && view.Find(singer.SourceName) >= 0 && view.Key[0] != singer.SourceName {
		view.Key = append([]string{singer.SourceName}, view.Key...)
	}
	return view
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
