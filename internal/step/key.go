package step

import (
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/position"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/rows"
)

// RaiseKey moves the key up to a token, below which everything has been delivered. With nil it only notes that the
// saved value is good.
func RaiseKey(key *repkey.Key, token []byte) Step {
	return Step{func(b *bookmarks.Bookmark) {
		if b.Key.Known = true; key.Raises(b.Key.Value, token) {
			b.Key.Value, b.Memo.IsKeyTyped = key.StateValue(token), false
		}
	}}
}

// LowerKey sets the key back, because new rows may lie below it. With nil the next query sends every row.
func LowerKey(key *repkey.Key, token []byte) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Key.Value, b.Memo.IsKeyTyped = key.StateValue(token), false }}
}

// ForgetKey drops the key's value and all that rests on it, and names the column that the next value will be of.
func ForgetKey(column string) Step {
	return Step{func(b *bookmarks.Bookmark) {
		b.Key, b.Memo.IsKeyTyped, b.Memo.Floor, b.Memo.QueryBegan = bookmarks.Key{Column: column}, false, nil, time.Time{}
		if b.Mark != nil {
			b.Mark = &bookmarks.Mark{Position: b.Mark.Position, Definition: b.Mark.Definition}
		}
	}}
}

// BeginKeyQuery notes what a later sweep needs to know of the spell's first query: where it began, and the highest key
// that the table had then. With a zero position it is not the first, or its place is not known.
func BeginKeyQuery(key *repkey.Key, start position.Position, highest []byte) Step {
	return Step{func(b *bookmarks.Bookmark) {
		if b.Mark != nil && b.Memo.Floor == nil {
			// Without its GTID set the position is found on no other server, where the floor then holds from the mark on.
			start.GTID = position.GTIDSet{}
			b.Memo.Floor = &memo.Floor{From: start, Value: key.StateValue(key.Higher(key.Token(b.Key.Value), highest))}
		}
	}}
}

// RaiseFloor notes that any query of the spell may have started as high as the key is now.
func RaiseFloor(key *repkey.Key) Step {
	return Step{func(b *bookmarks.Bookmark) {
		if floor := b.Memo.Floor; floor != nil {
			b.Memo.Floor = &memo.Floor{Value: key.StateValue(key.Higher(key.Token(floor.Value), key.Token(b.Key.Value)))}
		}
	}}
}

// EndKeyQuery notes that an INCREMENTAL query has delivered all that was visible at its start.
func EndKeyQuery(shape *rows.Shape, start position.Position, now time.Time) Step {
	return Step{func(b *bookmarks.Bookmark) {
		b.Position, b.SyncedAt, b.Bridging, b.Memo.QueryBegan = start, now, false, time.Time{}
		drift.NoteDefinition(b, shape, &shape.Table.Definition)
	}}
}

// EndBridge notes that a bridge has sent its rows.
func EndBridge() Step {
	return Step{func(b *bookmarks.Bookmark) { b.Bridging = false }}
}
