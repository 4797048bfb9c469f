package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// TestLoaderChaos pipes the tap into target-pg while the tables are written to and altered. It kills either side,
// cuts the loader's connections and goes back to earlier states. TAP_SOAK_ROUNDS sets the rounds for each server,
// and TAP_CHAOS_SEED the writes and the faults. With one seed in four the tap sends no hints.
func TestLoaderChaos(t *testing.T) {
	t.Parallel()
	rounds, seed := numberFromEnv(t, "TAP_SOAK_ROUNDS", 2), numberFromEnv(t, "TAP_CHAOS_SEED", 1)
	for i, flavor := range []testserver.Flavor{testserver.MySQL84, testserver.MariaDB} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			c := newLoaderChaos(t, testserver.Start(t, flavor), uint64(2*seed+i), seed%4 != 0)
			c.target.Config["hard_delete"] = (seed+i)%2 == 0
			for range rounds {
				c.round()
			}
			t.Logf("%+v", c.tally)
		})
	}
}

type loaderChaos struct {
	*harness.Pipeline
	t      *testing.T
	random *rand.Rand
	pg     *testserver.Postgres
	proxy  *testserver.Proxy
	target *harness.Target
	// tables are those of the writers, less the one whose rows are slow to send.
	tables []string
	// extra lists the columns that the rounds have added to each table.
	extra map[string][]string
	// states leads to the present one, oldest first.
	states []harness.State
	tally  struct{ runs, tapKills, loaderKills, cuts, rewinds, alters int }
}

func newLoaderChaos(t *testing.T, server *testserver.Server, seed uint64, isHinted bool) *loaderChaos {
	c := &loaderChaos{Pipeline: harness.New(t, server), t: t, random: rand.New(rand.NewPCG(seed, 1)), pg: testserver.SharedPostgres(t), extra: map[string][]string{}}
	var selected []string
	for _, table := range chaosTables {
		if table.create(c.Pipeline); table.pad == 0 {
			c.tables, selected = append(c.tables, table.name), append(selected, c.Stream(table.name))
		}
	}
	c.Config = map[string]any{"select": selected, "chunk_rows": 20, "state_interval_seconds": 0}
	if isHinted {
		c.Config["target"] = "target-pg"
	}
	c.SetMethod(logBased)
	c.proxy, c.target = testserver.NewProxy(t, &testserver.Server{Port: c.pg.Port}), harness.TargetPG(t, c.pg)
	c.target.Config["port"], c.target.Config["flush_interval_seconds"] = c.proxy.Port, 0.02
	return c
}

func (c *loaderChaos) round() {
	if c.State != nil {
		c.EditState(pick(c.random, c.tables), harness.Bookmark{"resync": true})
	}
	c.states = []harness.State{c.State}
	func() {
		defer startWriters(c.t, c.Pipeline, c.random.Uint64())()
		for range 4 {
			c.disturbedRun()
		}
	}()
	c.RunInto(c.target)
	c.AssertLoaded(c.pg, c.tables...)
}

func (c *loaderChaos) disturbedRun() {
	c.alter()
	l := c.StartInto(c.target, "--follow")
	for awaited := c.random.IntN(6); len(l.States()) < awaited && !l.Ended(); {
		time.Sleep(5 * time.Millisecond)
	}
	if c.random.IntN(2) == 0 {
		c.alter()
	}
	time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond)
	switch c.tally.runs++; c.tally.runs % 3 {
	case 0:
		c.tally.tapKills++
	case 1:
		c.tally.loaderKills++
		l.Target.Signal(os.Kill)
	case 2:
		c.tally.cuts++
		c.proxy.Cut()
		time.Sleep(time.Duration(c.random.IntN(100)) * time.Millisecond)
	}
	l.Tap.Kill()
	result := l.Wait()
	if last := result.LastLine(); result.ExitCode > 0 && !strings.Contains(last, "input ends inside") && !strings.Contains(last, "was lost") && !strings.Contains(last, "cannot connect") {
		c.t.Fatalf("the loader failed:\n%s", result.Stderr)
	}
	if c.states = append(c.states, l.States()...); c.random.IntN(2) == 0 && len(c.states) > 1 {
		c.states = c.states[:1+c.random.IntN(len(c.states)-1)]
		c.tally.rewinds++
	}
	c.State = c.states[len(c.states)-1]
}

// alter changes a table in a way that the writers' statements survive.
func (c *loaderChaos) alter() {
	table, name := pick(c.random, c.tables), fmt.Sprint("x", c.random.IntN(4))
	extra := c.extra[table]
	fill := "UPDATE %[1]s SET %[2]s = v MOD 100 WHERE v MOD 3 = 0"
	var change string
	switch {
	case !slices.Contains(extra, name):
		change = "ALTER TABLE %[1]s ADD %[2]s " + pick(c.random, []string{"INT", "INT DEFAULT 7", "TINYINT NOT NULL DEFAULT 1", "VARCHAR(20) DEFAULT '5'"})
		c.extra[table] = append(extra, name)
	case c.random.IntN(3) == 0:
		change = "ALTER TABLE %[1]s MODIFY %[2]s " + pick(c.random, []string{"BIGINT", "DECIMAL(14,2)", "DOUBLE", "VARCHAR(20)"})
	case len(extra) > 1 && c.random.IntN(2) == 0:
		change = fmt.Sprintf("ALTER TABLE %%[1]s RENAME COLUMN %s TO %s, RENAME COLUMN %[2]s TO %[1]s -- %%[2]s", extra[0], extra[1])
	default:
		change, fill = "ALTER TABLE %[1]s DROP %[2]s", "DO '%[1]s %[2]s'"
		c.extra[table] = slices.DeleteFunc(extra, func(other string) bool { return other == name })
	}
	table = c.Database + "." + table
	alterAmongWriters(c.t, c.Server, fmt.Sprintf(change, table, name), fmt.Sprintf(fill, table, name))
	c.tally.alters++
}

// alterAmongWriters runs statements on tables that startWriters is changing.
func alterAmongWriters(t *testing.T, server *testserver.Server, statements ...string) {
	conn := server.Session(t)
	defer conn.Close()
	// A text such as 7.00 is no integer to a strict server. No server sees a deadlock between an ALTER and locked rows.
	if _, err := conn.ExecContext(t.Context(), "SET sql_mode = '', lock_wait_timeout = 1"); err != nil {
		t.Fatal(err)
	}
	for _, statement := range statements {
		// A deadlock with the writers may refuse either, and the ALTER must be made.
		for tries := 0; ; tries++ {
			if _, err := conn.ExecContext(t.Context(), statement); err == nil {
				break
			} else if tries == 20 {
				t.Fatalf("%s: %v", statement, err)
			}
		}
	}
}
