package source

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"tap-mysql/internal/table"
)

// searchMethods are the kinds of index that are not for finding equal values.
var searchMethods = []string{"FULLTEXT", "SPATIAL", "RTREE", "VECTOR"}

// indexPart is one column of an index.
type indexPart struct {
	column, direction, method string
	unique, prefix, invisible bool
}

func (c *Conn) indexFacts() string {
	invisible := "FALSE"
	switch {
	case c.server.MariaDB && c.server.AtLeast(10, 6, 0):
		invisible = "IGNORED = 'YES'"
	case !c.server.MariaDB && c.server.AtLeast(8, 0, 0):
		invisible = "IS_VISIBLE = 'NO'"
	}
	return "SEQ_IN_INDEX, INDEX_NAME, COLUMN_NAME, COLLATION, INDEX_TYPE, NON_UNIQUE, SUB_PART, " + invisible
}

func (c *Conn) readIndexes(ctx context.Context, within scope, found tableSet, hints map[*table.Table]keyHints) error {
	grouped, err := c.rowsByTable(ctx, within, found, "STATISTICS", c.indexFacts())
	for t, rows := range grouped {
		parts := map[string][]indexPart{}
		for _, row := range rows {
			// MariaDB appends the ROW END column to unique indexes. All current rows have the same value there.
			if t.RowEnd != "" && row.Text(2) == t.RowEnd && row.Int(0) > 1 {
				continue
			}
			t.HasSearchIndex = t.HasSearchIndex || slices.Contains(searchMethods, row.Text(4))
			parts[row.Text(1)] = append(parts[row.Text(1)], indexPart{
				column: row.Text(2), direction: row.Text(3), method: row.Text(4),
				unique: row.Int(5) == 0, prefix: !row.IsNull(6), invisible: row.Int(7) == 1,
			})
		}
		for _, name := range slices.SortedFunc(maps.Keys(parts), primaryFirst) {
			if index, ok := buildIndex(t, name, parts[name]); ok {
				t.Indexes = append(t.Indexes, index)
			}
		}
		promote(t.Indexes, hints[t].key)
	}
	return err
}

// promote moves to the front the unique index that the server uses as the primary key, since a minimal row
// image holds no other.
func promote(indexes []table.Index, key []string) {
	at := slices.IndexFunc(indexes, func(index table.Index) bool {
		return index.Name == table.PrimaryIndex ||
			index.Unique && slices.Equal(slices.Sorted(slices.Values(index.Columns)), slices.Sorted(slices.Values(key)))
	})
	for ; at > 0; at-- {
		indexes[at-1], indexes[at] = indexes[at], indexes[at-1]
	}
}

func primaryFirst(a, b string) int {
	switch table.PrimaryIndex {
	case a:
		return -1
	case b:
		return 1
	}
	return cmp.Compare(a, b)
}

// buildIndex refuses an index that is not on plain, visible columns, or is not for finding equal values.
func buildIndex(t *table.Table, name string, parts []indexPart) (table.Index, bool) {
	index := table.Index{Name: name, Unique: parts[0].unique}
	for _, part := range parts {
		column := t.Column(part.column)
		if column == nil || slices.Contains(searchMethods, part.method) {
			return table.Index{}, false
		}
		index.Columns = append(index.Columns, column.Name)
		if part.prefix || part.invisible || part.method == "HASH" || part.direction != parts[0].direction {
			index.Unordered = true
		}
	}
	return index, true
}
