package tests

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// createBulky makes a table whose records fill a pipe many times over, so that a test that stops reading
// holds the tap in the middle of its copy.
func createBulky(p *harness.Pipeline, name string, count int) {
	p.Exec("CREATE TABLE %[1]s (id INT PRIMARY KEY, v INT, pad TEXT); INSERT INTO %[1]s SELECT n, 0, REPEAT('x', 2000) FROM %s", name, harness.Numbers(count))
}

func isCopying(b harness.Bookmark) bool { return b["copy_ranges"] != nil }

func TestRowMovedBetweenPartitionsDuringAnInterruptedCopy(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE t (a INT, b INT, pad TEXT, PRIMARY KEY (a, b))
			PARTITION BY RANGE (b) (PARTITION low VALUES LESS THAN (1000), PARTITION high VALUES LESS THAN MAXVALUE);
			INSERT INTO t SELECT 1, 2 * n, REPEAT('x', 2000) FROM %s`, harness.Numbers(600))
		p.SetMethod(logBased)
		p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 50, 0
		p.Destination.IgnoreActivateVersion = true
		process := p.Start()
		saved := process.UntilState()

		p.Exec("INSERT INTO t VALUES (1, 1001, 'moving')")
		process.Until(func(m oracle.Message) bool { return m.Record.Field("b") == "1002" })
		p.Exec("UPDATE t SET b = 1 WHERE b = 1001")
		process.Signal(os.Kill)
		process.CloseStdout()
		process.Wait()
		if p.State = saved; !isCopying(p.Bookmark("t")) || len(p.Differences(p.Source("t"))) == 0 {
			t.Fatalf("the copy was not interrupted: %v", saved)
		}

		// The new key lies behind the saved cursor, and the old one ahead of it.
		p.Run()
		p.AssertEqualsSource("t")
	})
}

func TestKeyOrderDiffersFromTheColumnsAndTheAutoIncrement(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(_ *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE t (id INT AUTO_INCREMENT, col1 VARCHAR(9), note INT, tenant_id INT, PRIMARY KEY (tenant_id, col1), KEY (id));
			INSERT INTO t SELECT 1 + (100 - n) DIV 2, LPAD(n MOD 10, 3, 'k'), -n, n DIV 10 FROM %s`, harness.Numbers(100))
		p.Select("t", logBased, "")
		p.Metadata("t")["table-key-properties"] = []string{"col1", "tenant_id"}
		p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 7, 0
		first := p.Run()
		first.AssertSent("t", 100, 0)
		p.AssertEqualsSource("t")

		p.State = first.States[4]
		p.Exec("UPDATE t SET note = 1 WHERE tenant_id = 0 AND col1 = 'kk1'; UPDATE t SET tenant_id = -1 WHERE tenant_id = 9")
		p.Run()
		p.AssertEqualsSource("t")
	})
}

// TestCopyResumesAtEveryRowOfEveryKey leaves the edge values of each type to the tests of internal/keyset.
func TestCopyResumesAtEveryRowOfEveryKey(t *testing.T) {
	t.Parallel()
	const rows = 4
	keys := map[string][2]string{
		"unsigned": {"BIGINT UNSIGNED", "0, 9007199254740993, 18446744073709551614, 18446744073709551615"},
		"text":     {"VARCHAR(4) COLLATE utf8mb4_unicode_ci", `'a', 'B', 'é"', 'Z😀'`},
		"latin":    {"CHAR(4) CHARSET latin1", `'', 'å', '0x41', 'z'`},
		"bytes":    {"VARBINARY(4)", "X'', X'00', X'0000', X'FF'"},
		"padded":   {"BINARY(4)", "X'', X'01', X'2020', X'FF'"},
		"labels":   {"ENUM('z', '3', 'a', 'm')", "1, 2, 3, 4"},
		"members":  {"SET('z', 'a')", "0, 1, 2, 3"},
		"bits":     {"BIT(64)", "0, 48, 256, 18446744073709551615"},
		"flag":     {"TINYINT(1)", "-1, 0, 1, 2"},
		"exact":    {"DECIMAL(30,10)", "-1, 0, 12345678901234567890.0000000001, 12345678901234567890.0000000002"},
		"single":   {"FLOAT", "-0.1, 0.1, 16777216, 16777218"},
		"rounded":  {"FLOAT(7,2)", "-0.1, 0.1, 0.3, 99999.99"},
		"twice":    {"DOUBLE", "-1e300, 0.1, 0.3, 0.30000000000000004"},
		"day":      {"DATE", "'1000-01-01', '2024-02-28', '2024-02-29', '9999-12-31'"},
		"moment":   {"TIMESTAMP(6) DEFAULT '2000-01-01'", "'1970-01-02', '2024-01-01', '2024-01-01 00:00:00.000001', '2038-01-01'"},
		"span":     {"TIME(1)", "'-838:59:59', '-00:00:00.5', '9:00:00', '100:00:00'"},
	}
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		for name, key := range keys {
			p.Exec("CREATE TABLE `%[1]s` (k %s PRIMARY KEY, v INT, w INT DEFAULT 7); INSERT INTO `%[1]s` (k) VALUES (%[3]s)", name, key[0], strings.ReplaceAll(key[1], ", ", "), ("))
		}
		p.SetMethod(logBased)
		p.Config["chunk_rows"], p.Config["state_interval_seconds"], p.Config["parallelism"] = 1, 0, 1
		whole := p.Run()
		p.Config["state_interval_seconds"] = nil
		for sent := 1; sent <= rows; sent++ {
			bookmarks := map[string]any{}
			for name := range keys {
				bookmarks[p.Stream(name)] = map[string]any(bookmarkAfter(t, whole, p.Stream(name), sent))
			}
			p.State = harness.State{"bookmarks": bookmarks}
			resumed := p.Run()
			for name := range keys {
				if got, want := resumed.Records(name), whole.Records(name)[sent:]; len(got) != rows-sent || sent < rows && !reflect.DeepEqual(got, want) {
					t.Errorf("%s: after %d rows came %s, want %s", name, sent, got, want)
				}
			}
		}

		// A minimal image makes the tap look each key up.
		for name := range keys {
			p.Exec("SET binlog_row_image = MINIMAL; UPDATE `%[1]s` SET v = 1; DELETE FROM `%[1]s` ORDER BY k DESC LIMIT 1", name)
		}
		p.Run()
		for name := range keys {
			p.AssertEqualsSource(name)
		}
	})
}

// bookmarkAfter gives a stream's bookmark in the last STATE with a cursor that follows so many of its records.
// The log can print an earlier one between a chunk's rows and the move of its cursor.
func bookmarkAfter(t *testing.T, run *harness.Run, stream string, records int) (last harness.Bookmark) {
	t.Helper()
	for _, m := range run.Messages {
		switch {
		case m.Type == oracle.TypeRecord && m.Stream == stream:
			records--
		case m.Type == oracle.TypeState && records == 0:
			if bookmark := harness.ParseState(t, m.Value).Bookmark(stream); strings.Contains(fmt.Sprint(bookmark["copy_ranges"]), "[[[") {
				last = bookmark
			}
		}
	}
	if last == nil {
		t.Fatalf("%s has no STATE at that row", stream)
	}
	return last
}

func TestCopyPagesThroughEachLabelOfAKey(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(`CREATE TABLE t (kind ENUM('z', 'unused', 'm', 'a'), marks SET('y', 'x'), n INT, PRIMARY KEY (kind, marks, n));
		INSERT INTO t SELECT ELT(1 + n MOD 3, 'a', 'm', 'z'), n MOD 4, n FROM %s`, harness.Numbers(100))
	for _, rows := range []int{1, 4, 30} {
		p.Config["chunk_rows"] = rows
		p.Run().AssertSent("t", 100, 0)
		p.AssertEqualsSource("t")
	}
}

func TestTablesWithoutAPlainPrimaryKey(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(_ *testing.T, p *harness.Pipeline) {
		tables := map[string]string{
			"by_unique": "UNIQUE (n, v), UNIQUE (name, n)", "by_prefix": "PRIMARY KEY (name(3))",
			"descending": "PRIMARY KEY (n DESC)", "keyless": "UNIQUE (v)",
		}
		for name, key := range tables {
			p.Exec("CREATE TABLE %[1]s (n INT NOT NULL, name VARCHAR(9) NOT NULL, v INT, %s); INSERT INTO %[1]s SELECT n, n, NULL FROM %[3]s", name, key, harness.Numbers(20))
		}
		p.SetMethod(logBased)
		p.Config["chunk_rows"] = 3
		first := p.Run()
		first.AssertLogged("append-only")
		for name := range tables {
			first.AssertSent(name, 20, 0)
			p.Exec("INSERT INTO %s VALUES (21, '21', 1)", name)
		}
		p.Run()
		for name := range tables {
			p.AssertEqualsSource(name)
			p.AssertNoWarnings(name)
			p.Exec("UPDATE %[1]s SET n = 30, name = '30' WHERE n = 1; DELETE FROM %[1]s WHERE n = 2", name)
		}
		p.Run().AssertSent("keyless", 1, 0)
		p.AssertEqualsSource("by_unique", "by_prefix", "descending")
		p.AssertWarning("keyless", "has no key")
	})
}

func TestKeyOverriddenInTheCatalog(t *testing.T) {
	t.Parallel()
	for name, columns := range map[string]string{
		"unique":     "id INT PRIMARY KEY, code INT NOT NULL UNIQUE",
		"not unique": "id INT PRIMARY KEY, code INT",
		"no index":   "id INT, code INT",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			p.Exec("CREATE TABLE t (%s); INSERT INTO t SELECT n, 100 - n FROM %s", columns, harness.Numbers(20))
			p.Select("t", logBased, "")
			p.Metadata("t")["table-key-properties"] = []string{"code"}
			p.Config["chunk_rows"] = 3
			p.Run().AssertSent("t", 20, 0)

			p.Exec("UPDATE t SET id = 50 WHERE id = 1; DELETE FROM t WHERE id = 2; UPDATE t SET code = 7 WHERE id = 3")
			if name != "unique" {
				// While this runs, two rows share each code.
				p.Exec("UPDATE t SET code = code + 1 ORDER BY code")
			}
			p.Run().AssertNoReload("t", 50)
			p.AssertEqualsSource("t")
			p.AssertNoWarnings("t")
		})
	}
}

func TestFirstLoadOutlastsTheLog(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MySQL84))
	createBulky(p, "t", 3000)
	p.SetMethod(logBased)
	p.Config["chunk_rows"], p.Config["state_interval_seconds"], p.Config["max_rows_per_second"], p.Config["on_log_gap"] = 20, 0, 1000, "fail"
	process := p.Start()
	for round := 1; round <= 3; round++ {
		process.UntilRecords("t", 100*round)
		p.Exec("UPDATE t SET v = 1 WHERE id = %[1]d; DELETE FROM t WHERE id = 10 + %[1]d; FLUSH BINARY LOGS", round)
		logs := p.Server.Rows(t, "SHOW BINARY LOGS")
		for p.Bookmark("t").Text("log_file") != logs[len(logs)-1][0] {
			process.UntilState()
		}
		p.Server.PurgeLogs(t)
	}
	for p.Bookmark("t").Text("log_file") != p.Server.Value(t, "SHOW BINARY LOGS") {
		process.UntilState()
	}
	process.Kill()
	if !isCopying(p.Bookmark("t")) {
		t.Fatal("the copy ended before the log was purged")
	}
	p.Config["max_rows_per_second"], p.Config["chunk_rows"] = nil, nil
	p.Run().AssertLogged("finish the copy")
	p.AssertEqualsSource("t")
	p.AssertNoWarnings("t")
}

func TestJobsShareASourceSideBySide(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, first *harness.Pipeline) {
		jobs := map[string]*harness.Pipeline{"a": first, "b": harness.Attach(t, first.Server, first.Database), "c": harness.Attach(t, first.Server, first.Database)}
		running := map[string]*harness.Process{}
		for name, job := range jobs {
			createBulky(job, name, 10)
			job.SetMethod(logBased)
			job.Config["select"] = []string{job.Stream(name)}
			running[name] = job.Start("--follow")
			running[name].UntilState()
		}
		first.Exec("BEGIN; UPDATE a SET v = 1; DELETE FROM b; INSERT INTO c SELECT -id, v, '' FROM a; COMMIT")
		for name, job := range jobs {
			running[name].UntilRecords(name, 20)
			run := stopFollowing(running[name])
			job.AssertEqualsSource(name)
			if bookmarks, _ := job.State["bookmarks"].(map[string]any); len(bookmarks) != 1 || strings.Contains(run.Stderr, "lost the source") {
				t.Errorf("job %s was disturbed, or holds others' bookmarks: %v\n%s", name, job.State, run.Stderr)
			}
		}
	})
}
