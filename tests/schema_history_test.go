package tests

import (
	"math/rand/v2"
	"os"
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
	migrations, flavors := 60, bothProducts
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

		// One tap lags behind the whole history. The other stops here and there, and loses all but one STATE of a run.
		laggard := harness.Attach(t, server, p.Database)
		for _, each := range []*harness.Pipeline{p, laggard} {
			each.SetMethod(logBased)
			each.Config["state_interval_seconds"], each.Config["chunk_rows"] = 0, 5
			each.Run()
		}
		random, runs, recopies := rand.New(rand.NewPCG(seed, 1)), 0, 0
		for range migrations {
			must(workload.Write(ctx, 2))
			must(workload.Migrate(ctx, observe))
			must(workload.Write(ctx, 2))
			if random.IntN(3) == 0 {
				continue
			}
			version := p.Bookmark("orders").Text("version")
			if states := p.Run().States; random.IntN(3) == 0 {
				p.State = states[random.IntN(len(states))]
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
			each.Run()
			each.AssertEqualsSource("orders")
			each.AssertNoWarnings("orders")
		}
	})
}
