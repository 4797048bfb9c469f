package tests

import (
	"encoding/json"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestEditedPosition(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		signInWithoutProcess(t, p)
		createOrders(p, 100)
		p.SetMethod(logBased)
		p.MergeStates = true
		p.Run()
		first := p.Bookmark("orders")
		p.Exec("UPDATE orders SET item = 'changed' WHERE id = 1; DELETE FROM orders WHERE id = 2")
		p.Run()
		rewinds := []harness.Bookmark{
			{"log_file": first["log_file"], "log_pos": first["log_pos"]},
			{"gtid": " " + strings.ToUpper(first.Text("gtid")) + "\n"},
			{"log_file": nil, "log_pos": nil, "gtid": first["gtid"]},
			{"log_file": first["log_file"], "log_pos": first.Text("log_pos"), "gtid": nil},
		}
		for _, rewind := range rewinds {
			p.EditState("orders", rewind)
			assertGoesOn(t, p, 1, 1, "the position was edited")
		}
		assertGoesOn(t, p, 0, 0, "no changes")
		p.AssertEqualsSource("orders")

		// The saved columns are today's, and the older rows have as many in another order.
		p.Exec("ALTER TABLE orders MODIFY price DECIMAL(8,2) FIRST")
		assertGoesOn(t, p, 0, 0)
		p.EditState("orders", rewinds[0])
		assertCopies(t, p, "its columns at that position are not known")
	})
}

func TestEditedKey(t *testing.T) {
	t.Parallel()
	for _, method := range []string{incremental, logBased} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			p := syncedOrdersOn84(t, method)
			boundary := map[string]int{incremental: 1}[method]
			for _, rewound := range []string{"2024-01-01T01:31:00+00:00", "2024-01-01 01:31:00", "2024-01-01T03:31:00.000000+02:00"} {
				p.EditState("orders", harness.Bookmark{"replication_key_value": rewound})
				assertGoesOn(t, p, 10, 0, "replication_key_value was edited")
			}
			assertGoesOn(t, p, boundary, 0)

			p.EditState("orders", harness.Bookmark{"replication_key_value": "2037-01-01"})
			assertGoesOn(t, p, 0, 0, "is ahead of the source's clock")
			p.EditState("orders", harness.Bookmark{"replication_key": "id", "replication_key_value": 96})
			assertGoesOn(t, p, 5, 0, "id >= 96")
			p.AssertEqualsSource("orders")
		})
	}
}

func TestKeyRewoundInTheMiddleOfACopyIsHonoured(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 100)
	p.SetMethod(logBased)
	interruptOrdersCopy(t, p)
	p.EditState("orders", harness.Bookmark{"replication_key_value": "2024-01-01T00:31:00Z"})
	p.Run().AssertSent("orders", 60+70, 0)
}

func TestResyncResetsItselfAndWarningsCanBeEmptied(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, logBased)
	p.MergeStates, p.Destination.IgnoreActivateVersion = true, true
	p.Exec("DELETE FROM orders WHERE id = 1")
	p.EditState("orders", harness.Bookmark{"resync": true})
	assertCopies(t, p, `asks for it with`)
	assertGoesOn(t, p, 0, 0)

	p.EditState("orders", harness.Bookmark{"log_file": nil, "log_pos": nil, "gtid": nil})
	p.Run().AssertNoReload("orders", 1)
	p.AssertWarning("orders", "deletes")
	p.EditState("orders", harness.Bookmark{"warnings": []string{}})
	assertGoesOn(t, p, 0, 0)
	p.AssertNoWarnings("orders")
}

func TestBookmarkWrittenFromNothing(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	createOrders(p, 100)
	file, offset, gtid := endOfLog(t, p.Server)
	p.Exec("UPDATE orders SET item = 'changed' WHERE id = 1; DELETE FROM orders WHERE id = 2")
	for _, c := range []struct {
		bookmark         harness.Bookmark
		records, deletes int
	}{
		{harness.Bookmark{"replication_method": logBased, "log_file": file, "log_pos": offset}, 1, 1},
		{harness.Bookmark{"replication_method": logBased, "gtid": gtid}, 1, 1},
		{harness.Bookmark{"replication_method": logBased, "state_version": 1, "version": 7, "log_file": file, "log_pos": offset, "gtid": gtid}, 1, 1},
		{harness.Bookmark{"replication_method": incremental, "replication_key_value": "2024-01-01 01:39:00"}, 3, 0},
		{harness.Bookmark{"replication_method": incremental, "replication_key": "id", "replication_key_value": "99"}, 2, 0},
	} {
		p.State = nil
		p.EditState("orders", c.bookmark)
		assertGoesOn(t, p, c.records, c.deletes)
	}
}

func TestEditThatCannotBeHonouredIsRefused(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	p.Run()
	saved := p.State.Clone()
	for want, edit := range map[string]harness.Bookmark{
		"use FULL_TABLE, INCREMENTAL or LOG_BASED": {"replication_method": "CDC"},
		"does not fit the column updated_at":       {"replication_key_value": "yesterday"},
		`did you mean "updated_at"`:                {"replication_key": "update_at"},
		`write "resync" instead`:                   {"resynk": true},
		"upgrade tap-mysql":                        {"state_version": 3},
		"set both, or make both null":              {"log_pos": nil},
		"gtid cannot be read":                      {"gtid": "latest"},
		"runs under INCREMENTAL":                   {"log_pos": 4},
		"no event begins at":                       {"replication_method": logBased, "log_pos": 5},
		"has no file":                              {"replication_method": logBased, "log_file": "mysql-bin.000001"},
		"shares no history":                        {"replication_method": logBased, "gtid": "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-57"},
	} {
		p.State = saved.Clone()
		p.EditState("orders", edit)
		run := p.TryRun()
		run.AssertFailed(2, want)
		run.AssertSent("orders", 0, 0)
		for key, value := range edit {
			if kept := p.Bookmark("orders").Text(key); kept != (harness.Bookmark{key: value}).Text(key) {
				t.Errorf("the refused edit of %s to %v became %q", key, value, kept)
			}
		}
	}

	p.State = saved.Clone()
	p.SetOption("orders", "replication_key", "id")
	p.EditState("orders", harness.Bookmark{"replication_key_value": 50})
	p.TryRun().AssertFailed(2, `set replication_key to "id" too`)
	p.EditState("orders", harness.Bookmark{"replication_key": "price"})
	p.TryRun().AssertFailed(2, "change it there instead")
}

func TestStateCommandsFitBetweenGetAndSet(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	signInWithoutProcess(t, p)
	createOrders(p, 100)
	p.SetMethod(logBased)
	interruptOrdersCopy(t, p)
	through := func(args ...string) []byte {
		wrapped, err := json.Marshal(map[string]any{"singer_state": p.State})
		if err != nil {
			t.Fatal(err)
		}
		result := harness.Tap(t, wrapped, append([]string{"state", args[0], "--state", "-"}, args[1:]...)...)
		result.AssertSucceeded()
		return result.Stdout
	}
	set := func(document []byte) { p.State, _ = harness.ParseState(t, document)["singer_state"].(map[string]any) }

	shown := string(through("show"))
	for _, cell := range []string{p.Stream("orders"), logBased, "updated_at = 2024-01-01T01:40:00+00:00", "binlog.0", "past id = 40"} {
		if !strings.Contains(shown, cell) {
			t.Errorf("%q is not in\n%s", cell, shown)
		}
	}
	p.Run()
	set(through("switch", "*-orders", "incremental"))
	assertGoesOn(t, p, 1, 0, "the state's INCREMENTAL overrides LOG_BASED")
	set(through("resync", "*-orders"))
	assertCopies(t, p, "resync")
}
