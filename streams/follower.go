package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// follower is one stream's place in the log. What it knows reaches the bookmark only at a checkpoint, so
// the saved definition always belongs to the saved position.
type follower struct {
	*work
	tail  *tail
	table table.Name
	// from is where the stream's own reading starts. The reader may start earlier, for other streams.
	from position.Position
	// definition is the table as it was at the reader's place, or nil if that is not known.
	definition *table.Definition
	// changedAt is the start of the last statement that changed the definition, which holds only after it.
	changedAt position.Offset
	// shadow is where an online schema change began. vacated is true between the two halves of its swap.
	shadow  position.Position
	vacated bool
	// keyWasAltered is true after a statement that may have let rows share their key for a while.
	keyWasAltered bool

	// sweep is set until the span that key queries covered has been passed.
	sweep *sweep
	// draining is true once a copy is due, after which only deletes are worth sending.
	draining bool
	// reported holds the problems that have been answered in this pass.
	reported []string

	tableMap *binlog.TableMap
	// decoder is nil if tableMap's rows cannot be read.
	decoder *rows.Decoder
	outlet  *outlet
	rereads rereads
	decoded bool

	// keyCell finds the replication key in tableMap's rows, and highest is its largest value sent so far.
	keyCell          *rows.Cell
	highest, scratch []byte
	// future is a token beyond which a time is ahead of the source's clock.
	future     []byte
	keyMayMove bool
}

func (t *tail) newFollower(w *work, from position.Position, definition *table.Definition) *follower {
	return &follower{work: w, tail: t, table: t.logName(w.Table), from: from, definition: definition}
}

// attach gives a stream a follower if its plan reads the log, or if a copy is due and deletes may be owed.
func (t *tail) attach(ctx context.Context, w *work) error {
	b := t.ledger.read(w.stream)
	draining := b.Recopy != ""
	owesDeletes := w.logProblem == nil && len(w.shape.Key) > 0 && b.Method != spec.FullTable &&
		(w.saved.standing == bookmarks.Usable || b.Mark != nil || !b.SyncedAt.IsZero())
	if draining && !owesDeletes || !draining && !w.plan.FollowsLog {
		return nil
	}
	f := t.newFollower(w, w.saved.at, b.Definition)
	f.draining, f.shadow, f.keyMayMove = draining, b.Shadow, !b.Key.Known
	if b.Mark != nil || w.saved.standing != bookmarks.Usable {
		if err := f.startSweep(ctx, &b); err != nil {
			return err
		}
	}
	t.changedServer = t.changedServer || !f.from.GTID.IsEmpty() && b.Position.Server != t.server.Identity && !draining
	w.follower = f
	return nil
}

// hasHad reports whether the event's transaction lies before the stream's own position.
func (f *follower) hasHad(event *binlog.Event) bool {
	return event.Start.Compare(f.from.Offset) < 0 || f.from.GTID.Has(event.GTID)
}

// doubtsKey reports whether the key may not have been unique at the reader's place, although it is today. A
// bookmark does not hold that doubt, so none is saved until the live table has been reached.
func (f *follower) doubtsKey() bool { return f.keyWasAltered && !f.tail.planIsFixed }

// save moves the bookmark to a boundary up to which everything has been sent.
func (f *follower) save(at position.Position) {
	if f.draining || f.vacated || f.doubtsKey() || at.Compare(f.from.Offset) < 0 || !f.changedAt.IsZero() && at.Compare(f.changedAt) <= 0 {
		return
	}
	if f.sweep != nil && at.Compare(f.sweep.until) >= 0 {
		f.sweep = nil
	}
	f.tail.ledger.update(f.stream, func(b *bookmarks.Bookmark) {
		if f.sweep != nil {
			f.saveSweep(b, at)
			return
		}
		b.Position, b.Shadow, b.Mark = at, f.shadow, nil
		if !at.Time.IsZero() {
			b.SyncedAt = at.Time
		}
		if b.Definition != f.definition {
			noteDefinition(b, f.shape, f.definition)
		}
	})
}

func (f *follower) saveCeiling() {
	f.tail.ledger.update(f.stream, func(b *bookmarks.Bookmark) { f.key.raise(b, f.ceiling) })
	// A key that an open transaction held back gets another chance.
	f.keyMayMove = f.keyMayMove || f.highest != nil && !slices.Equal(f.ceiling, f.highest)
}

func (f *follower) setDefinition(definition *table.Definition) {
	f.definition, f.tableMap, f.decoder = definition, nil, nil
}

// report answers a problem once in a pass. A copy that falls due after the pass's start needs another pass.
func (f *follower) report(r rule, problem string, at time.Time) (err error) {
	if f.draining || slices.Contains(f.reported, problem) {
		return nil
	}
	f.reported = append(f.reported, problem)
	f.tail.ledger.update(f.stream, func(b *bookmarks.Bookmark) {
		err = f.answer(b, r, problem, at)
		f.draining = b.Recopy != ""
	})
	if f.draining && f.tail.planIsFixed {
		return errTableChanged
	}
	return err
}

// warn leaves a standing warning, once in a pass for each topic.
func (f *follower) warn(topic, warning string) {
	if !slices.Contains(f.reported, topic) {
		f.reported = append(f.reported, topic)
		f.tail.ledger.update(f.stream, func(b *bookmarks.Bookmark) { b.Warn(warning) })
	}
}

// takeLoss answers changes that the log does not hold. They have no place in time that a bridge could start from.
func (f *follower) takeLoss(event *binlog.Event) error {
	if f.hasHad(event) || f.sweep.predates(event) {
		return nil
	}
	if !f.draining && (f.OnLogGap == spec.Fail || f.tooLarge()) {
		return fmt.Errorf("there is a gap in the log: %s; to copy the stream again, run `tap-mysql state resync`", event.Reason)
	}
	return f.report(rule{"on_log_gap", spec.Recopy}, "there is a gap in the log: "+event.Reason, event.Time)
}

// findDecoder prepares for an event's table map. It leaves no decoder if the rows cannot be read.
func (f *follower) findDecoder(ctx context.Context, event *binlog.Event) error {
	tableMap := event.Rows.Map
	if f.tableMap == tableMap {
		return nil
	}
	f.tableMap, f.decoder, f.keyCell = nil, nil, nil
	if f.definition == nil {
		if err := f.recoverDefinition(ctx, event); err != nil || f.definition == nil {
			return err
		}
	}
	decoder, err := f.shape.Decoder(f.definition, tableMap)
	if err != nil {
		if mayFit, err := f.answerMisfit(ctx, err, event); err != nil {
			return err
		} else if mayFit {
			return f.findDecoder(ctx, event)
		}
	}
	if f.tableMap, f.decoder = tableMap, decoder; decoder != nil && f.key != nil && f.key.compare != nil {
		f.keyCell = decoder.Cell(f.key.column)
	}
	return nil
}

// answerMisfit gives up a definition that a table map contradicts. It reports whether another is worth trying.
func (f *follower) answerMisfit(ctx context.Context, cause error, event *binlog.Event) (mayFit bool, err error) {
	if f.tail.planIsFixed || f.definition == &f.shape.Table.Definition {
		return false, f.reportMisfit(cause, event)
	}
	settled, err := f.isSettled(ctx, event)
	if err != nil {
		return false, err
	}
	if settled {
		// Only an ALTER that was not logged lies between the two definitions.
		f.decoded = true
		return true, f.adoptLiveDefinition(ctx)
	}
	f.setDefinition(nil)
	return true, f.reportMisfit(cause, event)
}

func (f *follower) reportMisfit(cause error, event *binlog.Event) error {
	if f.tail.planIsFixed {
		return errors.Join(errTableChanged, cause)
	}
	return f.report(f.schemaRule(), fmt.Sprintf("the log holds rows that do not fit the table's columns of that time (%v), "+
		"as after an ALTER that was not logged", cause), event.Time)
}

// recoverDefinition takes the live definition if no statement on the table follows the event.
func (f *follower) recoverDefinition(ctx context.Context, event *binlog.Event) error {
	settled, err := f.isSettled(ctx, event)
	switch {
	case err != nil:
		return err
	case settled:
		f.setDefinition(&f.shape.Table.Definition)
	case f.sweep == nil || !f.sweep.byTime:
		return f.report(f.schemaRule(), unknownColumns, event.Time)
	case !f.sweep.predates(event) && !f.draining:
		f.warnOfUnswept(event.Time, "the table was altered, and the log's older rows cannot be read")
	}
	return nil
}

const unknownColumns = "the table was altered after the position that the log is read from, and its columns at that position are not known"

// isSettled reports whether the event comes with or after the table's last change of columns.
func (f *follower) isSettled(ctx context.Context, event *binlog.Event) (bool, error) {
	t := f.tail
	if t.history == nil {
		history, err := readHistory(ctx, t.log, t.origin, t.start.Offset)
		if err != nil {
			return false, err
		}
		t.history = history
	}
	last, changed := t.history.lastChange(f.table)
	return !changed || event.Start.Compare(last) >= 0, nil
}

// adoptLiveDefinition checks, once no statement on the table is left, that the log's statements led to the table that the server describes.
func (f *follower) adoptLiveDefinition(ctx context.Context) error {
	const unlogged = "the table changed in a way that the log does not show: "
	tracked, live, now := f.definition, &f.shape.Table.Definition, f.tail.clock.Now
	f.setDefinition(live)
	switch {
	case f.vacated:
		f.shadow, f.vacated = position.Position{}, false
		return f.report(f.truncateRule(), replaced, now)
	case tracked == nil || f.draining:
		return nil
	}
	if column := f.misreadColumn(tracked, live); column != "" {
		return f.report(f.schemaRule(), unlogged+"its rows may have been misread from column "+column+" on", now)
	}
	changes := ddl.Compare(tracked, live)
	if err := f.tail.probeAdded(ctx, f.work, changes, nil); err != nil {
		return err
	}
	var problem string
	f.tail.ledger.update(f.stream, func(b *bookmarks.Bookmark) { problem = f.changesProblem(b, changes) })
	if problem == "" {
		return nil
	}
	return f.report(f.schemaRule(), unlogged+problem, now)
}

// misreadColumn names the first column whose values would be wrong if rows of the live table had been decoded
// with the tracked definition. A table map need not show such a difference, and an earlier run may have sent the rows.
func (f *follower) misreadColumn(tracked, live *table.Definition) string {
	if len(tracked.Columns) != len(live.Columns) && !f.decoded {
		return "" // Such rows would not have fitted their table map.
	}
	for i := range min(len(tracked.Columns), len(live.Columns)) {
		then, now := &tracked.Columns[i], &live.Columns[i]
		keepsLabels := len(then.Labels) <= len(now.Labels) && slices.Equal(then.Labels, now.Labels[:len(then.Labels)])
		differs := then.Name != now.Name || then.Charset != now.Charset || !keepsLabels
		if differs && (f.shape.Declares(then.Name) || f.shape.Declares(now.Name)) {
			return now.Name
		}
	}
	return ""
}
