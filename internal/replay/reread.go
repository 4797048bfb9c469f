package replay

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// rereads are rows that are to be read from the table and sent as they are then. Every event sent so far is
// visible by that time, and any newer one follows, so the target converges whatever the order.
type rereads struct {
	keys []keyset.Key
	// deletes holds an entry for each key. One that is not nil is sent if the table has no such row.
	deletes map[string]*heldDelete
	// conditions find the rows whose keys cannot be listed.
	conditions map[string]bool
	bytes      int
}

func (r *rereads) isEmpty() bool { return len(r.keys) == 0 && len(r.conditions) == 0 }

type heldDelete struct {
	encoder *rows.Encoder
	cells   [][]byte
	isWhole bool
	// record stands in for the row if only its key is known.
	record []byte
	at     time.Time
}

// reread queues the image's key.
func (t *Table) reread(c *rows.Change, image *binlog.Image) error { return t.queue(c, image, nil, 0) }

// rereadOrDelete also holds a delete, for the case that the row is gone.
func (t *Table) rereadOrDelete(c *rows.Change, image *binlog.Image, verdict filter.Verdict) error {
	const bytesPerCell = 32
	held := &heldDelete{encoder: &c.Decoder.Encoder, cells: make([][]byte, len(image.Cells)), isWhole: t.mayShowWhole(verdict), at: c.Event.Time}
	size := 0
	for i, cell := range image.Cells {
		held.cells[i], size = bytes.Clone(cell), size+bytesPerCell+len(cell)
	}
	return t.queue(c, image, held, size)
}

// Reread has a changed row read again under both of its keys.
func (t *Table) Reread(ctx context.Context, c *rows.Change) error {
	if c.Was != filter.Out {
		if err := t.rereadOrDelete(c, c.Before, c.Was); err != nil {
			return err
		}
	}
	if c.Is != filter.Out {
		if err := t.rereadOrDelete(c, c.After, c.Is); err != nil {
			return err
		}
	}
	return t.dispatcher.limitRereads(ctx)
}

func (t *Table) queue(c *rows.Change, image *binlog.Image, held *heldDelete, heldBytes int) error {
	key, err := c.Decoder.Key(image.Cells)
	switch {
	case t.work.IsGone:
		return nil
	case errors.Is(err, value.ErrNoKey):
		t.queueCondition(anyIsNull(t.work.Shape.Key))
		return nil
	case err != nil:
		return err
	}
	t.queueKey(key, held, heldBytes)
	return nil
}

// bytesPerEntry is about what a queue needs for each, beyond its own bytes.
const bytesPerEntry = 200

func (t *Table) queueCondition(condition string) {
	r := &t.rereads
	if r.conditions == nil {
		r.conditions = map[string]bool{}
	}
	if !r.conditions[condition] {
		r.conditions[condition] = true
		t.countQueued(bytesPerEntry + len(condition))
	}
}

func (t *Table) countQueued(size int) {
	t.rereads.bytes += size
	t.dispatcher.rereadBytes += size
}

func (t *Table) queueKey(key keyset.Key, held *heldDelete, heldBytes int) {
	r := &t.rereads
	if r.deletes == nil {
		r.deletes = map[string]*heldDelete{}
	}
	identity := key.Identity()
	_, isQueued := r.deletes[identity]
	if !isQueued {
		r.keys = append(r.keys, key)
	}
	if !isQueued || held != nil {
		r.deletes[identity] = held
	}
	t.countQueued(bytesPerEntry + 2*len(identity) + heldBytes)
}

// limitRereads keeps the memory of all the tables' queues bounded.
func (d *Dispatcher) limitRereads(ctx context.Context) error {
	const mostBytes = 4 << 20
	if d.rereadBytes < mostBytes {
		return nil
	}
	err := d.each(d.tables, func(t *Table) error { return t.flushRereads(ctx) })
	d.rereadBytes = 0 // What is left belongs to feeds that have stopped.
	return err
}

func (t *Table) flushRereads(ctx context.Context) error {
	const keysAtOnce, conditionsAtOnce = 500, 50
	r, shape := &t.rereads, t.work.Shape
	if r.isEmpty() {
		return nil
	}
	t.dispatcher.rereadBytes -= r.bytes
	r.bytes = 0
	buffer, to, from := t.dispatcher.buffer, t.writer(), t.base.Source().LogPool()
	if err := t.child.BeforeQuery(); err != nil {
		return err
	}
	// Deletes go first, for targets to which 'a' and 'A' are one key.
	for keys := range slices.Chunk(r.keys, keysAtOnce) {
		if err := t.deleteMissing(ctx, from, keys); err != nil {
			return err
		}
	}
	send := func(encoder *rows.Encoder, cells [][]byte) error { return to.Row(encoder, cells, emit.Update) }
	for keys := range slices.Chunk(r.keys, keysAtOnce) {
		if err := buffer.Reread(ctx, func() error { return shape.SelectKeys(ctx, from, keys, send) }); err != nil {
			return err
		}
	}
	for conditions := range slices.Chunk(slices.Sorted(maps.Keys(r.conditions)), conditionsAtOnce) {
		unlisted := rows.Query{Where: []string{"(" + strings.Join(conditions, " OR ") + ")"}}
		if err := buffer.Reread(ctx, func() error { return shape.Select(ctx, from, unlisted, send) }); err != nil {
			return err
		}
	}
	t.rereads = rereads{}
	return nil
}

func anyIsNull(key keyset.Order) string {
	conditions := make([]string, len(key))
	for i, column := range key {
		conditions[i] = table.Quote(column.Name) + " IS NULL"
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// deleteMissing sends the held deletes of the keys that no row has. The server may find a row under a key that
// it takes for equal, so the keys that it gives are compared as they are written.
func (t *Table) deleteMissing(ctx context.Context, from rows.Source, keys []keyset.Key) error {
	shape := t.work.Shape
	keys = slices.DeleteFunc(slices.Clone(keys), func(key keyset.Key) bool { return t.rereads.deletes[key.Identity()] == nil })
	if len(keys) == 0 {
		return nil
	}
	among, err := shape.Key.Among(keys)
	if err != nil {
		return err
	}
	found := map[string]bool{}
	err = shape.Tokens(ctx, from, rows.Query{Where: []string{among}, Extra: shape.Key}, func(key keyset.Key) error {
		found[key.Identity()] = true
		return nil
	})
	for _, key := range keys {
		if held := t.rereads.deletes[key.Identity()]; err == nil && !found[key.Identity()] {
			err = t.sendHeld(held)
		}
	}
	return err
}

func (t *Table) sendHeld(held *heldDelete) error {
	if held.record != nil {
		return t.writer().DeleteKey(held.record, held.at)
	}
	return t.delete(held.encoder, held.cells, held.isWhole, held.at)
}
