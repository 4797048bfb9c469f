package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value/typecase"
	"tap-mysql/tests/harness"
)

func ordersInLake(t *testing.T) (*harness.Pipeline, *harness.Lake) {
	t.Helper()
	p := onMySQL84(t)
	createOrders(p, 100)
	p.SetMethod(logBased)
	return p, p.Lake()
}

func resync(p *harness.Pipeline, l *harness.Lake, tables ...string) {
	for _, table := range tables {
		p.EditState(table, harness.Bookmark{"resync": true})
	}
	l.Save(p.State)
}

func assertLakeIsRight(p *harness.Pipeline, l *harness.Lake, tables ...string) {
	l.AssertEqualsSource(tables...)
	p.Command("verify", "--against", l.Folder).AssertSucceeded()
}

func TestEveryTypeIsRightInALake(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL84, testserver.MariaDB}, func(t *testing.T, p *harness.Pipeline) {
		table := typeTable{"all_types", loadCases(t, p.Server.Flavor, func(c typecase.Case) bool { return hasDefaultOptions(c) && !hasHiddenLabel(c) })}
		table.create(p)
		p.SetMethod(logBased)
		l := p.Lake()
		l.Run()
		table.fill(p)
		for _, path := range []string{"the log", "a copy"} {
			l.Run()
			rows := l.Current(table.name)
			if len(rows.Records) != table.rows() {
				t.Fatalf("%s gave %d rows, want %d", path, len(rows.Records), table.rows())
			}
			for _, record := range rows.Records {
				var id int
				_ = json.Unmarshal(record["id"], &id) // With 0 the test fails below.
				for _, c := range table.cases {
					if got, want := record.Field(caseColumn(c)), caseValue(c, id); !isSameValue(got, want.JSON, rows.Types[caseColumn(c)]) {
						t.Errorf("%s: %s: %.80s gives %.200s, want %.200s", path, c.Place, want.SQL, got, want.JSON)
					}
				}
			}
			p.Command("verify", "--against", l.Folder).AssertSucceeded()
			resync(p, l, table.name)
		}
	})
}

// isSameValue allows for Python's spelling of floats and text, and for decimals that are too wide to be anything but text.
func isSameValue(got, want, kind string) bool {
	var gotNumber, wantNumber float64
	var gotText, wantText string
	switch {
	case got == want:
		return true
	case kind == "FLOAT" || kind == "DOUBLE":
		return json.Unmarshal([]byte(got), &gotNumber) == nil && json.Unmarshal([]byte(want), &wantNumber) == nil && gotNumber == wantNumber && got != "null"
	case kind == "DATE":
		return strings.TrimSuffix(got, `"`)+`T00:00:00+00:00"` == want
	case kind == "VARCHAR" && got != "null" && want != "null":
		return json.Unmarshal([]byte(got), &gotText) == nil && (gotText == want || json.Unmarshal([]byte(want), &wantText) == nil && gotText == wantText)
	}
	return false
}

func TestLakeFollowsChangesOfRowsAndColumns(t *testing.T) {
	t.Parallel()
	p, l := ordersInLake(t)
	p.Exec("CREATE TABLE keyless SELECT id, item FROM orders; CREATE TABLE whole LIKE orders; INSERT INTO whole SELECT * FROM orders; CREATE TABLE `nothing` (id INT)")
	p.SetOption("whole", "replication_method", fullTable)
	for _, change := range []string{
		"DO 0",
		"UPDATE orders SET price = price + 1; DELETE FROM orders WHERE id < 3; UPDATE orders SET id = 1 WHERE id = 50; DELETE FROM whole WHERE id < 9;" +
			"INSERT INTO keyless VALUES (1, 'a'), (1, 'a')",
		"ALTER TABLE orders MODIFY id BIGINT, MODIFY price DECIMAL(30,2), ADD `it's \"new\"` DOUBLE; INSERT INTO orders VALUES (1e12, 'x', 1e20, NOW(), 0.1)",
		"ALTER TABLE orders MODIFY `it's \"new\"` DECIMAL(38,30), MODIFY item BLOB, MODIFY updated_at DATETIME(6);" +
			"UPDATE orders SET `it's \"new\"` = 0.123456789012345678901234567891 WHERE id < 9",
		"UPDATE orders SET price = 1 WHERE id = 7; ALTER TABLE orders DROP price, DROP PRIMARY KEY, ADD PRIMARY KEY (updated_at, id)",
		"TRUNCATE keyless; TRUNCATE orders; INSERT INTO orders (id, item, updated_at) VALUES (1, 'after', NOW())",
	} {
		p.Exec(change)
		l.Run()
		assertLakeIsRight(p, l, "orders", "keyless", "whole", "nothing")
	}
	if types := l.Current("orders").Types; len(types) != 4 {
		t.Errorf("current.sql has the columns %v", types)
	}
}

func TestLakeIsRightAfterAReplayAndAfterALostState(t *testing.T) {
	t.Parallel()
	p, l := ordersInLake(t)
	l.Run()
	early := p.State
	p.Exec("UPDATE orders SET price = 1 WHERE id < 9; DELETE FROM orders WHERE id = 2")
	resync(p, l, "orders")
	l.Run()

	// These rows have a version that has been retired, and must count all the same.
	p.Exec("UPDATE orders SET price = 2 WHERE id < 5")
	l.Save(early)
	l.Run()
	assertLakeIsRight(p, l, "orders")

	p.Exec("DELETE FROM orders WHERE id = 3")
	l.Save(nil)
	l.Run()
	assertLakeIsRight(p, l, "orders")
}

func TestActivationInALakeRetiresOneMember(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(`CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b (id BIGINT UNSIGNED PRIMARY KEY, v DECIMAL(6,2), more TEXT);
		INSERT INTO a VALUES (1, 1), (2, 2); INSERT INTO b VALUES (1, 1.25, 'x'), (2, 2.5, 'y')`)
	p.SetMethod(logBased)
	p.Config["streams"] = map[string]any{"*": map[string]any{"merge_into": "both"}}
	l := p.Lake()
	l.Run()
	p.Exec("TRUNCATE a; INSERT INTO a VALUES (3, 3); DELETE FROM b WHERE id = 1")
	l.Run()
	for _, table := range []string{"a", "b"} {
		harness.DuckDB(t, fmt.Sprintf("FROM (%s) WHERE _sdc_source_table = '%s'", l.SQL("both", "current.sql"), table)).AssertEquals(t, p.Source(table))
		p.AssertNoWarnings(table)
	}
	p.Command("verify", "--against", l.Folder).AssertSucceeded()
}

func TestLakeUnderFollowKeepsOtherRunsOut(t *testing.T) {
	t.Parallel()
	p, l := ordersInLake(t)
	p.Config["flush_interval_seconds"] = 0.1
	running := l.Start("--follow")
	running.Await("a state", func() bool { return l.State() != nil })
	p.Exec("DELETE FROM orders WHERE id = 1; ALTER TABLE orders ADD note TEXT; UPDATE orders SET note = 'x' WHERE id = 2")
	running.Await("the changes", func() bool {
		current, err := harness.TryDuckDB(t, l.SQL(p.Stream("orders"), "current.sql"))
		// The ALTER's first file may come between reading the query and running it.
		if err != nil && !strings.Contains(err.Error(), "this query is out of date") {
			t.Fatal(err)
		}
		return err == nil && len(current.Differences(t, p.Source("orders"))) == 0
	})

	other := &harness.Lake{Runner: p.Runner(), Folder: l.Folder}
	other.Start().Wait().AssertFailed(1, "is in use by another run")
	running.Signal(os.Interrupt)
	running.Wait().AssertSucceeded()
	other.Run()
	assertLakeIsRight(p, l, "orders")
}

func TestLakeRefusesWhatWouldLeaveItWrong(t *testing.T) {
	t.Parallel()
	p, l := ordersInLake(t)
	l.Start("--", "cat").Wait().AssertFailed(2, "not both")
	l.Run()

	l.Folder = filepath.Join(t.TempDir(), "it's [a] *lake", "year=1")
	for range 2 {
		l.Start().Wait().AssertFailed(2, "the lake has no", "state resync")
	}
	resync(p, l, "orders")
	l.Run()
	assertLakeIsRight(p, l, "orders")

	marker := filepath.Join(l.Folder, "_lake.json")
	write := func(content string) {
		if err := os.WriteFile(marker, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(`{"format": 2}`)
	l.Start().Wait().AssertFailed(2, "a later release")
	if err := os.Remove(marker); err != nil {
		t.Fatal(err)
	}
	l.Start().Wait().AssertFailed(2, "_lake.json is missing", "highest_sequence_key")
	highest := harness.DuckDB(t, "SELECT max(_sdc_sequence_key) AS n, max(_sdc_table_version) AS v FROM '"+strings.NewReplacer("'", "''", "[", "[[]").Replace(l.Folder)+"/*/*.parquet'")
	write(`{"format": 1, "highest_sequence_key": ` + highest.Records[0].Field("n") + `, "highest_table_version": ` + highest.Records[0].Field("v") + "}")
	p.Exec("UPDATE orders SET price = 0")
	l.Run()
	assertLakeIsRight(p, l, "orders")
}

func TestPartsOfASplitFillALakeSideBySide(t *testing.T) {
	p := newSplittable(t, testserver.MySQL84, divisible)
	l := p.Lake()
	l.Run()
	p.Exec("DELETE FROM t WHERE id < 9; SET sql_log_bin = 0; DELETE FROM t WHERE id = 9; UPDATE t SET v = 0 WHERE id MOD 9 = 0")
	resync(p, l, "t")
	s := splitState(t, p, 2, "--lake", l.Folder)
	var parts []*harness.Lake
	var running []*harness.Running
	for _, state := range s.states {
		part := &harness.Lake{Runner: p.Runner(), Folder: l.Folder}
		part.Save(state)
		parts, running = append(parts, part), append(running, part.Start())
	}
	unstarted := s.states[0]
	for i, part := range parts {
		running[i].Wait().AssertSucceeded()
		s.states[i] = part.State()
	}
	// A part that is tried again writes its rows twice, under one sequence key.
	p.Exec("UPDATE t SET v = -1 WHERE id MOD 1000 = 0; DELETE FROM t WHERE id = 20")
	parts[0].Save(unstarted)
	parts[0].Run()

	s.merge()
	l.Save(p.State)
	l.Run()
	assertLakeIsRight(p, l, "t")
	parts[0].Save(unstarted)
	parts[0].Start().Wait().AssertFailed(2, "the part is void")
}

func TestSplitForATargetIsRefusedByALakeThatCouldNotRetireItsRows(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]map[string]any{
		"batched":             {"activate_version": false, "batch_config": map[string]any{"storage": map[string]any{"root": t.TempDir()}}},
		"merged":              {"streams": map[string]any{"*": map[string]any{"merge_into": "{database}-{table}"}}},
		"merged, with a hint": {"streams": map[string]any{"*": map[string]any{"merge_into": "{database}-{table}"}}, "target": "target-pg"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			p.Exec(threeRows)
			p.SetMethod(logBased)
			maps.Copy(p.Config, config)
			l := p.Lake()
			l.Run()
			p.Exec("TRUNCATE t; INSERT INTO t VALUES (9, 9)")
			part := &harness.Lake{Runner: p.Runner(), Folder: l.Folder}
			if before := p.State; config["target"] == nil {
				part.Save(splitState(t, p, 1).states[0])
				part.Start().Wait().AssertFailed(2, "again with --lake")
				p.State = before
			}

			s := splitState(t, p, 1, "--lake", l.Folder)
			part.Save(s.states[0])
			part.Run()
			s.states[0] = part.State()
			s.merge()
			l.Save(p.State)
			l.Run()
			assertLakeIsRight(p, l, "t")
			p.AssertNoWarnings("t")
		})
	}
}

func TestVerifyFindsAndMendsWhatALakeLacks(t *testing.T) {
	t.Parallel()
	p, l := ordersInLake(t)
	p.Config["decimal_as_string"] = true
	l.Run()
	p.Exec("SET sql_log_bin = 0; DELETE FROM orders WHERE id = 1; UPDATE orders SET price = 0 WHERE id = 2; INSERT INTO orders (id, item) VALUES (500, 'new')")
	p.Command("verify", "--against", l.Folder).AssertFailed(3, "in 3 rows", "add --repair")
	p.Command("verify", "--against", l.Folder, "--repair").AssertFailed(3, "written to the lake")
	assertLakeIsRight(p, l, "orders")
}

// compact follows the manual's steps for one stream.
func compact(t *testing.T, l *harness.Lake, stream string) {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "lake.md"))
	steps := regexp.MustCompile("(?s)```sh\ncd lake/\\S+\n(.*?)```").FindSubmatch(manual)
	if err != nil || steps == nil {
		t.Fatal("the manual has no steps for compacting", err)
	}
	const duckdb = `duckdb() { "$PYTHON" -c 'import duckdb, sys; duckdb.execute(sys.stdin.read())'; }` + "\n"
	cmd := exec.Command("sh", "-ec", duckdb+string(steps[1]))
	cmd.Dir, cmd.Env = filepath.Join(l.Folder, stream), append(os.Environ(), "PYTHON="+filepath.Join(testserver.Tool(t, "parquet-readers"), "python"))
	harness.Execute(t, cmd).AssertSucceeded()
}

func TestCompactionKeepsTheTable(t *testing.T) {
	t.Parallel()
	p, l := ordersInLake(t)
	p.Exec(`ALTER TABLE orders ADD (a DECIMAL(30,2) DEFAULT 1.5, b JSON DEFAULT ('[1]'), c BLOB DEFAULT (x'FF'), d BIGINT UNSIGNED DEFAULT 18446744073709551615,
		e FLOAT DEFAULT 1.1, f DATE DEFAULT '1969-01-01', g BIT(1) DEFAULT 1)`)
	l.Run()
	for _, change := range []string{"UPDATE orders SET price = 1; DELETE FROM orders WHERE id < 11; ALTER TABLE orders DROP item", "UPDATE orders SET price = 2 WHERE id < 50"} {
		p.Exec(change)
		l.Run()
		compact(t, l, p.Stream("orders"))
		assertLakeIsRight(p, l, "orders")
		held := harness.DuckDB(t, fmt.Sprintf("SELECT count(*) || ' in ' || count(DISTINCT filename) AS held FROM read_parquet('%s/*/*.parquet', union_by_name = true, filename = true)", l.Folder))
		if got := held.Records[0].Field("held"); got != `"101 in 1"` {
			t.Errorf("the lake has the rows %s files, want 90, 10 deletes and an activation in one", got)
		}
	}
}

// The sample was written by the first release that had lakes, and must never change. TAP_WRITE_LAKE_SAMPLE names a folder for one
// in a new format.
func TestLakeOfTheFirstFormatIsReadAndContinued(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.SetMethod(logBased)
	p.Config["stream_name_format"] = "{table}"
	p.Exec("CREATE TABLE sample (id INT PRIMARY KEY, price DECIMAL(20,2), seen DATETIME); INSERT INTO sample VALUES (1, 1.5, '2024-01-02'), (2, NULL, NULL), (3, 3, NULL)")
	p.Exec("CREATE TABLE member (id INT PRIMARY KEY, mark TEXT); INSERT INTO member VALUES (1, 'old')")
	p.Config["streams"] = map[string]any{"member": map[string]any{"merge_into": "merged"}}
	l := p.Lake()
	const change = "DELETE FROM sample WHERE id = 2; ALTER TABLE sample ADD note TEXT; UPDATE sample SET note = 'thé' WHERE id = 3"
	if folder := os.Getenv("TAP_WRITE_LAKE_SAMPLE"); folder != "" {
		l.Folder = folder
		l.Run()
		p.Exec(change)
		l.Run()
		return
	}
	if err := os.CopyFS(l.Folder, os.DirFS("testdata/lake-1")); err != nil {
		t.Fatal(err)
	}
	p.Exec(change + "; DROP TABLE member; CREATE TABLE other (id INT PRIMARY KEY)")
	p.Config["streams"] = map[string]any{"other": map[string]any{"merge_into": "merged"}}
	p.Command("verify", "--against", l.Folder).AssertSucceeded()

	// With no copy, the new rows must join the sample's, and outrank them.
	p.Config["initial_copy"] = false
	l.Run()
	p.Exec("UPDATE sample SET price = 9 WHERE id = 1")
	l.Run()
	harness.DuckDB(t, l.SQL("sample", "current.sql")).AssertEquals(t, p.Source("sample"))
	// Only the sample's member has this column.
	assertGives(t, l, "merged", "SELECT mark FROM current", "old")
}

// TestLakeChaos kills runs into a lake while the tables are written to and altered, and goes back to earlier states.
// TAP_SOAK_ROUNDS sets the rounds for each server, and TAP_CHAOS_SEED the writes and the faults.
func TestLakeChaos(t *testing.T) {
	t.Parallel()
	rounds, seed := numberFromEnv(t, "TAP_SOAK_ROUNDS", 2), numberFromEnv(t, "TAP_CHAOS_SEED", 1)
	flavors := []testserver.Flavor{testserver.MySQL84}
	if rounds > 2 {
		flavors = append(flavors, testserver.MariaDB)
	}
	for i, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			c := &loaderChaos{Pipeline: harness.New(t, testserver.Start(t, flavor)), t: t, random: rand.New(rand.NewPCG(uint64(2*seed+i), 2)), extra: map[string][]string{}}
			var selected []string
			for _, table := range chaosTables {
				if table.create(c.Pipeline); table.pad == 0 {
					c.tables, selected = append(c.tables, table.name), append(selected, c.Stream(table.name))
				}
			}
			c.Config = map[string]any{"select": selected, "chunk_rows": 20, "flush_interval_seconds": 0.05}
			c.SetMethod(logBased)
			l := c.Lake()
			for range rounds {
				c.roundInLake(l)
			}
			t.Logf("%+v", c.tally)
		})
	}
}

func (c *loaderChaos) roundInLake(l *harness.Lake) {
	if c.State != nil {
		resync(c.Pipeline, l, pick(c.random, c.tables))
	}
	c.states = []harness.State{c.State}
	func() {
		defer startWriters(c.t, c.Pipeline, c.random.Uint64())()
		for range 4 {
			c.killedRunInLake(l)
		}
	}()
	l.Run()
	assertLakeIsRight(c.Pipeline, l, c.tables...)
}

func (c *loaderChaos) killedRunInLake(l *harness.Lake) {
	c.alter()
	running := l.Start("--follow")
	for range c.random.IntN(4) {
		before := fmt.Sprint(l.State())
		running.Await("a new state", func() bool { return fmt.Sprint(l.State()) != before })
		c.states = append(c.states, l.State())
	}
	if c.random.IntN(2) == 0 {
		c.alter()
	}
	time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond)
	running.Kill()
	if result := running.Wait(); result.ExitCode > 0 {
		c.t.Fatalf("the run failed:\n%s", result.Stderr)
	}
	c.tally.runs++
	c.tally.tapKills++
	if c.states = append(c.states, l.State()); c.random.IntN(2) == 0 {
		c.states = c.states[:1+c.random.IntN(len(c.states)-1)]
		l.Save(c.states[len(c.states)-1])
		c.tally.rewinds++
	}
}
