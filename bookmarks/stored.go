package bookmarks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
)

// newestFormat is the highest state_version that this release reads.
const newestFormat = 2

// formatVersion gives the lowest state_version whose readers understand the bookmark. One that knows nothing of merged
// streams would send a member's later changes to a stream that lacks its rows, and one that knows nothing of hints would
// lose the columns' ids, and trust a hint that was not carried out. One that knows nothing of column options would go on in the clear,
// and one that knows nothing of splits would take a part's ranges for the whole copy.
func (b *Bookmark) formatVersion() whole {
	if b.Memo.Member.IsSet() || b.Memo.HasChangedColumns() || b.Memo.Columns.IsSet() || b.Memo.Split.Part.Split != "" || b.Memo.Owed != nil {
		return 2
	}
	return 1
}

// stored is a bookmark as JSON. Meltano merges states key by key, so every key is always written and none
// holds an object. SDK targets cannot print fractions, so no number has one.
type stored struct {
	StateVersion  whole    `json:"state_version"`
	Method        text     `json:"replication_method"`
	CatalogMethod text     `json:"catalog_replication_method"`
	Resync        flag     `json:"resync"`
	Warnings      []string `json:"warnings"`
	Version       whole    `json:"version"`

	Key      text            `json:"replication_key"`
	KeyValue json.RawMessage `json:"replication_key_value"`
	LogFile  text            `json:"log_file"`
	LogPos   whole           `json:"log_pos"`
	GTID     text            `json:"gtid"`

	KeyKnown       flag     `json:"replication_key_known"`
	Digests        []string `json:"digests"`
	Server         text     `json:"server"`
	LogFingerprint text     `json:"log_fingerprint"`
	LogEvidence    evidence `json:"log_evidence"`
	Gaps           whole    `json:"log_gaps_in_a_row"`
	SyncedMethod   text     `json:"synced_method"`
	SyncedAt       text     `json:"synced_at"`
	Recopy         text     `json:"recopy_reason"`
	Unversioned    flag     `json:"has_unversioned_rows"`
	Bridging       flag     `json:"bridging"`

	CopyKey    []string       `json:"copy_key"`
	CopyRanges [][]keyset.Key `json:"copy_ranges"`

	Table         text     `json:"table"`
	KeyProperties []string `json:"key_properties"`
	ValueOptions  []string `json:"value_options"`
	Where         text     `json:"where"`
	Omitted       []string `json:"omitted_columns"`
	Retired       []string `json:"retired_columns"`
	Withheld      []string `json:"withheld_columns"`

	Definition     storedDefinition `json:"definition"`
	Shadow         storedPosition   `json:"shadow_position"`
	MarkPosition   storedPosition   `json:"mark_position"`
	MarkEvidence   evidence         `json:"mark_evidence"`
	MarkKeyValue   json.RawMessage  `json:"mark_key_value"`
	MarkDefinition storedDefinition `json:"mark_definition"`

	storedMemo
	storedColumns
	storedDestination
	storedSplit
	storedLogTime
}

// encode gives the bookmark as one line of JSON.
func (b *Bookmark) encode() json.RawMessage {
	b = b.withoutPrivateValues()
	s := stored{
		StateVersion: b.formatVersion(), Method: text(b.Method), CatalogMethod: text(b.CatalogMethod),
		Resync: flag(b.Resync), Warnings: append([]string{}, b.Warnings...), Version: whole(b.Version),
		Key: text(b.Key.Column), KeyValue: b.Key.Value, KeyKnown: flag(b.Key.Known),
		LogFile: text(b.Position.File), LogPos: whole(b.Position.Pos), GTID: text(b.Position.GTID.String()),
		Server: text(b.Position.Server), LogFingerprint: text(b.Position.Fingerprint), Gaps: whole(b.Gaps),
		SyncedMethod: text(b.SyncedMethod), SyncedAt: text(formatTime(b.SyncedAt)), Recopy: text(b.Recopy),
		Unversioned: flag(b.Unversioned), Bridging: flag(b.Bridging),
		Table: text(b.Delivered.Table), KeyProperties: orNull(b.Delivered.Key), Where: text(b.Delivered.Where), Omitted: orNull(b.Delivered.Omitted),
		Retired: orNull(b.Delivered.Retired), Withheld: orNull(b.Delivered.Withheld),
		Definition: storeDefinition(b.Definition), storedMemo: storeMemo(&b.Memo), storedColumns: storeColumns(&b.Memo.Columns),
		storedDestination: storeDestination(&b.Memo.Destination), storedLogTime: storeLogTime(b.Memo.LogTime),
	}
	s.storedSplit = storeSplit(&b.Memo)
	s.Digests, s.LogEvidence = s.digests(), storeEvidence(b.Position)
	if b.Delivered.Known {
		s.ValueOptions = storeValues(b.Delivered.Values)
	}
	if b.Copy != nil {
		s.CopyKey, s.CopyRanges = orNull(b.Copy.Key), [][]keyset.Key{}
		for _, r := range b.Copy.Ranges {
			s.CopyRanges = append(s.CopyRanges, []keyset.Key{r.After, r.Last})
		}
	}
	if !b.Shadow.IsZero() {
		s.Shadow = storePosition(b.Shadow)
	}
	if b.Mark != nil {
		s.MarkPosition, s.MarkKeyValue = storePosition(b.Mark.Position), b.Mark.KeyValue
		s.MarkDefinition, s.MarkEvidence = storeDefinition(b.Mark.Definition), storeEvidence(b.Mark.Position)
	}
	return marshal(s)
}

// decode reads a bookmark of this tap, of a Python tap, or of a person.
func decode(raw json.RawMessage) (Bookmark, error) {
	var s stored
	if err := json.Unmarshal(raw, &s); err != nil {
		return Bookmark{}, describeJSONError(err)
	}
	s.KeyValue, s.MarkKeyValue = scalar(s.KeyValue), scalar(s.MarkKeyValue)
	b := Bookmark{
		Resync: bool(s.Resync), Recopy: string(s.Recopy), Warnings: s.Warnings, Version: int64(s.Version),
		Unversioned: bool(s.Unversioned), Gaps: int(s.Gaps), Bridging: bool(s.Bridging),
		Key: Key{Column: string(s.Key), Value: s.KeyValue, Known: bool(s.KeyKnown)},
		Delivered: Delivered{
			Known: s.ValueOptions != nil, Key: s.KeyProperties, Values: loadValues(s.ValueOptions), Where: string(s.Where),
			Table: string(s.Table), Omitted: s.Omitted, Retired: s.Retired, Withheld: s.Withheld,
		},
	}
	for _, load := range []func(*Bookmark) error{s.loadMethods, s.loadPosition, s.loadCopy, s.loadMark, s.loadMemo, s.loadColumns, s.loadDestination, s.loadLogTime, s.loadSplit} {
		if err := load(&b); err != nil {
			return Bookmark{}, err
		}
	}
	if s.Digests == nil {
		err := b.adopt(raw, s.StateVersion != 0)
		return b, err
	}
	s.applyEdits(&b)
	return b, nil
}

func (s *stored) loadMethods(b *Bookmark) error {
	for _, field := range []struct {
		key  string
		name text
		into *spec.Method
	}{
		{"replication_method", s.Method, &b.Method},
		{"catalog_replication_method", s.CatalogMethod, &b.CatalogMethod},
		{"synced_method", s.SyncedMethod, &b.SyncedMethod},
	} {
		method, ok := spec.ParseMethod(string(field.name))
		if !ok && method != "" {
			return fmt.Errorf("%s is %q; use FULL_TABLE, INCREMENTAL or LOG_BASED", field.key, field.name)
		}
		*field.into = method
	}
	return nil
}

func (s *stored) loadPosition(b *Bookmark) (err error) {
	if (s.LogFile == "") != (s.LogPos == 0) {
		return errors.New("only one of log_file and log_pos is set; set both, or make both null")
	}
	b.Position = position.Position{
		Offset: position.Offset{File: string(s.LogFile), Pos: uint64(s.LogPos)},
		Server: string(s.Server), Fingerprint: string(s.LogFingerprint),
	}
	if b.Position.GTID, err = position.ParseGTIDSet(string(s.GTID)); err != nil {
		return fmt.Errorf("gtid cannot be read: %w", err)
	}
	if b.SyncedAt, err = parseTime(string(s.SyncedAt)); err != nil {
		return damaged("synced_at")
	}
	b.Position.Time = b.SyncedAt
	s.LogEvidence.loadInto(&b.Position)
	if b.Definition, err = s.Definition.load(); err != nil {
		return damaged("definition")
	}
	if b.Shadow, err = s.Shadow.load(); err != nil {
		return damaged("shadow_position")
	}
	return nil
}

func (s *stored) loadCopy(b *Bookmark) error {
	if s.CopyRanges == nil {
		return nil
	}
	b.Copy = &Copy{Key: s.CopyKey}
	for _, ends := range s.CopyRanges {
		if len(ends) != 2 || len(ends[0]) > len(s.CopyKey) || len(ends[1]) > len(s.CopyKey) {
			return damaged("copy_ranges")
		}
		b.Copy.Ranges = append(b.Copy.Ranges, keyset.Range{After: ends[0], Last: ends[1]})
	}
	return nil
}

func (s *stored) loadMark(b *Bookmark) (err error) {
	if s.MarkPosition == nil {
		return nil
	}
	b.Mark = &Mark{KeyValue: s.MarkKeyValue}
	if b.Mark.Position, err = s.MarkPosition.load(); err != nil {
		return damaged("mark_position")
	}
	s.MarkEvidence.loadInto(&b.Mark.Position)
	if b.Mark.Definition, err = s.MarkDefinition.load(); err != nil {
		return damaged("mark_definition")
	}
	return nil
}

func damaged(key string) error {
	return fmt.Errorf("%s is not as the tap wrote it; restore it, or remove the bookmark to copy the stream again", key)
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func parseTime(formatted string) (time.Time, error) {
	if formatted == "" {
		return time.Time{}, nil
	}
	return time.Parse(time.RFC3339, formatted)
}

func orNull(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return names
}

// scalar gives nil for JSON's null.
func scalar(raw json.RawMessage) json.RawMessage {
	if bytes.Equal(raw, []byte("null")) {
		return nil
	}
	return raw
}
