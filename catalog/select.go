package catalog

import (
	"context"
	"log/slog"

	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// candidate is a table or view with the patterns that apply to it.
type candidate struct {
	table    table.Name
	isView   bool
	names    aliases
	patterns patterns
	// isSelected is what the patterns come to.
	isSelected bool
}

// selector applies the select setting to the tables of filter_dbs.
type selector struct {
	rules     Rules
	databases databaseFilter
	all       patterns
	index     globIndex
	// takesAll is true if the patterns only exclude.
	takesAll bool
}

// Select gives the streams that the select setting chooses among the tables of the databases, which may be globs. It lists
// the tables' names, and reads columns only to check the patterns that spell one out.
func Select(ctx context.Context, conn *source.Conn, databases, selection []string, rules Rules) ([]spec.Stream, error) {
	s, err := newSelector(ctx, conn, databases, selection, rules)
	if err != nil {
		return nil, err
	}
	candidates, err := s.judgeAll(ctx, conn, nil)
	if err != nil {
		return nil, err
	}
	wishes, unselected := sortOut(candidates)
	if len(wishes) == 0 && !s.takesAll {
		slog.Warn(selectsNothing)
	}
	return rules.newResolver().resolve(wishes, unselected)
}

const selectsNothing = "config: select matches no table, so nothing is synced; streams are named <database>-<table>, and --discover lists them"

func newSelector(ctx context.Context, conn *source.Conn, databases, selection []string, rules Rules) (*selector, error) {
	filter, err := newDatabaseFilter(ctx, conn, databases, rules)
	all := parsePatterns(selection).exclusionsFirst()
	return &selector{rules: rules, databases: filter, all: all, index: all.indexByStream(), takesAll: !all.include()}, err
}

func (s *selector) list(ctx context.Context, conn *source.Conn) ([]source.Listed, error) {
	databases, err := s.databases.expand(ctx, conn)
	if err != nil {
		return nil, err
	}
	return conn.ListTables(ctx, databases)
}

// judgeAll judges every table that there is, and checks the patterns against them. It adds the selected tables that have been
// synced and are gone, since they are still owed their last changes, and a word. The working tables of a schema change stay
// out if their own table exists, or is among the former ones.
func (s *selector) judgeAll(ctx context.Context, conn *source.Conn, former []table.Name) ([]*candidate, error) {
	listed, err := s.list(ctx, conn)
	if err != nil {
		return nil, err
	}
	names := make([]table.Name, len(listed))
	for i, t := range listed {
		names[i] = t.Name
	}
	warnOfEmptyDatabases(ctx, conn, s.databases.expectsTablesIn(names), names, s.rules)

	candidates, isHelper := make([]*candidate, 0, len(listed)), helperTest(append(former, names...))
	for _, t := range listed {
		candidates = append(candidates, s.judge(t, isHelper(t.Name)))
	}
	if err := checkStreamNames(s.all, candidates, s.rules); err != nil {
		return nil, err
	}
	if err := checkColumnNames(ctx, conn, candidates, s.rules); err != nil {
		return nil, err
	}
	for _, name := range s.rules.departedTables(s.databases, names) {
		if c := s.judge(source.Listed{Name: name}, false); c.isSelected {
			candidates = append(candidates, c)
		}
	}
	return candidates, nil
}

// judge finds a table's patterns. The working table of a schema change must be asked for by name.
func (s *selector) judge(t source.Listed, isHelper bool) *candidate {
	c := &candidate{table: t.Name, isView: t.IsView, names: s.rules.aliasesOf(t.Name)}
	if s.takesAll && !c.isView && !isHelper {
		c.patterns = patterns{parsePattern("*")}
	}
	for _, at := range s.index.matching(c.names) {
		if p := s.all[at]; p.excludes || !isHelper || isLiteral(p.stream) {
			c.patterns = append(c.patterns, p)
		}
	}
	c.isSelected = c.patterns.selectStream()
	return c
}

func sortOut(candidates []*candidate) (wishes []wish, unselected []table.Name) {
	for _, c := range candidates {
		if c.isSelected {
			wishes = append(wishes, c.wish())
		} else {
			unselected = append(unselected, c.table)
		}
	}
	return wishes, unselected
}

func (c *candidate) wish() wish {
	return wish{id: c.names.id, table: c.table, choose: c.patterns.choose, excluded: c.patterns.excluded()}
}
