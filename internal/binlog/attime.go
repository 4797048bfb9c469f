package binlog

import (
	"context"
	"fmt"
	"time"

	"tap-mysql/internal/position"
)

// TooEarlyError says that the log does not reach back to a time.
type TooEarlyError struct {
	// Earliest is the first second that it does reach.
	Earliest time.Time
	File     string
}

func (e *TooEarlyError) Error() string {
	return fmt.Sprintf("the log reaches back only to %s, in %s", e.Earliest.UTC().Format(time.RFC3339), e.File)
}

// At gives the position before the first transaction that is dated at or after a whole second, or end if there is none before
// that. It finds the file by the files' times, and then reads that one.
func (l *Log) At(ctx context.Context, t time.Time, end position.Offset) (position.Position, error) {
	return l.times.get(t.Unix(), func() (position.Position, error) {
		from, reaches, err := l.Since(ctx, t)
		if err != nil {
			return from, err
		}
		if !reaches {
			return from, &TooEarlyError{Earliest: from.Time.Truncate(time.Second).Add(time.Second), File: from.File}
		}
		c := l.newCursor(from.At(firstEvent), sideID)
		defer c.close()
		// Dates need not rise along the log, so nothing after the first that is late enough is passed over.
		if err := c.walkFromHead(ctx, end, from.GTID, func(tx *transaction) bool { return tx.micros < t.UnixMicro() }); err != nil {
			return from, err
		}
		return c.position(), nil
	})
}
