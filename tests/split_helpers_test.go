package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"tap-mysql/tests/harness"
)

// splitParts is a split of a pipeline's state. Each part's state follows its runs.
type splitParts struct {
	t      *testing.T
	p      *harness.Pipeline
	states []harness.State
	// made is what `state split` left behind.
	made harness.Result
}

func trySplit(t *testing.T, p *harness.Pipeline, parts int, flags ...string) (result harness.Result, folder string) {
	t.Helper()
	folder = filepath.Join(t.TempDir(), "parts")
	return p.Command(append([]string{"state", "split", "--parts", fmt.Sprint(parts), "--out", folder}, flags...)...), folder
}

func splitState(t *testing.T, p *harness.Pipeline, parts int, flags ...string) *splitParts {
	t.Helper()
	made, folder := trySplit(t, p, parts, flags...)
	made.AssertSucceeded()
	s := &splitParts{t: t, p: p, made: made}
	for number := 1; number <= parts; number++ {
		data, err := os.ReadFile(filepath.Join(folder, fmt.Sprint(number, ".json")))
		if err != nil {
			t.Fatal(err)
		}
		s.states = append(s.states, harness.ParseState(t, data))
	}
	return s
}

// as lets do use the pipeline with the state of a part, which counts from 1.
func (s *splitParts) as(number int, do func()) {
	s.p.State = s.states[number-1]
	do()
	s.states[number-1] = s.p.State
}

// run runs a part into the model, and checks that it sent nothing but rows.
func (s *splitParts) run(number int) (run *harness.Run) {
	s.t.Helper()
	s.as(number, func() { run = s.p.Run() })
	for _, m := range run.Messages {
		if m.Type == "ACTIVATE_VERSION" || m.Record.IsDelete() {
			s.t.Fatalf("part %d sent %+v", number, m)
		}
	}
	return run
}

// runAll gives how many rows of a table each part sent.
func (s *splitParts) runAll(table string) (counts []int) {
	s.t.Helper()
	for i := range s.states {
		counts = append(counts, s.run(i+1).Counts(table).Records)
	}
	return counts
}

// merge makes the merge of some parts, or else of all, the pipeline's state.
func (s *splitParts) merge(numbers ...int) harness.Result {
	s.t.Helper()
	states := s.states
	if numbers != nil {
		states = nil
		for _, number := range numbers {
			states = append(states, s.states[number-1])
		}
	}
	result := mergeStates(s.t, states...)
	result.AssertSucceeded()
	s.p.State = harness.ParseState(s.t, result.Stdout)
	return result
}

func mergeStates(t *testing.T, states ...harness.State) harness.Result {
	t.Helper()
	args := []string{"state", "merge"}
	for _, state := range states {
		args = append(args, harness.WriteFile(t, "part.json", state))
	}
	return harness.Tap(t, nil, args...)
}
