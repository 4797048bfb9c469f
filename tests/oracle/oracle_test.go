package oracle_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/oracle"
)

func TestMain(m *testing.M) { testserver.Main(m) }

const (
	properties = `{"type":"object","properties":{"id":{"type":["integer","null"]},"name":{"type":["string","null"]},
		"_sdc_deleted_at":{"type":["string","null"],"format":"date-time"}}}`
	keyed   = `{"type":"SCHEMA","stream":"s","key_properties":["id"],"schema":` + properties + `}`
	keyless = `{"type":"SCHEMA","stream":"s","key_properties":[],"schema":` + properties + `}`
	state   = `{"type":"STATE","value":{"bookmarks":{}}}`
)

func record(version int, fields string) string {
	return fmt.Sprintf(`{"type":"RECORD","stream":"s","version":%d,"record":{%s}}`, version, fields)
}

func activate(version int) string {
	return fmt.Sprintf(`{"type":"ACTIVATE_VERSION","stream":"s","version":%d}`, version)
}

func bookmark(fields string) string {
	return `{"type":"STATE","value":{"bookmarks":{"s":{"state_version":1,` + fields + `}}}}`
}

func batch(t *testing.T, lines string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(lines))
	_ = writer.Close()
	path := filepath.Join(t.TempDir(), "1.json.gz")
	if err := os.WriteFile(path, packed.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return `{"type":"BATCH","stream":"s","encoding":{"format":"jsonl","compression":"gzip"},"manifest":["file://` + path + `"]}`
}

func load(lines ...string) (*oracle.Destination, error) {
	var protocol oracle.Protocol
	var destination oracle.Destination
	for _, line := range lines {
		m, err := oracle.ParseMessage([]byte(line))
		if err == nil {
			err = protocol.Check(m)
		}
		if err == nil {
			_, err = destination.Apply(m)
		}
		if err != nil {
			return nil, err
		}
	}
	return &destination, nil
}

func differences(t *testing.T, source oracle.Source, lines ...string) []string {
	t.Helper()
	destination, err := load(lines...)
	if err != nil {
		t.Fatal(err)
	}
	found, err := destination.Compare(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	var texts []string
	for _, difference := range found {
		texts = append(texts, difference.String())
	}
	return texts
}

func TestFindsWrongMissingAndExtraRows(t *testing.T) {
	server := testserver.Shared(t, testserver.MariaDB)
	source := oracle.Source{DB: server.DB, Database: server.NewDatabase(t), Table: "t", Stream: "s"}
	server.Exec(t, "USE "+source.Database+"; CREATE TABLE t (id INT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'a'), (2, NULL)")
	one, two, three := record(1, `"id":1,"name":"a"`), record(1, `"id":2`), record(1, `"id":3`)
	files := batch(t, "{\"id\":1,\"name\":\"a\"}\n{\"id\":2}\n")

	for name, c := range map[string]struct{ lines, want []string }{
		"equal":           {[]string{keyed, one, two, one, state}, nil},
		"nothing sent":    {nil, []string{`missing row 1,"a"`, "missing row 2,null"}},
		"missing":         {[]string{keyed, one}, []string{"missing row 2"}},
		"extra":           {[]string{keyed, one, two, three}, []string{"extra row 3"}},
		"wrong":           {[]string{keyed, one, two, record(1, `"id":1,"name":"A"`)}, []string{`wrong row 1 name is "A", want "a"`}},
		"empty for null":  {[]string{keyed, one, record(1, `"id":2,"name":""`)}, []string{`wrong row 2 name is "", want null`}},
		"deleted":         {[]string{keyed, one, two, three, record(1, `"id":3,"_sdc_deleted_at":"2024-01-02T03:04:05+00:00"`)}, nil},
		"retired":         {[]string{keyed, one, record(2, `"id":2`), activate(2)}, []string{"missing row 1"}},
		"appended twice":  {[]string{keyless, one, two, one}, []string{`extra row 1,"a"`}},
		"given a key":     {[]string{keyless, one, one, keyed, two}, nil},
		"batch":           {[]string{keyed, files}, nil},
		"batch, activate": {[]string{keyed, files, activate(1)}, []string{"missing row 1", "missing row 2"}},
	} {
		if diff := cmp.Diff(c.want, differences(t, source, c.lines...)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}

	source.Where, source.Omit = "id = 1", []string{"name"}
	if got := differences(t, source, keyed, record(1, `"id":1`), two); !slices.Equal(got, []string{"extra row 2"}) {
		t.Errorf("with a filter and an omitted column: %q", got)
	}
}

func TestRefusesBrokenOutput(t *testing.T) {
	one := record(1, `"id":1`)
	for want, lines := range map[string][]string{
		"before its SCHEMA":     {one},
		"expected integer":      {keyed, record(1, `"id":"1"`)},
		"not valid 'date-time'": {keyed, record(1, `"id":1,"_sdc_deleted_at":"0000-00-00 00:00:00"`)},
		"not in the SCHEMA":     {keyed, record(1, `"id":1,"other":2`)},
		"null or missing":       {keyed, record(1, `"name":"a"`)},
		"not UTF-8":             {keyed, record(1, "\"id\":1,\"name\":\"\xff\"")},
		"not the final message": {keyed, state, one},
		"fractional":            {bookmark(`"cursor":[1.5]`)},
		"is an object":          {bookmark(`"cursor":{"id":1}`)},
		"unknown message type":  {`{"type":"METRIC"}`},
	} {
		if _, err := load(lines...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTellsEachTypeFromANearMiss(t *testing.T) {
	cases := []struct{ sqlType, literal, jsonType, right, wrong string }{
		{"BIGINT UNSIGNED", "18446744073709551615", "integer", "18446744073709551615", "18446744073709551614"},
		{"INT(5) ZEROFILL", "42", "integer", "42", "42.0"},
		{"BIT(64)", "18446744073709551615", "integer", "18446744073709551615", "-1"},
		{"YEAR", "0", "integer", "0", "1900"},
		{"TINYINT(1)", "1", "boolean", "true", "false"},
		{"DECIMAL(30,3)", "123456789012345678901.5", "number", "123456789012345678901.500", "123456789012345678901.5"},
		{"FLOAT", "16777216", "number", "16777216", "16777200"},
		{"FLOAT(7,3)", "1.1", "number", "1.1", "1.100000023841858"},
		{"DOUBLE", "0.1e0 + 0.2e0", "number", "0.30000000000000004", "0.3"},
		{"DATE", "'2024-01-02'", "string", `"2024-01-02T00:00:00+00:00"`, `"2024-01-02"`},
		{"DATE", "'2024-00-02'", "string", "null", `"2024-00-02T00:00:00+00:00"`},
		{"DATETIME(3)", "'2024-01-02 03:04:05.5'", "string", `"2024-01-02T03:04:05.500000+00:00"`, `"2024-01-02T03:04:05.500+00:00"`},
		{"TIMESTAMP(6) NULL", "'2024-01-02 03:04:05'", "string", `"2024-01-02T01:04:05+00:00"`, `"2024-01-02T03:04:05+00:00"`},
		{"TIME(1)", "'-838:59:58.5'", "string", `"-838:59:58.500000"`, `"838:59:58.500000"`},
		{"CHAR(4) CHARSET latin1", "'€<'", "string", `"\u20ac<"`, `"\u0080<"`},
		{"SET('a','b')", "'b,a'", "string", `"a,b"`, `"b,a"`},
		{"BINARY(3)", "0xAB", "string", `"AB0000"`, `"AB"`},
		{"JSON", `'{"b": 9007199254740993, "a": [1.5]}'`, "object", `{"a":[1.5],"b":9007199254740993}`, `{"a":[1.5],"b":9007199254740992}`},
		{"POINT", "POINT(1, 2.5)", "object", `{"type":"Point","coordinates":[1,2.5]}`, `{"type":"Point","coordinates":[2.5,1]}`},
	}
	for _, flavor := range []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB} {
		server := testserver.Shared(t, flavor)
		database := server.NewDatabase(t)
		for i, c := range cases {
			source := oracle.Source{DB: server.DB, Database: database, Table: fmt.Sprint("t", i), Stream: "s"}
			server.Exec(t, fmt.Sprintf("USE %s; SET sql_mode = '', time_zone = '+02:00'; CREATE TABLE %[2]s (v %s); INSERT INTO %[2]s VALUES (%[4]s)",
				database, source.Table, c.sqlType, c.literal))
			schema := `{"type":"SCHEMA","stream":"s","key_properties":[],"schema":{"properties":{"v":{"type":["` + c.jsonType + `","null"]}}}}`
			if got := differences(t, source, schema, record(1, `"v":`+c.right)); got != nil {
				t.Errorf("%s, %s: refused %s: %q", flavor, c.sqlType, c.right, got)
			}
			if differences(t, source, schema, record(1, `"v":`+c.wrong)) == nil {
				t.Errorf("%s, %s: accepted %s", flavor, c.sqlType, c.wrong)
			}
		}
	}
}
