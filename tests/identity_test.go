package tests

import (
	"fmt"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// watchers gives pipelines that have synced the database's tables by the log and by their id, each with and without PROCESS.
func watchers(t *testing.T, root *harness.Pipeline) (all []*harness.Pipeline) {
	t.Helper()
	signInWithoutProcess(t, root)
	for _, method := range []string{logBased, incremental} {
		for _, hasProcess := range []bool{true, false} {
			p := harness.Attach(t, root.Server, root.Database)
			if !hasProcess {
				p.Config["user"], p.Config["password"] = root.Config["user"], root.Config["password"]
			}
			p.SetMethod(method)
			p.SetOption("*", "replication_key", "id")
			p.Run()
			all = append(all, p)
		}
	}
	return all
}

// assertUndisturbed runs, and checks that no table was taken for another.
func assertUndisturbed(t *testing.T, p *harness.Pipeline, tables ...string) {
	t.Helper()
	run := p.Run()
	for _, name := range tables {
		// Other tests' open transactions may hold a key back, so the number of records tells nothing.
		if run.Counts(name).Activations > 0 {
			t.Errorf("%s was copied again: %s", name, linesAbout(run.Stderr, p.Stream(name)))
		}
		p.AssertNoWarnings(name)
	}
	assertNotLogged(t, run.Result, "emptied")
	assertNotLogged(t, run.Result, "made anew")
}

func TestUpkeepOfATableCostsNoRecopy(t *testing.T) {
	t.Parallel()
	const parted = "PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN (9))"
	cases := []struct{ options, upkeep string }{
		{"", "ANALYZE TABLE %s; CHECK TABLE %[1]s; FLUSH TABLES %[1]s"},
		{"", "OPTIMIZE TABLES %s, absent"},
		{"", "ALTER TABLE %s FORCE"},
		{"", "ALTER TABLE %s ALGORITHM = COPY"},
		{"", "ALTER TABLE %s"},
		{"", "ALTER TABLE %s DISABLE KEYS; ALTER TABLE %[1]s ENABLE KEYS"},
		{"", "ALTER TABLE %s ORDER BY v"},
		{"", "ALTER TABLE %s AUTO_INCREMENT = 50, STATS_PERSISTENT = 0"},
		{"", "CREATE INDEX v ON %s (v); DROP INDEX v ON %[1]s"},
		{"", "CREATE TRIGGER on_%s BEFORE INSERT ON %[1]s FOR EACH ROW SET NEW.v = 1"},
		{"", "CREATE TABLE child_of_%s (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES %[1]s (id))"},
		{"", "ALTER TABLE %s " + parted},
		{"ENGINE = MyISAM", "REPAIR TABLE %s; OPTIMIZE TABLE %[1]s; ANALYZE TABLE %[1]s"},
		{"ENGINE = MyISAM", "CHECK TABLE %s; ANALYZE TABLE %[1]s; FLUSH TABLES %[1]s"},
		{parted, "ALTER TABLE %s OPTIMIZE PARTITION p0"},
		{parted, "ALTER TABLE %s REBUILD PARTITION p0"},
		{parted, "ALTER TABLE %s ANALYZE PARTITION ALL; ALTER TABLE %[1]s CHECK PARTITION ALL; ALTER TABLE %[1]s REPAIR PARTITION ALL"},
		{parted, "ALTER TABLE %s ADD PARTITION (PARTITION p2 VALUES LESS THAN (20))"},
		{parted, "ALTER TABLE %s REMOVE PARTITIONING"},
	}
	harness.OnEach(t, positionFlavors(bothProducts...), func(t *testing.T, p *harness.Pipeline) {
		var tables []string
		for i, c := range cases {
			tables = append(tables, fmt.Sprintf("t%02d", i))
			p.Exec("CREATE TABLE %s (id INT PRIMARY KEY, v INT) %s; INSERT INTO %[1]s VALUES (1, 1), (2, 2), (3, 3)", tables[i], c.options)
		}
		all := watchers(t, p)
		awaitNextSecond(p)
		for i, c := range cases {
			p.Exec(c.upkeep, tables[i])
		}
		for _, watcher := range all {
			assertUndisturbed(t, watcher, tables...)
		}
	})
}

// stall takes a lock, runs statements in the pipeline's database, and returns once the last of them waits for that lock.
func stall(t *testing.T, p *harness.Pipeline, lock, statements string) (finish func()) {
	t.Helper()
	holder, session, ended := p.Server.Session(t), p.Server.Session(t), make(chan error, 1)
	execIn(t, holder, lock)
	execIn(t, session, "USE "+p.Database)
	go func() {
		_, err := session.ExecContext(t.Context(), statements)
		ended <- err
	}()
	awaitValue(t, p.Server, "SELECT MAX(DB) FROM information_schema.PROCESSLIST WHERE STATE = 'Waiting for table metadata lock' AND DB = '"+p.Database+"'", p.Database)
	return func() {
		t.Helper()
		execIn(t, holder, "COMMIT; UNLOCK TABLES")
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	}
}

// The server logs an OPTIMIZE once it has done all of its tables, and by then the first has long had another identity.
func TestRebuildThatIsNotLoggedYetCostsNoRecopy(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, elsewhere *harness.Pipeline) {
		elsewhere.Exec(threeRows)
		for _, optimize := range []string{
			"OPTIMIZE TABLE %s.t, %s.t",
			"/* nightly */ optimize table`t`,%[2]s.t",
			"-- nightly\n/*!50000 OPTIMIZE TABLE t, %[2]s.t */",
			`SET sql_mode = ANSI_QUOTES; OPTIMIZE TABLE "%s"."t", "%s"."t"`,
		} {
			p := syncedThreeRows(t, elsewhere.Server)
			finish := stall(t, p, "BEGIN; SELECT * FROM "+elsewhere.Database+".t", fmt.Sprintf(optimize, p.Database, elsewhere.Database))
			p.Exec("DROP TABLE IF EXISTS absent") // Or else the server's counts would vouch for the table.
			assertUndisturbed(t, p, "t")
			assertUndisturbed(t, p, "t")
			finish()
			assertUndisturbed(t, p, "t")
		}
	})
}

// A migration that goes through a server's tenants is always at work on some table of the same name.
func TestRebuildOfAnotherTableExcusesNoUnloggedTruncate(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p, tenant := syncedThreeRows(t, p.Server), harness.New(t, p.Server)
		tenant.Exec(threeRows)
		for _, c := range []struct {
			in        *harness.Pipeline
			statement string
		}{
			{tenant, "OPTIMIZE TABLE t"},
			{tenant, "ALTER TABLE t FORCE"},
			{p, "ALTER TABLE " + tenant.Database + ".t ADD t INT"},
			{p, "ALTER TABLE " + tenant.Database + `.t COMMENT "a\", RENAME TO t, \""`},
		} {
			finish := stall(t, c.in, "LOCK TABLES "+tenant.Database+".t WRITE", c.statement)
			p.Exec("SET sql_log_bin = 0; TRUNCATE t; SET sql_log_bin = 1; INSERT INTO t VALUES (9, 9)")
			p.Run().AssertLogged("the log does not hold")
			p.AssertEqualsSource("t")
			finish()
		}
	})
}

// The ALTER would hold up every other test's tap, so none may share the server.
func TestAlterThatWaitsInAnotherDatabase(t *testing.T) {
	t.Parallel()
	p := syncedThreeRows(t, testserver.Start(t, testserver.MySQL84))
	elsewhere := harness.New(t, p.Server)
	elsewhere.Exec(threeRows)
	lock, alter := "BEGIN; SELECT * FROM "+elsewhere.Database+".t", "ALTER TABLE t FORCE"

	p.Exec("SET sql_log_bin = 0; TRUNCATE t; SET sql_log_bin = 1; INSERT INTO t VALUES (9, 9)")
	finish := stall(t, elsewhere, lock, alter)
	p.Config["state_interval_seconds"] = 0.1
	tap := p.Start("--follow")
	tap.AwaitLog("holds up InnoDB's list of tables, so the tap waits")
	finish()
	tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion })
	p.AssertEqualsSource("t")

	finish = stall(t, elsewhere, lock, alter)
	awaitValue(t, p.Server, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE '%INNODB_TABLES%' AND STATE LIKE '%metadata lock'", "1")
	p.Exec("INSERT INTO t VALUES (10, 10)")
	tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeRecord })
	p.AssertEqualsSource("t")
	p.Exec("SET sql_log_bin = 0; TRUNCATE t; SET sql_log_bin = 1")
	finish()
	tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion })
	stopFollowing(tap)
	p.AssertEqualsSource("t")
}

// Only the server's counts of statements tell this OPTIMIZE from a new table, so no other test may share the server.
func TestOptimizeThatIsKeptFromTheLogCostsNoRecopy(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MariaDB) {
		root := harness.New(t, testserver.Start(t, flavor))
		root.Exec(threeRows)
		all := watchers(t, root)
		awaitNextSecond(root)
		root.Exec("OPTIMIZE NO_WRITE_TO_BINLOG TABLE t")
		for _, p := range all {
			assertUndisturbed(t, p, "t")
		}
		root.Server.Restart(t)
		for _, p := range all {
			assertUndisturbed(t, p, "t")
		}

		// An OPTIMIZE excuses nothing else, and a purge hides nothing.
		root.Exec("OPTIMIZE NO_WRITE_TO_BINLOG TABLE t; SET sql_log_bin = 0; TRUNCATE t")
		root.Server.PurgeLogs(t)
		all[0].Run().AssertLogged("the log does not hold")
		all[0].AssertEqualsSource("t")
	}
}

func TestTruncateUnderIncrementalIsSeenInTheLogWithoutProcess(t *testing.T) {
	t.Parallel()
	for name, refill := range map[string]string{
		"the counter has passed the key": "INSERT INTO t (v) VALUES (9), (9), (9), (9), (9), (9)",
		"only its reserve has":           "INSERT INTO t (v) SELECT 9 FROM " + harness.Numbers(4),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
				signInWithoutProcess(t, p)
				p.Exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT); INSERT INTO t (v) VALUES (1), (2), (3), (4), (5)")
				p.SetMethod(incremental)
				p.SetOption("t", "replication_key", "id")
				p.Run()
				p.Exec("TRUNCATE t; " + refill)
				p.Run().AssertSent("t", len(p.Server.Rows(t, "SELECT * FROM "+p.Database+".t")), 0)
				p.Run().AssertSent("t", 1, 0)
			})
		})
	}
}

func TestTruncateThatFailedTheLogIsSeenAfterASwitch(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	p.SetOption("t", "replication_key", "id")
	p.Config["on_truncate"] = "fail"
	p.Run()
	p.EditState("t", harness.Bookmark{"replication_key_value": 3}) // Other tests' open transactions may have held it back.
	p.Run()
	p.Exec("TRUNCATE t; INSERT INTO t VALUES (1, 9), (2, 9), (3, 9), (4, 9)")
	p.TryRun().AssertFailed(1, "on_truncate is fail")
	p.SetMethod(incremental)
	p.Run()
	p.AssertEqualsSource("t")
}

func TestTableThatWasAwayIsKnownWithoutTheLog(t *testing.T) {
	t.Parallel()
	p := countedRows(t, testserver.MySQL84, "INT")
	p.Exec("GRANT PROCESS ON *.* TO '%s'@'%%'", p.Database)
	p.Run()
	p.Exec("RENAME TABLE t TO away")
	p.Config["select"] = []string{p.Stream("t")}
	p.Run()
	p.AssertWarning("t", "the table is gone")
	p.Exec("RENAME TABLE away TO t")
	p.Run().AssertSent("t", 1, 0)
	p.AssertNoWarnings("t")
}

func TestKeylessTableThatWasAwayHasNoSilentDuplicate(t *testing.T) {
	t.Parallel()
	p := following(t, "CREATE TABLE t (n INT)")
	p.Exec("INSERT INTO t VALUES (1); RENAME TABLE t TO away")
	p.Run().AssertSent("t", 1, 0)
	p.Exec("RENAME TABLE away TO t; INSERT INTO t VALUES (2)")
	p.Run()
	p.AssertEqualsSource("t")
	p.AssertNoWarnings("t")
}
