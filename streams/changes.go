package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/value"
)

// change is one row of a rows event.
type change struct {
	event   *binlog.Event
	decoder *rows.Decoder
	// before is nil for an insert, and after for a delete.
	before, after *binlog.Image
	// was and is are the filter's verdicts. A missing image is Out.
	was, is filter.Verdict
}

// eachChange reads an event's rows into the images.
func eachChange(event *binlog.Event, decoder *rows.Decoder, before, after *binlog.Image, visit func(*change) error) error {
	c := change{event: event, decoder: decoder}
	if event.Rows.Operation != binlog.Insert {
		c.before = before
	}
	if event.Rows.Operation != binlog.Delete {
		c.after = after
	}
	for {
		more, err := event.Rows.Next(before, after)
		if err != nil || !more {
			return err
		}
		if err := c.judge(); err != nil {
			return err
		}
		if c.was == filter.Out && c.is == filter.Out {
			continue
		}
		if err := visit(&c); err != nil {
			return err
		}
	}
}

func (c *change) judge() (err error) {
	if c.before != nil && c.after != nil {
		c.decoder.InheritKey(c.before, c.after)
	}
	if c.before != nil {
		if c.was, err = c.decoder.Judge(c.before); err != nil {
			return err
		}
	}
	if c.after != nil {
		c.is, err = c.decoder.Judge(c.after)
	}
	return err
}

func (c *change) isIdentified() bool {
	return (c.before == nil || c.decoder.Identifies(c.before)) && (c.after == nil || c.decoder.Identifies(c.after))
}

// removes reports whether the target must lose the row under its old key.
func (c *change) removes() bool {
	return c.was != filter.Out && (c.is == filter.Out || !c.decoder.SameKey(c.before, c.after))
}

// mayRemove also holds when only the server can tell whether the row is still within the filter.
func (c *change) mayRemove() bool {
	return c.removes() || c.was != filter.Out && c.is == filter.AskServer
}

func (c *change) operation() operation {
	if c.before == nil {
		return opInsert
	}
	return opUpdate
}

func (f *follower) takeRows(ctx context.Context, event *binlog.Event) error {
	if f.hasHad(event) {
		return nil
	}
	if err := f.findDecoder(ctx, event); err != nil || f.decoder == nil {
		return err
	}
	f.decoded = true
	f.warnOfUnsteadyColumn()
	err := eachChange(event, f.decoder, &f.tail.before, &f.tail.after, func(c *change) error { return f.takeChange(ctx, c) })
	if errors.Is(err, value.ErrMismatch) {
		err = f.reportMisfit(value.ErrMismatch, event)
	}
	if err != nil {
		return err
	}
	return f.limitRereads(ctx)
}

func (f *follower) takeChange(ctx context.Context, c *change) error {
	if err := f.settleVerdicts(ctx, c); err != nil {
		return err
	}
	sweeping := f.sweep != nil && c.event.Start.Compare(f.sweep.until) < 0
	switch {
	case len(f.shape.Key) == 0:
		return f.appendChange(c, sweeping)
	case !c.isIdentified():
		return f.report(f.schemaRule(), "the log holds changes without the stream's key properties as they are now", c.event.Time)
	case f.draining && c.removes():
		return f.sendDelete(c)
	case f.draining:
		return nil
	case sweeping:
		return f.sweepChange(c)
	case c.removes():
		if err := f.remove(c); err != nil {
			return err
		}
	case c.mayRemove():
		return f.rereadOrDelete(c, c.before, c.was)
	}
	if c.is == filter.Out {
		return nil
	}
	if sent, err := f.sendRow(c); sent || err != nil {
		return err
	}
	return f.reread(c, c.after)
}

// remove takes the old key from the target. Where no unique index backs the key, another row may hold it too.
func (f *follower) remove(c *change) error {
	if f.shape.Key.IsUniqueIn(f.shape.Table) && !f.doubtsKey() {
		return f.sendDelete(c)
	}
	return f.rereadOrDelete(c, c.before, c.was)
}

// appendChange serves a stream with no key, whose rows can be neither deleted nor read again.
func (f *follower) appendChange(c *change, sweeping bool) error {
	if f.draining {
		return nil
	}
	if c.before != nil && c.was != filter.Out {
		f.warn("append-only", fmt.Sprintf("the target keeps rows that were updated or deleted from %s on, because the table has no key; "+
			"add one, or run `tap-mysql state resync`", formatTime(c.event.Time)))
	}
	if c.after == nil && f.shape.LogMetadata && c.was == filter.In {
		return f.sendDelete(c)
	}
	if c.is == filter.Out || sweeping && f.wasQueried(c) {
		return nil
	}
	if sent, err := f.sendRow(c); sent || err != nil {
		return err
	}
	return f.report(f.statementRule(), "the log holds only part of a row, and with no key it cannot be read from the table", c.event.Time)
}

func (f *follower) to() *outlet {
	if f.outlet == nil {
		f.outlet = f.tail.outlet(f.work)
		if f.key.isTime() {
			f.future = f.key.at(f.tail.clock.now().Add(time.Second), f.tail.clock)
		}
	}
	return f.outlet
}

// sendRow sends the after image, if that alone is sure to give the right record.
func (f *follower) sendRow(c *change) (sent bool, err error) {
	if c.is != filter.In || !c.decoder.Complete(c.after) {
		return false, nil
	}
	err = f.tail.sink.row(f.to(), &c.decoder.Encoder, c.after.Cells, c.operation(), time.Time{})
	if errors.Is(err, value.ErrAskServer) {
		return false, nil
	}
	f.keyMayMove = true
	if token := f.keyToken(c.after); token != nil && (f.highest == nil || f.key.compare(token, f.highest) > 0) &&
		(f.future == nil || f.key.compare(token, f.future) <= 0) {
		f.highest, f.scratch = token, f.highest
	}
	return true, err
}

// keyToken gives the image's replication key, or nil if it is NULL or cannot be had. It is valid until the next call.
func (f *follower) keyToken(image *binlog.Image) []byte {
	if f.keyCell == nil {
		return nil
	}
	token, err := f.keyCell.Token(f.scratch[:0], image.Cells)
	if err != nil || token == nil {
		return nil
	}
	f.scratch = token
	return token
}

func (f *follower) sendDelete(c *change) error {
	record, err := f.encodeDelete(f.tail.record[:0], c, c.before, c.was)
	if err != nil {
		return err
	}
	f.tail.record = record
	return f.tail.sink.tombstone(f.to(), record, c.event.Time)
}

// encodeDelete gives the old row, or only its key if the row may have been outside the filter.
func (f *follower) encodeDelete(dst []byte, c *change, image *binlog.Image, verdict filter.Verdict) ([]byte, error) {
	encoder := &c.decoder.Encoder
	if verdict == filter.In {
		if record, err := f.tail.sink.encode(dst, f.to(), encoder, image.Cells); !errors.Is(err, value.ErrAskServer) {
			return record, err
		}
	}
	return f.tail.sink.encode(dst, f.to(), encoder, encoder.KeyOnly(image.Cells))
}
