package tap

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"tap-mysql/internal/batch"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/health"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/store"
	"tap-mysql/streams"
)

// Sync writes the Singer messages of the selected streams. The reporter may be nil.
func (t *Tap) Sync(ctx context.Context, out io.Writer, reporter *progress.Reporter) error {
	return t.summarized(func(summary *health.Summary) error {
		state, err := loadState(t.inputs.State)
		if err != nil {
			return err
		}
		pipe := health.NewPipe(out)
		return t.sync(ctx, streams.Job{State: state, Run: t.run, Out: pipe, Progress: reporter}, pipe.Delivered, summary)
	})
}

// sync completes a job with the selection, and runs it under a monitor. Delivered counts the bytes that have reached the target.
func (t *Tap) sync(ctx context.Context, job streams.Job, delivered func() int64, summary *health.Summary) (err error) {
	if _, err := t.partOf(&job); err != nil {
		return err
	}
	job.Health = health.NewMonitor(delivered)
	defer job.Health.Close()
	if address := t.config.MetricsAddress; address != "" {
		// Loaders on the Singer SDK take five minutes to confirm by themselves.
		stop, err := job.Health.Serve(address, 10*time.Minute+job.Run.FlushInterval)
		if err != nil {
			return fault.Input("config: metrics_address: %w; give a free port, or HOST:PORT", err)
		}
		defer stop()
	}
	if job.Files == nil && job.Run.Batch != nil {
		to, err := openStore(t.config.Batch.root, store.Handed)
		if err != nil {
			return err
		}
		job.Files = batch.New(to, job.Run.Batch)
	}
	job.Dialer = t.dialer
	if job.Streams, job.Scout, err = t.selection(ctx, job.State); err != nil {
		return err
	}
	summary.Warnings = append(summary.Warnings, cautions(&job)...)
	for _, warning := range summary.Warnings {
		slog.Warn(warning)
	}
	if len(job.State.Names()) == 0 {
		for _, note := range job.Run.Target.Notes {
			slog.Info(job.Run.Target.Name + ": " + note)
		}
	}
	job.Progress.WatchLag(func() (time.Duration, bool) {
		lag := job.Health.Lag()
		return lag.Worst(), len(lag.Streams) > 0
	})
	readLakeAhead(ctx, &job)
	err = streams.Sync(ctx, job)
	summary.Streams = append(summary.Streams, job.Health.Outcomes()...)
	return err
}

// summarized writes the summary before and after a run, so that one which is killed does not leave that of an earlier one.
func (t *Tap) summarized(run func(*health.Summary) error) error {
	summary, path := health.NewSummary(), t.config.SummaryPath
	if path == "" {
		return run(summary)
	}
	if slices.ContainsFunc(append([]string{t.inputs.State, t.inputs.Catalog}, t.inputs.Configs...), func(input string) bool { return isSameFile(input, path) }) {
		return fault.Input("config: summary_path names the state, the catalog or a config; give it a file of its own")
	}
	if err := summary.Write(path); err != nil {
		return fault.Input("config: summary_path cannot be written: %w; name a file in a folder that exists and may be written", err)
	}
	err := run(summary)
	summary.End(err)
	if writeErr := summary.Write(path); writeErr != nil {
		return cmp.Or(err, fmt.Errorf("the sync is done, but summary_path cannot be written: %w; check the folder's free space", writeErr))
	}
	return err
}
