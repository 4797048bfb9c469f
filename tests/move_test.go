package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// restoreFromDump loads the pipeline's database into another MySQL server with mysqldump.
func restoreFromDump(t *testing.T, p *harness.Pipeline, into *testserver.Server) {
	t.Helper()
	from := p.Server
	dump := exec.Command(filepath.Join(testserver.Tool(t, string(from.Flavor)), "mysqldump"), "--no-defaults", "--socket="+from.Socket,
		"--user="+from.User, "--single-transaction", "--set-gtid-purged=OFF", "--databases", p.Database)
	dump.Env = append(os.Environ(), "MYSQL_PWD="+from.Password)
	result := harness.Execute(t, dump)
	result.AssertSucceeded()
	into.RunScript(t, harness.WriteFile(t, "dump.sql", result.Stdout))
}

// endOfLog gives a MySQL 8 server's coordinates, as a person would paste them.
func endOfLog(t *testing.T, server *testserver.Server) (file, offset, gtid string) {
	t.Helper()
	statement := "SHOW BINARY LOG STATUS"
	if server.Flavor == testserver.MySQL80 {
		statement = "SHOW MASTER STATUS"
	}
	status := server.Rows(t, statement)[0]
	return status[0], status[1], status[4]
}

func TestMoveToAServerRestoredFromADump(t *testing.T) {
	t.Parallel()
	old, fresh := testserver.Start(t, testserver.MySQL84), testserver.Start(t, testserver.MySQL84, "--gtid-mode=OFF")

	t.Run("a live pipeline sends under 1% of 100,000 rows", func(t *testing.T) {
		p := harness.New(t, old)
		createOrders(p, 100_000)
		p.SetMethod(logBased)
		p.DiscardOutput, p.Destination.SkipValidation = true, true
		p.Run()
		p.Exec("UPDATE orders SET item = 'synced' WHERE id <= 100")
		p.Run()
		p.Exec("UPDATE orders SET item = 'before the dump' WHERE id BETWEEN 201 AND 300")
		restoreFromDump(t, p, fresh)
		p.Server = fresh
		p.Exec("UPDATE orders SET item = 'after the move' WHERE id BETWEEN 301 AND 400; DELETE FROM orders WHERE id BETWEEN 401 AND 410")
		p.Exec("UPDATE orders SET item = 'quiet', updated_at = updated_at WHERE id = 500")

		// The first 100 come again because they lie within the bridge's margin.
		assertGoesOn(t, p, 301, 10, "there is a gap in the log", "bridge by sending")
		p.AssertWarning("orders", "deletes", "verify --repair")
		p.Exec("DELETE FROM orders WHERE id = 600")
		assertGoesOn(t, p, 0, 1)
		p.AssertEqualsSource("orders")
	})

	t.Run("pasted coordinates leave no gap", func(t *testing.T) {
		p := harness.New(t, old)
		createOrders(p, 100)
		p.SetMethod(logBased)
		p.Run()
		restoreFromDump(t, p, fresh)
		p.Server = fresh
		file, offset, _ := endOfLog(t, fresh)
		p.Exec("DELETE FROM orders WHERE id = 1; UPDATE orders SET item = 'moved' WHERE id = 2")
		// The old server's GTID set stays in the bookmark, and must lose to the edit.
		p.EditState("orders", harness.Bookmark{"log_file": file, "log_pos": offset})
		assertGoesOn(t, p, 1, 1, "the position was edited")
		p.AssertEqualsSource("orders")
		p.AssertNoWarnings("orders")
	})

	t.Run("INCREMENTAL goes on, and a later sweep owns up to the old server's span", func(t *testing.T) {
		p := harness.New(t, old)
		createOrders(p, 100)
		p.SetMethod(incremental)
		p.Run()
		p.Exec("DELETE FROM orders WHERE id = 2")
		restoreFromDump(t, p, fresh)
		p.Server = fresh
		p.Exec("DELETE FROM orders WHERE id = 3")
		assertGoesOn(t, p, 1, 0)
		switchOrdersTo(p, logBased)
		assertGoesOn(t, p, 0, 1)
		assertOnlyUnknownDelete(t, p, "")
	})

	t.Run("the same file names and offsets without GTIDs", func(t *testing.T) {
		old.Exec(t, "SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
		p := harness.New(t, old)
		createOrders(p, 100)
		p.SetMethod(logBased)
		restoreFromDump(t, p, fresh)
		old.ResetLog(t)
		fresh.ResetLog(t)
		p.Exec("UPDATE orders SET item = 'old' WHERE id = 1")
		p.Run()
		p.Server = fresh
		p.Exec("UPDATE orders SET item = 'new' WHERE id = 1")
		if file, offset, _ := endOfLog(t, fresh); file != p.Bookmark("orders").Text("log_file") || offset != p.Bookmark("orders").Text("log_pos") {
			t.Fatalf("the new server is at %s:%s, and the bookmark is %v", file, offset, p.Bookmark("orders"))
		}
		p.Run().AssertLogged("belongs to server", "bridge by sending")
		p.AssertEqualsSource("orders")
	})
}

func TestFailoverByGTID(t *testing.T) {
	t.Parallel()
	for flavor, elsewhere := range map[testserver.Flavor]string{
		testserver.MySQL84: "SET gtid_next = 'aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee:tagged:7'",
		testserver.MariaDB: "SET gtid_domain_id = 7",
	} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			primary, replica := testserver.Start(t, flavor), testserver.Start(t, flavor)
			replica.Exec(t, "FLUSH BINARY LOGS")
			replica.ReplicateFrom(t, primary)
			p, keyed, ahead := syncedOrders(t, primary, logBased), syncedOrders(t, primary, incremental), syncedOrders(t, primary, logBased)
			p.Exec(elsewhere + "; DELETE FROM orders WHERE id = 1")
			assertGoesOn(t, p, 0, 1)
			p.Exec("DELETE FROM orders WHERE id = 2")
			keyed.Exec("DELETE FROM orders WHERE id = 2")
			keyed.Run()
			replica.AwaitReplication(t, primary)
			replica.Exec(t, "STOP REPLICA")
			ahead.Exec("INSERT INTO orders (id, item) VALUES (101, 'never replicated')")
			ahead.Run()

			p.Server, keyed.Server, ahead.Server = replica, replica, replica
			p.Exec("UPDATE orders SET item = 'promoted' WHERE id = 3")
			assertGoesOn(t, p, 1, 1, "going on from the last run")
			p.AssertEqualsSource("orders")
			p.AssertNoWarnings("orders")
			sets := strings.Count(p.Bookmark("orders").Text("gtid"), ",") + 1
			if want := map[testserver.Flavor]int{testserver.MySQL84: 3, testserver.MariaDB: 2}[flavor]; sets != want {
				t.Errorf("the bookmark has the GTID set %v, want %d parts", p.Bookmark("orders")["gtid"], want)
			}
			assertGoesOn(t, p, 0, 0)

			switchOrdersTo(keyed, logBased)
			assertGoesOn(t, keyed, 0, 1, "sweep the log")
			keyed.AssertEqualsSource("orders")
			keyed.AssertNoWarnings("orders")

			assertCopies(t, ahead, "the server is behind")
		})
	}
}

func TestRestoredBackupBehindTheBookmarkIsNeverBridged(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MariaDB)
	pipelines := []*harness.Pipeline{syncedOrders(t, server, logBased), syncedOrders(t, server, incremental)}
	backup := filepath.Join(t.TempDir(), "backup")
	server.Stop(t)
	replaceDirectory(t, backup, server.Dir)
	server.Restart(t)
	// Log files are dated in whole seconds, and the backup's must be seen to be older than the bookmark.
	awaitNextSecond(pipelines[0])
	for _, p := range pipelines {
		p.Exec("INSERT INTO orders (id, item) VALUES (101, 'lost with the restore')")
		p.Run()
	}
	server.Stop(t)
	replaceDirectory(t, server.Dir, backup)
	server.Restart(t)

	for _, p := range pipelines {
		// The log grows past the bookmark again, in a file of the same name.
		p.Exec("UPDATE orders SET price = 1; UPDATE orders SET price = 2; UPDATE orders SET price = 3")
		p.Config["on_log_gap"] = "fail"
		p.TryRun().AssertFailed(1, "the server has lost", "state resync")
		delete(p.Config, "on_log_gap")
		assertCopies(t, p, "restored from a backup")
	}
}

func replaceDirectory(t *testing.T, directory, with string) {
	t.Helper()
	if err := os.RemoveAll(directory); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(directory, os.DirFS(with)); err != nil {
		t.Fatal(err)
	}
}
