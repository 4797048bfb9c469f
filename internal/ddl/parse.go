package ddl

import (
	"slices"

	"tap-mysql/internal/table"
)

// Parse gives the steps of one logged statement, and none if it touches no table's columns or rows.
//
// The server has accepted the statement, so its first words and the names after them are enough to tell which
// tables it touches. Only column definitions need a grammar, and go to Vitess.
func Parse(text []byte, c Context) []Step {
	text, decoded := toUTF8(text, c.ClientCharset)
	s := statement{cursor: cursor{lexer: &lexer{text: text, context: &c}}, context: &c, garbled: !decoded}
	return slices.DeleteFunc(s.steps(), func(step Step) bool {
		return step.Table == table.Name{} && step.Kind != Write
	})
}

// MayRebuild reports whether a statement that is still running alters, optimizes or repairs the table. Its sql_mode cannot be
// seen, so double quotes are taken to hold a name, which is all that they can hold where the table is named.
func MayRebuild(text string, c Context, name table.Name) bool {
	c.SQLMode |= modeANSIQuotes
	return slices.ContainsFunc(Parse([]byte(text), c), func(step Step) bool {
		return step.Table == name && (step.Kind == Reindex || step.Kind == Alter || step.Kind == Unreadable)
	})
}

// statement is a statement being read.
type statement struct {
	cursor
	context *Context
	// garbled is true if the text could not be turned into UTF-8, so that names and labels may be wrong.
	garbled bool
}

func (s *statement) steps() []Step {
	if s.accept("SET STATEMENT") {
		s.skipTo("FOR")
		s.take()
	}
	switch {
	case s.accept("CREATE"):
		return s.create()
	case s.accept("ALTER"):
		return s.alter()
	case s.accept("DROP"):
		return s.drop()
	case s.accept("RENAME TABLE", "RENAME TABLES"):
		return s.rename()
	case s.accept("TRUNCATE TABLE", "TRUNCATE"):
		return []Step{{Kind: Truncate, Table: s.tableName()}}
	case s.accept("OPTIMIZE", "REPAIR"):
		s.accept("NO_WRITE_TO_BINLOG", "LOCAL")
		if !s.accept("TABLE", "TABLES") {
			return nil
		}
		steps := stepsFor(Reindex, s.tableNames())
		for i := range steps {
			steps[i].edits = &edits{context: s.context}
		}
		return steps
	default:
		return s.write()
	}
}

func (s *statement) create() []Step {
	replaces := s.accept("OR REPLACE")
	if s.accept("DEFINER") {
		s.skipTo("TRIGGER", "VIEW", "PROCEDURE", "FUNCTION", "EVENT", "PACKAGE")
	}
	s.accept("ONLINE", "OFFLINE")
	switch {
	case s.accept("TABLE"):
		return s.createTable(replaces)
	case s.accept("TRIGGER"):
		return s.createTrigger()
	case s.sees("INDEX", "UNIQUE", "FULLTEXT", "SPATIAL INDEX", "VECTOR INDEX"):
		return s.createIndex()
	case replaces && s.accept("DATABASE", "SCHEMA"):
		return s.dropDatabase()
	default:
		return nil
	}
}

func (s *statement) createIndex() []Step {
	e := &edits{context: s.context, addsUniqueKey: s.sees("UNIQUE")}
	isPlain := s.sees("INDEX") || e.addsUniqueKey && !s.context.MariaDB
	name := s.tableAfterOn()
	e.needsCopy = !isPlain || indexesExpression(s.takeTo("ALGORITHM"))
	s.readAlgorithm(e)
	return []Step{{Kind: Reindex, Table: name, AddsUniqueKey: e.addsUniqueKey, edits: e}}
}

func (s *statement) readAlgorithm(e *edits) {
	if s.skipTo("ALGORITHM") {
		s.take()
		e.algorithm = optionValue(&s.cursor)
	}
}

func (s *statement) createTrigger() []Step {
	s.accept("IF NOT EXISTS")
	name := s.path()
	if len(name) == 0 {
		return nil
	}
	if len(name) == 2 {
		// A trigger and its table share a database.
		s.context.Database = name[0]
	}
	return []Step{{Kind: CreateTrigger, Name: name[len(name)-1], Table: s.tableAfterOn()}}
}

func (s *statement) drop() []Step {
	switch {
	case s.accept("TABLE", "TABLES"):
		s.accept("IF EXISTS")
		return stepsFor(Drop, s.tableNames())
	case s.accept("DATABASE", "SCHEMA"):
		s.accept("IF EXISTS")
		return s.dropDatabase()
	case s.accept("INDEX"):
		s.accept("IF EXISTS")
		e := &edits{context: s.context, dropsPrimaryKey: isPrimaryIndex(s.identifier())}
		name := s.tableAfterOn()
		s.readAlgorithm(e)
		return []Step{{Kind: Reindex, Table: name, ChangesPrimaryKey: e.dropsPrimaryKey, edits: e}}
	default:
		return nil
	}
}

func (s *statement) dropDatabase() []Step {
	return []Step{{Kind: DropDatabase, Table: table.Name{Database: s.context.fold(s.identifier())}}}
}

func (s *statement) rename() []Step {
	s.accept("IF EXISTS")
	var steps []Step
	for _, pair := range s.list() {
		from := s.context.tableName(pair.path())
		pair.skipTo("TO")
		pair.take()
		steps = append(steps, renameStep(from, s.context.tableName(pair.path())))
	}
	return steps
}

func renameStep(from, to table.Name) Step {
	switch to {
	case table.Name{}:
		return Step{Kind: Unreadable, Table: from}
	case from:
		return Step{Kind: Reindex, Table: from}
	default:
		return Step{Kind: Rename, Table: from, Other: to}
	}
}

func (s *statement) tableName() table.Name { return s.context.tableName(s.path()) }

func (s *statement) tableNames() []table.Name {
	names := []table.Name{s.tableName()}
	for s.accept(",") {
		names = append(names, s.tableName())
	}
	return names
}

func (s *statement) tableAfterOn() table.Name {
	s.skipTo("ON")
	s.take()
	return s.tableName()
}

// stepsFor gives one step for each distinct name.
func stepsFor(kind Kind, names []table.Name) []Step {
	var steps []Step
	seen := map[table.Name]bool{{}: true}
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			steps = append(steps, Step{Kind: kind, Table: name})
		}
	}
	return steps
}
