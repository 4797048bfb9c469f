package bookmarks

import (
	"cmp"
	"encoding/json"
	"slices"

	"tap-mysql/internal/memo"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// storedMemo is a memo as JSON. Release 0.1.0 wrote none of these keys, and ignores them.
type storedMemo struct {
	KeyTyped      flag            `json:"replication_key_typed"`
	QueryBegan    text            `json:"key_query_began_at"`
	FloorPosition storedPosition  `json:"mark_floor_position"`
	FloorValue    json.RawMessage `json:"mark_floor_value"`
	// Identity is [server, InnoDB's numbers, creation time, counts of statements].
	Identity []string       `json:"table_identity"`
	Gone     flag           `json:"table_gone"`
	Overlap  storedPosition `json:"copy_overlap_position"`

	SentAs     text `json:"sent_as"`
	SourceName text `json:"source_name"`
	// SourceTable is [database, table].
	SourceTable []string `json:"source_table"`
	Hints       []string `json:"unconfirmed_hints"`

	ColumnIDs storedColumnIDs `json:"column_ids"`

	storedCascades
	EmptyPartitions storedPartitions `json:"empty_partitions"`
}

func storeMemo(m *memo.Memo) storedMemo {
	s := storedMemo{KeyTyped: flag(m.IsKeyTyped), QueryBegan: text(formatTime(m.QueryBegan)), Gone: flag(m.IsGone), ColumnIDs: storeColumnIDs(m)}
	s.storedCascades, s.EmptyPartitions = storeCascades(m), storePartitions(&m.EmptyPartitions)
	if m.Floor != nil {
		s.FloorPosition, s.FloorValue = storePosition(m.Floor.From), m.Floor.Value
	}
	s.Identity = storeIdentity(m.Identity)
	if !m.Overlap.IsZero() {
		s.Overlap = storePosition(m.Overlap)
	}
	if member := m.Member; member.IsSet() {
		s.SentAs, s.SourceName, s.SourceTable = text(member.Stream), text(member.SourceName), []string{member.Table.Database, member.Table.Table}
	}
	s.Hints = orNull(slices.Concat(m.Unconfirmed, m.Receipts))
	return s
}

func (s *storedMemo) loadMemo(b *Bookmark) (err error) {
	m := &b.Memo
	m.IsKeyTyped, m.IsGone = bool(s.KeyTyped), bool(s.Gone)
	if err := cmp.Or(s.loadCascades(m), s.EmptyPartitions.load(&m.EmptyPartitions)); err != nil {
		return err
	}
	if s.FloorPosition != nil && b.Mark != nil {
		m.Floor = &memo.Floor{Value: scalar(s.FloorValue)}
		if m.Floor.From, err = s.FloorPosition.load(); err != nil {
			return damaged("mark_floor_position")
		}
	}
	if m.QueryBegan, err = parseTime(string(s.QueryBegan)); err != nil {
		return damaged("key_query_began_at")
	}
	if m.Identity, err = loadIdentity(s.Identity); err != nil {
		return damaged("table_identity")
	}
	if m.Overlap, err = s.Overlap.load(); err != nil {
		return damaged("copy_overlap_position")
	}
	if m.Unconfirmed = orNull(s.Hints); s.SentAs != "" {
		if len(s.SourceTable) != 2 {
			return damaged("source_table")
		}
		m.Member = spec.Member{Stream: string(s.SentAs), SourceName: string(s.SourceName), Table: table.Name{Database: s.SourceTable[0], Table: s.SourceTable[1]}}
	}
	return s.ColumnIDs.load(m)
}
