package step

import (
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
)

// DealCopy notes the share of each part, given their ranges in order.
func DealCopy(shape *rows.Shape, ranges [][]keyset.Range) Step {
	return Step{func(b *bookmarks.Bookmark) {
		b.Memo.Split.Shares = nil
		for i, own := range ranges {
			if len(own) == 0 {
				continue
			}
			AdvanceCopy(shape, own).Apply(b)
			if slices.ContainsFunc(b.Copy.Key, shape.IsPrivate) {
				own = []keyset.Range{{}}
			}
			b.Memo.Split.Shares = append(b.Memo.Split.Shares, memo.Share{Part: i + 1, Ranges: own, Sealed: b.Memo.Columns.SealedRanges})
		}
	}}
}

// TakeShare makes a bookmark whose copy has been dealt out that of one part, which has read nothing yet.
func TakeShare(part spec.Part) Step {
	return Step{func(b *bookmarks.Bookmark) {
		var own memo.Share
		if at := slices.IndexFunc(b.Memo.Split.Shares, func(s memo.Share) bool { return s.Part == part.Number }); at >= 0 {
			own = b.Memo.Split.Shares[at]
		}
		b.Memo.Split.Part, b.Copy, b.Memo.Columns.SealedRanges = part, &bookmarks.Copy{Key: b.Copy.Key, Ranges: own.Ranges}, own.Sealed
	}}
}

// MergeShares makes a part's bookmark an ordinary one, given what is left of each share.
func MergeShares(left []memo.Share) Step {
	return Step{func(b *bookmarks.Bookmark) {
		var ranges []keyset.Range
		var sealed []string
		for _, share := range left {
			if ranges = append(ranges, share.Ranges...); share.Sealed != "" {
				sealed = append(sealed, share.Sealed)
			}
		}
		// A sealed share has one range. If there are others too, only the whole table is sure to hold them all.
		if len(sealed) > 0 {
			if len(sealed) < len(ranges) {
				sealed = nil
			}
			ranges = []keyset.Range{{}}
		}
		b.Copy, b.Memo.Columns.SealedRanges = &bookmarks.Copy{Key: b.Copy.Key, Ranges: ranges}, strings.Join(sealed, " ")
		b.Memo.Split = memo.Split{Part: spec.Part{Split: b.Memo.Split.Part.Split}}
	}}
}

// OweDeletes notes that the deletes since an earlier bookmark have not been sent.
func OweDeletes(earlier *bookmarks.Bookmark) Step {
	return Step{func(b *bookmarks.Bookmark) {
		if b.Memo.Owed = earlier.Memo.Owed; b.Memo.Owed == nil {
			mark := earlier.MarkHere()
			b.Memo.Owed = &memo.Owed{From: mark.Position, Definition: mark.Definition}
		}
	}}
}

// EndOwing follows the deletes that were owed. It takes back what the log from before the copy has made of the bookmark meanwhile.
func EndOwing(before bookmarks.Bookmark) Step {
	return Step{func(b *bookmarks.Bookmark) {
		*b = before
		b.Memo.Owed = nil
	}}
}
