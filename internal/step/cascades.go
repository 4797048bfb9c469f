package step

import (
	"fmt"
	"hash/crc32"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/table"
)

// NoteCascades notes the foreign keys as they are at the position, or in a sweep at the mark.
func NoteCascades(cascades memo.Cascades) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.Cascades = cascades }}
}

// NoteCascadeIndex names the parts of the index that cover the table.
func NoteCascadeIndex(index memo.CascadeIndex) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.CascadeIndex = index }}
}

// VouchForIndex notes that the index, at this serial, knows every row that the bookmark accounts for.
func VouchForIndex(serial uint64) Step {
	return Step{func(b *bookmarks.Bookmark) {
		if index := &b.Memo.CascadeIndex; index.ID != "" {
			index.Written, index.Pointers = serial, digestPointers(b)
		}
	}}
}

// IsVouchedFor reports whether the bookmark stands where VouchForIndex last found it.
func IsVouchedFor(b *bookmarks.Bookmark) bool {
	return b.Memo.CascadeIndex.Pointers == digestPointers(b)
}

func digestPointers(b *bookmarks.Bookmark) string {
	text := fmt.Appendln(nil, b.Version, b.Position.Offset, b.Copy != nil)
	switch isPrivate := func(name string) bool { return table.HasName(b.Memo.Columns.Private, name) }; {
	case b.Copy == nil:
	case b.Memo.Split.Part.Split != "": // The index was filled by a scan, whatever the parts have read.
	case slices.ContainsFunc(b.Copy.Key, isPrivate):
		text = fmt.Appendln(text, b.Memo.Columns.SealedRanges)
	default:
		text = fmt.Appendln(text, b.Copy.Ranges)
	}
	if b.Mark != nil {
		text = fmt.Appendln(text, b.Mark.Position.Offset)
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(text))
}
