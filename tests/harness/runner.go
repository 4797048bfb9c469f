package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tap-mysql/internal/testserver"
)

// Runner is `tap-mysql run` with the pipeline's settings. The state is in a file, and the pipeline's own State follows that
// whenever a run has ended.
type Runner struct {
	// Command is the target's. StatePath need not exist.
	Command   []string
	StatePath string

	pipeline *Pipeline
}

// Runner returns one for a target's command, such as Target.Cmd().Args.
func (p *Pipeline) Runner(command ...string) *Runner {
	return &Runner{Command: command, StatePath: filepath.Join(p.t.TempDir(), "state.json"), pipeline: p}
}

// Running is a run in the background. It is killed when the test ends.
type Running struct {
	*testserver.Process
	runner  *Runner
	cmd     *exec.Cmd
	logPath string
}

// Start begins a run.
func (r *Runner) Start(args ...string) *Running {
	p := r.pipeline
	p.t.Helper()
	log, err := os.Create(filepath.Join(p.t.TempDir(), "stderr"))
	check(p.t, err)
	defer log.Close()
	// Of two --state flags, the later one counts.
	cmd := p.command(slices.Concat([]string{"run", "--state", r.StatePath}, args, []string{"--"}, r.Command))
	cmd.Stderr = log
	child, err := testserver.Spawn(cmd)
	check(p.t, err)
	p.t.Cleanup(child.Kill)
	return &Running{child, r, cmd, log.Name()}
}

// Run runs once and stops the test unless that succeeds.
func (r *Runner) Run(args ...string) Result {
	r.pipeline.t.Helper()
	result := r.Start(args...).Wait()
	result.AssertSucceeded()
	return result
}

// State reads the file, and gives nil if there is none. It stops the test if that is not whole.
func (r *Runner) State() State {
	t := r.pipeline.t
	t.Helper()
	data, err := os.ReadFile(r.StatePath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	check(t, err)
	return ParseState(t, data)
}

// Save puts a state into the file, as a person would. Nil removes it.
func (r *Runner) Save(state State) {
	t := r.pipeline.t
	t.Helper()
	if state == nil {
		check(t, os.RemoveAll(r.StatePath))
		return
	}
	check(t, os.Rename(WriteFile(t, "edited.json", state), r.StatePath))
}

// Stderr returns the log so far, the target's included.
func (r *Running) Stderr() string {
	log, err := os.ReadFile(r.logPath)
	check(r.runner.pipeline.t, err)
	return string(log)
}

// Ended reports whether the run has exited.
func (r *Running) Ended() bool {
	select {
	case <-r.Exited():
		return true
	default:
		return false
	}
}

// Await polls until a condition holds, and stops the test if the run ends first.
func (r *Running) Await(what string, holds func() bool) {
	t := r.runner.pipeline.t
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		over := r.Ended() || time.Now().After(deadline)
		if holds() {
			return
		}
		if over {
			t.Fatalf("%s never came; stderr:\n%s", what, tail(r.Stderr()))
		}
	}
}

// AwaitLog waits until stderr holds a phrase.
func (r *Running) AwaitLog(phrase string) {
	r.runner.pipeline.t.Helper()
	r.Await(phrase, func() bool { return strings.Contains(r.Stderr(), phrase) })
}

// SignalTarget signals the run's child, and reports whether it has one. It needs Linux.
func (r *Running) SignalTarget(signal os.Signal) bool {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", r.cmd.Process.Pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list) // The thread may have ended.
		if pid, err := strconv.Atoi(strings.TrimSpace(string(children))); err == nil {
			child, err := os.FindProcess(pid)
			return err == nil && child.Signal(signal) == nil
		}
	}
	return false
}

// Wait waits for the run to end, whatever its exit code.
func (r *Running) Wait() Result {
	p := r.runner.pipeline
	p.t.Helper()
	select {
	case <-r.Exited():
	case <-time.After(patience):
		p.t.Fatalf("the run does not exit; stderr:\n%s", tail(r.Stderr()))
	}
	result := Result{ExitCode: r.cmd.ProcessState.ExitCode(), Stderr: r.Stderr(), t: p.t}
	p.assertClean(result)
	p.State, p.lastLog = r.runner.State(), result.Stderr
	return result
}
