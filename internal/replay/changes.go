package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/value"
)

// routeRows has a rows event taken now or later, but in its order.
func (d *Dispatcher) routeRows(ctx context.Context, event *binlog.Event) error {
	// What a change may have cascaded to comes after the earlier changes of those rows.
	if event.Rows.Operation != binlog.Insert && d.parents.MayAnswer(event.Rows.Map.Name) {
		if err := d.clearBacklog(ctx); err != nil {
			return err
		}
	}
	if err := d.parents.TakeRows(ctx, event); err != nil {
		return err
	}
	if isPostponed, err := d.postpone(ctx, event); isPostponed || err != nil {
		return err
	}
	if err := d.clearBacklog(ctx); err != nil {
		return err
	}
	return d.takeRows(ctx, event)
}

// takeRows hands a rows event to its table. A MERGE table's rows go to its parts, any of which may hold them.
func (d *Dispatcher) takeRows(ctx context.Context, event *binlog.Event) error {
	unread := event.Rows
	err := d.each(d.named(unread.Map.Name), func(t *Table) error {
		event.Rows = unread
		return t.takeRows(ctx, event)
	})
	for i := 0; err == nil && i < len(unread.Map.Alike); i++ {
		part := unread.Map.Alike[i]
		err = d.each(d.named(part.Name), func(t *Table) error {
			if !strings.EqualFold(t.work.Shape.Table.Engine, "MyISAM") {
				return nil
			}
			event.Rows = unread
			event.Rows.Map, event.Rows.Doubtful = part, true
			return t.takeRows(ctx, event)
		})
	}
	return err
}

func (t *Table) takeRows(ctx context.Context, event *binlog.Event) error {
	if t.hasHad(event) {
		return nil
	}
	if t.overlap.holds(event) {
		t.empty.Forget()
		return nil
	}
	if event.Rows.Map.Name != t.name {
		t.absence.wasTouched = true
		return nil
	}
	t.losses.hasLived = true
	if err := t.findDecoder(ctx, event); err != nil || t.decoding.decoder == nil {
		t.sweep.loseTrack()
		t.empty.Forget()
		return err
	}
	t.decoding.hasDecoded = true
	t.warnOfUnsteadyColumn(event.Time)
	err := t.dispatcher.changes.Each(event, t.decoding.decoder, func(c *rows.Change) error { return t.takeChange(ctx, c) })
	if errors.Is(err, value.ErrMismatch) {
		err = t.reportMisfit(value.ErrMismatch, event)
	}
	if err != nil {
		return err
	}
	return t.dispatcher.limitRereads(ctx)
}

// warnOfUnsteadyColumn answers logged rows that hold a virtual column as the writer's session computed it.
func (t *Table) warnOfUnsteadyColumn(at time.Time) {
	if column := t.decoding.decoder.Unsteady; column != "" && t.stage != deletesOnly && !t.isRepeat("unsteady", at) {
		t.feed.Apply(step.Warn(fmt.Sprintf("rows from the log may differ from a copy in virtual column %s, since the log holds it as the writer computed it "+
			"(say, in its time zone), and the stream has no key to read them by; add a primary key or leave the column out, "+
			"then run `tap-mysql state resync`", column)))
	}
}

func (t *Table) takeChange(ctx context.Context, c *rows.Change) error {
	t.empty.TakeChange(t.work.Shape.Table, c)
	if err := t.Filter(ctx, c); err != nil {
		return err
	}
	isSweeping := t.sweep.covers(c.Event)
	switch {
	case c.Event.Rows.Doubtful && len(t.work.Shape.Key) == 0:
		return t.answer(drift.StatementDML, "the log holds changes that may have been rolled back to a savepoint, or made in another part of a MERGE table, "+
			"and with no key they cannot be read from the table", c.Event.Time)
	case len(t.work.Shape.Key) == 0:
		return t.appendChange(c, isSweeping)
	case !c.IsIdentified():
		return t.answer(drift.SchemaChange, "the log holds changes without the stream's key properties as they are now", c.Event.Time)
	case c.Event.Rows.Doubtful, t.child.MustReread(c.Event):
		t.sweep.loseTrack()
		return t.Reread(ctx, c)
	case t.isLate && c.MayRemove():
		return t.rereadOrDelete(c, c.Before, c.Was)
	case t.stage == deletesOnly && c.Removes():
		return t.sendDelete(c)
	case t.stage == deletesOnly:
		return nil
	case isSweeping:
		return t.sweepChange(c)
	}
	return t.sendChange(c)
}

// sendChange sends a change as the log holds it.
func (t *Table) sendChange(c *rows.Change) error {
	if len(t.work.Shape.Noted) > 0 && c.Was == filter.In {
		// The index must change in the order of the records.
		t.writer()
		t.dispatcher.buffer.Await(t.feed)
		if err := t.child.Forget(c); err != nil {
			return err
		}
	}
	switch {
	case c.Removes():
		if err := t.remove(c); err != nil {
			return err
		}
	case c.MayRemove():
		return t.rereadOrDelete(c, c.Before, c.Was)
	}
	if c.Is == filter.Out {
		return nil
	}
	if _, isSent, err := t.sendRow(c); isSent || err != nil {
		return err
	}
	// The table has the last word, so a row that cannot be sent fails the stream only for as long as it is there.
	return t.reread(c, c.After)
}

// remove takes the old key from the target. Where no unique index backs the key, another row may hold it too.
func (t *Table) remove(c *rows.Change) error {
	if shape := t.work.Shape; shape.Key.IsUniqueIn(shape.Table) && !t.doubtsKey() {
		return t.sendDelete(c)
	}
	return t.rereadOrDelete(c, c.Before, c.Was)
}

// appendChange serves a stream with no key, whose rows can be neither deleted nor read again.
func (t *Table) appendChange(c *rows.Change, isSweeping bool) error {
	if t.stage == deletesOnly {
		return nil
	}
	at := c.Event.Time
	isStale := c.Before != nil && c.Was != filter.Out
	if policy := t.work.Stream.OnKeylessChange; isStale && (policy == spec.Recopy || policy == spec.Fail) {
		if err := t.answerRecurring(drift.KeylessChange, "rows were updated or deleted, and the table has no key", at); err != nil || t.feed.Bookmark().Recopy != "" {
			return err
		}
	} else if isStale && !t.isRepeat("append-only", at) {
		t.feed.Apply(step.WarnSince(fmt.Sprintf("the target keeps rows that were updated or deleted from %s on, because the table has no key; "+
			"run `tap-mysql state resync`, or add one, %s", drift.FormatTime(at), drift.AfterNewKey)))
	}
	if c.After == nil && t.work.Shape.LogMetadata && c.Was == filter.In {
		return t.sendDelete(c)
	}
	if c.Is == filter.Out || isSweeping && t.wasQueried(c) {
		return nil
	}
	if t.overlap.mayHold(c.Event) && !t.isRepeat("overlap", at) {
		t.feed.Apply(step.WarnSince(fmt.Sprintf("the target may hold twice the rows that were written as the copy began, at %s, because the table has no key; "+
			"run `tap-mysql state resync` while the table is quiet, or add one, %s", drift.FormatTime(at), drift.AfterNewKey)))
	}
	why, isSent, err := t.sendRow(c)
	if isSent {
		t.appendedAt, t.appendedIn = cmp.Or(t.appendedAt, at), c.Event.Start
	}
	if isSent || err != nil {
		return err
	}
	if column := c.Decoder.LacksOnlyVirtual(c.After); column != "" {
		why = "the server leaves virtual column " + column + " out of the rows that it logs for an update"
		t.feed.Tell(why + ", and the table has no key to read them by, so each update falls under on_statement_dml; " +
			"add a primary key, or leave the column out")
	}
	return t.answer(drift.StatementDML, why+", and with no key it cannot be read from the table", at)
}

// warnOfReplay answers a reading that ends with rows beyond the bookmark, which the next one will append again.
func (t *Table) warnOfReplay() {
	if !t.appendedAt.IsZero() {
		t.feed.Apply(step.WarnSince(fmt.Sprintf("the target may hold twice some rows that were written from %s on, because the reading of the log "+
			"was cut short and the table has no key; run `tap-mysql state resync`, or add one, %s", drift.FormatTime(t.appendedAt), drift.AfterNewKey)))
	}
}

func (t *Table) writer() *emit.Writer { return t.dispatcher.buffer.Hold(t.feed, t.work.Shape) }

// sendRow sends the after image, if that alone is sure to give the right record. Otherwise it says why not.
func (t *Table) sendRow(c *rows.Change) (whyNot string, isSent bool, err error) {
	const partial = "the log holds only part of a row"
	t.noteKey(c)
	if c.Is != filter.In || !c.Decoder.Complete(c.After) {
		return partial, false, nil
	}
	switch err := t.writer().Row(&c.Decoder.Encoder, c.After.Cells, operationOf(c)); {
	case !isUnsendable(err):
		return "", err == nil, err
	case errors.Is(err, value.ErrAskServer):
		return partial, false, nil
	default:
		return fmt.Sprintf("the log holds a row that cannot be sent (%v)", err), false, nil
	}
}

func operationOf(c *rows.Change) emit.Operation {
	if c.Before == nil {
		return emit.Insert
	}
	return emit.Update
}

// isUnsendable reports whether a row has no record, although it was read rightly.
func isUnsendable(err error) bool {
	if err == nil {
		return false
	}
	_, is := errors.AsType[*emit.UnsendableError](err)
	return is && !errors.Is(err, value.ErrMismatch)
}

func (t *Table) sendDelete(c *rows.Change) error {
	return t.delete(&c.Decoder.Encoder, c.Before.Cells, t.mayShowWhole(c.Was), c.Event.Time)
}

// mayShowWhole reports whether a delete may hold the whole row. One that may have been outside the filter may not, nor
// one of a table that is gone or of a new member, whose excluded and masked columns cannot be followed through an ALTER.
func (t *Table) mayShowWhole(verdict filter.Verdict) bool {
	isUntraced := t.work.IsGone || t.work.Stream.Member.IsSet() && !t.work.Bookmark.Delivered.Known
	isUntraced = isUntraced || t.isLate && t.hidesColumns()
	return verdict == filter.In && (!isUntraced || t.stage != deletesOnly)
}

// delete sends the old row if it may and can, and else only its key.
func (t *Table) delete(encoder *rows.Encoder, cells [][]byte, isWhole bool, at time.Time) error {
	if isWhole {
		if err := t.writer().Delete(encoder, cells, at); !isUnsendable(err) {
			return err
		}
	}
	switch err := t.writer().Delete(encoder, encoder.KeyOnly(cells), at); {
	case errors.Is(err, value.ErrNoKey):
		return nil // The target cannot have the row.
	case isUnsendable(err):
		return t.answer(drift.StatementDML, fmt.Sprintf("the log holds a delete that cannot be sent (%v)", err), at)
	default:
		return err
	}
}
