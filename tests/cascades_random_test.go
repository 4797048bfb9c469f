package tests

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// cascadeFlavors gives the usual flavors, or with TAP_ALL_FLAVORS one of each way to treat foreign keys.
func cascadeFlavors(usual ...testserver.Flavor) []testserver.Flavor {
	if os.Getenv("TAP_ALL_FLAVORS") != "" {
		return []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MySQL96, testserver.MariaDB}
	}
	return usual
}

// TestRandomCascades runs random writes on random graphs of foreign keys, among kills and replays. TAP_CASCADE_SEEDS says
// how many graphs each server gets, and TAP_CASCADE_SEED which is the first.
func TestRandomCascades(t *testing.T) {
	t.Parallel()
	first, seeds := numberFromEnv(t, "TAP_CASCADE_SEED", 1), numberFromEnv(t, "TAP_CASCADE_SEEDS", 1)
	flavors := cascadeFlavors(bothProducts...)
	for at, flavor := range flavors {
		for n := range seeds {
			seed := first + n*len(flavors) + at
			t.Run(fmt.Sprintf("%s/%d", flavor, seed), func(t *testing.T) {
				t.Parallel()
				newCascadeTrial(t, testserver.Shared(t, flavor), uint64(seed)).run()
			})
		}
	}
}

type cascadeTrial struct {
	t      *testing.T
	p      *harness.Pipeline
	random *rand.Rand
	graph  *keyGraph
	folder string
	// states are those that a run may start from, in their order.
	states []harness.State
}

func newCascadeTrial(t *testing.T, server *testserver.Server, seed uint64) *cascadeTrial {
	c := &cascadeTrial{t: t, p: harness.New(t, server), random: rand.New(rand.NewPCG(seed, 1)), folder: filepath.Join(t.TempDir(), "index")}
	c.graph = newKeyGraph(rand.New(rand.NewPCG(seed, 2)), c.p.Database, server.NewDatabase(t))
	for _, statement := range c.graph.create() {
		c.ddl(statement)
	}
	var selection []string
	for _, table := range c.selected() {
		selection = append(selection, c.p.Stream(table.name))
		for _, column := range table.omitted {
			selection = append(selection, "!"+c.p.Stream(table.name)+"."+column)
		}
		if table.where != "" {
			c.p.SetOption(table.name, "where", table.where)
		}
	}
	c.p.SetMethod(logBased)
	c.p.Config["select"], c.p.Config["cascade_index"] = selection, c.folder
	c.p.Config["chunk_rows"], c.p.Config["state_interval_seconds"] = 3, 0
	t.Logf("config: %v", c.p.Config)
	for _, table := range c.graph.tables {
		for range 25 {
			c.try(c.graph.insert(table, "INSERT"))
		}
	}
	return c
}

func (c *cascadeTrial) selected() (tables []*graphTable) {
	for _, table := range c.graph.tables {
		if table.isSelected {
			tables = append(tables, table)
		}
	}
	return tables
}

func (c *cascadeTrial) ddl(statement string) {
	c.t.Log(statement)
	c.p.Server.Exec(c.t, statement)
}

// try passes over the errors by which the server keeps its constraints.
func (c *cascadeTrial) try(statements string) {
	_, err := c.p.Server.DB.ExecContext(context.Background(), statements)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); err != nil && (!ok || refusal.SQLState[0] == '4' && refusal.SQLState[1] == '2') {
		c.t.Errorf("%s: %v", statements, err)
	}
}

func (c *cascadeTrial) write(count int) {
	for range count {
		c.try(c.graph.write())
	}
}

// runAmongWrites follows the log for some messages or until the writes end, and is then killed.
func (c *cascadeTrial) runAmongWrites() {
	var writer sync.WaitGroup
	var hasWritten atomic.Bool
	process, messages := c.p.Start("--follow"), c.random.IntN(150)
	process.Next()
	writer.Go(func() {
		c.write(40)
		hasWritten.Store(true)
	})
	if c.p.State == nil {
		process.UntilState()
	}
	for len(process.Run.Messages) < messages && !hasWritten.Load() && process.ReadFor(2*time.Millisecond) {
		continue
	}
	c.keep(process.Kill())
	writer.Wait()
}

// keep notes a run's states. A first copy that no state knew of would be made again, so one of its later ones counts.
func (c *cascadeTrial) keep(run *harness.Run) {
	for _, state := range run.States {
		isWhole := true
		for _, table := range c.selected() {
			isWhole = isWhole && state.Bookmark(c.p.Stream(table.name)).Text("version") != ""
		}
		if isWhole {
			c.states = append(c.states, state)
		}
	}
}

// goBack takes an earlier state, after which the later ones are void.
func (c *cascadeTrial) goBack() {
	if len(c.states) > 0 {
		c.states = c.states[:1+c.random.IntN(len(c.states))]
		c.p.State = c.states[len(c.states)-1]
	}
}

func (c *cascadeTrial) source(table *graphTable) oracle.Source {
	source := c.p.Source(table.name)
	source.Where, source.Omit = table.where, table.omitted
	return source
}

func (c *cascadeTrial) assertExact() {
	c.t.Helper()
	c.keep(c.p.Run())
	for _, table := range c.selected() {
		c.p.AssertEquals(c.source(table))
		c.p.AssertNoWarnings(table.name)
		if was, is := c.states[0].Bookmark(c.p.Stream(table.name)).Text("version"), c.p.Bookmark(table.name).Text("version"); was != is {
			c.t.Fatalf("%s was copied again", table)
		}
	}
}

func (c *cascadeTrial) run() {
	// With the index kept, nothing is ever wrong or in doubt.
	for round := range 6 {
		switch c.random.IntN(4) {
		case 0:
			c.goBack()
		case 1:
			c.ddl(fmt.Sprintf("ALTER TABLE %s ADD x%d INT FIRST", oneOf(c.random, c.graph.tables...), round))
		}
		c.runAmongWrites()
		if c.write(30); round%2 == 1 {
			c.assertExact()
		}
	}
	// A foreign key that is added or dropped costs nothing if a run comes before the next cascade.
	c.ddl(c.graph.changeKey())
	c.assertExact()
	c.write(40)
	c.assertExact()

	// Anything else may leave rows wrong, but only under a warning.
	for range 3 {
		c.write(10)
		switch c.random.IntN(4) {
		case 0:
			c.t.Log("the index is deleted")
			if err := os.RemoveAll(c.folder); err != nil {
				c.t.Fatal(err)
			}
		case 1:
			c.t.Log("a run does without the index")
			c.p.Config["cascade_index"] = nil
		case 2:
			c.goBack()
		default:
			c.ddl(c.graph.changeKey())
		}
		c.write(c.random.IntN(10))
		c.runAmongWrites()
		c.p.Config["cascade_index"] = c.folder
		c.keep(c.p.Run())
		c.assertEqualOrWarned()
	}

	// The remedy makes it exact again.
	c.resyncWarned()
	c.write(40)
	c.assertExact()
}

func (c *cascadeTrial) assertEqualOrWarned() {
	c.t.Helper()
	for _, table := range c.selected() {
		if warnings := c.p.Bookmark(table.name).Warnings(); len(warnings) == 0 {
			c.p.AssertEquals(c.source(table))
		} else if c.p.Server.Flavor == testserver.MySQL96 || !strings.Contains(warnings[0], "may have cascaded") {
			c.t.Fatalf("%s: %q", table, warnings)
		}
	}
}

func (c *cascadeTrial) resyncWarned() {
	for _, table := range c.selected() {
		if len(c.p.Bookmark(table.name).Warnings()) > 0 {
			c.p.EditState(table.name, harness.Bookmark{"resync": true})
		}
	}
	c.p.Run()
	c.states = []harness.State{c.p.State}
}
