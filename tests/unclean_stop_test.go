package tests

import (
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// assertWarnedOnce checks for one warning with the phrases, and that it stays away once it has been cleared.
func assertWarnedOnce(t *testing.T, p *harness.Pipeline, phrases ...string) {
	t.Helper()
	p.AssertWarning("orders", append(phrases, "verify --repair", "state resync")...)
	if warnings := p.Bookmark("orders").Warnings(); len(warnings) != 1 {
		t.Errorf("want one warning, got %q", warnings)
	}
	p.EditState("orders", harness.Bookmark{"warnings": []string{}})
	p.Run()
	p.AssertNoWarnings("orders")
}

// padLog takes the log's file past the part that a reader goes through from its start.
func padLog(t *testing.T, server *testserver.Server) {
	t.Helper()
	harness.New(t, server).Exec("CREATE TABLE pad (v LONGTEXT); INSERT INTO pad VALUES (REPEAT('x', 1100000))")
}

func TestAnUncleanStopLeavesOneWarning(t *testing.T) {
	t.Parallel()
	const crashed, lax = "stopped without closing its log", "sync_binlog=0 and innodb_flush_log_at_trx_commit=0"
	for _, flavor := range positionFlavors(testserver.MySQL57, testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor, "--innodb-flush-log-at-trx-commit=0")
			busy, atEnd, byGTID, purged := syncedOrders(t, server, logBased), syncedOrders(t, server, logBased),
				syncedOrders(t, server, logBased), syncedOrders(t, server, logBased)
			assertPrinted(t, busy.Command("check"), lax, "SET GLOBAL sync_binlog = 1")
			padLog(t, server)
			server.Exec(t, "FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")
			for id := 101; id <= 120; id++ {
				busy.Exec("INSERT INTO orders (id, item) VALUES (%d, 'unflushed')", id)
			}
			for _, p := range []*harness.Pipeline{atEnd, byGTID, purged} {
				p.Run()
			}
			server.Crash()
			server.Restart(t)

			// A run that goes on from any STATE ends with the warning.
			busy.Config["state_interval_seconds"] = 0
			states := busy.Run().States
			for _, state := range states[max(len(states)-3, 0):] {
				busy.State = state
				busy.Run()
				assertWarnedOnce(t, busy, crashed, lax)
			}
			busy.EditState("orders", harness.Bookmark{"resync": true})
			assertCopies(t, busy)

			atEnd.Run()
			assertWarnedOnce(t, atEnd, crashed, lax)
			byGTID.EditState("orders", harness.Bookmark{"log_file": nil, "log_pos": nil})
			byGTID.Run()
			assertWarnedOnce(t, byGTID, crashed, lax)
			server.PurgeLogs(t)
			purged.EditState("orders", harness.Bookmark{"synced_at": "2024-01-01T00:00:00Z"}) // The restart came in a later second.
			assertGoesOn(t, purged, 0, 0)
			assertWarnedOnce(t, purged, "was restarted", lax)
		})
	}
}

func TestAnUncleanStopIsHarmlessToDurableTables(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor, durableFlags...)
			durable, plain := syncedOrders(t, server, logBased), syncedOrders(t, server, logBased)
			plain.Exec("ALTER TABLE orders ENGINE = MyISAM; FLUSH NO_WRITE_TO_BINLOG TABLES")
			plain.Run()
			if output := string(durable.Command("check").Stdout); strings.Contains(output, "a crash can") {
				t.Errorf("check advises on safe settings:\n%s", output)
			}
			durable.Exec("DELETE FROM orders WHERE id = 1")
			server.Crash()
			server.Restart(t)
			assertGoesOn(t, durable, 0, 1)
			assertRightWithoutWarning(durable)
			plain.Run()
			assertWarnedOnce(t, plain, "MyISAM engine")
		})
	}
}

func TestOnlyAnUncleanStopIsWarnedOf(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor)
			early, afterStop, byGTID := syncedOrders(t, server, logBased), syncedOrders(t, server, logBased), syncedOrders(t, server, logBased)
			following := harness.New(t, server)
			following.Config["state_interval_seconds"] = 0
			process := startFollowing(following)
			padLog(t, server)
			byGTID.Run()
			server.Restart(t)
			closed := server.Rows(t, "SHOW BINARY LOGS")[0]
			afterStop.EditState("orders", harness.Bookmark{"log_file": closed[0], "log_pos": closed[1]})
			byGTID.EditState("orders", harness.Bookmark{"log_file": nil, "log_pos": nil})
			for _, p := range []*harness.Pipeline{early, afterStop, byGTID} {
				assertGoesOn(t, p, 0, 0)
				assertRightWithoutWarning(p)
			}
			following.Exec("UPDATE orders SET item = 'restarted' WHERE id = 1; FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")
			untilItem(process, "restarted")
			process.UntilState()
			following.AssertNoWarnings("orders")

			server.Crash()
			server.Restart(t)
			process.Until(func(oracle.Message) bool {
				return slices.ContainsFunc(following.Bookmark("orders").Warnings(), func(w string) bool { return strings.Contains(w, "without closing") })
			})
			stopFollowing(process)
		})
	}
}
