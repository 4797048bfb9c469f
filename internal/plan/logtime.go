package plan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// takeLogTime turns a time that a person wrote into a position, as if they had written that. It comes before all else.
func (p *planner) takeLogTime(ctx context.Context, live *table.Table) error {
	w, b := p.work, &p.work.Bookmark
	at := b.Memo.LogTime.At
	// A copy takes a position afresh, and another method is refused once it is settled.
	if at.IsZero() || b.Resync || b.Recopy != "" || p.source.LogProblem(live) != nil {
		return nil
	}
	if at.After(w.Clock.Now) {
		return fault.Input("log_time %s is ahead of the source's clock, which shows %s; correct it (with no offset it is UTC), or set it to null",
			drift.FormatTime(at), drift.FormatTime(w.Clock.Now))
	}
	found, err := p.source.PositionAt(ctx, at)
	if tooEarly, ok := errors.AsType[*binlog.TooEarlyError](err); ok {
		return fault.Input("log_time %s cannot be used: %w; give that time or a later one, or set log_time to null", drift.FormatTime(at), tooEarly)
	} else if err != nil {
		return err
	}
	saved, err := p.source.Locate(ctx, b.Position)
	if err != nil {
		return err
	}
	if saved.IsUsable() && saved.At.Compare(found.Offset) <= 0 {
		p.advise("the stream has not got past log_time %s yet, so it goes on from its own position and skips nothing", drift.FormatTime(at))
		return nil
	}
	switch {
	case b.SyncedAt.IsZero():
		b.SyncedAt = at
	case !saved.IsUsable() && b.SyncedAt.Before(at):
		b.Warn(fmt.Sprintf("log_time passed over the changes made %s; %s", drift.DescribeSpan(b.SyncedAt, at), drift.Remedy))
	}
	if b.SyncedMethod == "" {
		b.SyncedMethod = spec.LogBased
	}
	b.Position, b.Definition, b.Shadow, b.Edits.Position = found, nil, position.Position{}, true
	p.isRewound, p.request.Bookmark = true, *b
	return nil
}

// endLogTime resets the time, once the stream's method and key are known.
func (p *planner) endLogTime() error {
	w, b := p.work, &p.work.Bookmark
	at := b.Memo.LogTime.At
	switch {
	case at.IsZero():
		return nil
	case b.Method != spec.LogBased && !b.Resync:
		return fault.Input("log_time is set, but the stream runs under %s, which does not read the log; "+
			"set log_time to null, or replication_method to LOG_BASED", b.Method)
	case p.isRewound && len(w.Shape.Key) == 0 && b.Delivered.Known:
		b.Warn(fmt.Sprintf("the target may hold twice the rows written from %s on, because log_time sent them again and the table has no key; "+
			"run `tap-mysql state resync`", drift.FormatTime(at)))
	}
	b.Memo.LogTime.At, b.Memo.LogTime.WasUsed = time.Time{}, true
	return nil
}
