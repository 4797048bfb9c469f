package streams

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/spec"
)

// stateLog notes the second of each STATE.
type stateLog struct {
	began                  time.Time
	hasRecords, hasUnsaved bool
	seconds                []int
}

func (l *stateLog) State() error {
	l.seconds = append(l.seconds, int(time.Since(l.began).Seconds()))
	return nil
}

func (l *stateLog) Nudge() error     { return nil }
func (l *stateLog) HasRecords() bool { return l.hasRecords }
func (l *stateLog) HasUnsaved() bool { return l.hasUnsaved }

func newTestCadence(follows bool) (*cadence, *stateLog) {
	out := &stateLog{began: time.Now(), hasRecords: true, hasUnsaved: true}
	return newCadence(out, spec.Run{StateInterval: 5 * time.Second, Follow: follows}), out
}

// passSeconds reaches a safe point after each second, as a copy does after each chunk.
func passSeconds(c *cadence, seconds int) {
	for range seconds {
		time.Sleep(time.Second)
		_ = c.atSafePoint() // A stateLog gives no error.
	}
}

func TestWhenAStateIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		follows, hasRecords, hasUnsaved bool
		want                            []int
	}{
		"each interval":               {false, true, true, []int{5, 10}},
		"not before the first record": {false, false, true, nil},
		"not with nothing new":        {false, true, false, nil},
		"always under --follow":       {true, false, false, []int{5, 10}},
	} {
		synctest.Test(t, func(t *testing.T) {
			clock, out := newTestCadence(c.follows)
			out.hasRecords, out.hasUnsaved = c.hasRecords, c.hasUnsaved
			if passSeconds(clock, 12); !slices.Equal(out.seconds, c.want) {
				t.Errorf("%s: STATE at %v", name, out.seconds)
			}
		})
	}
}

func TestKeysGetATurnForEachStateWhoeverPrintsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, out := newTestCadence(true)
		keys := clock.turn()
		if passSeconds(clock, 4); keys.IsDue() {
			t.Error("the keys are due before a STATE is")
		}
		if passSeconds(clock, 2); !keys.IsDue() {
			t.Error("a STATE that a copy printed cost the keys their turn")
		}
		if err := keys.moveKeysFirst(func() error { return nil }); err != nil || keys.IsDue() || !slices.Equal(out.seconds, []int{5}) {
			t.Errorf("after their turn: STATE at %v (%v)", out.seconds, err)
		}
	})
}

func TestStateWaitsForTheKeysButNotForEver(t *testing.T) {
	for movingFor, want := range map[int][]int{3: {8}, 17: {10, 20}} {
		synctest.Test(t, func(t *testing.T) {
			clock, out := newTestCadence(true)
			time.Sleep(5 * time.Second)
			err := clock.turn().moveKeysFirst(func() error { passSeconds(clock, movingFor); return nil })
			if err != nil || !slices.Equal(out.seconds, want) {
				t.Errorf("while the keys moved for %d s: STATE at %v (%v)", movingFor, out.seconds, err)
			}
		})
	}
}
