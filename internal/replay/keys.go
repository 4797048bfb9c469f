package replay

import (
	"bytes"
	"sync"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/step"
)

// sentKeys follows the replication key through the rows that are sent, so that it can move without a query.
type sentKeys struct {
	// mayMove is true if rows have been sent since the key last caught up with them.
	mayMove bool
	// logged and copied are nil for a key that only the server can order.
	logged  *repkey.Highest
	scratch []byte

	// mu guards copied, which the copy's workers raise.
	mu     sync.Mutex
	copied *repkey.Highest
}

// keyToken gives the image's replication key, or nil if it is NULL or cannot be had. It is valid until the next call.
func (t *Table) keyToken(image *binlog.Image) []byte {
	if t.decoding.keyCell == nil {
		return nil
	}
	token, err := t.decoding.keyCell.Token(t.keys.scratch[:0], image.Cells)
	if err != nil || token == nil {
		return nil
	}
	t.keys.scratch = token
	return token
}

func (t *Table) noteKey(c *rows.Change) {
	t.keys.mayMove = true
	if token := t.keyToken(c.After); token != nil && c.Is == filter.In {
		t.noteToken(token)
	}
}

func (t *Table) noteToken(token []byte) {
	k := &t.keys
	if k.logged.Note(token) {
		return
	}
	// The time that counts as still to come moves on.
	clock := t.base.Source().Clock()
	k.logged.IgnoreAfter(clock.Current(), clock.Zone())
	k.logged.Note(token)
}

// KeyNoter gives a function by which a feed's copy can tell of the keys that it has sent, from any goroutine. It gives nil
// if there is no use for them.
func (d *Dispatcher) KeyNoter(feed *emit.Feed) func(token []byte) {
	t := d.byFeed[feed]
	if t == nil || t.keys.copied == nil {
		return nil
	}
	return func(token []byte) {
		t.keys.mu.Lock()
		defer t.keys.mu.Unlock()
		t.keys.copied.Note(token)
	}
}

// MovingKey is a replication key that may be behind the rows that have been sent.
type MovingKey struct {
	Work *plan.Work
	Feed *emit.Feed
	// Saved is the key's value, and Sent the highest among those rows. Sent is nil if the table has to be asked.
	Saved, Sent []byte
}

// MovingKeys lists the keys that may move. Each is listed again once more rows have been sent, or if MoveKey fell short.
func (d *Dispatcher) MovingKeys() (moving []MovingKey) {
	for _, t := range d.tables {
		if t.work.Key == nil || !t.isActive() || t.stage != live {
			continue
		}
		b, key := t.feed.Bookmark(), t.work.Key
		if b.Copy != nil || b.Bridging {
			continue
		}
		if t.takeCopiedKeys(); !t.keys.mayMove {
			continue
		}
		t.keys.mayMove = false
		m := MovingKey{Work: t.work, Feed: t.feed, Saved: key.Token(b.Key.Value), Sent: t.keys.logged.Token()}
		if m.Sent != nil && (!b.Key.Known || key.Raises(b.Key.Value, m.Sent)) || m.Sent == nil && t.work.MayProbeKey(&b) {
			moving = append(moving, m)
		}
	}
	return moving
}

func (t *Table) takeCopiedKeys() {
	k := &t.keys
	k.mu.Lock()
	defer k.mu.Unlock()
	if token := k.copied.Token(); token != nil {
		k.logged.IgnoreAfter(t.base.Source().Clock().Current(), t.base.Source().Clock().Zone())
		k.logged.Note(token)
		k.mayMove, k.copied = true, t.work.Key.Highest()
	}
}

// MoveKey saves a value that was found safe before the last CatchUp. It is nil if none was.
func (d *Dispatcher) MoveKey(m MovingKey, safe []byte) error {
	t := d.byFeed[m.Feed]
	if t == nil || !t.isActive() {
		return nil
	}
	// A key that an open transaction held back gets another chance.
	t.keys.mayMove = t.keys.mayMove || m.Sent != nil && !bytes.Equal(safe, m.Sent)
	return d.buffer.Commit(t.feed, step.RaiseKey(t.work.Key, safe))
}
