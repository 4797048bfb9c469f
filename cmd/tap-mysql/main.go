// Command tap-mysql is a Singer tap for MySQL and MariaDB.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"tap-mysql/internal/fault"
	"tap-mysql/tap"
)

const (
	exitDone        = 0
	exitFailed      = 1
	exitBadInput    = 2
	exitDifferences = 3
)

// Meltano sends SIGTERM, may stop reading both pipes, and then waits with no deadline. After a signal the
// command has stopGrace to print its last STATE, and the closing line has lastLineGrace.
const (
	stopGrace     = 3500 * time.Millisecond
	lastLineGrace = 500 * time.Millisecond
)

var errAbandoned = errors.New("stopped by a signal while waiting for the target or the source, so the last line on stdout " +
	"may be cut short; run again with the last saved state to continue")

// program is what the commands share with the code that ends the process.
type program struct {
	console *console
	// following is true once a sync is known to run until it is stopped, which makes a signal its normal end.
	following atomic.Bool
}

func main() {
	// Without this, a write to a closed stdout would kill the process before it could say why.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	p := &program{console: newConsole(os.Stderr)}
	code := p.finish(ctx, p.supervise(ctx, os.Args))
	stop()
	os.Exit(code)
}

// supervise runs the command, and abandons it if it outlasts a signal.
func (p *program) supervise(ctx context.Context, args []string) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				slog.Debug(string(debug.Stack()))
				done <- fmt.Errorf("internal error: %v; run again with --log-level debug and report the output", cause)
			}
		}()
		done <- p.run(ctx, args)
	}()
	return await(ctx, done, stopGrace)
}

// finish prints the closing line, if one is due, and gives the exit code.
func (p *program) finish(ctx context.Context, err error) int {
	abandoned := errors.Is(err, errAbandoned)
	// A target that got the same signal may have closed the pipe first.
	stopped := ctx.Err() != nil && (abandoned || errors.Is(err, context.Canceled) || isClosedPipe(err))
	switch {
	case stopped && p.following.Load():
		if abandoned {
			printLast(ctx, func() { slog.Warn(err.Error()) })
		}
		return exitDone
	case err == nil:
		return exitDone
	case stopped && !abandoned:
		err = errors.New("stopped by a signal before the work was done; run again with the last saved state to continue")
	case isClosedPipe(err):
		err = errors.New("stdout was closed by its reader; see the target's log for why it ended, then run again with the last saved state")
	}
	printLast(ctx, func() { p.console.fail(err) })
	switch {
	case errors.Is(err, tap.ErrDifferences):
		return exitDifferences
	case fault.IsInput(err):
		return exitBadInput
	}
	return exitFailed
}

// printLast does not let a blocked stderr outlast a signal.
func printLast(ctx context.Context, write func()) {
	done := make(chan error)
	go func() {
		defer close(done)
		write()
	}()
	_ = await(ctx, done, lastLineGrace) // There is nowhere left to report it.
}

// isClosedPipe tells a closed stdout from a closed socket, which gives the same error number.
func isClosedPipe(err error) bool {
	failed, isFile := errors.AsType[*fs.PathError](err)
	return isFile && errors.Is(failed, syscall.EPIPE)
}

// await waits for a result, but no longer than grace once ctx is done.
func await(ctx context.Context, result <-chan error, grace time.Duration) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-time.After(grace):
		return errAbandoned
	}
}
