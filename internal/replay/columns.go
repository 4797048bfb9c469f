package replay

import (
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// followColumns takes the columns' ids through the changes of some statements, and gives the changes that the loader's hints
// do not make up for. The ids belong to the saved position, which a sweep has yet to reach.
func (t *Table) followColumns(event *binlog.Event, statements ...[]ddl.Change) (rest []ddl.Change) {
	for _, changes := range statements {
		if event != nil && t.sweep.covers(event) {
			changes = t.work.Columns.Leftover(changes, t.sweepsBy)
		} else {
			t.history.columnIDs, changes = t.work.Columns.Follow(t.history.columnIDs, changes)
		}
		rest = append(rest, changes...)
	}
	return rest
}

func (t *Table) sweepsBy(column string) bool {
	w := t.work
	return table.HasName(w.Shape.Key.Names(), column) || w.Judge().FiltersBy(column) || w.Key != nil && table.SameName(w.Key.Column.Name, column)
}

// past gives the table as it was at an event.
func (t *Table) past(event *binlog.Event) rows.Past {
	if t.sweep.covers(event) || t.stage == live {
		return rows.Past{Logged: t.history.definition, Renamed: t.history.definition}
	}
	return t.work.Columns.Past(t.history.definition, t.history.columnIDs)
}

// isBetweenColumnIDs reports whether the ids are neither the bookmark's nor the live ones, and so were never sent.
func (t *Table) isBetweenColumnIDs() bool {
	ids := t.history.columnIDs
	return !ids.Equal(t.work.Bookmark.Memo.ColumnIDs) && !ids.Equal(t.work.Columns.LiveIDs()) && t.stage != live
}

// adoptLiveColumnIDs checks that the log's statements led to the ids that the loader was told.
func (t *Table) adoptLiveColumnIDs(at time.Time) error {
	reached := t.history.columnIDs
	if t.history.columnIDs = t.work.Columns.LiveIDs(); t.work.Columns.IsContradictedBy(reached) {
		return t.answer(drift.SchemaChange, "columns were renamed or added in a way that the tap could not tell the target", at)
	}
	return nil
}
