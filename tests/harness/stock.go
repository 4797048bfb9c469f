package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/oracle"
)

// StockSink is a target on the Singer SDK's stock SQL sink, over SQLite.
type StockSink struct {
	*Target
	python, file string
}

// NewStockSink returns one with an empty database. It runs on the SDK that meltanolabs-target-postgres has installed.
func NewStockSink(t testing.TB) *StockSink {
	t.Helper()
	dir := t.TempDir()
	s := &StockSink{python: filepath.Join(testserver.Tool(t, "target-postgres"), "python"), file: filepath.Join(dir, "warehouse.db")}
	s.Target = &Target{t: t, program: filepath.Join(dir, "stock-sink"), dir: dir, Config: map[string]any{
		"sqlalchemy_url": "sqlite:///" + s.file + "?timeout=120", "add_record_metadata": true,
	}}
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' '%s' \"$@\"\n", s.python, filepath.Join(Root(t), "tests/harness/testdata/stock_sink.py"))
	check(t, os.WriteFile(s.program, []byte(script), 0o700))
	return s
}

// Rows runs statements, and gives the last one's rows as JSON values. A table that does not exist has none.
func (s *StockSink) Rows(statements ...string) (rows [][]json.RawMessage) {
	s.t.Helper()
	const program = `
import json, sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=120, isolation_level=None)
try:
    rows = [db.execute(statement).fetchall() for statement in sys.argv[2:]][-1]
except sqlite3.OperationalError as error:
    if not (sys.argv[-1].startswith("SELECT") and "no such table" in str(error)):
        raise
    rows = []
print(json.dumps(rows, ensure_ascii=False))`
	result := Execute(s.t, exec.Command(s.python, append([]string{"-S", "-X", "utf8", "-c", program, s.file}, statements...)...))
	result.AssertSucceeded()
	check(s.t, json.Unmarshal(result.Stdout, &rows))
	return rows
}

// Differences compares the rows of a table that are not marked as deleted with a source.
func (s *StockSink) Differences(table string, source oracle.Source) []oracle.Difference {
	s.t.Helper()
	columns := sourceColumns(s.t, source)
	names := make([]string, len(columns))
	for i, c := range columns {
		// In brackets, a missing column is an error and not a string.
		names[i] = "[" + c.name + "]"
	}
	var held [][]string
	for _, row := range s.Rows(fmt.Sprintf("SELECT %s FROM [%s] WHERE _sdc_deleted_at IS NULL", strings.Join(names, ", "), cmp.Or(table, source.Table))) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = string(cell)
		}
		held = append(held, cells)
	}
	return compareHeld(s.t, source, columns, held)
}
