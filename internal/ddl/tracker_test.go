package ddl_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

// tracker follows the tables of one database by their statements alone, and checks itself against the server.
type tracker struct {
	t        *testing.T
	database string
	// session runs the statements; inspector, whose settings never change, looks at the results.
	session, inspector *source.Conn
	tables             map[table.Name]*table.Table
	// values holds each table's values as last read, by column.
	values map[table.Name]map[string][]string

	statements, fallbacks, keptColumns int
}

func newTracker(t *testing.T, flavor testserver.Flavor) *tracker {
	server := testserver.Shared(t, flavor)
	database := server.NewDatabase(t)
	dialer, err := source.NewDialer(source.Options{
		Host: server.Host, Port: server.Port, User: server.User, Password: server.Password, Database: database,
	})
	check(t, err)
	t.Cleanup(func() { dialer.Close() })
	dial := func() *source.Conn {
		conn, err := dialer.Dial(t.Context())
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	return &tracker{
		t: t, database: database, session: dial(), inspector: dial(),
		tables: map[table.Name]*table.Table{}, values: map[table.Name]map[string][]string{},
	}
}

// whereTracked passes over what a statement need not tell: a new formula, and the engine of a new table.
var whereTracked = cmp.FilterPath(func(path cmp.Path) bool {
	name := path.Last().String()
	server, tracked := path.Last().Values()
	return (name == ".Formula" || name == ".InnoDB") && (server.IsZero() || tracked.IsZero())
}, cmp.Ignore())

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (k *tracker) context() ddl.Context {
	rows, err := k.session.Query(k.t.Context(), "SELECT @@sql_mode, @@explicit_defaults_for_timestamp + 0")
	check(k.t, err)
	server := k.session.Server()
	return ddl.Context{
		Database: k.database, SQLMode: modeBits(rows[0].Text(0)), ExplicitTimestamps: rows[0].Int(1) == 1,
		MariaDB: server.MariaDB, Major: server.Major, Minor: server.Minor, Patch: server.Patch,
		DatabaseDefaults: func(database string) (string, string) {
			charset, collation, err := k.inspector.DatabaseDefaults(k.t.Context(), database)
			check(k.t, err)
			return charset, collation
		},
		Today: func(name table.Name) *table.Table { return k.tables[name] },
	}
}

// observe takes a statement that the server has just accepted.
func (k *tracker) observe(statement string) {
	k.statements++
	expected := map[table.Name]*table.Definition{}
	for name, known := range k.tables {
		expected[name] = &known.Definition
	}
	changes := map[table.Name][]ddl.Change{}
	followed := true
	for _, step := range ddl.Parse([]byte(statement), k.context()) {
		if err := k.follow(step, expected, changes); err != nil {
			k.t.Logf("not followed (%v): %s", err, statement)
			followed = false
		}
	}
	k.refresh()
	if !followed {
		k.fallbacks++
		clear(k.values)
	}
	actual := map[table.Name]*table.Definition{}
	for name, live := range k.tables {
		actual[name] = &live.Definition
		k.checkValues(statement, live, changes[name])
	}
	if diff := cmp.Diff(actual, expected, whereTracked); followed && diff != "" {
		k.t.Errorf("%s\n(-server +tracked)\n%s", statement, diff)
	}
}

func (k *tracker) follow(step ddl.Step, tables map[table.Name]*table.Definition, changes map[table.Name][]ddl.Change) (err error) {
	if step.IfNotExists && tables[step.Table] != nil {
		return nil
	}
	switch step.Kind {
	case ddl.Create, ddl.Alter, ddl.Reindex:
		tables[step.Table], changes[step.Table], err = step.Apply(tables[step.Table])
	case ddl.CreateLike:
		tables[step.Table] = tables[step.Other]
	case ddl.Rename:
		tables[step.Other], changes[step.Other], k.values[step.Other] = tables[step.Table], changes[step.Table], k.values[step.Table]
		fallthrough
	case ddl.Drop:
		delete(tables, step.Table)
		fallthrough
	case ddl.Truncate, ddl.Write:
		delete(k.values, step.Table)
	case ddl.Unreadable:
		return fmt.Errorf("%s is unreadable", step.Table)
	}
	return err
}

func (k *tracker) refresh() {
	found, err := k.inspector.Discover(k.t.Context(), []string{k.database})
	check(k.t, err)
	clear(k.tables)
	for _, live := range found {
		if !live.IsView {
			k.tables[live.Name] = live
		}
	}
}

// checkPrintedForm reads the server's own spelling of a table, which is what a row log holds for CREATE ... SELECT.
func (k *tracker) checkPrintedForm(name table.Name) {
	rows, err := k.inspector.Query(k.t.Context(), "SHOW CREATE TABLE "+name.Quoted())
	check(k.t, err)
	printed, c := rows[0].Text(1), k.context()
	c.ExplicitTimestamps = true
	definition, _, err := ddl.Parse([]byte(printed), c)[0].Apply(nil)
	if diff := cmp.Diff(&k.tables[name].Definition, definition, whereTracked); diff != "" {
		k.t.Errorf("%s: %v\n(-server +tracked)\n%s", printed, err, diff)
	}
}

// checkValues fails if a column reads differently although no change said that it might.
func (k *tracker) checkValues(statement string, live *table.Table, changes []ddl.Change) {
	before, after := k.values[live.Name], k.readValues(live)
	if before == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		has := func(test func(ddl.Effect) bool) bool {
			return slices.ContainsFunc(changes, func(c ddl.Change) bool { return c.Column == name && test(c.Effect) })
		}
		want := before[name]
		if has(ddl.Effect.Stale) {
			continue
		} else if has(func(e ddl.Effect) bool { return e == ddl.AddedEmpty }) {
			want = slices.Repeat([]string{"NULL"}, len(after[name]))
		}
		k.keptColumns++
		if !slices.Equal(want, after[name]) {
			k.t.Errorf("%s\ncolumn %s went from %.40q to %.40q; the changes were %v", statement, name, want, after[name], changes)
		}
	}
}

// readValues reads a table in the order of its column id, or else sorts each column.
func (k *tracker) readValues(live *table.Table) map[string][]string {
	var expressions []string
	values := map[string][]string{}
	for _, column := range live.Columns {
		expressions = append(expressions, comparableForm(&column))
		values[column.Name] = nil
	}
	query := "SELECT " + strings.Join(expressions, ", ") + " FROM " + live.Name.Quoted()
	if live.Column("id") != nil {
		query += " ORDER BY id"
	}
	rows, err := k.inspector.Query(k.t.Context(), query)
	check(k.t, err)
	for i, column := range live.Columns {
		for _, row := range rows {
			text := "=" + row.Text(i)
			if row.IsNull(i) {
				text = "NULL"
			} else if strings.Contains(column.Type, "time") && column.Scale > 0 {
				text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
			}
			values[column.Name] = append(values[column.Name], text)
		}
		if live.Column("id") == nil {
			slices.Sort(values[column.Name])
		}
	}
	k.values[live.Name] = values
	return values
}

// comparableForm selects a value without the padding and rounding that only its display has.
func comparableForm(column *table.Column) string {
	name := table.Quote(column.Name)
	switch {
	case column.IsInteger(), column.Type == "bit", column.Type == "decimal":
		return name + " + 0"
	case column.Type == "float", column.Type == "double":
		return name + " + 0e0"
	case column.Charset != "" && column.Charset != "binary", column.Type == "json", column.Type == "date", strings.Contains(column.Type, "time"):
		return "CONVERT(" + name + " USING utf8mb4)"
	default:
		return "HEX(" + name + ")"
	}
}

func (k *tracker) report() {
	k.t.Logf("%d of %d statements fell back; %d columns kept their values as promised", k.fallbacks, k.statements, k.keptColumns)
	if k.fallbacks*50 >= k.statements {
		k.t.Error("2% or more of the statements fell back")
	}
}

func modeBits(modes string) (bits uint64) {
	for mode := range strings.SplitSeq(modes, ",") {
		bits |= map[string]uint64{
			"REAL_AS_FLOAT": 1 << 0, "ANSI_QUOTES": 1 << 2, "ORACLE": 1 << 9, "NO_BACKSLASH_ESCAPES": 1 << 20,
			"STRICT_TRANS_TABLES": 1 << 21, "STRICT_ALL_TABLES": 1 << 22, "PAD_CHAR_TO_FULL_LENGTH": 1 << 31,
		}[mode]
	}
	return bits
}
