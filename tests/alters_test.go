package tests

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/ddl/ddltest"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// The ways in which the tap learns of an ALTER.
const (
	byLog        = "log"
	byLineage    = "lineage"
	byComparison = "comparison"
)

// judge is a tap that learns of ALTERs in one way.
type judge struct {
	*harness.Pipeline
	way string
}

// newJudges gives a judge of each way. All tables must have the replication key ddltest.Sequence.
func newJudges(t *testing.T, server *testserver.Server, database string) (judges []judge) {
	// This user may not read the log.
	server.Exec(t, fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT SELECT ON %[1]s.* TO %[1]s", database, server.Password))
	for _, way := range []string{byLog, byLineage, byComparison} {
		p := harness.Attach(t, server, database)
		if p.SetMethod(logBased); way != byLog {
			p.SetMethod(incremental)
			p.SetOption("*", "replication_key", ddltest.Sequence)
		}
		if way == byComparison {
			p.Config["user"] = database
		}
		judges = append(judges, judge{p, way})
	}
	return judges
}

// sync runs the tap, and gives a function that tells what it did with a table.
func (j judge) sync() (outcome func(table string) (recopied bool, log string)) {
	before := j.State.Clone()
	run := j.TryRun()
	return func(table string) (bool, string) {
		return before.Bookmark(j.Stream(table)).Text("version") != j.Bookmark(table).Text("version"), linesAbout(run.Stderr, j.Stream(table))
	}
}

// faults lists how the destination differs from the table, and the stream's failure or standing warnings.
func (j judge) faults(table, log string) (faults []string) {
	for _, difference := range j.Differences(j.Source(table)) {
		faults = append(faults, difference.String())
	}
	if strings.Contains(log, "the stream failed") {
		faults = append(faults, "the stream failed")
	}
	return append(faults, j.Bookmark(table).Warnings()...)
}

// TestAlters holds the tap's decisions on ALTERs to the server: after each, with or without a recopy, the destination
// must equal the table. ALTER_SEEDS sets the number of generated tables, which are then tried on every server, and
// ALTER_SEED the first seed.
func TestAlters(t *testing.T) {
	t.Parallel()
	seeds, flavors := 60, bothProducts
	if n, err := strconv.Atoi(os.Getenv("ALTER_SEEDS")); err == nil {
		seeds, flavors = n, testserver.All
	}
	first, _ := strconv.Atoi(os.Getenv("ALTER_SEED"))
	for i, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			// Writers are not in the tap's zone, and their clocks go back each autumn.
			server := testserver.Start(t, flavor, "--default-time-zone=Europe/Berlin")
			t.Run("listed", func(t *testing.T) { tryListedAlters(t, server) })
			t.Run("generated", func(t *testing.T) { tryGeneratedAlters(t, server, first+i*seeds, seeds) })
		})
	}
}

func tryGeneratedAlters(t *testing.T, server *testserver.Server, first, seeds int) {
	const tablesAtOnce = 100
	kept := map[string]int{}
	for from := first; from < first+seeds; from += tablesAtOnce {
		tryTrials(t, server, from, min(tablesAtOnce, first+seeds-from), kept)
	}
	t.Logf("of %d migrations, these cost no recopy: %v", seeds, kept)
	for _, way := range []string{byLog, byLineage, byComparison} {
		if kept[way]*5 < seeds*2 {
			t.Errorf("by %s, only %d of %d migrations cost no recopy", way, kept[way], seeds)
		}
	}
}

// tryTrials counts in kept the migrations that cost no recopy.
func tryTrials(t *testing.T, server *testserver.Server, first, count int, kept map[string]int) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, database := t.Context(), server.NewDatabase(t)
	dialer, err := source.NewDialer(source.Options{Host: server.Host, Port: server.Port, User: server.User, Password: server.Password, Database: database})
	must(err)
	defer dialer.Close()
	conn, err := dialer.Dial(ctx)
	must(err)
	defer conn.Close()

	trials := map[string]*ddltest.Trial{}
	for seed := first; seed < first+count; seed++ {
		name := fmt.Sprint("seed", seed)
		trials[name], err = ddltest.StartTrial(ctx, conn, table.Name{Database: database, Table: name}, uint64(seed))
		must(err)
	}
	judges := newJudges(t, server, database)
	for _, j := range judges {
		j.Run()
	}
	for name, trial := range trials {
		must(trial.Write(ctx))
		if err := trial.Migrate(ctx); errors.Is(err, ddltest.ErrUnreadable) {
			delete(trials, name)
		} else {
			must(err)
			must(trial.Write(ctx))
		}
	}
	for _, j := range judges {
		outcome := j.sync()
		for name, trial := range trials {
			recopied, log := outcome(name)
			if !recopied {
				kept[j.way]++
			}
			if j.way == byComparison && trial.NeedsLog {
				continue
			}
			faults := j.faults(name, log)
			// MySQL 5.7 can garble the text in an expression at any ALTER.
			if strings.Contains(log, "does not show") && !strings.Contains(log, "generating expression") || strings.Contains(log, "do not fit") {
				faults = append(faults, "the tap lost track of the columns")
			}
			if len(faults) > 0 {
				t.Errorf("%s, by %s: %s\n%s;\n%s", name, j.way, strings.Join(faults, "; "), strings.Join(trial.History, ";\n"), log)
			}
		}
	}
}
