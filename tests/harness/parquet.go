package harness

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/oracle"
)

// Rows is what DuckDB or pyarrow has read, with each value spelt as a record has it.
type Rows struct {
	// Types gives the reader's name for each column's type.
	Types   map[string]string
	Records []oracle.Record
	Error   string
}

// reader is one Python process for all tests. It ends with its input.
var reader struct {
	mu      sync.Mutex
	in      io.Writer
	answers *bufio.Reader
}

func read(t testing.TB, request map[string]string) (rows Rows, err error) {
	t.Helper()
	python := filepath.Join(testserver.Tool(t, "parquet-readers"), "python")
	reader.mu.Lock()
	defer reader.mu.Unlock()
	if reader.in == nil {
		cmd := exec.Command(python, "-X", "utf8", filepath.Join(Root(t), "tests/harness/testdata/read_parquet.py"))
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			return rows, err
		}
		reader.in, reader.answers = in, bufio.NewReader(out)
	}
	if err := json.NewEncoder(reader.in).Encode(request); err != nil {
		return rows, err
	}
	answer, err := reader.answers.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(answer, &rows)
	}
	if rows.Error != "" {
		err = errors.New(rows.Error)
	}
	return rows, err
}

// DuckDB runs SQL in an empty database.
func DuckDB(t testing.TB, sql string) Rows {
	t.Helper()
	rows, err := TryDuckDB(t, sql)
	if err != nil {
		t.Fatalf("%v\n%.3000s", err, sql)
	}
	return rows
}

// TryDuckDB is DuckDB for SQL that may fail.
func TryDuckDB(t testing.TB, sql string) (Rows, error) {
	t.Helper()
	return read(t, map[string]string{"sql": sql})
}

// PyArrow reads one file.
func PyArrow(t testing.TB, path string) Rows {
	t.Helper()
	rows, err := read(t, map[string]string{"path": path})
	check(t, err)
	return rows
}

// ReadParquet lets the pipeline's destination load Parquet, as pyarrow reads it.
func (p *Pipeline) ReadParquet() {
	p.Destination.ReadParquet = func(path string) ([]oracle.Record, error) {
		rows, err := read(p.t, map[string]string{"path": path})
		return rows.Records, err
	}
}

// WithPyArrow gives the command of a target on the Singer SDK, which loads Parquet only if it can import pyarrow.
func (target *Target) WithPyArrow() []string {
	packages := filepath.Join(testserver.Tool(target.t, "parquet-readers"), "../lib/python3.11/site-packages")
	return append([]string{"env", "PYTHONPATH=" + packages}, target.Cmd().Args...)
}

// Differences compares the rows with a source.
func (r Rows) Differences(t testing.TB, source oracle.Source) []oracle.Difference {
	t.Helper()
	asInPostgres := map[string]string{"boolean": "boolean", "bool": "boolean", "json": "jsonb", "extension<arrow.json>": "jsonb"}
	columns, held := sourceColumns(t, source), make([][]string, len(r.Records))
	for i, c := range columns {
		kind, isHeld := r.Types[c.name]
		if !isHeld {
			return []oracle.Difference{{Kind: "missing", Key: "all", Detail: "there is no column " + c.name}}
		}
		columns[i].heldType = asInPostgres[strings.ToLower(kind)]
		for at, record := range r.Records {
			cell := record.Field(c.name)
			if c.dataType == "date" && len(cell) == len(`"2006-01-02"`) {
				cell = strings.TrimSuffix(cell, `"`) + `T00:00:00+00:00"`
			}
			held[at] = append(held[at], cell)
		}
	}
	return compareHeld(t, source, columns, held)
}

// AssertEquals stops the test unless the rows equal a source.
func (r Rows) AssertEquals(t testing.TB, source oracle.Source) {
	t.Helper()
	if differences := r.Differences(t, source); len(differences) > 0 {
		t.Fatalf("%s differs from its source in %d rows: %.4000s", source.Stream, len(differences), fmt.Sprint(differences[:min(10, len(differences))]))
	}
}

// Lake is `tap-mysql run --lake` into a folder.
type Lake struct {
	*Runner
	Folder string
}

// Lake returns one whose folder does not exist yet.
func (p *Pipeline) Lake() *Lake { return &Lake{p.Runner(), filepath.Join(p.t.TempDir(), "lake")} }

// Start begins a run.
func (l *Lake) Start(args ...string) *Running {
	l.pipeline.t.Helper()
	return l.Runner.Start(append([]string{"--lake", l.Folder}, args...)...)
}

// Run runs once and stops the test unless that succeeds.
func (l *Lake) Run() Result {
	l.pipeline.t.Helper()
	return l.Runner.Run("--lake", l.Folder)
}

// SQL gives a file of a stream's folder, such as current.sql.
func (l *Lake) SQL(folder, name string) string {
	l.pipeline.t.Helper()
	sql, err := os.ReadFile(filepath.Join(l.Folder, folder, name))
	check(l.pipeline.t, err)
	return string(sql)
}

// Current gives what DuckDB makes of a table's current.sql.
func (l *Lake) Current(table string) Rows {
	l.pipeline.t.Helper()
	return DuckDB(l.pipeline.t, l.SQL(l.pipeline.Stream(table), "current.sql"))
}

// AssertEqualsSource stops the test unless each table's current.sql gives its source.
func (l *Lake) AssertEqualsSource(tables ...string) {
	l.pipeline.t.Helper()
	for _, table := range tables {
		l.Current(table).AssertEquals(l.pipeline.t, l.pipeline.Source(table))
	}
}
