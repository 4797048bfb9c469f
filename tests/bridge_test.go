package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// missPurgedWrites makes an update that a bridge finds and a delete that nothing can, and purges both.
func missPurgedWrites(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	p.Exec("UPDATE orders SET item = 'in the gap' WHERE id = 1; DELETE FROM orders WHERE id = 2")
	p.Server.PurgeLogs(t)
}

// assertOnlyUnknownDelete checks that the target is right but for order 2, and that a warning owns up to it.
func assertOnlyUnknownDelete(t *testing.T, p *harness.Pipeline, cause string) {
	t.Helper()
	if found := p.Differences(p.Source("orders")); len(found) != 1 || found[0].Kind != "extra" || found[0].Key != "2" {
		t.Errorf("the differences are %v, want only the extra order 2", found)
	}
	p.AssertWarning("orders", "deletes", "between 20", cause, "verify --repair", "state resync")
}

var logGapCases = map[string]func(*testing.T, *testserver.Server){
	"a bridge, and a sweep of what is left": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, logBased)
		missPurgedWrites(t, p)
		p.Exec("DELETE FROM orders WHERE id = 3; UPDATE orders SET item = 'quiet', updated_at = updated_at WHERE id = 4")
		assertGoesOn(t, p, 3, 1, "there is a gap in the log", "has been purged") // Orders 1, 4 and, at the boundary, 100.
		assertOnlyUnknownDelete(t, p, "has been purged")

		p.Exec("DELETE FROM orders WHERE id = 5")
		assertGoesOn(t, p, 0, 1, "standing warning: deletes")
		p.Command("state", "show").AssertSucceeded()
		p.EditState("orders", harness.Bookmark{"resync": true})
		assertCopies(t, p)
	},
	"a purge that took nothing is no gap": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, logBased)
		server.PurgeLogs(t)
		p.Exec("DELETE FROM orders WHERE id = 3")
		assertGoesOn(t, p, 0, 1)
		p.AssertNoWarnings("orders")
	},
	"the margin covers a late commit": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, logBased)
		commit := openWrite(t, p, "INSERT INTO orders (id, item) VALUES (101, 'late')")
		p.Exec("INSERT INTO orders (id, item) VALUES (102, 'prompt')")
		p.Run()
		commit()
		server.PurgeLogs(t)
		assertGoesOn(t, p, 2, 0)
		p.AssertEqualsSource("orders")
	},
	"a second gap in a row fails": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, logBased)
		missPurgedWrites(t, p)
		p.Run()
		p.Run() // A run that goes on from its position ends the row.
		p.Exec("UPDATE orders SET item = 'second' WHERE id = 5")
		server.PurgeLogs(t)
		p.Run()
		p.Exec("UPDATE orders SET item = 'third' WHERE id = 6")
		server.PurgeLogs(t)
		for range 2 {
			p.TryRun().AssertFailed(1, "second run in a row", "expire_logs", "set log_file, log_pos and gtid to null")
		}
		p.EditState("orders", harness.Bookmark{"log_file": nil, "log_pos": nil, "gtid": nil})
		assertGoesOn(t, p, 3, 0, "the bookmark has no position")
		assertOnlyUnknownDelete(t, p, "purged")
	},
	"on_log_gap and max_auto_recopy_rows": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, logBased)
		p.Exec("ANALYZE TABLE orders")
		missPurgedWrites(t, p)
		p.Config["on_log_gap"] = "fail"
		p.TryRun().AssertFailed(1, "has been purged", "on_log_gap is fail", "state resync")
		p.Config["on_log_gap"], p.Config["max_auto_recopy_rows"] = "recopy", 10
		p.TryRun().AssertFailed(1, "has been purged", "max_auto_recopy_rows", "state resync")
		delete(p.Config, "max_auto_recopy_rows")
		assertCopies(t, p, "on_log_gap is recopy")
	},
	"no time-valued key": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, logBased)
		p.SetOption("orders", "replication_key", "id")
		p.Run()
		missPurgedWrites(t, p)
		assertCopies(t, p, "a bridge needs a saved value of a time-valued replication key")
	},
	"a purge during INCREMENTAL": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, incremental)
		missPurgedWrites(t, p)
		p.Exec("DELETE FROM orders WHERE id = 3")
		assertGoesOn(t, p, 2, 0)
		p.AssertNoWarnings("orders")
		switchOrdersTo(p, logBased)
		assertGoesOn(t, p, 0, 1)
		assertOnlyUnknownDelete(t, p, "has been purged")
	},
	"a sweep by time opens no older file": func(t *testing.T, server *testserver.Server) {
		p := harness.New(t, server)
		signInWithoutLog(t, p)
		createOrders(p, 100)
		p.Exec("DELETE FROM orders WHERE id = 1; FLUSH BINARY LOGS")
		awaitNextSecond(p)
		p.SetMethod(incremental)
		p.Run()
		p.Exec("DELETE FROM orders WHERE id = 2")
		grantLog(p)
		switchOrdersTo(p, logBased)
		assertGoesOn(t, p, 1, 1)
		p.AssertEqualsSource("orders")
		p.AssertNoWarnings("orders")
	},
	"a purge during a copy": func(t *testing.T, server *testserver.Server) {
		p := harness.New(t, server)
		signInWithoutProcess(t, p)
		createOrders(p, 100)
		p.SetMethod(logBased)
		interruptOrdersCopy(t, p)
		missPurgedWrites(t, p)
		p.Run().AssertSent("orders", 60+2, 0)
		assertOnlyUnknownDelete(t, p, "has been purged")
	},
	"a key that changes under an unfinished bridge": func(t *testing.T, server *testserver.Server) {
		p := syncedOrders(t, server, logBased)
		missPurgedWrites(t, p)
		p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 1, 0
		tap := p.Start()
		state, destination := tap.UntilState().Clone(), p.Destination.Clone()
		tap.Wait()
		if p.State, p.Destination = state, destination; p.Bookmark("orders")["bridging"] != true {
			t.Fatalf("no bridge is owed in %v", state)
		}
		p.SetOption("orders", "replication_key", "id")
		assertCopies(t, p, "the replication key changed")
	},
	"a reset log that regrows the same offsets and GTIDs": func(t *testing.T, server *testserver.Server) {
		p := harness.New(t, server)
		signInWithoutProcess(t, p)
		createOrders(p, 100)
		p.SetMethod(logBased)
		server.ResetLog(t)
		p.Exec("DELETE FROM orders WHERE id = 3")
		p.Run()
		before := p.Bookmark("orders")
		server.ResetLog(t)
		p.Exec("DELETE FROM orders WHERE id = 4")
		assertGoesOn(t, p, 1, 1, "has been reset")
		if now := p.Bookmark("orders"); now.Text("log_pos") != before.Text("log_pos") || now.Text("gtid") != before.Text("gtid") {
			t.Errorf("the log did not regrow the same position: %v, then %v", before, now)
		}
		p.AssertEqualsSource("orders")
		p.AssertWarning("orders", "has been reset")
	},
}

func TestLogGaps(t *testing.T) {
	t.Parallel()
	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor)
			for name, test := range logGapCases {
				t.Run(name, func(t *testing.T) { test(t, server) })
			}
		})
	}
}

func TestLogTurnedOffLeavesNullPointersAndAWarningForTheHole(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MariaDB)
	p := syncedOrders(t, server, logBased)
	server.Restart(t, "--skip-log-bin")
	p.TryRun().AssertFailed(1, "the binary log is off")

	switchOrdersTo(p, incremental)
	p.Exec("UPDATE orders SET item = 'unlogged' WHERE id = 1; DELETE FROM orders WHERE id = 2")
	assertGoesOn(t, p, 2, 0)
	assertNoPosition(t, p)

	// The old files are still there, and must not pass for the whole story.
	server.Restart(t)
	p.Exec("DELETE FROM orders WHERE id = 3")
	switchOrdersTo(p, logBased)
	assertGoesOn(t, p, 1, 1, "bridge by sending")
	assertOnlyUnknownDelete(t, p, "not known to cover")
}

func TestGTIDsTurnedOffAndOnBetweenRuns(t *testing.T) {
	t.Parallel()
	p := syncedOrders(t, testserver.Start(t, testserver.MySQL84), logBased)
	id := 0
	for _, modes := range [][]string{{"ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"}, {"OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"}} {
		for _, mode := range modes {
			id++
			p.Exec("DELETE FROM orders WHERE id = %d; SET GLOBAL gtid_mode = %s", id, mode)
		}
		assertGoesOn(t, p, 0, 3)
		p.Exec("UPDATE orders SET price = %d WHERE id = 50", id)
		assertGoesOn(t, p, 1, 0)
		if gtid := p.Bookmark("orders").Text("gtid"); (gtid != "") != (modes[2] == "ON") {
			t.Errorf("with gtid_mode %s the bookmark has the GTID set %q", modes[2], gtid)
		}
	}
	p.AssertEqualsSource("orders")
	p.AssertNoWarnings("orders")
}
