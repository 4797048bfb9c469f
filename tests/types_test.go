package tests

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value/typecase"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// typeTable has an id, a counter called touched, and a column for each case. Row n holds each
// case's nth value, or NULL.
type typeTable struct {
	name  string
	cases []typecase.Case
}

// loadCases gives the cases for a server that keep accepts.
func loadCases(t *testing.T, flavor testserver.Flavor, keep func(typecase.Case) bool) []typecase.Case {
	t.Helper()
	cases, err := typecase.Load(filepath.Join(harness.Root(t), "internal", "value", "testdata"))
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(cases, func(c typecase.Case) bool { return !c.RunsOn(string(flavor)) || !keep(c) })
}

func hasDefaultOptions(c typecase.Case) bool { return c.Options == typecase.Defaults }

// hasHiddenLabel reports whether the log alone cannot tell a case's values.
func hasHiddenLabel(c typecase.Case) bool {
	return strings.Contains(c.Type, "😀") || strings.HasPrefix(c.Type, "SET") && strings.Contains(c.Type, ",'',")
}

// caseColumn names a column after the place of its case, such as numbers_17.
func caseColumn(c typecase.Case) string { return strings.Replace(c.Place, ".cases:", "_", 1) }

func caseValue(c typecase.Case, id int) typecase.Value {
	if id > len(c.Values) {
		return typecase.Value{SQL: "NULL", JSON: "null"}
	}
	return c.Values[id-1]
}

func (table typeTable) rows() int {
	longest := 0
	for _, c := range table.cases {
		longest = max(longest, len(c.Values))
	}
	return longest
}

func (table typeTable) create(p *harness.Pipeline) {
	columns := "id INT PRIMARY KEY, touched INT NOT NULL"
	for _, c := range table.cases {
		columns += ", " + caseColumn(c) + " " + c.Type
	}
	p.Exec("%s; CREATE TABLE %s (%s)", typecase.Session, table.name, columns)
}

func (table typeTable) fill(p *harness.Pipeline) {
	var rows []string
	for id := 1; id <= table.rows(); id++ {
		row := fmt.Sprintf("(%d, 0", id)
		for _, c := range table.cases {
			row += ", " + caseValue(c, id).SQL
		}
		rows = append(rows, row+")")
	}
	p.Exec("%s; INSERT INTO %s VALUES %s", typecase.Session, table.name, strings.Join(rows, ", "))
}

// assertSent checks a run's SCHEMA and every field of its records against the cases.
func (table typeTable) assertSent(t *testing.T, p *harness.Pipeline, run *harness.Run, path string, records, deletes int) {
	t.Helper()
	run.AssertSent(table.name, records, deletes)
	properties := sentProperties(t, p, run, table.name)
	for _, c := range table.cases {
		if got := properties.Field(caseColumn(c)); got != c.Schema {
			t.Errorf("%s: %s has the schema %s, want %s", path, c.Place, got, c.Schema)
		}
		for _, record := range run.Records(table.name) {
			id, _ := strconv.Atoi(record.Field("id"))
			if got, want := string(record[caseColumn(c)]), caseValue(c, id); got != want.JSON {
				t.Errorf("%s: %s: %.80s gives %.200s, want %.200s", path, c.Place, want.SQL, got, want.JSON)
			}
		}
	}
}

// sentProperties gives the schema of each field in a table's SCHEMA message.
func sentProperties(t *testing.T, p *harness.Pipeline, run *harness.Run, table string) oracle.Record {
	t.Helper()
	var schema struct{ Properties oracle.Record }
	at := slices.IndexFunc(run.Messages, func(m oracle.Message) bool { return m.Type == oracle.TypeSchema && m.Stream == p.Stream(table) })
	if at < 0 || oracle.Decode(run.Messages[at].Schema, &schema) != nil {
		t.Fatalf("%s has no SCHEMA", table)
	}
	return schema.Properties
}

// rawUpserts gives the bytes of a table's upserts, sorted.
func rawUpserts(p *harness.Pipeline, run *harness.Run, table string) []string {
	var records []string
	for _, m := range run.Messages {
		if m.Type == oracle.TypeRecord && m.Stream == p.Stream(table) && !m.Record.IsDelete() {
			records = append(records, string(m.RawRecord))
		}
	}
	slices.Sort(records)
	return records
}

// moveServerToNewYork gives the server a zone with the clock changes of 2024, since it comes with none.
const moveServerToNewYork = `
	INSERT INTO mysql.time_zone VALUES (9000, 'N');
	INSERT INTO mysql.time_zone_name VALUES ('New_York', 9000);
	INSERT INTO mysql.time_zone_transition_type VALUES (9000, 0, -18000, 0, 'EST'), (9000, 1, -14400, 1, 'EDT');
	INSERT INTO mysql.time_zone_transition VALUES (9000, 1710054000, 1), (9000, 1730613600, 0);
	SET GLOBAL time_zone = 'New_York'`

const writeFromNepal = "SET time_zone = '+05:45', sql_mode = ''; "

func TestEveryTypeIsTheSameByEveryPath(t *testing.T) {
	t.Parallel()
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor)
			server.Exec(t, moveServerToNewYork)
			inOtherZones := func(t *testing.T) *harness.Pipeline {
				p := harness.New(t, server)
				p.Env = []string{"TZ=Australia/Lord_Howe"}
				p.SetMethod(logBased)
				return p
			}
			t.Run("cases", func(t *testing.T) { checkEveryPath(t, inOtherZones(t)) })
			t.Run("clock changes", func(t *testing.T) { checkClockChanges(t, inOtherZones(t)) })
		})
	}
}

func checkEveryPath(t *testing.T, p *harness.Pipeline) {
	table := typeTable{"all_types", loadCases(t, p.Server.Flavor, func(c typecase.Case) bool { return hasDefaultOptions(c) && !hasHiddenLabel(c) })}
	hidden := typeTable{"hidden_labels", loadCases(t, p.Server.Flavor, hasHiddenLabel)}
	table.create(p)
	hidden.create(p)
	p.Run()

	// The rows are gone before the tap runs, so only the log can tell their values.
	table.fill(p)
	hidden.fill(p)
	p.Exec(writeFromNepal + "DELETE FROM all_types")
	logged := p.Run()
	table.assertSent(t, p, logged, "log", table.rows(), table.rows())
	hidden.assertSent(t, p, logged, "log", hidden.rows(), 0)

	table.fill(p)
	p.Exec(writeFromNepal + "UPDATE all_types SET touched = 1")
	table.assertSent(t, p, p.Run(), "log of updates", 2*table.rows(), 0)

	p.Exec(writeFromNepal + "SET binlog_row_image = MINIMAL; UPDATE all_types SET touched = 0")
	reread := p.Run()
	table.assertSent(t, p, reread, "re-read", table.rows(), 0)

	p.State = nil
	copied := p.Run()
	table.assertSent(t, p, copied, "copy", table.rows(), 0)
	hidden.assertSent(t, p, copied, "copy", hidden.rows(), 0)

	for path, run := range map[string]*harness.Run{"the log": logged, "a re-read": reread} {
		if !slices.Equal(rawUpserts(p, run, table.name), rawUpserts(p, copied, table.name)) {
			t.Errorf("the records from %s are not the bytes of those from a copy", path)
		}
	}
}

// checkClockChanges writes the hour that the server's zone skips, and the one that it has twice.
func checkClockChanges(t *testing.T, p *harness.Pipeline) {
	p.Exec("CREATE TABLE moments (id INT PRIMARY KEY, instant TIMESTAMP(3) NULL, wall DATETIME, KEY (instant))")
	p.Run()
	p.Exec(writeFromNepal + `INSERT INTO moments VALUES
		(1, '2024-03-10 12:44:59.999', '2024-03-10 02:30:00'), (2, '2024-03-10 12:45:00', '2024-10-06 02:15:00'),
		(3, '2024-11-03 11:15:00', '2024-11-03 01:30:00'), (4, '2024-11-03 12:15:00', NULL)`)
	want := []string{
		`"2024-03-10T06:59:59.999000+00:00" "2024-03-10T02:30:00+00:00"`, `"2024-03-10T07:00:00+00:00" "2024-10-06T02:15:00+00:00"`,
		`"2024-11-03T05:30:00+00:00" "2024-11-03T01:30:00+00:00"`, `"2024-11-03T06:30:00+00:00" null`,
	}
	p.Config["chunk_rows"] = 1
	p.SetOption("moments", "replication_key", "instant")
	for _, method := range []string{logBased, fullTable, incremental} {
		p.SetMethod(method)
		var got []string
		for _, record := range p.Run().Records("moments") {
			got = append(got, record.Field("instant")+" "+record.Field("wall"))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s sent\n%q, want\n%q", method, got, want)
		}
		p.State = nil
	}
}

func TestValueOptions(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		table := typeTable{"options", loadCases(t, p.Server.Flavor, func(c typecase.Case) bool { return !hasDefaultOptions(c) })}
		p.Config["tinyint1_as_boolean"], p.Config["date_as_datetime"], p.Config["decimal_as_string"] = false, false, true
		p.Config["json_as_string"] = true
		p.SetMethod(logBased)
		table.create(p)
		p.Run()
		table.fill(p)
		table.assertSent(t, p, p.Run(), "log", table.rows(), 0)
		p.State = nil
		table.assertSent(t, p, p.Run(), "copy", table.rows(), 0)
	})
}

func TestChangedValuesWarnOnceARun(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE odd (id INT PRIMARY KEY, day DATE, flag TINYINT(1), note VARCHAR(1) CHARSET cp1250)")
	p.Exec("INSERT INTO odd VALUES (1, '2024-01-02', 1, 'a')")
	p.SetMethod(logBased)
	if log := p.Run().Stderr; strings.Contains(log, "WARN") {
		t.Errorf("ordinary values warn:\n%s", log)
	}
	p.Exec("%s; INSERT INTO odd VALUES (2, '0000-00-00', 2, X'81'), (3, '2023-02-31', -1, X'83')", typecase.Session)
	for range 2 { // From the log, then from a copy.
		log := p.Run().Stderr
		for _, phrase := range []string{"invalid dates", "tinyint1_as_boolean", "character set"} {
			if strings.Count(log, phrase) != 1 {
				t.Errorf("want one warning with %q in:\n%s", phrase, log)
			}
		}
		p.State = nil
	}
}

func TestKeyThatTwoRowsCouldShareFailsItsStreamAlone(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE by_label (label ENUM('', 'a') PRIMARY KEY); CREATE TABLE by_flag (flag TINYINT(1) PRIMARY KEY)")
	p.SetMethod(logBased)
	p.Run()
	p.Exec("%s; INSERT INTO by_label VALUES (0); INSERT INTO by_flag VALUES (0), (1), (2)", typecase.Session)
	// The log fails twice, since a failure must not move the bookmark past the row. Then a copy fails.
	for _, keepState := range []bool{true, true, false} {
		if !keepState {
			p.State = nil
		}
		run := p.TryRun()
		run.AssertFailed(1, "by_label", "key column `label`", "an empty label")
		run.AssertSent("by_label", 0, 0)
		p.AssertEqualsSource("by_flag")
	}
}

func TestNoColumnIsLeftOutInSilence(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE shy (id INT PRIMARY KEY, unseen INT INVISIBLE DEFAULT 7,
			computed INT AS (id + 1) VIRTUAL, kept INT AS (id + 2) STORED)`)
		p.Select("shy", logBased, "")
		p.Run()
		p.Exec("INSERT INTO shy (id) VALUES (1); ALTER TABLE shy ADD late INT")
		for range 2 { // From the log, then from a copy.
			run := p.Run()
			run.AssertLogged("late", "--refresh-catalog")
			records := run.Records("shy")
			if len(records) != 1 || records[0].Field("unseen")+records[0].Field("computed")+records[0].Field("kept") != "723" {
				t.Errorf("sent %s", records)
			}
			p.State = nil
		}
	})
}

// Every character set of these servers is read, so the test takes one name out of a copy of the program.
func TestUnknownCharacterSetIsRefusedBeforeAnyRow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	program, err := os.ReadFile(harness.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	forgetful := harness.WriteFile(t, "forgetful", bytes.ReplaceAll(program, []byte("koi8r"), []byte("koi8q")))
	p.Binary = filepath.Join(t.TempDir(), "tap-mysql")
	// Another process writes the executable: one written here could still be open in a parallel test's child.
	harness.Execute(t, exec.Command("install", forgetful, p.Binary)).AssertSucceeded()

	p.Exec("CREATE TABLE letters (id INT PRIMARY KEY, body TEXT CHARSET koi8r); INSERT INTO letters VALUES (1, NULL), (2, 'да')")
	for _, method := range []string{fullTable, logBased} {
		p.SetMethod(method)
		run := p.TryRun()
		run.AssertFailed(2, "letters", "`body`", "koi8r", "deselect")
		run.AssertSent("letters", 0, 0)
	}

	// Discovery marks the column, and the rest of the table is sent.
	p.Select("letters", logBased, "")
	run := p.Run()
	run.AssertSent("letters", 2, 0)
	run.AssertLogged("body", "unsupported")
	p.Exec("INSERT INTO letters VALUES (3, 'нет')")
	p.Run().AssertSent("letters", 1, 0)
}

func TestLabelThatIsNotUTF8IsNoSchemaChange(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY, e ENUM(X'FFFE', 'a') CHARSET binary); INSERT INTO t VALUES (1, 1), (2, 2), (3, 1)")
	p.Select("t", incremental, "id")
	p.Run().AssertSent("t", 3, 0)
	p.Run().AssertSent("t", 1, 0)
}
