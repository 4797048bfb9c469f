package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"tap-mysql/internal/fault"
)

type pgTable struct {
	schema, name string
	columns      []pgColumn
	// layout is set if target-pg loads the table.
	layout *loaderLayout
}

type pgColumn struct{ name, dataType string }

func (t *pgTable) String() string { return t.schema + "." + t.name }

func (t *pgTable) column(names ...string) pgColumn {
	for _, name := range names {
		name = clipped(name)
		if at := slices.IndexFunc(t.columns, func(c pgColumn) bool { return c.name == name }); at >= 0 {
			return t.columns[at]
		}
	}
	return pgColumn{}
}

// clipped shortens a name as PostgreSQL does.
func clipped(name string) string { return strings.ToValidUTF8(name[:min(len(name), 63)], "") }

const listColumns = `SELECT n.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod)
	FROM pg_catalog.pg_class c
	JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
	WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
	ORDER BY 1, 2, a.attnum`

// listTables groups the tables of every schema by name.
func (p *postgres) listTables(ctx context.Context) (map[string][]*pgTable, error) {
	tables := map[string][]*pgTable{}
	last := &pgTable{}
	err := p.query(ctx, listColumns, func(cells [][]byte) error {
		if last.schema != string(cells[0]) || last.name != string(cells[1]) {
			last = &pgTable{schema: string(cells[0]), name: string(cells[1])}
			tables[last.name] = append(tables[last.name], last)
		}
		last.columns = append(last.columns, pgColumn{string(cells[2]), string(cells[3])})
		return nil
	})
	return tables, err
}

func (p *postgres) locate(ctx context.Context, streams []*delivery) error {
	tables, err := p.listTables(ctx)
	if err != nil {
		return fmt.Errorf("listing the tables in PostgreSQL: %w", err)
	}
	loaded, err := p.readLayouts(ctx, tables)
	if err != nil {
		return err
	}
	ownSchemas := map[string]bool{}
	for _, d := range streams {
		for _, route := range routes(d.sentAs()) {
			ownSchemas[strings.ToLower(route.schema)] = true
		}
	}
	owners := map[*pgTable]*delivery{}
	for _, d := range streams {
		found := loaded[d.sentAs()]
		if found == nil {
			found = p.candidates(d.sentAs(), tables, ownSchemas)
		}
		switch {
		case len(found) > 1:
			d.problem = fault.Input("both %s and %s could hold it; add ?schema=NAME to the URL in --against", found[0], found[1])
		case len(found) == 1 && owners[found[0]] != nil && owners[found[0]].sentAs() != d.sentAs():
			other := owners[found[0]]
			d.problem = fault.Input("%s and %s share the table %s; load them into different schemas, or change stream_name_format",
				other.sentAs(), d.sentAs(), found[0])
			other.problem = d.problem
		case len(found) == 1:
			owners[found[0]], d.place = d, found[0].String()
			p.tables[d] = matchColumns(d, found[0])
		}
	}
	return nil
}

type route struct{ schema, table string }

// routes gives where a stream goes by its name: under meltanolabs-target-postgres, then pipelinewise-target-postgres.
func routes(stream string) []route {
	parts := strings.Split(stream, "-")
	last := len(parts) - 1
	meltano, pipelinewise := route{table: parts[last]}, route{table: stream}
	if last > 0 {
		at := min(last-1, 1)
		meltano.schema = parts[last-1]
		pipelinewise = route{parts[at], strings.Join(parts[at+1:], "_")}
	}
	pipelinewise.table = lowered(strings.ReplaceAll(pipelinewise.table, ".", "_"))
	return []route{meltano, pipelinewise}
}

// candidates prefers the schema in the URL, else the one in the stream's name. Failing that, the target was
// given a default schema, which may be any that is not named for another stream.
func (p *postgres) candidates(stream string, tables map[string][]*pgTable, ownSchemas map[string]bool) []*pgTable {
	var others []*pgTable
	for _, route := range routes(stream) {
		if p.schema != "" {
			route.schema = p.schema
		}
		for _, t := range tables[clipped(route.table)] {
			if t.layout != nil {
				continue // It holds another stream.
			}
			if strings.EqualFold(t.schema, clipped(route.schema)) {
				return []*pgTable{t}
			}
			if p.schema == "" && !ownSchemas[strings.ToLower(t.schema)] && !slices.Contains(others, t) {
				others = append(others, t)
			}
		}
	}
	return others
}

// match pairs a stream with its table.
type match struct {
	table *pgTable
	// columns follows the stream's columns. One that the table lacks has no name.
	columns []pgColumn
}

func matchColumns(d *delivery, t *pgTable) *match {
	m := &match{table: t}
	pipelinewise := t.isPipelinewise()
	for i := range d.columns {
		c := &d.columns[i]
		found := t.column(c.name, lowered(c.name), abbreviated(c.name))
		c.habits = habitsOf(found.dataType, pipelinewise)
		if d.member.IsSet() && c.kind == textKind && strings.HasPrefix(found.dataType, "numeric") && !slices.Contains(d.key, i) {
			// A decimal as a string, whose column has the largest scale of any member.
			c.habits |= parsesText
		}
		if t.layout != nil {
			found, c.habits = t.loadedColumn(c, slices.Contains(d.key, i))
		}
		switch {
		case found.name == "" && slices.Contains(d.key, i):
			d.problem = fault.Input("the table %s has no key column %q; if it is another table of that name, add ?schema=NAME to the URL in --against", t, c.name)
		case found.name == "":
			d.notes = append(d.notes, fmt.Sprintf("%s has no column %q, so it counts as NULL", t, c.name))
		}
		m.columns = append(m.columns, found)
	}
	return m
}

// abbreviated gives pipelinewise-target-postgres's name for a column of 63 characters or more: its initials.
func abbreviated(name string) string {
	letters := []rune(name)
	if len(letters) < 63 {
		return name
	}
	var initials []rune
	for i, r := range letters {
		startsWord := i == 0 || letters[i-1] == '_'
		if startsWord || r != '_' && (r < 'a' || r > 'z') {
			initials = append(initials, unicode.ToLower(r))
		}
	}
	if len(initials) < 2 {
		return strings.ToLower(string(letters[:3]))
	}
	return string(initials)
}

// isPipelinewise holds unless the table has a column that only meltanolabs-target-postgres makes. A table of
// numbers and JSON has none that only pipelinewise's makes.
func (t *pgTable) isPipelinewise() bool {
	return !slices.ContainsFunc(t.columns, func(c pgColumn) bool {
		return c.name == "_sdc_table_version" || c.name == "_sdc_received_at" ||
			c.dataType == "text" || strings.HasPrefix(c.dataType, "character varying(")
	})
}

// lowered is Python's lower case, which differs from Go's for İ and a final Σ.
func lowered(name string) string { return cases.Lower(language.Und).String(name) }

func habitsOf(dataType string, pipelinewise bool) habits {
	switch {
	case !pipelinewise:
		return replacesNUL
	case dataType == "double precision":
		return roundsNumbers
	case dataType == "jsonb":
		return roundsFractions | dropsEmptyText | parsesText
	default:
		return dropsEmptyText | escapesControls
	}
}
