package tests

import (
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// writeLocally makes transactions that the cluster does not replicate.
func writeLocally(p *harness.Pipeline, count int) {
	p.Exec(strings.Repeat("INSERT INTO local VALUES ();", count))
}

// moveAfterSixInserts syncs on one node, inserts six orders, and points the pipeline at another node.
func moveAfterSixInserts(p *harness.Pipeline, to *testserver.Server) {
	p.Run()
	for id := 101; id <= 106; id++ {
		p.Exec("INSERT INTO orders (id, item) VALUES (%d, 'new')", id)
	}
	p.Server = to
	p.Exec("SELECT COUNT(*) FROM orders") // It waits until the node has them.
}

func ordersOnNode(t *testing.T, node *testserver.Server) *harness.Pipeline {
	t.Helper()
	p := syncedOrders(t, node, logBased)
	p.Exec("CREATE TABLE local (id INT PRIMARY KEY AUTO_INCREMENT) ENGINE = Aria")
	p.Config["select"] = []string{p.Stream("orders")}
	return p
}

func assertBridges(p *harness.Pipeline) {
	p.Run().AssertLogged("there is a gap in the log", "bridge by sending")
	p.AssertEqualsSource("orders")
	p.AssertWarning("orders", "deletes", "Galera", "verify --repair")
}

func TestGaleraNodesThatNumberForThemselves(t *testing.T) {
	t.Parallel()
	nodes := testserver.StartGalera(t, []string{"--server-id=1"}, []string{"--server-id=2"})
	move := func(t *testing.T) {
		p := ordersOnNode(t, nodes[0])
		writeLocally(p, 3)
		moveAfterSixInserts(p, nodes[1])
		assertBridges(p)
		p.Exec("DELETE FROM orders WHERE id = 1")
		assertGoesOn(t, p, 0, 1)
		assertPrinted(t, p.Command("check"), "wsrep_gtid_mode is OFF")
	}
	t.Run("under their own server ids", move)
	nodes[1].Exec(t, "SET GLOBAL server_id = 1")
	t.Run("under one server id", move)
}

func TestGaleraNodesThatShareGTIDs(t *testing.T) {
	t.Parallel()
	flags := []string{"--server-id=1", "--wsrep-gtid-mode=ON", "--wsrep-gtid-domain-id=9"}
	nodes := testserver.StartGalera(t, flags, flags)

	t.Run("each node's own writes are passed over", func(t *testing.T) {
		p := ordersOnNode(t, nodes[0])
		p.Server = nodes[1]
		p.Exec("SELECT COUNT(*) FROM orders")
		writeLocally(p, 1)
		p.Exec("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS; UPDATE orders SET item = 'synced' WHERE id = 1")
		p.Server = nodes[0]
		p.Exec("SELECT COUNT(*) FROM orders")
		writeLocally(p, 3)
		moveAfterSixInserts(p, nodes[1])
		assertGoesOn(t, p, 6, 0)
		p.Exec("DELETE FROM orders WHERE id = 2")
		p.Server = nodes[0]
		p.Exec("SELECT COUNT(*) FROM orders")
		assertGoesOn(t, p, 0, 1)
		assertRightWithoutWarning(p)
	})

	for _, node := range nodes {
		node.Exec(t, "SET GLOBAL gtid_domain_id = 9")
	}
	t.Run("one domain, and the position ends in the cluster's write", func(t *testing.T) {
		p := ordersOnNode(t, nodes[0])
		moveAfterSixInserts(p, nodes[1])
		assertGoesOn(t, p, 6, 0)
		assertRightWithoutWarning(p)
		assertPrinted(t, p.Command("check"), "wsrep_gtid_domain_id equals gtid_domain_id")
	})
	t.Run("one domain, and the position ends in the node's write", func(t *testing.T) {
		p := ordersOnNode(t, nodes[0])
		writeLocally(p, 3)
		moveAfterSixInserts(p, nodes[1])
		assertBridges(p)
	})
	t.Run("the same, deep in a file", func(t *testing.T) {
		p := ordersOnNode(t, nodes[0])
		padLog(t, nodes[0])
		writeLocally(p, 3)
		moveAfterSixInserts(p, nodes[1])
		assertBridges(p)
	})
}
