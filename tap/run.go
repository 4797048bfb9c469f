package tap

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/health"
	"tap-mysql/internal/process"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/runner"
	"tap-mysql/internal/statefile"
	"tap-mysql/streams"
)

var errSourceOutlasted = errors.New("stopped by a signal while waiting for the target or the source; run again to continue")

// RunInto syncs into a target that it starts itself, and keeps the state file up to date with what that confirms. The command is
// the target's program and its arguments, and the target's stderr goes to log. The reporter may be nil.
func (t *Tap) RunInto(ctx context.Context, command []string, log io.Writer, reporter *progress.Reporter) error {
	if len(command) == 0 {
		return fault.Input("run needs a target; end the command with -- TARGET [ARG...]")
	}
	file, err := t.lockState(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	return t.summarized(func(summary *health.Summary) error {
		job := streams.Job{Run: t.run, Progress: reporter}
		if job.State, err = t.readLocked(file); err != nil {
			return err
		}
		options := runner.Options{
			Command: command, Profile: t.run.Target, Log: log, File: file, State: job.State.Value(),
			Timeout: time.Duration(t.config.TargetTimeoutSeconds * float64(time.Second)),
		}
		if job.Run.HasRunner = true; job.Run.Follow {
			options.FlushInterval = job.Run.FlushInterval
		}
		r, err := runner.New(options)
		if err != nil {
			return err
		}
		// A tap that is given up on may still write to its summary.
		own, ended := *summary, make(chan health.Summary, 1)
		err = r.Run(ctx, func(ctx context.Context, out io.Writer) error {
			job.Out = out
			return process.Supervise(ctx, runner.StopGrace/2, errSourceOutlasted, func() error {
				defer func() { ended <- own }()
				return t.sync(ctx, job, r.Delivered, &own)
			})
		})
		if len(ended) > 0 {
			*summary = <-ended
		}
		return err
	})
}

func (t *Tap) lockState(ctx context.Context) (*statefile.File, error) {
	if t.inputs.State == "" || t.inputs.State == Stdin {
		return nil, fault.Input("run needs a file to keep the state in; add --state FILE, which need not exist yet")
	}
	return statefile.Lock(ctx, t.inputs.State)
}

// readLocked takes a missing file for a first run.
func (t *Tap) readLocked(file *statefile.File) (*bookmarks.State, error) {
	if !file.Exists() {
		slog.Info(describeFile("state", t.inputs.State) + " does not exist yet, so this is a first run")
		return loadState("")
	}
	state, err := loadState(t.inputs.State)
	if err == nil {
		file.Wraps = bytes.HasPrefix(state.Document(), []byte("{\n  \"singer_state\""))
	}
	return state, err
}
