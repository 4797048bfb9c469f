package tests

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// The values of the target setting that can run here.
const (
	ownLoader, labsPostgres, wisePostgres, stockSink = "target-pg", "meltanolabs-target-postgres", "pipelinewise-target-postgres", "sdk"
)

// destination is a real target and its database, behind a pipeline that names it.
type destination struct {
	*harness.Pipeline
	t      *testing.T
	target *harness.Target
	// Either stock is set, or pg and schema.
	stock  *harness.StockSink
	pg     *testserver.Postgres
	schema string
}

func newDestination(t *testing.T, p *harness.Pipeline, loader string) *destination {
	t.Helper()
	d := &destination{Pipeline: p, t: t}
	p.SetMethod(logBased)
	if p.Config["target"] = loader; loader == stockSink {
		d.stock = harness.NewStockSink(t)
		d.target = d.stock.Target
		return d
	}
	d.pg, d.schema = testserver.SharedPostgres(t), harness.TargetSchema
	d.target = map[string]func(testing.TB, *testserver.Postgres) *harness.Target{
		ownLoader: harness.TargetPG, labsPostgres: harness.TargetPostgres, wisePostgres: harness.PipelinewisePostgres,
	}[loader](t, d.pg)
	return d
}

func onEachLoader(t *testing.T, loaders []string, test func(*testing.T, *destination)) {
	t.Helper()
	t.Parallel()
	for _, loader := range loaders {
		t.Run(loader, func(t *testing.T) {
			t.Parallel()
			test(t, newDestination(t, onMySQL84(t), loader))
		})
	}
}

func (d *destination) runner() *harness.Runner { return d.Runner(d.target.Cmd().Args...) }

// pipe syncs once through a pipe, whatever becomes of the tap, and goes on from the target's last state.
func (d *destination) pipe() harness.Result {
	d.t.Helper()
	return d.finish(d.StartInto(d.target))
}

func (d *destination) finish(l *harness.Loading) harness.Result {
	d.t.Helper()
	tap := l.WaitForTap()
	l.Wait().AssertSucceeded()
	if states := l.States(); len(states) > 0 {
		d.State = states[len(states)-1]
	}
	return tap
}

func (d *destination) differences(table string) []oracle.Difference {
	if d.stock != nil {
		return d.stock.Differences(table, d.Source(table))
	}
	if d.pg.Value(d.t, fmt.Sprintf(`SELECT to_regclass('%s."%s"') IS NULL`, d.schema, table)) == "t" {
		return []oracle.Difference{{Kind: "missing", Key: "all", Detail: "there is no table"}}
	}
	return harness.Loaded{Postgres: d.pg, Table: table}.Differences(d.t, d.Source(table))
}

func (d *destination) assertEqual(tables ...string) {
	d.t.Helper()
	for _, table := range tables {
		if differences := d.differences(table); len(differences) > 0 {
			d.t.Fatalf("%s differs from its source in %d rows: %.3000s", table, len(differences), fmt.Sprint(differences))
		}
	}
}

func (d *destination) assertNoWarnings(table string) {
	d.t.Helper()
	if warnings := d.Bookmark(table).AllWarnings(); len(warnings) > 0 {
		d.t.Errorf("%s has the standing warnings %q", table, warnings)
	}
}

// isEqual is a condition to wait for: the table t equals its source.
func (d *destination) isEqual() bool { return len(d.differences("t")) == 0 }

var advisedSQL = regexp.MustCompile(`(ALTER TABLE|UPDATE) "[^;]*;`)

// runAdvice runs in the destination the statements that a table's standing warnings give, and reports whether there were any.
func (d *destination) runAdvice(table string) bool {
	d.t.Helper()
	statements := advisedSQL.FindAllString(strings.Join(d.Bookmark(table).AllWarnings(), "\n"), -1)
	switch {
	case len(statements) == 0:
	case d.stock != nil:
		d.stock.Rows(statements...)
	default:
		d.pg.Exec(d.t, "SET search_path = "+d.schema+"; "+strings.Join(statements, " "))
	}
	return len(statements) > 0
}

// editState runs a subcommand of state on a table's bookmark.
func (d *destination) editState(subcommand, table string) {
	d.t.Helper()
	result := d.Command("state", subcommand, d.Stream(table))
	result.AssertSucceeded()
	d.State = harness.ParseState(d.t, result.Stdout)
}

// The changes of type are each of a table of their own, so that one run shows them all.
var retypings = []struct {
	table, from, to, value string
	// serves lists the loaders whose old column takes the new values.
	serves string
}{
	{"to_decimal", "INT", "DECIMAL(10,2)", "2.75", ""},
	{"to_bigint", "INT", "BIGINT", "5000000000", stockSink},
	{"to_text", "INT", "VARCHAR(20)", "'seven'", ""},
	{"from_flag", "TINYINT(1)", "SMALLINT", "300", ""},
	{"to_flag", "SMALLINT", "TINYINT(1)", "0", ""},
	{"to_double", "BIGINT", "DOUBLE", "2.5", ""},
	{"more_digits", "DECIMAL(6,1)", "DECIMAL(9,3)", "2.125", labsPostgres},
	{"longer", "VARCHAR(3)", "VARCHAR(30)", "'a longer text'", labsPostgres},
	{"narrower", "BIGINT", "SMALLINT", "7", labsPostgres + stockSink},
	{"from_text", "VARCHAR(9)", "INT", "7", labsPostgres},
}

var _ = followsWarning(TestChangeOfTypeWaitsForTheAdvisedAlter, "would round, cut or reject")

func TestChangeOfTypeWaitsForTheAdvisedAlter(t *testing.T) {
	onEachLoader(t, []string{labsPostgres, stockSink}, func(t *testing.T, d *destination) {
		tables := []string{"untouched", "by_key"}
		d.Exec("CREATE TABLE untouched (id INT PRIMARY KEY); CREATE TABLE by_key (id INT PRIMARY KEY); INSERT INTO by_key VALUES (1)")
		for _, r := range retypings {
			d.Exec("CREATE TABLE %s (id INT PRIMARY KEY, v %s); INSERT INTO %[1]s VALUES (1, 1), (2, 1)", r.table, r.from)
			tables = append(tables, r.table)
		}
		d.pipe().AssertSucceeded()
		copied := d.Bookmark("to_bigint").Text("version")

		for _, r := range retypings {
			d.Exec("ALTER TABLE %s MODIFY v %s; UPDATE %[1]s SET v = %[3]s WHERE id = 2", r.table, r.to, r.value)
		}
		d.Exec("INSERT INTO untouched VALUES (1); ALTER TABLE by_key MODIFY id VARCHAR(9); INSERT INTO by_key VALUES ('b')")
		d.pipe().AssertFailed(1, "would round, cut or reject", "ALTER TABLE", "tap-mysql state altered")
		d.assertEqual("untouched")

		// Neither time nor a resync stands for the ALTER.
		d.editState("resync", "to_decimal")
		before := d.State
		if run := d.TryRun(); run.ExitCode != 1 || run.Counts("to_decimal") != (harness.Counts{}) {
			t.Errorf("exit code %d after %+v", run.ExitCode, run.Counts("to_decimal"))
		}
		d.State = before

		for _, r := range retypings {
			if waits := d.runAdvice(r.table); waits == strings.Contains(r.serves, d.Config["target"].(string)) {
				t.Errorf("%s to %s: waits is %v", r.from, r.to, waits)
			}
		}
		d.runAdvice("by_key")
		if d.editState("altered", "*"); d.Bookmark("untouched")["destination_altered"] != false {
			t.Error("the word covers a stream that did not ask for it")
		}
		d.pipe().AssertSucceeded()
		d.assertEqual(tables...)
		for _, table := range tables {
			d.assertNoWarnings(table)
		}
		if d.Bookmark("to_bigint").Text("version") != copied {
			t.Error("a wider integer cost a copy")
		}

		// The destination's column is still the wide one.
		d.Exec("ALTER TABLE narrower MODIFY v BIGINT")
		d.Run()
	})
}

func TestStreamThatWaitsForAnAlterLetsOthersFollow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows)
	address := serveMetrics(t, p)
	p.Config["target"] = labsPostgres
	tap := startFollowing(p)
	p.Exec("ALTER TABLE t MODIFY v DECIMAL(5,2); UPDATE t SET v = 2.75")
	tap.AwaitLog("the table must be altered")
	p.Exec("UPDATE orders SET item = 'goes on' WHERE id = 1")
	untilItem(tap, "goes on")
	for lag := `tap_mysql_stream_lag_seconds{stream="` + p.Stream("t") + `"}`; metric(t, address, lag) < 2; {
		tap.UntilState()
	}
	if status, body := get(t, address, "/healthz"); status != 503 || !strings.Contains(body, p.Stream("t")) {
		t.Errorf("/healthz gave %d %s", status, body)
	}
	tap.Signal(syscall.SIGTERM)
	run := tap.Wait()
	run.AssertFailed(1, `ALTER TABLE "t" ALTER COLUMN "v" TYPE numeric`)
	run.AssertSent("t", 3, 0)

	// A word about one statement does not cover another.
	p.EditState("t", harness.Bookmark{"destination_altered": true})
	p.Exec("ALTER TABLE t MODIFY v VARCHAR(9)")
	p.TryRun().AssertFailed(1, "TYPE text")
	p.Command("check").AssertFailed(1, "TYPE text")
	p.Exec("ALTER TABLE t MODIFY v INT")
	p.Run()
	p.AssertNoWarnings("t")
	p.AssertEqualsSource("t")
}

var _ = followsWarning(TestChangeOfTypeWithNoTargetLeavesAWarningThatMends, "many loaders keep the old type")

func TestChangeOfTypeWithNoTargetLeavesAWarningThatMends(t *testing.T) {
	onEachLoader(t, []string{labsPostgres}, func(t *testing.T, d *destination) {
		d.Config["target"] = nil
		d.Exec(threeRows)
		d.pipe().AssertSucceeded()
		d.Exec("ALTER TABLE t MODIFY v DECIMAL(5,2); UPDATE t SET v = 2.75")
		d.pipe().AssertSucceeded()
		d.AssertWarning("t", "column v changed from int32 to number", "state resync", "set target")
		if d.isEqual() {
			t.Error("the loader no longer rounds")
		}
		d.runAdvice("t")
		d.editState("resync", "t")
		d.pipe().AssertSucceeded()
		d.assertEqual("t")
		d.assertNoWarnings("t")

		d.Exec("ALTER TABLE t MODIFY v INT, MODIFY id SMALLINT")
		d.Run()
		d.assertNoWarnings("t")
	})
}

func TestLoaderThatStartsAnEmptyColumnGetsACopy(t *testing.T) {
	onEachLoader(t, []string{wisePostgres}, func(_ *testing.T, d *destination) {
		d.Exec(threeRows)
		d.pipe().AssertSucceeded()
		d.Exec("ALTER TABLE t MODIFY v BIGINT; UPDATE t SET v = 5000000000 WHERE id = 2")
		d.pipe().AssertLogged("starts an empty column")
		d.assertEqual("t")
	})
}

func TestNoRowOutlivesACopyInTheStockSink(t *testing.T) {
	onEachLoader(t, []string{stockSink}, func(_ *testing.T, d *destination) {
		d.Exec(threeRows)
		d.pipe().AssertSucceeded()
		d.Exec("INSERT INTO t VALUES (4, 4); TRUNCATE t; INSERT INTO t VALUES (5, 5)")
		d.pipe().AssertSucceeded()
		d.assertEqual("t")

		// This one the tap does not see coming.
		d.Exec("INSERT INTO t VALUES (6, 6); SET binlog_format = STATEMENT; DELETE FROM t WHERE v = 6")
		d.pipe().AssertLogged("cannot retire the older rows", "run the tap again")
		d.pipe().AssertSucceeded()
		d.assertEqual("t")

		d.Config["target"] = nil
		d.Exec("INSERT INTO t VALUES (7, 7); TRUNCATE t")
		before := d.State
		d.Run().AssertLogged("removed ones stay alive; set target")
		r := d.runner()
		r.Save(before)
		r.Run()
		d.assertEqual("t")
	})
}

func TestBatchedRowsCanBeRetired(t *testing.T) {
	onEachLoader(t, []string{stockSink, labsPostgres, ownLoader}, func(t *testing.T, d *destination) {
		d.Exec(threeRows)
		d.SetMethod(fullTable)
		d.Config["batch_config"] = batchConfig(t, "gzip")
		d.pipe().AssertSucceeded()
		if d.assertEqual("t"); d.Bookmark("t")["copy_in_batches"] != true {
			t.Error("the copy was sent as records")
		}
		d.Exec("DELETE FROM t WHERE id = 1")
		d.pipe().AssertSucceeded()
		d.assertEqual("t")
		d.assertNoWarnings("t")
	})
}

var _ = followsWarning(TestRowsBatchedWithNoTargetGetAWarningThatRetiresThem, "some came in BATCH files")

func TestRowsBatchedWithNoTargetGetAWarningThatRetiresThem(t *testing.T) {
	onEachLoader(t, []string{stockSink}, func(t *testing.T, d *destination) {
		d.Exec(threeRows)
		d.SetMethod(fullTable)
		d.Config["batch_config"], d.Config["target"] = batchConfig(t, "none"), nil
		d.pipe().AssertSucceeded()
		d.Exec("DELETE FROM t WHERE id = 1")
		batched := d.State
		d.Run().AssertLogged("never retires them; set target")

		d.State, d.Config["target"] = batched, stockSink
		d.pipe().AssertSucceeded()
		d.Run() // Another copy does not mend it.
		d.runAdvice("t")
		d.assertEqual("t")
		d.editState("altered", "t")
		d.Run()
		d.assertNoWarnings("t")
	})
}

var _ = followsWarning(TestSecondSchemaIntoTheStockSink, "a second SCHEMA was sent")

// The stock sink loads the second SCHEMA's rows as soon as they fill a batch, and the first's only at the end.
func TestSecondSchemaIntoTheStockSink(t *testing.T) {
	const older, newer = "UPDATE t SET v = 10 WHERE id = 1", "ALTER TABLE t ADD c INT; UPDATE t SET v = 20"
	for name, test := range map[string]func(*testing.T, *destination){
		"runner": func(_ *testing.T, d *destination) {
			d.Config["target"], d.Config["flush_interval_seconds"] = nil, 0
			r := d.runner()
			r.Save(d.State)
			running := r.Start("--follow", "--log-level=debug")
			running.AwaitLog("read the log from")
			d.Exec(older + "; " + newer)
			running.AwaitLog("ending the target")
			running.Signal(syscall.SIGTERM)
			running.Wait().AssertSucceeded()
			r.Run()
		},
		"named": func(_ *testing.T, d *destination) {
			tap := d.Start("--follow")
			tap.UntilState()
			d.Exec(older + "; " + newer)
			run := tap.Wait()
			run.AssertFailed(1, "run the tap again")
			d.State = d.target.Load(run.Stdout)
			d.pipe().AssertSucceeded()
		},
		"unnamed": func(t *testing.T, d *destination) {
			d.Config["target"], d.Config["decimal_as_string"] = nil, true
			tap := d.Start("--follow")
			tap.UntilState()
			d.Exec(older + "; " + newer)
			tap.UntilRecords("t", 4)
			d.State = d.target.Load(stopFollowing(tap).Stdout)
			if d.isEqual() {
				t.Error("the sink now keeps the order")
			}
			doubtful := d.State
			d.Config["target"] = labsPostgres
			d.Run()
			d.assertNoWarnings("t")

			d.State, d.Config["target"] = doubtful, stockSink
			d.Run()
			d.AssertWarning("t", "a second SCHEMA", "set target", "state resync")
			d.editState("resync", "t")
			d.pipe().AssertSucceeded()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDestination(t, onMySQL84(t), stockSink)
			d.target.Config["batch_size_rows"] = 3
			d.Exec(threeRows)
			d.pipe().AssertSucceeded()
			test(t, d)
			d.assertEqual("t")
			d.assertNoWarnings("t")
		})
	}
}

func TestStreamsThatWouldShareATable(t *testing.T) {
	onEachLoader(t, []string{labsPostgres}, func(t *testing.T, d *destination) {
		other := onMySQL84(t)
		d.Exec(threeRows)
		other.Exec(threeRows + "; UPDATE t SET v = -v")
		d.Config["filter_dbs"] = []string{d.Database, other.Database}
		for _, loader := range []any{nil, stockSink, labsPostgres} {
			d.Config["target"], d.State = loader, nil
			assertPrinted(t, d.Command("check"), "into one table, t,", `"{database}_{table}"`)
			d.Run().AssertLogged("into one table, t,", `"{database}_{table}"`)
		}
		d.Config["stream_name_format"], d.State = "{database}_{table}", nil
		if log := d.pipe().Stderr; strings.Contains(log, "WARNING") {
			t.Errorf("the remedy left a warning:\n%s", log)
		}
		for _, p := range []*harness.Pipeline{d.Pipeline, other} {
			harness.Loaded{Postgres: d.pg, Table: p.Database + "_t"}.AssertEquals(t, p.Source("t"))
		}
	})
}

func TestPipeDeliversOnAQuietSource(t *testing.T) {
	onEachLoader(t, []string{ownLoader, labsPostgres, wisePostgres, stockSink}, func(_ *testing.T, d *destination) {
		d.Exec(threeRows)
		d.Config["flush_interval_seconds"] = 0.3
		if d.stock != nil {
			d.target.Config["max_record_age_seconds"] = 1
		}
		l := d.StartInto(d.target, "--follow")
		l.Await("the copy", d.isEqual)
		d.Exec("INSERT INTO t VALUES (4, 4)")
		l.Await("the insert", d.isEqual)
		if d.Config["target"] != labsPostgres { // That one keeps the SDK's five minutes.
			l.Await("a state", func() bool { return len(l.States()) > 0 })
		}
		l.Tap.Signal(syscall.SIGTERM)
		d.finish(l).AssertSucceeded()
		d.assertEqual("t")
	})
}

func TestMembersWaitForAColumnThatNoneOfThemNarrows(t *testing.T) {
	onEachLoader(t, []string{labsPostgres}, func(t *testing.T, d *destination) {
		d.Exec(threeRows)
		d.Config["streams"] = map[string]any{"*": map[string]any{"merge_into": "merged"}}
		d.pipe().AssertSucceeded()
		d.Exec("CREATE TABLE u (id INT PRIMARY KEY, v DECIMAL(5,2)); INSERT INTO u VALUES (1, 2.75)")
		for _, member := range []string{"u", "t"} {
			d.pipe().AssertFailed(1, d.Stream(member), "TYPE numeric")
			d.runAdvice(member)
			d.editState("altered", member)
			d.pipe().AssertSucceeded()
			d.Exec("ALTER TABLE t MODIFY v BIGINT")
		}
		for _, member := range []string{"u", "t"} {
			harness.Loaded{Postgres: d.pg, Table: "merged", Where: "_sdc_source_table = '" + member + "'"}.AssertEquals(t, d.Source(member))
		}
	})
}
