package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

const shop = `
	CREATE TABLE orders (line INT, id INT, paid TINYINT(1), card CHAR(19), PRIMARY KEY (id, line));
	CREATE TABLE _orders_gho LIKE orders;
	CREATE TABLE notes (body TEXT);
	CREATE TABLE ` + "`v1.users`" + ` (id INT PRIMARY KEY, password TEXT);
	CREATE VIEW totals AS SELECT COUNT(*) AS n FROM orders`

func connect(t *testing.T, flavor testserver.Flavor, statements string) (conn *source.Conn, database string) {
	t.Helper()
	server := testserver.Shared(t, flavor)
	database = server.NewDatabase(t)
	server.Exec(t, "USE "+database+";"+strings.ReplaceAll(statements, "$db", database))
	dialer, err := source.NewDialer(source.Options{Host: server.Host, Port: server.Port, User: server.User, Password: server.Password})
	if err != nil {
		t.Fatal(err)
	}
	if conn, err = dialer.Dial(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn, database
}

func discover(t *testing.T, conn *source.Conn, database string) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Discover(t.Context(), conn, []string{database}, spec.Values{Tinyint1AsBoolean: true}, &out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func tablesOf(streams []spec.Stream) string {
	names := make([]string, len(streams))
	for i, s := range streams {
		names[i] = s.Table.Table
	}
	return strings.Join(names, " ")
}

func TestDiscoveredCatalog(t *testing.T) {
	conn, database := connect(t, testserver.MySQL84, shop)
	data := discover(t, conn, database)
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		t.Fatal(err)
	}
	got := strings.ReplaceAll(compact.String(), database, "shop")
	for _, want := range []string{
		`{"tap_stream_id":"shop-orders","stream":"orders","table_name":"orders","schema":{"type":"object","properties":{"line":{"inclusion":"automatic","type":["null","integer"]`,
		`"paid":{"inclusion":"available","type":["null","boolean"]}`,
		`{"breadcrumb":[],"metadata":{"selected-by-default":false,"database-name":"shop","row-count":0,"is-view":false,"table-key-properties":["id","line"]}}`,
		`{"breadcrumb":["properties","card"],"metadata":{"selected-by-default":true,"inclusion":"available","sql-datatype":"char(19)","datatype":"char"}}`,
		`"is-view":false,"table-key-properties":[]}`,
		`"database-name":"shop","is-view":true}`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}

	assertEqual(t, "", tablesOf(read(t, data, `{}`)))
	streams := read(t, bytes.ReplaceAll(data, []byte(`"is-view"`), []byte(`"selected": true, "is-view"`)), `{}`)
	assertEqual(t, "notes orders totals v1.users", tablesOf(streams))
	assertEqual(t, []string{"id", "line"}, streams[1].KeyProperties)
	assertEqual(t, true, streams[1].MethodInherited)
}

func TestCatalogLinesFitMeltanosLimit(t *testing.T) {
	labels := make([]string, 400)
	for i := range labels {
		labels[i] = fmt.Sprintf("'%d%s'", i, strings.Repeat("<", 200))
	}
	conn, database := connect(t, testserver.MySQL84, "CREATE TABLE t (e ENUM("+strings.Join(labels, ",")+"))")
	for line := range bytes.Lines(discover(t, conn, database)) {
		if len(line) >= 64<<10 {
			t.Errorf("a line has %d bytes", len(line))
		}
	}
}

func TestCollidingStreamIDs(t *testing.T) {
	conn, database := connect(t, testserver.MySQL84, "CREATE TABLE `b-c` (id INT); CREATE DATABASE `$db-b`; CREATE TABLE `$db-b`.c (id INT)")
	err := Discover(t.Context(), conn, []string{database, database + "-b"}, spec.Values{}, new(bytes.Buffer))
	assertRefused(t, err, fmt.Sprintf("`%[1]s`.`b-c` and `%[1]s-b`.`c`", database))
}

func TestUnknownTypeIsMarkedUnsupported(t *testing.T) {
	column := &table.Column{Name: "c", Type: "hologram"}
	stream := describe(&table.Table{Definition: table.Definition{Columns: []table.Column{*column}}, ColumnTypes: []string{"hologram"}}, spec.Values{})
	p := stream.Schema.Properties[0]
	if p.Inclusion != unsupported || p.Property != nil || !strings.Contains(p.Reason, "hologram") {
		t.Errorf("got %+v", p)
	}
	assertEqual[any](t, columnFacts{Inclusion: unsupported, FullType: "hologram", Type: "hologram"}, stream.Metadata[1].Metadata)
}

func TestSelect(t *testing.T) {
	for _, flavor := range []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			conn, database := connect(t, flavor, shop)
			twin := strings.ToUpper(database)
			testserver.Shared(t, flavor).Exec(t, "CREATE DATABASE "+twin+"; CREATE TABLE "+twin+".twin (id INT)")
			try := func(selection string) ([]spec.Stream, error) {
				patterns := strings.Fields(strings.ReplaceAll(selection, "shop", database))
				return Select(t.Context(), conn, []string{database}, patterns, rulesOf(t, `{}`))
			}
			choose := func(selection string) []spec.Stream {
				streams, err := try(selection)
				if err != nil {
					t.Fatal(err)
				}
				return streams
			}

			for selection, want := range map[string]string{
				"":                              "notes orders v1.users",
				"!*-notes":                      "orders v1.users",
				"!*-notes.* *.*":                "orders totals v1.users",
				"shop-_orders_gho":              "_orders_gho",
				`shop-v1\.users.id`:             "v1.users",
				"shop-orders shop-long_removed": "orders",
				"later-* shop-notes_*":          "",
				`shop-notes shop-v2\.users`:     "notes",
				"shop-notes !*.body2":           "notes",
			} {
				assertEqual(t, want, tablesOf(choose(selection)))
			}

			wide := choose("shop-orders shop-orders.paid !*.CARD !*.secret*")[0]
			assertChoices(t, wide, map[string]spec.Choice{
				"id": spec.Implied, "paid": spec.Selected, "card": spec.Deselected, "secret_2": spec.Deselected,
			})
			assertEqual(t, []string{"CARD"}, wide.Excluded)
			assertChoices(t, choose("shop-orders.paid")[0], map[string]spec.Choice{"paid": spec.Selected, "card": spec.Deselected})

			for selection, want := range map[string]string{
				"shop-notes shop-odrers": `did you mean "` + database + `-orders"?`,
				"shop.orders":            `did you mean "` + database + `-orders"?`,
				"!shop-note":             `did you mean "` + database + `-notes"?`,
				"!*.pasword":             `did you mean "password"?`,
				"shop-orders.piad":       `did you mean "paid"?`,
			} {
				_, err := try(selection)
				assertRefused(t, err, want)
			}
		})
	}
}

func TestSelectWarnsOfPatternsWithoutEffect(t *testing.T) {
	conn, database := connect(t, testserver.MySQL84, shop)
	for selection, want := range map[string]string{
		"later-*":        "select matches no table",
		"!*-orders.ID":   "a key column is always sent",
		"!*-orders.[a-c": "matches no column",
	} {
		assertLogs(t, want, func() {
			if _, err := Select(t.Context(), conn, []string{database}, []string{selection}, rulesOf(t, `{}`)); err != nil {
				t.Error(err)
			}
		})
	}
}
