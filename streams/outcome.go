package streams

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/value"
)

// stop ends a stream's work in this pass. It gives the error back if that concerns every stream.
func (p *pass) stop(w *work, err error) error {
	if isOutputError(err) || isTransient(err) || errors.Is(err, context.Canceled) {
		return err
	}
	w.stopped.CompareAndSwap(nil, &err)
	return nil
}

// conclude settles whether a stream needs another pass.
func (p *pass) conclude(ctx context.Context, w *work) {
	switch {
	case w.isStopped() && mayPassWithNewPlan(*w.stopped.Load()):
		p.restart(ctx, w.stream, *w.stopped.Load())
	case w.isStopped():
		w.fail(*w.stopped.Load())
	case !w.plan.Interim:
		w.done = !p.Run.Follow || w.bookmark.Method != spec.LogBased
	}
}

// mostRestarts is how often a stream is planned again in a run.
const mostRestarts = 4

func (p *pass) restart(ctx context.Context, s *stream, cause error) {
	s.restarts++
	keepsChanging := s.restarts > mostRestarts && hasTableChanged(cause) && (errors.Is(cause, errTableChanged) || p.logShowsChange(ctx, s))
	switch {
	case s.restarts <= mostRestarts || p.Run.Follow && keepsChanging:
		slog.Debug("planning the stream again", "stream", s.Name, "cause", cause)
		s.restartedFrom = p.start
	case keepsChanging:
		s.tell("the table kept changing during the run; nothing is lost: run the tap again to go on")
		s.done = true
	default:
		s.fail(cause)
	}
}

// logShowsChange tells a table that is being altered from one that gives the same error whatever the plan.
func (p *pass) logShowsChange(ctx context.Context, s *stream) bool {
	if p.log == nil {
		return false
	}
	end, err := p.log.End(ctx)
	if err != nil {
		return false
	}
	recent, err := readHistory(ctx, p.log, s.restartedFrom, end)
	_, changed := recent.lastChange(p.logName(s.Table))
	return err == nil && changed
}

// mayPassWithNewPlan reports whether the error can come from a table or a log that changed after the survey.
func mayPassWithNewPlan(err error) bool {
	return hasTableChanged(err) || hasLogMoved(err) || errors.Is(err, value.ErrMismatch)
}

// hasTableChanged also holds when a table, a column or an index that the survey saw is gone.
func hasTableChanged(err error) bool {
	gone := []int{mysql.ER_BAD_DB_ERROR, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_FIELD_ERROR, mysql.ER_KEY_DOES_NOT_EXITS}
	return errors.Is(err, errTableChanged) || slices.Contains(gone, source.ErrorCode(err))
}

func hasLogMoved(err error) bool {
	return errors.Is(err, binlog.ErrMoved) || source.ErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG
}
