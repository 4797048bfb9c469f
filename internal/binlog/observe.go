package binlog

import (
	"context"
	"fmt"
	"time"

	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
)

// sighting is a visible end of the log, and the time on the source up to which it covers the log.
type sighting struct {
	end  position.Offset
	time time.Time
	// resets is the Log's count at that time.
	resets int64
}

// VisibleEnd gives the latest boundary before which a new SELECT sees every transaction. The server logs a
// transaction before it commits it, so this may lie before End. It never goes backwards.
func (l *Log) VisibleEnd(ctx context.Context) (position.Offset, error) {
	l.observeMu.Lock()
	defer l.observeMu.Unlock()
	seen, err := l.sight(ctx)
	return seen.end, err
}

func (l *Log) sight(ctx context.Context) (sighting, error) {
	now := l.now()
	end, err := l.End(ctx)
	if err != nil {
		return sighting{}, err
	}
	seen, last := sighting{end, now, l.resets.Load()}, sighting{}
	if stored := l.visible.Load(); stored != nil && stored.resets == seen.resets {
		last = *stored
	} else {
		l.observed = position.Position{}
	}
	switch {
	case end == last.end:
	case l.server.MariaDB:
		seen.end, err = l.visibleOnMariaDB(ctx, last.end, end)
	default:
		seen.end, err = l.visibleOnMySQL(ctx, last.end, end)
	}
	if err != nil {
		return sighting{}, fmt.Errorf("find which transactions of the binary log are visible: %w", err)
	}
	if seen.end.Compare(last.end) < 0 {
		seen.end = last.end
	}
	if seen.end.Compare(end) < 0 {
		// The transactions left out were logged before now.
		if seen.time, err = l.timeAfter(ctx, seen.end, last); err != nil {
			return sighting{}, err
		}
	}
	l.visible.Store(&seen)
	return seen, nil
}

// timeAfter gives a time no later than that of the first transaction after a boundary, which must have more log after it.
func (l *Log) timeAfter(ctx context.Context, boundary position.Offset, last sighting) (time.Time, error) {
	if boundary == last.end {
		return last.time, nil
	}
	d := l.newDump(boundary, sideID)
	defer d.close()
	event, err := d.next(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(min(int64(event.seconds()), l.now().Unix()), 0).UTC(), nil
}

// Observe gives the whole position of the visible end.
func (l *Log) Observe(ctx context.Context) (position.Position, error) {
	l.observeMu.Lock()
	defer l.observeMu.Unlock()
	seen, err := l.sight(ctx)
	if err != nil {
		return position.Position{}, err
	}
	if seen.end != l.observed.Offset {
		if l.observed, err = l.describe(ctx, seen.end); err != nil {
			return position.Position{}, err
		}
	}
	l.observed.Time = seen.time
	return l.observed, nil
}

// describe gives the position of a visible boundary, but for its time.
func (l *Log) describe(ctx context.Context, at position.Offset) (position.Position, error) {
	head, found, err := l.readWitnesses(ctx, at)
	if err == nil && len(found) == 0 && l.settings.gtids && !head.previous.IsEmpty() {
		found, err = l.earlierWitnesses(ctx, at.File)
	}
	if err != nil {
		return position.Position{}, err
	}
	p := l.positionAt(at, head)
	if p.GTID, err = l.setAt(ctx, at); err != nil {
		return position.Position{}, fmt.Errorf("find the GTID set at %s: %w", at, err)
	}
	p.Witnesses = found.String()
	return p, nil
}

// setAt gives exactly the transactions before a visible boundary. The server's own set may be further on.
func (l *Log) setAt(ctx context.Context, visible position.Offset) (position.GTIDSet, error) {
	if !l.settings.gtids {
		return position.GTIDSet{}, nil
	}
	executed, err := l.executedSet(ctx)
	if err != nil {
		return executed, err
	}
	end, err := l.End(ctx)
	if err != nil || end == visible {
		return executed, err
	}
	if l.server.MariaDB {
		return l.setAtOnMariaDB(ctx, visible)
	}
	var later position.Builder
	_, err = l.walk(ctx, visible, end, func(tx *transaction) bool {
		later.Add(tx.gtid)
		return true
	})
	return executed.Without(later.Set()), err
}

func (l *Log) setAtOnMariaDB(ctx context.Context, at position.Offset) (position.GTIDSet, error) {
	// The function reads the file on the server, and gives NULL where it cannot.
	row, err := l.queryRow(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d)", source.Literal(at.File), at.Pos))
	if err == nil && !row.IsNull(0) && at.Pos < 1<<31 {
		return position.ParseGTIDSet(row.Text(0))
	}
	p, _, err := l.settle(ctx, at)
	return p.GTID, err
}
