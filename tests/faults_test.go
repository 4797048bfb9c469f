package tests

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

func throughProxy(t *testing.T, p *harness.Pipeline) *testserver.Proxy {
	t.Helper()
	proxy := testserver.NewProxy(t, p.Server)
	p.Config["port"] = proxy.Port
	return proxy
}

// TestStalledTargetOutlastsTheServersTimeouts shortens the timeouts instead of stalling for minutes.
func TestStalledTargetOutlastsTheServersTimeouts(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB))
	createBulky(p, "t", 10_000)
	p.SetMethod(logBased)
	p.Destination.SkipValidation, p.DiscardOutput = true, true
	stall := func(records int) {
		p.Exec("SET GLOBAL net_write_timeout = 1, GLOBAL wait_timeout = 2")
		process := p.Start()
		process.UntilRecords("t", 1500)
		time.Sleep(3 * time.Second)
		run := process.Wait()
		run.AssertSucceeded()
		run.AssertSent("t", records, 0)
		if strings.Contains(run.Stderr, "lost the source") {
			t.Errorf("a connection timed out:\n%s", run.Stderr)
		}
		p.Exec("SET GLOBAL net_write_timeout = DEFAULT, GLOBAL wait_timeout = DEFAULT")
	}
	stall(10_000)
	p.Exec("UPDATE t SET v = 1")
	stall(10_000)
	p.AssertEqualsSource("t")
}

func TestCutConnectionRepeatsNoFinishedCopy(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createBulky(p, "a", 10)
	createBulky(p, "b", 1000)
	proxy := throughProxy(t, p)
	p.Config["chunk_rows"], p.Config["parallelism"] = 20, 1
	process := p.Start()
	process.UntilRecords("b", 100)
	proxy.TurnAway(1) // A connection that was lost between two chunks is otherwise replaced without a word.
	proxy.Cut()
	run := process.Wait()
	run.AssertSucceeded()
	run.AssertLogged("lost the source")
	run.AssertSent("a", 10, 0)
	if sent := run.Counts("b"); sent.Records > 1020 || sent.Activations != 1 {
		t.Errorf("b was not resumed: %+v", sent)
	}
	p.AssertEqualsSource("a", "b")
}

func TestCutInsideATransactionResumesAtItsStart(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createBulky(p, "t", 300)
	proxy := throughProxy(t, p)
	p.SetMethod(logBased)
	p.Config["state_interval_seconds"] = 0
	p.Run()
	p.Exec("UPDATE t SET v = 1; SET binlog_row_image = MINIMAL; UPDATE t SET v = 2")
	process := p.Start()
	process.UntilRecords("t", 10)
	proxy.Cut()
	process.Wait().AssertSucceeded()
	p.AssertEqualsSource("t")
}

// redirectIdleConnections has the tap's next query go to another server, while its reading of the log goes on.
func redirectIdleConnections(t *testing.T, p *harness.Pipeline, proxy *testserver.Proxy, to *testserver.Server) {
	t.Helper()
	proxy.Redirect(to)
	for _, port := range proxy.Ports() {
		for _, idle := range p.Server.Rows(t, fmt.Sprintf("SELECT id FROM information_schema.processlist WHERE command = 'Sleep' AND host LIKE '%%:%d'", port)) {
			p.Exec("KILL %s", idle[0])
		}
	}
}

func TestRowsAndLogNeverComeFromDifferentServers(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	other := harness.Attach(t, testserver.Shared(t, testserver.MySQL80), p.Database)
	other.Server.Exec(t, "CREATE DATABASE "+p.Database)
	createBulky(p, "a", 300)
	createBulky(other, "b", 2)
	proxy := throughProxy(t, p)
	p.SetMethod(logBased)
	p.Run()

	// The changes to a hold the tap up after it has opened the log, and before it connects to copy b.
	p.Exec("UPDATE a SET v = 1")
	createBulky(p, "b", 3)
	process := p.Start()
	process.UntilRecords("a", 1)
	redirectIdleConnections(t, p, proxy, other.Server)
	process.Wait().AssertSucceeded()
	p.AssertEquals(other.Source("b"))
	if got, want := p.Bookmark("b").Text("server"), other.Server.Value(t, "SELECT @@server_uuid"); got != want {
		t.Errorf("rows from server %s have a position on %s", want, got)
	}
}

func TestSilentConnectionIsGivenUp(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	proxy := throughProxy(t, p)
	process := startFollowing(p)
	proxy.Silence(true)
	p.Exec("DELETE FROM orders WHERE id = 1")
	process.AwaitLog("silent")
	proxy.Silence(false)
	process.UntilRecords("orders", followedOrders+1)
	stopFollowing(process)
	p.AssertEqualsSource("orders")
}

func TestServerRestartDuringACopy(t *testing.T) {
	t.Parallel()
	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, testserver.Start(t, flavor))
			createBulky(p, "t", 1000)
			p.SetMethod(logBased)
			p.Config["chunk_rows"] = 20
			process := p.Start()
			process.UntilRecords("t", 100)
			p.Exec("DELETE FROM t WHERE id = 1")
			p.Server.Stop(t)
			for running := true; running && !strings.Contains(process.Stderr(), "refused"); {
				running = process.ReadFor(20 * time.Millisecond)
			}
			p.Server.Restart(t)
			run := process.Wait()
			run.AssertSucceeded()
			if sent := run.Counts("t"); sent.Records > 1100 {
				t.Errorf("the copy was not resumed: %+v", sent)
			}
			p.AssertEqualsSource("t")
		})
	}
}

func TestSignalOrClosedPipeLeavesAStateToGoOnFrom(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createBulky(p, "t", 2000)
	p.SetMethod(logBased)
	p.Config["chunk_rows"], p.Config["max_rows_per_second"] = 20, 200
	process := p.Start()
	process.UntilRecords("t", 50)
	process.Signal(syscall.SIGTERM)
	run := process.Wait()
	run.AssertFailed(1, "stopped by a signal")
	if last := run.Messages[len(run.Messages)-1]; last.Type != oracle.TypeState || !isCopying(p.Bookmark("t")) {
		t.Fatalf("the run ended with a %s, and the bookmark is %v", last.Type, p.Bookmark("t"))
	}

	p.Config["state_interval_seconds"], p.Config["max_rows_per_second"] = 0, nil
	process = p.Start()
	process.UntilRecords("t", 500)
	process.CloseStdout()
	process.Wait().AssertFailed(1, "stdout was closed")

	if sent := p.Run().Counts("t"); sent.Records > 1500 {
		t.Errorf("the copy was not resumed: %+v", sent)
	}
	p.AssertEqualsSource("t")
}

func TestOversizedRecordIsNamed(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createBulky(p, "t", 3)
	createBulky(p, "other", 3)
	p.SetMethod(logBased)
	p.Config["max_record_bytes"] = 10_000
	p.Run()
	p.Exec("UPDATE t SET pad = REPEAT('y', 20000) WHERE id = 2; UPDATE other SET v = 1")
	for _, state := range []harness.State{nil, p.State} {
		p.State = state
		p.TryRun().AssertFailed(1, p.Database+".t", "id=2", "column pad", "max_record_bytes")
		p.AssertEqualsSource("other")
	}

	p.Config["on_oversized_record"] = "null"
	if records := p.Run().Records("t"); len(records) != 1 || records[0].Field("pad") != "null" {
		t.Errorf("sent %.200s", records)
	}
	p.AssertWarning("t", "id=2", "column pad")
}
