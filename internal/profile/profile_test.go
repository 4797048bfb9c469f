package profile

import (
	"strings"
	"testing"
)

func kind(t *testing.T, text string) Kind {
	t.Helper()
	k, ok := ParseKind(text)
	if !ok {
		t.Fatalf("%q is no kind", text)
	}
	return k
}

func TestEveryProfileIsWhole(t *testing.T) {
	for _, p := range All() {
		if p.SecondSchema == "" || p.Activation == "" || p.Tables.Part == "" || p.Columns.Retyping == "" || p.Columns.Retyping == Keeps && p.Tables.Quote == "" {
			t.Errorf("%s lacks a fact: %+v", p.Name, p)
		}
		for _, family := range []Family{Boolean, Int16, Int32, Int64, Uint64, Number, Decimal, Date, DateTime, Text, JSON, Object, Array} {
			if p.Columns.Retyping != Widens && p.Columns.Types[family] == "" {
				t.Errorf("%s has no type for %s", p.Name, family)
			}
		}
		isOff := strings.Contains(string(p.Defaults), `"activate_version": false`)
		if isOff != (p.Activation == Ignored || p.Activation == Harmful) {
			t.Errorf("%s: activate_version is off: %v, with an activation that is %s", p.Name, isOff, p.Activation)
		}
	}
}

func TestKindOf(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":["null","integer"],"minimum":-32768,"maximum":32767}`:                             "int16",
		`{"type":["null","integer"],"minimum":0,"maximum":65535}`:                                  "int32",
		`{"type":["null","integer"],"minimum":0,"maximum":4294967295}`:                             "int64",
		`{"type":["null","integer"],"minimum":-9223372036854775808,"maximum":9223372036854775807}`: "int64",
		`{"type":["null","integer"],"minimum":0,"maximum":18446744073709551615}`:                   "uint64",
		`{"type":["null","string"],"format":"x-singer.decimal","precision":9,"scale":0}`:           "decimal(9,0)",
		`{"type":["null","string"],"maxLength":20}`:                                                "text(20)",
		`{"type":["null","string"],"format":"binary"}`:                                             "text",
		`{"type":["null","object","string"]}`:                                                      "json",
		`{"type":["null","array"],"items":{"type":["null","number"]}}`:                             "array",
	} {
		if got := KindOf([]byte(schema)); got != kind(t, want) {
			t.Errorf("%s is %s, want %s", schema, got, want)
		}
	}
	for _, text := range []string{"", "text(", "text(-1)", "decimal(9)", "text(1,2)"} {
		if _, ok := ParseKind(text); ok {
			t.Errorf("%q passed for a kind", text)
		}
	}
}

func TestWhatAChangeOfTypeNeeds(t *testing.T) {
	const postgres, snowflake = "meltanolabs-target-postgres", "meltanolabs-target-snowflake"
	for _, c := range []struct{ loader, column, from, to, want string }{
		{"target-pg", "v", "int32", "text", ""},
		{postgres, "v", "number", "int64", ""},
		{postgres, "v", "datetime", "date", ""},
		{postgres, "v", "decimal(12,2)", "int32", ""},
		{postgres, "v", "decimal(11,2)", "int32", `RENAME COLUMN "v" TO "v_1"`},
		{postgres, "v", "decimal(9,2)", "decimal(9,3)", `RENAME COLUMN "v" TO "v_1"`},
		{postgres, `a"{type}`, "date", "datetime", `ALTER COLUMN "a""{type}" TYPE timestamp USING "a""{type}"::timestamp`},
		{postgres, "v", "boolean", "int16", `USING "v"::integer::smallint`},
		{postgres, "id", "int32", "int64", `ALTER COLUMN "id" TYPE bigint`},
		{postgres, "id", "datetime", "int64", `ALTER TABLE "Items" RENAME TO "Items_1"`},
		{postgres, strings.Repeat("é", 31), "text", "json", `TO "` + strings.Repeat("é", 30) + `_1"`},
		{snowflake, "v", "int32", "uint64", ""},
		{snowflake, "v", "text(9)", "text(90)", ""},
		{snowflake, "v", "number", "int64", `ALTER TABLE "ITEMS" RENAME COLUMN "V" TO "V_1"`},
		{"target-bigquery", "v", "int64", "number", "ALTER TABLE `shop_order_items` RENAME COLUMN `v` TO `v_1`"},
		{"sdk", "2 Größe", "text(9)", "text", `ALTER TABLE "items" RENAME COLUMN "c_gre" TO "c_gre_1"`},
	} {
		p, r := Named(c.loader), Retype{c.column, kind(t, c.from), kind(t, c.to)}
		if serves := p.Columns.Serves(r.Held, r.Sent); serves != (c.want == "") {
			t.Errorf("%+v: serves is %v", c, serves)
		} else if !serves {
			statements, needsCopy := p.Mend("shop-order-Items", []string{"id"}, []Retype{r}, "_1")
			if !strings.Contains(statements[0], c.want) || needsCopy != strings.Contains(statements[0], "RENAME") {
				t.Errorf("%+v: got %q, and needsCopy is %v", c, statements, needsCopy)
			}
		}
	}
}

func TestAdapt(t *testing.T) {
	const value, text = `{"type":["null","object","array","string","number","boolean"]}`, `{"type":["null","object","string"]}`
	const digits38, digits39 = `{"type":["null","string"],"format":"x-singer.decimal","precision":38}`, `{"type":["null","string"],"format":"x-singer.decimal","precision":39}`
	for _, c := range [][3]string{
		{"", value, value},
		{"target-bigquery", text, `{"type":["null","string"]}`},
		{"target-bigquery", value, value},
		{"target-redshift", value, `{"type":["null","object","array"]}`},
		{"meltanolabs-target-snowflake", digits38, digits38},
		{"meltanolabs-target-snowflake", digits39, `{"type":["null","string"]}`},
	} {
		if p := Named(c[0]); string(p.Columns.Adapt([]byte(c[1]))) != c[2] {
			t.Errorf("%s makes %s of %s", c[0], p.Columns.Adapt([]byte(c[1])), c[1])
		}
	}
}

func TestTableNames(t *testing.T) {
	for _, c := range [][3]string{
		{"target-duckdb", "Shop-Orders", "orders"},
		{"target-duckdb", "a-b-c-d.e", "c_d_e"},
		{"target-duckdb", "Orders", "orders"},
		{"target-jsonl", "Shop-a.b", "Shop-a.b"},
		{"meltanolabs-target-postgres", "shop-A.b", "A.b"},
	} {
		if got := Named(c[0]).Tables.Table(c[1]); got != c[2] {
			t.Errorf("%s puts %s into %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
