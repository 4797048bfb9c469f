package bookmarks

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"tap-mysql/internal/memo"
)

// storedColumnIDs is the revision, the number of added columns, and then a name and an id for each column that needs one.
type storedColumnIDs []string

func storeColumnIDs(m *memo.Memo) storedColumnIDs {
	if m.Revision == 0 {
		return nil
	}
	s := storedColumnIDs{strconv.FormatInt(m.Revision, 10), strconv.Itoa(m.ColumnIDs.Added)}
	for _, name := range slices.Sorted(maps.Keys(m.ColumnIDs.ByName)) {
		s = append(s, name, m.ColumnIDs.ByName[name])
	}
	return s
}

func (s storedColumnIDs) load(m *memo.Memo) error {
	if s == nil {
		return nil
	} else if len(s) == 0 || len(s)%2 != 0 {
		return damaged("column_ids")
	}
	revision, revisionErr := strconv.ParseInt(s[0], 10, 64)
	added, addedErr := strconv.Atoi(s[1])
	if errors.Join(revisionErr, addedErr) != nil {
		return damaged("column_ids")
	}
	m.Revision, m.ColumnIDs = revision, memo.ColumnIDs{Added: added, ByName: map[string]string{}}
	for pair := range slices.Chunk(s[2:], 2) {
		m.ColumnIDs.ByName[pair[0]] = pair[1]
	}
	return nil
}
