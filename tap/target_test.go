package tap

import (
	"encoding/json"
	"strings"
	"testing"

	"tap-mysql/internal/profile"
	"tap-mysql/internal/settings"
	"tap-mysql/internal/spec"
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
