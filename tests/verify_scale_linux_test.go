package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// TestVerifyAtScale spills to disk, and logs the times that docs/testing.md quotes. VERIFY_ROWS sets the size.
func TestVerifyAtScale(t *testing.T) {
	const step, memoryLimit = 100_000, 256 << 20
	rows, _ := strconv.Atoi(os.Getenv("VERIFY_ROWS"))
	rows = max(rows/step, 3) * step
	p, pg := harness.New(t, testserver.Shared(t, testserver.MariaDB)), testserver.StartPostgres(t)
	p.Exec("CREATE TABLE orders (id BIGINT PRIMARY KEY, customer INT, email VARCHAR(40), price DECIMAL(12,2), placed DATETIME, note TEXT)")
	pg.Exec(t, "CREATE UNLOGGED TABLE orders (id bigint, customer int, email text, price numeric, placed timestamp, note text)")
	const values = "seq, MOD(seq, 1000), CONCAT('user', seq, '@example.com'), seq * 0.01, TIMESTAMP '2024-01-01 00:00:00' + %s, NULLIF(REPEAT('n', MOD(seq, 30)), '')"
	for first := 1; first < rows; first += step {
		p.Exec("SET sql_log_bin = 0; INSERT INTO orders SELECT "+values+" FROM seq_%d_to_%d", "INTERVAL seq SECOND", first, first+step-1)
		pg.Exec(t, fmt.Sprintf("INSERT INTO orders SELECT "+values+" FROM generate_series(%d, %d) seq", "seq * INTERVAL '1 second'", first, first+step-1))
	}

	config, messages := harness.WriteFile(t, "config.json", p.Settings()), filepath.Join(t.TempDir(), "out.jsonl")
	measure := func(name, output string, args ...string) {
		out, err := os.Create(output)
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		var stderr strings.Builder
		cmd := exec.Command(harness.Binary(t), append(args, "--config", config)...)
		cmd.Stdout, cmd.Stderr = out, &stderr
		began := time.Now()
		if err := cmd.Run(); err != nil {
			t.Fatalf("%s: %v: %s", name, err, &stderr)
		}
		state := cmd.ProcessState
		peak := state.SysUsage().(*syscall.Rusage).Maxrss << 10
		t.Logf("%s, %d rows: %.1f s, %.1f s of CPU, %d MB", name, rows, time.Since(began).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peak>>20)
		// A child's peak starts from that of its parent, so it tells only when this test runs alone.
		if os.Getenv("VERIFY_ROWS") != "" && peak > memoryLimit {
			t.Errorf("%s took %d MB", name, peak>>20)
		}
	}
	measure("FULL_TABLE to a file", messages)
	for name, against := range map[string]string{"verify against the file": messages, "verify against PostgreSQL": pg.URL()} {
		report := filepath.Join(t.TempDir(), "report")
		measure(name, report, "verify", "--against", against)
		if text, _ := os.ReadFile(report); !strings.Contains(string(text), fmt.Sprintf(" %d ", rows)) {
			t.Errorf("%s did not compare %d rows:\n%s", name, rows, text)
		}
	}
}
