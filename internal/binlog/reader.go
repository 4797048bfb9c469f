package binlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/table"
)

const (
	// batchLimit is how much of a transaction is held in memory while its fate is unknown.
	batchLimit = 16 << 20
	// boundaryInterval is how much of the log may pass without an event being given.
	boundaryInterval = 4 << 20
	// pollInterval spaces the checks of a wait that has no packet to wake it.
	pollInterval = 50 * time.Millisecond
)

var errReaderClosed = errors.New("the reader of the binary log is closed")

// Kind tells which part of an Event is filled.
type Kind uint8

const (
	// RowsEvent has rows of a wanted table.
	RowsEvent Kind = iota + 1
	// StatementEvent has any statement but transaction control, whichever tables are wanted.
	StatementEvent
	// LostEvent has the reason why some changes, to any table, cannot be read.
	LostEvent
	// BoundaryEvent follows each transaction that gave an event, and each long stretch that gave none.
	// The Reader's position then covers all that was given.
	BoundaryEvent
	// UncleanStopEvent tells that the server stopped without closing its log. Whether log and tables may differ
	// since then depends on the Log's Durability and on a table's engine.
	UncleanStopEvent
)

// Event is a part of a committed transaction. It is valid until the Reader's next call.
type Event struct {
	Kind Kind
	// Start is where the transaction begins. For XA, this and the next two fields are those of the commit.
	Start position.Offset
	GTID  position.GTID
	// Time is when the transaction committed. Before MySQL 8.0, and on MariaDB, it is when its last statement began.
	Time      time.Time
	Rows      Rows
	Statement Statement
	Reason    string
}

// phase is what a Reader is doing with the current transaction.
type phase uint8

const (
	// gathering reads the transaction, and copies what is wanted to the batch.
	gathering phase = iota
	// draining gives the batch.
	draining
	// replaying gives a transaction that was too large for the batch, from a second reading.
	replaying
	// finished has given everything but the boundary.
	finished
)

// Reader gives the committed changes of the log in order.
type Reader struct {
	log    *Log
	cursor *cursor
	want   func(table.Name) bool
	maps   tableMaps
	resets int64
	// since is the time of the position that the reader started from.
	since time.Time
	// failed is the error that ended the reader.
	failed error

	phase    phase
	current  gathered
	batch    batch
	replay   replay
	prepared preparedSet

	event    Event
	query    query
	inflater inflater
	// announced is the offset of the last BoundaryEvent, and waited that of the last Wait that found more.
	announced, waited position.Offset
}

// gathered is what the reader knows of the current transaction beyond its batch.
type gathered struct {
	// keepsAll is true when it is too early to ask which tables are wanted: the transaction commits
	// later, or holds a statement that may change the answer.
	keepsAll bool
	// overflowed is true when the batch was given up.
	overflowed bool
	// certain is true when the transaction is known to commit.
	certain bool
	// given is the number of the last event that was given before the end was read.
	given int
	// gave is true once any event was given.
	gave bool
}

// Read opens the main dump at a position that Observe, Locate, Since or a Reader gave. Want is asked at
// each table map, so its answer may change between transactions.
func (l *Log) Read(ctx context.Context, from position.Position, want func(table.Name) bool) (*Reader, error) {
	return l.newReader(ctx, from, want, l.serverID)
}

// Scan is Read on a side dump, which disturbs neither the main one nor any other replica.
func (l *Log) Scan(ctx context.Context, from position.Position, want func(table.Name) bool) (*Reader, error) {
	return l.newReader(ctx, from, want, sideID)
}

func (l *Log) newReader(ctx context.Context, from position.Position, want func(table.Name) bool, serverID uint32) (*Reader, error) {
	resets := l.resets.Load()
	c, err := l.cursorAt(ctx, from, serverID)
	if err != nil {
		return nil, err
	}
	r := &Reader{log: l, cursor: c, want: want, maps: tableMaps{log: l}, resets: resets, since: from.Time, announced: c.boundary}
	r.prepared.unsearched = c.boundary
	return r, nil
}

// Close ends the reader's connections.
func (r *Reader) Close() {
	r.cursor.close()
	r.replay.close()
	if r.failed == nil {
		r.failed = errReaderClosed
	}
}

// Want replaces the question that is asked at each table map, for a reader that passes to another owner.
func (r *Reader) Want(want func(table.Name) bool) { r.want = want }

// Offset gives the last boundary that was given or passed.
func (r *Reader) Offset() position.Offset { return r.cursor.boundary }

// Position gives the same boundary in full.
func (r *Reader) Position() position.Position {
	p := r.cursor.position()
	if r.since.After(p.Time) {
		p.Time = r.since
	}
	// On a quiet server no event tells that time has passed.
	if seen := r.log.visible.Load(); seen != nil && seen.resets == r.resets && seen.end.Compare(p.Offset) <= 0 && seen.time.After(p.Time) {
		p.Time = seen.time
	}
	return p
}

// Next gives the next event of the transactions that end at or before until, or nil when there are no
// more. The log must reach until. After an error the reader gives nothing more, but its position holds.
func (r *Reader) Next(ctx context.Context, until position.Offset) (*Event, error) {
	if r.failed != nil {
		return nil, r.failed
	}
	r.event.Rows = Rows{} // It may hold on to a huge buffer.
	event, err := r.next(ctx, until)
	if err == nil && event == nil && r.resets != r.log.resets.Load() {
		err = fmt.Errorf("%w: it now ends before %s, so it was reset; run again", ErrMoved, r.Offset())
	}
	if err != nil {
		r.failed = err
		return nil, err
	}
	return event, nil
}

func (r *Reader) next(ctx context.Context, until position.Offset) (*Event, error) {
	for c := r.cursor; ; {
		var ready bool
		var err error
		switch {
		case len(c.notices) > 0:
			r.event, c.notices, ready = c.notices[0], c.notices[1:], true
		case r.phase == draining:
			ready, err = r.drain()
		case r.phase == replaying:
			ready, err = r.continueReplay(ctx)
		case r.phase == finished:
			ready = r.finish()
		case !c.inside && c.boundary.Compare(until) >= 0, c.ended() && c.at.Compare(until) > 0:
			return nil, nil
		case c.ended():
			ready, err = r.conclude(ctx)
		default:
			err = r.gather(ctx, until)
		}
		if err != nil {
			return nil, err
		}
		if ready {
			return &r.event, nil
		}
	}
}

// gather reads on until the transaction ends, or some of it can be given early.
func (r *Reader) gather(ctx context.Context, until position.Offset) error {
	c, tx := r.cursor, &r.cursor.tx
	if !c.inside {
		r.current, r.maps.stale = gathered{}, true
		r.batch.clear()
	}
	for r.phase == gathering {
		role, err := c.step(ctx)
		if err != nil {
			return err
		}
		if role != roleNone && !r.current.overflowed {
			if err := r.keep(role); err != nil {
				return c.failure(ctx, err)
			}
		}
		if !c.inside || tx.fate != undecided {
			break
		}
		if r.batch.size() >= batchLimit || (r.current.certain && r.batch.size() >= earlyBatch) {
			r.relieve(ctx, until)
		}
	}
	return nil
}

// keep copies the current event to the batch if it is wanted.
func (r *Reader) keep(role role) error {
	event, tx := r.cursor.event, &r.cursor.tx
	r.current.keepsAll = r.current.keepsAll || tx.xa || role == roleStatement
	switch role {
	case roleMap:
		if r.current.keepsAll {
			return r.maps.bind(event, everything)
		}
		return r.maps.bind(event, r.want)
	case roleRows:
		table, err := r.maps.of(event)
		if table != nil {
			r.batch.addRows(tx.events, event, table)
		}
		return err
	case roleStatement:
		r.batch.add(role, tx.events, event, nil)
	case roleLoss:
		r.batch.add(role, tx.events, []byte(tx.loss), nil)
	case roleNone:
	}
	return nil
}

func everything(table.Name) bool { return true }

// conclude decides what to give of a transaction whose end has been read.
func (r *Reader) conclude(ctx context.Context) (ready bool, err error) {
	tx := &r.cursor.tx
	switch {
	case tx.fate == prepared:
		r.prepared.add(tx, &r.batch, r.current.overflowed)
		r.phase = finished
	case tx.fate == xaRolledBack:
		r.prepared.take(tx.xid)
		r.phase = finished
	case tx.fate == xaCommitted:
		return r.commitPrepared(ctx)
	case r.current.overflowed:
		return false, r.replayCurrent()
	case len(r.batch.items) == 0:
		r.phase = finished
	default:
		r.batch.rollbacks, r.phase = tx.rollbacks, draining
	}
	return false, nil
}

func (r *Reader) drain() (ready bool, err error) {
	for next := r.batch.next(); next != nil; next = r.batch.next() {
		if next.role != roleRows || !r.current.keepsAll || r.want(next.table.Name) || next.table.Alike != nil {
			err := r.present(next.role, r.batch.data(next), next.table)
			r.event.Rows.Doubtful = r.batch.doubtful.has(next.number)
			return true, err
		}
	}
	r.batch.clear()
	if r.phase = gathering; r.cursor.ended() {
		r.phase = finished
	}
	return false, nil
}

// present fills the event from a part of the current transaction.
func (r *Reader) present(role role, data []byte, table *TableMap) (err error) {
	r.current.gave = true
	switch role {
	case roleRows:
		r.stamp(RowsEvent)
		err = r.event.Rows.open(data, table, &r.inflater)
	case roleStatement:
		r.stamp(StatementEvent)
		err = r.query.read(data, &r.inflater)
		r.event.Statement = r.log.statement(&r.query, r.cursor.head)
	default:
		r.stamp(LostEvent)
		r.event.Reason = string(data)
	}
	if err != nil {
		return withRemedy(fmt.Errorf("read the transaction at %s in the binary log: %w", r.event.Start, err))
	}
	return nil
}

func (r *Reader) stamp(kind Kind) {
	tx := &r.cursor.tx
	r.event.Kind, r.event.Start, r.event.GTID, r.event.Time = kind, tx.start, tx.gtid, time.UnixMicro(tx.micros).UTC()
}

// finish passes the current transaction, and reports whether to announce the boundary after it.
func (r *Reader) finish() (ready bool) {
	c := r.cursor
	c.pass()
	r.phase = gathering
	if !r.current.gave && c.boundary.File == r.announced.File && c.boundary.Pos-r.announced.Pos < boundaryInterval {
		return false
	}
	r.announced = c.boundary
	r.stamp(BoundaryEvent)
	return true
}

// Wait returns when the log has more than the reader has passed, or the limit is over.
func (r *Reader) Wait(ctx context.Context, limit time.Duration) error {
	if r.failed != nil {
		return r.failed
	}
	if r.waited == r.Offset() {
		// What the last wait found was not read, so it is not visible yet. The caller must not spin on it.
		return retry.Pause(ctx, min(limit, pollInterval))
	}
	more, err := r.await(ctx, limit)
	if more {
		r.waited = r.Offset()
	}
	if ctx.Err() == nil {
		r.failed = err
	}
	return err
}

func (r *Reader) await(ctx context.Context, limit time.Duration) (more bool, err error) {
	if r.cursor.inside {
		return true, nil
	}
	if r.cursor.serverID != sideID {
		return r.cursor.await(ctx, limit)
	}
	for deadline := time.Now().Add(limit); err == nil; err = retry.Pause(ctx, min(time.Until(deadline), pollInterval)) {
		end, err := r.log.End(ctx)
		if more = end.Compare(r.Offset()) > 0; more || err != nil || !time.Now().Before(deadline) {
			return more, err
		}
	}
	return false, err
}
