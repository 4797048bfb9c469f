package ddl

import "tap-mysql/internal/table"

// noteForeignKeys looks in one clause of an ALTER for the foreign keys that it drops, and for those that it adds and that cascade.
func (a *alteration) noteForeignKeys(clause cursor) {
	if clause.accept("DROP FOREIGN KEY", "DROP CONSTRAINT") {
		clause.accept("IF EXISTS")
		a.droppedKeys = append(a.droppedKeys, clause.identifier())
		return
	}
	clause.skipAll("ADD", "COLUMN", "IF NOT EXISTS")
	elements := []*cursor{&clause}
	if clause.sees("(") {
		elements = clause.group().list()
	}
	for _, element := range elements {
		if key := a.readForeignKey(element); key.ChangesRows() {
			a.addedKeys = append(a.addedKeys, key)
		}
	}
}

func (a *alteration) readForeignKey(c *cursor) table.ForeignKey {
	key := table.ForeignKey{Child: a.table}
	if c.accept("CONSTRAINT") && !c.sees("FOREIGN KEY") {
		key.Name = c.identifier()
	}
	isConstraint := c.accept("FOREIGN KEY")
	if isConstraint {
		c.skipTo("(")
		key.Columns = c.group().identifiers()
	}
	// Before 9.0 MySQL reads a reference within a column's definition, and ignores it.
	if !c.skipTo("REFERENCES") || !isConstraint && !a.context.MariaDB && a.context.version() < 90000 {
		return key
	}
	c.take()
	// A parent with no database is in the child's, whichever the session uses.
	session := *a.context
	session.Database = a.table.Database
	key.Parent = session.tableName(c.path())
	if key.ParentColumns = c.group().identifiers(); len(key.ParentColumns) != len(key.Columns) {
		key.Columns, key.ParentColumns = nil, nil
	}
	for c.skipTo("ON DELETE", "ON UPDATE") {
		action := &key.OnUpdate
		if c.sees("ON DELETE") {
			action = &key.OnDelete
		}
		switch c.accept("ON DELETE", "ON UPDATE"); {
		case c.sees("CASCADE"):
			*action = table.Cascade
		case c.sees("SET NULL"):
			*action = table.SetNull
		}
	}
	return key
}

// identifiers takes the first name of each item of a list.
func (c *cursor) identifiers() (names []string) {
	for _, item := range c.list() {
		names = append(names, item.identifier())
	}
	return names
}
