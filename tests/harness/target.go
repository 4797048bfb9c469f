package harness

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/oracle"
)

// TargetSchema is the schema into which the database targets load.
const TargetSchema = "loaded"

// Target is a real Singer target from PyPI.
type Target struct {
	// Config may be changed between loads.
	Config map[string]any

	t       testing.TB
	program string
	dir     string
}

func newTarget(t testing.TB, tool, program string) *Target {
	t.Helper()
	return &Target{t: t, program: filepath.Join(testserver.Tool(t, tool), program), dir: t.TempDir()}
}

// TargetJSONL returns target-jsonl, which appends each stream to STREAM.jsonl in Dir.
func TargetJSONL(t testing.TB) *Target {
	t.Helper()
	target := newTarget(t, "target-jsonl", "target-jsonl")
	target.Config = map[string]any{"destination_path": target.dir, "do_timestamp_file": false}
	return target
}

// TargetPostgres returns meltanolabs-target-postgres.
func TargetPostgres(t testing.TB, pg *testserver.Postgres) *Target {
	t.Helper()
	target := newTarget(t, "target-postgres", "target-postgres")
	target.Config = map[string]any{
		"host": pg.Host, "port": pg.Port, "user": pg.User, "password": pg.Password,
		"database": pg.Database, "default_target_schema": TargetSchema,
	}
	return target
}

// PipelinewisePostgres returns pipelinewise-target-postgres.
func PipelinewisePostgres(t testing.TB, pg *testserver.Postgres) *Target {
	t.Helper()
	target := newTarget(t, "pipelinewise-target-postgres", "target-postgres")
	target.Config = map[string]any{
		"host": pg.Host, "port": pg.Port, "user": pg.User, "password": pg.Password,
		"dbname": pg.Database, "default_target_schema": TargetSchema,
	}
	return target
}

// TargetDuckDB returns target-duckdb, writing to the file that Config["filepath"] names.
func TargetDuckDB(t testing.TB) *Target {
	t.Helper()
	target := newTarget(t, "target-duckdb", "target-duckdb")
	target.Config = map[string]any{
		"filepath": filepath.Join(target.dir, "warehouse.duckdb"), "default_target_schema": TargetSchema,
	}
	return target
}

// Dir returns the target's working directory.
func (target *Target) Dir() string { return target.dir }

// Load feeds the target a run's Stdout, expects success, and returns the last state that it
// printed, or nil.
func (target *Target) Load(messages []byte) State {
	target.t.Helper()
	result := target.TryLoad(messages)
	result.AssertSucceeded()
	var state State
	for line := range bytes.Lines(result.Stdout) {
		state = ParseState(target.t, line)
	}
	return state
}

// TryLoad feeds the target, whatever its exit code.
func (target *Target) TryLoad(messages []byte) Result {
	target.t.Helper()
	cmd := exec.Command(target.program, "--config", WriteFile(target.t, "target.json", target.Config))
	cmd.Dir, cmd.Stdin = target.dir, bytes.NewReader(messages)
	return Execute(target.t, cmd)
}

// JSONLRecords returns all that target-jsonl has written for a stream, oldest first.
func (target *Target) JSONLRecords(stream string) []oracle.Record {
	target.t.Helper()
	data, err := os.ReadFile(filepath.Join(target.dir, stream+".jsonl"))
	check(target.t, err)
	var records []oracle.Record
	for line := range bytes.Lines(data) {
		var record oracle.Record
		check(target.t, oracle.Decode(line, &record))
		records = append(records, record)
	}
	return records
}
