package step

import (
	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
)

// AwaitAlter holds the stream until a person says that its table in the destination has been altered as the warning asks.
func AwaitAlter(warning string) Step {
	return Step{func(b *bookmarks.Bookmark) {
		drift.Withdraw(b, drift.AlterDue)
		b.Warn(warning)
		b.Memo.Destination.IsAltered = false
	}}
}

// None changes nothing.
func None() Step { return Step{func(*bookmarks.Bookmark) {}} }

// BatchCopy notes that the copy which has just begun is sent in files whose rows carry its version.
func BatchCopy() Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.Destination.IsCopyBatched, b.Unversioned = true, false }}
}
