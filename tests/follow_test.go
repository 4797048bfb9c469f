package tests

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

const followedOrders = 10

// startFollowing returns once the tap has copied a new orders table and is waiting for changes.
func startFollowing(p *harness.Pipeline) *harness.Process {
	createOrders(p, followedOrders)
	p.SetMethod(logBased)
	process := p.Start("--follow")
	process.Until(func(m oracle.Message) bool {
		return m.Type == oracle.TypeActivateVersion && m.Stream == p.Stream("orders")
	})
	process.UntilState()
	return process
}

func stopFollowing(process *harness.Process) *harness.Run {
	process.Signal(syscall.SIGTERM)
	run := process.Wait()
	run.AssertSucceeded()
	return run
}

func untilItem(process *harness.Process, item string) oracle.Record {
	return process.Until(func(m oracle.Message) bool { return m.Record.Field("item") == `"`+item+`"` }).Record
}

func TestFollowFlushesEachChangeAndEndsWithAState(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, testserver.All, func(_ *testing.T, p *harness.Pipeline) {
		// No STATE falls due, so nothing but the change itself can flush the output.
		p.Config["state_interval_seconds"] = 3600
		process := startFollowing(p)
		for _, item := range []string{"first", "second"} {
			p.Exec("UPDATE orders SET item = '%s' WHERE id = 1", item)
			untilItem(process, item)
		}
		p.Exec("SET binlog_row_image = MINIMAL; DELETE FROM orders WHERE id = 2; UPDATE orders SET item = 'read again' WHERE id = 3")
		untilItem(process, "read again")
		stopFollowing(process).AssertSent("orders", followedOrders+3, 1)
		p.AssertEqualsSource("orders")
		p.Run().AssertSent("orders", 0, 0)
	})
}

func TestFollowMovesBothBookmarksOnAQuietSource(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Config["state_interval_seconds"] = 1
	process := startFollowing(p)
	awaitMove := func(key string) {
		for before, tries := p.Bookmark("orders").Text(key), 0; p.Bookmark("orders").Text(key) == before; tries++ {
			if process.UntilState(); tries > 60 {
				t.Fatalf("%s stays at %s", key, before)
			}
		}
	}
	awaitMove("synced_at")
	p.Exec("CREATE TABLE unselected (n INT); INSERT INTO unselected VALUES (1)")
	awaitMove("log_pos")
	p.Exec("UPDATE orders SET item = 'new' WHERE id = 1")
	awaitMove("replication_key_value")
	stopFollowing(process).AssertSent("orders", followedOrders+1, 0)
}

func TestFollowGoesOnThroughDDL(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Config["state_interval_seconds"] = 1
		process := startFollowing(p)
		p.Exec("ALTER TABLE orders ADD note TEXT AFTER id; UPDATE orders SET item = 'noted', note = 'n' WHERE id = 1")
		if record := untilItem(process, "noted"); record.Field("note") != `"n"` {
			t.Errorf("sent %s", record)
		}
		isActivation := func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion }
		p.Exec("TRUNCATE orders")
		process.Until(isActivation)
		p.AssertEqualsSource("orders")

		p.Exec("DROP TABLE orders")
		process.AwaitLog("waiting for " + p.Database + ".orders")
		createOrders(p, 3)
		untilItem(process, "thé 3")
		p.Exec("UPDATE orders SET item = 'back' WHERE id = 1")
		untilItem(process, "back")
		stopFollowing(process)
		p.Run()
		p.AssertEqualsSource("orders")
	})
}

func TestFollowReconnectsAndRunsOtherMethodsOnce(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	proxy := throughProxy(t, p)
	createBulky(p, "copied", 5)
	p.SetOption("copied", "replication_method", fullTable)
	process := startFollowing(p)
	for _, item := range []string{"first", "second", "third"} {
		p.Exec("UPDATE orders SET item = '%s' WHERE id = 1", item)
		untilItem(process, item)
		proxy.Cut()
	}
	p.Exec("UPDATE orders SET item = 'last' WHERE id = 1")
	untilItem(process, "last")
	run := stopFollowing(process)
	run.AssertSent("copied", 5, 0)
	p.AssertEqualsSource("orders", "copied")
}

// TestFollowLatency logs the time from sending a write to reading its record, over TAP_LATENCY_SAMPLES writes.
func TestFollowLatency(t *testing.T) {
	if os.Getenv("TAP_LATENCY_SAMPLES") == "" {
		t.Skip("a measurement; set TAP_LATENCY_SAMPLES to take it")
	}
	for _, flavor := range bothProducts {
		p := harness.New(t, testserver.Shared(t, flavor))
		process, session := startFollowing(p), p.Server.Session(t)
		delays := make([]time.Duration, numberFromEnv(t, "TAP_LATENCY_SAMPLES", 0))
		for i := range delays {
			process.ReadFor(time.Duration(50+i*37%300) * time.Millisecond)
			began := time.Now()
			if _, err := session.ExecContext(t.Context(), "UPDATE "+p.Database+".orders SET price = price + 1 WHERE id = 1"); err != nil {
				t.Fatal(err)
			}
			process.UntilRecords("orders", followedOrders+i+1)
			delays[i] = time.Since(began)
		}
		stopFollowing(process)
		slices.Sort(delays)
		t.Logf("%s: median %v, 95th percentile %v, longest %v", flavor, delays[len(delays)/2], delays[len(delays)*95/100], delays[len(delays)-1])
	}
}
