// Package runner owns a target's process. It passes the tap's messages on, and saves each state that the target confirms.
//
// Every target loads all that it holds at the end of its input. So the runner ends the process wherever a message must not
// overtake the records before it, or those have waited too long, and starts another for the next message.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"sync"
	"time"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/statefile"
)

// StopGrace is how long the tap and the target have, after the run's context has ended, until the target is killed.
const StopGrace = time.Minute

// Options describe the target and the state.
type Options struct {
	// Command is the target's program and its arguments.
	Command []string
	Profile profile.Profile
	// Log takes the target's stderr, line by line.
	Log io.Writer
	// FlushInterval is how often the target must load what it holds, or 0 for only at the end.
	FlushInterval time.Duration
	// Timeout bounds each wait for the target.
	Timeout time.Duration

	File *statefile.File
	// State is the one that the run starts from, on one line.
	State []byte
}

// Runner is one run into a target.
type Runner struct {
	options       Options
	confirmations *confirmations
	// stop ends the tap's work, with the first failure of the target as the cause.
	stop context.CancelCauseFunc
	// killing ends when the target must be killed, with the reason as its cause.
	killing context.Context

	// mu guards the relay, whose last user may be a tap that has been given up on.
	mu    sync.Mutex
	relay relay
}

// New checks that the target's program exists. It does not start it.
func New(options Options) (*Runner, error) {
	if _, err := exec.LookPath(options.Command[0]); err != nil {
		return nil, fault.Input("cannot run the target %.200q: %w; after --, give its program and each argument as a word of its own",
			options.Command[0], cmp.Or(errors.Unwrap(err), err))
	}
	r := &Runner{options: options, confirmations: newConfirmations(options.File, options.State)}
	r.relay = relay{options: &r.options, confirmations: r.confirmations, start: r.start, schemas: map[string][]byte{}}
	return r, nil
}

// Delivered counts the bytes of the tap's output that the target has confirmed, or that hold nothing to load.
func (r *Runner) Delivered() int64 { return r.confirmations.delivered() }

// Run calls tap with the target's input, and then lets the target finish, whatever became of the tap. A failure of the target
// ends the tap's context, and is the error.
func (r *Runner) Run(ctx context.Context, tap func(context.Context, io.Writer) error) error {
	killing, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(StopGrace):
			kill(fmt.Errorf("the target did not finish within %s of the signal, and was killed", StopGrace))
		case <-killing.Done():
		}
	})()
	// A signal cancels working, so the target's failure needs a context of its own to be the cause of.
	failing, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(failing, cancel)
	r.killing, r.stop = killing, stop

	tapErr := tap(working, writerFunc(r.write))
	r.finish()
	switch failure := context.Cause(failing); {
	case failure == nil:
		return tapErr
	case ctx.Err() != nil && errors.Is(failure, errEndedEarly):
		return ctx.Err() // The target got the signal too, as from a supervisor that signals all of a service.
	case errors.As(failure, new(*saveError)):
		return failure
	default:
		return fmt.Errorf("%w; the last confirmed state is kept, so mend that and run again", failure)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (r *Runner) write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.relay.write(data); err != nil {
		r.stop(err)
		return 0, err
	}
	return len(data), nil
}

func (r *Runner) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch err := r.relay.close(); {
	case errors.Is(err, errUnconfirmed):
		slog.Warn(err.Error() + "; the next run sends them again")
	case err != nil:
		r.stop(err)
	}
}

func (r *Runner) start() (target, error) {
	return startProcess(r.killing, &r.options, r.confirmations.confirm, r.stop)
}
