// Package throttle limits the load that reading tables puts on the source.
package throttle

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"tap-mysql/internal/retry"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
)

// Throttle holds all of its users together to max_rows_per_second and max_threads_running.
type Throttle struct {
	// rows is nil when there is no limit.
	rows           *rate.Limiter
	threadsRunning int
}

// New gives the throttle for a run's settings.
func New(run spec.Run) *Throttle {
	t := &Throttle{threadsRunning: run.MaxThreadsRunning}
	if run.MaxRowsPerSecond > 0 {
		t.rows = rate.NewLimiter(rate.Limit(run.MaxRowsPerSecond), max(run.MaxRowsPerSecond/20, 1))
	}
	return t
}

// AwaitCalm waits while the server is busier than max_threads_running allows.
func (t *Throttle) AwaitCalm(ctx context.Context, server source.Querier) error {
	const poll, remindEvery = 250 * time.Millisecond, 120
	for polls := 0; t.threadsRunning > 0; polls++ {
		running, err := source.ThreadsRunning(ctx, server)
		if err != nil || running <= t.threadsRunning {
			return err
		}
		if polls%remindEvery == 0 {
			slog.Info("paused while the source is busy", "threads_running", running, "max_threads_running", t.threadsRunning)
		}
		if err := retry.Pause(ctx, poll); err != nil {
			return err
		}
	}
	return nil
}

// Meter counts one reader's rows, and leaves it to the reader when to wait for them.
type Meter struct {
	limiter *rate.Limiter
	// uncounted rows are not yet known to the limiter. Those that are will have been earned at paidAt.
	uncounted int
	paidAt    time.Time
}

// Meter gives a meter for one goroutine.
func (t *Throttle) Meter() *Meter { return &Meter{limiter: t.rows} }

// Count adds a row.
func (m *Meter) Count() {
	if m.limiter == nil {
		return
	}
	if m.uncounted++; m.uncounted >= m.limiter.Burst() {
		m.reserve()
	}
}

// Wait sleeps until the rows so far are within the rate.
func (m *Meter) Wait(ctx context.Context) error {
	if m.uncounted > 0 {
		m.reserve()
	}
	if left := time.Until(m.paidAt); left > 0 {
		return retry.Pause(ctx, left)
	}
	return nil
}

func (m *Meter) reserve() {
	now := time.Now()
	m.paidAt, m.uncounted = now.Add(m.limiter.ReserveN(now, m.uncounted).DelayFrom(now)), 0
}
