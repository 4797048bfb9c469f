package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/scan"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
)

// A batch of keys is looked up by the source. Converted keys cannot be, so each batch of those costs a reading of the table.
const repairBatch, convertedBatch = 500, 200_000

// mender writes the messages that mend one stream. It reads each row again, so that a write since the
// comparison is not undone: a row is sent as it is now, and deleted only if the source does not have it now.
type mender struct {
	stream *Stream
	pager  scan.Pager
	batch  int
	feed   *emit.Feed
	buffer *emit.Buffer
	tally  *tally
	// fresh and delivered identify a key as the source and as the destination spell it.
	fresh, delivered *digester
	waiting          map[identity][]byte
}

func newMender(stream *Stream, t *tally, pager scan.Pager, to *emit.Stream, out *emit.Output) *mender {
	// Without a state, the time serves as the version: it is above that of every copy so far, whose ACTIVATE_VERSION may
	// be sent again, and below that of any later one.
	bookmark := bookmarks.Bookmark{Version: cmp.Or(stream.Version, step.NextVersion(0))}
	feed := to.Feed(spec.Stream{Name: stream.Name, Table: stream.Shape.Table.Name, Member: stream.Member}, bookmark, nil)
	batch := repairBatch
	if stream.Shape.ConvertsKey() {
		batch = convertedBatch
	}
	return &mender{
		stream: stream, pager: pager, batch: batch, feed: feed, buffer: out.Buffer(), tally: t,
		fresh: expecting(t.layout), delivered: finding(t.layout), waiting: map[identity][]byte{},
	}
}

func (m *mender) add(ctx context.Context, label []byte, isExtra bool) error {
	side := m.fresh
	if isExtra {
		side = m.delivered
	} else if keysOf(m.stream.Shape, label) == nil {
		// The source has the row, and would seem not to if it cannot be asked for it.
		m.tally.result.Unrepairable++
		return nil
	}
	for i, part := range items(label) {
		if isNull(part) {
			m.tally.result.Unrepairable++
			return nil
		}
		side.values[side.key[i]] = part
	}
	if m.waiting[side.keyIdentity()] = bytes.Clone(label); len(m.waiting) < m.batch {
		return nil
	}
	return m.flush(ctx)
}

func (m *mender) flush(ctx context.Context) error {
	if len(m.waiting) == 0 {
		return nil
	}
	if err := m.feed.LayOut(m.stream.Shape, false); err != nil {
		return err
	}
	if err := m.feed.Announce(m.stream.Schema); err != nil {
		return err
	}
	_, err := m.buffer.Chunk(ctx, m.feed, m.stream.Shape, emit.Records, func(to *emit.Writer) error {
		if err := m.sendUpserts(ctx, to); err != nil {
			return fmt.Errorf("repairing %s: %w", m.stream.Name, err)
		}
		return m.sendDeletes(to)
	})
	clear(m.waiting)
	// No state is saved, so what would be standing warnings is only logged.
	m.feed.Tell(m.feed.Bookmark().Warnings...)
	return err
}

// sendUpserts leaves waiting only the keys that the source does not have.
func (m *mender) sendUpserts(ctx context.Context, to *emit.Writer) error {
	return m.readWaiting(ctx, func(encoder *rows.Encoder, cells [][]byte) error {
		if err := m.fresh.loadRow(encoder, cells); err != nil {
			return err
		}
		// Under a collation the server also finds "ABC" for "abc", which the destination holds apart.
		id := m.fresh.keyIdentity()
		if m.waiting[id] == nil {
			return nil
		}
		delete(m.waiting, id)
		err := to.Row(encoder, cells, emit.Update)
		if errors.As(err, new(*emit.UnsendableError)) {
			// The stream fails, and its other rows are mended all the same.
			m.tally.unsent = cmp.Or(m.tally.unsent, err)
			return nil
		}
		m.tally.result.Upserts++
		return err
	})
}

// sendDeletes sends records that hold only the key, since the rest of the row is gone from the source.
func (m *mender) sendDeletes(to *emit.Writer) error {
	now := time.Now()
	for _, label := range slices.SortedFunc(maps.Values(m.waiting), bytes.Compare) {
		var key []byte
		opening := '{'
		for _, part := range m.fresh.named(label) {
			key, opening = fmt.Appendf(key, "%c%s:%s", opening, singer.Quote(part.column), part.value), ','
		}
		m.tally.result.Deletes++
		if err := to.DeleteKey(key, now); err != nil {
			return err
		}
	}
	return nil
}

// readWaiting visits the rows that have the waiting keys, and perhaps others.
func (m *mender) readWaiting(ctx context.Context, visit rows.Visitor) error {
	shape := m.stream.Shape
	if !shape.ConvertsKey() {
		return shape.SelectKeys(ctx, m.pager.Source, m.waitingKeys(), visit)
	}
	return m.pager.Read(ctx, scan.NewRangeCursor(shape, keyset.Range{}), func(read func(rows.Visitor) error) (bytes int, err error) {
		err = read(func(encoder *rows.Encoder, cells [][]byte) error {
			bytes += len(m.fresh.record)
			return visit(encoder, cells)
		})
		return bytes, err
	})
}

func (m *mender) waitingKeys() []keyset.Key {
	var keys []keyset.Key
	for _, label := range m.waiting {
		keys = append(keys, keysOf(m.stream.Shape, label)...)
	}
	return keys
}
