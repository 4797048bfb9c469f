package tests

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// killOnce stands before the target. The first of its runs loads some lines, and then kills the tap that started it.
const killOnce = `echo $PPID >>taps
if mkdir killed 2>/dev/null; then
  head -n 2000 | "$@"
  kill -KILL $PPID
  exit 1
fi
exec "$@"
`

func TestDagsterRunsThePartsAndRetriesOneThatIsKilled(t *testing.T) {
	if os.Getenv("TAP_DAGSTER") == "" {
		t.Skip("it installs Dagster; set TAP_DAGSTER=1")
	}
	t.Parallel()
	c, pg := newSplitChaos(t, testserver.MySQL84, 1), testserver.SharedPostgres(t)
	c.pad()
	c.Config["target"] = "target-pg"
	target := harness.TargetPG(t, pg)
	folder := filepath.Dir(harness.WriteFile(t, "config.json", c.Settings()))

	job := exec.CommandContext(t.Context(), filepath.Join(testserver.Tool(t, "dagster"), "dagster"), "job", "execute", "-f", filepath.Join(harness.Root(t), "demo", "split_job.py"))
	job.Dir, job.Env = folder, append(os.Environ(),
		"PATH="+filepath.Dir(harness.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"), "PARTS=3", "PYTHONDONTWRITEBYTECODE=1",
		"TARGET=sh "+harness.WriteFile(t, "kill-once", killOnce)+" "+strings.Join(target.Cmd().Args, " "),
		"DAGSTER_HOME="+filepath.Dir(harness.WriteFile(t, "dagster.yaml", "telemetry:\n  enabled: false\n")), "DAGSTER_DISABLE_TELEMETRY=1")
	stop := startWriters(t, c.Pipeline, 1)
	log, err := job.CombinedOutput()
	if stop(); err != nil || !bytes.Contains(log, []byte("STEP_UP_FOR_RETRY")) {
		t.Fatalf("want a job that succeeds after a retry; got %v:\n%s", err, log[max(len(log)-8000, 0):])
	}

	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if taps := strings.Fields(string(read("taps"))); len(taps) != 5 {
		t.Errorf("the taps were %v, want three parts, one retry and the run after the merge", taps)
	}
	c.State = harness.ParseState(t, read("state.json"))
	for _, table := range c.tables {
		if b := c.Bookmark(table); b == nil || b["copy_ranges"] != nil {
			t.Errorf("the job left %s with %v", table, b)
		}
	}
	c.RunInto(target)
	c.AssertLoaded(pg, c.tables...)
}
