//go:build linux

// Package bench times the tap beside mysqldump and its rivals, and prints the tables of docs/performance.md.
// Run it with `make bench` on a machine that is doing nothing else.
package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tap-mysql/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// rounds is how often a quick program is timed. Its median counts.
const rounds = 5

// command gives a fresh process for each run.
type command func() *exec.Cmd

type timing struct {
	seconds, cpuSeconds float64
	peakMB              int64
}

// output is what a program printed.
type output struct {
	rows, stateBytes int
	// state is the value of the last STATE message.
	state []byte
}

// timeOnce runs a command. With no stdout its output is discarded.
func timeOnce(b *testing.B, cmd *exec.Cmd, stdout io.Writer) timing {
	b.Helper()
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	// A child's peak starts at its parent's, which an earlier benchmark may have raised. A 5 here resets that.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Log("peaks of memory may read too high:", err)
	}
	began := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd.Path, err, stderr.Bytes()[max(stderr.Len()-2000, 0):])
	}
	took := timing{seconds: time.Since(began).Seconds(), cpuSeconds: (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		took.peakMB = usage.Maxrss >> 10
	}
	return took
}

// timeInTurn runs the commands one after another in each round, so that they meet the same machine. It gives
// each one's median time and largest memory.
func timeInTurn(b *testing.B, rounds int, commands ...command) []timing {
	b.Helper()
	runs := make([][]timing, len(commands))
	for range rounds {
		for i, c := range commands {
			runs[i] = append(runs[i], timeOnce(b, c(), nil))
		}
	}
	medians := make([]timing, len(commands))
	for i, all := range runs {
		slices.SortFunc(all, func(x, y timing) int { return cmp.Compare(x.seconds, y.seconds) })
		medians[i] = all[rounds/2]
		medians[i].peakMB = slices.MaxFunc(all, func(x, y timing) int { return cmp.Compare(x.peakMB, y.peakMB) }).peakMB
	}
	return medians
}

// expectRows runs a command through a pipe, and fails unless it prints that many rows.
func expectRows(b *testing.B, c command, rows int) (timing, output) {
	b.Helper()
	reader, writer := io.Pipe()
	read := make(chan output)
	go func() { read <- readOutput(reader) }()
	took := timeOnce(b, c(), writer)
	_ = writer.Close()
	printed := <-read
	if printed.rows != rows {
		b.Fatalf("%s printed %d rows, not %d", c().Path, printed.rows, rows)
	}
	return took, printed
}

func readOutput(from io.Reader) (printed output) {
	lines := bufio.NewReaderSize(from, 8<<20)
	for {
		line, err := lines.ReadSlice('\n')
		switch head := line[:min(len(line), 20)]; {
		case bytes.Contains(head, []byte(`"RECORD"`)), bytes.HasPrefix(head, []byte(`{"before"`)):
			printed.rows++
		case bytes.Contains(head, []byte(`"STATE"`)):
			printed.state, printed.stateBytes = bytes.Clone(line), printed.stateBytes+len(line)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			_, value, _ := bytes.Cut(printed.state, []byte(`"value":`))
			printed.state = bytes.TrimSuffix(bytes.TrimSpace(value), []byte("}"))
			return printed
		}
	}
}

// heading starts a Markdown table.
func heading(title string, columns ...string) {
	fmt.Printf("\n%s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func row(name string, took timing, more ...string) {
	cells := append([]string{name, fmt.Sprintf("%.2f", took.seconds), fmt.Sprintf("%.2f", took.cpuSeconds), fmt.Sprint(took.peakMB)}, more...)
	fmt.Printf("| %s |\n", strings.Join(cells, " | "))
}

func timedColumns(more ...string) []string {
	return append([]string{"", "Seconds", "CPU seconds", "Peak MB"}, more...)
}

func ratio(of, to timing) string { return fmt.Sprintf("%.2f", of.seconds/to.seconds) }
