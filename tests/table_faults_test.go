package tests

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

const threeRows = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"

func syncedThreeRows(t *testing.T, server *testserver.Server) *harness.Pipeline {
	t.Helper()
	p := harness.New(t, server)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	p.Run()
	return p
}

func TestTableEmptiedOrReplacedWithNothingInTheLog(t *testing.T) {
	t.Parallel()
	for name, unlogged := range map[string]string{
		"emptied":  "TRUNCATE t",
		"made new": "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, v INT)",
		"swapped":  "CREATE TABLE n LIKE t; RENAME TABLE t TO o, n TO t; DROP TABLE o",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.OnEach(t, testserver.All, func(t *testing.T, p *harness.Pipeline) {
				p = syncedThreeRows(t, p.Server)
				p.Exec("OPTIMIZE TABLE t")
				p.Run().AssertNoReload("t", 0)
				p.Exec("SET sql_log_bin = 0; %s; SET sql_log_bin = 1; INSERT INTO t VALUES (9, 9)", unlogged)
				p.Run().AssertLogged("the log does not hold")
				p.AssertEqualsSource("t")
				p.Run().AssertNoReload("t", 0)
			})
		})
	}
}

func TestTruncateThatALogFilterHides(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MySQL84, "--binlog-do-db=shop")
	server.Exec(t, "CREATE DATABASE shop; CREATE DATABASE staging")
	p := harness.Attach(t, server, "shop")
	p.Exec("CREATE TABLE `é-p` (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2; INSERT INTO `é-p` VALUES (1), (2); " + threeRows)
	p.SetMethod(logBased)
	signInWithoutProcess(t, p)
	p.Run().AssertLogged("keeps a TRUNCATE out of the log", "grant the user PROCESS")
	p.Exec("GRANT PROCESS ON *.* TO '%s'@'%%'", p.Database)
	p.Run()
	server.Exec(t, "USE staging; TRUNCATE shop.t; INSERT INTO shop.t VALUES (9, 9); ALTER TABLE shop.`é-p` TRUNCATE PARTITION p0")
	p.Run()
	p.AssertEqualsSource("t", "é-p")

	p.Config["state_interval_seconds"] = 0.1
	tap := p.Start("--follow")
	tap.UntilState()
	p.Exec("OPTIMIZE TABLE t; INSERT INTO t VALUES (10, 10)")
	tap.UntilRecords("t", 1)
	tap.Until(func(oracle.Message) bool { return p.Bookmark("t")["table_identity"] == nil })
	tap.Until(func(oracle.Message) bool { return p.Bookmark("t")["table_identity"] != nil })
	tap.Run.AssertNoReload("t", 1)
	server.Exec(t, "USE staging; TRUNCATE shop.t")
	tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion })
	stopFollowing(tap)
	p.AssertEqualsSource("t")
}

func TestReplacedTableUnderIncremental(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT) PARTITION BY RANGE (id) " +
			"(PARTITION old VALUES LESS THAN (2), PARTITION rest VALUES LESS THAN MAXVALUE); INSERT INTO t (v) VALUES (1), (2), (3)")
		p.SetMethod(incremental)
		p.SetOption("t", "replication_key", "id")
		syncs := func(records int) {
			t.Helper()
			// Other tests' open transactions may hold the key back.
			p.EditState("t", harness.Bookmark{"replication_key_value": 3})
			p.Run().AssertSent("t", records, 0)
		}
		p.Run()
		p.Exec("ALTER TABLE t DROP PARTITION old; ALTER TABLE t FORCE")
		syncs(1)
		// The counter has passed the key again, so only the log tells.
		p.Exec("TRUNCATE t; INSERT INTO t (v) VALUES (5), (6), (7), (8)")
		syncs(4)
		p.AssertEqualsSource("t")
		p.AssertNoWarnings("t")
		p.Exec("SET sql_log_bin = 0; TRUNCATE t; INSERT INTO t (v) VALUES (9), (9), (9)")
		syncs(3)
		p.AssertWarning("t", "the log does not hold", "verify --repair")
	})
}

func TestTableThatAppearsWithoutAnInitialCopy(t *testing.T) {
	t.Parallel()
	for _, follows := range []bool{true, false} {
		p := onMySQL84(t)
		p.Exec(threeRows)
		p.Select("t", logBased, "")
		p.Exec("DROP TABLE t")
		p.Config["initial_copy"] = false
		if follows {
			tap := p.Start("--follow")
			tap.AwaitLog("waiting for")
			p.Exec(threeRows)
			tap.UntilRecords("t", 3)
			stopFollowing(tap)
		} else {
			p.Run()
			p.Exec(threeRows)
			p.Run()
		}
		p.AssertEqualsSource("t")
		p.AssertNoWarnings("t")
	}
}

func TestTableThatGoesSendsItsLastChanges(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, statements, warning string }{
		{"renamed", "RENAME TABLE t TO u", "was renamed to %s.u"},
		{"renamed twice", "ALTER TABLE t RENAME w; RENAME TABLE w TO u", "was renamed to %s.u"},
		{"dropped", "DROP TABLE t", "%s.t was dropped"},
	} {
		for _, hasCatalog := range []bool{true, false} {
			t.Run(fmt.Sprint(c.name, " with a catalog: ", hasCatalog), func(t *testing.T) {
				t.Parallel()
				p := syncedThreeRows(t, testserver.Shared(t, testserver.MySQL84))
				if hasCatalog {
					p.Select("t", logBased, "")
				}
				p.Exec("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 4); ALTER TABLE t ADD c INT FIRST; DELETE FROM t WHERE id = 2; " + c.statements)
				p.Run().AssertSent("t", 1, 2)
				p.AssertWarning("t", fmt.Sprintf(c.warning, p.Database))
				p.EditState("t", harness.Bookmark{"warnings": []string{}})
				p.Run().AssertSent("t", 0, 0)
				p.AssertNoWarnings("t")
			})
		}
	}
}

func TestTableThatIsOnlyHiddenSendsNothing(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	p.Run()
	p.Exec("REVOKE SELECT ON `%s`.* FROM '%[1]s'@'%%'; UPDATE t SET v = 0", p.Database)
	p.Run().AssertSent("t", 0, 0)
	p.AssertWarning("t", "may no longer read it")
	p.Exec("GRANT SELECT ON `%s`.* TO '%[1]s'@'%%'", p.Database)
	p.Run().AssertNoReload("t", 3)
	p.AssertEqualsSource("t")
	p.AssertNoWarnings("t")
}

func TestTableRenamedAwayAndBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, meanwhile  string
		isRun, isChanged bool
	}{
		{name: "at once", meanwhile: "RENAME TABLE away TO further, further TO away"},
		{name: "with a run in between", meanwhile: "DO 0", isRun: true},
		{name: "written", meanwhile: "UPDATE away SET v = 0", isChanged: true},
		{name: "altered", meanwhile: "ALTER TABLE away MODIFY v CHAR(9)", isChanged: true},
		{name: "emptied", meanwhile: "TRUNCATE away", isRun: true, isChanged: true},
		{name: "exchanged", meanwhile: "DROP TABLE away; CREATE TABLE away (id INT PRIMARY KEY, v INT)", isChanged: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := following(t, threeRows)
			p.Exec("DELETE FROM t WHERE id = 1; RENAME TABLE t TO away; " + c.meanwhile)
			if c.isRun {
				p.Run()
			}
			p.Exec("RENAME TABLE away TO t; INSERT INTO t VALUES (4, 4)")
			if run := p.Run(); !c.isChanged {
				run.AssertNoReload("t", 1)
			}
			p.AssertEqualsSource("t")
			p.AssertNoWarnings("t")
		})
	}
}

func TestRowsLostAtASwapOnOneServer(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	followOrders(p, 3)
	g := startGhost(p, "ADD colour VARCHAR(9)")
	g.copyRows(1, 3)
	p.Exec("INSERT INTO orders (id, item) VALUES (4, 'lost')")
	g.cutOver()
	p.Run()
	p.AssertWarning("orders", "(id=4)", "copy them back from "+p.Database+"._orders_del")
	if warning := p.Bookmark("orders").Warnings()[0]; strings.Contains(warning, "primary") {
		t.Errorf("one server has no other primary: %s", warning)
	}
}

func TestKeylessCopyUnderInsertsHasNoSilentDuplicate(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(_ *testing.T, p *harness.Pipeline) {
		// The first table's copy stalls, and meanwhile the second gets rows that are both in the log and in its copy.
		p.Exec("CREATE TABLE a (id INT PRIMARY KEY, padding TEXT); INSERT INTO a SELECT n, REPEAT('x', 4000) FROM %s; CREATE TABLE t (n INT)", harness.Numbers(200))
		p.Config["parallelism"] = 1
		for _, method := range []string{logBased, fullTable} {
			p.State, p.Destination = nil, &oracle.Destination{}
			p.SetMethod(method)
			tap := p.Start()
			tap.UntilRecords("a", 1)
			p.Exec("INSERT INTO t VALUES (1), (1), (2)")
			tap.Wait().AssertSucceeded()
			p.Exec("INSERT INTO t VALUES (3)")
			p.SetMethod(logBased)
			p.Run()
			if method == logBased {
				p.AssertEqualsSource("t")
				p.AssertNoWarnings("t")
			} else {
				p.AssertWarning("t", "may hold twice")
			}
		}
	})
}

func TestWarningCoversEveryTruncateOfARun(t *testing.T) {
	t.Parallel()
	p := following(t, threeRows)
	p.Config["on_truncate"] = "warn"
	tap := p.Start("--follow")
	tap.UntilState()
	var latest string
	for i := range 2 {
		awaitNextSecond(p)
		latest = p.Server.Value(t, "SELECT DATE_FORMAT(UTC_TIMESTAMP(), '%Y-%m-%dT%TZ')")
		p.Exec("TRUNCATE t; INSERT INTO t VALUES (9, 9)")
		tap.UntilRecords("t", i+1)
	}
	stopFollowing(tap)
	if warnings := p.Bookmark("t").Warnings(); len(warnings) != 1 || warnings[0] < "rows delivered up to "+latest {
		t.Errorf("after a TRUNCATE at %s the warnings are %q", latest, warnings)
	}
}

func TestCorrectedRowLetsTheStreamGoOn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, table, bad, cause, correction string }{
		{"an invalid label in the key", "id INT, d ENUM('', '2024-01-01'), PRIMARY KEY (id, d)", "(2, 0)", "correct the row", "UPDATE t SET d = '2024-01-01' WHERE id = 2"},
		{"such a row deleted", "id INT, d ENUM('', '2024-01-01'), PRIMARY KEY (id, d)", "(2, 0)", "correct the row", "DELETE FROM t WHERE id = 2"},
		{"a large value made small", "id INT PRIMARY KEY, d TEXT", "(2, REPEAT('x', 20000))", "max_record_bytes", "UPDATE t SET d = 'x' WHERE id = 2"},
		{"a large value deleted", "id INT PRIMARY KEY, d TEXT", "(2, REPEAT('x', 20000))", "max_record_bytes", "DELETE FROM t WHERE id = 2"},
		{"a large value with no key", "id INT, d TEXT", "(2, REPEAT('x', 20000))", "max_record_bytes", "DELETE FROM t WHERE id = 2"},
		{"a NULL key property", "id INT, d DATE", "(NULL, NULL)", "is NULL", "UPDATE t SET id = 2 WHERE id IS NULL"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			p.Exec("CREATE TABLE t (%s); INSERT INTO t VALUES (1, '2024-01-01')", c.table)
			p.Select("t", logBased, "")
			if c.cause == "is NULL" {
				p.Metadata("t")["table-key-properties"] = []string{"id"}
			}
			p.Config["max_record_bytes"] = 10000
			p.Run()
			p.Exec("SET sql_mode = ''; INSERT INTO t VALUES " + c.bad)
			p.TryRun().AssertFailed(1, c.cause)
			p.Exec("SET sql_mode = ''; " + c.correction)
			state, destination := p.State.Clone(), p.Destination.Clone()
			p.Run()
			p.AssertEqualsSource("t")

			p.State, p.Destination = state, destination
			p.EditState("t", harness.Bookmark{"resync": true})
			p.Run()
			p.AssertEqualsSource("t")
			p.AssertNoWarnings("t")
		})
	}
}

func TestFewConnectionsSuffice(t *testing.T) {
	t.Parallel()
	limit := func(p *harness.Pipeline, connections int) {
		p.Exec("ALTER USER '%s'@'%%' WITH MAX_USER_CONNECTIONS %d", p.Database, connections)
	}
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		signInWithoutProcess(t, p)
		limit(p, 3)
		p.Config["parallelism"], p.Config["chunk_rows"], p.Config["include_new_columns"] = 4, 3, true
		p.Exec(threeRows + "; CREATE TABLE keyless SELECT * FROM t")
		tap := startFollowing(p)
		p.Exec("ALTER TABLE orders ADD c INT DEFAULT 5; SET binlog_row_image = MINIMAL; UPDATE orders SET item = 'last' WHERE id = 10")
		untilItem(tap, "last")
		stopFollowing(tap)
		p.Run()
		p.Command("check").AssertSucceeded()
		p.AssertEqualsSource("orders", "t", "keyless")

		limit(p, 2)
		p.Config["select"] = []string{p.Stream("orders")}
		switchOrdersTo(p, incremental)
		p.Exec("DELETE FROM orders WHERE id = 1")
		before := p.Bookmark("orders").Text("gtid")
		p.Run()
		if now := p.Bookmark("orders").Text("gtid"); now == "" || now == before {
			t.Errorf("the position went from %q to %q", before, now)
		}
	})
}

func TestLostPositionIsMentioned(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	p.Exec("REVOKE REPLICATION SLAVE ON *.* FROM '%s'@'%%'", p.Database)
	p.Run().AssertLogged("the log position is not kept", "GRANT REPLICATION SLAVE")
}

func TestRepairedRowsOutliveAnActivation(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	messages := harness.WriteFile(t, "messages", p.Run().Stdout)
	p.Exec("SET sql_log_bin = 0; INSERT INTO t VALUES (4, 4)")
	state := p.State
	p.State = nil
	for line := range strings.Lines(string(repairMessages(t, p, messages, 1, 0))) {
		m, err := oracle.ParseMessage([]byte(line))
		if err == nil {
			_, err = p.Destination.Apply(m)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	p.State = state
	tap := p.Start("--follow")
	tap.UntilState()
	p.Exec("UPDATE t SET v = 0 WHERE id = 1; ALTER TABLE t ADD c INT; UPDATE t SET c = 1 WHERE id = 2")
	tap.UntilRecords("t", 2)
	if stopFollowing(tap).Counts("t").Activations != 1 {
		t.Error("no ACTIVATE_VERSION came before the second SCHEMA")
	}
	p.AssertEqualsSource("t")
}

func TestRepairKeepsToMaxRecordBytes(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY, body MEDIUMTEXT)")
	schema, _, _ := bytes.Cut(p.Run().Stdout, []byte("\n"))
	messages := harness.WriteFile(t, "messages", append(schema, '\n'))
	p.State = nil
	p.Exec("INSERT INTO t VALUES (1, REPEAT('x', 200000)), (2, 'small')")
	p.Config["max_record_bytes"] = 10000
	for policy, records := range map[string]int{"fail": 1, "null": 2} {
		p.Config["on_oversized_record"] = policy
		result := p.Command("verify", "--against", messages, "--repair")
		result.AssertLogged("max_record_bytes", "column body")
		lines := slices.Collect(strings.Lines(string(result.Stdout)))
		if len(lines) != 1+records || len(result.Stdout) > 10000 || result.ExitCode == 0 {
			t.Errorf("under %s: exit code %d, and %d lines of %d bytes", policy, result.ExitCode, len(lines), len(result.Stdout))
		}
	}
}

func TestWriteThroughAMergeTableReachesItsParts(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, testserver.All, func(_ *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE a (id INT PRIMARY KEY, v INT) ENGINE = MyISAM; CREATE TABLE b LIKE a;
			INSERT INTO a VALUES (1, 1), (2, 2); INSERT INTO b VALUES (3, 3), (4, 4)`)
		p.Config["select"] = []string{p.Stream("a"), p.Stream("b")}
		p.SetMethod(logBased)
		p.Run()
		p.Exec(`CREATE TABLE whole (id INT PRIMARY KEY, v INT) ENGINE = MERGE UNION = (a, b) INSERT_METHOD = LAST;
			INSERT INTO whole VALUES (5, 5); UPDATE whole SET v = 9 WHERE id IN (1, 3); DELETE FROM whole WHERE id IN (2, 4);
			UPDATE whole SET id = 11 WHERE id = 1; DROP TABLE whole`)
		p.Run()
		p.AssertEqualsSource("a", "b")
		p.AssertNoWarnings("a")
	})
}

func TestCopyOfATableInASessionWithSummerTime(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL); SET time_zone = '+00:00'; INSERT INTO t VALUES (1, '2024-10-27 01:30:00')")
	p.SetMethod(logBased)
	p.Run()
	p.Exec("ALTER TABLE t ADD a INT, ALGORITHM = COPY")
	p.Run().AssertNoReload("t", 0)
	p.Exec("SET time_zone = 'Europe/Berlin'; ALTER TABLE t ADD b INT, ALGORITHM = COPY")
	p.Run().AssertLogged("clock passed twice")
	p.AssertEqualsSource("t")
}
