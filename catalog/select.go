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

// Select gives the streams that the select setting chooses among the tables of the databases. It lists the
// tables' names, and reads columns only to check the patterns that spell one out.
func Select(ctx context.Context, conn *source.Conn, databases, selection []string, rules Rules) ([]spec.Stream, error) {
	listed, err := conn.ListTables(ctx, databases)
	if err != nil {
		return nil, err
	}
	all := parsePatterns(selection).exclusionsFirst()
	candidates, names := make([]*candidate, len(listed)), make([]table.Name, len(listed))
	for i, t := range listed {
		candidates[i], names[i] = &candidate{table: t.Name, isView: t.IsView}, t.Name
	}
	warnOfEmptyDatabases(ctx, conn, databases, names, rules)

	var wishes []wish
	var unselected []table.Name
	isHelper, index, takesAll := helperTest(names), all.indexByStream(), !all.include()
	for _, c := range candidates {
		c.names = rules.aliasesOf(c.table)
		c.gather(all, index, takesAll, isHelper(c.table))
		if c.isSelected {
			wishes = append(wishes, c.wish())
		} else {
			unselected = append(unselected, c.table)
		}
	}
	if err := checkStreamNames(all, candidates, rules); err != nil {
		return nil, err
	}
	if err := checkColumnNames(ctx, conn, candidates, rules); err != nil {
		return nil, err
	}
	// A table that has gone is still owed its last changes, and a word.
	for _, name := range rules.departedTables(databases, names) {
		c := &candidate{table: name, names: rules.aliasesOf(name)}
		if c.gather(all, index, takesAll, false); c.isSelected {
			wishes = append(wishes, c.wish())
		}
	}
	if len(wishes) == 0 && !takesAll {
		slog.Warn("config: select matches no table, so nothing is synced; streams are named <database>-<table>, and --discover lists them")
	}
	return rules.resolve(wishes, unselected)
}

func (c *candidate) wish() wish {
	return wish{id: c.names.id, table: c.table, choose: c.patterns.choose, excluded: c.patterns.excluded()}
}

// gather finds the candidate's patterns. The working table of a schema change must be asked for by name.
func (c *candidate) gather(all patterns, index globIndex, takesAll, isHelper bool) {
	if takesAll && !c.isView && !isHelper {
		c.patterns = patterns{parsePattern("*")}
	}
	for _, at := range index.matching(c.names) {
		if p := all[at]; p.excludes || !isHelper || isLiteral(p.stream) {
			c.patterns = append(c.patterns, p)
		}
	}
	c.isSelected = c.patterns.selectStream()
}
