package catalog

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

func rulesOf(t *testing.T, config string) Rules {
	t.Helper()
	rules := Rules{DefaultMethod: spec.FullTable, NameFormat: "{database}-{table}"}
	if err := json.Unmarshal([]byte(config), &rules); err != nil {
		t.Fatal(err)
	}
	return rules
}

// catalogOf selects tables given as "database table", or as "database table metadata".
func catalogOf(tables ...string) []byte {
	entries := make([]string, len(tables))
	for i, text := range tables {
		words := append(strings.SplitN(text, " ", 3), `"selected": true`)
		entries[i] = fmt.Sprintf(`{"tap_stream_id": "%[1]s-%[2]s", "table_name": %[2]q,
			"metadata": [{"breadcrumb": [], "metadata": {"database-name": %[1]q, "selected": true, %[3]s}}]}`, words[0], words[1], words[2])
	}
	return []byte(`{"streams": [` + strings.Join(entries, ",") + `]}`)
}

func read(t *testing.T, catalog []byte, config string) []spec.Stream {
	t.Helper()
	streams, err := Read(catalog, rulesOf(t, config))
	if err != nil {
		t.Fatal(err)
	}
	return streams
}

func assertEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(spec.Stream{}, "Choose")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func assertChoices(t *testing.T, s spec.Stream, want map[string]spec.Choice) {
	t.Helper()
	got := map[string]spec.Choice{}
	for column := range want {
		got[column] = s.Choose(column)
	}
	assertEqual(t, want, got)
}

func assertRefused(t *testing.T, err error, phrase string) {
	t.Helper()
	if !fault.IsInput(err) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want bad input with %q", err, phrase)
	}
}

func TestReadsTheCatalogsOfOtherTaps(t *testing.T) {
	for _, peer := range []string{"pipelinewise", "singer-io", "meltanolabs"} {
		t.Run(peer, func(t *testing.T) {
			data, err := os.ReadFile("testdata/" + peer + ".json")
			if err != nil {
				t.Fatal(err)
			}
			streams := read(t, data, `{}`)
			assertEqual(t, []spec.Stream{{
				Name: "shop-orders", ID: "shop-orders", Table: table.Name{Database: "shop", Table: "orders"},
				Method: spec.Incremental, ReplicationKey: "updated_at",
				KeyProperties: []string{"id"}, Excluded: []string{"Card", "scan"},
			}}, streams)
			assertChoices(t, streams[0], map[string]spec.Choice{
				"id": spec.Selected, "UPDATED_AT": spec.Selected, "card": spec.Deselected, "scan": spec.Deselected, "new": spec.Unlisted,
			})
			assertChoices(t, read(t, data, `{"include_new_columns": true}`)[0], map[string]spec.Choice{
				"Card": spec.Deselected, "new": spec.Implied,
			})
		})
	}
}

func TestCatalogWinsOverStreamsWhichWinOverDefaults(t *testing.T) {
	streams := read(t, catalogOf(`a x "replication-method": "FULL_TABLE", "replication-key": "k"`, "a y", "b z"), `{
		"default_replication_method": "LOG_BASED", "stream_name_format": "{table}", "lookback_seconds": 5, "initial_copy": true,
		"streams": {
			"y": {"initial_copy": false, "lookback_seconds": 0},
			"a-*": {"replication_method": "INCREMENTAL", "replication_key": "at", "lookback_seconds": 7, "on_truncate": "warn"},
			"*": {"on_truncate": "fail"}}}`)
	assertEqual(t, []spec.Stream{
		{Name: "x", ID: "a-x", Table: table.Name{Database: "a", Table: "x"}, Method: spec.FullTable, ReplicationKey: "k",
			Lookback: 7 * time.Second, InitialCopy: true, OnTruncate: spec.Warn},
		{Name: "y", ID: "a-y", Table: table.Name{Database: "a", Table: "y"}, Method: spec.Incremental, ReplicationKey: "at",
			OnTruncate: spec.Warn},
		{Name: "z", ID: "b-z", Table: table.Name{Database: "b", Table: "z"}, Method: spec.LogBased, MethodInherited: true,
			Lookback: 5 * time.Second, InitialCopy: true, OnTruncate: spec.Fail},
	}, streams)
	assertChoices(t, streams[0], map[string]spec.Choice{"any": spec.Implied})
}

func TestOptionsOfUnselectedOrVanishedStreamsAreHarmless(t *testing.T) {
	catalog := catalogOf("shop orders", `shop order "selected": false`)
	streams := read(t, catalog, `{"streams": {"shop-order": {"where": "a"}, "shop-vanished": {"where": "b"},
		"shop-orders2": {"where": "c"}, "shop-orders_*": {"where": "d"}}}`)
	if len(streams) != 1 || streams[0].Where != "" {
		t.Errorf("got %+v", streams)
	}
}

func TestBadCatalogs(t *testing.T) {
	for _, c := range []struct {
		catalog      []byte
		config, want string
	}{
		{[]byte(`[]`), `{}`, `not an object with a "streams" array`},
		{[]byte(`{"bookmarks": {}}`), `{}`, `not an object with a "streams" array`},
		{[]byte(`{"streams": [{}, 3]}`), `{}`, "stream number 2: the entry must be an object"},
		{[]byte(`{"streams": [{"selected": true}]}`), `{}`, "stream number 1: table_name or the metadata's database-name is missing"},
		{catalogOf(`a b "selected": "maybe"`), `{}`, `stream "a-b": metadata.selected must be true or false`},
		{catalogOf(`a b "replication-key": ["id"]`), `{}`, `stream "a-b": metadata.replication-key must be a string`},
		{catalogOf(`a b "replication-method": "CDC"`), `{}`, `stream "a-b": "CDC" is not a replication method; use FULL_TABLE`},
		{catalogOf(`a b "is-view": false}}, {"breadcrumb": ["card"], "metadata": {"selected": false`), `{}`, `the breadcrumb ["card"] names nothing`},
		{catalogOf("a b", "a b"), `{}`, "`a`.`b` is selected twice"},
		{catalogOf("a-b c", "a b-c"), `{}`, "`a-b`.`c` and `a`.`b-c` would both be the stream \"a-b-c\""},
		{catalogOf("a t", "b t"), `{"stream_name_format": "{table}"}`, "`a`.`t` and `b`.`t`"},
		{catalogOf("shop orders"), `{"streams": {"shop-odrers": {"where": "a"}}}`, `did you mean "shop-orders"?`},
		{catalogOf("shop orders"), `{"streams": {"orders": {"where": "a"}}}`, `did you mean "shop-orders"?`},
	} {
		_, err := Read(c.catalog, rulesOf(t, c.config))
		assertRefused(t, err, c.want)
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		glob, name string
		want       bool
	}{
		{"shop-*", "shop-a/b", true}, {"shop-?", "shop-é", true}, {"t[!0-4]", "t5", true}, {"t[!0-4]", "t3", false},
		{"a[1]", "a[1]", true}, {"a[", "a", false}, {"shop", "shop-a", false}, {"Shop-*", "shop-a", false},
	} {
		if got := Match(c.glob, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.glob, c.name, got)
		}
	}
}

func assertLogs(t *testing.T, phrase string, action func()) {
	t.Helper()
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	action()
	if got := strings.ReplaceAll(log.String(), `\"`, `"`); !strings.Contains(got, phrase) {
		t.Errorf("the log lacks %q:\n%s", phrase, got)
	}
}

func TestWhatACatalogLosesIsLogged(t *testing.T) {
	const column = `a b "is-view": false}}, {"breadcrumb": ["properties", "card"], "metadata": {`
	for stream, want := range map[string]string{
		`a b "replication-methd": "LOG_BASED"`: `"replication-methd" is ignored; did you mean "replication-method"?`,
		column + `"selectd": false`:            `stream "a-b": the metadata key "selectd" is ignored; did you mean "selected"?`,
		column + `"inclusion": "unsupported"`:  `marks ["card"] as unsupported`,
		`a orders "selected": false`:           `"a-orders" under streams has no effect`,
	} {
		assertLogs(t, want, func() { read(t, catalogOf(stream), `{"streams": {"a-orders": {"where": "x"}}}`) })
	}
}
