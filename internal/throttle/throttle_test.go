package throttle

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/spec"
)

func TestReadersShareOneRate(t *testing.T) {
	for rate, want := range map[int]time.Duration{0: 0, 1: 2999 * time.Second, 1000: 2950 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			throttle, began := New(spec.Run{MaxRowsPerSecond: rate}), time.Now()
			var readers sync.WaitGroup
			for range 3 {
				readers.Go(func() {
					meter := throttle.Meter()
					for row := 1; row <= 1000; row++ {
						if meter.Count(); row%125 == 0 && meter.Wait(t.Context()) != nil {
							t.Error("a wait failed")
						}
					}
				})
			}
			readers.Wait()
			if took := time.Since(began).Round(time.Millisecond); took != want {
				t.Errorf("3,000 rows at %d a second took %v on the test's clock, want %v", rate, took, want)
			}
		})
	}
}
