package tests

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// TestChaos kills the tap, cuts its connections and sets its state back while the tables are written to.
// TAP_SOAK_KILLS sets the number of kills over all the servers, and TAP_CHAOS_SEED the writes and the faults.
func TestChaos(t *testing.T) {
	t.Parallel()
	servers := []struct {
		name   string
		flavor testserver.Flavor
		flags  []string
	}{
		{"MySQL with GTIDs", testserver.MySQL84, nil},
		{"MySQL without GTIDs", testserver.MySQL80, []string{"--gtid-mode=OFF"}},
		{"MariaDB", testserver.MariaDB, nil},
	}
	kills, seed := numberFromEnv(t, "TAP_SOAK_KILLS", 24), numberFromEnv(t, "TAP_CHAOS_SEED", 1)
	for i, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			c := newChaos(t, testserver.Start(t, server.flavor, append(server.flags, "--max-binlog-size=4M")...), uint64(seed*len(servers)+i))
			for c.tally.kills*len(servers) < kills || c.tally.splitCopies == 0 || c.tally.cuts == 0 || c.tally.rewinds == 0 {
				if differences := c.round(); len(differences) > 0 {
					t.Fatalf("after %+v the destination differs:\n%.4000s", c.tally, strings.Join(differences, "\n"))
				}
				if c.tally.rounds > kills {
					t.Fatalf("some faults never occur: %+v", c.tally)
				}
			}
			t.Logf("%+v", c.tally)
		})
	}
}

func numberFromEnv(t *testing.T, name string, fallback int) int {
	t.Helper()
	number, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return number
}

// slowRowsPerSecond makes a copy last long enough for many writes to fall between its chunks.
const slowRowsPerSecond = 300

type chaos struct {
	*harness.Pipeline
	t      *testing.T
	random *rand.Rand
	proxy  *testserver.Proxy
	// states holds the STATEs that lead to the present one, oldest first.
	states []harness.State
	tally  struct{ rounds, kills, cuts, rewinds, splitCopies, records int }
}

func newChaos(t *testing.T, server *testserver.Server, seed uint64) *chaos {
	c := &chaos{Pipeline: harness.New(t, server), t: t, random: rand.New(rand.NewPCG(seed, 0)), proxy: testserver.NewProxy(t, server)}
	for _, table := range chaosTables {
		table.create(c.Pipeline)
	}
	c.DiscardOutput, c.Destination.SkipValidation = true, true
	c.Config = map[string]any{
		"port": c.proxy.Port, "ssl_mode": "DISABLED", "chunk_rows": 20, "parallelism": len(chaosTables) + 1, "lookback_seconds": 30,
	}
	return c
}

// round starts a copy, disturbs a few runs under writes, and compares after one whole run over the quiet source.
// Rounds are short, because a later write or copy would put a wrong row right before it is seen.
func (c *chaos) round() (differences []string) {
	c.tally.rounds++
	if c.State != nil {
		for _, table := range chaosTables {
			c.EditState(table.name, harness.Bookmark{"resync": true})
		}
	}
	c.states = []harness.State{c.State}
	func() {
		defer startWriters(c.t, c.Pipeline, c.random.Uint64())()
		for range 2 + c.random.IntN(4) {
			c.disturbedRun()
		}
		if c.tally.rounds%2 == 0 {
			// A kill makes the next run repeat the last chunks and events, which would hide a fault in their order.
			c.SetMethod(logBased)
			c.Config["max_rows_per_second"] = slowRowsPerSecond
			c.count(c.Run())
		}
	}()
	c.SetMethod(logBased)
	c.Config["state_interval_seconds"], c.Config["max_rows_per_second"] = nil, nil
	c.count(c.Run())
	for _, table := range chaosTables {
		c.AssertNoWarnings(table.name)
		for _, difference := range c.Differences(c.Source(table.name)) {
			differences = append(differences, fmt.Sprintf("%s: %.200s", table.name, difference))
		}
	}
	return differences
}

func (c *chaos) disturbedRun() {
	c.SetMethod(pick(c.random, []string{logBased, logBased, logBased, logBased, logBased, logBased, fullTable, incremental}))
	c.Config["state_interval_seconds"] = pick(c.random, []int{0, 0, 0, 1})
	c.Config["max_rows_per_second"] = pick(c.random, []any{nil, slowRowsPerSecond})
	c.Config["follow"] = c.random.IntN(2) == 0
	process := c.Start()
	delete(c.Config, "follow")
	for range c.random.IntN(6) {
		if !c.disturb(process, rand.New(rand.NewPCG(c.random.Uint64(), 0))) {
			break
		}
	}
	time.Sleep(time.Duration(c.random.IntN(30)) * time.Millisecond)
	if c.random.IntN(3) == 0 {
		// The target dies too, and what was in the pipe is lost.
		process.Signal(os.Kill)
		process.AwaitExit()
		process.CloseStdout()
	}
	run := process.Kill()
	if run.ExitCode > 0 {
		c.t.Fatalf("the tap failed with exit code %d", run.ExitCode)
	}
	c.count(run)
	if c.states = append(c.states, run.States...); c.random.IntN(3) == 0 && len(c.states) > 1 {
		c.states = c.states[:1+c.random.IntN(len(c.states)-1)]
		c.State = c.states[len(c.states)-1]
		c.tally.rewinds++
	}
}

// disturb reads some messages, and then stalls or cuts the connections. It reports false if the run ended first.
func (c *chaos) disturb(process *harness.Process, random *rand.Rand) bool {
	for left := 1 + random.IntN(200); left > 0; left-- {
		if m, ok := process.Next(); !ok {
			return false
		} else if m.Type == oracle.TypeRecord && left%50 == 0 {
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		}
	}
	if random.IntN(4) == 0 {
		c.proxy.Cut()
		c.tally.cuts++
	}
	return true
}

func (c *chaos) count(run *harness.Run) {
	if run.ExitCode < 0 {
		c.tally.kills++
	}
	for _, table := range chaosTables {
		c.tally.records += run.Counts(table.name).Records + run.Counts(table.name).Deletes
	}
	for _, state := range run.States {
		if ranges, _ := state.Bookmark(c.Stream("wide"))["copy_ranges"].([]any); len(ranges) > 1 {
			c.tally.splitCopies++
			break
		}
	}
}
