package catalog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"tap-mysql/internal/fault"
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
}

// Select gives the streams that the select setting chooses among the tables of the databases. It lists the
// tables' names, and reads columns only to check the patterns that spell one out.
func Select(ctx context.Context, conn *source.Conn, databases, selection []string, rules Rules) ([]spec.Stream, error) {
	listed, err := conn.ListTables(ctx, databases)
	if err != nil {
		return nil, err
	}
	var all patterns
	for _, text := range selection {
		all = append(all, parsePattern(text))
	}
	candidates, names := make([]*candidate, len(listed)), make([]table.Name, len(listed))
	for i, t := range listed {
		candidates[i], names[i] = &candidate{table: t.Name, isView: t.IsView}, t.Name
	}
	warnOfEmptyDatabases(ctx, conn, databases, names)

	var wishes []wish
	var unselected []table.Name
	isHelper := helperTest(names)
	for _, c := range candidates {
		c.names = rules.aliasesOf(c.table)
		c.gather(all, isHelper(c.table))
		if c.patterns.selectStream() {
			wishes = append(wishes, wish{id: c.names.id, table: c.table, choose: c.patterns.choose, excluded: c.patterns.excluded()})
		} else {
			unselected = append(unselected, c.table)
		}
	}
	if err := checkStreamNames(all, candidates); err != nil {
		return nil, err
	}
	if err := checkColumnNames(ctx, conn, candidates); err != nil {
		return nil, err
	}
	if len(wishes) == 0 && all.include() {
		slog.Warn("config: select matches no table, so nothing is synced; streams are named <database>-<table>, and --discover lists them")
	}
	return rules.resolve(wishes, unselected)
}

// gather finds the candidate's patterns. The working table of a schema change must be asked for by name.
func (c *candidate) gather(all patterns, isHelper bool) {
	if !all.include() && !c.isView && !isHelper {
		c.patterns = patterns{parsePattern("*")}
	}
	for _, p := range all {
		if c.names.match(p.stream) && (p.excludes || !isHelper || isLiteral(p.stream)) {
			c.patterns = append(c.patterns, p)
		}
	}
}

// checkStreamNames refuses a pattern that matches nothing when a near name would change what is sent. Any
// other may be for a table that is gone or yet to come, which must not stop the rest.
func checkStreamNames(all patterns, candidates []*candidate) error {
	for _, p := range all {
		if slices.ContainsFunc(candidates, func(c *candidate) bool { return c.names.match(p.stream) }) {
			continue
		}
		var affected []aliases
		for _, c := range candidates {
			if c.patterns.selectStream() == p.excludes {
				affected = append(affected, c.names)
			}
		}
		// The second try finds "shop.orders" written for "shop-orders".
		if nearest := cmp.Or(nearestStream(p.stream, affected), nearestStream(p.stream+"-"+p.column, affected)); nearest != "" {
			return fault.Input("config: %q in select matches no stream; did you mean %q? If its table is gone, remove it", p.text, nearest)
		}
		slog.Warn(fmt.Sprintf("config: %q in select matches no stream and has no effect", p.text))
	}
	return nil
}

// checkColumnNames does the same for columns, where a mistyped exclusion would let data out.
func checkColumnNames(ctx context.Context, conn *source.Conn, candidates []*candidate) error {
	var names []table.Name
	var spelled patterns
	scope := map[pattern][]*candidate{}
	for _, c := range candidates {
		for _, p := range c.patterns {
			if !isLiteral(p.column) || !c.patterns.selectStream() {
				continue
			}
			if scope[p] == nil {
				spelled = append(spelled, p)
			}
			scope[p] = append(scope[p], c)
			if len(names) == 0 || names[len(names)-1] != c.table {
				names = append(names, c.table)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	tables, err := conn.Describe(ctx, names)
	if err != nil {
		return fmt.Errorf("cannot read the columns that select names: %w", err)
	}
	for _, p := range spelled {
		warnOfExcludedKeys(p, scope[p], tables)
		if err := checkColumnName(p, scope[p], tables); err != nil {
			return err
		}
	}
	return nil
}

func warnOfExcludedKeys(p pattern, scope []*candidate, tables map[table.Name]*table.Table) {
	for _, c := range scope {
		if described := tables[c.table]; p.excludes && described != nil {
			if key := described.Key(); key != nil && slices.ContainsFunc(key.Columns, p.matchesColumn) {
				slog.Warn(fmt.Sprintf("config: %q in select has no effect on %s, because a key column is always sent", p.text, c.names.name))
			}
		}
	}
}

func checkColumnName(p pattern, scope []*candidate, tables map[table.Name]*table.Table) error {
	var affected []string
	for _, c := range scope {
		described := tables[c.table]
		if described == nil {
			continue
		}
		if described.Find(p.column) >= 0 {
			return nil
		}
		for _, column := range described.Columns {
			// A column that another pattern names is sent on purpose.
			if choice := c.patterns.choose(column.Name); p.excludes && choice == spec.Implied || !p.excludes && choice == spec.Deselected {
				affected = append(affected, column.Name)
			}
		}
	}
	if nearest := mistypedFrom(p.column, affected); nearest != "" {
		return fault.Input("config: %q in select matches no column; did you mean %q? If the column is gone, remove it", p.text, nearest)
	}
	slog.Warn(fmt.Sprintf("config: %q in select matches no column and has no effect", p.text))
	return nil
}
