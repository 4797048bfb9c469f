package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

// systemDatabases ends with TiDB's, which are in capitals.
var systemDatabases = []string{
	"information_schema", "performance_schema", "mysql", "sys", "INFORMATION_SCHEMA", "PERFORMANCE_SCHEMA", "METRICS_SCHEMA",
}

// tableSet holds tables by the name under which the server compares them.
type tableSet map[table.Name]*table.Table

// Discover describes the tables and views of the given databases, sorted by name. With none given, it takes
// all but the server's own. A view that no longer works is left out with a warning.
func (c *Conn) Discover(ctx context.Context, databases []string) ([]*table.Table, error) {
	databases, err := c.findDatabases(ctx, databases)
	if err != nil {
		return nil, err
	}
	found, err := c.readWhole(ctx, databaseScope(c.server, databases), nil)
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *table.Table) int { return compareNames(a.Name, b.Name) }), nil
}

// Describe gives the named tables and views under the names that were asked for. One that does not exist,
// or that the user cannot see, is absent.
func (c *Conn) Describe(ctx context.Context, names []table.Name) (map[table.Name]*table.Table, error) {
	found, err := c.readWhole(ctx, tableScope(c.server, names), names)
	if err != nil {
		return nil, err
	}
	described := make(map[table.Name]*table.Table, len(names))
	for _, name := range names {
		if t := found[c.server.Fold(name)]; t != nil {
			described[name] = t
		}
	}
	return described, nil
}

// DatabaseDefaults gives the character set and collation that a new table takes. Both are empty if the
// database does not exist, or the user cannot see it.
func (c *Conn) DatabaseDefaults(ctx context.Context, database string) (charset, collation string, err error) {
	within := databaseScope(c.server, []string{database})
	rows, err := c.Query(ctx, "SELECT SCHEMA_NAME, DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA"+within.where("SCHEMA_NAME"))
	if err != nil {
		return "", "", fmt.Errorf("reading the defaults of database %s: %w", database, err)
	}
	for _, row := range rows {
		if within.has(table.Name{Database: row.Text(0)}) {
			charset, collation = parseCollation(row.Text(1))
		}
	}
	return charset, collation, nil
}

func (c *Conn) findDatabases(ctx context.Context, wanted []string) ([]string, error) {
	visible, err := c.ListDatabases(ctx)
	if err != nil {
		return nil, err
	}
	if len(wanted) == 0 {
		return slices.DeleteFunc(visible, IsSystemDatabase), nil
	}
	existing := databaseScope(c.server, visible)
	for _, database := range wanted {
		if !existing.has(table.Name{Database: database}) {
			c.warnings.once(fmt.Sprintf("database %q does not exist, or the user has no grant on it: check filter_dbs", database))
		}
	}
	return wanted, nil
}

// readWhole reads the tables in bulk, and then one by one those that are expected but missing, or seem to be
// incomplete. MySQL 5.7 and MariaDB list a directory for each bulk query, and can miss a table that RENAME
// is swapping.
func (c *Conn) readWhole(ctx context.Context, within scope, expected []table.Name) (tableSet, error) {
	found, doubtful, err := c.readTables(ctx, within)
	if err != nil {
		return nil, err
	}
	for _, name := range expected {
		if within.has(name) && found[c.server.Fold(name)] == nil && !slices.Contains(doubtful, name) {
			doubtful = append(doubtful, name)
		}
	}
	for _, name := range doubtful {
		readable, err := c.isReadable(ctx, name)
		if err != nil {
			return nil, err
		}
		if !readable {
			continue
		}
		again, _, err := c.readTables(ctx, tableScope(c.server, []table.Name{name}))
		if err != nil {
			return nil, err
		}
		maps.Copy(found, again)
	}
	return found, c.markPartlyGranted(ctx, found)
}

// readTables gives as doubtful the tables that show no columns, which are left out, or lack their key.
func (c *Conn) readTables(ctx context.Context, within scope) (found tableSet, doubtful []table.Name, err error) {
	const tableFacts = "TABLE_TYPE, ENGINE, TABLE_ROWS, TABLE_COLLATION, CREATE_OPTIONS"
	defer c.forgetExpected()
	err = c.expect(ctx, within.query("TABLES", tableFacts), within.query("COLUMNS", columnFacts), within.query("STATISTICS", c.indexFacts()))
	if err != nil {
		return nil, nil, err
	}
	found = tableSet{}
	err = c.eachRow(ctx, within, "TABLES", tableFacts, func(name table.Name, row Row) {
		if kind := row.Text(0); kind == "SEQUENCE" || kind == "TEMPORARY" {
			return
		}
		t := &table.Table{Name: name, IsView: strings.HasSuffix(row.Text(0), "VIEW"), Engine: row.Text(1), EstimatedRows: row.Int(2)}
		t.Charset, t.Collation = parseCollation(row.Text(3))
		t.InnoDB = strings.EqualFold(t.Engine, "InnoDB")
		if row.Text(0) == "SYSTEM VERSIONED" {
			t.RowEnd = table.HiddenRowEnd
		}
		t.IsPartitioned = strings.Contains(row.Text(4), "partitioned")
		t.RoundsFloats = c.server.Relative == Vitess
		t.OnMySQL57 = !c.server.MariaDB && c.server.Major < 8
		found[c.server.Fold(name)] = t
	})
	if err != nil || len(found) == 0 {
		return found, nil, err
	}
	hints, err := c.readColumns(ctx, within, found)
	if err != nil {
		return nil, nil, err
	}
	if err := c.readIndexes(ctx, within, found, hints); err != nil {
		return nil, nil, err
	}
	for key, t := range found {
		if len(t.Columns) == 0 {
			delete(found, key)
		}
		if len(t.Columns) == 0 || len(hints[t].key) > 0 && len(t.Indexes) == 0 {
			doubtful = append(doubtful, t.Name)
		}
	}
	if err := c.markEarlyVirtuals(ctx, found); err != nil {
		return nil, nil, err
	}
	return found, doubtful, c.markJSONColumns(ctx, found)
}

// isReadable asks with a SELECT, which unlike information_schema waits for a RENAME to end.
func (c *Conn) isReadable(ctx context.Context, name table.Name) (bool, error) {
	err := c.Exec(ctx, "SELECT 1 FROM "+name.Quoted()+" WHERE FALSE")
	switch {
	case err == nil:
		return true, nil
	case !isRefusal(err):
		return false, fmt.Errorf("looking for %s: %w", name, err)
	case ErrorCode(err) != mysql.ER_NO_SUCH_TABLE && ErrorCode(err) != mysql.ER_BAD_DB_ERROR && !isDenied(err):
		c.warnings.once(fmt.Sprintf("%s cannot be read and is left out: %v", name, err))
	}
	return false, nil
}

func compareNames(a, b table.Name) int {
	return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
}

// parseCollation spells a collation and its character set the same way for every server.
func parseCollation(name string) (charset, collation string) {
	collation = table.ModernName(name)
	charset, _, _ = strings.Cut(collation, "_")
	return charset, collation
}
