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

// checkStreamNames refuses a pattern of select that has never matched, when a near name would change what is
// sent. Any other may be for a table that is gone or yet to come, which must not stop the rest.
func checkStreamNames(all patterns, candidates []*candidate, rules Rules) error {
	var selected, unselected []aliases
	for _, c := range candidates {
		if c.isSelected {
			selected = append(selected, c.names)
		} else {
			unselected = append(unselected, c.names)
		}
	}
	index := all.indexByStream()
	matches := index.matchedBy(slices.Concat(selected, unselected))
	if !slices.Contains(matches, false) {
		return nil
	}
	isGone, options := index.matchedBy(rules.pastStreams()), rules.newResolver()
	var search typoSearch
	for at, p := range all {
		if matches[at] {
			continue
		}
		affected := unselected
		if p.excludes {
			affected = selected
		}
		if isGone[at] {
			slog.Warn(fmt.Sprintf("config: %q in select has no effect, because %s", p.text, tableIsGone))
			continue
		}
		if search.affords(len(affected)) {
			// The second try finds "shop.orders" written for "shop-orders".
			if nearest := cmp.Or(nearestStream(p.stream, affected), nearestStream(p.stream+"-"+p.column, affected)); nearest != "" {
				return fault.Input("config: %.200q in select matches no stream; did you mean %q? If its table is gone, remove it", p.text, nearest)
			}
		}
		if !p.excludes && isLiteral(p.stream) && options.optionsOf(aliases{p.stream, p.stream}).OnMissingTable == spec.Fail {
			return fault.Input("config: %.200q in select matches no table, and on_missing_table is fail; "+
				"create the table or grant SELECT on it, or remove the entry", p.text)
		}
		if search.Admit() {
			slog.Warn(fmt.Sprintf("config: %.200q in select matches no stream and has no effect", p.text))
		}
	}
	search.close("patterns in select match no stream")
	return nil
}

// checkColumnNames does the same for columns, where a mistyped exclusion would let data out.
func checkColumnNames(ctx context.Context, conn *source.Conn, candidates []*candidate, rules Rules) error {
	var names []table.Name
	var spelled patterns
	scope := map[*pattern][]*candidate{}
	for _, c := range candidates {
		for _, p := range c.patterns {
			if !c.isSelected || !isLiteral(p.column) {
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
	var unmatched patterns
	for _, p := range spelled.exclusionsFirst() {
		warnOfExcludedKeys(p, scope[p], tables)
		if !rules.findColumn(p, scope[p], tables) {
			unmatched = append(unmatched, p)
		}
	}
	return rules.checkUnmatchedColumns(unmatched, scope, tables)
}

func warnOfExcludedKeys(p *pattern, scope []*candidate, tables map[table.Name]*table.Table) {
	for _, c := range scope {
		if described := tables[c.table]; p.excludes && described != nil {
			if key := described.Key(); key != nil && slices.ContainsFunc(key.Columns, p.matchesColumn) {
				slog.Warn(fmt.Sprintf("config: %q in select has no effect on %s, because a key column is always sent", p.text, c.names.name))
			}
		}
	}
}

// findColumn reports whether a table has the pattern's column. The history is to keep it from now on, since it
// may be dropped during this very run.
func (r Rules) findColumn(p *pattern, scope []*candidate, tables map[table.Name]*table.Table) (found bool) {
	for _, c := range scope {
		if described := tables[c.table]; described != nil && described.Find(p.column) >= 0 {
			if found = true; r.history != nil {
				r.history.KeepKnown(c.names.name, p.column)
			}
		}
	}
	return found
}

func (r Rules) checkUnmatchedColumns(unmatched patterns, scope map[*pattern][]*candidate, tables map[table.Name]*table.Table) error {
	if len(unmatched) == 0 {
		return nil
	}
	isGone := r.recallColumns(unmatched)
	var search typoSearch
	columns := map[*candidate]map[spec.Choice][]string{}
	for at, p := range unmatched {
		if isGone[at] {
			slog.Warn(fmt.Sprintf("config: %q in select matches no column, because the one that it named in earlier runs "+
				"is gone or renamed; remove it, or write the new name", p.text))
			continue
		}
		// A column that another pattern names is sent on purpose.
		choice := spec.Deselected
		if p.excludes {
			choice = spec.Implied
		}
		var affected []string
		for _, c := range scope[p] {
			if columns[c] == nil {
				columns[c] = c.columnsByChoice(tables[c.table])
			}
			affected = append(affected, columns[c][choice]...)
		}
		if search.affords(len(affected)) {
			if nearest := mistypedFrom(p.column, affected); nearest != "" {
				return fault.Input("config: %q in select matches no column; did you mean %q? If the column is gone, remove it", p.text, nearest)
			}
		}
		if search.Admit() {
			slog.Warn(fmt.Sprintf("config: %.200q in select matches no column and has no effect", p.text))
		}
	}
	search.close("patterns in select match no column")
	return nil
}

// recallColumns says of each pattern whether a stream once had its column, and has the history keep that.
func (r Rules) recallColumns(ps patterns) []bool {
	recalled, index := make([]bool, len(ps)), ps.indexByStream()
	for _, stream := range r.pastStreams() {
		places := index.matching(stream)
		if len(places) == 0 {
			continue
		}
		known := r.history.KnownColumns(stream.name)
		for _, at := range places {
			if table.HasName(known, ps[at].column) {
				recalled[at] = true
				r.history.KeepKnown(stream.name, ps[at].column)
			}
		}
	}
	return recalled
}

func (c *candidate) columnsByChoice(described *table.Table) map[spec.Choice][]string {
	columns := map[spec.Choice][]string{}
	if described != nil {
		for _, column := range described.Columns {
			choice := c.patterns.choose(column.Name)
			columns[choice] = append(columns[choice], column.Name)
		}
	}
	return columns
}
