package bookmarks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"tap-mysql/internal/table"
)

// SyncedTables gives, by its name, each stream whose bookmark a tap wrote, with its "database.table" or "".
func (s *State) SyncedTables() map[string]string {
	tables := map[string]string{}
	for name := range s.bookmarks {
		if b, err := decode(s.bookmarks[name]); err == nil && (b.Delivered.Known || b.Peer != nil) {
			tables[name] = b.Delivered.Table
		}
	}
	return tables
}

// SentAs gives the merged stream that a bookmark's rows were sent to, or "".
func (s *State) SentAs(name string) string {
	var member struct {
		SentAs string `json:"sent_as"`
	}
	if bytes.Contains(s.bookmarks[name], []byte(`"sent_as":"`)) {
		_ = json.Unmarshal(s.bookmarks[name], &member) // A bookmark that cannot be read tells nothing.
	}
	return member.SentAs
}

// KnownColumns names the columns that a stream's table is known to have had.
func (s *State) KnownColumns(stream string) []string {
	b, _ := s.Get(stream) // A bookmark that cannot be read tells nothing.
	names := slices.Concat(b.Delivered.Retired, b.Delivered.Omitted)
	if b.Definition != nil {
		for _, column := range b.Definition.Columns {
			names = append(names, column.Name)
		}
	}
	for column := range s.former.gone {
		if column.stream == stream {
			names = append(names, column.name)
		}
	}
	return names
}

// KeepKnown keeps a column among the KnownColumns after the stream's bookmark has moved past its end.
func (s *State) KeepKnown(stream, column string) {
	s.former.kept[stream] = append(s.former.kept[stream], column)
}

// formerColumnsKey stands beside the bookmarks, since it serves the config's select and no stream needs it.
const formerColumnsKey = "former_columns"

// formerColumns are the columns that the config still names and their tables no longer have.
type formerColumns struct {
	// kept holds, by stream, the columns that are to be listed when they go.
	kept map[string][]string
	gone map[streamColumn]bool
}

type streamColumn struct{ stream, name string }

func parseFormerColumns(raw json.RawMessage) formerColumns {
	var pairs [][2]string
	_ = json.Unmarshal(raw, &pairs) // At worst a name is taken for a typo, and refused with a remedy.
	f := formerColumns{map[string][]string{}, map[streamColumn]bool{}}
	for _, pair := range pairs {
		f.gone[streamColumn{pair[0], pair[1]}] = true
	}
	return f
}

// follow brings the list up to a stream's definition, and reports whether that changed it.
func (f formerColumns) follow(stream string, definition *table.Definition) (changed bool) {
	if definition == nil {
		return false
	}
	for _, name := range f.kept[stream] {
		switch column, isGone := (streamColumn{stream, name}), definition.Find(name) < 0; {
		case isGone == f.gone[column]:
		case isGone:
			f.gone[column], changed = true, true
		default:
			delete(f.gone, column)
			changed = true
		}
	}
	return changed
}

// encode gives [stream, column] pairs.
func (f formerColumns) encode() json.RawMessage {
	pairs := [][2]string{}
	for _, column := range slices.SortedFunc(maps.Keys(f.gone), func(a, b streamColumn) int {
		return cmp.Or(cmp.Compare(a.stream, b.stream), cmp.Compare(a.name, b.name))
	}) {
		pairs = append(pairs, [2]string{column.stream, column.name})
	}
	encoded, _ := json.Marshal(pairs) // Strings cannot fail.
	return encoded
}
