package step

import (
	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// AdvanceLog moves the position to a boundary up to which everything has been sent, and so ends any sweep. The
// definition is the table's there, and shadow is where an online schema change began, if one has.
func AdvanceLog(shape *rows.Shape, at position.Position, definition *table.Definition, shadow position.Position) Step {
	return Step{func(b *bookmarks.Bookmark) {
		b.Position, b.Shadow, b.Mark, b.Memo.Floor = at, shadow, nil, nil
		if !at.Time.IsZero() {
			b.SyncedAt = at.Time
		}
		if b.Definition != definition {
			drift.NoteDefinition(b, shape, definition)
		}
	}}
}

// AdvanceSweep moves the mark.
func AdvanceSweep(mark bookmarks.Mark, shadow position.Position) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Mark, b.Shadow = &mark, shadow }}
}
