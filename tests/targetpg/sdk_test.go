package targetpg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
)

// sdkCase is what one of the Singer SDK's message files must lead to. A file that has none must only load.
type sdkCase struct {
	// after names a file that is loaded first.
	after, failure, query, want string
}

var sdkCases = map[string]sdkCase{
	"array_data":               {query: "SELECT fruits FROM loaded.test_array_data WHERE id = 2", want: `["banana", "apple"]`},
	"camelcase":                {query: `SELECT "clientName" FROM loaded."TestCamelcase" WHERE "Id" = '2'`, want: "Gitter iOS App"},
	"camelcase_complex_schema": {query: `SELECT count("CreatedDate") FROM loaded."ForecastingTypeToCategory"`, want: "0"},
	"duplicate_records":        {query: "SELECT count(*), sum(metric) FROM loaded.test_duplicate_records", want: "2|120"},
	"encoded_string_data": {
		query: "SELECT string_agg(info, ' ' ORDER BY id) FROM loaded.test_strings WHERE id IN (3, 8, 10, 11)",
		want:  "简单的字串 ā Double quoting: \\u0000 \\u0041 \\u0001 Control Characters in string: \uFFFD A \x01",
	},
	"invalid_schema":              {failure: "has no properties"},
	"multiple_state_messages":     {query: "SELECT count(*) FROM loaded.test_multiple_state_messages_a", want: "6"},
	"no_primary_keys":             {query: "SELECT count(*) FROM loaded.test_no_pk", want: "3"},
	"no_primary_keys_append":      {after: "no_primary_keys", query: "SELECT count(*) FROM loaded.test_no_pk", want: "8"},
	"optional_attributes":         {query: "SELECT count(*), count(optional) FROM loaded.test_optional_attributes", want: "4|2"},
	"pk_updates":                  {query: "SELECT count(*) FROM loaded.example_stream", want: "2"},
	"record_before_schema":        {failure: "before the stream's SCHEMA"},
	"record_missing_fields":       {query: "SELECT count(*), count(optional) FROM loaded.record_missing_fields", want: "2|1"},
	"record_missing_key_property": {failure: "no value for the key property id"},
	"schema_no_properties":        {query: "SELECT sum((object_store->'metric')::int) FROM loaded.test_object_schema_no_properties", want: "3"},
	"schema_updates":              {query: "SELECT count(a1), count(a3), count(a5), sum(a6) FROM loaded.test_schema_updates", want: "6|5|4|1326"},
	"special_chars_in_attributes": {query: `SELECT d->>'agent:type' FROM loaded."test:SpecialChars!in?attributes"`, want: "desktop"},
	"user_location_upsert_data":   {after: "user_location_data", query: "SELECT name FROM loaded.test_users WHERE id = 1", want: "Johny"},
}

func TestStandardMessageFilesOfTheSingerSDK(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(testserver.Tool(t, "target-postgres"), "../lib/python*/site-packages/singer_sdk/testing/target_test_streams/*.singer"))
	if must(t, err); len(paths) < len(sdkCases) {
		t.Fatalf("the SDK has only %q", paths)
	}
	w := newWarehouse(t)
	w.Config["sanitize_null_text_characters"] = true
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".singer")
		read := func(name string) string {
			messages, err := os.ReadFile(filepath.Join(filepath.Dir(path), name+".singer"))
			must(t, err)
			return string(messages)
		}
		t.Log(name)
		w.exec("DROP SCHEMA IF EXISTS loaded CASCADE")
		c := sdkCases[name]
		if c.after != "" {
			w.load(read(c.after))
		}
		if c.failure != "" {
			w.try(read(name)).AssertFailed(1, c.failure)
		} else if w.load(read(name)); c.query != "" {
			w.assert(c.query, c.want)
		}
	}
}
