package cascade

import (
	"cmp"
	"maps"
	"slices"

	"tap-mysql/internal/memo"
	"tap-mysql/internal/table"
)

// tables gives those whose events concern the child: its own, its parents, and any that it has links of.
func (c *Child) tables() []table.Name {
	names := map[table.Name]bool{c.name: true}
	for _, key := range c.keys {
		names[key.Parent] = true
	}
	for _, p := range c.parts {
		names[p.name()] = true
	}
	return slices.SortedFunc(maps.Keys(names), func(a, b table.Name) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
}

// columnsOf gives the columns of a table whose values the child depends on.
func (c *Child) columnsOf(name table.Name) (columns []string) {
	for _, key := range c.keys {
		if key.Parent == name && (key.OnUpdate != "" || len(c.parts) > 0 || c.isVersioned(name)) {
			columns = union(columns, key.ParentColumns)
		}
	}
	for _, p := range c.parts {
		if p.name() == name {
			columns = union(columns, p.names())
		}
	}
	return columns
}

// isVersioned holds for a table whose deletes are logged as updates.
func (c *Child) isVersioned(name table.Name) bool {
	live := c.liveTable(name)
	return live != nil && live.RowEnd != ""
}

func union(names, more []string) []string {
	for _, name := range more {
		if !table.HasName(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// heads gives what the bookmark has to keep of the tables at the reader's place.
func (c *Child) heads() (heads []memo.Head) {
	for _, name := range c.tables() {
		var definition *table.Definition
		if p := c.parents[name]; p != nil {
			definition = p.definition
		} else if live := c.liveTable(name); live != nil {
			definition = &live.Definition
		}
		if head := headOf(definition, c.columnsOf(name)); head != nil {
			heads = append(heads, memo.Head{Table: name, Definition: head})
		}
	}
	return heads
}

// headOf cuts a definition down to what finds and reads some columns, also after an ALTER. It gives nil if that is nothing.
func headOf(whole *table.Definition, columns []string) *table.Definition {
	if whole == nil || len(columns) == 0 {
		return nil
	}
	head := &table.Definition{Charset: whole.Charset, Collation: whole.Collation, IsOpen: true, RowEnd: whole.RowEnd}
	length := 0
	for _, c := range whole.Columns {
		kept := table.Column{Name: c.Name, Skipped: c.Skipped}
		if table.HasName(columns, c.Name) || c.Name == whole.RowEnd {
			kept.Type, kept.Length, kept.Scale, kept.Unsigned, kept.Nullable = c.Type, c.Length, c.Scale, c.Unsigned, c.Nullable
			kept.Charset, kept.Collation, kept.AutoIncrement, length = c.Charset, c.Collation, c.AutoIncrement, len(head.Columns)+1
		}
		head.Columns = append(head.Columns, kept)
	}
	if head.Columns = head.Columns[:length]; length == 0 {
		return nil
	}
	return head
}

// joinHeads gives all that two heads of a table tell of one moment. Either may be nil.
func joinHeads(a, b *table.Definition) *table.Definition {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	byPlace := map[int]table.Column{}
	for _, head := range []*table.Definition{a, b} {
		for at, column := range head.Columns {
			if place := head.Place(at); byPlace[place].Type == "" {
				byPlace[place] = column
			}
		}
	}
	joined, next := *a, 0
	joined.Columns = nil
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		column := byPlace[place]
		column.Skipped, next = place-next, place+1
		joined.Columns = append(joined.Columns, column)
	}
	return &joined
}
