package step

import (
	"tap-mysql/bookmarks"
	"tap-mysql/internal/memo"
)

// NoteColumnIDs goes with a step that moves the bookmark's definition.
func NoteColumnIDs(ids memo.ColumnIDs) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.ColumnIDs = ids }}
}

// NoteRevision notes that of a COLUMNS message.
func NoteRevision(revision int64) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.Revision = revision }}
}
