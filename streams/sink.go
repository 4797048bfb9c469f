package streams

import (
	"fmt"
	"strconv"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
)

// flushBytes is how much a sink gathers before it writes: enough to make writes cheap, and little enough to stay in cache.
const flushBytes = 128 << 10

// operation is a value of _sdc_operation.
type operation string

const (
	opRead   operation = "read"
	opInsert operation = "insert"
	opUpdate operation = "update"
	opDelete operation = "delete"
)

// outlet is where one stream's records go, for a run of rows.
type outlet struct {
	*work
	envelope singer.Envelope
}

func (p *pass) outlet(w *work) *outlet {
	return &outlet{work: w, envelope: singer.NewEnvelope(w.Name, p.ledger.read(w.stream).Version, time.Now())}
}

// sink gathers one goroutine's records.
type sink struct {
	session *session
	buffer  []byte
	// batch, when it is set, takes the records instead of the target.
	batch *singer.BatchFile
	// written counts the bytes that have been flushed.
	written int

	// The records of counted that are not yet in its totals.
	counted          *stream
	records, deletes int64
}

// row adds a record. deletedAt is set for a delete.
func (k *sink) row(to *outlet, encoder *rows.Encoder, cells [][]byte, op operation, deletedAt time.Time) error {
	line, err := k.encode(append(k.buffer, to.envelope.Head...), to, encoder, cells)
	if err != nil {
		return err
	}
	return k.finish(line, to, op, deletedAt)
}

// tombstone adds a delete from a record that encode gave earlier.
func (k *sink) tombstone(to *outlet, record []byte, deletedAt time.Time) error {
	return k.finish(append(append(k.buffer, to.envelope.Head...), record...), to, opDelete, deletedAt)
}

// encode appends a record without its closing brace, and holds its message to max_record_bytes.
func (k *sink) encode(dst []byte, to *outlet, encoder *rows.Encoder, cells [][]byte) ([]byte, error) {
	const addedFields = 128
	run := &k.session.Run
	for {
		line, err := encoder.Append(dst, cells)
		size := len(line) - len(dst) + len(to.envelope.Head) + len(to.envelope.Tail) + addedFields
		if err != nil || size <= run.MaxRecordBytes {
			return line, err
		}
		column, at := encoder.Largest(cells)
		problem := fmt.Sprintf("the row of %s%s makes a message of about %d bytes, over max_record_bytes (%d)",
			to.Table, encoder.Locate(cells), size, run.MaxRecordBytes)
		if at < 0 {
			return nil, fmt.Errorf("%s; raise that limit", problem)
		}
		if !run.NullOversized {
			return nil, fmt.Errorf("%s, mostly in column %s; raise that limit and Meltano's elt.buffer_size, "+
				"deselect the column, or set on_oversized_record to null", problem, column)
		}
		k.session.ledger.update(to.stream, func(b *bookmarks.Bookmark) {
			b.Warn(fmt.Sprintf("%s, so column %s was sent as null; raise that limit, then %s", problem, column, repairRemedy))
		})
		cells = append([][]byte(nil), cells...)
		cells[at], dst = nil, line[:len(dst)]
	}
}

func (k *sink) finish(line []byte, to *outlet, op operation, deletedAt time.Time) error {
	if k.counted != to.stream {
		k.count()
		k.counted = to.stream
	}
	k.records++
	if op == opDelete {
		k.deletes++
		if len(to.shape.Key) > 0 {
			line = append(line, `,"`+rows.DeletedAt+`":"`...)
			line = append(deletedAt.UTC().AppendFormat(line, "2006-01-02T15:04:05"), `+00:00"`...)
		}
	}
	if to.shape.LogMetadata {
		line = append(append(line, `,"`+rows.Operation+`":"`...), op...)
		line = append(line, `","`+rows.SequenceKey+`":"`...)
		line = append(strconv.AppendInt(line, k.session.sequence.Add(1), 10), '"')
	}
	k.buffer = append(append(line, '}'), to.envelope.Tail...)
	if len(k.buffer) < flushBytes {
		return nil
	}
	return k.flush()
}

func (k *sink) count() {
	if k.counted != nil {
		k.counted.records.Add(k.records)
		k.counted.deletes.Add(k.deletes)
		k.counted.progress.Add(int(k.records))
	}
	k.counted, k.records, k.deletes = nil, 0, 0
}

// flush hands the records to the writer, after which a bookmark may account for them.
func (k *sink) flush() error {
	lines := k.buffer
	k.buffer, k.written = k.buffer[:0], k.written+len(lines)
	k.count()
	if k.batch != nil {
		return k.batch.Write(lines)
	}
	return k.session.out.Records(lines)
}

// discard drops the records of a read that failed.
func (k *sink) discard() {
	if k.batch != nil {
		k.batch.Discard()
	}
	k.buffer, k.batch, k.counted, k.records, k.deletes = k.buffer[:0], nil, nil, 0, 0
}
