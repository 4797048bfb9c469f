package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// Listed is a table or view of which only the name has been read.
type Listed struct {
	Name   table.Name
	IsView bool
}

// ListDatabases names the databases that the user can see, the server's own among them.
func (c *Conn) ListDatabases(ctx context.Context) ([]string, error) {
	question := "SELECT SCHEMA_NAME FROM information_schema.SCHEMATA"
	if c.server.Relative == Vitess {
		question = "SHOW DATABASES"
	}
	rows, err := c.Query(ctx, question)
	if err != nil {
		return nil, fmt.Errorf("cannot list the databases: %w", err)
	}
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.Text(0)
	}
	return names, nil
}

// IsSystemDatabase reports whether a database is the server's own.
func IsSystemDatabase(name string) bool { return slices.Contains(systemDatabases, name) }

// ListTables names the tables and views of the given databases, sorted, in one query. With none given, it
// takes all but the server's own.
func (c *Conn) ListTables(ctx context.Context, databases []string) ([]Listed, error) {
	if len(databases) == 0 && c.server.Relative == Vitess {
		keyspaces, err := c.findDatabases(ctx, nil)
		if databases = keyspaces; err != nil {
			return nil, err
		}
	}
	rows, err := c.querySchemas(ctx, databases, func(databases []string) string {
		condition := "NOT TABLE_SCHEMA" + oneOf(systemDatabases)
		if len(databases) > 0 {
			condition = "TABLE_SCHEMA" + oneOf(databases)
		}
		return "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES " +
			"WHERE TABLE_TYPE NOT IN ('SEQUENCE', 'TEMPORARY') AND " + condition
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the tables: %w", err)
	}
	var listed []Listed
	for _, row := range rows {
		name := table.Name{Database: row.Text(0), Table: row.Text(1)}
		// Some servers ignore case in that condition even though their databases' names do not.
		if len(databases) == 0 || c.server.FoldsNames || slices.Contains(databases, name.Database) {
			listed = append(listed, Listed{name, strings.HasSuffix(row.Text(2), "VIEW")})
		}
	}
	slices.SortFunc(listed, func(a, b Listed) int { return compareNames(a.Name, b.Name) })
	return listed, nil
}
