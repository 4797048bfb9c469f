// Package retry waits, and tries again.
package retry

import (
	"context"
	"fmt"
	"time"
)

// Pause waits for a while, or until ctx ends.
func Pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

// Policy says which failures are worth another attempt, and for how long.
type Policy struct {
	// Do gives up after at least Attempts failures in a row, over at least Patience.
	Attempts int
	Patience time.Duration
	// MayPass reports whether another attempt may cure an error.
	MayPass func(error) bool
	// GotFurther, if it is set, reports whether a failed attempt did some of the work. The count then starts again.
	GotFurther func() bool
	// OnRetry, if it is set, is told of each error that is followed by another attempt.
	OnRetry func(error)
}

// GaveUpError is the last of several failures in a row.
type GaveUpError struct {
	Attempts int
	Err      error
}

func (e *GaveUpError) Error() string {
	return fmt.Sprintf("gave up after %d attempts that got no further: %v", e.Attempts, e.Err)
}

func (e *GaveUpError) Unwrap() error { return e.Err }

// Do calls attempt until it succeeds, ctx ends or the policy gives up. The pauses in between double up to five seconds.
func (p Policy) Do(ctx context.Context, attempt func() error) error {
	const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	var failures int
	var since time.Time
	for {
		err := attempt()
		if err == nil || ctx.Err() != nil || !p.MayPass(err) {
			return err
		}
		if failures == 0 || p.GotFurther != nil && p.GotFurther() {
			failures, since = 0, time.Now()
		}
		if failures++; failures >= p.Attempts && time.Since(since) >= p.Patience {
			return &GaveUpError{failures, err}
		}
		if p.OnRetry != nil {
			p.OnRetry(err)
		}
		if err := Pause(ctx, min(firstPause<<min(failures-1, 10), longestPause)); err != nil {
			return err
		}
	}
}
