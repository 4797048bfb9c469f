package streams

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/spec"
)

// stateLog notes the second of each STATE.
type stateLog struct {
	began                  time.Time
	hasRecords, hasUnsaved bool
	unsaved                emit.Unsaved
	seconds, nudges        []int
}

func (l *stateLog) State() error {
	l.seconds = append(l.seconds, int(time.Since(l.began).Seconds()))
	l.unsaved = emit.Unsaved{StateBytes: l.unsaved.StateBytes}
	return nil
}

func (l *stateLog) Nudge() error {
	l.nudges = append(l.nudges, int(time.Since(l.began).Seconds()))
	return nil
}

func (l *stateLog) Unsaved() emit.Unsaved { return l.unsaved }
func (l *stateLog) Flush() error          { return nil }
func (l *stateLog) HasRecords() bool      { return l.hasRecords }
func (l *stateLog) HasUnsaved() bool      { return l.hasUnsaved }

func newTestCadence(follows bool) (*cadence, *stateLog) {
	out := &stateLog{began: time.Now(), hasRecords: true, hasUnsaved: true}
	return newCadence(out, spec.Run{StateInterval: 5 * time.Second, Follow: follows}, nil), out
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

// largeState is that of 2,000 tables.
const largeState = 2_600_000

func TestIdleStatesStayUnderAGigabyteADay(t *testing.T) {
	for _, size := range []int{1000, smallState, smallState + 1, 100_000, largeState, 9_200_000} {
		synctest.Test(t, func(t *testing.T) {
			clock, out := newTestCadence(true)
			out.unsaved.StateBytes = int64(size)
			passSeconds(clock, 24*3600)
			if all := len(out.seconds) * size; all > 1e9 || len(out.seconds) < min(24*3600/5, 4e8/size) {
				t.Errorf("%d STATEs of %d bytes in a day", len(out.seconds), size)
			}
		})
	}
}

func TestWhenALargeStateIsPrinted(t *testing.T) {
	record := func(_ *cadence, u *emit.Unsaved) { u.HasRecords, u.MessageBytes = true, 300 }
	nothing := func(*cadence, *emit.Unsaved) {}
	for name, c := range map[string]struct {
		run spec.Run
		// happen is called after twelve seconds. Output is then not delivered for ten if isSlow.
		happen       func(*cadence, *emit.Unsaved)
		isSlow       bool
		want, nudges []int
	}{
		"idle":                      {happen: nothing, want: []int{5, 330}},
		"news":                      {happen: func(_ *cadence, u *emit.Unsaved) { u.HasNews = true }, want: []int{5, 15, 340}},
		"hurried":                   {happen: func(c *cadence, _ *emit.Unsaved) { c.hurry() }, want: []int{5, 13, 338}},
		"as many bytes of records":  {happen: func(_ *cadence, u *emit.Unsaved) { u.MessageBytes = largeState }, want: []int{5, 15, 340}},
		"a record":                  {run: spec.Run{FlushInterval: time.Minute}, happen: record, isSlow: true, want: []int{5, 65}},
		"a record, with no flushes": {happen: record, want: []int{5, 15, 340}},
		"until the runner is done":  {run: spec.Run{FlushInterval: time.Minute, HasRunner: true}, happen: record, isSlow: true, want: []int{5, 15, 20, 345}},
		"before a flush": {
			run: spec.Run{FlushInterval: 100 * time.Second, Target: profile.Named("sdk")}, happen: record, want: []int{5, 105}, nudges: []int{5, 105, 205, 305},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			out, isWaiting := &stateLog{began: time.Now(), unsaved: emit.Unsaved{StateBytes: largeState}}, false
			c.run.Follow, c.run.StateInterval = true, 5*time.Second
			clock := newCadence(out, c.run, func() bool { return isWaiting })
			passSeconds(clock, 12)
			c.happen(clock, &out.unsaved)
			isWaiting = c.isSlow
			passSeconds(clock, 10)
			isWaiting = false
			if passSeconds(clock, 330); !slices.Equal(out.seconds, c.want) || !slices.Equal(out.nudges, c.nudges) {
				t.Errorf("%s: STATE at %v, flushes at %v", name, out.seconds, out.nudges)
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
