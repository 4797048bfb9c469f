// Package streams coordinates a sync: it has each stream planned, hands the work to the readers of tables and of the
// log, and prints a STATE when one is due. docs/architecture.md shows the parts, and docs/guarantees.md gives the argument.
//
// Programs that run the tap should call package tap, which is the Go API meant for them. This package takes types
// that only the module itself can make.
package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/catalog"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/health"
	"tap-mysql/internal/masks"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/split"
)

// Job is one run's input.
type Job struct {
	Dialer  *source.Dialer
	Streams []spec.Stream
	// State is updated as the run goes.
	State *bookmarks.State
	Run   spec.Run
	Out   io.Writer
	// Files takes the rows that Run.Batch asks for. Without it they are sent as records.
	Files    emit.Files
	Progress *progress.Reporter
	// Scout, unless it is nil, finds the tables that appear while the run follows the log.
	Scout *catalog.Scout
	// Health may be nil.
	Health *health.Monitor

	masks *masks.Tracker
}

// run is what lasts from one session to the next.
type run struct {
	job      Job
	output   *emit.Output
	cadence  *cadence
	entries  []*entry
	cascades *cascade.Keeper
	// streams holds them by their names in messages.
	streams map[string]*emit.Stream
	// wasMerged gives, for each merged stream of the state, the bookmark of one member.
	wasMerged map[string]string
	// suggestions counts the missing tables for which a near name has been looked for.
	suggestions int
	// hasConnected is true once the source has answered. Until then a failure is not retried.
	hasConnected bool
	// hasKeptUp is true if the last session got as far as waiting for the log.
	hasKeptUp bool
}

// Sync runs the job. One stream's failure lets the others finish, and is then returned. When ctx ends,
// Sync prints a last STATE and returns the context's error, or nil if it was following the log.
func Sync(ctx context.Context, job Job) error {
	r, err := newRun(job)
	if err != nil {
		return err
	}
	if r.cascades, err = cascade.Open(&r.job.Run); err != nil {
		return err
	}
	defer r.cascades.Close()
	job.Health.Watch(r.output)
	err = r.runSessions(ctx)
	for _, e := range r.entries {
		if e.err != nil {
			e.phase = failed // It may have been in the middle of another try.
		}
	}
	if ctx.Err() != nil {
		if err = ctx.Err(); job.Run.Follow {
			err = nil
		}
	}
	if !r.hasConnected {
		return err
	}
	unsaved := r.output.State()
	r.summarize(unsaved)
	return cmp.Or(err, unsaved, r.failure())
}

func newRun(job Job) (_ *run, err error) {
	if job.Run.Part, err = split.PartOf(job.State, job.Streams, job.Run.Follow); err != nil {
		return nil, err
	}
	r := &run{job: job, output: emit.New(job.Out, job.State, job.Run), streams: map[string]*emit.Stream{}, wasMerged: map[string]string{}}
	r.output.Use(job.Files)
	r.job.masks = masks.NewTracker(job.Run.Columns, job.State, r.output.Bookmarks)
	r.cadence = newCadence(r.output, job.Run, job.Health.IsWaiting)
	if !job.Run.Follow {
		r.job.Scout = nil
	}
	// With no table yet, the scout's answer is the only one that the source has given.
	r.hasConnected = r.job.Scout != nil
	for _, name := range job.State.Names() {
		r.wasMerged[job.State.SentAs(name)] = name
	}
	for _, wanted := range job.Streams {
		if _, err := r.enlist(wanted); err != nil {
			return nil, err
		}
	}
	latest := latestPosition(r.entries)
	for _, e := range r.entries {
		e.stateTaken = latest
	}
	warnOfMistypedNames(job)
	return r, nil
}

// findBookmark also looks where a peer keeps a stream's bookmark, which is always under its id.
func findBookmark(state *bookmarks.State, wanted spec.Stream) (bookmarks.Bookmark, error) {
	if !state.Has(wanted.Name) {
		if other, err := state.Get(wanted.ID); err == nil && !other.Delivered.Known {
			return other, nil
		}
	}
	return state.Get(wanted.Name)
}

// runSessions starts a new session after each lost connection, for as long as that gets the work further.
func (r *run) runSessions(ctx context.Context) error {
	var before string
	policy := retry.Policy{
		Attempts: 6, Patience: 2 * time.Minute,
		MayPass:    func(err error) bool { return r.hasConnected && emit.IsLostSource(err) },
		GotFurther: func() bool { return r.hasKeptUp || r.describeProgress() != before },
		OnRetry:    func(err error) { slog.Warn("lost the source; going on from the last safe point", "cause", err) },
	}
	if r.job.Run.Follow {
		policy.Patience = 15 * time.Minute
	}
	for (len(r.inPhase(waiting)) > 0 || r.job.Scout != nil) && !r.mustEnd() && ctx.Err() == nil {
		err := policy.Do(ctx, func() error {
			before, r.hasKeptUp = r.describeProgress(), false
			return r.runSession(ctx)
		})
		if errors.As(err, new(*retry.GaveUpError)) {
			return fmt.Errorf("%w; check the source, then run again", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// describeProgress says how far the unfinished streams have got. While a table is still to be read the log does
// not count, since on a busy source it moves even if that read fails each time.
func (r *run) describeProgress() string {
	var reads, positions strings.Builder
	for _, e := range r.inPhase(waiting) {
		switch b, name := e.feed.Bookmark(), e.feed.Spec.Name; {
		case b.Copy != nil:
			fmt.Fprintln(&reads, name, b.Copy.Ranges)
		case b.Bridging || b.Method != spec.LogBased:
			fmt.Fprintln(&reads, name, string(b.Key.Value))
		default:
			fmt.Fprintln(&positions, name, b.Position.Offset)
		}
	}
	return cmp.Or(reads.String(), positions.String())
}

func (r *run) inPhase(p phase) (found []*entry) {
	for _, e := range r.entries {
		if e.phase == p {
			found = append(found, e)
		}
	}
	return found
}

// mustEnd reports whether a run that follows the log has a failed stream. It then ends, so that a supervisor sees that.
func (r *run) mustEnd() bool {
	return r.job.Run.Follow && slices.ContainsFunc(r.entries, func(e *entry) bool { return e.phase == failed && !r.goesOnWithout(e) })
}

// failure gives the first failed stream's error.
func (r *run) failure() error {
	switch all := r.inPhase(failed); len(all) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("stream %s: %w", all[0].feed.Spec.Name, all[0].err)
	default:
		return fmt.Errorf("%d streams failed, first %s: %w", len(all), all[0].feed.Spec.Name, all[0].err)
	}
}
