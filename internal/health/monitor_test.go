package health

import (
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
)

func TestLagFollowsWhatHasBeenDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const skew = -3 * time.Hour
		state, _ := bookmarks.Parse(nil)
		output := emit.New(io.Discard, state, spec.Run{})
		feed := func(name string, b bookmarks.Bookmark) *emit.Feed {
			return output.Stream(name).Feed(spec.Stream{Name: name}, b, nil)
		}
		now := func() bookmarks.Bookmark {
			return bookmarks.Bookmark{Method: spec.LogBased, SyncedAt: time.Now().Add(skew)}
		}
		moving, parked := feed("moving", bookmarks.Bookmark{}), feed("parked", now())
		feed("queried", bookmarks.Bookmark{Method: spec.Incremental, SyncedAt: time.Unix(1, 0)})
		var delivered atomic.Int64
		m := NewMonitor(delivered.Load)
		defer m.Close()
		m.Watch(output)
		m.SetClock(time.Now().Add(skew))
		pass := func(seconds int) {
			for range seconds {
				time.Sleep(time.Second)
				synctest.Wait()
				if moving.Apply(step.Adopt(now())); output.State() != nil {
					t.Fatal("no state")
				}
			}
		}
		assertLag := func(ofMoving, slack, ofParked time.Duration) {
			t.Helper()
			lag := m.Lag()
			if got := lag.Streams[moving]; got < ofMoving || got > ofMoving+slack || lag.Streams[parked] != ofParked || len(lag.Streams) != 2 {
				t.Errorf("the lag is %v and %v, want %v and %v", got, lag.Streams[parked], ofMoving, ofParked)
			}
		}

		pass(1801)
		halfway := output.Written()
		pass(1800)
		assertLag(time.Hour, 0, 3601*time.Second)
		if problem := m.problem(59 * time.Minute); !strings.Contains(problem, "has waited") || len(m.samples) > 64 {
			t.Errorf("%d samples, and the problem is %q", len(m.samples), problem)
		}
		delivered.Store(halfway)
		assertLag(30*time.Minute, 2*time.Minute, 3601*time.Second)
		delivered.Store(output.Written())
		assertLag(0, 0, 3601*time.Second)
		if problem := m.problem(time.Second); problem != "" {
			t.Error(problem)
		}
	})
}
