package value_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value"
	"tap-mysql/internal/value/typecase"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var defaults = value.Options{Values: typecase.Defaults}

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func must[T any](result T, err error) func(failer) T {
	return func(t failer) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return result
	}
}

// fixture is a database that one connection writes to and the tap's own connections read.
type fixture struct {
	*testserver.Server
	test     *testing.T
	database string
	dialer   *source.Dialer
	conn     *source.Conn
	tables   int
	log      logTail
}

func newFixture(t *testing.T, server *testserver.Server) *fixture {
	f := &fixture{Server: server, test: t, database: server.NewDatabase(t)}
	f.dialer = must(source.NewDialer(source.Options{
		Host: server.Host, Port: server.Port, User: server.User, Password: server.Password, TLS: source.TLSOptions{Mode: "DISABLED"},
	}))(t)
	f.conn = must(f.dialer.Dial(t.Context()))(t)
	t.Cleanup(func() { f.conn.Close(); f.dialer.Close() })
	f.log = openLogTail(f)
	return f
}

func onEachServer(t *testing.T, test func(t *testing.T, f *fixture)) {
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, testserver.Shared(t, flavor)))
		})
	}
}

// write runs statements in the fixture's database.
func (f *fixture) write(t failer, statements string) {
	t.Helper()
	if _, err := f.DB.ExecContext(f.test.Context(), "USE "+f.database+";"+typecase.Session+";"+statements); err != nil {
		t.Fatalf("%.2000s: %v", statements, err)
	}
}

// create makes a table of an id and the given columns, and runs statements in which @t stands for its name.
func (f *fixture) create(t failer, columns, statements string) *table.Table {
	t.Helper()
	f.tables++
	name := fmt.Sprint("t", f.tables)
	f.write(t, strings.ReplaceAll("CREATE TABLE @t (id INT AUTO_INCREMENT PRIMARY KEY, "+columns+");"+statements, " @t", " "+name))
	return f.describe(t, name)
}

func (f *fixture) describe(t failer, name string) *table.Table {
	t.Helper()
	full := table.Name{Database: f.database, Table: name}
	return must(f.conn.Describe(f.test.Context(), []table.Name{full}))(t)[full]
}

// reading is what a codec made of a cell.
type reading struct {
	JSON, Token  string
	Null, Asking bool
}

func read(t failer, codec value.Codec, cell []byte) reading {
	t.Helper()
	if cell == nil {
		return reading{JSON: "null", Null: true}
	}
	const prefix = "kept"
	text, err := codec.JSON([]byte(prefix), cell)
	token, tokenErr := codec.Token([]byte(prefix), cell)
	asking := errors.Is(err, value.ErrAskServer)
	if err != nil && !asking || tokenErr != nil || !bytes.HasPrefix(text, []byte(prefix)) || !bytes.HasPrefix(token, []byte(prefix)) {
		t.Errorf("cell %.200X gives %.200q, %v and %.200q, %v", cell, text, err, token, tokenErr)
		return reading{}
	}
	return reading{JSON: string(text[len(prefix):]), Token: string(token[len(prefix):]), Asking: asking}
}

// selected reads every column from the rows that the clauses give.
func (f *fixture) selected(t failer, from *table.Table, o value.Options, clauses string) (rows [][]reading) {
	t.Helper()
	var expressions []string
	for i := range from.Columns {
		expressions = append(expressions, value.Expression(&from.Columns[i]))
	}
	codecs := make([]value.Codec, len(from.Columns))
	var refused error
	err := f.conn.Stream(f.test.Context(), "SELECT "+strings.Join(expressions, ", ")+" FROM "+from.Name.Quoted()+" "+clauses,
		func(fields []table.Field) (err error) {
			for i, field := range fields {
				codecs[i], err = value.FromSelect(&from.Columns[i], field, o)
				refused = errors.Join(refused, err)
			}
			return nil
		},
		func(cells [][]byte) error {
			if refused == nil {
				rows = append(rows, readRow(t, codecs, cells))
			}
			return nil
		})
	return must(rows, errors.Join(err, refused))(t)
}

func readRow(t failer, codecs []value.Codec, cells [][]byte) (row []reading) {
	t.Helper()
	for i, codec := range codecs {
		row = append(row, read(t, codec, cells[i]))
	}
	return row
}

// bothWays reads a table whose rows were each inserted once, and checks that SELECT and the log agree and that
// the schema allows each value.
func (f *fixture) bothWays(t failer, from *table.Table, o value.Options) [][]reading {
	t.Helper()
	o.MySQL57 = f.Flavor == testserver.MySQL57
	selected, logged := f.selected(t, from, o, "ORDER BY id"), f.log.inserted(t, from, o)
	if len(selected) != len(logged) || len(selected) == 0 {
		t.Fatalf("SELECT gives %d rows, and the log %d", len(selected), len(logged))
	}
	for i := range from.Columns {
		column := &from.Columns[i]
		schema := compiledSchema(t, column, o)
		for row := range selected {
			want, got := selected[row][i], logged[row][i]
			if got.Asking && isAmbiguous(column) {
				got.JSON, got.Asking = want.JSON, false
			}
			if got != want {
				t.Errorf("%.80s, row %d:\nSELECT %.2000v\nlog    %.2000v", from.ColumnTypes[i], row+1, want, got)
			}
			checkValid(t, schema, want.JSON)
		}
	}
	return selected
}

func compiledSchema(t failer, column *table.Column, o value.Options) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.Draft, compiler.AssertFormat = jsonschema.Draft7, true
	text := must(json.Marshal(must(value.Schema(column, o))(t)))(t)
	return must(compiler, compiler.AddResource("column.json", bytes.NewReader(text)))(t).MustCompile("column.json")
}

func checkValid(t failer, schema *jsonschema.Schema, text string) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var parsed any
	if err := errors.Join(decoder.Decode(&parsed), schema.Validate(parsed)); err != nil || !isOneLineOfJSON([]byte(text)) {
		t.Errorf("%.200q is not valid: %v", text, err)
	}
}

// checkLiterals has the server compare column number at with the literal of each row's token, with its index
// and without, and expects the rows that ORDER BY puts before, beside and after that row.
func (f *fixture) checkLiterals(t failer, from *table.Table, at int, rows [][]reading) {
	t.Helper()
	column, name := &from.Columns[at], from.Name.Quoted()
	var sorted []string
	for _, row := range f.query(t, fmt.Sprintf("SELECT id FROM %s WHERE %s IS NOT NULL ORDER BY %[2]s", name, column.Name)) {
		sorted = append(sorted, row.Text(0))
	}
	equal := map[[2]string]bool{}
	for _, row := range f.query(t, fmt.Sprintf("SELECT a.id, b.id FROM %s a IGNORE INDEX (%s), %[1]s b IGNORE INDEX (%[2]s) WHERE %s",
		name, indexName(from, column), equality(column))) {
		equal[[2]string{row.Text(0), row.Text(1)}] = true
	}
	for _, row := range rows {
		if row[at].Null {
			continue
		}
		want, side := map[string]string{}, "<"
		for _, id := range sorted {
			if equal[[2]string{id, row[0].Token}] {
				want[id], side = "=", ">"
			} else {
				want[id] = side
			}
		}
		literal := must(value.Literal(column, row[at].Token))(t)
		for _, hint := range []string{"FORCE", "IGNORE"} {
			if got := f.sides(t, from, column, hint, literal); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%.80s against %.200s with %s INDEX:\n got %v\nwant %v", from.ColumnTypes[at], literal, hint, got, want)
			}
		}
	}
}

// equality says when two rows share a place in the index.
func equality(column *table.Column) string {
	if len(column.Labels) > 0 {
		return fmt.Sprintf("CAST(a.%s AS UNSIGNED) = CAST(b.%[1]s AS UNSIGNED)", column.Name)
	}
	return fmt.Sprintf("a.%s = b.%[1]s", column.Name)
}

func indexName(from *table.Table, column *table.Column) string {
	if index := from.IndexLedBy(column.Name); index != nil {
		return index.Name
	}
	return table.PrimaryIndex
}

// sides gives, by id, the operators that hold between each row and a literal.
func (f *fixture) sides(t failer, from *table.Table, column *table.Column, hint, literal string) map[string]string {
	t.Helper()
	var queries []string
	for _, operator := range []string{"<", "=", ">"} {
		queries = append(queries, fmt.Sprintf("SELECT id, '%s' FROM %s %s INDEX (%s) WHERE %s %[1]s %[6]s",
			operator, from.Name.Quoted(), hint, indexName(from, column), value.Operand(column), literal))
	}
	sides := map[string]string{}
	for _, row := range f.query(t, strings.Join(queries, " UNION ALL ")) {
		sides[row.Text(0)] += row.Text(1)
	}
	return sides
}

func (f *fixture) query(t failer, sql string) []source.Row {
	t.Helper()
	rows, err := f.conn.Query(f.test.Context(), sql)
	if err != nil {
		t.Fatalf("%.300s: %v", sql, err)
	}
	return rows
}
