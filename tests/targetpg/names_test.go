package targetpg

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tap-mysql/internal/singer"
	"tap-mysql/tests/harness"
)

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 40)
	names := []string{
		"Name", "name", `a"b`, "'); DROP TABLE x; --", "$1", "%s %d", `back\slash`, "select", "", "xmin", "ctid", "a\x00b", "new\nline",
		long + "1", long + "2", "c1", "staged", "excluded", "loaded", "place", "surplus",
	}
	table := `x"; DROP SCHEMA y; %s ` + long
	for _, hard := range []bool{false, true} {
		w := newWarehouse(t)
		delete(w.Config, "default_target_schema")
		w.Config["hard_delete"] = hard
		var properties, fields, want []string
		for i, name := range names {
			properties, want = append(properties, name, text), append(want, fmt.Sprint(i))
			fields = append(fields, fmt.Sprintf(`%s:"%d"`, singer.Quote(name), i))
		}
		odd, row := `It's $1-`+table, strings.Join(fields, ",")
		w.load(schemaOf(odd, strings.Join(names[:8], ","), properties...), recordOf(odd, 1, row), recordOf(odd, 1, strings.Replace(row, `"0"`, `"gone"`, 1)))
		w.load(schemaOf(odd, strings.Join(names[1:], ","), properties...), recordOf(odd, 1, row+","+deleted), state(1),
			fmt.Sprintf(`{"type":"ACTIVATE_VERSION","stream":%s,"version":2}`+"\n", singer.Quote(odd)), recordOf(odd, 2, row))
		held := w.pg.Value(t, `SELECT format('%I.%I', 'It''s $1', name) FROM "It's $1"._target_pg_tables`)
		if got := w.pg.Rows(t, "SELECT * FROM "+held); len(got) != 1 || strings.Join(got[0][:len(names)], " ") != strings.Join(want, " ") {
			t.Errorf("%s holds %q", held, got)
		}
	}
}

func TestWhereAStreamGoes(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	delete(w.Config, "default_target_schema")
	w.Config["tables"] = []map[string]string{{"stream": "a-order-items", "schema": "a", "table": "order_items"}, {"stream": "a-b.c", "schema": "other"}}
	var lines []string
	for _, name := range []string{"a-users", "b-users", "db-c-Users", "plain", "a-order-items", "a-b.c", "a-_target_pg_tables"} {
		lines = append(lines, schemaOf(name, "id", "id", integer))
	}
	w.load(lines...)
	w.assert(`SELECT schemaname, left(tablename, 18) FROM pg_tables WHERE tablename !~ '^_target_pg_[a-z]+$' AND schemaname !~ '^(pg_|inf)' ORDER BY 1, 2`,
		"a|_target_pg_tables_", "a|order_items", "a|users", "b|users", "c|Users", "other|b.c", "public|plain")
}

func TestTwoStreamsNeverShareATableUnasked(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	first := schemaOf("a-t", "id", "id", integer) + recordOf("a-t", 0, `"id":1`)
	second := schemaOf("b-t", "id", "id", integer) + recordOf("b-t", 0, `"id":2`)
	w.try(first, second).AssertFailed(1, "line 3", "share the table loaded.t with the stream a-t", `"tables": [{"stream": "b-t"`)
	w.try(second).AssertFailed(1, "line 1", "loaded.t holds the stream a-t")
	w.assertLive("id", "1")

	w.Config["tables"] = []map[string]string{{"stream": "b-t", "table": "own"}}
	w.load(first, second)
	w.assert("SELECT id FROM loaded.own", "2")

	w.Config["tables"] = []map[string]string{{"stream": "b-t", "table": "t"}}
	w.load(second)
	delete(w.Config, "tables")
	w.load(second)
	w.assertLive("id", "1", "2")
}

func TestTableOfAnotherTargetIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	for _, former := range []string{"melty", "tap_mysql"} {
		w := newWarehouse(t)
		w.exec(fmt.Sprintf("CREATE SCHEMA %s; CREATE TABLE %[1]s.t (id bigint PRIMARY KEY); INSERT INTO %[1]s.t VALUES (1)", former))
		run := func() harness.Result {
			cmd := w.Cmd()
			cmd.Env, cmd.Stdin = append(os.Environ(), "MELTANO_EXTRACT__LOAD_SCHEMA=tap_mysql"), strings.NewReader(schema()+record(`"id":2`))
			return harness.Execute(t, cmd)
		}
		delete(w.Config, "default_target_schema")
		run().AssertFailed(1, former+".t does", `set default_target_schema to "`+former+`"`)
		w.assert("SELECT nspname FROM pg_namespace WHERE nspname = 'shop'")
		w.Config["default_target_schema"] = former
		run().AssertSucceeded()
		w.assert("SELECT id FROM "+former+".t ORDER BY id", "1", "2")
	}
}

func TestLowerCasedColumnIsNotDoubled(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.exec("CREATE SCHEMA loaded; CREATE TABLE loaded.t (id numeric PRIMARY KEY, firstname varchar); INSERT INTO loaded.t VALUES (1, 'Ada')")
	result := w.try(schema("firstName", text))
	result.AssertFailed(1, "has a column firstname")
	w.exec(remedy(t, result))
	w.load(schema("firstName", text))
	w.assertLive(`id, "firstName"`, "1|Ada")
}

func TestTablesWhoseNamesMeetTheLoadersOwn(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.Config["hard_delete"] = true
	// PostgreSQL would give the long ones' indexes one name, if they were made at the same moment.
	names := []string{"excluded", "staged", "merged", "loaded"}
	for i := range 8 {
		names = append(names, fmt.Sprint(strings.Repeat("x", 62), i))
	}
	var lines []string
	for _, name := range names {
		lines = append(lines, schemaOf(name, "id", "id", integer), recordOf(name, 0, `"id":1`), recordOf(name, 0, `"id":2,`+deleted))
	}
	w.load(lines...)
	for _, name := range names {
		w.assert("SELECT id FROM loaded."+name, "1")
	}
}
