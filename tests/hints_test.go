package tests

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// hinted is a pipeline into target-pg that names its target.
type hinted struct {
	*harness.Pipeline
	t      *testing.T
	pg     *testserver.Postgres
	target *harness.Target
	// written counts the calls of write.
	written int
}

func newHinted(t *testing.T, flavor testserver.Flavor, method string) *hinted {
	h := &hinted{Pipeline: harness.New(t, testserver.Shared(t, flavor)), t: t, pg: testserver.SharedPostgres(t)}
	h.target = harness.TargetPG(t, h.pg)
	h.Config["target"] = "target-pg"
	h.SetMethod(method)
	return h
}

func (h *hinted) create(table string) {
	h.Exec(`CREATE TABLE %s (id INT PRIMARY KEY, at DATETIME(6) DEFAULT '2020-01-01' ON UPDATE NOW(6), name VARCHAR(20), n INT, price DECIMAL(6,2), day DATE);
		INSERT INTO %[1]s SELECT n, '2020-01-01' + INTERVAL n DAY, CONCAT('name ', n), n * 10, n + 0.25, '2021-01-01' + INTERVAL n DAY FROM %s`,
		table, harness.Numbers(30))
}

// write updates one row and adds another, by the places of the first two columns, whatever their names.
func (h *hinted) write(table string) {
	columns := h.Server.Rows(h.t, "SHOW COLUMNS FROM "+h.Database+"."+table)
	h.written++
	h.Exec("UPDATE %s SET %s = NOW(6) WHERE %s = %d; INSERT IGNORE INTO %[1]s (%[3]s, %[2]s) VALUES (%[5]d, NOW(6))",
		table, columns[1][0], columns[0][0], 1+h.written%20, 100+h.written)
}

func (h *hinted) sync() harness.Result { return h.RunInto(h.target) }

func (h *hinted) version(table string) string { return h.Bookmark(table).Text("version") }

func TestMigrationsIntoTargetPG(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/hints.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	for _, c := range []struct {
		flavor testserver.Flavor
		method string
	}{{testserver.MySQL84, logBased}, {testserver.MariaDB, logBased}, {testserver.MariaDB, incremental}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			newHinted(t, c.flavor, c.method).migrate(lines)
		})
	}
}

// migrate gives each line a table. It syncs after the changes, again from the state before them, and then by the log.
func (h *hinted) migrate(lines []string) {
	name := func(i int) string { return fmt.Sprint("t", i) }
	for i := range lines {
		h.create(name(i))
	}
	h.sync()
	first := h.State.Clone()
	for round := range 2 {
		for i, line := range lines {
			if rounds := append(strings.Split(strings.TrimPrefix(line, "copy "), "||"), ""); rounds[round] != "" {
				for clauses := range strings.SplitSeq(rounds[round], "|") {
					h.write(name(i))
					h.Exec("ALTER TABLE %s %s", name(i), clauses)
				}
				h.write(name(i))
			}
		}
		h.sync()
	}
	judge := func(when string, hasSwept bool) {
		for i, line := range lines {
			isCopied := h.version(name(i)) != first.Bookmark(h.Stream(name(i))).Text("version")
			differences := harness.Loaded{Postgres: h.pg, Table: name(i)}.Differences(h.t, h.Source(name(i)))
			// A sweep cannot find rows by a key that had another name.
			isDue := strings.HasPrefix(line, "copy ") || hasSwept && strings.HasPrefix(line, "RENAME COLUMN id ")
			if b := h.Bookmark(name(i)); isCopied != isDue || len(differences) > 0 || len(b.Warnings()) > 0 {
				h.t.Errorf("%s: %s: copied is %v; %.300s %q", when, line, isCopied, fmt.Sprint(differences), b.Warnings())
			}
		}
	}
	judge("at first", false)
	h.State = first.Clone()
	h.sync()
	hasSwept := h.Config["default_replication_method"] != logBased
	h.SetMethod(logBased)
	h.sync()
	judge("after a replay", hasSwept)
}

func TestHintsUnderFollow(t *testing.T) {
	t.Parallel()
	h := newHinted(t, testserver.MySQL84, logBased)
	h.create("t")
	h.sync()
	version := h.version("t")
	h.Config["state_interval_seconds"], h.target.Config["flush_interval_seconds"] = 0.1, 0.05
	l := h.StartInto(h.target, "--follow")
	for _, clauses := range []string{"RENAME COLUMN name TO title", "ADD name INT DEFAULT 3", "RENAME COLUMN name TO n, RENAME COLUMN n TO name", "RENAME COLUMN id TO pk"} {
		h.Exec("ALTER TABLE t %s", clauses)
		h.write("t")
		l.Await("the table after "+clauses, func() bool { return len(harness.Loaded{Postgres: h.pg, Table: "t"}.Differences(t, h.Source("t"))) == 0 })
	}
	l.Tap.Signal(os.Interrupt)
	l.Wait().AssertSucceeded()
	h.State = l.States()[len(l.States())-1]
	if h.sync(); h.version("t") != version {
		t.Error("the table was copied again")
	}
	h.AssertLoaded(h.pg, "t")
}

func TestRowsReadJustAfterASwapOfNamesAreSentAgain(t *testing.T) {
	t.Parallel()
	for _, method := range []string{logBased, incremental} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			h := newHinted(t, testserver.MariaDB, method)
			h.create("t")
			h.Exec("ALTER TABLE t ADD m INT DEFAULT 1")
			h.Config["max_rows_per_second"], h.Config["state_interval_seconds"], h.target.Config["flush_interval_seconds"] = 10, 0, 0.02
			l := h.StartInto(h.target)
			l.Await("the first chunk", func() bool { return len(l.States()) > 0 })
			h.Exec("ALTER TABLE t RENAME COLUMN m TO n, RENAME COLUMN n TO m")
			l.Wait().AssertSucceeded()
			h.State = l.States()[len(l.States())-1]
			h.sync()
			h.AssertLoaded(h.pg, "t")
		})
	}
}

func TestHintThatAMapperSkipsCostsACopy(t *testing.T) {
	t.Parallel()
	h := newHinted(t, testserver.MariaDB, logBased)
	h.create("t")
	h.sync()
	h.Exec("ALTER TABLE t RENAME COLUMN name TO title")
	l := h.target.Start()
	for line := range bytes.Lines(h.Command().Stdout) {
		if !bytes.HasPrefix(line, []byte(`{"type":"COLUMNS"`)) {
			l.Send(string(line))
		}
	}
	l.Input.Close()
	l.Wait().AssertSucceeded()
	h.State = l.States()[len(l.States())-1]
	h.sync().AssertLogged("the target did not confirm")
	h.AssertNoWarnings("t")
	h.AssertLoaded(h.pg, "t")
}

func TestChangesThatNoHintMakesUpFor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ method, where, change string }{
		"a backfill that moves no key": {incremental, "", "ALTER TABLE t ADD x INT DEFAULT 1; UPDATE t SET x = 2, at = at WHERE id = 3"},
		"a swap under the filter":      {logBased, "n > 100", "ALTER TABLE t RENAME COLUMN n TO price, RENAME COLUMN price TO n"},
		"a default that a shadow lost": {logBased, "", `CREATE /* gh-ost */ TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD x INT DEFAULT 1;
			ALTER TABLE _t_gho ALTER x SET DEFAULT 2; INSERT IGNORE INTO _t_gho (id, at, name, n, price, day) SELECT * FROM t;
			RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del`},
		"a rename that is not logged": {logBased, "", "SET sql_log_bin = 0; ALTER TABLE t RENAME COLUMN name TO title"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHinted(t, testserver.MariaDB, c.method)
			h.create("t")
			source := h.Source("t")
			if source.Where = c.where; c.where != "" {
				h.SetOption("t", "where", c.where)
			}
			h.sync()
			h.Exec(c.change)
			h.sync()
			harness.Loaded{Postgres: h.pg, Table: "t"}.AssertEquals(t, source)
		})
	}
}

func TestHintsBeginAndEndWithoutACopy(t *testing.T) {
	t.Parallel()
	h := newHinted(t, testserver.MySQL84, incremental)
	h.create("t")
	h.Exec(`ALTER TABLE t ADD doc JSON; UPDATE t SET doc = '{"a": 1}'; CREATE TABLE nulls LIKE t; INSERT INTO nulls (id, doc) VALUES (1, 'null')`)
	h.Config["target"] = nil
	h.sync()
	version := h.version("t")
	for _, step := range []struct {
		target  any
		clauses string
	}{
		{"target-pg", "RENAME COLUMN name TO title, RENAME COLUMN at TO stamp"}, {nil, "ADD plain INT"}, {"target-pg", "RENAME COLUMN plain TO name"},
	} {
		h.Config["target"], h.Config["json_as_string"] = step.target, true
		h.Exec("ALTER TABLE t %s", step.clauses)
		h.write("t")
		h.Exec("UPDATE t SET %s = 5 WHERE id = 25", h.Server.Value(t, "SELECT IFNULL(MAX(column_name), 'n') FROM information_schema.columns "+
			"WHERE table_schema = '"+h.Database+"' AND column_name = 'plain'"))
		if log := h.sync().Stderr; h.version("t") != version {
			t.Fatalf("%s cost a copy:\n%s", step.clauses, log)
		}
		h.AssertLoaded(h.pg, "t")
	}
	if held := h.pg.Rows(t, "SELECT jsonb_typeof(doc) FROM loaded.nulls WHERE _sdc_deleted_at IS NULL"); held[0][0] != "null" {
		t.Errorf("JSON's null is held as %q", held)
	}
}

// A hint moves the values that the loader holds, which are not the source's where a column has options.
func TestHintsForColumnsWithOptions(t *testing.T) {
	t.Parallel()
	h := newHinted(t, testserver.MariaDB, logBased)
	h.SetOption("*", "columns", map[string]any{
		"name": map[string]any{"mask": "hash"}, "price": map[string]any{"as": "string"}, "*_at": map[string]any{"time_zone": "Asia/Tokyo"},
		"*_card": map[string]any{"mask": "last4"}, "*_flag": map[string]any{"as": "boolean"},
	})
	isCopyDue := map[string]bool{
		"RENAME COLUMN name TO title":                          false,
		"MODIFY name VARCHAR(50)":                              false,
		"ADD seen_at DATETIME DEFAULT '2020-02-29 10:00:00'":   false,
		"ADD gift_card CHAR(8) DEFAULT '12345678'":             false,
		"ADD paid_flag INT DEFAULT 1":                          false,
		"RENAME COLUMN at TO made_at":                          true,
		"RENAME COLUMN n TO credit_card":                       true,
		"MODIFY price DECIMAL(9,4)":                            true,
		"CHANGE day due_at DATETIME":                           true,
		"RENAME COLUMN name TO n, RENAME COLUMN n TO name":     true,
		"RENAME COLUMN price TO cost":                          false,
		"RENAME COLUMN price TO n, RENAME COLUMN n TO price":   true,
		"DROP name, ADD name VARCHAR(20) DEFAULT 'a constant'": false,
	}
	changes := slices.Sorted(maps.Keys(isCopyDue))
	name := func(i int) string { return fmt.Sprint("t", i) }
	for i := range changes {
		h.create(name(i))
	}
	h.Exec("CREATE TABLE matched (id INT PRIMARY KEY, a_card INT, name INT, price INT, a_at DATETIME, a_flag INT); INSERT INTO matched (id) VALUES (1)")
	h.sync()
	first := h.State.Clone()
	for i, clauses := range changes {
		h.write(name(i))
		h.Exec("ALTER TABLE %s %s", name(i), clauses)
		h.write(name(i))
	}
	h.sync()
	for i, clauses := range changes {
		if isCopied := h.version(name(i)) != first.Bookmark(h.Stream(name(i))).Text("version"); isCopied != isCopyDue[clauses] {
			t.Errorf("%s: copied is %v", clauses, isCopied)
		}
	}
	if result := h.Command("verify", "--against", h.pg.URL()); result.ExitCode != 0 {
		t.Errorf("%s\n%s\n%q", result.Stdout, result.LastLine(), changes)
	}
}
