package tests

import (
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

func TestKeyMovesWithEachStateUnderBusyFollow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	p.Config["state_interval_seconds"] = 0.2
	tap := startFollowing(p)
	writer, stop := p.Server.Session(t), make(chan struct{})
	stopped := make(chan error)
	go func() {
		var err error
		for id := 100; err == nil; id++ {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
				_, err = writer.ExecContext(t.Context(), fmt.Sprintf("INSERT INTO %s.orders (id, item) VALUES (%d, 'busy'); DO SLEEP(0.01)", p.Database, id))
			}
		}
		<-stop
		stopped <- err
	}()
	// Only a STATE that follows new records can show a new key.
	const states = 10
	values := map[string]bool{}
	for range states {
		untilItem(tap, "busy")
		values[tap.UntilState().Bookmark(p.Stream("orders")).Text("replication_key_value")] = true
	}
	close(stop)
	if err := <-stopped; err != nil || len(values) < states-3 {
		t.Errorf("%d STATEs had only the keys %v (%v)", states, values, err)
	}
	p.Exec("INSERT INTO orders (id, item) VALUES (99, 'last')")
	untilItem(tap, "last")
	stopFollowing(tap)
	switchOrdersTo(p, incremental)
	assertGoesOn(t, p, 1, 0)
}

func TestLogBasedScansNoTableForAKeyThatNobodyNamed(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB, "--general-log", "--log-output=TABLE"))
	p.Exec(`CREATE TABLE unset (id INT PRIMARY KEY, u TIMESTAMP NULL ON UPDATE NOW()); INSERT INTO unset (id) VALUES (1), (2);
		CREATE TABLE stamped LIKE unset; INSERT INTO stamped VALUES (1, '2024-03-01'), (2, '2024-02-01'), (3, NOW() + INTERVAL 1 DAY)`)
	p.SetMethod(logBased)
	assertKeys := func(unset, stamped string) {
		t.Helper()
		p.Run()
		if a, b := p.Bookmark("unset").Text("replication_key_value"), p.Bookmark("stamped").Text("replication_key_value"); a != unset || b != stamped {
			t.Errorf("the keys are %q and %q, want %q and %q", a, b, unset, stamped)
		}
	}
	assertKeys("", "2024-03-01T00:00:00+00:00")
	p.Exec("INSERT INTO unset (id) VALUES (3); INSERT INTO stamped VALUES (4, NULL)")
	assertKeys("", "2024-03-01T00:00:00+00:00")
	p.Exec("INSERT INTO unset VALUES (4, '2024-04-01'); INSERT INTO stamped VALUES (5, '2024-05-01')")
	assertKeys("2024-04-01T00:00:00+00:00", "2024-05-01T00:00:00+00:00")
	if scans := p.Server.Rows(t, "SELECT argument FROM mysql.general_log WHERE argument REGEXP '(WHERE|ORDER BY) [(]?`[u]`'"); len(scans) > 0 {
		t.Errorf("the tap asked %q", scans)
	}
}

func TestSweepSendsACommitThatCameLateAfterFollow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	p.Config["state_interval_seconds"] = 3600
	tap := startFollowing(p)
	commit := openWrite(t, p, "INSERT INTO orders (id, item) VALUES (99, 'late')")
	p.Exec("UPDATE orders SET item = 'prompt' WHERE id = 1")
	untilItem(tap, "prompt")
	stopFollowing(tap)
	switchOrdersTo(p, incremental)
	p.Run()
	commit()
	p.Run()
	switchOrdersTo(p, logBased)
	p.Run()
	p.AssertEqualsSource("orders")
}

func TestSweepSendsARowBackdatedWhileAWriterHeldTheKey(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MySQL84))
	createOrders(p, 10)
	p.Exec("CREATE TABLE other (id INT PRIMARY KEY)")
	p.SetMethod(logBased)
	p.Run()
	switchOrdersTo(p, incremental)
	commit := openWrite(t, p, "INSERT INTO other VALUES (1)")
	p.Exec("UPDATE orders SET item = 'new' WHERE id = 1")
	p.Run()
	p.Exec("INSERT INTO orders VALUES (99, 'backdated', 1, '2024-06-01')")
	p.Run()
	commit()
	switchOrdersTo(p, logBased)
	assertGoesOn(t, p, 1, 0)
	p.AssertEqualsSource("orders")
}

func TestSweepOfALongSpellSendsNothingAgain(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, logBased)
	switchOrdersTo(p, incremental)
	for id := range 20 {
		p.Exec("UPDATE orders SET item = 'sent' WHERE id = %d; INSERT INTO orders (id, item) VALUES (%d, 'sent')", 1+id, 200+id)
		p.Run()
	}
	switchOrdersTo(p, logBased)
	assertGoesOn(t, p, 0, 0)
	p.AssertEqualsSource("orders")
}

func TestSweepSendsTheRowsThatATypedKeySkipped(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	p.Run()
	p.Exec("INSERT INTO orders VALUES (101, 'skipped', 1, '2024-03-01')")
	p.EditState("orders", harness.Bookmark{"replication_key_value": "2024-06-01"})
	assertGoesOn(t, p, 0, 0)
	switchOrdersTo(p, logBased)
	assertGoesOn(t, p, 1, 0)
}

// countedRows gives a pipeline that has synced five rows of t by their id, as a user who can see only the table.
func countedRows(t *testing.T, flavor testserver.Flavor, id string) *harness.Pipeline {
	t.Helper()
	p := harness.New(t, testserver.Shared(t, flavor))
	signInWithoutLog(t, p)
	p.Exec("CREATE TABLE t (id %s PRIMARY KEY, v INT); INSERT INTO t SELECT n, 0 FROM %s", id, harness.Numbers(5))
	p.SetMethod(incremental)
	p.SetOption("t", "replication_key", "id")
	p.Run()
	return p
}

func TestCounterThatGoesBack(t *testing.T) {
	t.Parallel()
	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			p := countedRows(t, flavor, "INT AUTO_INCREMENT")
			p.Exec("DELETE FROM t WHERE id = 5")
			p.Run().AssertSent("t", 0, 0)
			p.Exec("TRUNCATE t; INSERT INTO t (v) VALUES (1), (2)")
			p.Run().AssertSent("t", 2, 0)
			p.Run().AssertSent("t", 1, 0)
			p.AssertNoWarnings("t")

			// Without AUTO_INCREMENT, nothing tells a new start from deleted rows.
			p = countedRows(t, flavor, "INT")
			p.Exec("DELETE FROM t; INSERT INTO t VALUES (1, 1), (2, 2)")
			p.Run().AssertSent("t", 1, 0)
			p.AssertWarning("t", "the highest id was below the bookmark's 5", "state resync")
			p.Exec("DELETE FROM t")
			p.Run()
			p.Exec("INSERT INTO t VALUES (1, 7)")
			p.Run().AssertSent("t", 1, 0)
		})
	}
}

func TestKeyTypedAheadOfTheTableStays(t *testing.T) {
	t.Parallel()
	p := countedRows(t, testserver.MySQL84, "INT AUTO_INCREMENT")
	p.EditState("t", harness.Bookmark{"replication_key_value": 100})
	for range 2 {
		p.Exec("INSERT INTO t (v) VALUES (1)")
		p.Run().AssertSent("t", 0, 0)
	}
	p.AssertNoWarnings("t")
}

func TestZoneThatGoesBack(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MariaDB)
	for _, method := range []string{incremental, logBased} {
		p := harness.New(t, server)
		signInWithoutProcess(t, p)
		p.Exec("SET GLOBAL time_zone = '+01:00'")
		p.Exec("CREATE TABLE t (id INT PRIMARY KEY, u DATETIME DEFAULT NOW() ON UPDATE NOW()); INSERT INTO t (id) VALUES (1)")
		p.SetMethod(method)
		p.Run()
		p.Exec("SET GLOBAL time_zone = '+00:00'")
		p.SetMethod(incremental)
		for id := 2; id < 4; id++ {
			p.Exec("INSERT INTO t (id) VALUES (%d)", id)
			p.Run()
			p.AssertEqualsSource("t")
		}
		p.AssertNoWarnings("t")
	}
}

// The bookmark of a server whose clock was an hour fast stands in for that server.
func TestClockThatGoesBack(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	p.EditState("orders", harness.Bookmark{"synced_at": p.Server.Value(t, "SELECT DATE_FORMAT(UTC_TIMESTAMP() + INTERVAL 1 HOUR, '%Y-%m-%dT%TZ')")})
	p.Run()
	p.AssertNoWarnings("orders") // The key lies far below both clocks.

	p.Exec("UPDATE orders SET item = 'before' WHERE id = 1")
	p.Run()
	p.EditState("orders", harness.Bookmark{"synced_at": p.Server.Value(t, "SELECT DATE_FORMAT(UTC_TIMESTAMP() + INTERVAL 1 HOUR, '%Y-%m-%dT%TZ')")})
	p.Exec("SET timestamp = UNIX_TIMESTAMP() - 60; UPDATE orders SET item = 'after' WHERE id = 2")
	p.Run()
	p.AssertEqualsSource("orders")
	p.AssertWarning("orders", "the source's clock went back", "verify --repair")
}

func TestZeroKeyIsSentLikeNull(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, testserver.All, func(_ *testing.T, p *harness.Pipeline) {
		columns := map[string]string{"stamp": "TIMESTAMP", "indexed": "TIMESTAMP(6)", "moment": "DATETIME", "day": "DATE"}
		for name, kind := range columns {
			p.Exec("SET sql_mode = ''; CREATE TABLE %s (id INT PRIMARY KEY, u %s NOT NULL DEFAULT 0); INSERT INTO %[1]s VALUES (1, '2024-01-01')", name, kind)
			p.SetOption(name, "replication_key", "u")
		}
		p.Exec("SET sql_mode = ''; CREATE INDEX u ON indexed (u)")
		p.SetMethod(incremental)
		p.Config["chunk_rows"] = 1
		p.Run()
		for name := range columns {
			p.Exec("SET sql_mode = ''; INSERT INTO %s VALUES (2, DEFAULT), (3, '2024-02-01'), (4, '2024-03-01')", name)
		}
		run := p.Run()
		for name := range columns {
			run.AssertSent(name, 4, 0)
		}
	})
}

func TestIncrementalHoldsNoLockWhileAnotherTableIsLocked(t *testing.T) {
	t.Parallel()
	p := countedRows(t, testserver.MySQL84, "INT")
	p.Exec("CREATE TABLE u LIKE t; INSERT INTO u VALUES (1, 1)")
	p.SetOption("u", "replication_key", "id")
	p.Run()
	locker := p.Server.Session(t)
	execIn(t, locker, "LOCK TABLES "+p.Database+".u WRITE")
	tap := p.Start()
	waiting := "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE '%metadata lock' AND USER = '" + p.Database + "'"
	for p.Server.Value(t, waiting) == "0" {
		p.Exec("DO SLEEP(0.02)")
	}
	p.Exec("SET lock_wait_timeout = 20; ALTER TABLE t ADD INDEX (v)")
	execIn(t, locker, "UNLOCK TABLES")
	tap.Wait().AssertSucceeded()
}

func TestKeylessIncrementalWarnsOfRepeatedRows(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2)")
	p.SetMethod(incremental)
	p.SetOption("t", "replication_key", "n")
	p.Run()
	p.AssertNoWarnings("t")
	p.Run()
	p.Run()
	if warnings := p.Bookmark("t").Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "may hold rows twice") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func isRecordOf(p *harness.Pipeline, table string) func(oracle.Message) bool {
	return func(m oracle.Message) bool { return m.Type == oracle.TypeRecord && m.Stream == p.Stream(table) }
}
