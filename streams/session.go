package streams

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/lookout"
	"tap-mysql/internal/replay"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/scan"
)

// session is a run's work on one set of connections. Its own goroutine reads the log and keeps the entries' phases.
// Intakes and the reading of tables go on beside it, so that no stream waits for another.
type session struct {
	run    *run
	source *baseline.Source
	log    *replay.Dispatcher
	scans  *scan.Pool
	// keys is the turn of the replication keys.
	keys  *turn
	watch watch
	// lookout is nil unless new tables are taken up.
	lookout *lookout.Lookout

	// background runs the intakes and scans, under backgroundCtx. Its first error ends the session.
	background    *errgroup.Group
	backgroundCtx context.Context
	// intake is the one that is under way, or nil. It comes back through intakes.
	intake  *intake
	intakes chan *intake
	// scanning counts the calls of scans.Run that have not come back through scansEnded.
	scanning   int
	scansEnded chan struct{}
	// scanned has as its keys the feeds whose tables have been read.
	scanned sync.Map

	// isSteady is true once the keys have been moved after the last intake and scan.
	isSteady bool
	// isStale is true once the log has turned out to be another, so that only a new session can go on.
	isStale bool
}

const (
	// busyPoll is how often the log is read while an intake or a scan is under way.
	busyPoll = 100 * time.Millisecond
	// longestWait is how long --follow waits for the log before it sees to anything else.
	longestWait = time.Second
	// lastMoveGrace is how long a run that follows the log may take to move its keys after it is told to stop.
	lastMoveGrace = 1500 * time.Millisecond
)

// runSession gives an error only if it concerns every stream.
func (r *run) runSession(ctx context.Context) error {
	s := &session{
		run: r, source: baseline.NewSource(r.job.Dialer, r.job.Run.ServerID), keys: r.cadence.turn(),
		scans:   scan.NewPool(&r.job.Run, r.output, r.cadence.atSafePoint),
		intakes: make(chan *intake, 1), scansEnded: make(chan struct{}),
	}
	defer s.source.Close()
	s.lookout = lookout.New(r.job.Scout, s.source.Pool())
	s.log = s.newDispatcher(false)
	backgroundCtx, stopBackground := context.WithCancel(ctx)
	s.background, s.backgroundCtx = errgroup.WithContext(backgroundCtx)

	err := s.serve(ctx)
	hasBackgroundFailed := s.backgroundCtx.Err() != nil
	stopBackground()
	s.log.Close()
	if cause := s.background.Wait(); hasBackgroundFailed {
		err = cmp.Or(cause, err)
	}
	s.windUp(ctx)
	return err
}

func (s *session) newDispatcher(isAside bool) *replay.Dispatcher {
	return replay.New(replay.Options{
		Source: s.source, Cascades: s.run.cascades, Output: s.run.output, Pace: s.run.cadence.turn(), IsAside: isAside, Hear: s.lookout.Hear,
	})
}

func (s *session) serve(ctx context.Context) (err error) {
	logCtx, cancel := s.logContext(ctx)
	defer cancel()
	for err == nil && s.backgroundCtx.Err() == nil {
		s.concludeAll(logCtx)
		s.beginIntake()
		switch {
		case s.intake != nil || s.scanning > 0:
			err = s.awaitBackground(logCtx)
		case s.isStale:
			return nil
		case !s.isSteady:
			err = s.becomeSteady(logCtx)
		case s.hasMoreToFollow():
			err = s.awaitLog(ctx, logCtx)
		default:
			s.finishFollowing()
			return nil
		}
	}
	// After any other error the reader may have left an event half sent, and must not go on.
	if ctx.Err() != nil && s.run.job.Run.Follow && (err == nil || errors.Is(err, context.Canceled)) {
		_ = s.moveKeys(logCtx) // The keys stay where they were, which is safe.
	}
	return cmp.Or(err, ctx.Err())
}

// logContext gives the context in which the log is read. Under --follow it outlasts ctx for a moment, because a signal is
// how such a run ends, and a reader that is cut short cannot be used for the last STATE.
func (s *session) logContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if !s.run.job.Run.Follow {
		return context.WithCancel(ctx)
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-ctx.Done():
			_ = retry.Pause(lasting, lastMoveGrace) // It is cut short when the session has ended.
			cancel()
		case <-lasting.Done():
		}
	}()
	return lasting, cancel
}

// beginIntake has the waiting streams planned, unless that is under way for others.
func (s *session) beginIntake() {
	if s.intake != nil || s.isStale {
		return
	}
	due := slices.DeleteFunc(s.run.inPhase(waiting), func(e *entry) bool { return time.Now().Before(e.notBefore) })
	if len(due) == 0 || s.run.mustEnd() {
		return
	}
	for _, e := range due {
		e.phase = planning
		e.feed.Resume()
	}
	in := &intake{job: &s.run.job, source: s.source, entries: due, cascades: s.run.cascades, scans: s.scans, log: s.newDispatcher(s.log.IsActive())}
	s.intake, s.isSteady = in, false
	s.background.Go(func() error {
		err := in.run(s.backgroundCtx)
		if err == nil {
			s.intakes <- in
		}
		return err
	})
}

// awaitBackground waits a short while for an intake or a scan to end, and then reads the log.
func (s *session) awaitBackground(ctx context.Context) error {
	select {
	case in := <-s.intakes:
		return s.endIntake(ctx, in)
	case <-s.scansEnded:
		s.scanning--
	case <-time.After(busyPoll):
	case <-s.backgroundCtx.Done():
		return nil
	}
	s.noteScanned()
	if s.scanning == 0 && s.intake == nil || s.scanning == 0 && !s.log.IsActive() {
		return s.log.CatchUp(ctx)
	}
	return s.keepUp(ctx)
}

// endIntake has the log read for the intake's streams from here on, and starts the reading of their tables.
func (s *session) endIntake(ctx context.Context, in *intake) error {
	s.intake, s.run.hasConnected = nil, true
	if err := s.log.Absorb(ctx, in.log); err != nil {
		return err
	}
	for _, e := range in.entries {
		if e.phase = working; e.isRead {
			e.phase = scanning
		}
	}
	if len(in.tasks) == 0 {
		return nil
	}
	if err := s.log.Connect(ctx); err != nil {
		return err
	}
	s.scanning++
	s.background.Go(func() error {
		err := s.scans.Run(s.backgroundCtx, in.tasks, func(feed *emit.Feed) { s.scanned.Store(feed, true) })
		if err == nil {
			select {
			case s.scansEnded <- struct{}{}:
			case <-s.backgroundCtx.Done():
			}
		}
		return err
	})
	return nil
}

// noteScanned moves on the entries whose tables have been read.
func (s *session) noteScanned() {
	for _, e := range s.run.inPhase(scanning) {
		if _, isRead := s.scanned.LoadAndDelete(e.feed); isRead {
			e.phase = working
		}
	}
}

// becomeSteady moves the keys once all tables have been read. A run that goes on prints a STATE then.
func (s *session) becomeSteady(ctx context.Context) error {
	s.isSteady = true
	if !s.hasMoreToFollow() {
		return s.moveKeys(ctx)
	}
	s.run.cadence.hurry()
	return s.keepUp(ctx)
}

func (s *session) hasMoreToFollow() bool {
	return s.run.job.Run.Follow && !s.run.mustEnd() &&
		(s.lookout != nil || slices.ContainsFunc(s.run.entries, func(e *entry) bool { return e.phase != done && e.phase != failed }))
}

// awaitLog waits a short while for the log to grow, and sends what it gained.
func (s *session) awaitLog(ctx, logCtx context.Context) error {
	const untilVisible = 5 * time.Millisecond
	if err := s.log.Wait(ctx, s.run.cadence.untilDue(s.patience())); err != nil {
		return err
	}
	before := s.log.Reached()
	if err := s.keepUp(logCtx); err != nil {
		return err
	}
	if s.run.hasKeptUp = true; s.log.Reached() == before {
		return retry.Pause(ctx, untilVisible)
	}
	return nil
}

// keepUp sends what is visible in the log, and when its time has come, moves the keys and prints a STATE.
func (s *session) keepUp(ctx context.Context) error {
	if s.run.job.Run.Follow {
		if err := s.watch.look(ctx, s); err != nil {
			return err
		}
	}
	if !s.keys.IsDue() {
		return s.log.CatchUp(ctx)
	}
	return s.keys.moveKeysFirst(func() error {
		if err := s.log.CatchUp(ctx); err != nil {
			return err
		}
		s.forgiveRestarts()
		return s.moveKeys(ctx)
	})
}

// moveKeys lets the replication keys follow the log: it finds safe values, and then sends all that is visible.
func (s *session) moveKeys(ctx context.Context) error {
	moving := s.log.MovingKeys()
	// Under --follow the clock is read in any case, since its zone may have moved on.
	if len(moving) == 0 && (!s.run.job.Run.Follow || !s.log.IsActive()) {
		return nil
	}
	clock, err := s.source.ReadClock(ctx)
	if err != nil || len(moving) == 0 {
		return err
	}
	questions := make([]*scan.KeyQuestion, len(moving))
	for i, m := range moving {
		questions[i] = &scan.KeyQuestion{Work: m.Work, Feed: m.Feed, Saved: m.Saved, Sent: m.Sent}
	}
	catchUp := func() error { return s.log.CatchUp(ctx) }
	if err := scan.ReadKeys(ctx, s.source.LogPool(), clock, questions, catchUp); err != nil {
		return s.log.Stop(err)
	}
	if err := catchUp(); err != nil {
		return err
	}
	for i, m := range moving {
		if err := s.log.MoveKey(m, questions[i].Reading.Safe); err != nil {
			return err
		}
	}
	return nil
}
