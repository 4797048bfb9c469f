package tests

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// absent stands for a field or a column that is not there.
const absent = "absent"

// comparedValue is one column of a one-row table. The fields after sql say where pipelinewise-tap-mysql
// differs from this tap, as docs/differences.md does; an empty one says that the two agree.
type comparedValue struct {
	columnType, sql string
	// fromCopy and fromLog are its JSON.
	fromCopy, fromLog string
	// loadedAs is the type that pipelinewise-target-postgres gives its column, then the type that it gives ours.
	loadedAs string
}

func agreed(columnType, sql string) comparedValue {
	return comparedValue{columnType: columnType, sql: sql}
}

func unsupported(columnType, sql, loadedAs string) comparedValue {
	return comparedValue{columnType, sql, absent, absent, absent + ", " + loadedAs}
}

const timeOrText = "time without time zone, character varying"

var comparedValues = []comparedValue{
	agreed("TINYINT", "-128"), agreed("TINYINT UNSIGNED", "255"), agreed("SMALLINT", "-32768"), agreed("SMALLINT UNSIGNED", "65535"),
	agreed("MEDIUMINT", "-8388608"), agreed("MEDIUMINT UNSIGNED", "16777215"), agreed("INT", "-2147483648"), agreed("INT UNSIGNED", "4294967295"),
	agreed("BIGINT", "-9223372036854775808"), agreed("BIGINT UNSIGNED", "18446744073709551615"), agreed("INT", "NULL"),
	agreed("TINYINT(1)", "0"), agreed("TINYINT(1)", "2"), agreed("TINYINT(1) UNSIGNED", "2"), agreed("BIT(1)", "0"), agreed("BIT(1)", "1"),
	agreed("DECIMAL(30,10)", "-12345678901234567890.01234567"), agreed("DECIMAL(10,2)", "0"), agreed("DECIMAL(5,0)", "7"),
	agreed("DOUBLE", "0.30000000000000004"), agreed("DOUBLE", "1e300"), agreed("FLOAT", "1.5"),
	agreed("DATE", "'2024-01-02'"), agreed("DATETIME", "'2024-01-02 03:04:05'"), agreed("DATETIME(3)", "'9999-12-31 23:59:59.12'"),
	agreed("TIMESTAMP NULL", "'2024-01-02 03:04:05'"), agreed("TIMESTAMP(6) NULL", "'2024-01-02 03:04:05.000001'"),
	agreed("CHAR(5)", "'a '"), agreed("VARCHAR(20)", "'é \"日本\" '"), agreed("VARCHAR(5) CHARSET latin1", "'é€'"), agreed("ENUM('a','é')", "'é'"),
	agreed("TINYTEXT", "''"), agreed("TEXT", `'a\nb'`), agreed("MEDIUMTEXT", `'a\\b'`), agreed("LONGTEXT", "'a'"),

	{"INT ZEROFILL", "42", "", `"0000000042"`, ""},
	{"BIT(9)", "0", "true", "false", "boolean, smallint"},
	{"FLOAT", "1.2345678", "1.23457", "1.2345677614212036", ""},
	{"VARCHAR(5)", "'a😀'", `"a?"`, "", ""},
	{"DATE", "'0000-00-00'", `"0000-00-00"`, "", ""},
	{"TIMESTAMP NULL", "'0000-00-00'", `"0000-00-00 00:00:00"`, `"1970-01-01T00:00:00+00:00"`, ""},
	{"TIME", "'18:05:00'", "", "", timeOrText},
	{"TIME", "'08:05:00'", `"8:05:00"`, `"8:05:00"`, timeOrText},
	{"TIME", "'25:00:00'", `"1 day, 1:00:00"`, `"1 day, 1:00:00"`, timeOrText},
	{"TIME", "'-01:30:00'", `"-1 day, 22:30:00"`, `"-1 day, 22:30:00"`, timeOrText},
	{"BINARY(2)", "X'AB'", "", `"ab00"`, ""},
	{"VARBINARY(2)", "X'AB'", "", `"ab"`, ""},
	{"JSON", `'{"a": [1]}'`, `"{\"a\": [1]}"`, `"{\"a\": [1]}"`, ""},
	{"JSON", "NULL", "", `"null"`, ""},
	{"POINT", "POINT(1, 2.5)", pointAsText, pointAsText, ""},
	{"GEOMETRY", "ST_GeomFromText('POINT(1 2.5)', 3857)", pointAsText, pointAsText, ""},
	unsupported("GEOMETRYCOLLECTION", "GEOMETRYCOLLECTION(POINT(1, 2))", "jsonb"),
	unsupported("YEAR", "2024", "smallint"),
	unsupported("SET('a','b')", "'a,b'", "character varying"),
	unsupported("BLOB", "X'AB'", "character varying"),
}

const pointAsText = `"{\"type\": \"Point\", \"coordinates\": [1.0, 2.5]}"`

func TestRecordsAndColumnsAgainstPipelinewise(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MySQL80))
	columns, values := "id INT PRIMARY KEY", "1"
	for i, v := range comparedValues {
		columns, values = fmt.Sprintf("%s, c%d %s", columns, i, v.columnType), values+", "+v.sql
	}
	p.Exec("CREATE TABLE compared (%s)", columns)

	settings := p.Settings()
	settings["filter_dbs"] = p.Database
	config, program := harness.WriteFile(t, "config.json", settings), filepath.Join(testserver.Tool(t, "pipelinewise-tap-mysql"), "tap-mysql")
	runOther := func(args ...string) []byte {
		result := harness.Execute(t, exec.Command(program, append(args, "--config", config)...))
		result.AssertSucceeded()
		return result.Stdout
	}
	if err := oracle.Decode(runOther("--discover"), &p.Catalog); err != nil {
		t.Fatal(err)
	}
	p.Select("compared", logBased, "")
	catalog := harness.WriteFile(t, "catalog.json", p.Catalog)
	p.Exec("SET sql_mode = ''; INSERT INTO compared VALUES (%s)", values)
	copied := runOther("--properties", catalog)
	p.Exec("UPDATE compared SET id = 2")
	state := harness.WriteFile(t, "state.json", []byte(lastOfType(t, copied, oracle.TypeState).Value))
	logged := runOther("--properties", catalog, "--state", state)

	p.Catalog = nil
	ours := p.Run().Stdout
	ourTypes, otherTypes := loadedColumnTypes(t, ours, copied)
	record := lastOfType(t, ours, oracle.TypeRecord).Record
	fromCopy, fromLog := lastOfType(t, copied, oracle.TypeRecord).Record, lastOfType(t, logged, oracle.TypeRecord).Record
	for i, v := range comparedValues {
		column := fmt.Sprint("c", i)
		for _, aspect := range [][3]string{
			{"a copy", differingJSON(fromCopy[column], record[column]), v.fromCopy},
			{"the log", differingJSON(fromLog[column], record[column]), v.fromLog},
			{"the column's type", differingTypes(otherTypes[column], ourTypes[column]), v.loadedAs},
		} {
			if aspect[1] != aspect[2] {
				t.Errorf("%s in %s is %s here; for %s the difference is %q, want %q", v.sql, v.columnType, record[column], aspect[0], aspect[1], aspect[2])
			}
		}
	}
}

func lastOfType(t *testing.T, output []byte, messageType string) (last oracle.Message) {
	t.Helper()
	for line := range bytes.Lines(output) {
		m, err := oracle.ParseMessage(line)
		if err != nil {
			t.Fatal(err)
		}
		if m.Type == messageType {
			last = m
		}
	}
	if last.Type == "" {
		t.Fatalf("no %s in %s", messageType, output)
	}
	return last
}

// loadedColumnTypes has pipelinewise-target-postgres make a table from each tap's SCHEMA.
func loadedColumnTypes(t *testing.T, ours, others []byte) (ourTypes, otherTypes map[string]string) {
	t.Helper()
	const message = `{"type":"SCHEMA","stream":%q,"key_properties":["id"],"schema":%s}` + "\n"
	pg := testserver.StartPostgres(t)
	harness.PipelinewisePostgres(t, pg).Load(fmt.Appendf(nil, message+message,
		"ours", lastOfType(t, ours, oracle.TypeSchema).Schema, "others", lastOfType(t, others, oracle.TypeSchema).Schema))
	types := map[string]map[string]string{"ours": {}, "others": {}}
	for _, row := range pg.Rows(t, "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = '"+harness.TargetSchema+"'") {
		types[row[0]][row[1]] = row[2]
	}
	return types["ours"], types["others"]
}

// differingJSON gives the other tap's JSON, or nothing if it has the same value as ours.
func differingJSON(other, ours []byte) string {
	var exact targetHabits
	switch {
	case other == nil:
		return absent
	case exact.canonical("", string(other)) == exact.canonical("", string(ours)):
		return ""
	}
	return string(other)
}

func differingTypes(other, ours string) string {
	switch other {
	case "":
		other = absent
	case ours:
		return ""
	}
	return other + ", " + ours
}
