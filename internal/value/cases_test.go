package value_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value"
	"tap-mysql/internal/value/typecase"
)

var (
	// The server compares values of these types by no simple order.
	unordered = regexp.MustCompile(`^(JSON|VECTOR|GEOM|MULTI|POINT|LINE|POLY)`)
	// These can be a replication key, but cannot be indexed whole.
	unindexed = regexp.MustCompile(`TEXT|BLOB|COMPRESSED|CHAR\((0|255)\)`)
)

func TestCases(t *testing.T) {
	cases := must(typecase.Load("testdata"))(t)
	onEachServer(t, func(t *testing.T, f *fixture) {
		for _, c := range cases {
			if c.RunsOn(string(f.Flavor)) {
				t.Run(c.Place, func(t *testing.T) { f.checkCase(t, c) })
			}
		}
	})
}

func (f *fixture) checkCase(t *testing.T, c typecase.Case) {
	columns, o := "v "+c.Type, value.Options{Values: c.Options}
	if !unordered.MatchString(c.Type) && !unindexed.MatchString(c.Type) {
		columns += ", KEY (v)"
	}
	var values []string
	for _, v := range c.Values {
		values = append(values, "("+v.SQL+")")
	}
	created := f.create(t, columns, "INSERT INTO @t (v) VALUES "+strings.Join(values, ", "))
	column := &created.Columns[1]
	if got := must(json.Marshal(must(value.Schema(column, o))(t)))(t); string(got) != c.Schema {
		t.Errorf("%.80s has the schema\n%s, want\n%s", c.Type, got, c.Schema)
	}
	rows := f.bothWays(t, created, o)
	for i, v := range c.Values {
		if got := rows[i][1].JSON; got != v.JSON {
			t.Errorf("%.80s: %s gives %s, want %s", c.Type, v.SQL, got, v.JSON)
		}
	}
	if !unordered.MatchString(c.Type) {
		f.checkLiterals(t, created, 1, rows)
		checkTokenOf(t, column, rows, 1)
	}
	f.checkViews(t, created, o, rows)
}

// checkTokenOf expects a record's JSON to lead back to its token, wherever the JSON lost nothing.
func checkTokenOf(t failer, column *table.Column, rows [][]reading, at int) {
	t.Helper()
	tokens := map[string]map[string]bool{}
	for _, row := range rows {
		if tokens[row[at].JSON] == nil {
			tokens[row[at].JSON] = map[string]bool{}
		}
		tokens[row[at].JSON][row[at].Token] = true
	}
	for text, want := range tokens {
		if text == "null" || text == "true" && !want["1"] || strings.Contains(text, "\uFFFD") || isAmbiguous(column) {
			continue
		}
		if got, err := value.TokenOf(column, []byte(text)); err != nil || !want[got] {
			t.Errorf("%s: TokenOf(%s) = %q, %v; want one of %v", column.Type, text, got, err, want)
		}
	}
}

func isAmbiguous(column *table.Column) bool {
	return len(column.Labels) > 0 && value.Expression(column) != table.Quote(column.Name)
}

// checkViews reads the same values through temporary tables, which can change wire types.
func (f *fixture) checkViews(t *testing.T, base *table.Table, o value.Options, want [][]reading) {
	name := base.Name.Table
	f.write(t, "CREATE ALGORITHM=TEMPTABLE VIEW "+name+"_view AS SELECT id, v FROM "+name)
	for _, from := range []*table.Table{base, f.describe(t, name+"_view")} {
		// MariaDB's JSON is text with a check, and a view has no checks.
		if f.Flavor == testserver.MariaDB && base.Columns[1].Type == "json" && from.Columns[1].IsText() {
			from.Columns[1].Type = "json"
		}
		for i, row := range f.selected(t, from, o, "ORDER BY id + RAND() / 2") {
			if row[1].JSON != want[i][1].JSON {
				t.Errorf("%s (%.80s) gives %s, want %s", from.Name.Table, from.ColumnTypes[1], row[1].JSON, want[i][1].JSON)
			}
		}
	}
}

func isOneLineOfJSON(text []byte) bool {
	return json.Valid(text) && utf8.Valid(text) && !strings.ContainsAny(string(text), "\n\r")
}
