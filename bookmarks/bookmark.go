// Package bookmarks reads and writes the tap's state, takes over that of the Python taps, and decides
// what a run does with each stream. It does no I/O.
package bookmarks

import (
	"encoding/json"
	"slices"
	"time"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Bookmark is all that the tap remembers of one stream. Slices and pointers in it are replaced, never
// changed in place, so a plain copy is a snapshot.
type Bookmark struct {
	Method spec.Method
	// CatalogMethod is what the catalog or config last asked for.
	CatalogMethod spec.Method
	// SyncedMethod is the method that last began work on the stream.
	SyncedMethod spec.Method
	// SyncedAt is the time on the source up to which changes were delivered.
	SyncedAt time.Time
	Resync   bool
	// Recopy says why a copy is due, and is empty if none is.
	Recopy   string
	Warnings []string

	Version int64
	// Unversioned is true when some delivered rows lack Version, so that activating it would retire them.
	Unversioned bool

	Key Key
	// Position is where the log is read on from.
	Position position.Position
	// Definition is the table as it was at Position, or nil if that is not known.
	Definition *table.Definition
	// Gaps counts the log gaps since a run last continued from Position.
	Gaps int
	// Shadow is where an online schema change began to build the table's replacement.
	Shadow position.Position

	Delivered Delivered
	Copy      *Copy
	// Bridging is true while the rows from Key are still to be sent.
	Bridging bool
	// Mark is set while a span of the log has been covered by key queries only.
	Mark *Mark
	// Memo holds the rest of what the tap keeps for itself.
	Memo memo.Memo

	Edits Edits
	// Peer is set when another tap wrote the bookmark.
	Peer *Peer
}

// Key is the replication-key bookmark: a query for `Column >= Value OR Column IS NULL` finds what is new.
type Key struct {
	Column string
	// Value is JSON. When it is nil and Known, the table had no value yet.
	Value json.RawMessage
	Known bool
	// Lost says why this run dropped the saved value. It is not stored.
	Lost string
}

// Delivered describes the rows that the target holds.
type Delivered struct {
	// Known is false for a bookmark that this tap did not write.
	Known bool
	// Table is where they came from. A stream's name need not tell.
	Table  string
	Key    []string
	Values spec.Values
	Where  string
	// Omitted names the columns of the Definition that were not emitted.
	Omitted []string
	// Retired names emitted columns that have been dropped. A target may still hold their values.
	Retired []string
	// Withheld names columns that may hold an excluded column's values.
	Withheld []string
}

// Copy is an unfinished copy.
type Copy struct {
	// Key names the columns that it is paged by. It is empty for a copy in one pass.
	Key []string
	// Ranges are the keys that are still to be read.
	Ranges []keyset.Range
}

// Mark is the moment up to which everything was delivered, deletes included.
type Mark struct {
	// Position may hold only a server and a time.
	Position   position.Position
	KeyValue   json.RawMessage
	Definition *table.Definition
}

// Edits says what a person changed since the tap wrote the bookmark.
type Edits struct {
	Position  bool
	KeyColumn bool
	KeyValue  bool
}

// Peer holds what a Python tap's bookmark says beyond a Bookmark's fields.
type Peer struct {
	// LastFetched is the key of the last row that an interrupted copy sent, by column.
	LastFetched map[string]json.RawMessage
}

// ChooseMethod settles which method runs: the latest edit wins, whether to the state or to the catalog.
// It gives the reason if that is not simply the catalog's.
func (b *Bookmark) ChooseMethod(asked spec.Method) (reason string) {
	catalogChanged := b.CatalogMethod != "" && b.CatalogMethod != asked
	b.CatalogMethod = asked
	switch {
	case b.Method == "" || b.Method == asked:
		b.Method = asked
	case catalogChanged:
		reason = "the catalog or config now asks for " + string(asked)
		b.Method = asked
	default:
		reason = "the state's " + string(b.Method) + " overrides " + string(asked) + " from the catalog or config"
	}
	return reason
}

// Warn adds a standing warning. Once there are many, the newest takes the last place.
func (b *Bookmark) Warn(text string) {
	const most = 10
	if !slices.Contains(b.Warnings, text) {
		b.Warnings = append(slices.Clone(b.Warnings[:min(len(b.Warnings), most-1)]), text)
	}
}

// MarkHere gives the mark for a spell of key queries that starts now, or the one that is already set.
func (b *Bookmark) MarkHere() *Mark {
	if b.Mark != nil {
		return b.Mark
	}
	at := b.Position
	at.Time = b.SyncedAt
	return &Mark{Position: at, KeyValue: b.Key.Value, Definition: b.Definition}
}
