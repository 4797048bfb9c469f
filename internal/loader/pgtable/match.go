package pgtable

import (
	"slices"

	"tap-mysql/internal/singer"
)

// standing says how a SCHEMA relates to what the table has seen.
type standing uint8

const (
	// byName has no identities that the table knows.
	byName standing = iota
	// unplaced is of an earlier version, and the source was altered since. Its names may mean other columns.
	unplaced
	// older is of an earlier revision. It fills columns by identity, and renames none.
	older
	// current gives the columns their names.
	current
)

// place judges a COLUMNS message, which may be nil, and moves the layout on to it if it is the newest.
func (l *layout) place(hint *singer.Columns) standing {
	switch {
	case hint == nil, hint.Version < l.Version && hint.Revision <= l.Revision:
		return byName
	case hint.Version < l.Version:
		return unplaced
	case hint.Version > l.Version:
		l.enter(hint.Version)
	case hint.Revision < l.Revision && l.find(func(c *storedColumn) bool { return c.ID != "" }) != nil:
		return older
	}
	l.Revision = hint.Revision
	return current
}

// match gives each property's column, or nil where it needs a new one.
func (l *layout) match(properties []property, s standing) []*storedColumn {
	columns := make([]*storedColumn, len(properties))
	pass := func(find func(p *property) *storedColumn) {
		for i := range properties {
			if columns[i] != nil {
				continue
			}
			if c := find(&properties[i]); !slices.Contains(columns, c) {
				columns[i] = c
			}
		}
	}
	if s >= older {
		pass(func(p *property) *storedColumn { return l.identified(p, s) })
		pass(func(p *property) *storedColumn { return l.unidentified(p, p.was) })
		pass(func(p *property) *storedColumn { return l.unidentified(p, p.name) })
	}
	pass(func(p *property) *storedColumn {
		// A column that was not just added is the one of its name, even if the tap has lost its id.
		if !p.own && (s == older || s == current && p.constant != nil) {
			return nil
		}
		return l.filledBy(p.name)
	})
	return columns
}

func (l *layout) identified(p *property, s standing) *storedColumn {
	c := l.find(func(c *storedColumn) bool { return c.ID != "" && c.ID == p.id })
	if c != nil && s == current && p.constant != nil && c.Added == nil {
		// The table had this id before the column was added, so it was another column's.
		c.ID = ""
		return nil
	}
	return c
}

// unidentified finds a column that was loaded without hints. One that has just been added cannot be among them.
func (l *layout) unidentified(p *property, field string) *storedColumn {
	if c := l.filledBy(field); c != nil && c.ID == "" && p.constant == nil && !p.own {
		return c
	}
	return nil
}

// renaming is one RENAME COLUMN.
type renaming struct{ from, to string }

// rename gives the matched columns their properties' names, and sets aside the others that stand in the way.
func (l *layout) rename(properties []property, columns []*storedColumn) (steps []renaming, notes []string) {
	move := func(c *storedColumn, name string) {
		steps, c.Name = append(steps, renaming{c.Name, name}), name
	}
	var moving []int
	for i, p := range properties {
		if holder := l.filledBy(p.name); holder != nil && !slices.Contains(columns, holder) {
			holder.Aside = true
			move(holder, l.freeName(withSuffix(holder.Name, "__old")))
			notes = append(notes, "the former column "+p.name+" is kept as "+holder.Name)
		}
		if c := columns[i]; c != nil && (c.Field != p.name || c.Aside) {
			moving = append(moving, i)
			notes = append(notes, "the column "+c.Field+" is renamed to "+p.name)
		}
	}
	// Every name is given up before any is taken, so that columns can swap.
	for _, i := range moving {
		move(columns[i], l.freeName("_target_pg_moving"))
	}
	for _, i := range moving {
		columns[i].Field, columns[i].Aside = properties[i].name, false
		move(columns[i], l.freeName(columnName(properties[i].name)))
	}
	return steps, notes
}
