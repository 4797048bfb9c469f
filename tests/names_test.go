package tests

import (
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

var awkwardNames = []string{
	"two words", " leading", "a.b", "a-b", "back`tick", "`", "it's", `say "hi"`, `back\slash`, `ends\`, "100%", "%s", "a_b", "why?", "*", "[a]", "!not",
	"a,b", "a=b", "select", "order", "1e5", "123", "/* c */", "-- c", "#c", "a;b", "@v", "tab\there", "new\nline", "Größe", "заказы", "注文", "MixedCase",
	strings.Repeat("é", 40),
}

func backticked(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// inAwkwardDatabase returns a pipeline on a database whose name needs every kind of quoting.
func inAwkwardDatabase(t *testing.T, plain *harness.Pipeline) *harness.Pipeline {
	t.Helper()
	name := plain.Database + " a.b-c`d'e\"f%?,é注\\"
	plain.Exec("CREATE DATABASE " + backticked(name))
	return harness.Attach(t, plain.Server, name)
}

// Each name serves as a table, as its key and its index, and at the start of its replication key.
func TestAwkwardNamesUnderEachMethod(t *testing.T) {
	t.Parallel()
	flavors := []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB}
	harness.OnEach(t, flavors, func(t *testing.T, plain *harness.Pipeline) {
		writer := inAwkwardDatabase(t, plain)
		forEachName := func(statements string) {
			var all []string
			for _, name := range awkwardNames {
				all = append(all, strings.NewReplacer("NAME", backticked(name), "CHANGED", backticked(name+" at"), "ADDED", backticked(name+"+")).Replace(statements))
			}
			writer.Exec(strings.Join(all, ";"))
		}
		forEachName(`CREATE TABLE NAME (NAME INT PRIMARY KEY, v INT, w INT DEFAULT 5,
			CHANGED TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6), KEY NAME (CHANGED));
			INSERT INTO NAME (NAME, v) VALUES (1, 1), (2, 2), (3, 3)`)

		pipelines := map[string]*harness.Pipeline{}
		for _, method := range allMethods {
			p := harness.Attach(t, writer.Server, writer.Database)
			p.Config["chunk_rows"], p.Config["include_new_columns"] = 2, true
			p.SetMethod(method)
			pipelines[method] = p
		}
		for _, name := range awkwardNames { // The other two select by their config.
			pipelines[logBased].Select(name, logBased, name+" at")
		}
		syncAll := func() {
			for method, p := range pipelines {
				run := p.Run()
				for _, name := range awkwardNames {
					p.AssertEqualsSource(name)
					p.AssertNoWarnings(name)
					if got := p.Bookmark(name); got.Text("replication_method") != method || got.Text("replication_key") != name+" at" {
						t.Errorf("under %s, %q has the bookmark %v", method, name, got)
					}
					if counts := run.Counts(name); counts.Activations > 0 && method != fullTable && counts.Records > 3 {
						t.Errorf("under %s, %q was copied again", method, name)
					}
				}
			}
		}
		syncAll()
		forEachName(`INSERT INTO NAME (NAME, v) VALUES (4, 4);
			SET binlog_row_image = MINIMAL; UPDATE NAME SET v = 0 WHERE NAME < 3; SET binlog_row_image = FULL;
			ALTER TABLE NAME ADD ADDED INT AFTER NAME; UPDATE NAME SET ADDED = 9 WHERE NAME = 4`)
		syncAll()
	})
}

func TestAwkwardColumnInFilter(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	var columns, conditions []string
	for _, name := range awkwardNames {
		columns = append(columns, backticked(name)+" INT DEFAULT 1")
		conditions = append(conditions, backticked(name)+" = 1")
	}
	p.Exec("CREATE TABLE wide (id INT PRIMARY KEY, %s); INSERT INTO wide (id) VALUES (1), (2)", strings.Join(columns, ", "))
	source := p.Source("wide")
	source.Where = strings.Join(conditions, " AND ")
	p.SetOption("wide", "where", source.Where)
	p.SetMethod(logBased)
	p.Run().AssertSent("wide", 2, 0)
	p.Exec("UPDATE wide SET `why?` = 0 WHERE id = 1; INSERT INTO wide (id) VALUES (3)")
	p.Run().AssertSent("wide", 1, 1)
	p.AssertEquals(source)
}

func TestTablesThatDifferOnlyInCaseOrAccentStayApart(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(_ *testing.T, p *harness.Pipeline) {
		names := []string{"cafe", "Cafe", "café"}
		for i, name := range names {
			p.Exec("CREATE TABLE %s (id%d INT PRIMARY KEY); INSERT INTO %[1]s VALUES (%[2]d)", name, i)
		}
		p.SetMethod(logBased)
		p.Run()
		for i, name := range names {
			p.Exec("INSERT INTO %s VALUES (%d)", name, 10+i)
		}
		p.Run()
		p.AssertEqualsSource(names[0], names[1:]...)
	})
}

// Unicode's case folding makes one letter of σ and ς, and of µ and μ. The server does not.
func TestColumnsThatOnlyFoldAlikeStayApart(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL84, testserver.MariaDB}, func(_ *testing.T, p *harness.Pipeline) {
		p.Exec("CREATE TABLE t (σ INT, ς INT PRIMARY KEY, µ INT, μ INT); INSERT INTO t VALUES (1, 2, 3, 4), (1, 3, 3, 4)")
		p.SetMethod(logBased)
		p.Run()
		p.Exec("INSERT INTO t VALUES (1, 5, 6, 7); DELETE FROM t WHERE ς = 2")
		p.Run().AssertSent("t", 1, 1)
		p.AssertEqualsSource("t")
		p.Exec("ALTER TABLE t DROP μ; INSERT INTO t VALUES (1, 8, 9)")
		p.Run().AssertSent("t", 1, 0)
		p.AssertEqualsSource("t")
	})
}

func TestTwoTablesWithOneStreamIDAreRefused(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	other := p.Database + "-a"
	p.Exec("CREATE TABLE `a-b` (id INT PRIMARY KEY); CREATE DATABASE `%s`; CREATE TABLE `%[1]s`.b (id INT PRIMARY KEY)", other)
	p.Config["filter_dbs"] = []string{p.Database, other}
	for _, result := range []harness.Result{p.Command("--discover"), p.Command()} {
		result.AssertFailed(2, backticked(p.Database)+".`a-b`", backticked(other)+".`b`")
		if len(result.Stdout) > 0 {
			t.Errorf("printed %s", result.Stdout)
		}
	}
}

// textLikeSQL would end a careless literal or name, and change the query or the table.
var textLikeSQL = []string{
	`' OR '1'='1`, `\' OR 1 -- `, `'; DELETE FROM notes; -- `, `" OR ""="`, "` OR 1 -- ", `\`, `?`, `%s`, `0x41`, `0 OR 1`, `_utf8mb4'a'`, "a\x00b",
}

func TestTextKeysThatLookLikeSQLStayValues(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Exec("CREATE TABLE notes (id VARCHAR(40) COLLATE utf8mb4_bin PRIMARY KEY, v INT, w INT)")
		for _, text := range textLikeSQL {
			p.Exec("INSERT INTO notes VALUES (X'%x', 0, 0)", text)
		}
		// Each key becomes a copy's cursor, then a re-read's lookup.
		p.Config["chunk_rows"], p.Config["session_sqls"] = 1, []string{"SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"}
		p.Select("notes", logBased, "id")
		p.Run().AssertSent("notes", len(textLikeSQL), 0)
		p.Exec("SET binlog_row_image = MINIMAL; UPDATE notes SET v = 1")
		p.Run().AssertSent("notes", len(textLikeSQL), 0)
		p.AssertEqualsSource("notes")

		p.Select("notes", incremental, "id")
		p.Config["chunk_rows"] = nil
		for _, text := range textLikeSQL {
			p.State = nil
			p.EditState("notes", harness.Bookmark{"replication_key": "id", "replication_key_value": text, "version": 1})
			want := p.Server.Value(t, fmt.Sprintf("SELECT COUNT(*) FROM %s.notes WHERE BINARY id >= X'%x'", p.Database, text))
			if got := p.Run().Counts("notes").Records; fmt.Sprint(got) != want {
				t.Errorf("from the key %q came %d rows, want %s", text, got, want)
			}
		}
		p.AssertEqualsSource("notes")
	})
}

func TestStateAndConfigThatLookLikeSQLAreRefused(t *testing.T) {
	t.Parallel()
	const text = "0 OR 1; DELETE FROM orders; -- '`"
	p := onMySQL84(t)
	createOrders(p, 5)
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 1, 0
	p.SetMethod(incremental)
	states := p.Run().States
	midCopy, copied := states[0], p.State

	for name, spoil := range map[string]func(p *harness.Pipeline){
		"key value": func(p *harness.Pipeline) { p.EditState("orders", harness.Bookmark{"replication_key_value": text}) },
		"cursor": func(p *harness.Pipeline) {
			p.State = midCopy
			p.EditState("orders", harness.Bookmark{"copy_ranges": [][][]string{{{text}, {}}}})
		},
		"gtid": func(p *harness.Pipeline) {
			p.EditState("orders", harness.Bookmark{"replication_method": logBased, "gtid": text})
		},
		"key name": func(p *harness.Pipeline) { p.SetOption("orders", "replication_key", text) },
		"filter":   func(p *harness.Pipeline) { p.SetOption("orders", "where", "id = "+text) },
	} {
		t.Run(name, func(t *testing.T) {
			spoiled := harness.Attach(t, p.Server, p.Database)
			spoiled.SetMethod(incremental)
			spoiled.State = copied
			spoil(spoiled)
			run := spoiled.TryRun()
			run.AssertFailed(2, "orders")
			run.AssertSent("orders", 0, 0)
			if strings.Contains(run.Stderr, "SQL syntax") {
				t.Errorf("the text reached the server as SQL: %s", run.LastLine())
			}
		})
	}

	p.Config["filter_dbs"] = []string{p.Database, "x') OR 1 -- ", `x\`}
	p.Discover()
	if streams, _ := p.Catalog["streams"].([]any); len(streams) != 1 {
		t.Errorf("discovered %d streams, want 1", len(streams))
	}
	p.AssertEqualsSource("orders")
}
