package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// onRelease gives a pipeline over 100 orders that runs release 0.1.0 until its Binary is emptied.
func onRelease(t *testing.T, server *testserver.Server, method string) *harness.Pipeline {
	t.Helper()
	p := harness.New(t, server)
	p.Binary = harness.ReleaseBinary(t)
	signInWithoutProcess(t, p)
	createOrders(p, 100)
	p.SetMethod(method)
	return p
}

// crashAtState leaves the pipeline as after a crash at the first STATE whose bookmark of the orders is accepted.
func crashAtState(p *harness.Pipeline, accept func(harness.Bookmark) bool) {
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 1, 0
	tap := p.Start()
	for tap.UntilState(); !accept(p.Bookmark("orders")); {
		tap.UntilState()
	}
	state, destination := p.State.Clone(), p.Destination.Clone()
	tap.Kill()
	p.State, p.Destination = state, destination
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = nil, nil
}

// goOnAfterUpgrade changes three orders and syncs them with today's binary, which may send so many rows that
// the release still owed. A last run from the log brings the deletes that a key query cannot see.
func goOnAfterUpgrade(t *testing.T, p *harness.Pipeline, owed int) {
	t.Helper()
	const changed, atTheBoundary = 2, 2
	before := p.Bookmark("orders")
	p.Exec("INSERT INTO orders (id, item) VALUES (101, 'new'); UPDATE orders SET item = 'changed' WHERE id = 7; DELETE FROM orders WHERE id = 9")
	p.Binary = ""
	sent := p.Run().Counts("orders").Records
	switchOrdersTo(p, logBased)
	sent += p.Run().Counts("orders").Records
	if most := owed + changed + atTheBoundary; sent > most {
		t.Errorf("sent %d rows, want at most %d", sent, most)
	}
	if was, is := before.Text("version"), p.Bookmark("orders").Text("version"); is != was {
		t.Errorf("the table was copied again: its version went from %s to %s", was, is)
	}
	p.AssertEqualsSource("orders")
}

var upgradeCases = map[string]func(*testing.T, *testserver.Server){
	logBased: func(t *testing.T, server *testserver.Server) {
		p := onRelease(t, server, logBased)
		p.Run()
		goOnAfterUpgrade(t, p, 0)
		p.AssertNoWarnings("orders")
	},
	incremental: func(t *testing.T, server *testserver.Server) {
		p := onRelease(t, server, incremental)
		p.Run()
		p.Exec("DELETE FROM orders WHERE id = 1")
		p.Run()
		goOnAfterUpgrade(t, p, 0)
		p.AssertNoWarnings("orders")
	},
	"FULL_TABLE, and then the log": func(t *testing.T, server *testserver.Server) {
		p := onRelease(t, server, fullTable)
		p.Run()
		p.SetMethod(logBased)
		goOnAfterUpgrade(t, p, 0)
		p.AssertNoWarnings("orders")
	},
	"an unfinished copy": func(t *testing.T, server *testserver.Server) {
		for _, method := range allMethods {
			p := onRelease(t, server, method)
			interruptOrdersCopy(t, p)
			goOnAfterUpgrade(t, p, 60)
			p.AssertNoWarnings("orders")
		}
	},
	"an unfinished sweep": func(t *testing.T, server *testserver.Server) {
		p := onRelease(t, server, incremental)
		p.Run()
		p.Exec(`DELETE FROM orders WHERE id = 1; ALTER TABLE orders COMMENT 'A sweep sends what it holds at an ALTER';
			UPDATE orders SET item = 'quiet', updated_at = updated_at WHERE id = 2; DELETE FROM orders WHERE id = 3`)
		p.Run()
		switchOrdersTo(p, logBased)
		crashAtState(p, func(b harness.Bookmark) bool { return b["mark_position"] != nil })
		if len(p.Differences(p.Source("orders"))) == 0 {
			t.Fatalf("the sweep owes nothing in %v", p.State)
		}
		goOnAfterUpgrade(t, p, 1)
		p.AssertNoWarnings("orders")
	},
	"an unfinished bridge": func(t *testing.T, server *testserver.Server) {
		p := onRelease(t, server, logBased)
		p.Run()
		p.Exec("UPDATE orders SET item = 'in the gap', updated_at = NOW() - INTERVAL 60 - id SECOND WHERE id BETWEEN 11 AND 20")
		server.PurgeLogs(t)
		crashAtState(p, func(b harness.Bookmark) bool { return b["bridging"] == true })
		if len(p.Differences(p.Source("orders"))) == 0 {
			t.Fatalf("the bridge owes nothing in %v", p.State)
		}
		goOnAfterUpgrade(t, p, 10)
		p.AssertWarning("orders", "deletes", "has been purged")
	},
}

func TestStatesOfTheReleaseGoOnWithoutAReload(t *testing.T) {
	t.Parallel()
	harness.ReleaseBinary(t)
	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor) // One case purges the logs.
			for name, test := range upgradeCases {
				t.Run(name, func(t *testing.T) { test(t, server) })
			}
		})
	}
}
