package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// syncedDocuments gives a LOG_BASED pipeline that has copied a table t of five rows.
func syncedDocuments(t *testing.T, server *testserver.Server, extra, options string) *harness.Pipeline {
	t.Helper()
	p := harness.New(t, server)
	p.Exec(`CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 9, body TEXT, doc JSON %s) %s;
		INSERT INTO t (id, v, body, doc) SELECT n, 0, CONCAT(n, REPEAT('x', 500)), JSON_OBJECT('a', 1, 'b', 2, 'pad', REPEAT('y', 500)) FROM %s`,
		extra, options, harness.Numbers(5))
	p.SetMethod(logBased)
	p.Run().AssertSent("t", 5, 0)
	return p
}

func TestEveryLogFormatGivesWholeRows(t *testing.T) {
	t.Parallel()
	const writes = "INSERT INTO t (id) VALUES (6); UPDATE t SET v = 1 WHERE id = 1; UPDATE t SET id = 20 WHERE id = 2; DELETE FROM t WHERE id = 3"
	mysql, mariadb := []testserver.Flavor{testserver.MySQL84}, []testserver.Flavor{testserver.MariaDB}
	for name, c := range map[string]struct {
		flavors                    []testserver.Flavor
		extra, options, statements string
		records, deletes           int
	}{
		"compressed":    {mysql, "", "", "SET binlog_transaction_compression = ON; BEGIN;" + writes + "; COMMIT", 3, 2},
		"minimal image": {bothProducts, "", "", "SET binlog_row_image = MINIMAL;" + writes, 3, 2},
		"no blobs":      {bothProducts, "", "", "SET binlog_row_image = NOBLOB;" + writes, 3, 2},
		"partial JSON": {
			mysql, "", "", "SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET doc = JSON_REMOVE(JSON_SET(doc, '$.a', 7), '$.b') WHERE id < 3", 2, 0,
		},
		"savepoint": {
			// With a table that cannot roll back, the undone rows stay in the log.
			mariadb, "", "", "CREATE TEMPORARY TABLE aside (n INT) ENGINE MyISAM; BEGIN;" + writes +
				"; SAVEPOINT s; DELETE FROM t; INSERT INTO aside VALUES (1); ROLLBACK TO s; COMMIT", 3, 2,
		},
		"MyISAM rolled back": {bothProducts, "", "ENGINE MyISAM", "BEGIN;" + writes + "; ROLLBACK", 3, 2},
		"hidden columns":     {mysql, ", secret INT INVISIBLE DEFAULT 4, twice INT AS (v * 2), KEY ((v + id))", "", writes, 3, 2},
		"hidden hash":        {mariadb, ", secret INT INVISIBLE DEFAULT 4, twice INT AS (v * 2), UNIQUE (body)", "", writes, 3, 2},
	} {
		for _, flavor := range c.flavors {
			t.Run(name+" on "+string(flavor), func(t *testing.T) {
				t.Parallel()
				p := syncedDocuments(t, testserver.Shared(t, flavor), c.extra, c.options)
				p.Exec(c.statements)
				p.Run().AssertSent("t", c.records, c.deletes)
				p.AssertEqualsSource("t")
				p.AssertNoWarnings("t")
			})
		}
	}
}

func TestStatementLoggedWrites(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p = syncedDocuments(t, p.Server, "", "")
		p.Config["select"] = []string{p.Stream("t")}
		p.Exec("CREATE TABLE other (n INT); SET binlog_format = STATEMENT; INSERT INTO other VALUES (1)")
		p.Run().AssertSent("t", 0, 0)

		p.Exec("SET binlog_format = STATEMENT; UPDATE t SET v = 3; DELETE FROM t WHERE id = 1")
		before := p.State
		p.Config["on_statement_dml"] = "fail"
		p.TryRun().AssertFailed(1, "on_statement_dml")
		p.TryRun().AssertFailed(1, "on_statement_dml")
		p.Config["on_statement_dml"] = "warn"
		p.Run().AssertSent("t", 0, 0)
		p.AssertWarning("t", "resync")

		p.State, p.Config["on_statement_dml"] = before, nil
		p.Run().AssertSent("t", 4, 0)
		p.AssertEqualsSource("t")
	})
}

// TestLogsOfAServerOfItsOwn holds the cases that would disturb a shared server.
func TestLogsOfAServerOfItsOwn(t *testing.T) {
	t.Parallel()
	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor, "--binlog-ignore-db=unlogged", "--loose-log-bin-compress", "--loose-log-bin-compress-min-len=10")
			t.Run("XA across runs", func(t *testing.T) { checkXAAcrossRuns(t, server) })
			t.Run("file number gains a digit", func(t *testing.T) { checkSeventhDigit(t, server) })
			t.Run("writes that no statement names", func(t *testing.T) { checkUnseenWrites(t, server) })
			t.Run("filtered database", func(t *testing.T) {
				server.Exec(t, "CREATE DATABASE unlogged; CREATE TABLE unlogged.t (id INT PRIMARY KEY)")
				p := harness.Attach(t, server, "unlogged")
				p.SetMethod(logBased)
				p.TryRun().AssertFailed(1, "unlogged", "ignore")
			})
		})
	}
}

// checkUnseenWrites needs a server of its own, because a function's call leaves a warning on every stream.
func checkUnseenWrites(t *testing.T, server *testserver.Server) {
	for statements, warning := range map[string]string{
		"INSERT INTO other VALUES (prune())":                                        "stored function",
		"CREATE VIEW v AS SELECT * FROM t; DELETE FROM v WHERE id = 1; DROP VIEW v": "trigger, view or routine",
	} {
		p := syncedDocuments(t, server, "", "")
		p.Config["select"] = []string{p.Stream("t")}
		p.Exec("CREATE TABLE other (n INT); CREATE FUNCTION prune() RETURNS INT DETERMINISTIC BEGIN DELETE FROM t WHERE id = 1; RETURN 1; END")
		p.Exec("SET binlog_format = STATEMENT; " + statements)
		p.Run()
		p.AssertWarning("t", warning, "binlog_format=ROW")
	}
}

func checkXAAcrossRuns(t *testing.T, server *testserver.Server) {
	p := syncedDocuments(t, server, "", "")
	p.Exec("XA START 'kept'; INSERT INTO t (id) VALUES (6); DELETE FROM t WHERE id = 1; XA END 'kept'; XA PREPARE 'kept'")
	p.Exec("XA START 'undone'; INSERT INTO t (id) VALUES (7); XA END 'undone'; XA PREPARE 'undone'")
	p.Exec("XA START 'purged'; INSERT INTO t (id) VALUES (8); XA END 'purged'; XA PREPARE 'purged'")
	p.Run().AssertSent("t", 0, 0)
	late := harness.Attach(t, server, p.Database)
	late.SetMethod(logBased)
	late.Run().AssertSent("t", 5, 0)

	p.Exec("FLUSH BINARY LOGS; XA ROLLBACK 'undone'; XA COMMIT 'kept'")
	for _, pipeline := range []*harness.Pipeline{p, late} {
		pipeline.Run().AssertSent("t", 1, 1)
		pipeline.AssertEqualsSource("t")
	}

	p.Exec("FLUSH BINARY LOGS")
	p.Run()
	server.PurgeLogs(t)
	p.Exec("XA COMMIT 'purged'")
	p.Run().AssertLogged("gap in the log")
	p.AssertEqualsSource("t")
}

func checkSeventhDigit(t *testing.T, server *testserver.Server) {
	if server.Flavor == testserver.MariaDB {
		server.Exec(t, "RESET MASTER TO 999999")
	} else {
		server.Exec(t, "RESET BINARY LOGS AND GTIDS TO 999999")
	}
	p := syncedDocuments(t, server, "", "")
	p.Exec("UPDATE t SET v = 1 WHERE id = 1; FLUSH BINARY LOGS; DELETE FROM t WHERE id = 2")
	p.Run().AssertSent("t", 1, 1)
	p.Exec("UPDATE t SET v = 2 WHERE id = 1")
	p.Run().AssertSent("t", 1, 0)
	p.AssertEqualsSource("t")
	if file := p.Bookmark("t").Text("log_file"); file != "binlog.1000000" {
		t.Errorf("the bookmark is in %s", file)
	}
}
