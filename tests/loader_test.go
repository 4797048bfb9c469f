package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"tap-mysql/internal/singer"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value/typecase"
	"tap-mysql/tests/harness"
)

// These tests run a tap into target-pg. Those of the loader alone are in tests/targetpg.

// withSourceTypes adds the hint of each column's type to a run's SCHEMA messages.
func withSourceTypes(t *testing.T, p *harness.Pipeline, run *harness.Run, table string) []byte {
	t.Helper()
	properties := sentProperties(t, p, run, table)
	schema := singer.Schema{Stream: p.Stream(table), Key: []string{"id"}}
	for _, column := range p.Server.Rows(t, "SHOW COLUMNS FROM "+p.Database+"."+table) {
		name, sourceType := column[0], column[1]
		if sourceType == "longtext" && bytes.Contains(properties[name], []byte(`"object"`)) {
			sourceType = "json"
		}
		schema.Properties = append(schema.Properties, singer.Property{Name: name, Schema: properties[name]}.WithSourceType(sourceType))
	}
	var messages []byte
	for line := range bytes.Lines(run.Stdout) {
		if bytes.HasPrefix(line, []byte(`{"type":"SCHEMA"`)) {
			line = schema.Line()
		}
		messages = append(messages, line...)
	}
	return messages
}

// assertHoldsCases compares each stored value with its case, by PostgreSQL's own reading of the case's JSON.
func assertHoldsCases(t *testing.T, pg *testserver.Postgres, table typeTable, hinted bool) {
	t.Helper()
	types := map[string]string{}
	for _, row := range pg.Rows(t, "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = 'loaded."+table.name+"'::regclass") {
		types[row[0]] = row[1]
	}
	var checks []string
	for _, c := range table.cases {
		for id := 1; id <= table.rows(); id++ {
			want, held := caseValue(c, id).JSON, types[caseColumn(c)]
			var text string
			isText := json.Unmarshal([]byte(want), &text) == nil
			switch {
			case held == "jsonb" && hinted && c.Options.JSONAsString:
			case held == "jsonb" || !isText:
				text = want
			case held == "bytea":
				text = `\x` + text
			}
			literal := "$json$" + strings.ReplaceAll(text, "\x00", "\uFFFD") + "$json$::" + held
			if want == "null" {
				literal = "NULL"
			}
			checks = append(checks, fmt.Sprintf("('%s, value %d, as %s', (SELECT %s IS NOT DISTINCT FROM %s FROM loaded.%s WHERE id = %[2]d))",
				c.Place, id, held, caseColumn(c), literal, table.name))
		}
	}
	if wrong := pg.Rows(t, "SELECT place FROM (VALUES "+strings.Join(checks, ", ")+") AS checks (place, equal) WHERE equal IS NOT TRUE"); len(wrong) > 0 {
		t.Errorf("PostgreSQL holds other values for %q", wrong)
	}
}

func TestEveryTypeArrivesExactInTargetPG(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL96, testserver.MariaDB}, func(t *testing.T, p *harness.Pipeline) {
		for _, options := range []map[string]any{nil, {"tinyint1_as_boolean": false, "date_as_datetime": false, "decimal_as_string": true, "json_as_string": true}} {
			p := harness.New(t, p.Server)
			table := typeTable{"all_types", loadCases(t, p.Server.Flavor, func(c typecase.Case) bool { return hasDefaultOptions(c) == (options == nil) })}
			maps.Copy(p.Config, options)
			p.SetMethod(logBased)
			table.create(p)
			table.fill(p)
			copied := p.Run()
			p.Exec("UPDATE all_types SET touched = 1")
			logged := p.Run()
			for _, hinted := range []bool{false, true} {
				pg := testserver.SharedPostgres(t)
				target := harness.TargetPG(t, pg)
				target.Config["sanitize_null_text_characters"] = true
				for _, run := range []*harness.Run{copied, logged} {
					if hinted {
						target.Load(withSourceTypes(t, p, run, table.name))
					} else {
						target.Load(run.Stdout)
					}
					assertHoldsCases(t, pg, table, hinted)
				}
				assertVerdict(t, p, pg.URL(), table.name)
			}
		}
	})
}

func TestComparisonWithPostgreSQLSeesEachDifference(t *testing.T) {
	t.Parallel()
	p, pg := onMySQL84(t), testserver.SharedPostgres(t)
	const long = "a_name_of_sixty_four_characters_which_postgresql_would_cut_short"
	p.Exec(`CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(8,2), ratio FLOAT, span TIME(1), day DATE, raw BLOB, doc JSON, flag BOOL, %s TEXT);
		INSERT INTO t SELECT n, 1.5, 1.1, '-100:00:00.5', '2024-01-02', X'00', '{"a": 1}', 1, '' FROM %s`, long, harness.Numbers(9))
	target := harness.TargetPG(t, pg)
	target.Config["tables"] = []map[string]string{{"stream": p.Stream("t"), "table": "elsewhere"}}
	target.Load(withSourceTypes(t, p, p.Run(), "t"))
	shortened := pg.Value(t, "SELECT attname FROM pg_attribute WHERE attname LIKE 'a_name_of%'")
	loaded := harness.Loaded{Postgres: pg, Table: "elsewhere", Columns: map[string]string{long: shortened}}
	loaded.AssertEquals(t, p.Source("t"))
	assertVerdict(t, p, pg.URL(), "t")

	pg.Exec(t, "ALTER TABLE loaded.elsewhere ALTER price TYPE numeric")
	for i, change := range []string{
		"price = 1.501", "ratio = 1.1000001", "span = -span", "day = day + 1", `raw = '\x'`, `doc = '{"a": "1"}'`, "flag = false", shortened + " = NULL", "_sdc_deleted_at = now()",
	} {
		pg.Exec(t, fmt.Sprintf("UPDATE loaded.elsewhere SET %s WHERE id = %d", change, i+1))
	}
	pg.Exec(t, "INSERT INTO loaded.elsewhere (id) VALUES (10)")
	if differences := loaded.Differences(t, p.Source("t")); len(differences) != 10 {
		t.Errorf("want 10 differences, got %q", differences)
	}
	target.Load(repairMessages(t, p, pg.URL(), 9, 1))
	loaded.AssertEquals(t, p.Source("t"))
	assertVerdict(t, p, pg.URL(), "t")
}

func TestTargetPGTakesOverFromMeltanoLabsTargetPostgres(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		zone    string
		useCopy bool
	}{"in UTC": {"UTC", false}, "in another zone": {"America/New_York", false}, "in another zone, by COPY": {"America/New_York", true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, pg := onMySQL84(t), testserver.SharedPostgres(t)
			pg.Exec(t, fmt.Sprintf("ALTER DATABASE %s SET TimeZone = '%s'", pg.Database, c.zone))
			p.SetMethod(logBased)
			p.Exec(`CREATE TABLE t (id BIGINT UNSIGNED, day DATETIME, Price DECIMAL(8,2), raw BLOB, doc JSON, span TIME, flag BOOL, PRIMARY KEY (id, day));
				INSERT INTO t SELECT n, '2024-01-01' + INTERVAL n MONTH, n / 4, X'00FF', '[1]', '25:00:00', 1 FROM %s`, harness.Numbers(20))
			former := harness.TargetPostgres(t, pg)
			former.Config["use_copy"] = c.useCopy
			p.RunInto(former)
			file := pg.Value(t, "SELECT pg_relation_filenode('loaded.t')")

			target := harness.TargetPG(t, pg)
			target.Config = former.Config
			p.Exec("UPDATE t SET Price = 9 WHERE id = 1; DELETE FROM t WHERE id = 2")
			run := p.Run()
			run.AssertNoReload("t", 1)
			p.State = target.Load(run.Stdout)
			p.AssertLoaded(pg, "t")
			if rewritten := pg.Value(t, "SELECT pg_relation_filenode('loaded.t')") != file; rewritten != (name == "in another zone") {
				t.Errorf("the table was rewritten: %t", rewritten)
			}

			p.Exec("UPDATE t SET id = 18446744073709551615 WHERE id = 3")
			p.RunInto(target)
			p.AssertLoaded(pg, "t")
			assertVerdict(t, p, pg.URL(), "t")
		})
	}
}

func TestTargetPGLoadsPipelinewiseTapMySQL(t *testing.T) {
	t.Parallel()
	pg := testserver.SharedPostgres(t)
	k := newTakeover(t, testserver.Shared(t, testserver.MySQL80), pg)
	target := harness.TargetPG(t, pg)
	methods := map[string]string{"copied": fullTable, "keyed": incremental, "logged": logBased}
	for table := range methods {
		k.create(table, 30)
		k.Exec(`ALTER TABLE %s ADD doc JSON, ADD big BIGINT UNSIGNED, ADD raw VARBINARY(4);
			UPDATE %[1]s SET doc = '{"a": [1, "é"]}', big = 18446744073709551615, raw = X'00FF', updated_at = updated_at WHERE id = 1`, table)
	}
	k.discover(methods)
	k.State = target.Load(k.peerSync())
	k.AssertLoaded(pg, "copied", "keyed", "logged")

	for table := range methods {
		k.Exec("UPDATE %s SET price = 9.99 WHERE id = 3", table)
	}
	k.Exec("DELETE FROM copied WHERE id = 4; DELETE FROM logged WHERE id = 4")
	k.State = target.Load(k.peerSync())
	k.AssertLoaded(pg, "copied", "keyed", "logged")
}

func TestMeltanoWithBatchIntoTargetPG(t *testing.T) {
	t.Parallel()
	p, pg := onMySQL84(t), testserver.SharedPostgres(t)
	p.Config["batch_config"] = map[string]any{"storage": map[string]any{"root": "file://" + t.TempDir()}}
	p.SetMethod(logBased)
	createOrders(p, 2000)
	meltano := p.Meltano(harness.TargetPG(t, pg))
	if log := meltano.Run().Stderr; strings.Contains(log, "config: ") || !strings.Contains(log, "loaded 2000 records into 1 table") {
		t.Errorf("the loader misread Meltano's config, or Meltano its log:\n%s", log)
	}
	p.Exec("DELETE FROM orders WHERE id = 7")
	meltano.Run().AssertLogged("loaded 1 record into 1 table")
	p.AssertLoaded(pg, "orders")
}

// The migrations for which other targets round, or fail even after a resync.
func TestTargetPGFollowsChangesOfTypeAndKey(t *testing.T) {
	t.Parallel()
	p, pg := onMySQL84(t), testserver.SharedPostgres(t)
	target := harness.TargetPG(t, pg)
	p.SetMethod(logBased)
	p.Exec("CREATE TABLE t (a INT, b INT, c INT, d TINYINT(1), e TEXT, f DATE); INSERT INTO t VALUES (1, 1, 1, 1, '[1]', '2024-01-02'), (2, 1, 2, 0, NULL, NULL)")
	p.RunInto(target)
	for _, change := range []string{
		"ALTER TABLE t ADD id INT AUTO_INCREMENT PRIMARY KEY",
		"ALTER TABLE t MODIFY a DECIMAL(12,2), MODIFY b BIGINT; UPDATE t SET a = 2.75, b = 1 << 40 WHERE id = 1",
		"ALTER TABLE t MODIFY c VARCHAR(9), MODIFY d SMALLINT, MODIFY e JSON, MODIFY f DATETIME(3); UPDATE t SET c = '007', d = 7, f = NOW(3) WHERE id = 1",
		"UPDATE t SET c = '5'; ALTER TABLE t MODIFY c INT, MODIFY e TEXT, MODIFY a DECIMAL(12,1)",
		"DELETE FROM t WHERE id = 2; ALTER TABLE t DROP id, ADD PRIMARY KEY (c)",
	} {
		p.Exec(change)
		p.RunInto(target)
		assertVerdict(t, p, pg.URL(), "t")
		source := p.Source("t")
		source.Omit = []string{"e"} // The oracle cannot read a TEXT column from jsonb.
		harness.Loaded{Postgres: pg, Table: "t"}.AssertEquals(t, source)
	}
}
