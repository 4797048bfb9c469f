package streams

import (
	"sync"
	"time"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/spec"
)

// statePrinter is the part of an emit.Output that the cadence needs.
type statePrinter interface {
	State() error
	HasRecords() bool
	HasUnsaved() bool
	Unsaved() emit.Unsaved
	Nudge() error
	Flush() error
}

// cadence is the one clock that says when a STATE is due. It is safe for concurrent use.
type cadence struct {
	out      statePrinter
	interval time.Duration
	follows  bool
	// nudgeEvery is how often a STATE is followed by what makes the target load, or 0 for never.
	nudgeEvery time.Duration
	// recordsWait is the longest that a large STATE is put off while it would account for records.
	recordsWait time.Duration
	// isAwaited reports whether the runner needs a STATE, to have the target load or to hear that it has.
	isAwaited func() bool

	mu sync.Mutex
	// last is when a STATE was last due, and rounds counts those times. A large one is not printed each time.
	last, printed, nudged time.Time
	rounds                int
	isHurried             bool
	// isMovingKeys is true while a STATE that is due waits for the replication keys.
	isMovingKeys bool
}

const (
	// smallState is the size up to which a STATE is printed whenever it is due.
	smallState = 32 << 10
	// idleBytesPerSecond bounds the larger ones that no other output pays for. It comes to 0.7 GB a day.
	idleBytesPerSecond = 8000
)

// newCadence takes a function that reports whether some output has not been delivered.
func newCadence(out statePrinter, run spec.Run, isWaiting func() bool) *cadence {
	c := &cadence{out: out, interval: run.StateInterval, follows: run.Follow, recordsWait: run.FlushInterval, last: time.Now()}
	c.isAwaited = func() bool { return run.HasRunner && run.FlushInterval > 0 && isWaiting() }
	if run.Follow && run.FlushInterval > 0 && (run.HasRunner || run.Target.IsKnown()) {
		// A flush comes with a STATE. The runner makes its own.
		if c.interval = min(c.interval, run.FlushInterval); !run.HasRunner {
			c.nudgeEvery = run.FlushInterval
		}
	}
	return c
}

// isDue needs the lock. In a run with no records some targets save only the first STATE, so none comes before the first record.
func (c *cadence) isDue() bool {
	wait := c.interval
	if c.isMovingKeys {
		wait *= 2
	}
	return time.Since(c.last) >= wait && (c.follows || c.out.HasRecords())
}

// untilDue gives the time left, or the limit if that is less or if every safe point gets a STATE.
func (c *cadence) untilDue(limit time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interval == 0 {
		return limit
	}
	return min(limit, max(c.interval-time.Since(c.last), time.Millisecond))
}

// atSafePoint prints a STATE if one is due. Outside --follow, a STATE that says nothing new is never due.
func (c *cadence) atSafePoint() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isDue() || !c.follows && !c.out.HasUnsaved() {
		return nil
	}
	var err error
	nudges := c.nudgeEvery > 0 && time.Since(c.nudged) >= c.nudgeEvery
	if c.isWorthPrinting(nudges) {
		c.printed, c.isHurried, err = time.Now(), false, c.out.State()
	} else {
		err = c.out.Flush()
	}
	if err == nil && nudges {
		c.nudged, err = time.Now(), c.out.Nudge()
	}
	c.last = time.Now()
	c.rounds++
	return err
}

// isWorthPrinting needs the lock. With thousands of streams a STATE is megabytes, so one that only moves the bookmarks along
// waits until time and other output have paid for it, unless someone needs it.
func (c *cadence) isWorthPrinting(nudges bool) bool {
	if c.isHurried || c.interval == 0 || c.isAwaited() {
		return true
	}
	u, waited := c.out.Unsaved(), time.Since(c.printed)
	earned := max(smallState, waited.Seconds()*idleBytesPerSecond+float64(u.MessageBytes))
	return u.HasNews || float64(u.StateBytes) <= earned || u.HasRecords && (nudges || waited >= c.recordsWait)
}

// hurry makes a STATE due now.
func (c *cadence) hurry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last, c.isHurried = time.Now().Add(-c.interval), true
}

// turn is one party's view of the cadence: it has something to do for each STATE, whoever prints that.
type turn struct {
	cadence *cadence
	seen    int
}

func (c *cadence) turn() *turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &turn{cadence: c, seen: c.rounds}
}

// IsDue reports whether a STATE is due, or has been due since this party last had its turn.
func (t *turn) IsDue() bool {
	c := t.cadence
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isDue() || c.rounds != t.seen
}

// AtSafePoint ends the turn, with a STATE if one is due.
func (t *turn) AtSafePoint() error {
	c := t.cadence
	err := c.atSafePoint()
	c.mu.Lock()
	defer c.mu.Unlock()
	t.seen = c.rounds
	return err
}

// moveKeysFirst takes the turn of the replication keys, so that the STATE holds them. Since they move only at the
// log's visible end, which may be far off, that STATE waits for them for one more interval at most.
func (t *turn) moveKeysFirst(move func() error) error {
	t.cadence.setMovingKeys(true)
	err := move()
	t.cadence.setMovingKeys(false)
	if err != nil {
		return err
	}
	return t.AtSafePoint()
}

func (c *cadence) setMovingKeys(isMoving bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isMovingKeys = isMoving
}
