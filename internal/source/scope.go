package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tap-mysql/internal/table"
)

// scope is a set of databases or of tables to look up in information_schema. Some servers ignore case and
// accents there although their names do not, so the query only narrows the search and has decides.
type scope struct {
	server Server
	// members holds the keys of tables, or with wholeDatabases, of databases.
	members           map[table.Name]bool
	wholeDatabases    bool
	databases, tables []string
}

func databaseScope(server Server, databases []string) scope {
	s := scope{server: server, members: map[table.Name]bool{}, wholeDatabases: true}
	for _, database := range databases {
		if isIdentifier(database) {
			s.members[server.Fold(table.Name{Database: database})] = true
			s.databases = append(s.databases, database)
		}
	}
	return s
}

func tableScope(server Server, names []table.Name) scope {
	s := scope{server: server, members: map[table.Name]bool{}}
	for _, name := range names {
		if isIdentifier(name.Database) && isIdentifier(name.Table) {
			s.members[server.Fold(name)] = true
			s.databases, s.tables = append(s.databases, name.Database), append(s.tables, name.Table)
		}
	}
	return s
}

func (s scope) has(name table.Name) bool {
	if s.wholeDatabases {
		name.Table = ""
	}
	return s.members[s.server.Fold(name)]
}

func (s scope) where(databaseColumn string) string {
	if len(s.members) == 0 {
		return " WHERE FALSE"
	}
	condition := " WHERE " + databaseColumn + oneOf(s.databases)
	if !s.wholeDatabases {
		condition += " AND TABLE_NAME" + oneOf(s.tables)
	}
	return condition
}

// oneOf uses = where it can, which spares MySQL 5.7 and MariaDB the listing of a directory.
func oneOf(values []string) string {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	for i, value := range values {
		values[i] = Literal(value)
	}
	if len(values) == 1 {
		return " = " + values[0]
	}
	return " IN (" + strings.Join(values, ", ") + ")"
}

// isIdentifier reports whether a database or table could have this name. Asking for another is an error.
func isIdentifier(name string) bool {
	return name != "" && utf8.ValidString(name) && utf8.RuneCountInString(name) <= 64 && !strings.HasSuffix(name, " ") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == 0 || r > 0xffff })
}

// Fold gives the name as the server compares it, and as its log spells it.
func (s Server) Fold(name table.Name) table.Name {
	if s.FoldsNames {
		return name.Folded()
	}
	return name
}

// query selects a table's name and then the given columns from an information_schema view.
func (s scope) query(view, columns string) string {
	databaseColumn := "TABLE_SCHEMA"
	if strings.HasSuffix(view, "_CONSTRAINTS") {
		databaseColumn = "CONSTRAINT_SCHEMA"
	}
	return "SELECT " + databaseColumn + ", TABLE_NAME, " + columns + " FROM information_schema." + view + s.where(databaseColumn)
}

// eachRow visits the given columns of an information_schema view's rows on the tables in scope.
func (c *Conn) eachRow(ctx context.Context, within scope, view, columns string, visit func(table.Name, Row)) error {
	if len(within.members) == 0 {
		return nil
	}
	rows, err := c.querySchemas(ctx, within.databases, func(databases []string) string {
		some := within
		some.databases = databases
		return some.query(view, columns)
	})
	if err != nil {
		return fmt.Errorf("reading information_schema.%s: %w", view, err)
	}
	for _, row := range rows {
		if name := (table.Name{Database: row.Text(0), Table: row.Text(1)}); within.has(name) {
			visit(name, row[2:])
		}
	}
	return nil
}

// rowsByTable gathers rows for the tables that were found, each table's in the order of the first column.
// Sorting here costs less than ORDER BY, which sends the server to a temporary table on disk.
func (c *Conn) rowsByTable(ctx context.Context, within scope, found tableSet, view, columns string) (map[*table.Table][]Row, error) {
	grouped := make(map[*table.Table][]Row, len(found))
	err := c.eachRow(ctx, within, view, columns, func(name table.Name, row Row) {
		if t := found[c.server.Fold(name)]; t != nil {
			grouped[t] = append(grouped[t], row)
		}
	})
	for _, rows := range grouped {
		slices.SortStableFunc(rows, func(a, b Row) int { return int(a.Int(0) - b.Int(0)) })
	}
	return grouped, err
}
