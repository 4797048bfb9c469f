package drift

import (
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// A selection goes by name, so an ALTER could give an excluded column a name that is sent. Such a name is
// withheld until a person clears it from the bookmark.

// Withhold brings the bookmark's withheld names up to date with the live table. The lineage is nil unless the log
// has told how the bookmark's definition became the live one.
func Withhold(stream *spec.Stream, live *table.Table, lineage *ddl.Lineage, b *bookmarks.Bookmark) {
	w := withholder{stream}
	if b.Definition != nil && b.Mark == nil {
		b.Delivered.Withheld = slices.DeleteFunc(slices.Clone(b.Delivered.Withheld), func(name string) bool {
			return live.Column(name) == nil && b.Definition.Column(name) == nil
		})
	}
	switch {
	case lineage != nil && !lineage.HasHoles:
		w.withholdRenamed(lineage, b)
	case b.Definition != nil:
		w.withholdSuspects(live, b)
	case slices.ContainsFunc(w.stream.Excluded, func(name string) bool { return live.Column(name) == nil }) &&
		slices.ContainsFunc(live.Columns, func(c table.Column) bool { return w.stream.Choose(c.Name) == spec.Selected }):
		// With no saved definition, a catalog still tells old columns from new ones.
		for _, column := range live.Columns {
			if w.stream.Choose(column.Name) == spec.Implied {
				b.Delivered.Withheld = withName(b.Delivered.Withheld, column.Name)
			}
		}
	}
}

type withholder struct{ stream *spec.Stream }

// withholdRenamed follows each excluded column through its renames.
func (w withholder) withholdRenamed(lineage *ddl.Lineage, b *bookmarks.Bookmark) {
	// origins gives, by its present name, the name under which a column was excluded.
	origins := map[string]string{}
	for _, column := range b.Definition.Columns {
		if w.excludes(column.Name, b) {
			origins[column.Name] = column.Name
		}
	}
	for _, changes := range lineage.Changes {
		moved := map[string]string{}
		for _, change := range changes {
			switch origin, excluded := origins[change.Was]; {
			case change.Effect == ddl.Dropped:
				delete(origins, change.Column)
			case change.Effect != ddl.Renamed:
			case excluded:
				moved[change.Column] = origin
				delete(origins, change.Was)
			case w.stream.Choose(change.Was) == spec.Deselected && b.Definition.Column(change.Was) == nil:
				moved[change.Column] = change.Was
			}
		}
		for name, origin := range moved {
			origins[name] = origin
			w.withholdHeir(b, name, origin)
		}
	}
	b.Delivered.Withheld = slices.Sorted(slices.Values(b.Delivered.Withheld))
}

// withholdSuspects judges by the layout alone, for want of a log. It doubts every new column if an excluded one
// has vanished, and a column that has exchanged places with an excluded one.
func (w withholder) withholdSuspects(live *table.Table, b *bookmarks.Bookmark) {
	for was, old := range b.Definition.Columns {
		if !w.excludes(old.Name, b) {
			continue
		}
		is := live.Find(old.Name)
		for at, column := range live.Columns {
			before := b.Definition.Find(column.Name)
			if is < 0 && before < 0 || is >= 0 && is != was && at == was && before == is {
				w.withholdHeir(b, column.Name, old.Name)
			}
		}
	}
}

// withholdHeir keeps out a name that an excluded column may have taken, unless a person has evidently chosen it:
// the selection names it, still excludes the old name, and cannot mean an earlier column.
func (w withholder) withholdHeir(b *bookmarks.Bookmark, name, origin string) {
	wasAnother := b.Definition.Column(name) != nil || table.HasName(b.Delivered.Retired, name)
	switch choice, deselected := w.stream.Choose(name), w.stream.Choose(origin) == spec.Deselected; {
	case choice == spec.Deselected:
	case choice == spec.Selected && deselected && !wasAnother:
	case choice == spec.Unlisted && !deselected && !table.HasName(b.Delivered.Withheld, origin):
		// The catalog has never known the column, so no one has excluded it.
	default:
		b.Delivered.Withheld = withName(b.Delivered.Withheld, name)
	}
}

// excludes also holds for a column that was left out so far, and that a refreshed catalog no longer lists.
func (w withholder) excludes(column string, b *bookmarks.Bookmark) bool {
	choice := w.stream.Choose(column)
	return choice == spec.Deselected || table.HasName(b.Delivered.Withheld, column) ||
		table.HasName(b.Delivered.Omitted, column) && choice != spec.Selected
}
