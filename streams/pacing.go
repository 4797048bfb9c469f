package streams

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
)

// backoff spaces the attempts to reach a lost source.
type backoff struct {
	patience time.Duration
	// attempts counts the failures since the work last got further, and since is the time of the first.
	attempts int
	since    time.Time
}

func newBackoff(follow bool) *backoff {
	if follow {
		return &backoff{patience: 15 * time.Minute}
	}
	return &backoff{patience: 2 * time.Minute}
}

func (b *backoff) reset() { b.attempts = 0 }

// wait sleeps before the next attempt, and reports whether there should be one.
func (b *backoff) wait(ctx context.Context) bool {
	const firstDelay, longestDelay, fewestAttempts = 100 * time.Millisecond, 5 * time.Second, 6
	if b.attempts++; b.attempts == 1 {
		b.since = time.Now()
	}
	if b.attempts >= fewestAttempts && time.Since(b.since) > b.patience {
		return false
	}
	return source.Pause(ctx, min(firstDelay<<min(b.attempts-1, 10), longestDelay)) == nil
}

// throttle holds the workers to max_rows_per_second and max_threads_running.
type throttle struct {
	rowsPerSecond, threadsRunning int

	mu sync.Mutex
	// paidUntil is when the rows read so far will have been earned.
	paidUntil time.Time
}

func newThrottle(run spec.Run) *throttle {
	return &throttle{rowsPerSecond: run.MaxRowsPerSecond, threadsRunning: run.MaxThreadsRunning}
}

// pay sleeps until rows that were read since the given time are within the rate.
func (t *throttle) pay(ctx context.Context, rows int, since time.Time) error {
	if t.rowsPerSecond == 0 {
		return nil
	}
	t.mu.Lock()
	if t.paidUntil.Before(since) {
		t.paidUntil = since
	}
	t.paidUntil = t.paidUntil.Add(time.Duration(rows) * time.Second / time.Duration(t.rowsPerSecond))
	until := t.paidUntil
	t.mu.Unlock()
	return source.Pause(ctx, time.Until(until))
}

// awaitCalm waits while the server is busier than max_threads_running allows.
func (t *throttle) awaitCalm(ctx context.Context, conn *source.Conn) error {
	const poll, remindEvery = 250 * time.Millisecond, 120
	for polls := 0; t.threadsRunning > 0; polls++ {
		running, err := conn.ThreadsRunning(ctx)
		if err != nil || running <= t.threadsRunning {
			return err
		}
		if polls%remindEvery == 0 {
			slog.Info("paused while the source is busy", "threads_running", running, "max_threads_running", t.threadsRunning)
		}
		if err := source.Pause(ctx, poll); err != nil {
			return err
		}
	}
	return nil
}
