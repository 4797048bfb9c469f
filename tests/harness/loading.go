package harness

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
)

// Loading is a target that runs in the background, alone or behind a tap. It is killed when the test ends.
type Loading struct {
	// Input is the target's stdin, unless a tap has that.
	Input io.WriteCloser
	// Target and Tap take signals. Tap is nil if there is none.
	Target, Tap *testserver.Process

	t                 testing.TB
	dir               string
	targetCmd, tapCmd *exec.Cmd
}

// Start runs the target on what the test writes to Input.
func (target *Target) Start() *Loading {
	target.t.Helper()
	stdin, input, err := os.Pipe()
	check(target.t, err)
	defer stdin.Close()
	target.t.Cleanup(func() { _ = input.Close() })
	l := &Loading{Input: input, t: target.t, dir: target.t.TempDir(), targetCmd: target.Cmd()}
	states := l.create("states")
	defer states.Close()
	l.targetCmd.Stdin, l.targetCmd.Stdout = stdin, states
	l.Target = l.spawn(l.targetCmd, "target.log")
	return l
}

// StartInto pipes a sync straight into a target, past the oracle. The pipeline's State is left for the test to set.
func (p *Pipeline) StartInto(target *Target, args ...string) *Loading {
	p.t.Helper()
	l := target.Start()
	defer l.Input.Close()
	l.tapCmd = p.command(args)
	l.tapCmd.Stdout = l.Input
	l.Tap = l.spawn(l.tapCmd, "tap.log")
	return l
}

// RunInto syncs once into a target, expects both to succeed, and goes on from the state that the target printed.
func (p *Pipeline) RunInto(target *Target, args ...string) (tap Result) {
	p.t.Helper()
	l := p.StartInto(target, args...)
	l.Wait().AssertSucceeded()
	tap = l.WaitForTap()
	tap.AssertSucceeded()
	states := l.States()
	if len(states) == 0 {
		p.t.Fatal("the target printed no state")
	}
	p.State, p.lastLog = states[len(states)-1], tap.Stderr
	return tap
}

func (l *Loading) create(name string) *os.File {
	file, err := os.Create(filepath.Join(l.dir, name))
	check(l.t, err)
	return file
}

func (l *Loading) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(l.dir, name))
	check(l.t, err)
	return data
}

func (l *Loading) spawn(cmd *exec.Cmd, logName string) *testserver.Process {
	log := l.create(logName)
	defer log.Close()
	cmd.Stderr = log
	child, err := testserver.Spawn(cmd)
	check(l.t, err)
	l.t.Cleanup(child.Kill)
	return child
}

// Send writes to the target's input. A target that has ended takes nothing, which Wait then explains.
func (l *Loading) Send(messages ...string) {
	for _, message := range messages {
		_, _ = io.WriteString(l.Input, message)
	}
}

// States returns the states that the target has printed so far.
func (l *Loading) States() (states []State) {
	for line := range bytes.Lines(l.read("states")) {
		if bytes.HasSuffix(line, []byte("\n")) {
			states = append(states, ParseState(l.t, line))
		}
	}
	return states
}

// Await polls until a condition holds, and stops the test if the target ends first.
func (l *Loading) Await(what string, holds func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		over := l.Ended() || time.Now().After(deadline)
		if holds() {
			return
		}
		if over {
			l.t.Fatalf("%s never came; the target's stderr:\n%s", what, tail(l.Stderr()))
		}
	}
}

// Ended reports whether the target has exited.
func (l *Loading) Ended() bool {
	select {
	case <-l.Target.Exited():
		return true
	default:
		return false
	}
}

// Pid returns the target's process id.
func (l *Loading) Pid() int { return l.targetCmd.Process.Pid }

// Stderr returns the target's log so far.
func (l *Loading) Stderr() string { return string(l.read("target.log")) }

// Wait waits for the target to end. It does not close Input.
func (l *Loading) Wait() Result {
	l.t.Helper()
	result := l.wait(l.Target, l.targetCmd, "target.log")
	result.Stdout = l.read("states")
	return result
}

// WaitForTap waits for the tap to end.
func (l *Loading) WaitForTap() Result {
	l.t.Helper()
	return l.wait(l.Tap, l.tapCmd, "tap.log")
}

func (l *Loading) wait(child *testserver.Process, cmd *exec.Cmd, logName string) Result {
	l.t.Helper()
	select {
	case <-child.Exited():
	case <-time.After(patience):
		l.t.Fatalf("%s does not exit; stderr:\n%s", cmd.Path, tail(string(l.read(logName))))
	}
	result := Result{ExitCode: cmd.ProcessState.ExitCode(), Stderr: string(l.read(logName)), t: l.t}
	result.assertNoCrash()
	return result
}
