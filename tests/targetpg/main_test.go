// Package targetpg runs the built loader on written messages, against a real PostgreSQL. The tests that also run
// the tap are in the package above.
package targetpg

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tap-mysql/internal/singer"
	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// stream goes to the table loaded.t.
const stream = "shop-t"

// Schemas of properties.
const (
	integer  = `{"type":["null","integer"]}`
	int32s   = `{"type":["null","integer"],"minimum":-2147483648,"maximum":2147483647}`
	number   = `{"type":["null","number"]}`
	boolean  = `{"type":["null","boolean"]}`
	text     = `{"type":["null","string"]}`
	instant  = `{"type":["null","string"],"format":"date-time"}`
	binary   = `{"type":["null","string"],"format":"binary"}`
	document = `{"type":["null","object","array","string","number","boolean"]}`
	jsonText = `{"type":["null","object","string"]}`
)

const deleted = `"_sdc_deleted_at":"2024-05-06T07:08:09+00:00"`

// warehouse is the loader with an empty database.
type warehouse struct {
	*harness.Target
	pg *testserver.Postgres
	t  *testing.T
}

func newWarehouse(t *testing.T) *warehouse {
	t.Helper()
	return warehouseOn(t, testserver.SharedPostgres(t))
}

func warehouseOn(t *testing.T, pg *testserver.Postgres) *warehouse {
	t.Helper()
	return &warehouse{harness.TargetPG(t, pg), pg, t}
}

func (w *warehouse) try(messages ...string) harness.Result {
	w.t.Helper()
	return w.TryLoad([]byte(strings.Join(messages, "")))
}

func (w *warehouse) load(messages ...string) harness.Result {
	w.t.Helper()
	result := w.try(messages...)
	result.AssertSucceeded()
	return result
}

func (w *warehouse) exec(statements string) {
	w.t.Helper()
	w.pg.Exec(w.t, statements)
}

// assert checks a query's rows, each with its cells joined by "|". NULL is an empty cell.
func (w *warehouse) assert(query string, want ...string) {
	w.t.Helper()
	var got []string
	for _, row := range w.pg.Rows(w.t, query) {
		got = append(got, strings.Join(row, "|"))
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

// assertLive checks columns of the rows of loaded.t that are not marked as deleted.
func (w *warehouse) assertLive(columns string, want ...string) {
	w.t.Helper()
	w.assert("SELECT "+columns+" FROM loaded.t WHERE _sdc_deleted_at IS NULL ORDER BY "+columns, want...)
}

// assertColumns checks the names and types of the stream's own columns.
func (w *warehouse) assertColumns(want string) {
	w.t.Helper()
	w.assert(`SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute
		WHERE attrelid = 'loaded.t'::regclass AND attnum > 0 AND NOT attisdropped AND attname !~ '^_sdc_'`, want)
}

// remedy gives the SQL that ends an error.
func remedy(t *testing.T, result harness.Result) string {
	t.Helper()
	at := strings.Index(result.LastLine(), "ALTER TABLE")
	if at < 0 {
		t.Fatalf("no SQL in: %s", result.LastLine())
	}
	return result.LastLine()[at:]
}

// schemaOf takes a key with commas between its names, then each property's name and schema.
func schemaOf(stream, key string, properties ...string) string {
	s := singer.Schema{Stream: stream, Key: strings.FieldsFunc(key, func(r rune) bool { return r == ',' })}
	for i := 0; i < len(properties); i += 2 {
		s.Properties = append(s.Properties, singer.Property{Name: properties[i], Schema: json.RawMessage(properties[i+1])})
	}
	return string(s.Line())
}

// schema is that of a stream with the key id.
func schema(properties ...string) string {
	return schemaOf(stream, "id", append([]string{"id", integer}, properties...)...)
}

func typed(schema, sourceType string) string {
	return string(singer.Property{Schema: json.RawMessage(schema)}.WithSourceType(sourceType).Schema)
}

// recordOf takes a record's JSON without its braces. A version of 0 is left out.
func recordOf(stream string, version int64, fields string) string {
	tail := ""
	if version != 0 {
		tail = fmt.Sprintf(`,"version":%d`, version)
	}
	return fmt.Sprintf(`{"type":"RECORD","stream":%s,"record":{%s}%s}`+"\n", singer.Quote(stream), fields, tail)
}

func record(fields string) string { return recordOf(stream, 0, fields) }

// records gives one for each id from first to last, with the same other fields.
func records(first, last int, version int64, fields string) string {
	var lines strings.Builder
	for id := first; id <= last; id++ {
		lines.WriteString(recordOf(stream, version, fmt.Sprintf(`"id":%d,%s`, id, fields)))
	}
	return lines.String()
}

func activate(version int64) string {
	return fmt.Sprintf(`{"type":"ACTIVATE_VERSION","stream":%q,"version":%d}`+"\n", stream, version)
}

func state(n int) string { return fmt.Sprintf(`{"type":"STATE","value":{"n":%d}}`+"\n", n) }

// lastState gives the number in the last state that was printed, or 0.
func lastState(t *testing.T, stdout []byte) int {
	t.Helper()
	var last struct{ N int }
	for line := range strings.Lines(string(stdout)) {
		if err := json.Unmarshal([]byte(line), &last); err != nil {
			t.Fatalf("%v in the state %q", err, line)
		}
	}
	return last.N
}

// awaitState sends a STATE, and waits until the loader prints it.
func awaitState(l *harness.Loading, n int) {
	l.Send(state(n))
	l.Await(fmt.Sprint("the state ", n), func() bool {
		states := l.States()
		return len(states) > 0 && fmt.Sprint(states[len(states)-1]["n"]) == fmt.Sprint(n)
	})
}

// start runs the loader in the background, with a short flush interval.
func (w *warehouse) start() *harness.Loading {
	w.Config["flush_interval_seconds"] = 0.05
	return w.Start()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
