package streams

import (
	"context"
	"io"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/replay"
	"tap-mysql/internal/scan"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/split"
)

// Split begins the copies that a run would begin, and gives the states that each read a part of them. It writes no
// message. The job's own state must not be a part, and is of no use afterwards.
func Split(ctx context.Context, job Job, made spec.Part) ([][]byte, error) {
	// Only the log tells of some copies that are due, so this is a true intake, on a state and an output that are thrown away.
	state := job.State
	job.State, _ = bookmarks.Parse(state.Value()) // It has been parsed once.
	job.Out, job.Run.Follow, job.Run.HasRunner, job.Run.IsSplitting = io.Discard, false, true, true
	r, err := newRun(job)
	if err != nil {
		return nil, err
	}
	if r.cascades, err = cascade.Open(&job.Run); err != nil {
		return nil, err
	}
	defer r.cascades.Close()
	trials := make([]split.Trial, len(r.entries))
	for i, e := range r.entries {
		trials[i] = split.Trial{Feed: e.feed, Before: e.feed.Bookmark()}
	}
	source := baseline.NewSource(job.Dialer, job.Run.ServerID)
	defer source.Close()
	in := &intake{job: &r.job, source: source, entries: r.entries, cascades: r.cascades, scans: scan.NewPool(&job.Run, r.output, nil)}
	in.log = replay.New(replay.Options{Source: source, Cascades: r.cascades, Output: r.output, Pace: r.cadence.turn(), IsAside: true, IsTrial: true})
	err = in.run(ctx)
	if in.log.Close(); err != nil {
		return nil, err
	}
	for i, e := range r.entries {
		trials[i].Work = e.work
	}
	return split.Dealer{Base: in.base, Run: &r.job.Run, Split: made}.Deal(ctx, state, trials)
}
