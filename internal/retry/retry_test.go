package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var errPassing = errors.New("passing")

func isPassing(err error) bool { return errors.Is(err, errPassing) }

// attemptTimes runs a policy over attempts that always fail, and gives the time of each.
func attemptTimes(ctx context.Context, policy Policy) (times []time.Duration, err error) {
	began := time.Now()
	err = policy.Do(ctx, func() error {
		times = append(times, time.Since(began))
		return errPassing
	})
	return times, err
}

func TestPausesDoubleUntilBothLimitsAreReached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		times, err := attemptTimes(t.Context(), Policy{Attempts: 3, Patience: 12 * time.Second, MayPass: isPassing})
		const ms = time.Millisecond
		want := []time.Duration{0, 100 * ms, 300 * ms, 700 * ms, 1500 * ms, 3100 * ms, 6300 * ms, 11300 * ms, 16300 * ms}
		if gaveUp, ok := errors.AsType[*GaveUpError](err); !slices.Equal(times, want) || !ok || gaveUp.Attempts != len(want) || !isPassing(err) {
			t.Errorf("attempts at %v, then %v", times, err)
		}
	})
}

func TestProgressStartsTheCountAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		times, _ := attemptTimes(t.Context(), Policy{Attempts: 2, MayPass: isPassing, GotFurther: func() bool { asked++; return asked <= 5 }})
		if len(times) != 7 {
			t.Errorf("attempts at %v", times)
		}
	})
}

func TestLastingErrorAndEndedContextAreNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if times, err := attemptTimes(t.Context(), Policy{Attempts: 9, MayPass: func(error) bool { return false }}); len(times) != 1 || !isPassing(err) {
			t.Errorf("attempts at %v, then %v", times, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if times, err := attemptTimes(ctx, Policy{Attempts: 9, MayPass: isPassing}); len(times) != 2 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("attempts at %v, then %v", times, err)
		}
	})
}
