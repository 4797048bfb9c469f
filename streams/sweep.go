package streams

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/position"
)

// sweep reads a span of the log that key queries covered, for the changes that they cannot see.
type sweep struct {
	until position.Offset
	// since is the time up to which everything had been delivered.
	since time.Time
	// byTime is true when the mark's position could not be found, so that the start was chosen by time.
	byTime bool
	// foreign is true when the log is not the one that the mark was in. It may hold the restoring of a dump.
	foreign bool

	// floor is the highest key of the earlier transactions. A key query may have moved past anything lower
	// before it was committed. rising is the same with the current transaction, which began at transaction.
	floor, rising []byte
	transaction   position.Offset
	// queriedTo is today's key. When bridging, every row from there on is about to be sent.
	queriedTo          []byte
	keyKnown, bridging bool
}

// startSweep moves the follower's start back to the mark, or as near to it as the log allows.
func (f *follower) startSweep(ctx context.Context, b *bookmarks.Bookmark) error {
	mark := b.MarkHere()
	s := &sweep{
		until: f.saved.at.Offset, since: mark.Position.Time, floor: f.key.token(mark.KeyValue),
		queriedTo: f.key.token(b.Key.Value), keyKnown: b.Key.Known, bridging: b.Bridging,
	}
	if s.rising = s.floor; s.until.IsZero() {
		s.until = f.tail.start.Offset
	}
	found, err := f.tail.locate(ctx, mark.Position)
	if err != nil {
		return err
	}
	if found.standing == bookmarks.Usable {
		if found.at.Compare(s.until) < 0 || f.from.IsZero() {
			f.sweep, f.from, f.definition = s, found.at, mark.Definition
		}
		return nil
	}
	from, reaches, err := f.tail.log.Since(ctx, s.since)
	if err != nil {
		return err
	}
	s.byTime = true
	s.foreign = found.standing > bookmarks.Purged || mark.Position.Server != f.tail.server.Identity
	f.sweep, f.from, f.definition = s, from, nil
	switch {
	case f.draining:
	case s.foreign && found.standing == bookmarks.Absent:
		f.warnOfUnswept(f.tail.clock.Now, "this server's log is not known to cover that time")
	case s.foreign:
		f.warnOfUnswept(f.tail.clock.Now, found.why)
	case found.standing == bookmarks.Purged:
		f.warnOfUnswept(endOfGap(from, s.since, f.tail.clock.Now), found.why)
	case !reaches:
		f.warnOfUnswept(endOfGap(from, s.since, f.tail.clock.Now), "the log does not reach back that far")
	}
	return nil
}

// endOfGap gives the time from which the log is whole. A file's time is rounded down to the second.
func endOfGap(oldest position.Position, since, now time.Time) time.Time {
	if end := oldest.Time.Add(time.Second); end.After(since) && end.Before(now) {
		return end
	}
	return now
}

func describeSpan(since, until time.Time) string {
	if since.Unix() <= 0 {
		return "before " + formatTime(until)
	}
	return fmt.Sprintf("between %s and %s", formatTime(since), formatTime(until))
}

func (f *follower) warnOfUnswept(until time.Time, why string) {
	f.warn("unswept", fmt.Sprintf("deletes, and changes that did not move the replication key, made %s may be missing (%s); %s",
		describeSpan(f.sweep.since, until), why, repairRemedy))
}

// predates reports whether a sweep that began by time has met an event from before its mark.
func (s *sweep) predates(event *binlog.Event) bool {
	return s != nil && s.byTime && event.Time.Before(s.since.Truncate(time.Second))
}

// saveSweep moves the mark. A sweep that began by time starts over instead, since a mark does not hold its rules.
func (f *follower) saveSweep(b *bookmarks.Bookmark, at position.Position) {
	if !f.sweep.byTime {
		b.Mark, b.Shadow = &bookmarks.Mark{Position: at, KeyValue: f.key.stateValue(f.sweep.rising), Definition: f.definition}, f.shadow
	}
}

func (f *follower) sweepChange(c *change) error {
	if c.mayRemove() {
		if err := f.rereadOrDelete(c, c.before, c.was); err != nil {
			return err
		}
	}
	if c.is == filter.Out || f.wasQueried(c) {
		return nil
	}
	return f.reread(c, c.after)
}

// wasQueried reports whether a key query has sent the row that the change wrote, or is about to.
func (f *follower) wasQueried(c *change) bool {
	s := f.sweep
	if c.before == nil && (s.foreign || s.predates(c.event)) {
		return true
	}
	if f.keyCell == nil || !s.keyKnown {
		return false
	}
	at := f.keyCell.At()
	if !c.after.Whole && c.after.Absent[at] {
		return false
	}
	token := f.keyToken(c.after)
	if token == nil {
		return c.after.Cells[at] == nil
	}
	if s.transaction != c.event.Start {
		s.transaction, s.floor = c.event.Start, slices.Clone(s.rising)
	}
	isNew := s.queriedTo == nil || f.key.compare(token, s.queriedTo) >= 0
	if (!isNew || bytes.Equal(token, s.queriedTo)) && (s.rising == nil || f.key.compare(token, s.rising) > 0) {
		s.rising = append(s.rising[:0], token...)
	}
	moved := c.before == nil || !bytes.Equal(c.before.Cells[at], c.after.Cells[at])
	return s.bridging && isNew || moved && (s.floor == nil || f.key.compare(token, s.floor) >= 0)
}
