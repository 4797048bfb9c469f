package tests

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// TestTenantChaos writes to 20 members while they are migrated one by one, come, go, are emptied and switched, and while the
// tap is killed and set back. TAP_SOAK_ROUNDS sets the rounds for each target, and TAP_CHAOS_SEED the writes and the faults.
func TestTenantChaos(t *testing.T) {
	t.Parallel()
	rounds, seed := numberFromEnv(t, "TAP_SOAK_ROUNDS", 2), numberFromEnv(t, "TAP_CHAOS_SEED", 1)
	for i, target := range []string{"model", "meltanolabs-target-postgres", "target-pg"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			c := newTenantChaos(t, testserver.Shared(t, bothProducts[(seed+i)%2]), target, uint64(3*seed+i))
			if target == "meltanolabs-target-postgres" {
				c.run((rounds + 1) / 2) // Each load starts Python.
			} else {
				c.run(rounds)
			}
		})
	}
}

// tenantMigrations end with the columns that they began with.
var tenantMigrations = []string{
	"ADD note VARCHAR(10)", "ADD tax INT NOT NULL DEFAULT 7", "MODIFY item VARCHAR(50)", "RENAME COLUMN note TO remark", "DROP tax", "DROP remark",
}

type tenantChaos struct {
	*fleet
	random *rand.Rand
	// pg and target are nil for the model. Only target-pg is piped into, and killed; the other is given what the model got.
	pg      *testserver.Postgres
	target  *harness.Target
	isPiped bool
	// witnesses are members that nothing touches after the first run: one that is gone, and one of another job.
	witnesses []oracle.Source

	mu sync.Mutex
	// migrated counts the migrations of each tenant that exists.
	migrated map[string]int
	// newest is the number of migrations that a tenant may have had.
	newest int
	used   map[string]bool
	states []harness.State
	// logged has the lines of the round's logs, for the report of a difference.
	logged []string
	tally  struct{ runs, kills, rewinds, alters, opened, dropped, moved, emptied, switches, equal, repaired int }
}

func newTenantChaos(t *testing.T, server *testserver.Server, target string, seed uint64) *tenantChaos {
	c := &tenantChaos{fleet: newFleet(t, harness.New(t, server), "gone"), random: rand.New(rand.NewPCG(seed, 2)), migrated: map[string]int{}, used: map[string]bool{}}
	maps.Copy(c.Config, map[string]any{"include_new_tables": true, "select": []string{"*"}, "chunk_rows": 5, "lookback_seconds": 30})
	switch c.isPiped = target == "target-pg"; {
	case c.isPiped:
		c.pg = testserver.SharedPostgres(t)
		c.target = harness.TargetPG(t, c.pg)
		c.Config["target"], c.target.Config["flush_interval_seconds"] = target, 0.02
	case target != "model":
		c.pg = testserver.SharedPostgres(t)
		c.target = harness.TargetPostgres(t, c.pg)
		c.Config["target"] = target
	}
	for _, name := range []string{"us", "eu"} {
		c.Config["source_name"], c.State = name, nil
		c.wholeRun()
		witness := c.member("gone")
		witness.Database = c.Database
		c.witnesses = append(c.witnesses, witness)
	}
	c.Exec("RENAME TABLE %s.orders TO orders", c.db("gone"))
	for range 20 {
		c.openTenant(c.unusedName())
	}
	return c
}

func (c *tenantChaos) run(rounds int) {
	for range rounds {
		c.round()
	}
	if c.t.Logf("%+v", c.tally); c.tally.equal < c.tally.repaired {
		c.t.Errorf("most members had a warning, so their rows showed little: %+v", c.tally)
	}
}

func (c *tenantChaos) round() {
	c.states, c.logged = []harness.State{c.State}, nil
	func() {
		defer c.startWriter(rand.New(rand.NewPCG(c.random.Uint64(), 0)))()
		for range 4 {
			c.disturbedRun()
		}
	}()
	for _, tenant := range c.tenants() {
		if c.of(tenant).Bookmark("orders") != nil {
			c.edit(tenant, harness.Bookmark{"replication_method": logBased})
		}
	}
	c.Config["state_interval_seconds"] = nil
	c.wholeRun()

	// Only a standing warning excuses a difference, and target-pg needs none.
	warned := slices.DeleteFunc(c.tenants(), func(tenant string) bool { return len(c.of(tenant).Bookmark("orders").Warnings()) == 0 })
	if c.isPiped && len(warned) > 0 {
		c.t.Fatalf("tenant %s has warnings: %q", warned[0], c.of(warned[0]).Bookmark("orders").Warnings())
	}
	for _, tenant := range c.tenants() {
		if !slices.Contains(warned, tenant) {
			c.assertHeld(c.member(tenant))
			c.tally.equal++
		}
	}
	c.mend(warned)
	for _, witness := range c.witnesses {
		c.assertHeld(witness)
	}
}

func (c *tenantChaos) mend(warned []string) {
	if c.target == nil {
		c.repair()
	} else if result := c.Command("verify", "--against", c.pg.URL(), "--repair"); result.ExitCode != 0 {
		if result.AssertFailed(3); len(warned) == 0 {
			c.t.Fatalf("verify finds differences that the oracle does not:\n%s", result.Stderr)
		}
		c.target.Load(result.Stdout)
	}
	for _, tenant := range warned {
		c.assertHeld(c.member(tenant))
		c.edit(tenant, harness.Bookmark{"warnings": []string{}})
		c.tally.repaired++
	}
}

func (c *tenantChaos) assertHeld(member oracle.Source) {
	c.t.Helper()
	var differences []oracle.Difference
	if c.target == nil {
		differences = c.Differences(member)
	} else {
		differences = c.loadedDifferences(c.pg, member)
	}
	if len(differences) > 0 {
		stream := member.Marks["_sdc_source_database"] + "-orders"
		lines := slices.DeleteFunc(c.logged, func(line string) bool { return !strings.Contains(line, stream) && !strings.HasPrefix(line, "run ") })
		c.t.Fatalf("after %+v, %v differs: %v\n%s", c.tally, member.Marks, differences, strings.Join(lines, ""))
	}
}

func (c *tenantChaos) wholeRun() {
	if c.isPiped {
		c.noteEnd(c.RunInto(c.target))
		return
	}
	run := c.sync()
	if c.noteEnd(run.Result); c.target != nil {
		c.target.Load(run.Stdout)
	}
}

func (c *tenantChaos) disturbedRun() {
	c.tally.runs++
	c.newest += c.tally.runs % 2
	c.change(6)
	c.switchSome()
	c.Config["state_interval_seconds"] = pick(c.random, []float64{0, 0.05, 1})
	states := c.interruptedRun
	if c.isPiped {
		states = c.interruptedLoad
	}
	if c.states = append(c.states, states()...); c.random.IntN(3) == 0 && len(c.states) > 1 {
		c.states = c.states[:1+c.random.IntN(len(c.states)-1)]
		c.logged = append(c.logged, fmt.Sprintf("run set back to state %d\n", len(c.states)-1))
		c.tally.rewinds++
	}
	c.State = c.states[len(c.states)-1]
}

func (c *tenantChaos) interruptedRun() []harness.State {
	tap := c.Start("--follow")
	for range 3 {
		for left := c.random.IntN(120); left > 0; left-- {
			if _, more := tap.Next(); !more {
				break
			}
		}
		c.change(2)
	}
	run := tap.Kill()
	c.noteEnd(run.Result)
	if c.sent = append(c.sent, run.Stdout...); c.target != nil {
		c.target.Load(run.Stdout)
	}
	return run.States
}

func (c *tenantChaos) interruptedLoad() []harness.State {
	l := c.StartInto(c.target, "--follow")
	for range 3 {
		for awaited := len(l.States()) + c.random.IntN(2); len(l.States()) < awaited && !l.Ended(); {
			time.Sleep(10 * time.Millisecond)
		}
		c.change(2)
	}
	if c.random.IntN(2) == 0 {
		l.Tap.Signal(os.Kill)
		l.Target.Signal(os.Kill)
	}
	l.Tap.Kill()
	if result := l.Wait(); result.ExitCode > 0 && !strings.Contains(result.LastLine(), "input ends inside") {
		c.t.Fatalf("the loader failed:\n%s", result.Stderr)
	}
	c.noteEnd(l.WaitForTap())
	return l.States()
}

// noteEnd allows a run to end by itself only for a SCHEMA that its target cannot take yet.
func (c *tenantChaos) noteEnd(tap harness.Result) {
	c.logged = append(c.logged, "run ended:\n")
	for line := range strings.Lines(tap.Stderr) {
		if !strings.Contains(line, "METRIC") {
			c.logged = append(c.logged, line)
		}
		if strings.HasPrefix(line, "ERROR") && !strings.Contains(line, "nothing is lost") && !strings.Contains(line, "cannot write to the target") {
			c.t.Fatalf("the tap failed: %s\n%s", line, tap.Stderr)
		}
	}
	if tap.ExitCode < 0 {
		c.tally.kills++
	}
}

func (c *tenantChaos) tenants() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.migrated))
}

// unusedName may give the name of a tenant that is gone, if a state that is never set back knows of it. Nothing could
// tell the tap of a table that came and went between two states.
func (c *tenantChaos) unusedName() string {
	for {
		name := fmt.Sprint(c.random.IntN(len(c.used) + 1))
		isKnown := c.isPiped || len(c.states) > 0 && c.states[0].Bookmark(c.db(name)+"-orders").Text("sent_as") != ""
		if !c.used[name] || isKnown && !slices.Contains(c.tenants(), name) {
			c.used[name] = true
			return name
		}
	}
}

func (c *tenantChaos) setMigrated(tenant string, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.migrated[tenant] = count; count < 0 {
		delete(c.migrated, tenant)
	}
}

func (c *tenantChaos) openTenant(tenant string) {
	c.open(tenant, tenantOrders+"; INSERT IGNORE INTO orders (id) SELECT n FROM "+harness.Numbers(12))
	c.setMigrated(tenant, 0)
}

// change does to random tenants what their operators would.
func (c *tenantChaos) change(times int) {
	for range times {
		tenant := pick(c.random, c.tenants())
		switch count, draw := len(c.tenants()), c.random.IntN(14); {
		case draw == 0 && count < 23:
			c.openTenant(c.unusedName())
			c.tally.opened++
		case draw == 1 && count > 18:
			c.setMigrated(tenant, -1)
			c.Exec("DROP DATABASE " + c.db(tenant))
			c.tally.dropped++
		case draw == 2:
			to := c.unusedName()
			c.open(to, fmt.Sprintf("RENAME TABLE %s.orders TO orders; DROP DATABASE %[1]s", c.db(tenant)))
			c.setMigrated(to, c.migrated[tenant])
			c.setMigrated(tenant, -1)
			c.tally.moved++
		case draw == 3:
			c.of(tenant).Exec("TRUNCATE orders")
			c.tally.emptied++
		default:
			c.migrate(tenant)
		}
	}
}

// migrate takes a tenant one or two steps on.
func (c *tenantChaos) migrate(tenant string) {
	for range 1 + c.random.IntN(2) {
		if done := c.migrated[tenant]; done < c.newest {
			c.of(tenant).Exec("ALTER TABLE orders " + tenantMigrations[done%len(tenantMigrations)])
			c.setMigrated(tenant, done+1)
			c.tally.alters++
		}
	}
}

func (c *tenantChaos) switchSome() {
	for range 2 {
		if tenant := pick(c.random, c.tenants()); c.of(tenant).Bookmark("orders") != nil {
			c.edit(tenant, harness.Bookmark{"replication_method": pick(c.random, []string{incremental, incremental, fullTable, logBased})})
			c.tally.switches++
		}
	}
}

// startWriter gives every tenant the same few keys. A statement fails where its table or column is not there at the moment.
func (c *tenantChaos) startWriter(random *rand.Rand) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var writer sync.WaitGroup
	written := 0
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			statement := pick(random, []string{
				"REPLACE INTO %[1]s (id, item) VALUES (%[2]d, '%[3]d')", "UPDATE %[1]s SET item = '%[3]d' WHERE id = %[2]d",
				"DELETE FROM %[1]s WHERE id = %[2]d LIMIT %[3]d", "UPDATE %[1]s SET id = %[3]d MOD 20 WHERE id = %[2]d",
				"UPDATE %[1]s SET note = '%[3]d' WHERE id <= %[2]d",
			})
			table := c.db(pick(random, c.tenants())) + ".orders"
			if _, err := c.Server.DB.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf(statement, table, random.IntN(20), 1+random.IntN(1e6))); err == nil {
				written++
			}
		}
	})
	return func() {
		cancel()
		if writer.Wait(); written == 0 {
			c.t.Error("no write succeeded")
		}
	}
}
