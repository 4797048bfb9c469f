package tests

import (
	"testing"

	"tap-mysql/tests/harness"
)

// following returns a LOG_BASED pipeline that has synced the table t, and no other.
func following(t *testing.T, setup string) *harness.Pipeline {
	t.Helper()
	p := onMySQL84(t)
	p.Exec(setup)
	p.Config["select"] = []string{p.Stream("t")}
	p.SetMethod(logBased)
	p.Run()
	return p
}

func TestMinimalImagesOfATableWithSeveralUniqueKeys(t *testing.T) {
	t.Parallel()
	p := following(t, `CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, UNIQUE KEY z (b), UNIQUE KEY y (a));
		INSERT INTO t VALUES (1, 11), (2, 12)`)
	p.Exec("SET binlog_row_image = MINIMAL; DELETE FROM t WHERE a = 1")
	p.Run().AssertSent("t", 0, 1)
	p.AssertEqualsSource("t")
}

func TestKeyThatWasNotUniqueForAWhile(t *testing.T) {
	t.Parallel()
	for _, key := range []struct{ add, drop string }{{"PRIMARY KEY (id)", "PRIMARY KEY"}, {"UNIQUE KEY k (id)", "KEY k"}} {
		p := following(t, "CREATE TABLE t (id INT NOT NULL, v INT, "+key.add+"); INSERT INTO t VALUES (1, 1), (2, 2)")
		p.Exec("ALTER TABLE t DROP %s; INSERT INTO t VALUES (1, 9); DELETE FROM t WHERE v = 9; ALTER TABLE t ADD %s", key.drop, key.add)
		p.Config["state_interval_seconds"] = 0
		run := p.Run()
		run.AssertNoReload("t", 2)
		p.AssertEqualsSource("t")
		for _, state := range run.States {
			p.State = state
			p.Run()
			p.AssertEqualsSource("t")
		}
	}
}

func TestMergeTableIsNeverReadFromTheLog(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE part (id INT PRIMARY KEY) ENGINE = MyISAM; CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MERGE UNION = (part)")
	p.SetMethod(logBased)
	p.Run()
	p.Exec("INSERT INTO part VALUES (1)")
	p.Run()
	p.AssertEqualsSource("t")
	p.SetOption("t", "replication_method", logBased)
	p.TryRun().AssertFailed(1, "MRG_MYISAM", "FULL_TABLE")
}

func TestStreamNameThatPassesToAnotherTable(t *testing.T) {
	t.Parallel()
	for _, method := range []string{incremental, logBased} {
		first, second := onMySQL84(t), onMySQL84(t)
		createOrders(first, 5)
		createOrders(second, 3)
		for _, p := range []*harness.Pipeline{first, second} {
			p.Config["stream_name_format"], p.State, p.Destination = "{table}", first.State, first.Destination
			p.SetMethod(method)
			p.Run()
			source := p.Source("orders")
			source.Stream = "orders"
			p.AssertEquals(source)
		}
		second.Run("--log-level=debug").AssertLogged("going on from the last run")
	}
}
