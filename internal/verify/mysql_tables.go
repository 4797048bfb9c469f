package verify

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

type mysqlTable struct {
	name table.Name
	// columns and types are side by side.
	columns, types []string
}

// mysqlMatch pairs a stream with its table.
type mysqlMatch struct {
	table *mysqlTable
	// columns follows the stream's columns.
	columns []mysqlColumn
}

// findName gives the place of a name, or -1. Targets bring names into snake case each in their own way, so failing
// the name itself, it takes the only one with the same letters and digits.
func findName(names []string, wanted string) int {
	outline := func(name string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return unicode.ToLower(r)
			}
			return -1
		}, name)
	}
	if at := slices.Index(names, wanted); at >= 0 {
		return at
	}
	for _, form := range []func(string) string{strings.ToLower, outline} {
		isAlike := func(name string) bool { return form(name) == form(wanted) && form(name) != "" }
		if at := slices.IndexFunc(names, isAlike); at >= 0 && !slices.ContainsFunc(names[at+1:], isAlike) {
			return at
		}
	}
	return -1
}

// listing is the tables of one database.
type listing struct {
	names  []string
	tables []*mysqlTable
}

func (m *mysqlServer) list(ctx context.Context, database string) (*listing, error) {
	l, byName := &listing{}, map[string]*mysqlTable{}
	question := "SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = " + source.Literal(database)
	return l, m.query(ctx, question, func(cells []sql.RawBytes) error {
		name := string(cells[0])
		t := byName[name]
		if t == nil {
			t = &mysqlTable{name: table.Name{Database: database, Table: name}}
			byName[name], l.names, l.tables = t, append(l.names, name), append(l.tables, t)
		}
		t.columns, t.types = append(t.columns, string(cells[1])), append(t.types, strings.ToLower(string(cells[2])))
		return nil
	})
}

// findTable looks in the URL's database, else in the one that the stream's name gives. It gives nil if there is no such table.
func (m *mysqlServer) findTable(ctx context.Context, stream string, listings map[string]*listing) (*mysqlTable, error) {
	byName, database := routes(stream)[0], m.database
	if database == "" {
		if database = byName.schema; database == "" {
			return nil, fault.Input("the stream's name %s gives no database; end the URL in --against with the one that holds it", stream)
		}
	}
	if listings[database] == nil {
		l, err := m.list(ctx, database)
		if err != nil {
			return nil, fmt.Errorf("listing the tables of the destination: %w", err)
		}
		listings[database] = l
	}
	_, withoutDatabase, _ := strings.Cut(stream, "-")
	for _, name := range []string{stream, withoutDatabase, byName.table} {
		if at := findName(listings[database].names, name); at >= 0 {
			return listings[database].tables[at], nil
		}
	}
	return nil, nil //nolint:nilnil // The report says that the destination is missing.
}

func (m *mysqlServer) locate(ctx context.Context, streams []*delivery) error {
	isSource, err := m.isSourceServer(ctx)
	if err != nil {
		return err
	}
	listings, owners := map[string]*listing{}, map[*mysqlTable]*delivery{}
	for _, d := range streams {
		t, err := m.findTable(ctx, d.sentAs(), listings)
		switch other := owners[t]; {
		case err != nil:
			return err
		case t == nil:
		case isSource && t.name == m.job.Streams[d.number].Shape.Table.Name:
			d.problem = fault.Input("%s is the source's own table; give --against the server and database that the target loads", t.name)
		case other != nil && other.sentAs() != d.sentAs():
			d.problem = fault.Input("%s and %s share the table %s; load them into different databases, or change stream_name_format",
				other.sentAs(), d.sentAs(), t.name)
			other.problem = d.problem
		default:
			owners[t], d.place = d, t.name.String()
			m.tables[d] = m.matchColumns(d, t)
		}
	}
	return nil
}

// isSourceServer reports whether the URL leads to the source, where a table would always equal itself.
func (m *mysqlServer) isSourceServer(ctx context.Context) (isSame bool, err error) {
	const question = "SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, @@datadir)"
	own, err := m.job.Source.Query(ctx, question)
	if err == nil {
		err = m.query(ctx, question, func(cells []sql.RawBytes) error {
			isSame = string(cells[0]) == own[0].Text(0)
			return nil
		})
	}
	if isMySQLRefusal(err) || source.IsRefusal(err) {
		return false, nil
	}
	return isSame, err
}

func (m *mysqlServer) matchColumns(d *delivery, t *mysqlTable) *mysqlMatch {
	match, shape := &mysqlMatch{table: t}, m.job.Streams[d.number].Shape
	for i := range d.columns {
		c := &d.columns[i]
		found, isKey := t.column(c.name), slices.Contains(d.key, i)
		// A likeness gives way to the column that has the very name.
		if found.name != c.name && slices.ContainsFunc(d.columns, func(other column) bool { return other.name == found.name }) {
			found = mysqlColumn{}
		}
		property, _ := shape.Property(shape.Columns[i]) // The layout has been made from it.
		found.isHex = property.Format == "binary" && found.holdsBytes()
		found.isJSONText = c.kind == documentKind && shape.Columns[i].Type == "json" && shape.Options(c.name).JSONAsString
		c.habits = found.habits(c.kind, isKey)
		switch {
		case found.name == "" && isKey:
			d.problem = fault.Input("the table %s has no key column %q; if it is another table of that name, "+
				"end the URL in --against with the right database", t.name, c.name)
		case found.name == "":
			d.notes = append(d.notes, fmt.Sprintf("%s has no column %q, so it counts as NULL", t.name, c.name))
		}
		match.columns = append(match.columns, found)
	}
	return match
}

func (t *mysqlTable) column(name string) mysqlColumn {
	if at := findName(t.columns, name); at >= 0 {
		return mysqlColumn{name: t.columns[at], dataType: t.types[at]}
	}
	return mysqlColumn{}
}
