package replay

import (
	"context"
	"fmt"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/position"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/step"
)

// sweep reads a span of the log that key queries covered, for the changes that they cannot see. A nil sweep covers nothing.
type sweep struct {
	until position.Offset
	// since is the time up to which everything had been delivered.
	since time.Time
	// isByTime is true when the mark's position could not be found, so that the start was chosen by time.
	isByTime bool
	// isForeign is true when the log is not the one that the mark was in. It may hold the restoring of a dump.
	isForeign bool
	hasWarned bool

	// proof is nil if no change can be shown to have been delivered.
	proof *repkey.Proof
	// firstQuery is where the spell's first query began, and highest is the highest key that it could see.
	firstQuery position.Offset
	highest    []byte
	// today is the key's value now. When bridging, every row from there on is about to be sent.
	today      []byte
	isBridging bool

	// transaction is the start of the last one that changed the table, and latest is the latest time of any.
	transaction position.Offset
	latest      time.Time
}

// startSweep moves the table's start back to the mark, or as near to it as the log allows.
func (t *Table) startSweep(ctx context.Context, b *bookmarks.Bookmark) error {
	mark, start := b.MarkHere(), t.base.Start()
	s := &sweep{until: t.work.Saved.At.Offset, since: mark.Position.Time, today: t.work.Key.Token(b.Key.Value), isBridging: b.Bridging}
	if s.until.IsZero() {
		s.until = start.Offset
	}
	if err := t.startProof(ctx, s, b); err != nil {
		return err
	}
	found, err := t.base.Locate(ctx, mark.Position)
	if err != nil {
		return err
	}
	if found.IsUsable() {
		if found.At.Compare(s.until) < 0 || t.from.IsZero() {
			t.sweep, t.from, t.history.definition = s, found.At, mark.Definition
		}
		return nil
	}
	from, reaches, err := t.base.Source().Log().Since(ctx, s.since)
	if err != nil {
		return err
	}
	s.isByTime, s.isForeign = true, found.Standing > bookmarks.Purged || mark.Position.Server != start.Server
	t.sweep, t.from, t.history.definition, t.losses.isPossible = s, from, nil, true
	switch now := t.work.Clock.Now; {
	case t.stage == deletesOnly:
	case s.isForeign && found.Standing == bookmarks.Absent:
		t.warnOfUnswept(now, "this server's log is not known to cover that time")
	case s.isForeign:
		t.warnOfUnswept(now, found.Why)
	case found.Standing == bookmarks.Purged:
		t.warnOfUnswept(endOfGap(from, s.since, now), found.Why)
	case !reaches:
		t.warnOfUnswept(endOfGap(from, s.since, now), "the log does not reach back that far")
	}
	return nil
}

func (t *Table) startProof(ctx context.Context, s *sweep, b *bookmarks.Bookmark) error {
	key, floor := t.work.Key, b.Memo.Floor
	// Where commits become visible in another order than the log's, a query may have seen a later key first.
	if !key.IsOrdered() || !b.Key.Known || !t.base.Source().Log().OrdersCommits() {
		return nil
	}
	s.proof, s.highest = key.NewProof(key.Token(b.MarkHere().KeyValue)), s.today
	if floor == nil {
		return nil
	}
	found, err := t.base.Locate(ctx, floor.From)
	s.firstQuery, s.highest = found.At.Offset, key.Token(floor.Value)
	return err
}

// endOfGap gives the time from which the log is whole. A file's time is rounded down to the second.
func endOfGap(oldest position.Position, since, now time.Time) time.Time {
	if end := oldest.Time.Add(time.Second); end.After(since) && end.Before(now) {
		return end
	}
	return now
}

func (t *Table) warnOfUnswept(until time.Time, why string) {
	if !t.sweep.hasWarned {
		t.sweep.hasWarned = true
		t.feed.Apply(step.Warn(fmt.Sprintf("deletes, and changes that did not move the replication key, made %s may be missing (%s); %s",
			drift.DescribeSpan(t.sweep.since, until), why, drift.Remedy)))
	}
}

func (s *sweep) covers(event *binlog.Event) bool { return s != nil && event.Start.Compare(s.until) < 0 }

// predates reports whether a sweep that began by time has met an event from before its mark.
func (s *sweep) predates(event *binlog.Event) bool {
	return s != nil && s.isByTime && event.Time.Before(s.since.Truncate(time.Second))
}

// loseTrack is for a row whose key cannot be seen, and may have taken the queries as high as they ever got.
func (s *sweep) loseTrack() {
	if s != nil && s.proof != nil {
		s.proof.Raise(s.today)
	}
}

// saveSweep moves the mark. A sweep that began by time starts over instead, since a mark does not hold its rules.
func (t *Table) saveSweep(at position.Position) error {
	if t.sweep.isByTime {
		return nil
	}
	mark := bookmarks.Mark{Position: at, Definition: t.history.definition}
	if t.sweep.proof != nil {
		mark.KeyValue = t.work.Key.StateValue(t.sweep.proof.Floor())
	}
	return t.dispatcher.buffer.Commit(t.feed, append(t.child.Steps(at.Offset), step.AdvanceSweep(mark, t.history.shadow))...)
}

func (t *Table) sweepChange(c *rows.Change) error {
	if c.MayRemove() {
		if err := t.rereadOrDelete(c, c.Before, c.Was); err != nil {
			return err
		}
	}
	if c.Is == filter.Out || t.wasQueried(c) {
		return nil
	}
	return t.reread(c, c.After)
}

// wasQueried reports whether a key query is sure to have sent the row that the change wrote, or is about to.
func (t *Table) wasQueried(c *rows.Change) bool {
	s, event := t.sweep, c.Event
	// Some servers date a transaction by its start, so one that follows a later one took a while, and may have ended after the mark.
	isOld := s.predates(event) && !event.Time.Before(s.latest)
	if event.Time.After(s.latest) {
		s.latest = event.Time
	}
	if c.Before == nil && (s.isForeign || isOld) {
		return true
	}
	if s.proof == nil {
		return false
	}
	s.enter(event.Start)
	cell := t.decoding.keyCell
	if cell == nil || !c.After.Whole && c.After.Absent[cell.At()] {
		// A key that the log leaves out has not changed, but a row that enters the filter brings its key along.
		if cell == nil || c.Before == nil || c.Was != filter.In {
			s.loseTrack()
		}
		return false
	}
	token := t.keyToken(c.After)
	if token == nil {
		return c.After.Cells[cell.At()] == nil
	}
	s.proof.Raise(token)
	return s.proof.Covers(token) || s.isBridging && t.work.Key.Compare(token, s.today) >= 0
}

// enter tells the proof which transaction the next change belongs to.
func (s *sweep) enter(transaction position.Offset) {
	if s.transaction == transaction {
		return
	}
	s.transaction = transaction
	s.proof.NextTransaction()
	if !s.proof.IsPastFirstQuery() && (s.firstQuery.IsZero() || transaction.Compare(s.firstQuery) >= 0) {
		s.proof.PassFirstQuery(s.highest)
	}
}
