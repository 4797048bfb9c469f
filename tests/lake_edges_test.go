package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tap-mysql/tests/harness"
)

// assertGives runs a query in which "current" is a stream's current.sql, and compares its one column with texts in any order.
func assertGives(t *testing.T, l *harness.Lake, folder, query string, want ...string) {
	t.Helper()
	var got []string
	for _, record := range harness.DuckDB(t, fmt.Sprintf("WITH current AS (%s) SELECT CAST(v AS VARCHAR) AS v FROM (%s) AS q(v)", l.SQL(folder, "current.sql"), query)).Records {
		got = append(got, strings.Trim(record.Field("v"), `"`))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

func lakeOf(t *testing.T, tables string) (*harness.Pipeline, *harness.Lake) {
	t.Helper()
	p := onMySQL84(t)
	p.Exec(tables)
	p.SetMethod(logBased)
	p.Config["stream_name_format"] = "{table}"
	return p, p.Lake()
}

func mergeInLake(p *harness.Pipeline, stream string) {
	p.Config["streams"] = map[string]any{"*": map[string]any{"merge_into": stream}}
}

// compactAndKeep leaves the old files beside the new ones, as steps that are cut short do.
func compactAndKeep(t *testing.T, l *harness.Lake, stream string) {
	t.Helper()
	harness.DuckDB(t, l.SQL(stream, "compact.sql"))
	if err := os.CopyFS(filepath.Join(l.Folder, stream), os.DirFS(filepath.Join(l.Folder, stream, "_compacted"))); err != nil {
		t.Fatal(err)
	}
}

func TestLakeKeepsOddColumnsAndValues(t *testing.T) {
	t.Parallel()
	p, l := lakeOf(t, `CREATE TABLE loaded (_sdc_deleted_at DATE, _sdc_source_table ENUM('a'), gone INT, σ INT, ς INT);
		CREATE TABLE t (id DECIMAL(2,2) PRIMARY KEY, doc JSON, text TEXT, hidden JSON);
		INSERT INTO loaded VALUES ('2020-01-02', 'a', 0, 1, 2); INSERT INTO t VALUES (0.5, 'null', 'null', '1'), (-0.25, NULL, NULL, NULL), (0.75, '1', '1', '1')`)
	p.Config["streams"] = map[string]any{"t": map[string]any{"columns": map[string]any{"text": map[string]any{"as": "json"}, "hidden": map[string]any{"mask": "blank"}}}}
	l.Run()
	p.Exec(`ALTER TABLE loaded DROP gone; ALTER TABLE t MODIFY id DECIMAL(50,2); DELETE FROM t WHERE id = 0.75; INSERT INTO t VALUES (1, 'null', 'null', 'null')`)
	l.Run()
	assertGives(t, l, "loaded", "SELECT concat_ws(' ', *COLUMNS(*)) FROM current", "2020-01-02 a 1 2")
	assertGives(t, l, "t", "SELECT concat_ws(' ', *COLUMNS(*)) FROM current", "0.50 null null", "-0.25", "1.00 null null")
	p.Command("verify", "--against", l.Folder).AssertSucceeded()
}

func TestCopyRetiresALakesRowsAfterTheClockWentBack(t *testing.T) {
	t.Parallel()
	p, l := ordersInLake(t)
	l.Run()
	p.EditState("orders", harness.Bookmark{"version": time.Now().Add(time.Hour).UnixMilli()})
	resync(p, l, "orders")
	l.Run()
	p.Exec("DELETE FROM orders WHERE id = 1")
	l.Save(nil)
	l.Run()
	assertLakeIsRight(p, l, "orders")
}

func TestQuerySavedBeforeTheColumnsChangedFails(t *testing.T) {
	t.Parallel()
	p, l := lakeOf(t, "CREATE TABLE t (id INT PRIMARY KEY)")
	l.Run()
	saved := []string{l.SQL("t", "current.sql"), l.SQL("t", "compact.sql")}
	p.Exec("ALTER TABLE t ADD v INT; INSERT INTO t VALUES (1, 1)")
	l.Run()
	for _, sql := range saved {
		if _, err := harness.TryDuckDB(t, sql); err == nil || !strings.Contains(err.Error(), "this query is out of date") {
			t.Errorf("got %v from\n%s", err, sql)
		}
	}
	assertGives(t, l, "t", "SELECT v FROM current", "1")
}

func TestCompactionThatIsCutShortRepeatsNoRow(t *testing.T) {
	t.Parallel()
	p, l := lakeOf(t, "CREATE TABLE t (v INT); INSERT INTO t VALUES (1), (1), (2)")
	l.Run()
	compactAndKeep(t, l, "t")
	assertGives(t, l, "t", "FROM current", "1", "1", "2")
	p.Command("verify", "--against", l.Folder).AssertSucceeded()
	compact(t, l, "t")
	assertGives(t, l, "t", "SELECT count(*) FROM '"+l.Folder+"/t/*.parquet' WHERE v IS NOT NULL", "3")
}

func TestMergedStreamInALakeFollowsItsMembers(t *testing.T) {
	t.Parallel()
	p, l := lakeOf(t, `CREATE TABLE a (id INT PRIMARY KEY, price DOUBLE, secret TEXT); CREATE TABLE b (id INT PRIMARY KEY, price DECIMAL(9,2), secret TEXT);
		INSERT INTO a VALUES (1, 1.5, 'x'), (2, 2.5, 'x'); INSERT INTO b VALUES (1, 3, 'x'), (2, 4, 'x'), (3, 5, 'x')`)
	const rows = "SELECT concat_ws(' ', _sdc_source_table, price) FROM current"
	assertRows := func(want ...string) {
		t.Helper()
		assertGives(t, l, "a", rows, want...)
		p.Command("verify", "--against", l.Folder).AssertSucceeded()
	}
	// The rows that a had before it was merged are left out.
	l.Run()
	mergeInLake(p, "a")
	l.Run()
	assertRows("a 1.5", "a 2.5", "b 3.00", "b 4.00", "b 5.00")
	compact(t, l, "a")
	assertRows("a 1.5", "a 2.5", "b 3.00", "b 4.00", "b 5.00")

	// Once all members have been migrated, the stream has their columns and types.
	p.Exec("ALTER TABLE a MODIFY price DECIMAL(9,2), DROP secret; ALTER TABLE b DROP secret; DELETE FROM b WHERE id = 3")
	l.Run()
	if types := harness.DuckDB(t, l.SQL("a", "current.sql")).Types; types["price"] != "DECIMAL(9,2)" || types["secret"] != "" {
		t.Errorf("current.sql has the columns %v", types)
	}

	// A member that is no longer selected keeps its own key.
	p.Config["select"] = []string{"a"}
	p.Exec("ALTER TABLE a RENAME COLUMN id TO number")
	l.Run()
	compactAndKeep(t, l, "a")
	assertRows("a 1.50", "a 2.50", "b 3.00", "b 4.00")
	compact(t, l, "a")
	assertRows("a 1.50", "a 2.50", "b 3.00", "b 4.00")
	assertGives(t, l, "a", "SELECT count(secret) || ' of ' || count(price) FROM read_parquet('"+l.Folder+"/a/*.parquet', union_by_name = true)", "0 of 4")

	// These are the manual's steps for removing it.
	removing := strings.Replace(l.SQL("a", "compact.sql"), "here.\n", "here.\nDELETE FROM wanted WHERE _sdc_source_table = 'b';\n", 1)
	if err := os.WriteFile(filepath.Join(l.Folder, "a", "compact.sql"), []byte(removing), 0o600); err != nil {
		t.Fatal(err)
	}
	compact(t, l, "a")
	members, _ := filepath.Glob(filepath.Join(l.Folder, "a", "_members", "*"))
	for _, member := range members {
		if content, _ := os.ReadFile(member); strings.Contains(string(content), `"b"`) {
			_ = os.Remove(member) // If it stays, the run below does not fail.
		}
	}
	assertRows("a 1.50", "a 2.50")

	// Its bookmark now counts on rows that the lake lacks.
	delete(p.Config, "select")
	p.Exec("ALTER TABLE a RENAME COLUMN number TO id")
	l.Start().Wait().AssertFailed(2, "the lake has no rows of", "state resync")
	if l.SQL("a", "compact.sql") == removing {
		t.Error("the run left the DELETE in compact.sql")
	}
	p.State.Bookmark("b")["resync"] = true
	l.Save(p.State)
	l.Run()
	assertRows("a 1.50", "a 2.50", "b 3.00", "b 4.00")
}

func TestLakeTakesALongNameAndRefusesABackslash(t *testing.T) {
	t.Parallel()
	p, l := lakeOf(t, "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
	p.Config["stream_name_format"] = strings.Repeat("表", 90) + "{table}"
	l.Run()
	p.Command("verify", "--against", l.Folder).AssertSucceeded()
	l.Folder += `\lake`
	l.Start().Wait().AssertFailed(2, "has a backslash")
}
