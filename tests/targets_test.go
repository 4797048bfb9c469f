package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value/typecase"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// warehouse is a real target with a way to read it back.
type warehouse struct {
	*harness.Target
	// rows gives a table's rows that are not marked as deleted.
	rows func(table string) []oracle.Record
	// tryRead is set where the database stores values that it then cannot read.
	tryRead func(table string) harness.Result
}

// targetHabits is what docs/targets.md says of a target. The tests hold each to it.
type targetHabits struct {
	open func(t *testing.T, p *harness.Pipeline) warehouse
	// rejects names the values that stop a load, or that cannot be read back.
	rejects []troubleValue
	// retiresOldVersions says that it acts on ACTIVATE_VERSION.
	retiresOldVersions bool
	// roundsFractions says that a number with a fraction or an exponent passes through a double.
	roundsFractions bool
	// hasDoubleColumns says that DECIMAL, FLOAT and DOUBLE columns are all doubles, and BIGINT UNSIGNED is text.
	hasDoubleColumns   bool
	nullsEmptyText     bool
	spellsControlCodes bool
}

// troubleValue is a kind of value that some target cannot load.
type troubleValue struct {
	// column and example make one, and complaint is part of the target's answer.
	column, example, complaint string
	matches                    func(schema, json string) bool
}

func isJSONColumn(schema string) bool { return strings.Contains(schema, `"object","array"`) }

func isUnsigned64(schema string) bool { return strings.Contains(schema, "18446744073709551615") }

var (
	textWithNUL = troubleValue{"TEXT", "X'00'", "NUL", func(_, json string) bool { return strings.Contains(json, `\u0000`) }}
	beyondInt64 = troubleValue{"BIGINT UNSIGNED", "9223372036854775808", "out of range", func(schema, json string) bool {
		_, err := strconv.ParseInt(json, 10, 64)
		return isUnsigned64(schema) && err != nil
	}}
	bareJSONString = troubleValue{"JSON", `'"text"'`, "JSON", func(schema, json string) bool { return isJSONColumn(schema) && json[0] == '"' }}
	bareJSONTruth  = troubleValue{"JSON", "'true'", "JSON", func(schema, json string) bool {
		return isJSONColumn(schema) && (json == "true" || json == "false")
	}}
)

var realTargets = map[string]targetHabits{
	"meltanolabs-target-postgres": {
		open: openPostgres(harness.TargetPostgres), rejects: []troubleValue{textWithNUL, beyondInt64}, retiresOldVersions: true,
	},
	"pipelinewise-target-postgres": {
		open: openPostgres(harness.PipelinewisePostgres), rejects: []troubleValue{bareJSONString},
		roundsFractions: true, hasDoubleColumns: true, nullsEmptyText: true, spellsControlCodes: true,
	},
	"target-duckdb": {
		open: openDuckDB, rejects: []troubleValue{bareJSONString, bareJSONTruth},
		roundsFractions: true, hasDoubleColumns: true, nullsEmptyText: true,
	},
	"target-jsonl": {open: openJSONL},
}

const liveRowsAsJSON = "SELECT to_json(t) FROM " + harness.TargetSchema + ".%s t WHERE _sdc_deleted_at IS NULL"

func openPostgres(newTarget func(testing.TB, *testserver.Postgres) *harness.Target) func(*testing.T, *harness.Pipeline) warehouse {
	return func(t *testing.T, _ *harness.Pipeline) warehouse {
		t.Helper()
		pg := testserver.StartPostgres(t)
		return warehouse{Target: newTarget(t, pg), rows: func(table string) []oracle.Record {
			return parseRecords(t, strings.Join(slices.Concat(pg.Rows(t, fmt.Sprintf(liveRowsAsJSON, table))...), "\n"))
		}}
	}
}

func openDuckDB(t *testing.T, _ *harness.Pipeline) warehouse {
	t.Helper()
	const script = "import duckdb, sys\ndb = duckdb.connect(sys.argv[1])\nfor row in db.sql(sys.argv[2]).fetchall(): print(row[0])"
	target, python := harness.TargetDuckDB(t), filepath.Join(testserver.Tool(t, "target-duckdb"), "python")
	tryRead := func(table string) harness.Result {
		file := fmt.Sprint(target.Config["filepath"])
		return harness.Execute(t, exec.Command(python, "-X", "utf8", "-c", script, file, fmt.Sprintf(liveRowsAsJSON, table)))
	}
	return warehouse{Target: target, tryRead: tryRead, rows: func(table string) []oracle.Record {
		result := tryRead(table)
		result.AssertSucceeded()
		return parseRecords(t, string(result.Stdout))
	}}
}

// openJSONL reads as a user of the files would: the last line for each id, unless it is a delete.
func openJSONL(t *testing.T, p *harness.Pipeline) warehouse {
	t.Helper()
	target := harness.TargetJSONL(t)
	return warehouse{Target: target, rows: func(table string) []oracle.Record {
		return slices.DeleteFunc(slices.Collect(maps.Values(byID(target.JSONLRecords(p.Stream(table))))), oracle.Record.IsDelete)
	}}
}

func parseRecords(t *testing.T, text string) []oracle.Record {
	t.Helper()
	var records []oracle.Record
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var record oracle.Record
		if err := decoder.Decode(&record); err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}

func byID(records []oracle.Record) map[string]oracle.Record {
	last := map[string]oracle.Record{}
	for _, record := range records {
		last[record.Field("id")] = record
	}
	return last
}

// loadable gives the cases without the values that the target rejects.
func (h targetHabits) loadable(cases []typecase.Case) []typecase.Case {
	for i, c := range cases {
		for _, trouble := range h.rejects {
			cases[i].Values = slices.DeleteFunc(cases[i].Values, func(v typecase.Value) bool { return trouble.matches(c.Schema, v.JSON) })
		}
	}
	return cases
}

// stored gives the JSON that the target should hold for the JSON that it was sent.
func (h targetHabits) stored(schema, sent string) string {
	switch {
	case sent == "null" || isJSONColumn(schema):
	case sent == `""` && h.nullsEmptyText:
		return "null"
	case isUnsigned64(schema) && h.hasDoubleColumns:
		return strconv.Quote(sent)
	case h.spellsControlCodes && sent[0] == '"':
		return controlCodesSpelled.Replace(sent)
	}
	return sent
}

var controlCodesSpelled = strings.NewReplacer(`\\`, `\\`, `\u00`, `\\u00`, `\b`, `\\b`, `\t`, `\\t`, `\n`, `\\n`, `\f`, `\\f`, `\r`, `\\r`)

// canonical spells a column's JSON so that equal values are equal text.
func (h targetHabits) canonical(schema, text string) string {
	var value any
	if err := oracle.Decode([]byte(text), &value); err != nil {
		return "not JSON: " + text
	}
	if moment, ok := value.(string); ok && strings.Contains(schema, "date-time") {
		parsed, err := time.Parse(time.DateTime, strings.TrimSuffix(strings.Replace(moment, "T", " ", 1), "+00:00"))
		if err == nil {
			return parsed.String()
		}
	}
	return canonicalJSON(value, func(number string) bool {
		return h.roundsFractions && strings.ContainsAny(number, ".eE") || h.hasDoubleColumns && schema == `{"type":["null","number"]}`
	})
}

// canonicalJSON sorts keys and writes numbers as exact fractions, those that isDouble picks after rounding.
func canonicalJSON(value any, isDouble func(number string) bool) string {
	var parts []string
	switch value := value.(type) {
	case json.Number:
		text := string(value)
		if double, _ := value.Float64(); isDouble(text) {
			text = strconv.FormatFloat(double, 'g', -1, 64)
		}
		exact, _ := new(big.Rat).SetString(text)
		return exact.RatString()
	case []any:
		for _, item := range value {
			parts = append(parts, canonicalJSON(item, isDouble))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, strconv.Quote(key)+":"+canonicalJSON(value[key], isDouble))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return fmt.Sprintf("%#v", value)
}

func (h targetHabits) assertHolds(t *testing.T, step string, table typeTable, loaded, sent []oracle.Record) {
	t.Helper()
	got, want := byID(loaded), byID(sent)
	if gotIDs, wantIDs := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(gotIDs, wantIDs) || len(got) != len(loaded) {
		t.Fatalf("after %s the target has %d rows with the ids %s, want %s", step, len(loaded), gotIDs, wantIDs)
	}
	schemas := map[string]string{"touched": ""}
	for _, c := range table.cases {
		schemas[caseColumn(c)] = c.Schema
	}
	for id, record := range want {
		for column, schema := range schemas {
			if held, present := got[id][column]; !present || h.canonical(schema, string(held)) != h.canonical(schema, h.stored(schema, record.Field(column))) {
				t.Errorf("after %s, row %s has %s = %.200s; it was sent %.200s", step, id, column, held, record[column])
			}
		}
	}
}

func TestEveryTypeLoadsIntoRealTargets(t *testing.T) {
	t.Parallel()
	for name, habits := range realTargets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, testserver.Shared(t, testserver.MySQL96))
			w := habits.open(t, p)
			checkLifeOfTable(t, p, habits, w)
			for _, trouble := range habits.rejects {
				checkRejected(t, harness.New(t, p.Server), trouble, w)
			}
		})
	}
}

func checkRejected(t *testing.T, p *harness.Pipeline, trouble troubleValue, w warehouse) {
	table := "trouble_" + p.Database
	p.Exec("CREATE TABLE %s (id INT PRIMARY KEY, v %s); INSERT INTO %[1]s VALUES (1, %[3]s)", table, trouble.column, trouble.example)
	result := w.TryLoad(p.Run().Stdout)
	if result.ExitCode == 0 && w.tryRead != nil {
		result = w.tryRead(table)
	}
	if result.ExitCode == 0 || !strings.Contains(result.Stderr, trouble.complaint) {
		t.Errorf("%s in a %s column: exit code %d, want a complaint of %q", trouble.example, trouble.column, result.ExitCode, trouble.complaint)
	}
}

// checkLifeOfTable resumes each time from the state that the target printed, as Meltano does.
func checkLifeOfTable(t *testing.T, p *harness.Pipeline, habits targetHabits, w warehouse) {
	table := typeTable{"all_types", habits.loadable(loadCases(t, p.Server.Flavor, hasDefaultOptions))}
	table.create(p)
	table.fill(p)
	p.Exec("ALTER TABLE all_types ADD updated_at TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6)")
	load := func(step string, lingering []oracle.Record, runs ...*harness.Run) {
		t.Helper()
		var messages bytes.Buffer
		for _, run := range runs {
			messages.Write(run.Stdout)
		}
		if p.State = w.Load(messages.Bytes()); p.State == nil {
			t.Fatalf("after %s the target printed no state", step)
		}
		habits.assertHolds(t, step, table, w.rows(table.name), append(lingering, p.Destination.Rows(p.Stream(table.name))...))
	}

	p.SetMethod(incremental)
	copied := p.Run()
	table.assertSent(t, p, copied, "copy", table.rows(), 0)
	load("a copy", nil, copied)

	// The key query cannot see the delete. The switch to the log brings it.
	p.Exec("UPDATE all_types SET touched = 1 WHERE id = 1; DELETE FROM all_types WHERE id = 2")
	queried := p.Run()
	p.SetMethod(logBased)
	p.Exec("UPDATE all_types SET touched = 2; UPDATE all_types SET id = 100 WHERE id = 3; DELETE FROM all_types WHERE id = 4")
	logged := p.Run()
	if counts := logged.Counts(table.name); counts.Deletes != 3 || counts.Activations > 0 {
		t.Errorf("the switch sent %+v, want 3 deletes and no copy", counts)
	}
	load("a switch", nil, queried, logged)

	var lingering []oracle.Record
	if !habits.retiresOldVersions {
		lingering = append(lingering, byID(p.Destination.Rows(p.Stream(table.name)))["6"])
	}
	p.Exec("DELETE FROM all_types WHERE id = 5; SET sql_log_bin = 0; DELETE FROM all_types WHERE id = 6; UPDATE all_types SET touched = 3")
	p.EditState(table.name, harness.Bookmark{"resync": true})
	recopied := p.Run()
	recopied.AssertSent(table.name, table.rows()-4, 1)
	load("a recopy", lingering, recopied)
}

func TestJSONAsStringLoadsEveryDocument(t *testing.T) {
	t.Parallel()
	documents := []string{`"text"`, `""`, `"7"`, `true`, `0`, `[]`, `{"a":["é\n\"",9007199254740993]}`}
	for _, name := range []string{"pipelinewise-target-postgres", "target-duckdb"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, habits := onMySQL84(t), realTargets[name]
			w := habits.open(t, p)
			p.SetMethod(logBased)
			p.Exec("CREATE TABLE docs (id INT PRIMARY KEY, v JSON)")
			for id, document := range documents {
				p.Exec("INSERT INTO docs VALUES (%d, CONVERT(X'%x' USING utf8mb4))", id, document)
			}
			p.Run()

			p.Config["json_as_string"] = true
			recopied := p.Run()
			recopied.AssertSent("docs", len(documents), 0)
			p.AssertEqualsSource("docs")
			w.Load(recopied.Stdout)
			loaded := byID(w.rows("docs"))
			for id, document := range documents {
				if held := loaded[strconv.Itoa(id)].Field("v"); habits.canonical("", held) != habits.canonical("", document) {
					t.Errorf("the target holds %s, want %s", held, document)
				}
			}
		})
	}
}
