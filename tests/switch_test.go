package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// signInWithoutProcess gives the pipeline a user of its own, which does not see the open transactions
// of other tests. So the replication key moves at once, and counts of records are exact.
func signInWithoutProcess(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	signInWithoutLog(t, p)
	grantLog(p)
}

func signInWithoutLog(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	p.Exec("CREATE USER '%s'@'%%' IDENTIFIED BY 'throwaway'; GRANT SELECT ON `%[1]s`.* TO '%[1]s'@'%%'", p.Database)
	p.Config["user"], p.Config["password"] = p.Database, "throwaway"
}

func grantLog(p *harness.Pipeline) {
	p.Exec("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO '%s'@'%%'", p.Database)
}

// syncedOrders gives a pipeline that has copied 100 orders under a method.
func syncedOrders(t *testing.T, server *testserver.Server, method string) *harness.Pipeline {
	t.Helper()
	p := harness.New(t, server)
	signInWithoutProcess(t, p)
	createOrders(p, 100)
	p.SetMethod(method)
	p.Run().AssertSent("orders", 100, 0)
	return p
}

func syncedOrdersOn84(t *testing.T, method string) *harness.Pipeline {
	t.Helper()
	return syncedOrders(t, testserver.Shared(t, testserver.MySQL84), method)
}

func switchOrdersTo(p *harness.Pipeline, method string) {
	p.EditState("orders", harness.Bookmark{"replication_method": method})
}

// assertGoesOn runs once, and checks the exact counts, that nothing was copied and that the plan has the phrases.
func assertGoesOn(t *testing.T, p *harness.Pipeline, records, deletes int, phrases ...string) {
	t.Helper()
	version := p.Bookmark("orders").Text("version")
	run := p.Run()
	run.AssertSent("orders", records, deletes)
	run.AssertNoReload("orders", records)
	run.AssertLogged(phrases...)
	if now := p.Bookmark("orders").Text("version"); version != "" && now != version {
		t.Errorf("version went from %s to %s", version, now)
	}
}

// assertCopies runs once, and checks that the orders were copied whole for the reason that the phrases give.
func assertCopies(t *testing.T, p *harness.Pipeline, phrases ...string) {
	t.Helper()
	run := p.Run()
	run.AssertLogged(phrases...)
	if counts := run.Counts("orders"); counts.Activations != 1 {
		t.Errorf("a copy was due, and the run sent %+v", counts)
	}
	p.AssertEqualsSource("orders")
	p.AssertNoWarnings("orders")
}

// interruptOrdersCopy leaves the pipeline as after a crash at the STATE that follows the first 40 rows.
func interruptOrdersCopy(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	const chunkRows = 40
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = chunkRows, 0
	tap := p.Start()
	tap.UntilRecords("orders", chunkRows)
	tap.Until(func(m oracle.Message) bool {
		return m.Type == oracle.TypeState && p.Bookmark("orders").Text("copy_ranges") != "[[<nil> <nil>]]"
	})
	state, destination := p.State.Clone(), p.Destination.Clone()
	tap.Kill()
	p.State, p.Destination = state, destination
	if p.Bookmark("orders")["copy_ranges"] == nil {
		t.Fatalf("no copy is unfinished in %v", p.Bookmark("orders"))
	}
}

func TestEveryChangeOfMethodSendsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	for _, from := range allMethods {
		for _, to := range allMethods {
			t.Run(from+" to "+to, func(t *testing.T) {
				t.Parallel()
				p := syncedOrdersOn84(t, from)
				before := p.Bookmark("orders")
				p.Exec("INSERT INTO orders (id, item) VALUES (101, 'new'); UPDATE orders SET item = 'changed' WHERE id = 7")
				p.Exec("DELETE FROM orders WHERE id = 9")
				p.SetMethod(to)
				switch to {
				case fullTable:
					assertCopies(t, p, "copy the table")
				case logBased:
					assertGoesOn(t, p, 2, 1, "read the log from "+before.Text("log_file")+":"+before.Text("log_pos"))
				case incremental:
					// The row at the boundary comes again, and the delete waits for a sweep.
					assertGoesOn(t, p, 3, 0, "send the rows with updated_at >= 2024-01-01T01:40:00+00:00")
				}
				for _, key := range []string{"replication_key_value", "gtid"} {
					if now := p.Bookmark("orders").Text(key); now == "" || now == before.Text(key) {
						t.Errorf("%s went from %v to %q", key, before[key], now)
					}
				}
				switchOrdersTo(p, logBased)
				assertGoesOn(t, p, 0, map[string]int{incremental: 1}[to])
				p.AssertEqualsSource("orders")
				p.AssertNoWarnings("orders")
			})
		}
	}
}

func TestLatestEditOfTheMethodWins(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, logBased)
	p.MergeStates = true
	switchOrdersTo(p, "incremental")
	for range 2 {
		assertGoesOn(t, p, 1, 0, "the state's INCREMENTAL overrides LOG_BASED")
	}
	p.SetMethod(fullTable)
	assertCopies(t, p, "the catalog or config now asks for FULL_TABLE")

	p.SetMethod(incremental)
	p.EditState("orders", harness.Bookmark{"replication_method": logBased, "catalog_replication_method": nil})
	assertGoesOn(t, p, 0, 0, "the state's LOG_BASED overrides INCREMENTAL")
}

func TestUnfinishedCopyIsFinishedUnderAnyMethod(t *testing.T) {
	t.Parallel()
	for _, from := range allMethods {
		for _, to := range allMethods {
			t.Run(from+" to "+to, func(t *testing.T) {
				t.Parallel()
				p := onMySQL84(t)
				signInWithoutProcess(t, p)
				createOrders(p, 100)
				p.SetMethod(from)
				interruptOrdersCopy(t, p)
				version := p.Bookmark("orders").Text("version")
				p.Exec("UPDATE orders SET item = 'behind the cursor' WHERE id = 3")
				p.SetMethod(to)

				run := p.Run()
				// The other 60 rows, the changed one, and under INCREMENTAL the row at the boundary.
				run.AssertSent("orders", 61+map[string]int{incremental: 1}[to], 0)
				run.AssertLogged("finish the copy")
				p.AssertEqualsSource("orders")
				if b := p.Bookmark("orders"); b.Text("version") != version || b["copy_ranges"] != nil || to != fullTable && b.Text("synced_method") != to {
					t.Errorf("the copy of version %s ended with %v", version, b)
				}
			})
		}
	}
}

func TestSweepSendsWhatKeyQueriesMissAndNothingElse(t *testing.T) {
	t.Parallel()
	const keepKey = ", updated_at = updated_at"
	cases := []struct {
		name, writes     string
		records, deletes int
	}{
		{"rows that key queries sent", "UPDATE orders SET item = 'sent' WHERE id <= 50; INSERT INTO orders (id, item) VALUES (101, 'sent')", 0, 0},
		{"a delete", "DELETE FROM orders WHERE id IN (5, 6)", 0, 2},
		{"a delete and an insert", "DELETE FROM orders WHERE id = 5; INSERT INTO orders (id, item) VALUES (5, 'back')", 1, 0},
		{"a new primary key", "UPDATE orders SET id = 500" + keepKey + " WHERE id = 5", 1, 1},
		{"a backdated insert", "INSERT INTO orders VALUES (101, 'old', 1, '2020-01-01')", 1, 0},
		{"a backdated update", "UPDATE orders SET updated_at = '2020-01-01' WHERE id = 5", 1, 0},
		{"an update that keeps the key", "UPDATE orders SET item = 'quiet'" + keepKey + " WHERE id = 5", 1, 0},
		{"a row changed many times", "UPDATE orders SET price = 1" + keepKey + " WHERE id = 5; UPDATE orders SET price = 2" + keepKey + " WHERE id = 5", 1, 0},
		{"a delete before a new column", "DELETE FROM orders WHERE id = 5; ALTER TABLE orders ADD note TEXT FIRST; DELETE FROM orders WHERE id = 6", 0, 2},
		{"a minimal row image", "SET binlog_row_image = MINIMAL; UPDATE orders SET item = 'quiet'" + keepKey + " WHERE id = 5; DELETE FROM orders WHERE id = 6", 1, 1},
	}
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := syncedOrders(t, testserver.Shared(t, bothProducts[i%2]), logBased)
			switchOrdersTo(p, incremental)
			p.Exec(c.writes)
			p.Run()
			switchOrdersTo(p, logBased)
			assertGoesOn(t, p, c.records, c.deletes, "sweep the log")
			p.AssertEqualsSource("orders")
			p.AssertNoWarnings("orders")
			if mark := p.Bookmark("orders")["mark_position"]; mark != nil {
				t.Errorf("the mark stays at %v", mark)
			}
		})
	}
}

func TestSweepFindsARowBackdatedIntoTheSpanOfEarlierQueries(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	p.Exec("INSERT INTO orders VALUES (101, 'sent', 1, '2024-06-01')")
	p.Run()
	p.Exec("INSERT INTO orders VALUES (102, 'missed', 1, '2024-03-01')")
	assertGoesOn(t, p, 1, 0)
	switchOrdersTo(p, logBased)
	assertGoesOn(t, p, 1, 0)
	p.AssertEqualsSource("orders")
}

func TestSweepKeepsToTheRowFilter(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	createOrders(p, 100)
	p.SetMethod(incremental)
	source := p.Source("orders")
	source.Where = "price < 50"
	p.SetOption("orders", "where", source.Where)
	p.Run()
	// The sweep never sees a row outside the filter, so that row must not move the key past the backdated one.
	p.Exec("INSERT INTO orders VALUES (101, 'outside', 99, '2024-06-01'); UPDATE orders SET price = 99 WHERE id = 1")
	p.Run()
	p.Exec("INSERT INTO orders VALUES (102, 'backdated', 1, '2024-03-01')")
	p.Run()
	switchOrdersTo(p, logBased)
	assertGoesOn(t, p, 0, 1)
	p.AssertEquals(source)
}

func TestSweepAnswersATruncate(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	p.Exec("TRUNCATE orders; INSERT INTO orders (id, item) VALUES (1, 'alone')")
	p.Run()
	switchOrdersTo(p, logBased)
	assertCopies(t, p, "was emptied")
}

func TestInterruptedSweepIsFinishedFirst(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	for id := range 3 {
		p.Exec("DELETE FROM orders WHERE id = %d; UPDATE orders SET item = 'sent' WHERE id = %d", 1+id, 11+id)
		p.Exec("ALTER TABLE orders COMMENT 'A sweep sends what it holds at each ALTER: %d'", id)
	}
	p.Run()
	switchOrdersTo(p, logBased)
	p.Config["state_interval_seconds"] = 0
	tap := p.Start()
	tap.UntilRecords("orders", 1)
	state, destination := tap.UntilState().Clone(), p.Destination.Clone()
	tap.Wait()
	for _, method := range []string{logBased, incremental} {
		p.State, p.Destination = state.Clone(), destination.Clone()
		switchOrdersTo(p, method)
		assertGoesOn(t, p, map[string]int{incremental: 1}[method], 2, "left unfinished")
		p.AssertEqualsSource("orders")
	}
}

func TestLongSweepSendsAsItGoes(t *testing.T) {
	t.Parallel()
	const transactions, rowsEach = 4, 5000
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	createOrders(p, 1)
	p.SetMethod(incremental)
	p.Run()
	for i := range transactions {
		p.Exec("INSERT INTO orders (id, item) SELECT n + %d, 'brief' FROM %s; DELETE FROM orders WHERE id > 1", 1+i*rowsEach, harness.Numbers(rowsEach))
	}
	p.Run()
	switchOrdersTo(p, logBased)
	p.Config["state_interval_seconds"], p.Destination.SkipValidation = 0, true
	run := p.Run()
	run.AssertSent("orders", 0, transactions*rowsEach)
	// No STATE comes before a record, so one with a mark shows that the held keys were let go on the way.
	if first := run.States[0].Bookmark(p.Stream("orders")); first["mark_position"] == nil {
		t.Error("the sweep held every key until its end")
	}
}

func TestUserWithoutLogGrantsKeepsNullPointersAndBridgesLater(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		signInWithoutLog(t, p)
		createOrders(p, 100)
		awaitNextSecond(p)
		p.SetMethod(incremental)
		p.Run()
		p.Exec("UPDATE orders SET item = 'sent' WHERE id IN (1, 2); DELETE FROM orders WHERE id = 3")
		assertGoesOn(t, p, 3, 0)
		assertNoPosition(t, p)

		switchOrdersTo(p, logBased)
		p.TryRun().AssertFailed(1, "GRANT REPLICATION SLAVE, REPLICATION CLIENT")
		grantLog(p)
		p.Exec("UPDATE orders SET item = 'new' WHERE id = 4")
		assertGoesOn(t, p, 3, 1, "bridge by sending") // Rows 1 and 2 share the boundary.
		p.AssertEqualsSource("orders")
		p.AssertNoWarnings("orders")
	})
}

// awaitNextSecond puts what has been logged clearly before the next sync. The log is dated in whole seconds.
func awaitNextSecond(p *harness.Pipeline) { p.Exec("DO SLEEP(1.01 - MICROSECOND(NOW(6)) / 1000000)") }

func assertNoPosition(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	if b := p.Bookmark("orders"); b["log_file"] != nil || b["log_pos"] != nil || b["gtid"] != nil {
		t.Errorf("the bookmark has a position: %v", b)
	}
}

func TestInitialCopyOffStartsWithChanges(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	createOrders(p, 100)
	p.SetMethod(logBased)
	p.Config["initial_copy"] = false
	assertGoesOn(t, p, 0, 0, "initial_copy is false")
	p.AssertNoWarnings("orders")
	p.Exec("UPDATE orders SET item = 'changed' WHERE id = 1; DELETE FROM orders WHERE id = 2")
	assertGoesOn(t, p, 1, 1)
	switchOrdersTo(p, incremental)
	assertGoesOn(t, p, 1, 0)
	p.EditState("orders", harness.Bookmark{"resync": true})
	assertCopies(t, p, "resync")
}

func TestInitialCopyOffWarnsOfChangesSinceAnEarlierCopy(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutLog(t, p)
	createOrders(p, 10)
	p.Run()
	grantLog(p)
	p.SetMethod(logBased)
	p.Config["initial_copy"] = false
	assertGoesOn(t, p, 0, 0)
	p.AssertWarning("orders", "changes made between", "initial_copy is false")
}
