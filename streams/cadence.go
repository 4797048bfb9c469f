package streams

import (
	"sync"
	"time"

	"tap-mysql/internal/spec"
)

// statePrinter is the part of an emit.Output that the cadence needs.
type statePrinter interface {
	State() error
	HasRecords() bool
	HasUnsaved() bool
	Nudge() error
}

// cadence is the one clock that says when a STATE is due. It is safe for concurrent use.
type cadence struct {
	out      statePrinter
	interval time.Duration
	follows  bool
	// nudgeEvery is how often a STATE is followed by what makes the target load, or 0 for never.
	nudgeEvery time.Duration

	mu           sync.Mutex
	last, nudged time.Time
	printed      int
	// isMovingKeys is true while a STATE that is due waits for the replication keys.
	isMovingKeys bool
}

func newCadence(out statePrinter, run spec.Run) *cadence {
	c := &cadence{out: out, interval: run.StateInterval, follows: run.Follow, last: time.Now()}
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
	err := c.out.State()
	if err == nil && c.nudgeEvery > 0 && time.Since(c.nudged) >= c.nudgeEvery {
		c.nudged, err = time.Now(), c.out.Nudge()
	}
	c.last = time.Now()
	c.printed++
	return err
}

// hurry makes a STATE due now.
func (c *cadence) hurry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = time.Now().Add(-c.interval)
}

// turn is one party's view of the cadence: it has something to do for each STATE, whoever prints that.
type turn struct {
	cadence *cadence
	seen    int
}

func (c *cadence) turn() *turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &turn{cadence: c, seen: c.printed}
}

// IsDue reports whether a STATE is due, or has been printed since this party last had its turn.
func (t *turn) IsDue() bool {
	c := t.cadence
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isDue() || c.printed != t.seen
}

// AtSafePoint ends the turn, with a STATE if one is due.
func (t *turn) AtSafePoint() error {
	c := t.cadence
	err := c.atSafePoint()
	c.mu.Lock()
	defer c.mu.Unlock()
	t.seen = c.printed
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
