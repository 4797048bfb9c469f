package tap

import (
	"encoding/json"
	"strings"
	"testing"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/settings"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/streams"
)

func TestEveryTargetHasAProfileWithValidDefaults(t *testing.T) {
	var schema struct {
		Properties struct{ Target struct{ Enum []string } }
	}
	if err := json.Unmarshal(settings.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, p := range profile.All() {
		_, _, run := load(t, `"target": "`+strings.ToUpper(p.Name)+`"`)
		names = append(names, run.Target.Name)
		if run.Batch != nil {
			t.Errorf("%s turned batching on", p.Name)
		}
	}
	assertEqual(t, schema.Properties.Target.Enum, names)
}

func TestASettingWinsOverTheTargetsDefault(t *testing.T) {
	_, _, run := load(t, `"target": "target-duckdb", "decimal_as_string": false, "activate_version": null`)
	assertEqual(t, spec.Values{Tinyint1AsBoolean: true, DateAsDatetime: true, JSONAsString: true}, run.Values)
	assertEqual(t, false, run.ActivateVersion)

	const snowflake = `"target": "meltanolabs-target-snowflake", "batch_config": `
	_, _, run = load(t, snowflake+`{"storage": {"root": "."}}`)
	assertEqual(t, 100000, run.Batch.Rows)
	_, _, run = load(t, snowflake+`{"batch_size": 7}`)
	assertEqual(t, 7, run.Batch.Rows)
}

func TestBatchIsRefusedForALoaderThatTakesNone(t *testing.T) {
	_, err := Open(Inputs{Configs: configFiles(t, `"target": "target-jsonl", "batch_config": {"batch_size": 7}`)})
	if err == nil || !strings.Contains(err.Error(), "target-jsonl cannot load BATCH messages; remove batch_config") {
		t.Errorf("got %v", err)
	}
}

func TestCautions(t *testing.T) {
	const format, apart = "stream_name_format", "separate jobs"
	for _, c := range []struct {
		config, tables string
		isSynced       bool
		want           string
	}{
		{`"target": "meltanolabs-target-postgres"`, "a.users b.users c.users", true, "(and so for 1 more stream)"},
		{`"target": "meltanolabs-target-postgres"`, "a.users b.Users", false, ""},
		{`"target": "meltanolabs-target-postgres"`, "a.order-items b.order-items", false, apart},
		{`"target": "sdk"`, "a.users b.Users", false, format},
		{`"target": "sdk"`, "a.users b.users", true, ""},
		{`"target": "sdk"`, "a.users a.Users", true, apart},
		{`"target": "target-pg"`, "a.users b.users", false, ""},
		{`"target": "target-jsonl"`, "a.users b.users", false, ""},
		{`"target": "target-bigquery"`, "a.b_c a_b.c", true, apart},
		{``, "a.users b.users", true, "or set target"},
		{`"target": "target-clickhouse", "activate_version": true`, "a.t", false, "take activate_version out"},
		{`"follow": true`, "a.t", false, "tap-mysql run --follow"},
		{`"follow": true, "target": "meltanolabs-target-snowflake"`, "a.t", false, "tap-mysql run --follow"},
		{`"follow": true, "target": "target-duckdb"`, "a.t", false, ""},
	} {
		var job streams.Job
		_, _, job.Run = load(t, c.config)
		job.State, _ = bookmarks.Parse(nil)
		for _, name := range strings.Fields(c.tables) {
			database, own, _ := strings.Cut(name, ".")
			job.Streams = append(job.Streams, spec.Stream{Name: database + "-" + own, Table: table.Name{Database: database, Table: own}})
			if c.isSynced {
				job.State.Put(database+"-"+own, &bookmarks.Bookmark{})
			}
		}
		if got := strings.Join(cautions(&job), "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
