package streams

import (
	"context"
	"slices"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
)

// rereads are rows that are to be read from the table and sent as they are then. Every event emitted so far is
// visible by that time, and any newer one follows, so the target converges whatever the order.
type rereads struct {
	keys []keyset.Key
	// deletes holds an entry for each key. One with a record is sent if the table has no such row.
	deletes map[string]heldDelete
	bytes   int
}

type heldDelete struct {
	record []byte
	at     time.Time
}

// reread queues the image's key.
func (f *follower) reread(c *change, image *binlog.Image) error {
	return f.queueReread(c, image, heldDelete{})
}

// rereadOrDelete also holds a delete, for the case that the row is gone.
func (f *follower) rereadOrDelete(c *change, image *binlog.Image, verdict filter.Verdict) error {
	record, err := f.encodeDelete(nil, c, image, verdict)
	if err != nil {
		return err
	}
	return f.queueReread(c, image, heldDelete{record, c.event.Time})
}

func (f *follower) queueReread(c *change, image *binlog.Image, held heldDelete) error {
	const bytesPerEntry = 200
	key, err := c.decoder.Key(image.Cells)
	if err != nil {
		return err
	}
	r, identity := &f.rereads, key.Identity()
	if r.deletes == nil {
		r.deletes = map[string]heldDelete{}
	}
	_, queued := r.deletes[identity]
	if !queued {
		r.keys = append(r.keys, key)
	}
	if !queued || held.record != nil {
		r.deletes[identity] = held
	}
	size := bytesPerEntry + 2*len(identity) + cap(held.record)
	r.bytes += size
	f.tail.rereadBytes += size
	return nil
}

// limitRereads keeps the memory of all the followers' queues bounded.
func (f *follower) limitRereads(ctx context.Context) error {
	const mostBytes = 4 << 20
	if f.tail.rereadBytes < mostBytes {
		return nil
	}
	err := f.tail.each(f.tail.followers, func(f *follower) error { return f.flushRereads(ctx) })
	f.tail.rereadBytes = 0 // What is left belongs to streams that have stopped.
	return err
}

func (f *follower) flushRereads(ctx context.Context) error {
	const keysAtOnce = 500
	if len(f.rereads.keys) == 0 {
		return nil
	}
	f.tail.rereadBytes -= f.rereads.bytes
	f.rereads.bytes = 0
	conn, err := f.tail.Conn(ctx)
	if err == nil {
		err = f.tail.checkServer(conn)
	}
	if err != nil {
		return err
	}
	// Deletes go first, for targets to which 'a' and 'A' are one key.
	for keys := range slices.Chunk(f.rereads.keys, keysAtOnce) {
		if err := f.deleteMissing(ctx, conn, keys); err != nil {
			return err
		}
	}
	err = f.shape.SelectKeys(ctx, conn, f.rereads.keys, func(encoder *rows.Encoder, cells [][]byte) error {
		return f.tail.sink.row(f.to(), encoder, cells, opUpdate, time.Time{})
	})
	if err == nil {
		f.rereads = rereads{}
	}
	return err
}

// deleteMissing sends the held deletes of the keys that no row has. The server may find a row under a key that
// it takes for equal, so the keys that it gives are compared as they are written.
func (f *follower) deleteMissing(ctx context.Context, conn *source.Conn, keys []keyset.Key) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key keyset.Key) bool { return f.rereads.deletes[key.Identity()].record == nil })
	if len(keys) == 0 {
		return nil
	}
	among, err := f.shape.Key.Among(keys)
	if err != nil {
		return err
	}
	found := map[string]bool{}
	err = f.shape.Tokens(ctx, conn, rows.Query{Where: []string{among}, Extra: f.shape.Key}, func(key keyset.Key) error {
		found[key.Identity()] = true
		return nil
	})
	for _, key := range keys {
		if held := f.rereads.deletes[key.Identity()]; err == nil && !found[key.Identity()] {
			err = f.tail.sink.tombstone(f.to(), held.record, held.at)
		}
	}
	return err
}
