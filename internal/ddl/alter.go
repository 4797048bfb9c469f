package ddl

import "tap-mysql/internal/table"

// alteration is an ALTER TABLE being read.
type alteration struct {
	edits
	table table.Name
	// moves are the steps for rows that left or came with no row events.
	moves   []Step
	newName *table.Name
	clauses int
	// addedKeys and droppedKeys are foreign keys.
	addedKeys   []table.ForeignKey
	droppedKeys []string
}

func (s *statement) alter() []Step {
	a := alteration{edits: edits{context: s.context}}
	s.accept("ONLINE", "OFFLINE")
	a.ignoresErrors = s.accept("IGNORE")
	s.accept("ONLINE")
	if !s.accept("TABLE") {
		return nil
	}
	s.accept("IF EXISTS")
	a.table = s.tableName()
	if s.accept("WAIT") {
		s.take()
	}
	s.accept("NOWAIT")
	partitions := readPartitionEdit(s.rest())
	for !s.done() && !a.readFinalClause(&s.cursor) {
		a.clauses++
		clause := s.takeTo(",")
		a.noteForeignKeys(*clause)
		a.readClause(clause)
		s.take()
	}
	a.checkEngine()
	if s.garbled && a.touchesColumns() {
		a.fail(errCharset)
	}
	steps := a.steps()
	if len(steps) == 1 && !s.garbled && (steps[0].Kind == Reindex || steps[0].Kind == Truncate) {
		steps[0].Partitions = partitions
	}
	return steps
}

func (a *alteration) steps() []Step {
	// ALTER IGNORE deletes the rows that a key or a rule no longer admits.
	if a.ignoresErrors && (a.addsUniqueKey || a.addsRule || a.altersValues()) {
		a.removesSome()
	}
	step := Step{
		Kind: Reindex, Table: a.table, edits: &a.edits, AddedKeys: a.addedKeys, DroppedKeys: a.droppedKeys,
		AddsUniqueKey: a.addsUniqueKey, ChangesPrimaryKey: a.addsPrimaryKey || a.dropsPrimaryKey, AddsRule: a.addsRule,
	}
	switch {
	case a.err != nil:
		step.Kind = Unreadable
	case a.touchesColumns():
		step.Kind = Alter
	}
	rest := a.moves
	if a.newName != nil {
		rest = append(rest, renameStep(a.table, *a.newName))
	}
	// A statement that also renames the table keeps its other clauses.
	if step.Kind == Reindex && len(rest) > 0 && !step.AddsUniqueKey && !step.ChangesPrimaryKey && (len(a.moves) > 0 || a.clauses == 1) {
		return rest
	}
	return append([]Step{step}, rest...)
}

// altersValues reports whether rows that differed in a unique key may now be equal in it.
func (a *alteration) altersValues() bool {
	for _, edit := range a.columns {
		if edit.replaces != "" {
			return true
		}
	}
	return a.conversion != charsetClause{}
}

func (a *alteration) truncates(name table.Name) {
	a.moves = append(a.moves, Step{Kind: Truncate, Table: name, BringsRows: true})
}

func (a *alteration) removesSome() {
	a.moves = append(a.moves, Step{Kind: Truncate, Table: a.table, OnlyRemoves: true})
}

// readFinalClause reads a clause that runs to the end of the statement, commas and all, if one comes next.
func (a *alteration) readFinalClause(c *cursor) bool {
	switch {
	case c.sees("DROP PARTITION", "TRUNCATE PARTITION"):
		a.removesSome()
	case c.sees("IMPORT PARTITION"):
		a.truncates(a.table)
	case c.accept("EXCHANGE PARTITION"):
		a.truncates(a.table)
		a.truncates(a.tableAfterKeyword(c))
	case c.accept("CONVERT PARTITION"):
		made := a.tableAfterKeyword(c)
		a.removesSome()
		a.moves = append(a.moves, Step{Kind: CreateLike, Table: made, Other: a.table})
		a.truncates(made)
	case c.sees("CONVERT TABLE"):
		a.truncates(a.table)
		a.moves = append(a.moves, Step{Kind: Drop, Table: a.tableAfterKeyword(c)})
	case c.sees("REORGANIZE PARTITION"):
		a.addsRule = true
		// The server deletes the rows whose values the new lists leave out. It refuses to narrow a range.
		if listsValues(c) {
			a.removesSome()
		}
	case c.sees("ORDER BY"):
		a.needsCopy, a.addsRule = true, a.addsRule || c.skipTo("PARTITION BY")
	case c.peek(1).is("PARTITION") && !c.peek(2).is("BY"):
	default:
		return false
	}
	return true
}

// listsValues reports whether REORGANIZE PARTITION makes LIST partitions.
func listsValues(c *cursor) bool {
	if !c.skipTo("INTO") {
		return false
	}
	c.take()
	return c.group().skipTo("VALUES IN")
}

func (a *alteration) tableAfterKeyword(c *cursor) table.Name {
	c.skipTo("TABLE")
	c.take()
	return a.context.tableName(c.path())
}

func (a *alteration) readClause(c *cursor) {
	switch {
	case c.sees("ADD SYSTEM VERSIONING", "DROP SYSTEM VERSIONING", "WITH SYSTEM VERSIONING"):
		a.fail(errClause)
	case c.accept("ADD"):
		a.readAdd(c)
	case c.accept("DROP"):
		a.readDrop(c)
	case c.accept("CHANGE COLUMN", "CHANGE"):
		optional := c.accept("IF EXISTS")
		a.readColumn(c, columnEdit{optional: optional, replaces: c.columnName()})
	case c.accept("MODIFY COLUMN", "MODIFY"):
		optional := c.accept("IF EXISTS")
		lookahead := *c
		a.readColumn(c, columnEdit{optional: optional, replaces: lookahead.columnName()})
	case c.accept("RENAME"):
		a.readRename(c)
	case c.accept("CONVERT TO CHARACTER SET", "CONVERT TO CHAR SET", "CONVERT TO CHARSET"):
		a.readConversion(c)
	case c.sees("IMPORT TABLESPACE"):
		a.truncates(a.table)
	case c.accept("ALTER"):
		a.readAlter(c)
	case c.accept("ALGORITHM"):
		a.algorithm = optionValue(c)
	case c.sees("WITH VALIDATION", "REMOVE PARTITIONING", "UPGRADE PARTITIONING"):
		a.needsCopy = true
	case c.sees("LOCK", "FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITHOUT VALIDATION", "DISCARD TABLESPACE",
		"SECONDARY_LOAD", "SECONDARY_UNLOAD"):
	case seesTableOption(c):
		a.readOptions(c)
	default:
		a.fail(errClause)
	}
	if c.skipTo("PARTITION BY", "REMOVE PARTITIONING") {
		a.needsCopy, a.addsRule = true, a.addsRule || c.sees("PARTITION BY")
	}
}

// checkEngine knows the engines that hold values as they are given. CSV, for one, rounds a FLOAT.
func (a *alteration) checkEngine() {
	switch a.engine {
	case "", "innodb", "innobase", "myisam", "aria", "memory", "heap", "rocksdb":
	case "blackhole", "merge", "mrg_myisam":
		a.truncates(a.table)
	default:
		a.fail(errClause)
	}
}

// readAlter reads a clause that sets a default, a visibility or an enforcement. On MariaDB a new default can also clear
// ON UPDATE, depending on the old default, which a definition does not hold.
func (a *alteration) readAlter(c *cursor) {
	if c.sees("INDEX", "KEY") {
		return
	}
	if c.accept("CHECK", "CONSTRAINT") {
		c.take()
		a.addsRule = a.addsRule || c.sees("ENFORCED")
		return
	}
	c.accept("COLUMN")
	c.accept("IF EXISTS")
	switch column := c.columnName(); {
	case c.accept("SET DEFAULT"):
		a.newDefaults = append(a.newDefaults, newDefault{column, !seesNull(c)})
	case c.accept("DROP DEFAULT"):
		a.newDefaults = append(a.newDefaults, newDefault{column: column})
	case c.sees("SET VISIBLE", "SET INVISIBLE"):
		a.visibilities = append(a.visibilities, visibility{column, c.sees("SET INVISIBLE")})
	default:
		a.fail(errClause)
	}
}

// seesTableOption knows the options that may go without "=". Storage engines define others, which need it.
func seesTableOption(c *cursor) bool {
	return c.peek(1).is("=") || c.sees("DEFAULT", "CHARACTER SET", "CHAR SET", "CHARSET", "COLLATE", "ENGINE", "COMMENT",
		"AUTO_INCREMENT", "AUTOEXTEND_SIZE", "AVG_ROW_LENGTH", "CHECKSUM", "COMPRESSION", "CONNECTION", "DATA DIRECTORY",
		"DELAY_KEY_WRITE", "ENCRYPTION", "ENGINE_ATTRIBUTE", "INDEX DIRECTORY", "INSERT_METHOD", "KEY_BLOCK_SIZE",
		"MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "PAGE_CHECKSUM", "PARTITION BY", "PASSWORD", "ROW_FORMAT",
		"SECONDARY_ENGINE", "SECONDARY_ENGINE_ATTRIBUTE", "STATS_AUTO_RECALC", "STATS_PERSISTENT", "STATS_SAMPLE_PAGES",
		"STORAGE", "TABLE_CHECKSUM", "TABLESPACE", "TRANSACTIONAL")
}

func (a *alteration) readConversion(c *cursor) {
	a.conversion.charset = optionValue(c)
	if c.accept("COLLATE") {
		a.conversion.collation = optionValue(c)
		if !a.context.MariaDB {
			a.defaults = charsetClause{} // On MySQL this outranks an earlier DEFAULT CHARSET.
		}
	}
}

func (a *alteration) readAdd(c *cursor) {
	c.accept("COLUMN")
	optional := c.accept("IF NOT EXISTS")
	if !c.sees("(") {
		a.readElement(c, optional)
		return
	}
	for _, element := range c.group().list() {
		a.readElement(element, optional)
	}
}

func (a *alteration) readDrop(c *cursor) {
	switch {
	case c.accept("PRIMARY KEY"):
		a.dropsPrimaryKey = true
	case c.accept("INDEX", "KEY", "CONSTRAINT"):
		c.accept("IF EXISTS")
		a.dropsPrimaryKey = a.dropsPrimaryKey || isPrimaryIndex(c.identifier())
	case c.sees("FOREIGN KEY", "CHECK", "PERIOD FOR", "PERIOD IF EXISTS"):
	default:
		c.accept("COLUMN")
		optional := c.accept("IF EXISTS")
		a.drops = append(a.drops, columnDrop{optional: optional, name: c.columnName()})
		c.accept("RESTRICT", "CASCADE")
		a.expectEnd(c)
	}
}

func (a *alteration) readRename(c *cursor) {
	switch {
	case c.sees("INDEX", "KEY"):
	case c.accept("COLUMN"):
		rename := columnRename{optional: c.accept("IF EXISTS"), from: c.columnName()}
		c.accept("TO")
		if rename.to = c.columnName(); rename.to == "" {
			a.fail(errClause)
		}
		a.renames = append(a.renames, rename)
		a.expectEnd(c)
	default:
		c.accept("TO", "AS", "=")
		name := a.context.tableName(c.path())
		a.newName = &name
	}
}

func (a *alteration) expectEnd(c *cursor) {
	if !c.done() && !c.sees("PARTITION BY", "REMOVE PARTITIONING") {
		a.fail(errClause)
	}
}
