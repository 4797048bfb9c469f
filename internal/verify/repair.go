package verify

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
)

const repairBatch = 500

// mender writes the messages that mend one stream. It reads each row again, so that a write since the
// comparison is not undone: a row is sent as it is now, and deleted only if the source does not have it now.
type mender struct {
	stream *Stream
	source *sourceReader
	out    *singer.Writer
	result *Result
	// fresh and delivered identify a key as the source and as the destination spell it.
	fresh, delivered *digester
	waiting          map[identity][]byte
	announced        bool
	sequence         int64
}

func newMender(stream *Stream, t *tally, source *sourceReader, out *singer.Writer) *mender {
	return &mender{
		stream: stream, source: source, out: out, result: t.result, sequence: time.Now().UnixNano(),
		fresh: expecting(t.layout), delivered: finding(t.layout), waiting: map[identity][]byte{},
	}
}

func (m *mender) add(ctx context.Context, label []byte, isExtra bool) error {
	side := m.fresh
	if isExtra {
		side = m.delivered
	} else if keyOf(m.stream.Shape.Key, label) == nil {
		// The source has the row, and would seem not to if it cannot be asked for it.
		m.result.Unrepairable++
		return nil
	}
	for i, part := range items(label) {
		if isNull(part) {
			m.result.Unrepairable++
			return nil
		}
		side.values[side.key[i]] = part
	}
	if m.waiting[side.keyIdentity()] = bytes.Clone(label); len(m.waiting) < repairBatch {
		return nil
	}
	return m.flush(ctx)
}

func (m *mender) flush(ctx context.Context) error {
	if len(m.waiting) == 0 {
		return nil
	}
	if err := m.announce(); err != nil {
		return err
	}
	now := time.Now()
	envelope := singer.NewEnvelope(m.stream.Name, m.stream.Version, now)
	if err := m.sendUpserts(ctx, envelope); err != nil {
		return fmt.Errorf("repairing %s: %w", m.stream.Name, err)
	}
	for _, label := range slices.SortedFunc(maps.Values(m.waiting), bytes.Compare) {
		m.result.Deletes++
		if err := m.send(envelope, m.deletion(label, now), "delete"); err != nil {
			return err
		}
	}
	clear(m.waiting)
	return nil
}

func (m *mender) announce() error {
	if m.announced {
		return nil
	}
	m.announced = true
	schema, err := m.stream.Shape.Schema(m.stream.Name)
	if err != nil {
		return err
	}
	return m.out.Schema(schema)
}

// sendUpserts leaves waiting only the keys that the source does not have.
func (m *mender) sendUpserts(ctx context.Context, envelope singer.Envelope) error {
	conn, err := m.source.Conn(ctx)
	if err != nil {
		return err
	}
	return m.stream.Shape.SelectKeys(ctx, conn, m.waitingKeys(), func(encoder *rows.Encoder, cells [][]byte) error {
		record, err := m.fresh.loadRow(encoder, cells)
		if err != nil {
			return err
		}
		// Under a collation the server also finds "ABC" for "abc", which the destination holds apart.
		id := m.fresh.keyIdentity()
		if m.waiting[id] == nil {
			return nil
		}
		delete(m.waiting, id)
		m.result.Upserts++
		return m.send(envelope, record, "update")
	})
}

// send numbers a record by the clock, as a sync does, so that an append-only target ranks it above earlier ones.
func (m *mender) send(envelope singer.Envelope, record []byte, operation string) error {
	line := slices.Concat(envelope.Head, record)
	if m.stream.Shape.LogMetadata {
		m.sequence++
		line = fmt.Appendf(line[:len(line)-1], `,"%s":"%s","%s":"%d"}`, rows.Operation, operation, rows.SequenceKey, m.sequence)
	}
	return m.out.Records(append(line, envelope.Tail...))
}

func (m *mender) waitingKeys() []keyset.Key {
	var keys []keyset.Key
	for _, label := range m.waiting {
		if key := keyOf(m.stream.Shape.Key, label); key != nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// deletion gives a record that holds only the key, since the rest of the row is gone from the source.
func (m *mender) deletion(label []byte, at time.Time) []byte {
	record := []byte{'{'}
	for _, part := range m.fresh.named(label) {
		record = fmt.Appendf(record, "%s:%s,", singer.Quote(part.column), part.value)
	}
	return fmt.Appendf(record, `"%s":"%s"}`, rows.DeletedAt, at.UTC().Format("2006-01-02T15:04:05-07:00"))
}
