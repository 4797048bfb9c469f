package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tap-mysql/tests/harness"
)

// TestDestinationChaos loads real targets while the tables are written to, altered and emptied. It goes through the runner and
// through a pipe, kills the tap or the target, and does what the tap advises. TAP_DESTINATION_ROUNDS sets the rounds for each
// target, and TAP_CHAOS_SEED the writes and the faults.
func TestDestinationChaos(t *testing.T) {
	rounds, seed := numberFromEnv(t, "TAP_DESTINATION_ROUNDS", 2), numberFromEnv(t, "TAP_CHAOS_SEED", 1)
	onEachLoader(t, []string{labsPostgres, stockSink}, func(t *testing.T, d *destination) {
		c := &destinationChaos{destination: d, random: rand.New(rand.NewPCG(uint64(seed), uint64(len(t.Name())))), types: map[string]string{}}
		var selected []string
		for _, table := range chaosTables {
			if table.create(d.Pipeline); table.name == "counters" || table.name == "words" {
				c.tables, selected = append(c.tables, table.name), append(selected, d.Stream(table.name))
			}
		}
		d.Config["select"], d.Config["chunk_rows"], d.Config["state_interval_seconds"], d.Config["flush_interval_seconds"] = selected, 40, 0.1, 1
		// A small batch is loaded ahead of the records that another one holds.
		d.target.Config["batch_size_rows"] = 25
		c.runner = d.runner()
		for round := range rounds {
			c.round(round%2 == 0)
			if round%20 == 19 || round == rounds-1 {
				t.Logf("%d rounds: %+v", round+1, c.tally)
			}
		}
	})
}

type destinationChaos struct {
	*destination
	random *rand.Rand
	runner *harness.Runner
	tables []string
	// types holds the type of the column x, for each table that has it.
	types map[string]string
	tally struct{ tapKills, targetKills, signals, truncations, alters, advice int }
}

func (c *destinationChaos) round(hasRunner bool) {
	func() {
		defer startWriters(c.t, c.Pipeline, c.random.Uint64())()
		if hasRunner {
			c.runner.Save(c.State)
			running := c.runner.Start("--follow")
			c.disturb(running.Signal, func(signal os.Signal) { running.SignalTarget(signal) })
			running.Wait()
			return
		}
		l := c.StartInto(c.target, "--follow")
		c.disturb(l.Tap.Signal, l.Target.Signal)
		l.WaitForTap()
		if l.Wait(); len(l.States()) > 0 {
			c.State = l.States()[len(l.States())-1]
		}
	}()
	for runs := 1; !c.settle(hasRunner); runs++ {
		if runs == 4 {
			c.t.Fatal("the streams do not settle")
		}
	}
	c.assertEqual(c.tables...)
}

func (c *destinationChaos) disturb(tap, target func(os.Signal)) {
	pause := func() { time.Sleep(time.Duration(c.random.IntN(1200)) * time.Millisecond) }
	for range 2 {
		pause()
		c.change(pick(c.random, c.tables))
	}
	pause()
	switch c.random.IntN(3) {
	case 0:
		c.tally.tapKills++
		tap(os.Kill)
	case 1:
		c.tally.targetKills++
		target(os.Kill)
		tap(syscall.SIGTERM)
	default:
		c.tally.signals++
		tap(syscall.SIGTERM)
	}
}

// settle runs once over the quiet source, and reports whether that left nothing to do.
func (c *destinationChaos) settle(hasRunner bool) bool {
	var result harness.Result
	if hasRunner {
		c.runner.Save(c.State)
		result = c.runner.Start().Wait()
	} else {
		result = c.pipe()
	}
	isSettled := !strings.Contains(result.Stderr, "run the tap again")
	for _, table := range c.tables {
		if c.runAdvice(table) {
			c.editState("altered", table)
			c.tally.advice, isSettled = c.tally.advice+1, false
		}
	}
	if isSettled {
		result.AssertSucceeded()
	}
	return isSettled
}

// change alters or empties a table in a way that the writers' statements survive.
func (c *destinationChaos) change(table string) {
	types := []string{"INT", "BIGINT", "DECIMAL(14,2)", "VARCHAR(20)", "VARCHAR(40)"}
	statements := []string{"", "UPDATE %s SET x = v MOD 1000 / 4 WHERE v MOD 3 = 0"}
	// A loader's table has the types of the first SCHEMA that reached it, which the tap knows only from a confirmed state.
	switch choice, isKnown := c.random.IntN(6), c.Bookmark(table) != nil && strings.Contains(fmt.Sprint(c.Bookmark(table)["definition"]), "[x "); {
	case choice < 2:
		c.tally.truncations++
		refill := chaosTables[slices.IndexFunc(chaosTables, func(t chaosTable) bool { return t.name == table })]
		statements = []string{"TRUNCATE %s", fmt.Sprintf("INSERT IGNORE INTO %%s %s FROM %s WHERE n MOD 3 = 0", refill.row("n", 0), harness.Numbers(refill.span))}
	case c.types[table] == "":
		c.types[table] = "INT"
		statements[0] = "ALTER TABLE %s ADD x INT" + pick(c.random, []string{"", " DEFAULT 7"})
	case choice < 5 && isKnown:
		c.types[table] = pick(c.random, types)
		statements[0] = "ALTER TABLE %s MODIFY x " + c.types[table]
	case isKnown:
		c.types[table], statements = "", []string{"ALTER TABLE %s DROP x"}
	default:
		statements = statements[1:]
	}
	if strings.HasPrefix(statements[0], "ALTER") {
		c.tally.alters++
	}
	conn := c.Server.Session(c.t)
	defer conn.Close()
	// A text such as 7.25 is no integer to a strict server.
	for _, statement := range append([]string{"SET sql_mode = '' -- %s"}, statements...) {
		statement = fmt.Sprintf(statement, c.Database+"."+table)
		// A deadlock with the writers may refuse it.
		for tries := 0; ; tries++ {
			if _, err := conn.ExecContext(c.t.Context(), statement); err == nil {
				break
			} else if tries == 20 {
				c.t.Fatalf("%s: %v", statement, err)
			}
		}
	}
}

// TestKilledRunLeavesAWholeStateBehindTheDestination reads the state file all the while, and after each kill looks for every row
// that it accounts for. TAP_RUNNER_KILLS sets how often.
func TestKilledRunLeavesAWholeStateBehindTheDestination(t *testing.T) {
	onEachLoader(t, []string{ownLoader}, func(t *testing.T, d *destination) {
		d.Exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
		d.SetOption("t", "replication_key", "id")
		d.Config["state_interval_seconds"], d.target.Config["flush_interval_seconds"] = 0.01, 0.03
		r, random := d.runner(), rand.New(rand.NewPCG(uint64(numberFromEnv(t, "TAP_CHAOS_SEED", 1)), 0))
		r.Run()
		for kill := range numberFromEnv(t, "TAP_RUNNER_KILLS", 8) {
			running, before := r.Start("--follow"), d.Bookmark("t").Text("log_pos")
			for left := random.IntN(20); left > 0 && !running.Ended(); {
				d.Exec("INSERT INTO t (v) VALUES (1), (2), (3)")
				if position := r.State().Bookmark(d.Stream("t")).Text("log_pos"); position == "" {
					t.Fatal("the state has lost its position")
				} else if position != before {
					left--
				}
			}
			if kill%2 == 0 || !running.SignalTarget(os.Kill) {
				running.Kill()
			}
			running.Wait()
			upTo := " WHERE id <= " + d.Bookmark("t").Text("replication_key_value")
			if got, want := d.pg.Value(t, "SELECT count(*) FROM "+d.schema+".t"+upTo), d.Server.Value(t, "SELECT COUNT(*) FROM "+d.Database+".t"+upTo); got != want {
				t.Fatalf("the state accounts for %s rows, and the destination has %s of them", want, got)
			}
		}
		r.Run()
		d.assertEqual("t")
	})
}
