package tests

import (
	"testing"

	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// The large table's copy would take half an hour, so a row that arrives at all has not waited for it.
func TestAlteredTableIsPlannedAgainWhileAnotherIsCopied(t *testing.T) {
	t.Parallel()
	for name, alter := range map[string]string{"harmless": "ADD c INT", "with a recopy": "ADD c INT DEFAULT 5"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
				followOrders(p, 3)
				p.Exec("CREATE TABLE large (id INT PRIMARY KEY) SELECT n AS id FROM %s; "+threeRows, harness.Numbers(10_000))
				p.Config["max_rows_per_second"], p.Config["parallelism"] = 5, 1
				p.SetOption("t", "initial_copy", false)
				tap := p.Start("--follow")
				tap.UntilRecords("large", 1)
				p.Exec("ALTER TABLE orders %s; INSERT INTO t VALUES (4, 4); UPDATE orders SET item = 'after', c = 1 WHERE id = 1", alter)
				tap.Until(func(m oracle.Message) bool { return m.Record.Field("c") == "1" })
				tap.UntilRecords("t", 1)
				p.Exec("UPDATE orders SET item = 'later' WHERE id = 2")
				untilItem(tap, "later")
				tap.Until(func(oracle.Message) bool { return len(p.Differences(p.Source("orders"))) == 0 })
				if run := stopFollowing(tap); p.Bookmark("large")["copy_ranges"] == nil || run.Counts("large").Schemas != 1 || run.Counts("t").Records != 1 {
					t.Errorf("the others were disturbed: %+v, %+v", run.Counts("large"), run.Counts("t"))
				}
			})
		})
	}
}
