package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"tap-mysql/internal/textfile"
)

var errEndedEarly = errors.New("the target ended before its input did")

// process is a running target.
type process struct {
	cmd     *exec.Cmd
	input   *os.File
	timeout time.Duration
	// kill ends the process, with the reason as the cause.
	kill     context.CancelCauseFunc
	isEnding atomic.Bool
	// exited is closed once the process is gone and its output has been read. err is set by then.
	exited chan struct{}
	err    error
}

// startProcess calls confirm with each line of the target's stdout, and fail as soon as the target has gone wrong.
func startProcess(killing context.Context, o *Options, confirm func(line []byte) error, fail func(error)) (target, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot start the target: %w", err)
	}
	defer stdin.Close()
	ctx, kill := context.WithCancelCause(killing)
	p := &process{cmd: exec.CommandContext(ctx, o.Command[0], o.Command[1:]...), input: input, timeout: o.Timeout, kill: kill, exited: make(chan struct{})}
	states := &lineWriter{limit: textfile.MaxBytes, take: func(line []byte) {
		if len(bytes.TrimSpace(line)) > 0 && ctx.Err() == nil {
			if err := confirm(line); err != nil {
				kill(err)
			}
		}
	}}
	log := &targetLog{out: o.Log}
	logLines := &lineWriter{limit: 64 << 10, take: log.take}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, states, logLines
	// Something that the target started may outlive it with its stdout open.
	p.cmd.WaitDelay = 10 * time.Second
	p.cmd.Cancel = func() error { return killGroup(p.cmd.Process) }
	isolate(p.cmd, o.File.Holder())

	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so that thread is held.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		defer kill(nil)
		defer input.Close()
		err := p.cmd.Start()
		if started <- err; err != nil {
			return
		}
		_ = p.cmd.Wait() // ProcessState tells the outcome.
		if logLines.flush(); p.cmd.ProcessState.Success() {
			states.flush()
		}
		if p.err = cmp.Or(context.Cause(ctx), p.outcome(log.last)); p.err != nil {
			_ = killGroup(p.cmd.Process) // A wrapper's children must not go on loading once the lock is free.
			fail(p.err)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("cannot start the target: %w", cmp.Or(context.Cause(killing), err))
	}
	return p, nil
}

func (p *process) outcome(lastLogged string) error {
	if lastLogged != "" {
		lastLogged = fmt.Sprintf(", and its log ends with %.300q", lastLogged)
	}
	switch state := p.cmd.ProcessState; {
	case !state.Success():
		return fmt.Errorf("the target failed (%s)%s", state, lastLogged)
	case !p.isEnding.Load():
		return fmt.Errorf("%w%s", errEndedEarly, lastLogged)
	}
	return nil
}

// watch kills the process unless the function that it gives is called in time.
func (p *process) watch(what string) (stop func() bool) {
	return time.AfterFunc(p.timeout, func() {
		p.kill(fmt.Errorf("the target %s for %s (target_timeout_seconds), and was killed", what, p.timeout))
	}).Stop
}

func (p *process) write(lines []byte) error {
	defer p.watch("took no input")()
	if _, err := p.input.Write(lines); err != nil {
		<-p.exited
		return p.err
	}
	return nil
}

func (p *process) end() error {
	defer p.watch("did not finish")()
	p.isEnding.Store(true)
	_ = p.input.Close() // It is closed already if the process has gone.
	<-p.exited
	return p.err
}

func (p *process) abort() {
	p.kill(errClosed)
	<-p.exited
}

// lineWriter hands on whole lines, and pieces of those that are longer than the limit.
type lineWriter struct {
	limit   int
	take    func(line []byte)
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if w.partial = append(w.partial, piece...); piece[len(piece)-1] == '\n' || len(w.partial) > w.limit {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.take(w.partial)
		w.partial = w.partial[:0]
	}
}

// targetLog passes the target's stderr on, and keeps its last words.
type targetLog struct {
	out  io.Writer
	last string
}

func (l *targetLog) take(line []byte) {
	line = bytes.TrimRight(line, "\r\n")
	if len(bytes.TrimSpace(line)) > 0 {
		l.last = string(bytes.TrimSpace(line))
	}
	_, _ = fmt.Fprintf(l.out, "%s\n", line) // A log that has gone away is no reason to stop a load.
}
