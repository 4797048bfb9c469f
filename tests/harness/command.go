package harness

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
)

// patience bounds every wait. It is long because it only matters when something is broken.
const patience = 3 * time.Minute

// Result is what a finished program left behind.
type Result struct {
	// ExitCode is -1 when a signal ended the program.
	ExitCode int
	Stdout   []byte
	Stderr   string

	t testing.TB
}

// Tap runs the tap with exactly these arguments. Pipeline.Command adds a pipeline's files.
func Tap(t testing.TB, stdin []byte, args ...string) Result {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Stdin = bytes.NewReader(stdin)
	result := Execute(t, cmd)
	result.assertNoCrash()
	return result
}

// Execute runs any program to its end.
func Execute(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second // A killed program's children may hold its pipes open.
	process, err := testserver.Spawn(cmd)
	check(t, err)
	select {
	case <-process.Exited():
	case <-time.After(patience):
		process.Kill()
		t.Fatalf("%s did not finish; stderr:\n%s", cmd, tail(stderr.String()))
	}
	return Result{ExitCode: cmd.ProcessState.ExitCode(), Stdout: stdout.Bytes(), Stderr: stderr.String(), t: t}
}

// LastLine returns the last line of stderr, which is the one that Meltano quotes.
func (r Result) LastLine() string {
	text := strings.TrimRight(r.Stderr, "\n")
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// AssertSucceeded stops the test unless the exit code is 0.
func (r Result) AssertSucceeded() {
	r.t.Helper()
	if r.ExitCode != 0 {
		r.t.Fatalf("exit code %d; stderr:\n%s", r.ExitCode, tail(r.Stderr))
	}
}

// AssertFailed checks the exit code, and that the last line of stderr holds each phrase.
func (r Result) AssertFailed(exitCode int, phrases ...string) {
	r.t.Helper()
	if r.ExitCode != exitCode {
		r.t.Fatalf("exit code %d, want %d; stderr:\n%s", r.ExitCode, exitCode, tail(r.Stderr))
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.LastLine(), phrase) {
			r.t.Errorf("the last line lacks %q: %s", phrase, r.LastLine())
		}
	}
}

// AssertLogged checks that stderr holds each phrase.
func (r Result) AssertLogged(phrases ...string) {
	r.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(r.Stderr, phrase) {
			r.t.Errorf("stderr lacks %q:\n%s", phrase, tail(r.Stderr))
		}
	}
}

func (r Result) assertNoCrash() {
	r.t.Helper()
	for _, sign := range []string{"\ngoroutine ", "WARNING: DATA RACE"} {
		if strings.Contains(r.Stderr, sign) {
			r.t.Fatalf("the tap crashed:\n%.20000s", r.Stderr)
		}
	}
}

// WriteFile puts content in a new temporary file and returns its path. Bytes and strings are
// written as they are, and anything else as JSON.
func WriteFile(t testing.TB, name string, content any) string {
	t.Helper()
	var data []byte
	switch content := content.(type) {
	case []byte:
		data = content
	case string:
		data = []byte(content)
	default:
		data = encode(t, content)
	}
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func encode(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	check(t, err)
	return data
}

func tail(log string) string { return log[max(0, len(log)-8000):] }
