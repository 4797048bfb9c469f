package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

const (
	fullTable   = "FULL_TABLE"
	incremental = "INCREMENTAL"
	logBased    = "LOG_BASED"
)

var (
	allMethods   = []string{fullTable, incremental, logBased}
	bothProducts = []testserver.Flavor{testserver.MySQL84, testserver.MariaDB}
)

// createOrders makes so many orders, numbered from 1, each a minute newer than the one before.
func createOrders(p *harness.Pipeline, count int) {
	p.Exec(`CREATE TABLE orders (
		id INT PRIMARY KEY,
		item VARCHAR(40) NOT NULL,
		price DECIMAL(8,2),
		updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
		KEY (updated_at));
		INSERT INTO orders SELECT n, CONCAT('thé ', n), n / 4, '2024-01-01' + INTERVAL n MINUTE FROM %s`, harness.Numbers(count))
}

func onMySQL84(t *testing.T) *harness.Pipeline {
	t.Helper()
	return harness.New(t, testserver.Shared(t, testserver.MySQL84))
}

func TestEachMethodFollowsWritesAndKeepsBothBookmarks(t *testing.T) {
	t.Parallel()
	for _, method := range allMethods {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			harness.OnEach(t, testserver.All, func(t *testing.T, p *harness.Pipeline) {
				createOrders(p, 100)
				p.SetMethod(method)
				p.Config["chunk_rows"] = 30
				p.Run()
				p.AssertEqualsSource("orders")
				first := p.Bookmark("orders")

				p.Exec("INSERT INTO orders (id, item) VALUES (101, '🫖'); UPDATE orders SET price = NULL WHERE id = 7")
				if method != incremental {
					p.Exec("DELETE FROM orders WHERE id = 9")
				}
				run := p.Run()
				p.AssertEqualsSource("orders")
				p.AssertNoWarnings("orders")
				switch method {
				case fullTable:
					run.AssertSent("orders", 100, 0)
				case incremental:
					run.AssertNoReload("orders", 3) // The row at the boundary comes again.
				case logBased:
					run.AssertSent("orders", 2, 1)
				}

				second := p.Bookmark("orders")
				for _, key := range []string{"replication_key_value", "log_pos", "gtid"} {
					if first.Text(key) == "" || second.Text(key) == "" {
						t.Errorf("%s is not kept: %v, then %v", key, first[key], second[key])
					}
				}
				if first.Text("gtid") == second.Text("gtid") {
					t.Errorf("the position stayed at %s", first.Text("gtid"))
				}
				if renewed := first.Text("version") != second.Text("version"); renewed != (method == fullTable) {
					t.Errorf("version went from %v to %v", first["version"], second["version"])
				}
			})
		})
	}
}

func TestEmptyTableThenRowsUnderEachMethod(t *testing.T) {
	t.Parallel()
	for _, method := range allMethods {
		t.Run(method, func(t *testing.T) {
			p := onMySQL84(t)
			createOrders(p, 0)
			p.SetMethod(method)
			if counts := p.Run().Counts("orders"); counts.Schemas != 1 || counts.Records != 0 {
				t.Errorf("an empty table sent %+v", counts)
			}
			p.Exec("INSERT INTO orders (id, item) VALUES (1, 'first')")
			p.Run().AssertSent("orders", 1, 0)
			p.AssertEqualsSource("orders")
		})
	}
}

func TestFullTableResumesUnderItsVersion(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 5000)
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 100, 0
	tap := p.Start()
	tap.UntilRecords("orders", 2000)
	tap.UntilState()
	if tap.Kill().Counts("orders").Activations > 0 {
		t.Fatal("the copy ended before it could be interrupted")
	}
	version := p.Bookmark("orders").Text("version")

	if counts := p.Run().Counts("orders"); counts.Records > 3500 || counts.Activations != 1 {
		t.Errorf("the resumed copy sent %+v", counts)
	}
	if got := p.Bookmark("orders").Text("version"); got != version {
		t.Errorf("version went from %s to %s", version, got)
	}
	p.AssertEqualsSource("orders")
}

func TestIncrementalTiesAndNullKeys(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]string{
		"indexed":   "CREATE TABLE stored_rows (id INT PRIMARY KEY, revision INT, KEY (revision))",
		"unindexed": "CREATE TABLE stored_rows (id INT PRIMARY KEY, revision INT)",
		"view":      "CREATE TABLE stored_rows (id INT PRIMARY KEY, revision INT); CREATE VIEW shown_rows AS SELECT * FROM stored_rows",
	} {
		t.Run(name, func(t *testing.T) {
			harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
				signInWithoutProcess(t, p)
				p.Exec(create)
				// Ties of 25 rows span several chunks of 10.
				p.Exec("INSERT INTO stored_rows SELECT n, n MOD 4 FROM %s; INSERT INTO stored_rows VALUES (101, NULL)", harness.Numbers(100))
				p.Config["chunk_rows"] = 10
				table := "stored_rows"
				if name == "view" {
					table = "shown_rows"
					p.Metadata(table)["view-key-properties"] = []string{"id"}
				}
				p.Select(table, incremental, "revision")
				p.Run()
				p.AssertEqualsSource(table)

				// A late tie on each side of the last row read, a NULL and a newer row.
				p.Exec("INSERT INTO stored_rows VALUES (0, 3), (102, 3), (103, NULL), (104, 4)")
				p.Run().AssertNoReload(table, 25+1+4)
				p.AssertEqualsSource(table)

				p.Run().AssertSent(table, 3, 0) // The newest row and the two NULLs.
			})
		})
	}
}

func TestViewIsCopiedWholeUnderAnInheritedMethod(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 20)
	p.Exec("CREATE VIEW cheap AS SELECT item, price FROM orders WHERE price < 3")
	p.SetMethod(logBased)
	p.Config["select"] = []string{p.Stream("*"), p.Stream("cheap")}
	p.Run()
	p.Exec("DELETE FROM orders WHERE id = 1")
	p.Run().AssertSent("cheap", 10, 0)
	p.AssertEqualsSource("orders", "cheap")
}

func TestLogBasedStreamsGoOnFromTheirOwnPositions(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(_ *testing.T, p *harness.Pipeline) {
		p.Exec("CREATE TABLE busy (id INT PRIMARY KEY); CREATE TABLE paused (id INT PRIMARY KEY)")
		p.Select("busy", logBased, "")
		p.Select("paused", logBased, "")
		p.Run()

		p.Metadata("paused")["selected"] = false
		p.Exec("INSERT INTO busy VALUES (1); INSERT INTO paused VALUES (1)")
		p.Run().AssertSent("paused", 0, 0)

		p.Metadata("paused")["selected"] = true
		p.Exec("UPDATE busy SET id = 2; INSERT INTO paused VALUES (2)")
		run := p.Run()
		run.AssertSent("busy", 1, 1) // A change of key is a delete and an upsert.
		run.AssertSent("paused", 2, 0)
		p.AssertEqualsSource("busy", "paused")
	})
}

func TestDeselectedColumnIsNeverSent(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 3)
	p.Select("orders", logBased, "")
	p.Metadata("orders", "price")["selected"] = false
	p.Metadata("orders", "id")["selected"] = false // Meltano does this, and the key must come regardless.
	records := p.Run().Records("orders")
	p.Exec("UPDATE orders SET item = 'other' WHERE id = 1; DELETE FROM orders WHERE id = 2")
	for _, record := range append(records, p.Run().Records("orders")...) {
		if _, leaked := record["price"]; leaked {
			t.Errorf("price is in %s", record)
		}
	}
	source := p.Source("orders")
	source.Omit = []string{"price"}
	p.AssertEquals(source)
}

func TestSwitchingMethodReloadsNothing(t *testing.T) {
	t.Parallel()
	for name, switchTo := range map[string]func(*harness.Pipeline, string){
		"by state": func(p *harness.Pipeline, method string) {
			p.EditState("orders", harness.Bookmark{"replication_method": method})
		},
		"by catalog": func(p *harness.Pipeline, method string) { p.Select("orders", method, "") },
	} {
		t.Run(name, func(t *testing.T) {
			harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
				createOrders(p, 100)
				p.Select("orders", fullTable, "updated_at")
				p.Run()
				for i, method := range []string{incremental, logBased, incremental, logBased} {
					p.Exec("UPDATE orders SET item = 'changed' WHERE id = %d", 10+i)
					if method == logBased {
						p.Exec("DELETE FROM orders WHERE id = %d", 20+i)
					}
					switchTo(p, method)
					for range 2 { // The second run shows that the switch holds.
						p.Run().AssertNoReload("orders", 5)
						p.AssertEqualsSource("orders")
						if got := p.Bookmark("orders").Text("replication_method"); got != method {
							t.Fatalf("the method is %s after a switch to %s", got, method)
						}
					}
				}
				p.AssertNoWarnings("orders")
			})
		})
	}
}
