// Package memo holds what a bookmark notes for the tap's own use, beside its pointers. It is apart from package
// bookmarks so that it can change from one release to the next.
package memo

import (
	"encoding/json"
	"time"

	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Memo is part of a bookmark, and like it is never changed in place. Each zero value is what an absent key means.
type Memo struct {
	// IsKeyTyped is true while the key's value is one that a person or another tap chose, which no row need have reached.
	IsKeyTyped bool
	// QueryBegan is the source's time at the start of a key query that has not ended. It may have raised the key that far.
	QueryBegan time.Time
	// Floor belongs to the mark. Without it, no query of the spell is known to have started below today's key.
	Floor *Floor
	// Identity is the table's, at the bookmark's position.
	Identity table.Identity
	// IsGone is true once a run has found the table missing, and has sent what the log still held of it.
	IsGone bool
	// Overlap is set while a table with no key has been copied later than its position says: the copy may hold
	// the inserts that were logged before this point.
	Overlap position.Position
	Columns Columns
	// Member is the place in a merged stream that the rows were sent to.
	Member spec.Member
	// Receipts name the hints that this run relies on, and Unconfirmed those that an earlier one relied on and the target did
	// not carry out. They share a key, from which the loader takes what it has done.
	Receipts, Unconfirmed []string
	// ColumnIDs belongs to the definition. Revision is that of the last COLUMNS message, and 0 if this version has had none.
	ColumnIDs   ColumnIDs
	Revision    int64
	Destination Destination
	LogTime     LogTime

	Cascades     Cascades
	CascadeIndex CascadeIndex
	Split        Split
	// Owed is nil unless a split has begun a copy without sending the deletes that precede it.
	Owed *Owed

	EmptyPartitions EmptyPartitions
}

// Floor bounds the values at which a spell's key queries started. See repkey.Proof.
type Floor struct {
	// From is where the spell's first query began. If it is zero, Value holds from the mark on.
	From position.Position
	// Value is the highest key that the table had then.
	Value json.RawMessage
}

// LogTime is a person's wish to have the log read from a time.
type LogTime struct {
	At time.Time
	// WasUsed is true for the rest of the run that has turned the time into a position. It is not loaded.
	WasUsed bool
}
