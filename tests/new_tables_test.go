package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

func TestGlobsInFilterDBs(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		for _, name := range []string{"_1", "_2", "_[1]", "x1"} {
			p.Exec("CREATE DATABASE `%s`; CREATE TABLE `%[1]s`.t (id INT PRIMARY KEY)", p.Database+name)
		}
		p.Exec("CREATE DATABASE %s_3", p.Database)
		for filter, want := range map[string][]string{"_?": {"_1", "_2"}, "_[1]": {"_[1]"}, "_[2]": {"_2"}, "_9*": nil, "x1, DB_[!1]": {"_2", "x1"}} {
			p.Config["filter_dbs"], p.State = p.Database+strings.ReplaceAll(filter, "DB", p.Database), nil
			run, discovered := p.Run(), p.Command("--discover")
			var got []string
			for _, m := range ofType(run, oracle.TypeSchema) {
				got = append(got, strings.TrimSuffix(strings.TrimPrefix(m.Stream, p.Database), "-t"))
			}
			if !slices.Equal(got, want) || strings.Count(string(discovered.Stdout), "tap_stream_id") != len(want) {
				t.Errorf("%s syncs %v, want %v; it discovers\n%s", filter, got, want, discovered.Stdout)
			}
			if isWarned := strings.Contains(run.Stderr, "sees no table"); isWarned != (want == nil) {
				t.Errorf("%s logs:\n%s", filter, run.Stderr)
			}
		}

		// A name stays a name once its database is gone, and no glob reaches the server's own.
		p.Config["filter_dbs"], p.State = p.Database+"_[1]", nil
		p.Run()
		p.Exec("DROP DATABASE `%s_[1]`", p.Database)
		assertCount(t, p.Run(), oracle.TypeSchema, 0)
		p.Config["filter_dbs"], p.State = "mysq*", nil
		assertCount(t, p.Run(), oracle.TypeSchema, 0)
	})
}

func TestTablesThatTheCatalogDoesNotList(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	create := func(tables ...string) {
		for _, table := range tables {
			p.Exec("CREATE TABLE %s (id INT PRIMARY KEY, secret TEXT); INSERT INTO %[1]s VALUES (1, 'hush')", table)
		}
	}
	create("listed", "unselected")
	p.Select("listed", logBased, "")
	create("early", "excluded", "_early_gho")
	p.SetMethod(logBased)
	p.Config["include_new_tables"], p.Config["select"] = true, []string{"*", "!*-excluded", "!*.secret"}
	p.Config["initial_copy"] = false
	first := p.Run()
	assertCount(t, first, oracle.TypeSchema, 2)
	assertCount(t, first, oracle.TypeRecord, 0)

	// All rows of a table that comes after the first run are changes.
	create("late")
	p.Exec("INSERT INTO listed VALUES (2, 'hush'); INSERT INTO early VALUES (2, 'hush'); DROP TABLE early")
	second := p.Run()
	for table, records := range map[string]int{"listed": 1, "early": 1, "late": 1, "unselected": 0, "excluded": 0, "_early_gho": 0} {
		second.AssertSent(table, records, 0)
	}
	if p.AssertWarning("early", "was dropped"); strings.Contains(string(second.Stdout), "hush") || strings.Contains(second.Stderr, "select is ignored") {
		t.Errorf("select was not applied:\n%s\n%s", second.Stdout, second.Stderr)
	}

	// A refreshed catalog takes the table over, and the column stays out.
	p.Discover()
	p.Select("late", logBased, "")
	p.Exec("INSERT INTO late VALUES (2, 'hush')")
	third := p.Run()
	if third.AssertSent("late", 1, 0); strings.Contains(string(third.Stdout), "hush") {
		t.Errorf("the excluded column is sent:\n%s", third.Stdout)
	}
}

// No STATE falls due, so nothing but the log can show the new tables.
func TestNewTablesAreTakenUpWhenTheLogShowsThem(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB}, func(t *testing.T, p *harness.Pipeline) {
		f := newFleet(t, p, "a")
		f.Config["include_new_tables"], f.Config["select"], f.Config["state_interval_seconds"] = true, []string{"*", "!*-staged"}, 3600
		tap := f.Start("--follow")
		tap.UntilState()
		f.open("b", tenantOrders+"; UPDATE orders SET item = 'early' WHERE id = 1; DELETE FROM orders WHERE id = 2")
		f.untilEqual(tap, "b")
		f.open("c", strings.ReplaceAll(tenantOrders, "orders", "staged")+"; RENAME TABLE staged TO orders")
		f.untilEqual(tap, "c")
		f.open("d", fmt.Sprintf("CREATE TABLE orders LIKE %s.orders; INSERT INTO orders SELECT * FROM %[1]s.orders", f.db("a")))
		f.untilEqual(tap, "d")

		// An online schema change, with a moment in which the table has no name, and then a table that is not merged.
		f.of("a").Exec(`CREATE TABLE _orders_gho LIKE orders; CREATE TABLE _orders_ghc (id INT PRIMARY KEY); INSERT INTO _orders_gho SELECT * FROM orders;
			RENAME TABLE orders TO _orders_del; CREATE TABLE plain (id INT PRIMARY KEY); INSERT INTO plain VALUES (1)`)
		tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeRecord && m.Stream == f.db("a")+"-plain" })
		f.of("a").Exec("RENAME TABLE _orders_gho TO orders")
		for _, tenant := range []string{"a", "b", "c", "d"} {
			f.of(tenant).Exec("DELETE FROM orders WHERE id = 3")
		}
		f.untilEqual(tap, "a", "b", "c", "d")
		assertCount(t, stopFollowing(tap), oracle.TypeSchema, 2)
		f.assertNoWarnings("b", "c", "d")
		// The swapped member is equal once its deletes are in, so the signal may have come before its recopy ended.
		for _, m := range ofType(f.Run(), oracle.TypeRecord) {
			if !strings.Contains(m.Record.Field("_sdc_source_database"), f.db("a")) {
				t.Errorf("a row was sent again: %s", m.RawRecord)
			}
		}
		f.assertEqual("a", "b", "c", "d")
		assertCount(t, f.Run(), oracle.TypeRecord, 0)
	})
}

// The new table's copy would take half an hour.
func TestNewTableHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	followOrders(p, 3)
	p.Config["include_new_tables"], p.Config["select"], p.Config["max_rows_per_second"] = true, []string{"*"}, 5
	p.Config["initial_copy"] = false
	tap := p.Start("--follow")
	tap.UntilState()
	p.Exec("CREATE TABLE large (id INT PRIMARY KEY) SELECT n AS id FROM %s", harness.Numbers(10_000))
	tap.UntilRecords("large", 1)
	p.Exec("UPDATE orders SET item = 'later' WHERE id = 2; " + threeRows)
	untilItem(tap, "later")
	tap.UntilRecords("t", 3)
	if stopFollowing(tap); p.Bookmark("large")["copy_ranges"] == nil {
		t.Error("the others waited for the copy")
	}
}

func TestFollowWaitsForTheFirstTableAndForGrants(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t)
	user, proxy := f.Database+"_reader", testserver.NewProxy(t, f.Server)
	f.Exec("CREATE USER %s IDENTIFIED BY 'secret'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT ON `%s\\_%%`.* TO %[1]s", user, f.db("open"))
	f.Config["user"], f.Config["password"], f.Config["port"] = user, "secret", proxy.Port
	f.Config["include_new_tables"], f.Config["select"], f.Config["state_interval_seconds"] = true, []string{"*"}, 0.2
	tap := f.Start("--follow")
	tap.UntilState()
	proxy.Cut()
	f.open("hidden", tenantOrders)
	f.open("open_1", tenantOrders)
	f.untilEqual(tap, "open_1")
	f.Exec("GRANT SELECT ON %s.orders TO %s", f.db("hidden"), user)
	f.untilEqual(tap, "hidden")
	stopFollowing(tap)
}

func TestNewTableWhoseNameIsTakenIsLeftOut(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a")
	f.Config["include_new_tables"], f.Config["select"], f.Config["stream_name_format"] = true, []string{"*"}, "{table}"
	tap := f.Start("--follow")
	tap.UntilState()
	f.open("b", tenantOrders)
	tap.AwaitLog("is left out")
	f.of("a").Exec("DELETE FROM orders WHERE id = 1")
	f.untilEqual(tap, "a")
	stopFollowing(tap)
	f.TryRun().AssertFailed(2, "would both be the stream", "stream_name_format")
}
