package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"runtime/debug"
	"syscall"
	"time"
)

// Meltano sends SIGTERM, may stop reading both pipes, and then waits with no deadline. So nothing here waits for
// long once the context of the signal is done.

const lastLineGrace = 500 * time.Millisecond

// Supervise runs a command. If it outlasts ctx by more than grace, the result is abandoned.
func Supervise(ctx context.Context, grace time.Duration, abandoned error, command func() error) error {
	done := make(chan error, 1)
	go func() { done <- Guard(command) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return abandoned
	}
}

// Guard turns a panic into an error of one line.
func Guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Debug(string(debug.Stack()))
			err = fmt.Errorf("internal error: %v; run again with --log-level debug and report the output", cause)
		}
	}()
	return work()
}

// PrintLast does not let a blocked stderr outlast a signal.
func PrintLast(ctx context.Context, write func()) {
	_ = Supervise(ctx, lastLineGrace, nil, func() error { // There is nowhere left to report a failure.
		write()
		return nil
	})
}

// IsClosedPipe tells a closed stdout from a closed socket, which gives the same error number.
func IsClosedPipe(err error) bool {
	failed, isFile := errors.AsType[*fs.PathError](err)
	return isFile && errors.Is(failed, syscall.EPIPE)
}
