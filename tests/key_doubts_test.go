package tests

import (
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestInterruptedKeyQueryIsNotTakenForAChangeOfZone(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	p.Exec("CREATE TABLE orders (id INT PRIMARY KEY, u DATETIME ON UPDATE NOW(), KEY (u)); INSERT INTO orders VALUES (0, NOW() - INTERVAL 2 DAY)")
	p.SetMethod(incremental)
	p.Run()
	p.EditState("orders", harness.Bookmark{"synced_at": time.Now().Add(-24 * time.Hour).UTC().Format(time.RFC3339)})
	p.Exec("INSERT INTO orders SELECT n, NOW() - INTERVAL 100 - n MINUTE FROM %s", harness.Numbers(20))
	fifteenth := p.Server.Value(t, "SELECT DATE_FORMAT(u, '%Y-%m-%dT%T+00:00') FROM "+p.Database+".orders WHERE id = 15")
	crashAtState(p, func(b harness.Bookmark) bool { return b.Text("replication_key_value") == fifteenth })
	run := p.Run()
	run.AssertSent("orders", 6, 0)
	assertNotLogged(t, run.Result, "time zone")
	p.AssertEqualsSource("orders")
}

func TestKeyMovesAtTheSignalThatEndsFollow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	p.Config["state_interval_seconds"] = 3600
	tap := startFollowing(p)
	p.Exec("UPDATE orders SET item = 'last', updated_at = '2024-06-01' WHERE id = 1")
	untilItem(tap, "last")
	stopFollowing(tap)
	if key := p.Bookmark("orders").Text("replication_key_value"); key != "2024-06-01T00:00:00+00:00" {
		t.Errorf("the key is %q", key)
	}
}

// On the server that was queried the lower key came last, and on the one that is swept it came first.
func TestSweepDoesNotTrustTheOrderOfAnotherServersLog(t *testing.T) {
	t.Parallel()
	queried, swept := testserver.Start(t, testserver.MySQL57), testserver.Start(t, testserver.MySQL57)
	swept.ReplicateFrom(t, queried)
	p := syncedOrders(t, queried, incremental)
	p.Run()
	swept.AwaitReplication(t, queried)
	harness.Attach(t, swept, p.Database).Exec("INSERT INTO orders VALUES (101, 'late', 1, '2024-05-01')")
	p.Exec("INSERT INTO orders VALUES (102, 'prompt', 1, '2024-06-01')")
	p.Run()
	queried.ReplicateFrom(t, swept)
	queried.AwaitReplication(t, swept)
	p.Run()
	swept.AwaitReplication(t, queried)
	p.Server = swept
	switchOrdersTo(p, logBased)
	p.Run().AssertNoReload("orders", 2)
	assertRightWithoutWarning(p)
}
