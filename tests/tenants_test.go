package tests

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// fleet is a pipeline over the databases of tenants, whose tables named orders are merged into the stream of that name.
type fleet struct {
	*harness.Pipeline
	t *testing.T
	// sent is all that the model has loaded, for verify.
	sent []byte
}

const tenantOrders = `CREATE TABLE orders (id INT PRIMARY KEY, item VARCHAR(20),
	at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6), KEY (at));
	INSERT INTO orders (id, item) VALUES (1, DATABASE()), (2, 'two'), (3, 'three')`

func newFleet(t *testing.T, p *harness.Pipeline, tenants ...string) *fleet {
	f := &fleet{Pipeline: p, t: t}
	f.Config["filter_dbs"], f.Config["streams"] = p.Database+"_*", map[string]any{"*-orders": map[string]any{"merge_into": "orders"}}
	f.SetMethod(logBased)
	for _, tenant := range tenants {
		f.open(tenant, tenantOrders)
	}
	return f
}

func sharedFleet(t *testing.T, tenants ...string) *fleet {
	return newFleet(t, harness.New(t, testserver.Shared(t, testserver.MariaDB)), tenants...)
}

func (f *fleet) db(tenant string) string { return f.Database + "_" + tenant }

// of gives a pipeline on one tenant's database, for statements and for the present state.
func (f *fleet) of(tenant string) *harness.Pipeline {
	p := harness.Attach(f.t, f.Server, f.db(tenant))
	p.State = f.State
	return p
}

func (f *fleet) open(tenant, statements string) {
	f.t.Helper()
	f.Server.Exec(f.t, "CREATE DATABASE "+f.db(tenant))
	f.of(tenant).Exec(statements)
}

func (f *fleet) options() map[string]any {
	return f.Config["streams"].(map[string]any)["*-orders"].(map[string]any)
}

func (f *fleet) edit(tenant string, changes harness.Bookmark) {
	p := f.of(tenant)
	p.EditState("orders", changes)
	f.State = p.State
}

func (f *fleet) sync() *harness.Run {
	f.t.Helper()
	run := f.Run()
	f.sent = append(f.sent, run.Stdout...)
	return run
}

func (f *fleet) member(tenant string) oracle.Source {
	source := f.of(tenant).Source("orders")
	source.Stream, source.Marks = "orders", map[string]string{"_sdc_source_database": f.db(tenant), "_sdc_source_table": "orders"}
	if name, isSet := f.Config["source_name"].(string); isSet {
		source.Marks["_sdc_source_name"] = name
	}
	return source
}

func (f *fleet) assertEqual(tenants ...string) {
	f.t.Helper()
	for _, tenant := range tenants {
		f.AssertEquals(f.member(tenant))
	}
}

func (f *fleet) loadedDifferences(pg *testserver.Postgres, member oracle.Source) []oracle.Difference {
	f.t.Helper()
	var conditions []string
	for field, value := range member.Marks {
		conditions = append(conditions, fmt.Sprintf("%s = '%s'", field, value))
	}
	member.Marks = nil
	return harness.Loaded{Postgres: pg, Table: "orders", Where: strings.Join(conditions, " AND ")}.Differences(f.t, member)
}

func (f *fleet) assertLoaded(pg *testserver.Postgres, tenants ...string) {
	f.t.Helper()
	for _, tenant := range tenants {
		if differences := f.loadedDifferences(pg, f.member(tenant)); len(differences) > 0 {
			f.t.Fatalf("tenant %s differs in PostgreSQL: %v", tenant, differences)
		}
	}
}

func (f *fleet) assertNoWarnings(tenants ...string) {
	f.t.Helper()
	for _, tenant := range tenants {
		f.of(tenant).AssertNoWarnings("orders")
	}
}

func (f *fleet) verify(args ...string) harness.Result {
	f.t.Helper()
	return f.Command(append([]string{"verify", "--against", harness.WriteFile(f.t, "sent.jsonl", f.sent)}, args...)...)
}

// load gives the model messages that did not come through a sync of the pipeline.
func (f *fleet) load(messages []byte) {
	f.t.Helper()
	for line := range strings.Lines(string(messages)) {
		m, err := oracle.ParseMessage([]byte(line))
		if err == nil {
			_, err = f.Destination.Apply(m)
		}
		if err != nil {
			f.t.Fatalf("%v in %s", err, line)
		} else if m.Type == oracle.TypeState {
			f.State = harness.ParseState(f.t, m.Value)
		}
	}
	f.sent = append(f.sent, messages...)
}

// repair mends the model as a standing warning says.
func (f *fleet) repair() {
	f.t.Helper()
	f.load(f.verify("--repair").Stdout)
	f.verify().AssertSucceeded()
}

// deleteAsAdvised removes the rows whose condition a tenant's standing warning gives.
func (f *fleet) deleteAsAdvised(pg *testserver.Postgres, tenant, phrase string) {
	f.t.Helper()
	for _, warning := range f.of(tenant).Bookmark("orders").Warnings() {
		if strings.Contains(warning, phrase) {
			pg.Exec(f.t, "DELETE FROM loaded.orders "+regexp.MustCompile(`(WHERE .*?)(,? and remove|$)`).FindStringSubmatch(warning)[1])
			return
		}
	}
	f.t.Fatalf("no warning says %q", phrase)
}

// untilEqual reads a run that follows the log until the model holds what the tenants do.
func (f *fleet) untilEqual(tap *harness.Process, tenants ...string) {
	f.t.Helper()
	isEqual := func(oracle.Message) bool {
		return !slices.ContainsFunc(tenants, func(tenant string) bool { return len(f.Differences(f.member(tenant))) > 0 })
	}
	if !isEqual(oracle.Message{}) {
		tap.Until(isEqual)
	}
}

func ofType(run *harness.Run, messageType string) []oracle.Message {
	return slices.DeleteFunc(slices.Clone(run.Messages), func(m oracle.Message) bool { return m.Type != messageType })
}

func assertCount(t *testing.T, run *harness.Run, messageType string, want int) {
	t.Helper()
	if got := len(ofType(run, messageType)); got != want {
		t.Errorf("%d messages of type %s, want %d:\n%.3000s", got, messageType, want, run.Stdout)
	}
}

func TestMergedStreamUnderEachMethod(t *testing.T) {
	t.Parallel()
	for _, method := range []string{fullTable, incremental, logBased} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
				f := newFleet(t, p, "a", "b", "c")
				f.SetMethod(method)
				f.Config["source_name"] = `e"u`
				f.of("b").Exec("ALTER TABLE orders MODIFY id BIGINT, MODIFY item VARCHAR(60), ADD note TEXT; INSERT INTO orders VALUES (1 << 40, REPEAT('x', 60), NOW(), 'n')")
				first := f.sync()
				f.assertEqual("a", "b", "c")
				assertCount(t, first, oracle.TypeSchema, 1)
				if key := first.Messages[0].KeyProperties; !slices.Equal(key, []string{"_sdc_source_name", "_sdc_source_database", "_sdc_source_table", "id"}) {
					t.Errorf("the key is %v", key)
				}
				f.assertNoWarnings("a", "b", "c")

				f.of("a").Exec("UPDATE orders SET item = 'new' WHERE id = 2; DELETE FROM orders WHERE id = 3")
				second := f.sync()
				f.assertEqual("b", "c")
				if all := string(f.sent); strings.Contains(all, "ACTIVATE") || slices.ContainsFunc(second.Messages, func(m oracle.Message) bool { return m.Version != 0 }) {
					t.Errorf("a target could take one member's version for the stream's:\n%s", all)
				}
				if method == fullTable {
					f.of("a").AssertWarning("orders", "gone with no delete", "verify --repair")
				}
				if method != logBased {
					f.verify().AssertFailed(3, "differs from the source in 1 row")
					f.repair()
				}
				f.assertEqual("a", "b", "c")
			})
		})
	}
}

func TestMemberIsSwitchedAndResyncedAlone(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b")
	f.sync()
	command := func(args ...string) harness.Result {
		result := harness.Tap(t, nil, append([]string{"--state", harness.WriteFile(t, "state.json", f.State), "state"}, args...)...)
		result.AssertSucceeded()
		return result
	}
	f.State = harness.ParseState(t, command("switch", f.db("a")+"-orders", incremental).Stdout)
	f.of("a").Exec("DELETE FROM orders WHERE id = 1")
	f.sync()
	if a, b := f.of("a").Bookmark("orders"), f.of("b").Bookmark("orders"); a.Text("synced_method") != incremental || b.Text("synced_method") != logBased {
		t.Errorf("the bookmarks are %v and %v", a, b)
	}
	f.State = harness.ParseState(t, command("switch", "orders", logBased).Stdout)
	f.sync()
	f.assertEqual("a", "b")
	f.State = harness.ParseState(t, command("resync", f.db("b")+"-orders").Stdout)
	assertCount(t, f.sync(), oracle.TypeRecord, 3)
	f.assertNoWarnings("a")
	if shown := string(command("show", "orders").Stdout); !strings.Contains(shown, f.db("a")+"-orders") || !strings.Contains(shown, f.db("b")+"-orders") {
		t.Errorf("the merged stream's name does not show its members:\n%s", shown)
	}
}

func TestMembersMigrateOneByOne(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		f := newFleet(t, p, "a", "b")
		f.sync()
		for _, migration := range []string{"ADD tax INT NOT NULL DEFAULT 7", "MODIFY tax DECIMAL(8,2)", "RENAME COLUMN item TO title", "DROP tax"} {
			for _, tenant := range []string{"a", "b"} {
				f.of(tenant).Exec("DELETE FROM orders WHERE id = 9; ALTER TABLE orders %s; INSERT INTO orders (id) VALUES (9); DELETE FROM orders WHERE id < 9 LIMIT 1", migration)
				run := f.sync()
				f.assertEqual("a", "b")
				// The log has shown every delete, so the copy owes no warning. With no target named, the change of type does.
				for _, warning := range slices.Concat(f.of("a").Bookmark("orders").Warnings(), f.of("b").Bookmark("orders").Warnings()) {
					if !strings.Contains(warning, "column tax changed from int32 to number") {
						t.Errorf("after %s of %s: %s", migration, tenant, warning)
					}
				}
				for _, m := range ofType(run, oracle.TypeRecord) {
					if !strings.Contains(m.Record.Field("_sdc_source_database"), f.db(tenant)) {
						t.Errorf("%s of %s sent another's row: %s", migration, tenant, m.RawRecord)
					}
				}
			}
		}
	})
}

func TestRowsThatVanishFromAMemberLeaveAWarningThatRepairMends(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"TRUNCATE":                "TRUNCATE orders",
		"TRUNCATE after an ALTER": "ALTER TABLE orders ADD tax INT DEFAULT 7; TRUNCATE orders",
		"made anew":               "DROP TABLE orders; " + tenantOrders + "; SET sql_log_bin = 0; DELETE FROM orders WHERE id = 2",
		"a statement":             "SET binlog_format = STATEMENT; DELETE FROM orders WHERE id = 2",
		"keys rewritten":          "ALTER TABLE orders MODIFY id DOUBLE; UPDATE orders SET id = 7.123456789 WHERE id = 1; %s ALTER TABLE orders MODIFY id FLOAT",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := sharedFleet(t, "a", "b")
			before, after, isSplit := strings.Cut(change, "%s")
			if isSplit {
				f.of("a").Exec(before)
				change = after
			}
			f.sync()
			f.of("a").Exec(change)
			f.sync()
			if f.of("a").AssertWarning("orders", "gone with no delete", "verify --repair"); len(f.Differences(f.member("a"))) == 0 {
				t.Fatal("no row has vanished")
			}
			// A later copy for a harmless reason does not withdraw it.
			f.of("a").Exec("ALTER TABLE orders ADD later INT DEFAULT 1")
			f.sync()
			f.of("a").AssertWarning("orders", "gone with no delete")
			f.assertNoWarnings("b")
			f.repair()
			f.assertEqual("a", "b")
		})
	}
}

func TestMemberThatCannotBeUnitedFailsAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ change, problem, remedy string }{
		"type":   {"MODIFY id VARCHAR(9)", "its column id holds text, and that of", "MODIFY id INT"},
		"key":    {"DROP PRIMARY KEY, ADD PRIMARY KEY (id, at)", "it has the key (id, at)", "DROP PRIMARY KEY, ADD PRIMARY KEY (id)"},
		"no key": {"DROP PRIMARY KEY", "it has no key", "ADD PRIMARY KEY (id)"},
		"case":   {"RENAME COLUMN item TO Item", "its column Item is spelled item", "RENAME COLUMN Item TO item"},
		"a mark": {"ADD _sdc_source_table INT", "has the name of a field that the tap adds", "DROP _sdc_source_table"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := sharedFleet(t, "a", "b", "c")
			f.of("a").Exec("ALTER TABLE orders " + c.change)
			run := f.TryRun()
			run.AssertFailed(1, f.db("a")+".orders", c.problem)
			f.assertEqual("b", "c")
			f.Command("check").AssertFailed(1, c.problem)
			f.sent = run.Stdout
			result := f.verify()
			if result.AssertFailed(1, c.problem); strings.Count(string(result.Stdout), "equal") != 2 {
				t.Errorf("the others were not verified:\n%s", result.Stdout)
			}
			f.of("a").Exec("ALTER TABLE orders " + c.remedy)
			f.sync()
			f.assertEqual("a", "b", "c")
		})
	}
}

func TestSyncedMemberOutweighsNewOnes(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "z")
	f.sync()
	for _, tenant := range []string{"a", "b"} {
		f.open(tenant, tenantOrders+"; ALTER TABLE orders MODIFY item BLOB")
	}
	f.of("z").Exec("DELETE FROM orders WHERE id = 1")
	f.TryRun().AssertFailed(1, "2 streams failed", "holds bytes")
	f.assertEqual("z")
}

func TestTypeThatHasNoUnionChangesOnceAllAreMigrated(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b", "c", "gone")
	f.sync()
	for _, tenant := range []string{"a", "b"} {
		f.of(tenant).Exec("ALTER TABLE orders MODIFY item BLOB; DELETE FROM orders WHERE id = 1")
		f.of("c").Exec("UPDATE orders SET item = '%s'", tenant)
		f.TryRun().AssertFailed(1, "cannot be merged")
		f.assertEqual("c")
	}
	f.of("c").Exec("ALTER TABLE orders MODIFY item BLOB")
	f.of("gone").Exec("DELETE FROM orders WHERE id = 1; DROP TABLE orders")
	f.sync().AssertLogged("the last changes of the table, which is gone, are not sent")
	f.of("gone").AssertWarning("orders", "was dropped")
	f.assertEqual("a", "b", "c")
}

func TestFailedMemberIsTriedAgainWhileTheOthersFollow(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b")
	f.Config["state_interval_seconds"] = 0.05
	tap := f.Start("--follow")
	f.untilEqual(tap, "a", "b")
	f.of("a").Exec("ALTER TABLE orders MODIFY id VARCHAR(9)")
	tap.Until(func(oracle.Message) bool { return strings.Contains(tap.Stderr(), "cannot be merged") })
	f.of("b").Exec("DELETE FROM orders WHERE id = 1")
	f.untilEqual(tap, "b")
	f.of("a").Exec("ALTER TABLE orders MODIFY id INT; UPDATE orders SET item = 'mended'")
	f.untilEqual(tap, "a")
	f.of("a").Exec("UPDATE orders SET item = 'followed'")
	f.untilEqual(tap, "a")
	tap.UntilState()
	tap.UntilState()
	stopFollowing(tap)

	// A member that is still at fault shows in the exit code, and the last one ends the run.
	tap = f.Start("--follow")
	tap.UntilState()
	f.of("a").Exec("ALTER TABLE orders ADD _sdc_source_table INT")
	tap.Until(func(oracle.Message) bool { return strings.Contains(tap.Stderr(), "the stream failed") })
	f.of("b").Exec("ALTER TABLE orders ADD _sdc_source_table INT")
	tap.Wait().AssertFailed(1, "2 streams failed")
}

func TestMergedStreamIsNeverFlushedByAnActivation(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b")
	tap := f.Start("--follow")
	f.untilEqual(tap, "a", "b")
	tap.UntilState()
	f.of("a").Exec("ALTER TABLE orders ADD note INT; UPDATE orders SET note = 1")
	run := tap.Wait()
	run.AssertFailed(1, "nothing is lost")
	assertCount(t, run, oracle.TypeActivateVersion, 0)

	// The second member's migration needs no other SCHEMA.
	tap = f.Start("--follow")
	f.untilEqual(tap, "a")
	f.of("b").Exec("ALTER TABLE orders ADD note SMALLINT DEFAULT 2")
	f.untilEqual(tap, "b")
	assertCount(t, stopFollowing(tap), oracle.TypeSchema, 1)
}

func TestTargetPGRetiresTheRowsOfOneMember(t *testing.T) {
	t.Parallel()
	f, pg := sharedFleet(t, "a", "b", "gone", "unselected"), testserver.SharedPostgres(t)
	loader := harness.TargetPG(t, pg)
	f.Config["target"], f.Config["source_name"] = "target-pg", "us"
	f.RunInto(loader)
	f.Config["source_name"], f.State = "eu", nil
	f.RunInto(loader)

	f.of("gone").Exec("RENAME TABLE orders TO %s.kept", f.Database)
	f.Config["select"] = []string{"!*unselected-*"}
	f.of("a").Exec("TRUNCATE orders; INSERT INTO orders (id) VALUES (2), (5)")
	f.RunInto(loader)
	f.assertLoaded(pg, "a", "b", "unselected")
	f.assertNoWarnings("a", "b")
	f.SetMethod(fullTable)
	f.of("b").Exec("DELETE FROM orders WHERE id = 1")
	f.RunInto(loader)
	f.assertLoaded(pg, "a", "b", "unselected")
	f.assertNoWarnings("a", "b")
	live := pg.Rows(t, "SELECT _sdc_source_name, count(*) FROM loaded.orders WHERE _sdc_deleted_at IS NULL GROUP BY 1 ORDER BY 1")
	if fmt.Sprint(live) != "[[eu 10] [us 12]]" {
		t.Errorf("the live rows of each source are %v", live)
	}
	if hints, _ := f.of("a").Bookmark("orders")["unconfirmed_hints"].([]any); len(hints) > 0 {
		t.Errorf("the loader left %v", hints)
	}

	result := f.Command("verify", "--against", pg.URL())
	if result.AssertSucceeded(); !strings.Contains(string(result.Stdout), "us "+f.db("a")+".orders") {
		t.Errorf("the other job's rows are not mentioned:\n%s", result.Stdout)
	}
	pg.Exec(t, "UPDATE loaded.orders SET item = 'wrong', _sdc_deleted_at = NULL WHERE id < 3 AND _sdc_source_database LIKE '%\\_a'")
	repair := f.Command("verify", "--against", pg.URL(), "--repair")
	repair.AssertFailed(3, "in 2 rows")
	loader.Load(repair.Stdout)
	f.assertLoaded(pg, "a", "b")
	if wrong := pg.Value(t, "SELECT count(*) FROM loaded.orders WHERE item = 'wrong' AND _sdc_deleted_at IS NULL AND _sdc_source_name = 'us'"); wrong != "2" {
		t.Errorf("the repair touched the other job's rows: %s of 2 are left", wrong)
	}

	f.deleteAsAdvised(pg, "gone", "the table is gone")
	if left := pg.Value(t, "SELECT string_agg(DISTINCT _sdc_source_name, '') FROM loaded.orders WHERE _sdc_source_database LIKE '%gone'"); left != "us" {
		t.Errorf("its rows are left for %q", left)
	}
}

func TestActivationThatTheTargetSkipsLeavesAWarning(t *testing.T) {
	t.Parallel()
	for _, method := range []string{fullTable, logBased} {
		f := sharedFleet(t, "a")
		f.Config["target"] = "target-pg"
		f.SetMethod(method)
		var whole []byte
		syncAndSkip := func() {
			result := f.Command()
			result.AssertSucceeded()
			whole = append(whole, result.Stdout...)
			f.load(regexp.MustCompile(`{"type":"ACTIVATE_MEMBER".*\n`).ReplaceAll(result.Stdout, nil))
		}
		syncAndSkip()
		f.assertNoWarnings("a")
		f.of("a").Exec("TRUNCATE orders")
		syncAndSkip()
		f.of("a").AssertWarning("orders", "did not carry out ACTIVATE_MEMBER")
		f.Command("verify", "--against", harness.WriteFile(t, "whole.jsonl", whole)).AssertSucceeded()
		f.verify().AssertFailed(3, "in 3 rows")
		f.Config["target"] = nil
		f.repair()
		f.assertEqual("a")
	}
}

func TestMembersAreVerifiedInAFolderOfJSONL(t *testing.T) {
	t.Parallel()
	f, target := sharedFleet(t, "a", "b"), harness.TargetJSONL(t)
	target.Load(f.sync().Stdout)
	f.Command("verify", "--against", target.Dir()).AssertSucceeded()
	f.of("b").Exec("DELETE FROM orders WHERE id = 2")
	f.Command("verify", "--against", target.Dir()).AssertSucceeded() // The state shows that the delete is pending.
	f.State = nil
	result := f.Command("verify", "--against", target.Dir())
	if result.AssertFailed(3, "in 1 row"); !strings.Contains(string(result.Stdout), f.db("b")+"-orders in "+target.Dir()+"\n  extra      id=2") {
		t.Errorf("the report is:\n%s", result.Stdout)
	}
}

func TestMembersInBatchFiles(t *testing.T) {
	t.Parallel()
	f, pg := sharedFleet(t, "a", "b"), testserver.SharedPostgres(t)
	f.Config["batch_config"] = map[string]any{"storage": map[string]any{"root": t.TempDir()}}
	run := f.sync()
	assertCount(t, run, oracle.TypeBatch, 2)
	assertCount(t, run, oracle.TypeRecord, 0)
	f.assertEqual("a", "b")
	f.verify().AssertSucceeded()

	// A target would load a file ahead of the delete that it holds, and lose the row.
	f.of("a").Exec("DELETE FROM orders WHERE id = 1; INSERT INTO orders (id) VALUES (1)")
	f.edit("a", harness.Bookmark{"resync": true})
	f.edit("b", harness.Bookmark{"resync": true})
	run = f.sync()
	assertCount(t, run, oracle.TypeBatch, 1)
	assertCount(t, run, oracle.TypeRecord, 4)
	f.assertEqual("a", "b")

	loader := harness.TargetPG(t, pg)
	f.Config["target"], f.State = "target-pg", nil
	f.RunInto(loader)
	f.of("a").Exec("TRUNCATE orders; INSERT INTO orders (id) VALUES (2)")
	f.RunInto(loader)
	f.assertLoaded(pg, "a", "b")
}

// With no target named, target-pg stands for any loader that takes SQL.
func TestMergedStreamWithNoKeyIsAppended(t *testing.T) {
	t.Parallel()
	f, pg := sharedFleet(t), testserver.SharedPostgres(t)
	loader := harness.TargetPG(t, pg)
	for _, tenant := range []string{"a", "b"} {
		f.open(tenant, "CREATE TABLE orders (n INT); INSERT INTO orders VALUES (1), (1), (2)")
	}
	f.RunInto(loader)
	f.of("a").Exec("INSERT INTO orders VALUES (1)")
	f.RunInto(loader)
	f.assertLoaded(pg, "a", "b")
	f.edit("a", harness.Bookmark{"resync": true})
	f.RunInto(loader)
	f.Command("verify", "--against", pg.URL()).AssertFailed(3, "in 4 rows")
	f.deleteAsAdvised(pg, "a", "holds rows twice")
	delete(f.State["bookmarks"].(map[string]any), f.db("a")+"-orders")
	f.RunInto(loader)
	f.assertLoaded(pg, "a", "b")
	f.assertNoWarnings("a", "b")
}

func TestRowsThatAreLeftBehindAreFoundByTheWarning(t *testing.T) {
	t.Parallel()
	f, pg := sharedFleet(t, "a"), testserver.SharedPostgres(t)
	loader := harness.TargetPG(t, pg)
	loader.Config["tables"] = []map[string]string{{"stream": f.db("a") + "-orders", "table": "orders"}}
	f.options()["merge_into"] = "{database}-{table}"
	merging := f.Config["streams"]
	f.Config["streams"], f.Config["target"] = nil, "target-pg"
	f.RunInto(loader)
	for _, name := range []any{nil, "o'hare", "eu"} {
		f.Config["streams"], f.Config["source_name"] = merging, name
		f.RunInto(loader)
		f.deleteAsAdvised(pg, "a", "rows are left behind")
		if count := pg.Value(t, "SELECT count(*) FROM loaded.orders"); count != "3" {
			t.Errorf("with the source_name %v, %s rows are left", name, count)
		}
		f.Command("verify", "--against", pg.URL()).AssertSucceeded()
		f.edit("a", harness.Bookmark{"warnings": []string{}})
	}
}

func TestChangeOfStreamOrSourceNameCopiesTheTable(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b")
	merging := f.Config["streams"]
	f.Config["streams"], f.Config["on_schema_change"] = nil, "warn"
	f.sync()
	f.Config["streams"] = merging
	f.sync().AssertLogged("is now sent as orders", "no longer kept up")
	f.assertEqual("a", "b")
	f.assertNoWarnings("a", "b")
	assertCount(t, f.sync(), oracle.TypeRecord, 0)

	f.Config["source_name"] = "eu"
	f.sync()
	f.assertEqual("a", "b")
	f.of("a").AssertWarning("orders", "left behind", "_sdc_source_name IS NULL")
	f.Config["source_name"] = "us"
	f.sync()
	f.assertEqual("a", "b")
	f.of("a").AssertWarning("orders", "left behind", "_sdc_source_name = 'eu'")

	// A person who has changed the target's rows says so in the bookmark.
	f.Config["source_name"] = "asia"
	f.edit("a", harness.Bookmark{"source_name": "asia"})
	assertCount(t, f.sync(), oracle.TypeRecord, 3)

	f.of("a").Exec("DELETE FROM orders WHERE id = 1")
	f.sync()
	f.Config["streams"], f.Config["source_name"] = nil, nil
	f.sync()
	f.AssertEquals(f.of("a").Source("orders"))
	if b := f.of("a").Bookmark("orders"); b["sent_as"] != nil || b.Text("state_version") != "1" {
		t.Errorf("the bookmark is still a member's: %v", b)
	}
}

func TestTableNeverTakesOverAMergedStream(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b")
	own := f.db("a") + "-orders"
	f.options()["merge_into"] = own
	f.sync()
	f.Config["streams"], f.Config["filter_dbs"] = nil, f.db("a")
	f.TryRun().AssertFailed(2, "would retire the rows that were merged", "give it merge_into")
	f.Config["streams"], f.Config["filter_dbs"] = map[string]any{f.db("b") + "-*": map[string]any{"merge_into": own}}, f.Database+"_*"
	f.State = nil
	f.TryRun().AssertFailed(2, "only one has merge_into")
}

func TestBadTenantSettingsAreRefused(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a")
	merging, good := f.Config["streams"].(map[string]any)["*-orders"], maps.Clone(f.Config)
	for phrase, settings := range map[string]map[string]any{
		"unknown placeholder":                {"streams": map[string]any{"*": map[string]any{"merge_into": "{tenant}"}}},
		"whose options belong to its member": {"streams": map[string]any{"*-orders": merging, "orders": map[string]any{"where": "id > 1"}}},
		"source_name marks only":             {"streams": nil, "source_name": "eu"},
		"include_new_tables needs select":    {"include_new_tables": true},
		"on_missing_table is fail":           {"on_missing_table": "fail", "select": []string{"*", "nowhere-else"}},
	} {
		f.Config = maps.Clone(good)
		maps.Copy(f.Config, settings)
		f.TryRun().AssertFailed(2, phrase)
	}
}

func TestRowsOfANewMemberFromARunThatSavedNoState(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		f := newFleet(t, p, "a")
		f.sync()
		saved := f.State
		for _, tenant := range []string{"b", "c"} {
			f.open(tenant, "DROP TABLE IF EXISTS orders; "+tenantOrders)
		}
		f.sync()
		f.State = saved
		f.of("b").Exec("DELETE FROM orders WHERE id = 1")
		f.of("c").Exec("TRUNCATE orders")
		for _, m := range ofType(f.sync(), oracle.TypeRecord) {
			if m.Record.IsDelete() && m.Record.Field("item") != "null" {
				t.Errorf("a delete from before the table was selected holds more than its key: %s", m.RawRecord)
			}
		}
		f.assertEqual("a", "b")
		f.assertNoWarnings("a", "b")
		f.of("c").AssertWarning("orders", "gone with no delete")
	})
}

func TestRenamedAndDroppedMembersKeepTheirRows(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b", "c")
	f.sync()
	f.open("z", fmt.Sprintf("DELETE FROM %s.orders WHERE id = 1; RENAME TABLE %[1]s.orders TO orders; DROP DATABASE %s", f.db("a"), f.db("b")))
	f.sync()
	f.assertEqual("c", "z")
	f.of("a").AssertWarning("orders", "was renamed to "+f.db("z"), "WHERE _sdc_source_database = '"+f.db("a"))
	f.of("b").AssertWarning("orders", "was dropped")
	if rows := f.Destination.Rows("orders"); len(rows) != 2+3+3+2 {
		t.Errorf("the stream holds %v", rows)
	}

	f.Config["on_missing_table"] = "fail"
	f.of("c").Exec("DELETE FROM orders WHERE id = 1")
	f.TryRun().AssertFailed(1, "2 streams failed", "on_missing_table is fail")
	f.assertEqual("c")
	f.Command("check").AssertFailed(1, "on_missing_table is fail")
	f.verify().AssertFailed(1, "on_missing_table is fail")
	f.Config["select"] = []string{"!*_a-orders"}
	f.open("b", tenantOrders)
	f.sync()
}

func TestReleaseRefusesTheBookmarkOfAMember(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a")
	f.sync()
	f.Config["filter_dbs"], f.Config["streams"], f.Binary = f.db("a"), nil, harness.ReleaseBinary(t)
	f.TryRun().AssertFailed(2, "state_version 2", "upgrade tap-mysql")
}

func TestCheckListsTheMembersOfEachStream(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b")
	f.of("b").Exec("ALTER TABLE orders ADD note TEXT; CREATE TABLE plain (id INT PRIMARY KEY)")
	f.Config["source_name"] = "eu"
	result := f.Command("check")
	result.AssertSucceeded()
	for _, phrase := range []string{
		"Merged stream orders", "2 members", f.db("a") + ".orders", "lacks note", `_sdc_source_name is "eu"`, "verify --repair", f.db("b") + "-plain is not merged",
	} {
		if !strings.Contains(string(result.Stdout), phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, result.Stdout)
		}
	}
}
