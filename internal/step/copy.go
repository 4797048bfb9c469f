package step

import (
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
)

// NextVersion gives a Singer version above the last.
func NextVersion(last int64) int64 { return max(time.Now().UnixMilli(), last+1) }

// BeginCopy takes a new version and a position, as they stand before any row is read. Unversioned is true if the
// rows will reach the target without that version.
func BeginCopy(judge drift.Judge, start position.Position, now time.Time, unversioned bool) Step {
	return Step{func(b *bookmarks.Bookmark) {
		d := &b.Memo.Destination
		d.LastCopyAt, d.LastCopyReason, d.IsCopyBatched = now, b.Recopy, false
		b.Version, b.Unversioned, b.Recopy, b.Warnings = NextVersion(b.Version), unversioned, "", slices.Concat(drift.AboutDestination(b.Warnings), judge.WarningsOfCopy(b))
		b.SyncedMethod, b.SyncedAt = b.Method, now
		b.Position, b.Shadow, b.Mark, b.Bridging = start, position.Position{}, nil, false
		b.Memo.Overlap, b.Memo.Receipts, b.Memo.Unconfirmed = position.Position{}, nil, nil
		b.Memo.ColumnIDs, b.Memo.Revision, b.Memo.Split = memo.ColumnIDs{}, 0, memo.Split{}
		ForgetKey(b.Key.Column).Apply(b)
		b.Copy, b.Memo.Columns.SealedRanges = &bookmarks.Copy{Ranges: []keyset.Range{{}}}, ""
		if index := judge.Shape.PagingIndex(); index != nil {
			b.Copy.Key = index.Columns
		}
		b.Delivered.Retired = judge.RetiredAfterCopy(b)
		drift.NoteDefinition(b, judge.Shape, &judge.Shape.Table.Definition)
	}}
}

// RaiseVersion follows BeginCopy where the destination knows of versions that the bookmark does not.
func RaiseVersion(lowest int64) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Version = max(b.Version, lowest) }}
}

// AdvanceCopy notes the ranges that are still to be read.
func AdvanceCopy(shape *rows.Shape, left []keyset.Range) Step {
	return Step{func(b *bookmarks.Bookmark) {
		b.Copy = &bookmarks.Copy{Key: b.Copy.Key, Ranges: slices.Clone(left)}
		sealRanges(shape, b)
	}}
}

// NoteOverlap notes that the copy of a table with no key may hold the inserts that were logged before a point.
func NoteOverlap(until position.Position) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.Overlap = until }}
}

// EndCopy notes that the copy is whole, and has been activated if that was due. In a part of a split it only has no ranges left.
func EndCopy() Step {
	return Step{func(b *bookmarks.Bookmark) {
		if b.Memo.Columns.SealedRanges = ""; b.Memo.Split.Part.IsSet() {
			b.Copy = &bookmarks.Copy{Key: b.Copy.Key}
		} else {
			b.Copy, b.Memo.Split = nil, memo.Split{}
		}
	}}
}
