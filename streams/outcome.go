package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/catalog"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/position"
	"tap-mysql/internal/scan"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// phase is where a feed stands in the run.
type phase int

const (
	// waiting needs a plan.
	waiting phase = iota
	// planning belongs to an intake.
	planning
	// scanning has its table read, and perhaps the log too.
	scanning
	// working has only the log read for it, if that.
	working
	// missing waits, under --follow, for its table to appear.
	missing
	done
	failed
)

// entry is the run's record of one feed.
type entry struct {
	feed  *emit.Feed
	phase phase
	// err is why it failed. It stays while a member is tried again, and failures counts those tries.
	err      error
	failures int
	// isNew is true if the table appeared during the run. stateTaken is as in a plan.Request.
	isNew      bool
	stateTaken position.Position

	// work is the present plan, made at plannedAt. isRead is true if it has the table read.
	work      *plan.Work
	plannedAt position.Position
	isRead    bool

	// restarts counts the plans that ended early since the feed last kept up, and restartedFrom is where the last one was made.
	restarts      int
	restartedFrom position.Position
	notBefore     time.Time
	// hasGivenWay is true if the last plan ended because the table was locked.
	hasGivenWay bool
}

func (e *entry) request(job *Job) plan.Request {
	return plan.Request{
		Stream: &e.feed.Spec, Run: &job.Run, Bookmark: e.feed.Bookmark(), Notices: &e.feed.Notices, IsRepeat: e.feed.IsAnnounced(),
		StateTaken: e.stateTaken, Masks: job.masks, Sibling: e.feed.Sibling(),
	}
}

// review comes before any of the entries is planned at the baseline.
func review(ctx context.Context, job *Job, entries []*entry, base *baseline.Baseline) error {
	requests := make([]plan.Request, len(entries))
	for i, e := range entries {
		requests[i] = e.request(job)
	}
	return plan.Review(ctx, job.masks, requests, base)
}

// concludeAll settles what comes next for each feed that has no more to do under its plan.
func (s *session) concludeAll(ctx context.Context) {
	for _, e := range s.run.entries {
		if e.phase != working {
			continue
		}
		switch cause := e.feed.Stopped(); {
		case cause != nil:
			s.answerStop(ctx, e, cause)
		case e.work.Plan.Interim:
			e.phase = waiting
		case e.work.Bookmark.Method != spec.LogBased:
			e.phase, e.err = done, nil
		default:
			e.err, e.failures = nil, 0
			continue
		}
		s.log.Remove(e.feed)
	}
}

// finishFollowing ends the feeds for which only the log was still being read.
func (s *session) finishFollowing() {
	for _, e := range s.run.inPhase(working) {
		e.phase = done
	}
}

// windUp settles the feeds of a session that has ended. One that has been read whole need not be read again.
func (s *session) windUp(ctx context.Context) {
	if s.intake != nil {
		s.intake.log.Close()
		s.run.hasConnected = s.run.hasConnected || s.intake.base != nil
	}
	s.noteScanned()
	for _, e := range s.run.entries {
		switch cause := e.feed.Stopped(); {
		case e.phase == done || e.phase == failed || e.phase == waiting:
		case cause != nil && e.phase != missing:
			s.answerStop(ctx, e, cause)
		case e.phase == working && !e.work.Plan.Interim && !s.log.Has(e.feed):
			e.phase = done
		}
		if e.phase != done && e.phase != failed {
			e.phase = waiting
		}
	}
}

func (s *session) answerStop(ctx context.Context, e *entry, cause error) {
	follows, wanted := s.run.job.Run.Follow, &e.feed.Spec
	switch b, isGone := e.feed.Bookmark(), errors.Is(cause, plan.ErrTableGone); {
	// A new table may be gone again before it is read, and nobody has counted on it.
	case isGone && plan.RefuseMissing(wanted) != nil && (!e.isNew || b.Delivered.Known):
		e.fail(plan.RefuseMissing(wanted))
	case isGone && follows && (wanted.Method == spec.LogBased || b.Method == spec.LogBased || s.lookout != nil):
		e.feed.Tell(fmt.Sprintf("waiting for %s: %v", wanted.Table, cause))
		e.phase, e.err, e.stateTaken = missing, nil, position.Position{}
	case isGone:
		e.feed.Tell(fmt.Sprintf("skipped %s: %v%s", wanted.Table, cause, s.suggestTable(ctx, e)))
		e.phase, e.err = done, nil
	case errors.Is(cause, scan.ErrLocked):
		e.feed.Tell(cause.Error())
		e.phase = waiting
	case errors.Is(cause, plan.ErrNoShare):
		e.phase = done
	case errors.Is(cause, emit.ErrMustWait) && !follows:
		e.feed.Tell(cause.Error())
		e.phase = done
	case hasTableChanged(cause) || baseline.HasLogMoved(cause) || errors.Is(cause, value.ErrMismatch):
		s.isStale = s.isStale || baseline.HasLogMoved(cause)
		s.restart(ctx, e, cause)
	default:
		e.fail(cause)
	}
}

// suggestTable names a table for which a missing one may be a typo. That lists a database, and many missing tables are no typos.
func (s *session) suggestTable(ctx context.Context, e *entry) (hint string) {
	const mostSuggestions = 10
	if !e.feed.Bookmark().Delivered.Known && s.run.suggestions < mostSuggestions {
		s.run.suggestions++
		// Only the hint depends on it.
		hint, _ = source.Ask(ctx, s.source.Pool(), func(conn *source.Conn) (string, error) {
			return catalog.SuggestTable(ctx, conn, e.feed.Spec.Table), nil
		})
	}
	return hint
}

// mostRestarts is how often a stream is planned again in a row.
const mostRestarts = 4

func (s *session) restart(ctx context.Context, e *entry, cause error) {
	e.restarts++
	keepsChanging := e.restarts > mostRestarts && hasTableChanged(cause) && (errors.Is(cause, fault.ErrTableChanged) || s.logShowsChange(ctx, e))
	switch {
	case e.restarts <= mostRestarts || s.run.job.Run.Follow && keepsChanging:
		slog.Debug("planning the stream again", "stream", e.feed.Spec.Name, "cause", cause)
		if e.phase, e.restartedFrom = waiting, e.plannedAt; keepsChanging {
			// Each plan costs the source several queries and connections.
			e.notBefore = time.Now().Add(time.Second)
		}
	case keepsChanging:
		e.feed.Tell("the table kept changing during the run; nothing is lost: run the tap again to go on")
		e.phase = done
	default:
		e.fail(cause)
	}
}

// forgiveRestarts clears the count of the feeds that have kept up with the log.
func (s *session) forgiveRestarts() {
	for _, e := range s.run.entries {
		if e.phase == working && e.feed.Stopped() == nil && s.run.job.Run.Follow {
			e.restarts = 0
		}
	}
}

// logShowsChange tells a table that is being altered from one that gives the same error whatever the plan.
func (s *session) logShowsChange(ctx context.Context, e *entry) bool {
	if e.restartedFrom.IsZero() || s.source.Log() == nil {
		return false
	}
	name := e.feed.Spec.Table
	recent, err := s.source.JournalSince(ctx, []table.Name{name}, e.restartedFrom)
	_, hasChanged := recent.LastChange(s.source.Server().Fold(name))
	return err == nil && hasChanged
}

// hasTableChanged also holds when a table, a column or an index that the baseline saw is gone.
func hasTableChanged(err error) bool {
	gone := []int{mysql.ER_BAD_DB_ERROR, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_FIELD_ERROR, mysql.ER_KEY_DOES_NOT_EXITS}
	return errors.Is(err, fault.ErrTableChanged) || slices.Contains(gone, source.ErrorCode(err))
}

func (e *entry) fail(err error) {
	if e.err == nil || e.err.Error() != err.Error() {
		slog.Error("the stream failed: "+err.Error(), "stream", e.feed.Spec.Name)
	}
	// Under --follow a member is tried again after a second, and at last every four minutes or so.
	const mostDoublings = 8
	e.phase, e.err, e.notBefore = failed, err, time.Now().Add(time.Second<<min(e.failures, mostDoublings))
	e.failures++
}
