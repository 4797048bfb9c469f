package harness

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/oracle"
)

// Process is a running sync. Its output is read, checked and loaded only while the test asks for
// it, so a test that does something else is a stalled target: the tap blocks once the pipe is full.
type Process struct {
	// Run grows as messages are read.
	Run *Run

	pipeline *Pipeline
	cmd      *exec.Cmd
	child    *testserver.Process
	protocol oracle.Protocol
	logPath  string
	stdout   *os.File
	lines    *bufio.Reader
	// partial is the start of a line whose end has not come yet.
	partial []byte
	closed  bool
}

// Start begins a sync in the background. It is killed when the test ends.
func (p *Pipeline) Start(args ...string) *Process {
	t := p.t
	t.Helper()
	stdout, tapEnd, err := os.Pipe()
	check(t, err)
	defer tapEnd.Close()
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	defer log.Close()

	cmd := p.command(args)
	cmd.Stdout, cmd.Stderr = tapEnd, log
	child, err := testserver.Spawn(cmd)
	check(t, err)
	t.Cleanup(func() {
		child.Kill()
		_ = stdout.Close()
	})
	return &Process{
		Run:      &Run{Result: Result{t: t}, pipeline: p, counts: map[string]Counts{}},
		pipeline: p, cmd: cmd, child: child, logPath: log.Name(), stdout: stdout, lines: bufio.NewReader(stdout),
		protocol: oracle.Protocol{Follow: slices.Contains(args, "--follow") || p.Config["follow"] == true},
	}
}

// Next reads one message. It reports false at the end of the output.
func (p *Process) Next() (oracle.Message, bool) {
	p.Run.t.Helper()
	return p.nextBefore(time.Now().Add(patience))
}

// Until reads up to and including the first message that done accepts, and stops the test if the
// output ends first.
func (p *Process) Until(done func(oracle.Message) bool) oracle.Message {
	p.Run.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		m, ok := p.nextBefore(deadline)
		if !ok {
			p.Run.t.Fatalf("the tap ended, with code %d, before the awaited message", p.Wait().ExitCode)
		}
		if done(m) {
			return m
		}
	}
}

// UntilRecords reads until the run has sent so many upserts and deletes for a table.
func (p *Process) UntilRecords(table string, count int) {
	p.Run.t.Helper()
	enough := func(oracle.Message) bool {
		sent := p.Run.Counts(table)
		return sent.Records+sent.Deletes >= count
	}
	if !enough(oracle.Message{}) {
		p.Until(enough)
	}
}

// UntilState reads up to and including the next STATE.
func (p *Process) UntilState() State {
	p.Run.t.Helper()
	p.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeState })
	return p.Run.States[len(p.Run.States)-1]
}

// ReadFor reads whatever comes for a while. It reports false at the end of the output.
func (p *Process) ReadFor(span time.Duration) bool {
	p.Run.t.Helper()
	for deadline := time.Now().Add(span); ; {
		if _, err := p.read(deadline); err != nil {
			return errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
}

// AwaitLog waits, without reading stdout, until stderr holds a phrase.
func (p *Process) AwaitLog(phrase string) {
	p.Run.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		over := p.hasExited() || time.Now().After(deadline)
		if strings.Contains(p.Stderr(), phrase) {
			return
		}
		if over {
			p.Run.t.Fatalf("the tap never logged %q", phrase)
		}
	}
}

// Stderr returns the log so far.
func (p *Process) Stderr() string {
	log, err := os.ReadFile(p.logPath)
	check(p.Run.t, err)
	p.pipeline.lastLog = string(log)
	return p.pipeline.lastLog
}

// Pid returns the tap's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal. It is safe from any goroutine.
func (p *Process) Signal(signal os.Signal) { p.child.Signal(signal) }

// CloseStdout acts as a target that died. What was not yet read is lost.
func (p *Process) CloseStdout() {
	p.closed, p.partial = true, nil
	_ = p.stdout.Close()
}

// Kill sends SIGKILL, and loads the whole lines that were already in the pipe.
func (p *Process) Kill() *Run {
	p.Run.t.Helper()
	p.child.Kill()
	return p.Wait()
}

// AwaitExit waits for the tap to end without reading its output.
func (p *Process) AwaitExit() {
	p.Run.t.Helper()
	select {
	case <-p.child.Exited():
	case <-time.After(patience):
		p.Run.t.Fatalf("the tap does not exit; stderr:\n%s", tail(p.Stderr()))
	}
}

// Wait reads the rest of the output and returns the finished run, whatever its exit code.
func (p *Process) Wait() *Run {
	p.Run.t.Helper()
	for more := true; more; {
		_, more = p.Next()
	}
	p.AwaitExit()
	p.CloseStdout()
	p.Run.ExitCode, p.Run.Stderr = p.cmd.ProcessState.ExitCode(), p.Stderr()
	p.pipeline.assertClean(p.Run.Result)
	return p.Run
}

func (p *Process) hasExited() bool {
	select {
	case <-p.child.Exited():
		return true
	default:
		return false
	}
}

func (p *Process) nextBefore(deadline time.Time) (oracle.Message, bool) {
	m, err := p.read(deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.Run.t.Fatalf("gave up waiting for the tap's output; stderr:\n%s", tail(p.Stderr()))
	}
	return m, err == nil
}

// read returns io.EOF or os.ErrDeadlineExceeded, and stops the test on any other trouble.
func (p *Process) read(deadline time.Time) (oracle.Message, error) {
	if p.closed {
		return oracle.Message{}, io.EOF
	}
	check(p.Run.t, p.stdout.SetReadDeadline(deadline))
	line, err := p.lines.ReadBytes('\n')
	if p.partial != nil {
		line, p.partial = append(p.partial, line...), nil
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		p.partial = line
		return oracle.Message{}, err
	case errors.Is(err, io.EOF):
		p.AwaitExit()
		if len(line) > 0 && p.cmd.ProcessState.Success() {
			p.Run.t.Fatalf("a successful run ended inside a line: %.500s", line)
		}
		return oracle.Message{}, err
	}
	check(p.Run.t, err)
	m, err := p.take(line)
	if err != nil {
		p.Run.t.Fatalf("%v\nin: %.2000s\nstderr:\n%s", err, line, tail(p.Stderr()))
	}
	return m, nil
}

// take passes a line through the oracle, into the run and the pipeline.
func (p *Process) take(line []byte) (oracle.Message, error) {
	m, err := oracle.ParseMessage(line)
	if err != nil {
		return m, err
	}
	if err := p.protocol.Check(m); err != nil {
		return m, err
	}
	var rows int
	if destination := p.pipeline.Destination; destination != nil {
		if rows, err = destination.Apply(m); err != nil {
			return m, err
		}
	}
	p.Run.count(m, rows)
	if !p.pipeline.DiscardOutput {
		p.Run.Stdout = append(p.Run.Stdout, line...)
		p.Run.Messages = append(p.Run.Messages, m)
	}
	if m.Type == oracle.TypeState {
		err = p.saveState(ParseState(p.Run.t, m.Value))
	}
	return m, err
}

func (p *Process) saveState(state State) (err error) {
	p.Run.States = append(p.Run.States, state)
	if p.pipeline.MergeStates {
		p.pipeline.State, err = p.pipeline.State.Merge(state)
		return err
	}
	p.pipeline.State = state.Clone()
	return nil
}
