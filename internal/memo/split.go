package memo

import (
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Split is what a bookmark notes of a copy that several runs make side by side. In a part, the bookmark's own ranges are
// what is left of that part's share.
type Split struct {
	// Part holds only the split's name from the merge until the copy has ended.
	Part spec.Part
	// Shares are those of all parts that have any, as they were dealt out.
	Shares []Share
}

// IsMerged reports whether the unfinished copy is one whose parts have been merged.
func (s *Split) IsMerged() bool { return s.Part.Split != "" && !s.Part.IsSet() }

// Share is the ranges of one part. If they are those of a private key, Ranges is the whole table, and Sealed may hold the true ones.
type Share struct {
	Part   int
	Ranges []keyset.Range
	Sealed string
}

// Owed is the place in the log from which deletes are still to be sent, although a copy has taken a later position.
type Owed struct {
	// From may hold only a server and a time.
	From position.Position
	// Definition is the table as it was then, or nil.
	Definition *table.Definition
}
