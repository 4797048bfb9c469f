package tests

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"

	"tap-mysql/internal/ddl/ddltest"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// Set DDL_MIGRATIONS for a longer history, which then runs on every server, and DDL_SEED for another.
func TestLaggingTapFollowsAGeneratedHistory(t *testing.T) {
	t.Parallel()
	migrations, flavors := 40, bothProducts
	if n, err := strconv.Atoi(os.Getenv("DDL_MIGRATIONS")); err == nil {
		migrations, flavors = n, testserver.All
	}
	seed, _ := strconv.ParseUint(os.Getenv("DDL_SEED"), 10, 64)
	harness.OnEach(t, flavors, func(t *testing.T, p *harness.Pipeline) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		server, ctx := p.Server, t.Context()
		dialer, err := source.NewDialer(source.Options{Host: server.Host, Port: server.Port, User: server.User, Password: server.Password})
		must(err)
		defer dialer.Close()
		conn, err := dialer.Dial(ctx)
		must(err)
		defer conn.Close()
		observe := func(statement string) { t.Log(statement) }
		workload, err := ddltest.Start(ctx, conn, table.Name{Database: p.Database, Table: "orders"}, seed, observe)
		must(err)
		must(workload.Write(ctx, 12))

		// p stops here and there, and sometimes goes back to an earlier STATE. The others lag behind the whole
		// history, and one of them may not recopy, so it has only the statements to go by.
		laggard, tracker := harness.Attach(t, server, p.Database), harness.Attach(t, server, p.Database)
		tracker.Config["on_schema_change"], tracker.Config["on_truncate"] = "warn", "warn"
		for _, each := range []*harness.Pipeline{p, laggard, tracker} {
			each.SetMethod(logBased)
			each.Config["state_interval_seconds"], each.Config["chunk_rows"] = 0, 5
			each.Run()
		}
		random, runs, recopies := rand.New(rand.NewPCG(seed, 1)), 0, 0
		for range migrations {
			must(workload.Write(ctx, 2))
			must(workload.Migrate(ctx, observe))
			must(workload.Write(ctx, 2))
			if random.IntN(5) == 0 {
				continue
			}
			version := p.Bookmark("orders").Text("version")
			run := p.Run()
			if assertNeverLostTrack(t, run); random.IntN(3) == 0 {
				p.State = run.States[random.IntN(len(run.States))]
				continue
			}
			t.Log("-- run")
			p.AssertEqualsSource("orders")
			if runs++; p.Bookmark("orders").Text("version") != version {
				recopies++
			}
		}
		if t.Logf("%d of %d runs made a recopy", recopies, runs); recopies > runs*3/4 {
			t.Error("so many recopies would hide rows that were decoded wrongly")
		}
		for _, each := range []*harness.Pipeline{p, laggard} {
			assertNeverLostTrack(t, each.Run())
			each.AssertEqualsSource("orders")
			each.AssertNoWarnings("orders")
		}

		p.Exec("UPDATE orders SET %s = %[1]s + 100", ddltest.Key)
		assertNeverLostTrack(t, tracker.Run())
		for _, difference := range tracker.Differences(tracker.Source("orders")) {
			if difference.Kind != "extra" { // A TRUNCATE leaves those.
				t.Errorf("a row that was logged after the whole history: %s", difference)
			}
		}
	})
}

func assertNeverLostTrack(t *testing.T, run *harness.Run) {
	t.Helper()
	if lost := regexp.MustCompile(`.*(cannot be followed|cannot follow|do not fit|does not show).*`).FindString(run.Stderr); lost != "" {
		t.Error(lost)
	}
}
