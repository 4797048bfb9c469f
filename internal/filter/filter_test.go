package filter_test

import (
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/table"
)

var definition = &table.Definition{Columns: []table.Column{
	{Name: "n", Type: "int"},
	{Name: "price", Type: "decimal", Length: 8, Scale: 2},
	{Name: "ratio", Type: "float"},
	{Name: "born", Type: "year"},
	{Name: "day", Type: "date"},
	{Name: "at", Type: "timestamp"},
	{Name: "doc", Type: "json"},
	{Name: "Name", Type: "varchar", Charset: "utf8mb4", Collation: "utf8mb4_0900_ai_ci"},
	{Name: "old", Type: "varchar", Charset: "latin1", Collation: "latin1_swedish_ci"},
	{Name: "size", Type: "enum", Charset: "utf8mb4", Collation: "utf8mb4_bin", Labels: []string{"s", "m"}},
}}

func bind(where string, d *table.Definition) (*filter.Filter, *filter.Bound, error) {
	f, err := filter.Parse(where)
	if err != nil {
		return nil, nil, err
	}
	bound, err := f.Bind(d)
	return f, bound, err
}

func TestRefusalsGiveTheReason(t *testing.T) {
	for where, reason := range map[string]string{
		"":                              "not one SQL condition",
		"n = ":                          "syntax error",
		"n = 1; DROP TABLE t":           "not one SQL condition",
		"n = 1 ORDER BY n":              "another clause",
		"n = 1 UNION SELECT 2":          "another clause",
		"n = 1 FOR UPDATE":              "another clause",
		"at > NOW()":                    "now()",
		"n IN (SELECT 1)":               "select",
		"name LIKE 'a%'":                "like",
		"n + 1 = 2":                     "n + 1",
		"n = @x":                        "@x",
		"t.n = 1":                       "t.n",
		"1 = 1":                         "column is needed",
		"nope = 1":                      "`nope`",
		"n = NULL":                      "IS NULL",
		"n = '1'":                       "without quotes",
		"n = 1e3":                       "plain number",
		"name = 1":                      "single quotes",
		"name = n":                      "same kind of type",
		"name = old":                    "collation",
		"old = '漢'":                     "latin1",
		"price > 1.005":                 "2 after the point",
		"ratio = 0.1":                   "cannot hold",
		"n < 2147483648":                "range",
		"size = 'xl'":                   "labels in single quotes: s, m",
		"born = 24":                     "1901",
		"day = '2024-02-30'":            "real date",
		"day < '2024-02-01 10:00:00'":   "no time of day",
		"at > '2024-01-01T00:00:00Z'":   "no time zone",
		"at > '2024-01-01 00:00:00.5'":  "0 digits",
		"at > '1900-01-01'":             "1970",
		"doc = '{}'":                    "only IS NULL",
		"size > 's'":                    "no dependable order",
		"size = 1":                      "label",
		strings.Repeat("(", 5000) + "n": "not one SQL condition",
	} {
		if _, _, err := bind(where, definition); !fault.IsInput(err) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%.40q: got %v, want a refusal with %q", where, err, reason)
		}
	}
}

func TestSpellingDoesNotChangeAFilter(t *testing.T) {
	text := func(where string) string {
		f, err := filter.Parse(where)
		if err != nil {
			t.Fatal(err)
		}
		return f.String()
	}
	plain := text("n > 1 and name != 'a'")
	if other := text("(1<`N`) AND\n NAME <> \"a\" -- why"); other != plain {
		t.Errorf("%s differs from %s", other, plain)
	}
	for _, changed := range []string{"n >= 1 and name != 'a'", "n > 1 or name != 'a'", "n > 1 and name != 'A'"} {
		if text(changed) == plain {
			t.Errorf("%q reads as unchanged", changed)
		}
	}
}

func TestTheServerIsAskedOnlyWhenItMatters(t *testing.T) {
	f, bound, err := bind("n = 1 AND NAME = 'rene' AND N IS NOT NULL", definition)
	if err != nil {
		t.Fatal(err)
	}
	if got := f.Columns(); !slices.Equal(got, []string{"n", "NAME"}) {
		t.Fatalf("columns are %q", got)
	}
	for row, want := range map[[2]string]filter.Verdict{
		{"1", "RENE"}: filter.In, {"1", "rene "}: filter.Out, {"1", "René"}: filter.AskServer, {"2", "René"}: filter.Out,
	} {
		if got := bound.Match([][]byte{[]byte(row[0]), []byte(row[1])}); got != want {
			t.Errorf("%q: got verdict %d, want %d", row, got, want)
		}
	}
}

func TestNamesNeedNoMoreQuotesThanOnTheServer(t *testing.T) {
	bare, err := filter.Parse(`größe = 'é\' off' /* it's */ AND Next = "ü" -- don't` + "\n AND 名前 IN ('a''é') AND `é é` = 1")
	if err != nil {
		t.Fatal(err)
	}
	quoted, err := filter.Parse("`größe` = 'é'' off' AND `next` = 'ü' AND `名前` IN (\"a'é\") AND `é é` = 1")
	if err != nil {
		t.Fatal(err)
	}
	if got := bare.String(); got != quoted.String() || !slices.Equal(bare.Columns(), []string{"größe", "Next", "名前", "é é"}) {
		t.Errorf("got %s over %q, want %s", got, bare.Columns(), quoted)
	}
}
