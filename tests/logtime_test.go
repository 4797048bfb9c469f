package tests

import (
	"regexp"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

var (
	_ = followsWarning(TestLogTimeThatSkipsOrRepeatsLeavesAWarning, "log_time passed over")
	_ = followsWarning(TestLogTimeThatSkipsOrRepeatsLeavesAWarning, "because log_time sent them again")
)

// nextSecond waits for a second to begin on the server, and gives it.
func nextSecond(t *testing.T, p *harness.Pipeline) string {
	awaitNextSecond(p)
	return p.Server.Value(t, "SELECT UTC_TIMESTAMP()")
}

func editWith(t *testing.T, p *harness.Pipeline, args ...string) harness.Result {
	t.Helper()
	result := harness.Tap(t, nil, append([]string{"state", args[0], "--state", harness.WriteFile(t, "state.json", p.State)}, args[1:]...)...)
	if result.ExitCode == 0 && args[0] != "show" {
		p.State = harness.ParseState(t, result.Stdout)
	}
	return result
}

func TestRewindToATime(t *testing.T) {
	t.Parallel()
	for _, flavor := range []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, testserver.Start(t, flavor))
			signInWithoutProcess(t, p)
			createOrders(p, 10)
			p.SetMethod(logBased)
			p.MergeStates = true
			p.Run()
			// Each time is followed by an update and a delete. The second lies inside a file, the third at the start of one.
			var times []string
			for i, between := range []string{"DO 0", "FLUSH LOGS; FLUSH LOGS", "DO 0"} {
				times = append(times, nextSecond(t, p))
				p.Exec("UPDATE orders SET item = 'changed' WHERE id = %d; DELETE FROM orders WHERE id = %d; %s", i+1, i+6, between)
			}
			quiet := nextSecond(t, p)

			// A time that the stream has not reached skips nothing.
			editWith(t, p, "rewind", times[2]).AssertSucceeded()
			assertGoesOn(t, p, 3, 3, "skips nothing")
			for i, at := range append(times, quiet) {
				editWith(t, p, "rewind", p.Stream("ord*"), at).AssertSucceeded()
				assertGoesOn(t, p, 3-i, 3-i)
			}
			assertGoesOn(t, p, 0, 0)
			p.AssertEqualsSource("orders")
			p.AssertNoWarnings("orders")

			utc, _ := time.Parse(time.DateTime, times[1])
			p.State = nil
			p.EditState("orders", harness.Bookmark{"log_time": utc.In(time.FixedZone("", -5*3600)).Format(time.RFC3339)})
			assertGoesOn(t, p, 2, 2)
			assertGoesOn(t, p, 0, 0)

			p.Exec("FLUSH LOGS; DO SLEEP(1.1)")
			files := p.Server.Rows(t, "SHOW BINARY LOGS")
			awaitNoDump := "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'"
			p.Run()
			awaitValue(t, p.Server, awaitNoDump, "0")
			p.Exec("PURGE BINARY LOGS TO '%s'; UPDATE orders SET item = 'last' WHERE id = 10", files[len(files)-1][0])
			p.Run()
			editWith(t, p, "rewind", times[0])
			refused := p.TryRun()
			refused.AssertFailed(2, "the log reaches back only to", files[len(files)-1][0])
			p.Command("check").AssertFailed(2, "the log reaches back only to")
			editWith(t, p, "rewind", regexp.MustCompile(`only to (\S+),`).FindStringSubmatch(refused.LastLine())[1])
			assertGoesOn(t, p, 1, 0)
		})
	}
}

func TestLogTimeThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	now := nextSecond(t, p)
	editWith(t, p, "rewind", now).AssertFailed(2, "no stream that matches", "LOG_BASED")
	p.EditState("orders", harness.Bookmark{"log_time": now})
	p.TryRun().AssertFailed(2, "runs under INCREMENTAL", "replication_method to LOG_BASED")
	p.EditState("orders", harness.Bookmark{"replication_method": logBased})
	p.Run().AssertNoReload("orders", 1)

	for _, typed := range []string{"yesterday", "2025-03-01-09", "03/01/2025", "1740821400", "2025-02-30"} {
		editWith(t, p, "rewind", typed).AssertFailed(2, "is not a time")
	}
	for _, typed := range []string{"2037-03-01 10:30+01:00", "2037-03-01t09:30:00.9z", " 2037-03-01 09:30:00 UTC", "2037-03-01 04:30:00 -0500"} {
		editWith(t, p, "rewind", typed).AssertSucceeded()
		assertPrinted(t, editWith(t, p, "show"), "from 2037-03-01T09:30:00Z")
	}
	p.TryRun().AssertFailed(2, "ahead of the source's clock")
	p.EditState("orders", harness.Bookmark{"log_time": 1740821400})
	p.TryRun().AssertFailed(2, "log_time", "is not a time")
	p.EditState("orders", harness.Bookmark{"log_time": nil})
	assertGoesOn(t, p, 0, 0)
}

func TestLogTimeThatSkipsOrRepeatsLeavesAWarning(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 5)
	p.Exec("CREATE TABLE keyless (v INT)")
	p.SetMethod(logBased)
	p.Run()
	early := nextSecond(t, p)
	p.Exec("INSERT INTO keyless VALUES (1)")
	p.Run()
	p.Exec("DELETE FROM orders WHERE id = 1")
	p.EditState("keyless", harness.Bookmark{"log_time": early})
	p.EditState("orders", harness.Bookmark{"log_file": nil, "log_pos": nil, "gtid": nil, "log_time": nextSecond(t, p)})
	run := p.Run()
	run.AssertSent("orders", 0, 0)
	run.AssertSent("keyless", 1, 0)
	p.AssertWarning("orders", "log_time passed over", "state resync")
	p.AssertWarning("keyless", "twice", "state resync")

	editWith(t, p, "resync").AssertSucceeded()
	p.Run()
	p.AssertEqualsSource("orders", "keyless")
	p.AssertNoWarnings("orders")
	p.AssertNoWarnings("keyless")
}
