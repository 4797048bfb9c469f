package tests

import (
	"regexp"
	"testing"

	"tap-mysql/tests/harness"
)

func TestEachModeWorksWithTheConnectionsThatTheManualStates(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		signInWithoutProcess(t, p)
		p.Exec("GRANT PROCESS ON *.* TO %[1]s; ALTER USER %[1]s WITH MAX_USER_CONNECTIONS 1", p.Database)
		createOrders(p, 20)
		p.Exec("CREATE TABLE keyless SELECT id FROM orders")
		p.Config["parallelism"], p.Config["chunk_rows"], p.Config["max_threads_running"] = 4, 7, 400
		var sent []byte
		syncAndVerify := func(method, change string) {
			t.Helper()
			p.SetMethod(method)
			p.Exec(change)
			sent = append(sent, p.Run().Stdout...)
			p.AssertEqualsSource("orders", "keyless")
			if p.Bookmark("orders").Text("gtid") == "" {
				t.Errorf("%s kept no position", method)
			}
			p.Command("check").AssertSucceeded()
			p.Command("verify", "--against", harness.WriteFile(t, "sent.jsonl", sent)).AssertSucceeded()
		}
		syncAndVerify(fullTable, "DO 0")
		syncAndVerify(incremental, "UPDATE orders SET item = 'one' WHERE id = 1")

		p.SetMethod(logBased)
		refused := p.Command("check")
		refused.AssertFailed(1, "only one connection")
		p.Exec("ALTER USER %s WITH MAX_USER_CONNECTIONS 2", p.Database)
		syncAndVerify(logBased, "SET binlog_row_image = MINIMAL; UPDATE orders SET item = 'two' WHERE id = 2; DELETE FROM orders WHERE id = 3")
		syncAndVerify(logBased, "ALTER TABLE orders MODIFY item VARCHAR(50) NOT NULL; INSERT INTO keyless VALUES (99); DELETE FROM orders WHERE id = 4")
		assertPrinted(t, p.Command("check"), "only two connections")

		p.Server.Exec(t, regexp.MustCompile("ALTER USER .*;").FindString(refused.LastLine()))
		if report := p.Command("check").Stdout; regexp.MustCompile("only .* connection").Match(report) {
			t.Errorf("the advice was followed, and check says:\n%s", report)
		}
	})
}
