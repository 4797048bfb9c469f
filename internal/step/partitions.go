package step

import (
	"tap-mysql/bookmarks"
	"tap-mysql/internal/memo"
)

// NoteEmptyPartitions notes those that have no rows.
func NoteEmptyPartitions(empty memo.EmptyPartitions) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.EmptyPartitions = empty }}
}
