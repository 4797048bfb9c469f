package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// These errors quote nothing, because a statement can hold secrets.
var (
	errClause  = errors.New("the statement has a clause that is not understood")
	errColumn  = errors.New("the statement has a column definition that is not understood")
	errCharset = errors.New("the statement's text is not valid in its character set")
	errQuery   = errors.New("the table takes its columns from a query")
)

// edits is what a CREATE TABLE or an ALTER TABLE asks for. A CREATE TABLE edits a table that has no columns.
type edits struct {
	context *Context
	// err says why the edits are incomplete.
	err error

	columns []columnEdit
	drops   []columnDrop
	renames []columnRename
	// newDefaults and visibilities come from ALTER COLUMN.
	newDefaults  []newDefault
	visibilities []visibility
	// required are the columns that a new primary key or period makes NOT NULL.
	required []string
	// documents are the columns that a new CHECK makes JSON on MariaDB.
	documents []string
	// defaults is the table's new default; conversion is the target of CONVERT TO.
	defaults, conversion charsetClause
	// engine is in lower case, and empty if none is named.
	engine string
	// rowEnd is the RowEnd of a system-versioned table that is being created.
	rowEnd string

	addsUniqueKey, addsPrimaryKey, dropsPrimaryKey bool
	// addsRule is true for a CHECK or a partitioning, which old rows may break.
	addsRule bool
	// ignoresErrors is true for ALTER IGNORE.
	ignoresErrors bool
	// algorithm is what ALGORITHM asks for, and needsCopy is true for a clause that the server may not make in place.
	algorithm string
	needsCopy bool
}

// columnEdit adds a column or defines one anew.
type columnEdit struct {
	declaration
	// replaces is the column's old name, and empty for a new column.
	replaces string
	// optional is true for IF EXISTS and IF NOT EXISTS.
	optional bool
	first    bool
	after    string
}

type columnDrop struct {
	name     string
	optional bool
}

type columnRename struct {
	from, to string
	optional bool
}

type newDefault struct {
	column string
	// fills is false if the default is dropped, or is NULL.
	fills bool
}

type visibility struct {
	column    string
	invisible bool
}

// givesDefault reports whether any clause gives the column a default that is not NULL. MariaDB lets one clause set
// the default of a column that another adds.
func (e *edits) givesDefault(column string) bool {
	return slices.ContainsFunc(e.newDefaults, func(n newDefault) bool { return n.fills && table.SameName(n.column, column) }) ||
		slices.ContainsFunc(e.columns, func(c columnEdit) bool { return c.fills && table.SameName(c.column.Name, column) })
}

func (e *edits) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// touchesColumns reports whether the edits can change a definition.
func (e *edits) touchesColumns() bool {
	return len(e.columns)+len(e.drops)+len(e.renames)+len(e.visibilities)+len(e.required)+len(e.documents) > 0 ||
		e.defaults != charsetClause{} || e.conversion != charsetClause{}
}

// readElement reads one item between the parentheses of CREATE TABLE, or after ADD.
func (e *edits) readElement(c *cursor, optional bool) {
	if c.accept("CONSTRAINT") {
		c.skipTo("PRIMARY", "UNIQUE", "FOREIGN", "CHECK")
	}
	switch {
	case c.accept("PRIMARY KEY"):
		e.addsPrimaryKey, e.addsUniqueKey = true, true
		e.readRequired(c)
	case c.accept("PERIOD FOR", "PERIOD IF NOT EXISTS"):
		isSystemTime := c.sees("SYSTEM_TIME")
		if e.readRequired(c); isSystemTime && len(e.required) > 0 {
			e.rowEnd = e.required[len(e.required)-1]
		}
	case c.sees("UNIQUE"):
		// MariaDB keeps a unique key on long values in a hidden column.
		e.addsUniqueKey, e.needsCopy = true, e.needsCopy || e.context.MariaDB || indexesExpression(c)
	case c.accept("CHECK"):
		e.addsRule = true
		e.noteDocument(checkedAsJSON(c.group()))
	case c.sees("INDEX", "KEY"):
		e.needsCopy = e.needsCopy || indexesExpression(c)
	case c.sees("FULLTEXT", "SPATIAL", "FOREIGN"), e.context.MariaDB && seesVectorIndex(c):
		e.needsCopy = true
	default:
		e.readColumn(c, columnEdit{optional: optional})
	}
}

// indexesExpression reports whether an index has a part that MySQL keeps in a hidden virtual column.
func indexesExpression(index *cursor) bool {
	parts := *index
	parts.skipTo("(")
	return slices.ContainsFunc(parts.group().list(), func(part *cursor) bool { return part.sees("(") })
}

// seesVectorIndex tells MariaDB's VECTOR INDEX from a column that is called vector.
func seesVectorIndex(c *cursor) bool { return c.sees("VECTOR INDEX", "VECTOR KEY", "VECTOR (") }

func (e *edits) readRequired(c *cursor) {
	c.skipTo("(")
	for _, part := range c.group().list() {
		if name := part.identifier(); !part.sees("WITHOUT OVERLAPS") {
			e.required = append(e.required, name)
		}
	}
}

// readColumn reads a column's name, definition and place.
func (e *edits) readColumn(c *cursor, edit columnEdit) {
	name := c.columnName()
	// PARTITION BY follows the last clause with no comma.
	definition := c.takeTo("PARTITION BY", "REMOVE PARTITIONING")
	e.addsRule = e.addsRule || !c.done()
	edit.first, edit.after = cutPlace(definition)
	var err error
	if edit.declaration, err = declare(name, definition, e.context); err != nil {
		e.fail(err)
		return
	}
	e.addsPrimaryKey = e.addsPrimaryKey || edit.primary
	e.addsUniqueKey = e.addsUniqueKey || edit.primary || edit.unique
	e.addsRule = e.addsRule || edit.checked
	e.needsCopy = e.needsCopy || edit.refers
	e.noteDocument(edit.document)
	e.columns = append(e.columns, edit)
}

func (e *edits) noteDocument(column string) {
	if column != "" && e.context.MariaDB {
		e.documents = append(e.documents, column)
	}
}

// checkedAsJSON gives c if a CHECK's condition is json_valid(c), and else "".
func checkedAsJSON(condition *cursor) string {
	if !condition.accept("JSON_VALID") {
		return ""
	}
	argument := condition.group()
	if column := argument.columnName(); argument.done() && condition.done() {
		return column
	}
	return ""
}

// cutPlace takes FIRST or AFTER off the end of a column's definition.
func cutPlace(c *cursor) (first bool, after string) {
	switch n := len(c.ahead); {
	case n > 2 && c.ahead[n-2].is("AFTER") && c.ahead[n-1].isIdentifier():
		after, c.ahead = c.ahead[n-1].value(), c.ahead[:n-2]
	case n > 1 && c.ahead[n-1].is("FIRST"):
		first, c.ahead = true, c.ahead[:n-1]
	}
	return first, after
}

// readOptions reads table options, of which only the character set and the collation bear on columns.
func (e *edits) readOptions(c *cursor) {
	for !c.done() {
		switch {
		case c.accept("CHARACTER SET", "CHAR SET", "CHARSET"):
			e.defaults.charset = optionValue(c)
			if !e.context.MariaDB && e.context.version() < 80000 {
				e.defaults.collation = "" // MySQL 5.7 forgets a COLLATE that came first.
			}
		case c.accept("COLLATE"):
			e.defaults.collation = optionValue(c)
		case c.accept("ENGINE"):
			e.engine = optionValue(c)
		case c.sees("SELECT", "( SELECT", "( WITH", "( (", "VALUES ROW", "TABLE"), c.sees("VALUES (") && !e.addsRule:
			e.fail(errQuery)
			return
		case c.accept("WITH SYSTEM VERSIONING"):
			e.rowEnd = cmp.Or(e.rowEnd, table.HiddenRowEnd)
		case c.accept("PARTITION BY"):
			e.addsRule = true
		case c.accept("REMOVE PARTITIONING", "ENCRYPTION", "TABLESPACE"):
			e.needsCopy = true
		default:
			c.skip()
		}
	}
}

func optionValue(c *cursor) string {
	c.accept("=")
	return strings.ToLower(c.take().value())
}

func isPrimaryIndex(name string) bool { return table.SameName(name, table.PrimaryIndex) }
