package bookmarks

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/internal/memo"
	"tap-mysql/internal/table"
)

// storedCascades is the part of a memo that is about foreign keys.
type storedCascades struct {
	// Keys holds [name, child's database and table, parent's, on delete, on update], then the child's columns, then the parent's.
	Keys [][]string `json:"cascade_keys"`
	// Heads holds [database, table], then the rows of a definition.
	Heads []storedDefinition `json:"cascade_tables"`
	// Index is [id, written, settled, pointers, parts, pending parts, "copy" or ""].
	Index         []string       `json:"cascade_index"`
	IndexPosition storedPosition `json:"cascade_index_position"`
}

const foreignKeyFields, copyMark = 7, "copy"

func storeCascades(m *memo.Memo) (s storedCascades) {
	for _, k := range m.Cascades.Keys {
		fields := []string{k.Name, k.Child.Database, k.Child.Table, k.Parent.Database, k.Parent.Table, string(k.OnDelete), string(k.OnUpdate)}
		s.Keys = append(s.Keys, slices.Concat(fields, k.Columns, k.ParentColumns))
	}
	for _, head := range m.Cascades.Heads {
		s.Heads = append(s.Heads, append(storedDefinition{{head.Table.Database, head.Table.Table}}, storeDefinition(head.Definition)...))
	}
	x := &m.CascadeIndex
	if x.ID == "" {
		return s
	}
	s.Index = []string{x.ID, strconv.FormatUint(x.Written, 10), strconv.FormatUint(x.Settled, 10), x.Pointers, storeNumbers(x.Parts), storeNumbers(x.Pending), ""}
	if x.IsCopyLater {
		s.Index[6] = copyMark
	}
	if !x.Since.IsZero() {
		s.IndexPosition = storePosition(x.Since)
	}
	return s
}

func (s *storedCascades) loadCascades(m *memo.Memo) error {
	for _, f := range s.Keys {
		if len(f) < foreignKeyFields || (len(f)-foreignKeyFields)%2 != 0 {
			return damaged("cascade_keys")
		}
		columns := f[foreignKeyFields:]
		m.Cascades.Keys = append(m.Cascades.Keys, table.ForeignKey{
			Name: f[0], Child: table.Name{Database: f[1], Table: f[2]}, Parent: table.Name{Database: f[3], Table: f[4]},
			OnDelete: table.Action(f[5]), OnUpdate: table.Action(f[6]),
			Columns: orNull(columns[:len(columns)/2]), ParentColumns: orNull(columns[len(columns)/2:]),
		})
	}
	for _, rows := range s.Heads {
		if len(rows) < 2 || len(rows[0]) != 2 {
			return damaged("cascade_tables")
		}
		definition, err := rows[1:].load()
		if err != nil {
			return damaged("cascade_tables")
		}
		m.Cascades.Heads = append(m.Cascades.Heads, memo.Head{Table: table.Name{Database: rows[0][0], Table: rows[0][1]}, Definition: definition})
	}
	if s.Index != nil && s.loadIndex(&m.CascadeIndex) != nil {
		return damaged("cascade_index")
	}
	return nil
}

func (s *storedCascades) loadIndex(x *memo.CascadeIndex) error {
	f := s.Index
	if len(f) != 7 {
		return errors.New("an index has seven fields")
	}
	var errs [5]error
	x.ID, x.Pointers, x.IsCopyLater = f[0], f[3], f[6] == copyMark
	x.Written, errs[0] = strconv.ParseUint(f[1], 10, 64)
	x.Settled, errs[1] = strconv.ParseUint(f[2], 10, 64)
	x.Parts, errs[2] = loadNumbers(f[4])
	x.Pending, errs[3] = loadNumbers(f[5])
	x.Since, errs[4] = s.IndexPosition.load()
	return errors.Join(errs[:]...)
}

func storeNumbers(numbers []uint32) string {
	words := make([]string, len(numbers))
	for i, number := range numbers {
		words[i] = strconv.FormatUint(uint64(number), 10)
	}
	return strings.Join(words, " ")
}

func loadNumbers(words string) (numbers []uint32, err error) {
	for word := range strings.FieldsSeq(words) {
		number, err := strconv.ParseUint(word, 10, 32)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, uint32(number))
	}
	return numbers, nil
}
