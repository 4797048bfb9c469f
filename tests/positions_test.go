package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// durableFlags keep a server's log and tables alike through a crash.
var durableFlags = []string{"--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"}

// positionFlavors gives the flavors for a test that restarts a server: those that do so quickly, or all with TAP_ALL_FLAVORS.
func positionFlavors(quick ...testserver.Flavor) []testserver.Flavor {
	if os.Getenv("TAP_ALL_FLAVORS") != "" {
		return testserver.All
	}
	return quick
}

func TestAHugeGTIDSetIsJudged(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, logBased)
	var set strings.Builder
	set.WriteString("aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee")
	// Work that grows with the square of so many ranges outlasts the harness's patience on any machine.
	for n := 500_000; n > 0; n-- {
		fmt.Fprintf(&set, ":%d", 2*n)
	}
	p.EditState("orders", harness.Bookmark{"gtid": set.String()})
	p.TryRun().AssertFailed(2, "shares no history")
}

// stateWithoutEvidence makes the bookmark one that the first release could have written.
func stateWithoutEvidence(p *harness.Pipeline) {
	p.EditState("orders", harness.Bookmark{"log_evidence": nil, "mark_evidence": nil})
}

func TestAGTIDThatNamesOtherTransactionsIsNotTrusted(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MySQL57, testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			primary := testserver.Start(t, flavor)
			// The replica logs the same transactions in another form.
			replica := testserver.Start(t, flavor, "--binlog-row-image=MINIMAL", "--binlog-checksum=NONE")
			replica.ReplicateFrom(t, primary)
			sound, older := syncedOrders(t, primary, logBased), syncedOrders(t, primary, logBased)
			reset, rotated, dated := syncedOrders(t, primary, logBased), syncedOrders(t, primary, logBased), syncedOrders(t, primary, logBased)
			sound.Exec("UPDATE orders SET item = 'synced' WHERE id = 1")
			sound.Run()
			sound.Exec("DELETE FROM orders WHERE id = 2")
			older.Run()
			stateWithoutEvidence(older)
			replica.AwaitReplication(t, primary)
			sound.Server, older.Server = replica, replica
			assertGoesOn(t, sound, 0, 1)
			assertGoesOn(t, older, 0, 0)
			assertRightWithoutWarning(sound)
			channel := "REPLICA"
			if flavor == testserver.MySQL57 {
				channel = "SLAVE"
			}
			replica.Exec(t, "STOP "+channel)

			// The log is reset twice, and grows the same GTIDs each time. The replica gets only the second history.
			primary.ResetLog(t)
			reset.Exec("UPDATE orders SET item = 'first history' WHERE id = 1")
			for _, p := range []*harness.Pipeline{reset, dated, rotated} {
				if p == rotated {
					p.Exec("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")
				}
				p.Run()
				p.EditState("orders", harness.Bookmark{"warnings": []string{}})
			}
			stateWithoutEvidence(dated)
			dated.EditState("orders", harness.Bookmark{"synced_at": "2024-01-01T00:00:00Z"})
			primary.ResetLog(t)
			replica.ResetLog(t)
			replica.Exec(t, "RESET "+channel)
			if flavor == testserver.MariaDB {
				replica.Exec(t, "SET GLOBAL gtid_slave_pos = ''")
			}
			replica.ReplicateFrom(t, primary)
			reset.Exec("UPDATE orders SET item = 'second history' WHERE id = 2")
			replica.AwaitReplication(t, primary)
			for _, p := range []*harness.Pipeline{reset, rotated, dated} {
				p.Server = replica
			}
			assertCopies(t, reset, "names another transaction")
			assertCopies(t, rotated, "names another transaction")
			assertCopies(t, dated, "after the position was saved")
		})
	}
}

func TestUnrelatedMariaDBServersWhoseGTIDsCoincide(t *testing.T) {
	t.Parallel()
	one, other := testserver.Start(t, testserver.MariaDB, "--server-id=1"), testserver.Start(t, testserver.MariaDB, "--server-id=1")
	twin := harness.New(t, one)
	other.Exec(t, "CREATE DATABASE "+twin.Database)
	renumbered := harness.Attach(t, one, twin.Database)
	for server, item := range map[*testserver.Server]string{one: "one", other: "other"} {
		p := harness.Attach(t, server, twin.Database)
		createOrders(p, 10)
		p.Exec("UPDATE orders SET item = '%s' WHERE id = 1", item)
	}
	for _, p := range []*harness.Pipeline{twin, renumbered} {
		p.SetMethod(logBased)
		p.Config["on_log_gap"] = "recopy"
		p.Run()
		p.Server = other
	}

	other.Exec(t, "SET GLOBAL server_id = 2")
	assertCopies(t, renumbered, "names another transaction")
	other.Exec(t, "SET GLOBAL server_id = 1")
	other.PurgeLogs(t)
	assertCopies(t, twin, "gap in the log")
}

// Two servers that one script sets up in the same second can begin their logs with the same bytes. No test can make that
// happen, so the bookmark is given the other's fingerprint.
func TestUnrelatedMariaDBServersWhoseLogsBeginAlike(t *testing.T) {
	t.Parallel()
	setUp := func(item string) *harness.Pipeline {
		server := testserver.Start(t, testserver.MariaDB, "--server-id=1")
		server.Exec(t, `SET timestamp = 1700000000; CREATE DATABASE shop; USE shop;
			CREATE TABLE orders (id INT PRIMARY KEY, item CHAR(3)); INSERT INTO orders VALUES (1, 'tea'); UPDATE orders SET item = '`+item+"'")
		p := harness.Attach(t, server, "shop")
		p.SetMethod(logBased)
		p.Run()
		return p
	}
	one, other := setUp("one"), setUp("two")
	one.EditState("orders", harness.Bookmark{"log_fingerprint": other.Bookmark("orders").Text("log_fingerprint")})
	one.Server = other.Server
	assertCopies(t, one, "names another transaction")
}

func TestALocalTableOnAFilteredReplica(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			primary := testserver.Start(t, flavor)
			replica := testserver.Start(t, flavor, "--replicate-do-db=inbound", "--log-slave-updates=OFF")
			replica.ReplicateFrom(t, primary)
			primary.Exec(t, "CREATE DATABASE inbound")
			createOrders(harness.Attach(t, primary, "inbound"), 3)
			replica.AwaitReplication(t, primary)

			local := harness.New(t, replica)
			createOrders(local, 3)
			local.SetMethod(logBased)
			local.Run()
			local.Exec("DELETE FROM orders WHERE id = 1")
			assertGoesOn(t, local, 0, 1)
			assertRightWithoutWarning(local)
			assertPrinted(t, local.Command("check"), "replicate_do_db", "Ready to sync")

			inbound := harness.Attach(t, replica, "inbound")
			inbound.SetMethod(logBased)
			inbound.TryRun().AssertFailed(1, "_updates=ON")
			replica.Restart(t, "--log-slave-updates=ON")
			inbound.Run()
			local.Exec("DELETE FROM orders WHERE id = 2")
			assertGoesOn(t, local, 0, 1)
		})
	}
}
