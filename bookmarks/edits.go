package bookmarks

import (
	"encoding/json"
	"fmt"
	"hash/crc32"

	"tap-mysql/internal/position"
)

// The places in a stored bookmark's digests.
const (
	offsetDigest = iota
	gtidDigest
	keyColumnDigest
	keyValueDigest
)

// digests gives a checksum of each pointer, so that a later run can tell which of them a person changed.
func (s *stored) digests() []string {
	// Targets write the state again with their own escapes, so a string counts by its content.
	keyValue := string(s.KeyValue)
	_ = json.Unmarshal(s.KeyValue, &keyValue)
	parts := []string{fmt.Sprint(s.LogFile, ":", s.LogPos), string(s.GTID), string(s.Key), keyValue}
	for i, part := range parts {
		parts[i] = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(part)))
	}
	return parts
}

// applyEdits lets an edited pointer win, and drops what the tap had saved to go with the old one.
func (s *stored) applyEdits(b *Bookmark) {
	now := s.digests()
	edited := func(place int) bool { return place >= len(s.Digests) || s.Digests[place] != now[place] }
	if edited(offsetDigest) || edited(gtidDigest) {
		b.editPosition(edited(offsetDigest), edited(gtidDigest))
	}
	b.Edits.KeyColumn, b.Edits.KeyValue = edited(keyColumnDigest), edited(keyValueDigest)
	if b.Edits.KeyColumn && !b.Edits.KeyValue {
		b.Key.Value = nil
	}
	if b.Edits.KeyColumn || b.Edits.KeyValue {
		b.Key.Known = b.Key.Value != nil
	}
	if b.Edits.KeyColumn && b.Mark != nil {
		// Of the new column, queries cover only what starts at the typed value.
		b.Mark.KeyValue = b.Key.Value
	}
}

func (b *Bookmark) editPosition(offsetEdited, gtidEdited bool) {
	b.Edits.Position = true
	typed := position.Position{Offset: b.Position.Offset, GTID: b.Position.GTID}
	// Emptying one pointer hands over to the other; typing one replaces the other.
	switch {
	case offsetEdited && !gtidEdited && !typed.Offset.IsZero():
		typed.GTID = position.GTIDSet{}
	case gtidEdited && !offsetEdited && !typed.GTID.IsEmpty():
		typed.Offset = position.Offset{}
	}
	b.Position, b.Shadow = typed, position.Position{}
	// With no position at all, the definition still says what the delivered rows look like.
	if !typed.IsZero() {
		b.Definition = nil
	}
}
