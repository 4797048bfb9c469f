package replay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
)

// childReader is a Table as package cascade sees it.
type childReader struct{ table *Table }

func (r childReader) IsActive() bool { return r.table.isActive() }

func (r childReader) HasHad(event *binlog.Event) bool {
	return r.table.hasHad(event) || r.table.sweep.predates(event)
}

func (r childReader) Stop(cause error) error { return r.table.stop(cause) }

func (r childReader) Answer(problem string, at time.Time) error {
	return r.table.answerRecurring(drift.Cascade, problem, at)
}

func (r childReader) Hold() { r.table.writer() }

func (r childReader) Reread(ctx context.Context, key keyset.Key, record []byte, at time.Time) error {
	t := r.table
	t.dispatcher.buffer.Await(t.feed)
	// The deletes that a split owes are only those which the log holds.
	t.losses.isPossible = t.losses.isPossible || t.dispatcher.options.IsTrial
	// A delete that is already held may have the whole row.
	held := cmp.Or(t.rereads.deletes[key.Identity()], &heldDelete{record: record, at: at})
	t.queueKey(key, held, len(record))
	return t.dispatcher.limitRereads(ctx)
}

func (r childReader) RereadWhere(ctx context.Context, condition string) error {
	if t := r.table; t.stage != deletesOnly {
		t.queueCondition(condition)
	}
	return r.table.dispatcher.limitRereads(ctx)
}

// watchParents has the table's parents watched from where its own reading starts.
func (t *Table) watchParents(ctx context.Context, d *Dispatcher) error {
	t.child = d.options.Cascades.Child(t.feed)
	past := cascade.Remembered
	if t.sweep != nil && t.sweep.isByTime || t.work.Bookmark.Definition == nil {
		past = cascade.Unknown
	}
	return d.parents.Add(ctx, t.child, childReader{t}, t.from, past)
}

// takeParentStatement hands a statement to the watch of parents. A feed that stops there keeps all that came before.
func (d *Dispatcher) takeParentStatement(ctx context.Context, event *binlog.Event, steps []ddl.Step) error {
	var concerned []*Table
	for _, reader := range d.parents.Concerned(event, steps) {
		r, _ := reader.(childReader)
		concerned = append(concerned, r.table)
	}
	if len(concerned) > 0 {
		if err := d.checkpoint(ctx, concerned); err != nil {
			return err
		}
	}
	return d.parents.TakeStatement(ctx, event, steps)
}

// pendingCopy spaces the copies that a problem asks for which may come with every write.
type pendingCopy struct {
	// lastBegan is zero unless this plan has had a copy. notBefore is zero until that has ended.
	lastBegan, notBefore time.Time
	isDue                bool
}

// answerRecurring is answer, except that a copy does not cut short the one before it, which could then never end.
func (t *Table) answerRecurring(cause drift.Cause, problem string, at time.Time) error {
	err := t.answer(cause, problem, at)
	if errors.Is(err, fault.ErrTableChanged) && !t.nextCopy.lastBegan.IsZero() {
		t.nextCopy.isDue = true
		t.feed.Tell("the table is due to be copied again, in the next run or after a pause: " + problem)
		return nil
	}
	return err
}

// beginDueCopy asks for a new plan once the source has had nine times as long as the last copy took.
func (t *Table) beginDueCopy() error {
	const rest, leastRest = 9, time.Second
	c := &t.nextCopy
	switch {
	case c.lastBegan.IsZero():
	case c.notBefore.IsZero() && t.feed.Bookmark().Copy == nil:
		c.notBefore = time.Now().Add(max(rest*time.Since(c.lastBegan), leastRest))
	case c.isDue && !c.notBefore.IsZero() && time.Now().After(c.notBefore):
		return fault.ErrTableChanged
	}
	return nil
}
