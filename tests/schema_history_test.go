package tests

import (
	"context"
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

// A recopy would hide a row that was decoded wrongly, so this history gives no cause for one.
func TestHarmlessGeneratedHistoryNeedsNoRecopy(t *testing.T) {
	t.Parallel()
	onGeneratedHistory(t, (*ddltest.Workload).MigrateHarmlessly, func(t *testing.T, run *harness.Run) {
		if run.Counts("orders").Activations > 0 {
			t.Errorf("the table was copied again:\n%s", run.Stderr)
		}
	})
}

func TestAnyGeneratedHistoryIsFollowed(t *testing.T) {
	t.Parallel()
	lostTrack := regexp.MustCompile(`cannot be followed|cannot follow|do not fit|does not show`)
	onGeneratedHistory(t, (*ddltest.Workload).Migrate, func(t *testing.T, run *harness.Run) {
		if lostTrack.MatchString(run.Stderr) {
			t.Errorf("the tap lost track of the table:\n%s", run.Stderr)
		}
	})
}

type migrator func(*ddltest.Workload, context.Context, ddltest.Observer) error

// onGeneratedHistory has two taps follow a table. One lags behind the whole history. The other runs now and then,
// and sometimes goes back to an earlier STATE. Set DDL_MIGRATIONS for a longer history, which then runs on every
// server, and DDL_SEED for another.
func onGeneratedHistory(t *testing.T, migrate migrator, check func(*testing.T, *harness.Run)) {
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
		observe := func(statement string) { t.Logf("%q", statement) }
		workload, err := ddltest.Start(ctx, conn, table.Name{Database: p.Database, Table: "orders"}, seed, observe)
		must(err)
		must(workload.Write(ctx, 12))

		taps := []*harness.Pipeline{p, harness.Attach(t, server, p.Database)}
		for _, tap := range taps {
			tap.SetMethod(logBased)
			tap.Config["state_interval_seconds"], tap.Config["chunk_rows"] = 0, 5
			tap.Run()
		}
		random := rand.New(rand.NewPCG(seed, 1))
		for range migrations {
			must(workload.Write(ctx, 2))
			must(migrate(workload, ctx, observe))
			if random.IntN(3) > 0 {
				continue
			}
			must(workload.Write(ctx, random.IntN(2)))
			run := p.Run()
			t.Log("the tap ran")
			check(t, run)
			if p.AssertEqualsSource("orders"); random.IntN(2) == 0 {
				p.State = run.States[random.IntN(len(run.States))]
			}
		}
		for _, tap := range taps {
			check(t, tap.Run())
			tap.AssertEqualsSource("orders")
			tap.AssertNoWarnings("orders")
		}
	})
}
