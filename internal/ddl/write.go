package ddl

import (
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// write reads DML that was logged as text, as far as it must to know which tables were written.
func (s *statement) write() []Step {
	// MariaDB's ANALYZE runs the statement that it explains.
	if s.accept("ANALYZE") && s.accept("FORMAT =") {
		s.take()
	}
	if s.accept("WITH") {
		s.skipTo("UPDATE", "DELETE", "SELECT")
	}
	switch {
	case s.accept("INSERT", "REPLACE"):
		s.skipAll("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
		return stepsFor(Write, []table.Name{s.tableName()})
	case s.accept("LOAD DATA", "LOAD XML"):
		s.skipTo("INTO")
		s.skipAll("INTO", "TABLE")
		return stepsFor(Write, []table.Name{s.tableName()})
	case s.accept("UPDATE"):
		return stepsFor(Write, s.updatedTables())
	case s.accept("DELETE"):
		return stepsFor(Write, s.deletedTables())
	case s.accept("SELECT", "DO"):
		// The server logs these only when a stored function wrote something.
		return []Step{{Kind: Write}}
	default:
		return nil
	}
}

func (s *statement) updatedTables() []table.Name {
	s.skipAll("LOW_PRIORITY", "IGNORE")
	joined := s.references("SET")
	if len(joined) == 1 || !s.accept("SET") {
		return s.resolve(joined, nil)
	}
	var names []table.Name
	for {
		column := s.path()
		names = append(names, s.resolve(joined, column[:max(len(column)-1, 0)])...)
		s.skipTo(",", "WHERE", "ORDER BY")
		if !s.accept(",") {
			return names
		}
	}
}

func (s *statement) deletedTables() []table.Name {
	s.skipAll("LOW_PRIORITY", "QUICK", "IGNORE")
	if s.context.MariaDB && s.sees("HISTORY FROM") {
		return nil // Only past versions of rows go.
	}
	s.accept("FROM")
	targets := [][]string{s.path()}
	for s.accept(",") {
		targets = append(targets, s.path())
	}
	if !s.accept("FROM", "USING") {
		return []table.Name{s.context.tableName(targets[0])}
	}
	joined := s.references("WHERE")
	var names []table.Name
	for _, target := range targets {
		names = append(names, s.resolve(joined, target)...)
	}
	return names
}

// reference is a table in a join, and what the statement calls it.
type reference struct {
	name  table.Name
	alias string
}

// references reads joined tables up to a keyword. Derived tables cannot be written, and are left out.
func (s *statement) references(end string) []reference {
	var joined []reference
	for expectsTable := true; !s.done() && !s.sees(end); {
		switch {
		case s.accept("FOR JOIN"): // part of an index hint
		case s.accept(",", "JOIN", "STRAIGHT_JOIN"):
			expectsTable = true
		case s.sees("SELECT"): // The parenthesis before a union looked like one around a join.
			s.skipTo(")")
			expectsTable = false
		case !expectsTable, s.sees("( SELECT", "( WITH", "( VALUES", "( TABLE", "LATERAL (", "JSON_TABLE ("):
			s.skip()
			expectsTable = false
		case s.accept("(", "{ OJ"):
		default:
			joined = append(joined, s.reference())
			expectsTable = false
		}
	}
	return joined
}

func (s *statement) reference() reference {
	name := s.tableName()
	if s.accept("PARTITION") {
		s.skip()
	}
	s.accept("AS")
	if s.peek(0).isIdentifier() && !s.sees("SET", "WHERE", "ON", "USING", "JOIN", "STRAIGHT_JOIN", "INNER", "CROSS",
		"LEFT", "RIGHT", "NATURAL", "USE", "FORCE", "IGNORE", "FOR") {
		return reference{name: name, alias: s.identifier()}
	}
	return reference{name: name, alias: name.Table}
}

// resolve gives the joined tables that a qualifier can mean: all of them if it is empty or matches none.
func (s *statement) resolve(joined []reference, qualifier []string) []table.Name {
	meant := slices.DeleteFunc(slices.Clone(joined), func(r reference) bool {
		return len(qualifier) == 0 || !strings.EqualFold(r.alias, qualifier[len(qualifier)-1]) ||
			len(qualifier) == 2 && r.name.Database != s.context.fold(qualifier[0])
	})
	if len(meant) == 0 {
		meant = joined
	}
	names := make([]table.Name, len(meant))
	for i, r := range meant {
		names[i] = r.name
	}
	return names
}
