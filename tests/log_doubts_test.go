package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestATriggersOwnSavepointHidesNoRollback(t *testing.T) {
	t.Parallel()
	const writes = `BEGIN; INSERT INTO plain VALUES (1); DELETE FROM orders WHERE id = 1; SAVEPOINT a;
		INSERT INTO orders (id, item) VALUES (101, 'new'); UPDATE orders SET id = 102 WHERE id = 2; DELETE FROM orders WHERE id = 3;
		UPDATE orders SET item = 'changed' WHERE id = 4; %s; DELETE FROM orders WHERE id = 5; ROLLBACK TO a; COMMIT`
	for name, second := range map[string]string{"the trigger's": "INSERT INTO u VALUES (1)", "the same one, set again": "SAVEPOINT a"} {
		for _, method := range []string{logBased, incremental} {
			t.Run(name+" under "+method, func(t *testing.T) {
				p := withSavepoints(t)
				switchOrdersTo(p, method)
				p.Exec(writes, second)
				p.Run()
				switchOrdersTo(p, logBased)
				p.Run().AssertNoReload("orders", 4)
				assertRightWithoutWarning(p)
			})
		}
	}
	t.Run("without a key", func(t *testing.T) {
		p := withSavepoints(t)
		p.Exec("ALTER TABLE orders DROP PRIMARY KEY")
		p.State, p.Destination = nil, harness.New(t, p.Server).Destination
		p.Run()
		p.Exec(`BEGIN; INSERT INTO plain VALUES (1); INSERT INTO u VALUES (1); SAVEPOINT a; INSERT INTO orders (id, item) VALUES (101, 'new');
			INSERT INTO u VALUES (1); ROLLBACK TO a; COMMIT`)
		p.Config["on_statement_dml"] = "recopy"
		assertCopies(t, p, "savepoint")
	})
}

func TestAnUncleanStopReachesIncrementalStreams(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MariaDB)
	p, durable, purged := syncedOrders(t, server, incremental), syncedOrders(t, server, incremental), syncedOrders(t, server, incremental)
	server.Restart(t)
	p.Run()
	p.AssertNoWarnings("orders")
	server.Crash()
	server.Restart(t)
	p.Run()
	assertWarnedOnce(t, p, "without closing its log", "with innodb_flush_log_at_trx_commit=2,")

	// What only the log can lose does not concern a key query.
	server.Exec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 1")
	durable.Run()
	durable.AssertNoWarnings("orders")
	server.Exec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 2; CREATE DATABASE later")
	server.PurgeLogs(t)
	purged.EditState("orders", harness.Bookmark{"synced_at": "2024-01-01T00:00:00Z"}) // The restart came in a later second.
	purged.Run()
	assertWarnedOnce(t, purged, "was restarted")
}

func TestATableThatGaleraDoesNotReplicateIsCopiedFromTheNewNode(t *testing.T) {
	t.Parallel()
	flags := []string{"--server-id=1", "--wsrep-gtid-mode=ON", "--wsrep-gtid-domain-id=9"}
	nodes := testserver.StartGalera(t, flags, flags)
	p := ordersOnNode(t, nodes[0])
	p.Config["select"] = nil
	writeLocally(p, 3)
	moveAfterSixInserts(p, nodes[1])
	assertGoesOn(t, p, 6, 0, "Galera")
	p.AssertEqualsSource("orders", "local")

	p.State = nil
	p.State, p.Server = splitState(t, p, 1).states[0], nodes[0]
	p.TryRun().AssertFailed(1, "-local: the split was made on another Galera node")
}

func TestRowsAndLogNeverComeFromServersThatShareAnID(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB, "--server-id=1"))
	other := harness.Attach(t, testserver.Start(t, testserver.MariaDB, "--server-id=1"), p.Database)
	other.Server.Exec(t, "CREATE DATABASE "+p.Database)
	createBulky(p, "a", 300)
	createBulky(other, "b", 2)
	proxy := throughProxy(t, p)
	p.SetMethod(logBased)
	p.Run()

	// The changes to a hold the tap up after it has opened the log, and before it connects to copy b.
	p.Exec("UPDATE a SET v = 1")
	createBulky(p, "b", 3)
	process := p.Start()
	process.UntilRecords("a", 1)
	redirectIdleConnections(t, p, proxy, other.Server)
	process.Wait().AssertSucceeded()
	other.SetMethod(logBased)
	other.Run()
	if got, want := p.Bookmark("b").Text("log_fingerprint"), other.Bookmark("b").Text("log_fingerprint"); got != want {
		t.Errorf("rows from the server with the log %s have a position in %s", want, got)
	}
}
