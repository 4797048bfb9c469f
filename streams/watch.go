package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// watch asks the server, under --follow, about what the log may not show: a new or missing table that has appeared,
// and a followed one that has been emptied or replaced.
type watch struct {
	nextForMissing, nextForReplaced time.Time
}

func (w *watch) look(ctx context.Context, s *session) error {
	s.takeUpNewTables()
	if now := time.Now(); now.After(w.nextForMissing) {
		w.nextForMissing = now.Add(longestWait)
		s.run.retryFailed()
		if err := s.findMissing(ctx); err != nil {
			return err
		}
	}
	if began := time.Now(); began.After(w.nextForReplaced) {
		// The question costs more the more tables the server has, and may take this share of its time.
		share := 200
		var err error
		if !w.nextForReplaced.IsZero() {
			err = s.findReplaced(ctx)
		}
		if errors.Is(err, source.ErrBehindDDL) {
			// The wait cost the server nothing, and the next look finds whatever this one would have.
			share, err = 10, nil
		}
		w.nextForReplaced = time.Now().Add(max(longestWait, s.run.job.Run.StateInterval, time.Duration(share)*time.Since(began)))
		return err
	}
	return nil
}

// takeUpNewTables has the tables planned that the lookout has found.
func (s *session) takeUpNewTables() {
	interval := longestWait
	if s.log.IsActive() {
		interval = max(interval, s.run.job.Run.StateInterval)
	}
	for _, wanted := range s.lookout.Look(s.backgroundCtx, s.background, interval) {
		if e, err := s.run.enlist(wanted); err != nil {
			slog.Error(fmt.Sprintf("the new table %s is left out: %v", wanted.Table, err))
		} else {
			e.isNew = true
			slog.Info("taking up the new table "+wanted.Table.String(), "stream", wanted.Name)
		}
	}
}

// patience gives the longest wait for the log.
func (s *session) patience() time.Duration {
	if s.lookout.IsBusy() {
		return busyPoll / 5
	}
	return longestWait
}

func (s *session) findMissing(ctx context.Context) error {
	entries := s.run.inPhase(missing)
	if len(entries) == 0 {
		return nil
	}
	exists, err := source.Ask(ctx, s.source.Pool(), func(conn *source.Conn) (map[table.Name]bool, error) { return conn.Existing(ctx, tablesOf(entries)) })
	for _, e := range entries {
		if exists[s.source.Server().Fold(e.feed.Spec.Table)] {
			e.phase = waiting
		}
	}
	return err
}

// findReplaced has a table planned again if its identity has changed. The plan then looks for the reason.
func (s *session) findReplaced(ctx context.Context) error {
	entries := s.run.inPhase(working)
	if len(entries) == 0 {
		return nil
	}
	identities, err := s.source.TryIdentities(ctx, tablesOf(entries))
	if err != nil {
		return err
	}
	for _, e := range entries {
		saved := e.feed.Bookmark().Memo.Identity
		switch live, exists := identities[e.feed.Spec.Table]; {
		case !exists || live.Contradicts(saved) || live.CountsTruncate(saved) && e.work.IsLogged && s.source.Log().FiltersStatements():
			_ = e.feed.Stop(fault.ErrTableChanged) // It concerns this feed alone.
		case e.work.Bookmark.Method == spec.LogBased && (saved.Server == "" || saved.Server == live.Server):
			// The counts of statements explain a later change only if they are recent.
			e.feed.Apply(step.Identify(live))
		}
	}
	return nil
}
