// Package streams runs a sync: it copies tables, queries by key, reads the log, and prints a STATE only
// where a restart from it loses nothing. docs/guarantees.md gives the argument.
//
// A run is a series of passes. Each pass plans from the bookmarks alone, so resuming after a crash,
// reconnecting and answering a schema change all take the same path.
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
	"sync/atomic"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
)

// Job is one run's input.
type Job struct {
	Dialer  *source.Dialer
	Streams []spec.Stream
	// State is updated as the run goes.
	State    *bookmarks.State
	Run      spec.Run
	Out      io.Writer
	Progress *progress.Reporter
}

// session is what lasts from one pass to the next.
type session struct {
	Job
	out      *singer.Writer
	ledger   *ledger
	throttle *throttle
	retry    *backoff
	streams  []*stream
	// sequence numbers the records for add_log_metadata. It starts from the clock, so it rises across runs.
	sequence atomic.Int64
	// connected is true once the source has answered. Until then a failure is not retried.
	connected bool
}

// Sync runs the job. One stream's failure lets the others finish, and is then returned. When ctx ends,
// Sync prints a last STATE and returns the context's error, or nil if it was following the log.
func Sync(ctx context.Context, job Job) error {
	s, err := newSession(job)
	if err != nil {
		return err
	}
	for _, st := range s.streams {
		st.progress = job.Progress.Stream(st.Name, st.Table)
	}
	err = s.runPasses(ctx)
	if ctx.Err() != nil {
		if err = ctx.Err(); job.Run.Follow {
			err = nil
		}
	}
	if !s.connected {
		return err
	}
	if stateErr := s.ledger.print(); err == nil {
		err = stateErr
	}
	s.summarize()
	if err != nil {
		return err
	}
	return s.failure()
}

func newSession(job Job) (*session, error) {
	s := &session{Job: job, out: singer.NewWriter(job.Out), throttle: newThrottle(job.Run), retry: newBackoff(job.Run.Follow)}
	s.sequence.Store(time.Now().UnixNano())
	for _, wanted := range job.Streams {
		bookmark, err := findBookmark(job.State, wanted)
		if err != nil {
			return nil, err
		}
		s.streams = append(s.streams, &stream{Stream: wanted, bookmark: bookmark})
	}
	warnOfMistypedNames(job)
	s.ledger = newLedger(job, s.out, s.streams)
	return s, nil
}

func (s *session) runPasses(ctx context.Context) error {
	for len(s.unfinished()) > 0 && (!s.Run.Follow || s.failure() == nil) {
		before := s.headway()
		err := s.runPass(ctx)
		if ctx.Err() != nil || err != nil && (!s.connected || !isTransient(err)) {
			return err
		}
		if s.headway() != before {
			s.retry.reset()
		}
		if err == nil {
			// Under --follow a table may keep changing, and each pass costs the source several connections.
			if slices.ContainsFunc(s.unfinished(), func(st *stream) bool { return st.restarts > mostRestarts }) {
				_ = source.Pause(ctx, time.Second) // The next pass sees that ctx has ended.
			}
			continue
		}
		slog.Warn("lost the source; going on from the last safe point", "cause", err)
		if !s.retry.wait(ctx) {
			return fmt.Errorf("gave up after %d attempts that got no further: %w; check the source, then run again", s.retry.attempts, err)
		}
	}
	return nil
}

// headway describes how far the unfinished streams have got. While a table is still to be read the log does
// not count, since on a busy source it moves even if that read fails each time.
func (s *session) headway() string {
	var reads, positions strings.Builder
	for _, st := range s.unfinished() {
		switch b := &st.bookmark; {
		case b.Copy != nil:
			fmt.Fprintln(&reads, st.Name, b.Copy.Ranges)
		case b.Bridging || b.Method != spec.LogBased:
			fmt.Fprintln(&reads, st.Name, string(b.Key.Value))
		default:
			fmt.Fprintln(&positions, st.Name, b.Position.Offset)
		}
	}
	return cmp.Or(reads.String(), positions.String())
}

func (s *session) unfinished() []*stream {
	return slices.DeleteFunc(slices.Clone(s.streams), func(st *stream) bool { return st.done })
}

// failure gives the first failed stream's error.
func (s *session) failure() error {
	failed := slices.DeleteFunc(slices.Clone(s.streams), func(st *stream) bool { return st.err == nil })
	switch len(failed) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("stream %s: %w", failed[0].Name, failed[0].err)
	}
	return fmt.Errorf("%d streams failed, first %s: %w", len(failed), failed[0].Name, failed[0].err)
}

// isTransient reports whether a new connection may cure the error.
func isTransient(err error) bool { return !isOutputError(err) && source.IsTransient(err) }

func isOutputError(err error) bool { return errors.As(err, new(*singer.OutputError)) }
