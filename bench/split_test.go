//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mysql/tests/harness"
)

// slowLoader takes messages as a loader does that waits for its warehouse after each batch.
type slowLoader struct {
	output
	partial []byte
}

const batchRows, batchWait = 1000, 50 * time.Millisecond

func (l *slowLoader) Write(data []byte) (int, error) {
	l.partial = append(l.partial, data...)
	lines := l.partial
	whole := bytes.LastIndexByte(lines, '\n') + 1
	for line := range bytes.Lines(lines[:whole]) {
		if bytes.HasPrefix(line, []byte(`{"type":"STATE"`)) {
			l.state = bytes.Clone(line)
		} else if bytes.HasPrefix(line, []byte(`{"type":"RECORD"`)) {
			if l.rows++; l.rows%batchRows == 0 {
				time.Sleep(batchWait)
			}
		}
	}
	l.partial = append(l.partial[:0], lines[whole:]...)
	return len(data), nil
}

// BenchmarkSplit times a first load as one run, and as four parts with the split, the merge and the run after it.
func BenchmarkSplit(b *testing.B) {
	const parts = 4
	s := newSource(b)
	s.fill(million)
	tap := func(out io.Writer, state []byte, args ...string) func() error {
		cmd := s.tap("orders", logBased, state, nil)()
		cmd.Args, cmd.Stdout = append(cmd.Args, args...), out
		return cmd.Run
	}
	loaded := func(began time.Time, loaders ...slowLoader) (seconds float64) {
		seconds, rows := time.Since(began).Seconds(), 0
		for _, l := range loaders {
			rows += l.rows
		}
		if rows != million {
			b.Fatalf("%d rows were loaded", rows)
		}
		return seconds
	}

	var alone slowLoader
	whole := tap(&alone, nil)
	began := time.Now()
	s.check(whole())
	one := loaded(began, alone)

	folder, loaders := b.TempDir(), make([]slowLoader, parts+1)
	began = time.Now()
	s.check(tap(nil, nil, "state", "split", "--parts", fmt.Sprint(parts), "--out", folder)())
	splitting := time.Since(began).Seconds()
	var runs errgroup.Group
	for i := range parts {
		state, err := os.ReadFile(filepath.Join(folder, fmt.Sprint(i+1, ".json")))
		s.check(err)
		runs.Go(tap(&loaders[i], state))
	}
	s.check(runs.Wait())
	merge := []string{"state", "merge"}
	for _, l := range loaders[:parts] {
		merge = append(merge, harness.WriteFile(b, "part.json", l.state))
	}
	merged, err := exec.Command(harness.Binary(b), merge...).Output()
	s.check(err)
	s.check(tap(&loaders[parts], merged)())
	four := loaded(began, loaders...)

	heading(fmt.Sprintf("One million orders, into loaders that wait %v after every %d rows", batchWait, batchRows), "", "Seconds", "Times as fast")
	fmt.Printf("| One run | %.2f | |\n| Four parts, of which the split took %.2f | %.2f | %.2f |\n", one, splitting, four, one/four)
}
