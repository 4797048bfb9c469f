package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

func TestAKeylessTableCanBeCopiedAtEachChange(t *testing.T) {
	t.Parallel()
	server, pg := testserver.Shared(t, testserver.MariaDB), testserver.SharedPostgres(t)
	p, target := harness.New(t, server), harness.TargetPG(t, pg)
	p.Exec("CREATE TABLE t (a INT, b TEXT); INSERT INTO t VALUES (1, 'x'), (1, 'x'), (2, NULL)")
	p.SetMethod(logBased)
	p.Config["on_keyless_change"] = "recopy"
	for _, step := range []struct {
		statements string
		isCopied   bool
	}{
		{"DO 0", true}, {"INSERT INTO t VALUES (1, 'x')", false},
		{"INSERT INTO t VALUES (3, 'y'); DELETE FROM t WHERE a = 1 LIMIT 1", true}, {"UPDATE t SET b = 'z' WHERE a = 2", true},
	} {
		before := p.Bookmark("t").Text("version")
		p.Exec(step.statements)
		p.RunInto(target)
		p.AssertLoaded(pg, "t")
		if p.AssertNoWarnings("t"); (p.Bookmark("t").Text("version") != before) != step.isCopied {
			t.Errorf("%s: the version went from %s to %s", step.statements, before, p.Bookmark("t").Text("version"))
		}
	}

	p.Config["on_keyless_change"] = "fail"
	p.Exec("DELETE FROM t WHERE a = 3")
	p.TryRun().AssertFailed(1, "on_keyless_change is fail")
}

// A change that comes with every write must not keep each copy from ending.
func TestARecurringRecopyWaitsForTheCopyBeforeIt(t *testing.T) {
	p := newForum(t, testserver.MariaDB, false)
	p.Config["select"], p.Config["on_cascade"] = []string{p.Stream("comments")}, "recopy"
	p.Config["chunk_rows"], p.Config["max_rows_per_second"], p.Config["state_interval_seconds"] = 10, 300, 0.05
	process := p.Start("--follow")
	first := process.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeRecord })
	p.Exec("DELETE FROM users WHERE id = 2")
	if activated := process.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion }); activated.Version != first.Version {
		t.Error("the first copy did not end")
	}
	process.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion })
	process.Kill()
	p.AssertEqualsSource("comments")
}
