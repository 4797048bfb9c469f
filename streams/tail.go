package streams

import (
	"context"
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// tail is a pass's one reading of the log, for all of its streams. It runs on the pass's own goroutine.
type tail struct {
	*pass
	followers []*follower
	byTable   map[table.Name][]*follower

	reader *binlog.Reader
	// origin is the earliest position of any follower.
	origin position.Position
	// reached is the latest visible end that the reader has got to.
	reached position.Offset
	// held lists the streams whose gates are shut until what was sent for them has been written.
	held []*stream
	// history is read on demand, from origin to the pass's start.
	history history
	// changedServer is true if a stream came from another server. Until the pass's start is reached, such a
	// stream has had transactions that the reader's position does not show, so no position is saved.
	changedServer bool
	// planIsFixed is true once the copies have begun. A table that changes after that needs another pass.
	planIsFixed bool

	sink          sink
	before, after binlog.Image
	record        []byte
	// rereadBytes is the size of all the keys and deletes that wait to be read again.
	rereadBytes int
	// code is nil until a write is met that was logged as text.
	code *storedCode
}

func newTail(p *pass) *tail {
	return &tail{pass: p, sink: sink{session: p.session}}
}

func (t *tail) close() {
	if t.reader != nil {
		t.reader.Close()
	}
	t.reader, t.origin = nil, position.Position{}
}

// index lists the followers that are still at work.
func (t *tail) index() {
	t.followers, t.byTable = nil, map[table.Name][]*follower{}
	for _, w := range t.active() {
		if f := w.follower; f != nil {
			t.followers, t.byTable[f.table] = append(t.followers, f), append(t.byTable[f.table], f)
			if t.reader == nil && (t.origin.IsZero() || f.from.Compare(t.origin.Offset) < 0) {
				t.origin = f.from
			}
		}
	}
}

// reachStart brings every stream that reads the log up to the pass's start, where the live tables hold.
func (t *tail) reachStart(ctx context.Context) error {
	for _, w := range t.active() {
		if err := t.attach(ctx, w); err != nil {
			if err := t.stop(w, err); err != nil {
				return err
			}
		}
	}
	t.index()
	defer t.release()
	if err := t.advance(ctx, t.start.Offset); err != nil {
		return err
	}
	if err := t.each(t.followers, func(f *follower) error { return f.adoptLiveDefinition(ctx) }); err != nil {
		return err
	}
	t.planIsFixed = true
	return t.checkpoint(ctx, t.followers)
}

// catchUp sends all that is visible in the log now.
func (t *tail) catchUp(ctx context.Context) error {
	if !t.hasFollowers() {
		return t.out.Flush()
	}
	end, err := t.log.VisibleEnd(ctx)
	if err != nil {
		return t.stopAll(err)
	}
	defer t.release()
	if err := t.advance(ctx, end); err != nil {
		return err
	}
	if err := t.checkpoint(ctx, t.followers); err != nil {
		return err
	}
	return t.out.Flush()
}

func (t *tail) hasFollowers() bool {
	return slices.ContainsFunc(t.followers, func(f *follower) bool { return !f.isStopped() })
}

// hold waits for the stream's chunks to be written, and keeps it from reading others. An append-only stream
// has no order to keep.
func (t *tail) hold(f *follower) {
	if !f.isHeld && len(f.shape.Key) > 0 {
		f.gate.Lock()
		f.isHeld, t.held = true, append(t.held, f.stream)
	}
}

func (t *tail) release() {
	for _, s := range t.held {
		s.isHeld = false
		s.gate.Unlock()
	}
	t.held = t.held[:0]
}

// connect opens the reader. While it is open, the server does not purge the file that it is in.
func (t *tail) connect(ctx context.Context) error {
	if t.reader != nil || !t.hasFollowers() {
		return nil
	}
	reader, err := t.log.Read(ctx, t.origin, func(name table.Name) bool { return len(t.byTable[name]) > 0 })
	if err != nil {
		return t.stopAll(err)
	}
	t.reader = reader
	return nil
}

// advance hands out the events up to a visible end.
func (t *tail) advance(ctx context.Context, until position.Offset) error {
	if t.origin.Compare(until) < 0 {
		if err := t.connect(ctx); err != nil {
			return err
		}
	}
	for t.reader != nil && t.hasFollowers() {
		event, err := t.reader.Next(ctx, until)
		switch {
		case err != nil:
			err = t.abandon(ctx, err)
		case event != nil:
			err = t.dispatch(ctx, event)
		default:
			t.reached = until
			t.Progress.Lag(0)
			return nil
		}
		if err != nil {
			return err
		}
	}
	// With no follower left the reader may be inside a transaction, so later ones need a reader of their own.
	if !t.hasFollowers() {
		t.close()
	}
	t.reached = until
	return nil
}

// abandon saves how far a broken reader got. A lost connection ends the pass, and anything else the followers.
func (t *tail) abandon(ctx context.Context, cause error) error {
	if err := t.checkpoint(ctx, t.followers); isOutputError(err) {
		return err
	}
	return t.stopAll(cause)
}

func (t *tail) stopAll(cause error) error {
	return t.each(t.followers, func(*follower) error { return cause })
}

// each calls do for the followers that are still at work, and stops those for which it fails.
func (t *tail) each(followers []*follower, do func(*follower) error) error {
	for _, f := range followers {
		if f.isStopped() {
			continue
		}
		if err := do(f); err != nil {
			if err := t.stop(f.work, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tail) dispatch(ctx context.Context, event *binlog.Event) error {
	switch event.Kind {
	case binlog.RowsEvent:
		unread := event.Rows
		return t.each(t.byTable[event.Rows.Map.Name], func(f *follower) error {
			event.Rows = unread
			t.hold(f)
			return f.takeRows(ctx, event)
		})
	case binlog.StatementEvent:
		return t.takeStatement(ctx, event)
	case binlog.LostEvent:
		return t.each(t.followers, func(f *follower) error { return f.takeLoss(event) })
	case binlog.UncleanStopEvent:
		return t.each(t.followers, func(f *follower) error { return f.takeUncleanStop(event) })
	default:
		if !t.ledger.due() {
			return nil
		}
		if !event.Time.IsZero() {
			t.Progress.Lag(t.clock.now().Sub(event.Time))
		}
		if err := t.checkpoint(ctx, t.followers); err != nil {
			return err
		}
		return t.ledger.print()
	}
}

// checkpoint sends what the followers still owe, and moves their bookmarks to the reader's last boundary.
func (t *tail) checkpoint(ctx context.Context, followers []*follower) error {
	owing := t.each(followers, func(f *follower) error { return f.flushRereads(ctx) })
	if err := t.sink.flush(); err != nil {
		return err
	}
	if owing == nil {
		t.release()
	}
	at := t.position()
	if t.changedServer && !t.isPastStart() {
		return owing
	}
	for _, f := range followers {
		if f.outlet = nil; !f.isStopped() && len(f.rereads.keys) == 0 {
			f.save(at)
		}
	}
	return owing
}

// position gives the last boundary, with the time up to which the log has been read.
func (t *tail) position() position.Position {
	if t.reader == nil {
		return t.start
	}
	at := t.reader.Position()
	if t.isPastStart() && at.Compare(t.start.Offset) <= 0 {
		covered := at.Time
		if at = t.start; covered.After(at.Time) {
			at.Time = covered
		}
	}
	return at
}

// isPastStart reports whether the pass's start has been reached.
func (t *tail) isPastStart() bool { return !t.reached.IsZero() }

// moveKeys lets the replication keys follow the log: it takes ceilings, and then sends all that is visible.
func (t *tail) moveKeys(ctx context.Context) error {
	var moving []*work
	for _, f := range t.followers {
		if b := t.ledger.read(f.stream); !f.isStopped() && f.key != nil && f.keyMayMove && b.Copy == nil && !b.Bridging {
			moving, f.keyMayMove = append(moving, f.work), false
		}
	}
	if len(moving) == 0 {
		return nil
	}
	if err := t.readTime(ctx); err != nil {
		return err
	}
	if err := t.takeCeilings(ctx, moving, func() error { return t.catchUp(ctx) }); err != nil {
		return err
	}
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	for _, w := range moving {
		if !w.isStopped() {
			w.follower.saveCeiling()
		}
	}
	return nil
}
