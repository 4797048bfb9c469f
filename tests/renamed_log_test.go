package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// renameLog restarts a server so that it goes on in the given file, and keeps its list of files.
func renameLog(t *testing.T, server *testserver.Server, base string, number int) {
	t.Helper()
	// The server takes the number after the highest that it finds on its disk.
	if err := os.WriteFile(filepath.Join(server.Dir, fmt.Sprintf("%s.%06d", base, number-1)), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	server.Restart(t, "--log-bin="+base, "--log-bin-index=binlog.index")
	if got, want := currentLogFile(t, server), fmt.Sprintf("%s.%06d", base, number); got != want {
		t.Fatalf("the server writes to %s, want %s", got, want)
	}
}

func currentLogFile(t *testing.T, server *testserver.Server) string {
	t.Helper()
	files := server.Rows(t, "SHOW BINARY LOGS")
	return files[len(files)-1][0]
}

func assertRightWithoutWarning(p *harness.Pipeline) {
	p.AssertEqualsSource("orders")
	p.AssertNoWarnings("orders")
}

func TestARenamedLogIsReadInTheServersOrder(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor, durableFlags...)
			server.Exec(t, "FLUSH BINARY LOGS; FLUSH BINARY LOGS")
			steady, late, typed := syncedOrders(t, server, logBased), syncedOrders(t, server, logBased), syncedOrders(t, server, logBased)
			marked, copying := syncedOrders(t, server, incremental), harness.New(t, server)
			createOrders(copying, 100)
			copying.SetMethod(logBased)
			interruptOrdersCopy(t, copying)
			migrated := syncedOrders(t, server, logBased)
			migration := startGhost(migrated, "ADD note TEXT")
			migration.copyRows(1, 100)
			migrated.Run()
			following := harness.New(t, server)
			process := startFollowing(following)

			// The numbers fall, stay, and rise.
			for i, name := range []struct {
				base   string
				number int
			}{{"mysql-bin", 1}, {"a", 1}, {"z", 7}} {
				renameLog(t, server, name.base, name.number)
				for _, p := range []*harness.Pipeline{steady, late, typed, marked, copying, following} {
					p.Exec("DELETE FROM orders WHERE id = %d; UPDATE orders SET item = '%s' WHERE id = 9", i+1, name.base)
				}
				assertGoesOn(t, steady, 1, 1)
				marked.Run()
				untilItem(process, name.base)
				if i == 0 {
					migration.cutOver()
					assertGoesOn(t, migrated, 0, 0)
				}
			}
			stopFollowing(process)
			assertGoesOn(t, late, 3, 3)
			typed.EditState("orders", harness.Bookmark{"log_file": "mysql-bin.000001", "log_pos": 4})
			assertGoesOn(t, typed, 3, 3, "the position was edited")
			switchOrdersTo(marked, logBased)
			assertGoesOn(t, marked, 0, 3, "sweep the log")
			copying.Run().AssertLogged("finish the copy")
			for _, p := range []*harness.Pipeline{steady, late, typed, marked, copying, migrated, following} {
				assertRightWithoutWarning(p)
			}
		})
	}
}

func TestALogThatIsRenamedDuringACopy(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			var flags []string
			if flavor != testserver.MariaDB {
				flags = []string{"--gtid-mode=OFF"}
			}
			p := harness.New(t, testserver.Start(t, flavor, flags...))
			p.Exec("FLUSH BINARY LOGS")
			createBulky(p, "t", 1000)
			p.SetMethod(logBased)
			p.Config["chunk_rows"] = 20
			process := p.Start()
			process.UntilRecords("t", 100)
			renameLog(t, p.Server, "mysql-bin", 1)
			p.Exec("DELETE FROM t WHERE id = 1")
			process.Wait().AssertSucceeded()
			p.Run().AssertNoReload("t", 0)
			p.AssertEqualsSource("t")
			p.AssertNoWarnings("t")
		})
	}
}

func TestALogThatWasRenamedAndPurged(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MariaDB) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor, durableFlags...)
			server.Exec(t, "FLUSH BINARY LOGS")
			missed, current := syncedOrders(t, server, logBased), syncedOrders(t, server, logBased)
			missed.Exec("DELETE FROM orders WHERE id = 2")
			current.Run()
			renameLog(t, server, "mysql-bin", 1)
			server.PurgeLogs(t)
			current.Exec("DELETE FROM orders WHERE id = 1")
			assertGoesOn(t, current, 0, 1)
			assertRightWithoutWarning(current)
			missed.Run().AssertLogged("bridge by sending")
			assertOnlyUnknownDelete(t, missed, "purged")
		})
	}
}

// Without log_bin_index, each name has a list of its own.
func TestALogWithAnotherListOfFiles(t *testing.T) {
	t.Parallel()
	for _, flavor := range positionFlavors(testserver.MySQL57) {
		if flavor == testserver.MariaDB {
			continue // Each list has its own GTIDs there too, so a spell under another leaves no trace.
		}
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor, durableFlags...)
			absent, present := syncedOrders(t, server, logBased), syncedOrders(t, server, logBased)
			server.Restart(t, "--log-bin=other")
			present.Exec("DELETE FROM orders WHERE id = 1")
			assertGoesOn(t, present, 0, 1)
			assertRightWithoutWarning(present)

			absent.Exec("DELETE FROM orders WHERE id = 2")
			server.Restart(t)
			absent.Config["on_log_gap"] = "recopy"
			assertCopies(t, absent, "gap in the log")
		})
	}
}

func TestAFileThatWasTakenOffTheListIsAGap(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]func(*testing.T) *testserver.Server{
		"with GTIDs": func(t *testing.T) *testserver.Server { return testserver.Start(t, testserver.MariaDB) },
		"without GTIDs": func(t *testing.T) *testserver.Server {
			return testserver.Start(t, testserver.MySQL57, "--gtid-mode=OFF")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := syncedOrders(t, server(t), logBased)
			if name == "with GTIDs" {
				p.Server.Restart(t) // The earlier file then does not name the next.
			} else {
				p.Exec("FLUSH BINARY LOGS")
			}
			p.Exec("DELETE FROM orders WHERE id = 1; FLUSH BINARY LOGS")
			p.Server.Stop(t)
			index := filepath.Join(p.Server.Dir, "binlog.index")
			list, err := os.ReadFile(index)
			if err == nil {
				err = os.WriteFile(index, []byte(strings.Replace(string(list), "./binlog.000002\n", "", 1)), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			p.Server.Restart(t)
			assertCopies(t, p, "gap in the log")
			assertGoesOn(t, p, 0, 0)
		})
	}
}
