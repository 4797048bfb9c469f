package tests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// TestMemoryIsBounded sends more than the limit allows the tap to hold. TAP_FULL_SIZE=1 runs the sizes that
// docs/testing.md quotes.
func TestMemoryIsBounded(t *testing.T) {
	t.Parallel()
	rows, rowsLimit, blobs, blobsLimit := 500_000, 128<<20, 14, 256<<20
	if os.Getenv("TAP_FULL_SIZE") != "" {
		rows, rowsLimit, blobs = 5_000_000, 256<<20, 50
	}
	server := testserver.Start(t, testserver.MariaDB)
	for _, c := range []struct {
		name, value  string
		count, limit int
	}{
		{"small rows", "REPEAT(MD5(seq), 8)", rows, rowsLimit},
		{"blobs of 10 MB", "REPEAT(UNHEX(MD5(seq)), 655360)", blobs, blobsLimit},
	} {
		p := harness.New(t, server)
		p.Exec("CREATE TABLE t (id INT PRIMARY KEY, body LONGBLOB)")
		p.SetMethod(logBased)
		p.Run()
		p.Exec("INSERT INTO t SELECT seq, %s FROM seq_1_to_%d", c.value, c.count)
		for path, state := range map[string]harness.State{"one transaction": p.State, "a copy": {}} {
			peak := peakMemory(t, p, state, c.count)
			if t.Logf("%d %s in %s: %d MB", c.count, c.name, path, peak>>20); peak > c.limit {
				t.Errorf("that is over %d MB", c.limit>>20)
			}
		}
		p.Exec("DROP TABLE t")
		server.ResetLog(t)
	}
}

// peakMemory follows the log until so many records have come, and gives the tap's largest resident size.
func peakMemory(t *testing.T, p *harness.Pipeline, state harness.State, records int) int {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(harness.Binary(t), "--follow",
		"--config", harness.WriteFile(t, "config.json", p.Settings()), "--state", harness.WriteFile(t, "state.json", state))
	stdout, tapEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	cmd.Stdout, cmd.Stderr = tapEnd, &stderr
	process, err := testserver.Spawn(cmd)
	if _ = tapEnd.Close(); err != nil {
		t.Fatal(err)
	}
	defer process.Kill()
	lines := bufio.NewReaderSize(stdout, 1<<20)
	for records > 0 && err == nil {
		var line []byte
		line, err = lines.ReadSlice('\n')
		isRecord := bytes.HasPrefix(line, []byte(`{"type":"RECORD"`))
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if isRecord && err == nil {
			records--
		}
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int
	if _, err := fmt.Sscan(line, &kilobytes); err != nil || records > 0 {
		process.Kill()
		t.Fatalf("%d records are missing (%v):\n%s", records, err, &stderr)
	}
	return kilobytes << 10
}
