package cascade

import (
	"fmt"
	"slices"

	"tap-mysql/internal/table"
)

// relevant gives the keys that can change a table's rows, directly or through others, or that can move a row on the way.
func relevant(own table.Name, keys []table.ForeignKey) (kept []table.ForeignKey) {
	for hasGrown := true; hasGrown; {
		hasGrown = false
		for _, upper := range keys {
			matters := func(lower table.ForeignKey) bool { return passesOn(&upper, &lower) || moves(&upper, &lower) }
			if !holdsKey(kept, &upper) && (upper.Child == own || slices.ContainsFunc(kept, matters)) {
				kept, hasGrown = append(kept, upper), true
			}
		}
	}
	return kept
}

// passesOn reports whether what one key does to a row can set off another.
func passesOn(upper, lower *table.ForeignKey) bool {
	updates := upper.OnUpdate != "" || upper.OnDelete == table.SetNull
	return upper.Child == lower.Parent && (upper.OnDelete == table.Cascade && lower.OnDelete != "" ||
		updates && lower.OnUpdate != "" && overlap(upper.Columns, lower.ParentColumns))
}

// moves reports whether one key can give a row another parent under a second key.
func moves(key, other *table.ForeignKey) bool {
	return key.Child == other.Child && key.OnUpdate == table.Cascade && overlap(key.Columns, other.Columns)
}

// overlap takes nil for columns that are not known.
func overlap(a, b []string) bool {
	return a == nil || b == nil || slices.ContainsFunc(a, func(name string) bool { return table.HasName(b, name) })
}

func holdsKey(keys []table.ForeignKey, k *table.ForeignKey) bool {
	return slices.ContainsFunc(keys, func(o table.ForeignKey) bool {
		return o.Name == k.Name && o.Child == k.Child && o.Parent == k.Parent && o.OnDelete == k.OnDelete && o.OnUpdate == k.OnUpdate &&
			slices.Equal(o.Columns, k.Columns) && slices.Equal(o.ParentColumns, k.ParentColumns)
	})
}

// origin says where a column's new value comes from: a column of the logged row by its number, or one of these.
type origin int

const (
	unknownOrigin origin = -1 - iota
	nullOrigin
)

// assignment is what a change makes of one column.
type assignment struct {
	origin    origin
	isChanged bool
	// wasNull is true if no row can have referred to the old value.
	wasNull bool
}

// change is what happens to a row.
type change struct {
	table     table.Name
	isDelete  bool
	columns   []string
	becomes   []assignment
	mayAffect bool // Whether an update may have changed columns that are not listed.
}

func (c *change) of(column string) assignment {
	if at := indexOfName(c.columns, column); at >= 0 {
		return c.becomes[at]
	}
	return assignment{origin: unknownOrigin, isChanged: c.mayAffect}
}

// changesAny takes nil for columns that are not known.
func (c *change) changesAny(columns []string) bool {
	return columns == nil || slices.ContainsFunc(columns, func(name string) bool { return c.of(name).isChanged })
}

// givesValueToAny is changesAny, except for columns that become NULL.
func (c *change) givesValueToAny(columns []string) bool {
	return !c.isDelete && slices.ContainsFunc(columns, func(name string) bool { return c.of(name).isChanged && c.of(name).origin != nullOrigin })
}

func indexOfName(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return table.SameName(other, name) })
}

// hop is a key that a change sets off, with what that does to the key's child.
type hop struct {
	key *table.ForeignKey
	change
	next []*hop
}

// trace gives the hops that a change sets off. They lead on to the others, and may do so in a circle.
func trace(keys []table.ForeignKey, first *change) []*hop {
	known := map[string]*hop{}
	var follow func(*change) []*hop
	follow = func(c *change) (hops []*hop) {
		for i := range keys {
			result, isSetOff := effect(&keys[i], c)
			if !isSetOff {
				continue
			}
			name := fmt.Sprint(i, result.isDelete, result.becomes)
			h := known[name]
			if h == nil {
				h = &hop{key: &keys[i], change: result}
				known[name] = h
				h.next = follow(&h.change)
			}
			hops = append(hops, h)
		}
		return hops
	}
	return follow(first)
}

// effect gives what a key does to its child when a parent changes.
func effect(key *table.ForeignKey, parent *change) (child change, isSetOff bool) {
	action := key.OnUpdate
	if parent.isDelete {
		action = key.OnDelete
	}
	if key.Parent != parent.table || action == "" || !parent.isDelete && !parent.changesAny(key.ParentColumns) ||
		slices.ContainsFunc(key.ParentColumns, func(name string) bool { return parent.of(name).wasNull }) {
		return child, false
	}
	if parent.isDelete && action == table.Cascade {
		return change{table: key.Child, isDelete: true}, true
	}
	child = change{table: key.Child, columns: key.Columns, mayAffect: key.Columns == nil}
	for _, name := range key.ParentColumns {
		becomes := parent.of(name)
		if action == table.SetNull {
			becomes = assignment{origin: nullOrigin, isChanged: true}
		}
		child.becomes = append(child.becomes, becomes)
	}
	return child, true
}

// pathTo gives the tables that the shortest way from some hops to a table passes, that one included, or nil if there is none.
func pathTo(own table.Name, first []*hop) []table.Name {
	paths := map[*hop][]table.Name{}
	queue := slices.Clone(first)
	for _, h := range first {
		paths[h] = []table.Name{h.table}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		h := queue[0]
		if h.table == own {
			return paths[h]
		}
		for _, next := range h.next {
			if paths[next] == nil {
				paths[next], queue = append(slices.Clip(paths[h]), next.table), append(queue, next)
			}
		}
	}
	return nil
}
