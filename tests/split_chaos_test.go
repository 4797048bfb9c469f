package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// splitChaos splits copies of tables that are being written to. A round after a sync is a recopy, and so owes deletes.
type splitChaos struct {
	*harness.Pipeline
	t      *testing.T
	random *rand.Rand
	tables []string
}

func newSplitChaos(t *testing.T, flavor testserver.Flavor, seed uint64) *splitChaos {
	c := &splitChaos{Pipeline: harness.New(t, testserver.Start(t, flavor)), t: t, random: rand.New(rand.NewPCG(seed, 2))}
	var selected []string
	for _, table := range chaosTables {
		if table.create(c.Pipeline); table.pad == 0 {
			c.tables, selected = append(c.tables, table.name), append(selected, c.Stream(table.name))
		}
	}
	c.Config = map[string]any{"select": selected, "chunk_rows": 500}
	c.SetMethod(logBased)
	return c
}

// pad grows two of the tables, among the keys in use, to a size that is divided.
func (c *splitChaos) pad() {
	c.Exec(`INSERT INTO pairs (a, b, v) SELECT n MOD 43, 10 + n, 1 FROM %s;
		INSERT INTO words (word, v) SELECT CONCAT(ELT(1 + n MOD 4, 'a', 'b', 'e', 'z'), n MOD 67, '-', n), 1 FROM %[1]s`, harness.Numbers(divisible))
}

// round has runParts deal with a new split under writes, and merges it. Now and then a part's state is lost.
func (c *splitChaos) round(runParts func(*splitParts), runOrdinary func()) {
	const parts = 3
	stop := startWriters(c.t, c.Pipeline, c.random.Uint64())
	defer stop()
	if c.State != nil {
		time.Sleep(200 * time.Millisecond)
		for _, table := range c.tables {
			c.EditState(table, harness.Bookmark{"resync": true})
		}
	}
	s := splitState(c.t, c.Pipeline, parts)
	c.Config["state_interval_seconds"] = 0
	runParts(s)
	c.Config["state_interval_seconds"] = nil // The log would get a STATE for each transaction.
	lost := 1 + c.random.IntN(2*parts)
	s.merge(slices.DeleteFunc([]int{1, 2, 3}, func(number int) bool { return number == lost })...)
	runOrdinary()
	stop()
	runOrdinary()
}

// TAP_SOAK_ROUNDS sets the rounds of these tests, and TAP_CHAOS_SEED the writes and the faults.
func TestSplitChaosInTheModel(t *testing.T) {
	t.Parallel()
	c := newSplitChaos(t, testserver.MariaDB, uint64(numberFromEnv(t, "TAP_CHAOS_SEED", 1)))
	// Without activations, only the deletes that a split owes remove a row.
	c.Destination = &oracle.Destination{SkipValidation: true, IgnoreActivateVersion: true}
	c.Run()
	c.pad()
	for range numberFromEnv(t, "TAP_SOAK_ROUNDS", 1) {
		c.round(func(s *splitParts) {
			for _, i := range c.random.Perm(len(s.states)) {
				s.as(i+1, func() {
					killed := c.Start()
					killed.UntilRecords(pick(c.random, []string{"pairs", "words"}), c.random.IntN(3000))
					killed.CloseStdout()
					killed.Kill()
				})
				if c.random.IntN(4) > 0 {
					s.run(i + 1)
				}
			}
		}, func() { c.Run() })
		c.AssertEqualsSource(c.tables[0], c.tables[1:]...)
	}
}

func TestSplitChaosInTargetPG(t *testing.T) {
	t.Parallel()
	seed := numberFromEnv(t, "TAP_CHAOS_SEED", 1)
	c, pg := newSplitChaos(t, testserver.MySQL84, uint64(seed)), testserver.SharedPostgres(t)
	target := harness.TargetPG(t, pg)
	c.Config["target"], target.Config["hard_delete"], target.Config["flush_interval_seconds"] = "target-pg", seed%2 == 0, 0.02
	c.pad()
	for round := range numberFromEnv(t, "TAP_SOAK_ROUNDS", 1) {
		c.round(func(s *splitParts) {
			runners, runs := make([]*harness.Runner, len(s.states)), make([]*harness.Running, len(s.states))
			for i, state := range s.states {
				runners[i] = c.Runner(target.Cmd().Args...)
				runners[i].Save(state)
				runs[i] = runners[i].Start()
			}
			victim := c.random.IntN(len(runs))
			time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond)
			runs[victim].Signal(os.Kill)
			runs[victim].Wait()
			runs[victim] = runners[victim].Start()
			for i, run := range runs {
				run.Wait().AssertSucceeded()
				s.states[i] = runners[i].State()
			}
			if round%2 == 0 {
				alterAmongWriters(t, c.Server, fmt.Sprintf("ALTER TABLE %s.pairs ADD x%d INT DEFAULT 7", c.Database, round))
			}
		}, func() { c.RunInto(target) })
		c.AssertLoaded(pg, c.tables...)
	}
}

func TestPartsOfOneSplitShareATableInTargetPG(t *testing.T) {
	p, pg := newSplittable(t, testserver.MariaDB, divisible), testserver.SharedPostgres(t)
	p.Exec("CREATE TABLE m1 (id INT PRIMARY KEY) SELECT id FROM t; CREATE TABLE m2 (id BIGINT PRIMARY KEY, w INT); INSERT INTO m2 VALUES (1, 1)")
	p.Config["streams"] = map[string]any{p.Stream("m*"): map[string]any{"merge_into": "m"}}
	p.Config["target"] = "target-pg"
	target := harness.TargetPG(t, pg)
	target.Config["lock_timeout_seconds"], target.Config["flush_interval_seconds"] = 60, 0.02
	s, unrelated := splitState(t, p, 2), splitState(t, p, 1)
	fresh := s.states[1]

	// The first part's loader stays, with its claims, while the others come.
	p.State = s.states[0]
	sent := p.Command()
	sent.AssertSucceeded()
	first := target.Start()
	first.Send(string(sent.Stdout))
	first.Await("the last state", func() bool {
		states := first.States()
		return len(states) > 0 && fmt.Sprint(states[len(states)-1].Bookmark(p.Stream("t"))["copy_ranges"], states[len(states)-1].Bookmark(p.Stream("m1"))["copy_ranges"]) == "[] []"
	})
	s.as(2, func() { p.RunInto(target) })
	target.Config["lock_timeout_seconds"] = 0.2
	for _, p.State = range []harness.State{nil, unrelated.states[0]} {
		p.Config["select"] = []string{p.Stream("t")}
		p.StartInto(target).Wait().AssertFailed(1, "another loader is writing")
	}
	p.Config["select"], target.Config["lock_timeout_seconds"] = nil, 60
	_ = first.Input.Close()
	first.Wait().AssertSucceeded()
	s.states[0] = first.States()[len(first.States())-1]

	p.Exec("DELETE FROM t WHERE id = 1; DELETE FROM m1 WHERE id = 1")
	s.merge()
	p.RunInto(target)
	merged := p.State
	p.State = fresh
	p.StartInto(target).Wait().AssertFailed(1, "this part is void", "state merge")

	p.State = merged
	p.RunInto(target)
	p.AssertLoaded(pg, "t")
	for _, member := range []string{"m1", "m2"} {
		harness.Loaded{Postgres: pg, Table: "m", Where: "_sdc_source_table = '" + member + "'"}.AssertEquals(t, p.Source(member))
		p.AssertNoWarnings(member)
	}
}
