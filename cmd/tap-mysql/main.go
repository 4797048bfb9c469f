// Command tap-mysql is a Singer tap for MySQL and MariaDB.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/process"
	"tap-mysql/internal/runner"
	"tap-mysql/tap"
)

const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
	exitFindings = 3
)

// stopGrace is how long the command has after a signal to print its last STATE.
const stopGrace = 3500 * time.Millisecond

var errAbandoned = errors.New("stopped by a signal while waiting for the target or the source, so the last line on stdout " +
	"may be cut short; run again with the last saved state to continue")

// program is what the commands share with the code that ends the process.
type program struct {
	console *console
	// following is true once a sync is known to run until it is stopped, which makes a signal its normal end.
	following atomic.Bool
	// ownsTarget is true once the command waits for a target of its own, which gets longer to finish.
	ownsTarget atomic.Bool
	// afterDashes holds the words that follow "--".
	afterDashes []string
}

func main() {
	// Without this, a write to a closed stdout would kill the process before it could say why. Ignoring the signal would do
	// too, but a target would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	p := &program{console: newConsole()}
	code := p.finish(ctx, process.Supervise(p.patience(ctx), stopGrace, errAbandoned, func() error { return p.run(ctx, os.Args) }))
	stop()
	os.Exit(code)
}

// patience ends with the signal's context, or after the time that the runner gives a target.
func (p *program) patience(signalled context.Context) context.Context {
	patience, end := context.WithCancel(context.WithoutCancel(signalled))
	context.AfterFunc(signalled, func() {
		if p.ownsTarget.Load() {
			signal.Reset(os.Interrupt) // Another Ctrl-C ends it at once, which loses nothing.
			time.Sleep(runner.StopGrace)
		}
		end()
	})
	return patience
}

// finish prints the closing line, if one is due, and gives the exit code.
func (p *program) finish(ctx context.Context, err error) int {
	abandoned := errors.Is(err, errAbandoned)
	// A target that got the same signal may have closed the pipe first.
	stopped := ctx.Err() != nil && (abandoned || errors.Is(err, context.Canceled) || process.IsClosedPipe(err))
	switch {
	case stopped && p.following.Load():
		if abandoned {
			process.PrintLast(ctx, func() { slog.Warn(err.Error()) })
		}
		return exitDone
	case err == nil:
		return exitDone
	case stopped && !abandoned:
		err = errors.New("stopped by a signal before the work was done; run again with the last saved state to continue")
	case process.IsClosedPipe(err):
		err = errors.New("stdout was closed by its reader; see the target's log for why it ended, then run again with the last saved state")
	}
	process.PrintLast(ctx, func() { p.console.Fail(err) })
	switch {
	case errors.Is(err, tap.ErrDifferences), errors.Is(err, tap.ErrUnhealthy):
		return exitFindings
	case fault.IsInput(err):
		return exitBadInput
	}
	return exitFailed
}
