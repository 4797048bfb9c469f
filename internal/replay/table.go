package replay

import (
	"context"
	"fmt"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/partition"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// stage is how far a Table's reading has come.
type stage int

const (
	// catchingUp reads the log before the baseline, where the table may have been another than it is today.
	catchingUp stage = iota
	// deletesOnly does the same once a copy is due, after which nothing else is worth sending.
	deletesOnly
	// live reads the log after the baseline. A change of the table then needs a new plan.
	live
	// ended reads no more, and leaves the feed running.
	ended
)

// Table is one feed's place in the log. What it knows reaches the bookmark only at a checkpoint, so the saved definition
// always belongs to the saved position.
type Table struct {
	dispatcher *Dispatcher
	work       *plan.Work
	feed       *emit.Feed
	base       *baseline.Baseline
	// name is the table's in the log.
	name  table.Name
	stage stage
	// isLate is true if the deletes come after rows of the copy that they should have preceded.
	isLate bool

	// from is where the feed's own reading starts. The reader may start earlier, for others.
	from     position.Position
	history  history
	absence  absence
	decoding decoding
	// pause is how many bytes of its rows are still to be kept out of the backlog.
	pause int
	// sweep is set until the span that key queries covered has been passed.
	sweep *sweep
	// overlap is set for a table with no key until the log has passed its copy.
	overlap *Overlap

	// appendedAt is the time of the first row that a table with no key has been sent beyond its bookmark, or zero.
	// appendedIn is the start of the last one's transaction.
	appendedAt time.Time
	appendedIn position.Offset

	// child is nil if the table is gone.
	child    *cascade.Child
	nextCopy pendingCopy
	empty    partition.Empty

	rereads rereads
	keys    sentKeys
	// answered gives the second in which each problem was last answered, which spares the bookmark a step for each row.
	answered map[string]int64
	losses   losses
}

// history is what the statements so far have made of the table.
type history struct {
	// definition is the table as it was at the reader's place, or nil if that is not known.
	definition *table.Definition
	// columnIDs are those of the definition.
	columnIDs memo.ColumnIDs
	// changedAt is the start of the last statement that changed the definition, which holds only after it.
	changedAt position.Offset
	// shadow is where an online schema change began.
	shadow position.Position
	// keyWasAltered is true after a statement that may have let rows share their key for a while.
	keyWasAltered bool
}

func newTable(work *plan.Work, feed *emit.Feed, base *baseline.Baseline) *Table {
	t := &Table{work: work, feed: feed, base: base, name: base.LogName(work.Stream.Table), answered: map[string]int64{}}
	if feed.Bookmark().Copy != nil {
		t.nextCopy.lastBegan = time.Now()
	}
	if work.Key.IsOrdered() {
		t.keys.logged, t.keys.copied = work.HighestKey(work.Clock), work.Key.Highest()
	}
	return t
}

// Add has the log read for a feed from its bookmark, if its plan says so, or if a copy is due and deletes may be owed.
func (d *Dispatcher) Add(ctx context.Context, work *plan.Work, feed *emit.Feed, base *baseline.Baseline) error {
	b := &work.Bookmark
	if err := d.noteOwed(ctx, work, feed, base); err != nil {
		return err
	}
	t := newTable(work, feed, base)
	owesDeletes := work.IsLogged && len(work.Shape.Key) > 0 && b.Method != spec.FullTable &&
		(work.Saved.IsUsable() || b.Mark != nil || !b.SyncedAt.IsZero())
	switch isDue := b.Recopy != ""; {
	case isDue && !owesDeletes, !isDue && !work.Plan.FollowsLog:
		return nil
	case isDue:
		t.stage = deletesOnly
	}
	t.from, t.history.definition, t.history.shadow, t.keys.mayMove = work.Saved.At, b.Definition, b.Shadow, !b.Key.Known
	t.history.columnIDs = b.Memo.ColumnIDs
	if err := t.findStart(ctx, b); err != nil {
		return t.stop(err)
	}
	if t.sweep == nil {
		t.empty = partition.Resume(b.Memo.EmptyPartitions, b.Position)
	}
	if err := t.watchParents(ctx, d); err != nil {
		return t.stop(err)
	}
	hasMoved := !t.from.GTID.IsEmpty() && b.Position.Server != base.Start().Server
	d.hasMovedTable = d.hasMovedTable || hasMoved && t.stage != deletesOnly
	d.add(t)
	return nil
}

func (t *Table) findStart(ctx context.Context, b *bookmarks.Bookmark) (err error) {
	if t.overlap, err = savedOverlap(ctx, t.base, b); err != nil || t.work.IsGone || b.Mark == nil && t.work.Saved.IsUsable() {
		return err
	}
	return t.startSweep(ctx, b)
}

// AddCopied has the log read for a feed whose copy begins at the baseline. The overlap is nil for a table with a key.
func (d *Dispatcher) AddCopied(work *plan.Work, feed *emit.Feed, base *baseline.Baseline, overlap *Overlap) {
	t := newTable(work, feed, base)
	t.stage, t.from, t.history.definition, t.overlap = live, work.Start, &work.Shape.Table.Definition, overlap
	t.child = d.options.Cascades.Child(feed)
	d.parents.AddCopied(t.child, childReader{t})
	d.add(t)
}

func (t *Table) isActive() bool { return t.stage != ended && t.feed.Stopped() == nil }

// stop answers an error. It gives it back if it concerns all feeds.
func (t *Table) stop(cause error) error {
	// Nothing in the log may stand in the way of a copy, nor fail a table that is gone.
	if emit.ConcernsAll(cause) || t.stage != deletesOnly && !t.work.IsGone {
		return t.feed.Stop(cause)
	}
	t.stage = ended
	t.feed.Tell(fmt.Sprintf("the log's last deletes cannot be sent (%v); if the target ignores ACTIVATE_VERSION, run `tap-mysql verify --repair`", cause))
	return nil
}

// hasHad reports whether the event's transaction lies before the feed's own position.
func (t *Table) hasHad(event *binlog.Event) bool {
	return event.Start.Compare(t.from.Offset) < 0 || t.from.GTID.Has(event.GTID)
}

// doubtsKey reports whether the key may not have been unique at the reader's place, although it is today. A
// bookmark does not hold that doubt, so none is saved until the live table has been reached.
func (t *Table) doubtsKey() bool { return t.history.keyWasAltered && t.stage != live }

// save moves the bookmark to a boundary, if everything up to it has been sent.
func (t *Table) save(at position.Position) error {
	h := &t.history
	// A table that is gone may come back, and is then read again for the rows that could not be looked up. One with no
	// key has none such, and would get its rows twice.
	isOwing := !t.isActive() || t.stage == deletesOnly || t.work.IsGone && len(t.work.Shape.Key) > 0 || !t.rereads.isEmpty() || !t.child.MaySave(at.Offset)
	if isOwing || t.absence.isAway || t.doubtsKey() || t.isBetweenColumnIDs() || at.Compare(t.from.Offset) < 0 || !h.changedAt.IsZero() && at.Compare(h.changedAt) <= 0 {
		return nil
	}
	if at.Compare(t.appendedIn) > 0 {
		t.appendedAt = time.Time{}
	}
	if t.sweep != nil && at.Compare(t.sweep.until) < 0 {
		return t.saveSweep(at)
	}
	t.sweep = nil
	steps := []step.Step{step.AdvanceLog(t.work.Shape, at, h.definition, h.shadow), step.NoteColumnIDs(h.columnIDs)}
	steps = append(append(steps, t.child.Steps(at.Offset)...), step.NoteEmptyPartitions(t.empty.At(at)))
	if t.overlap.isPassedAt(at.Offset) {
		t.overlap, steps = nil, append(steps, step.NoteOverlap(position.Position{}))
	}
	return t.dispatcher.buffer.Commit(t.feed, steps...)
}

// answer applies the stream's policy to a problem by which rows may also have gone.
func (t *Table) answer(cause drift.Cause, problem string, at time.Time) error {
	t.losses.noteProblem()
	t.empty.Forget()
	return t.applyPolicy(cause, problem, at)
}

// applyPolicy answers a problem. A copy that falls due after the baseline needs a new plan.
func (t *Table) applyPolicy(cause drift.Cause, problem string, at time.Time) error {
	if t.work.IsGone && len(t.work.Shape.Key) == 0 {
		// The position stays before the problem, which is answered if the table comes back.
		t.stage = deletesOnly
	}
	if t.stage == deletesOnly || t.work.IsGone || t.isRepeat(problem, at) {
		return nil
	}
	answer, err := t.work.Judge().Answer(cause, problem, at)
	if err != nil {
		return err
	}
	t.feed.Apply(step.Answer(answer))
	switch {
	case !answer.IsRecopy():
	case t.stage == live:
		return fault.ErrTableChanged
	default:
		t.stage = deletesOnly
	}
	return nil
}

func (t *Table) isRepeat(topic string, at time.Time) bool {
	last, wasAnswered := t.answered[topic]
	if wasAnswered && at.Unix() <= last {
		return true
	}
	t.answered[topic] = at.Unix()
	return false
}

// takeLoss answers changes that the log does not hold.
func (t *Table) takeLoss(event *binlog.Event) error {
	if t.hasHad(event) || t.sweep.predates(event) {
		return nil
	}
	return t.answer(drift.LogGap, "there is a gap in the log: "+event.Reason, event.Time)
}

// takeUncleanStop warns of a crash that may have cost the log or the tables transactions that the other has.
func (t *Table) takeUncleanStop(event *binlog.Event) error {
	if cause := drift.CrashRisk(t.work.Shape.Table, t.base.Durability()); cause != "" && !t.hasHad(event) && !t.sweep.predates(event) {
		t.feed.Apply(step.Warn(drift.UncleanStop(event.Reason, cause)))
	}
	return nil
}
