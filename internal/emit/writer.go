package emit

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"tap-mysql/internal/drift"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/step"
)

// Operation is a value of _sdc_operation.
type Operation string

// The operations. A row that is read again by key counts as updated.
const (
	Read   Operation = "read"
	Insert Operation = "insert"
	Update Operation = "update"
	Delete Operation = "delete"
	// Activation is only in a lake, where its row stands for ACTIVATE_VERSION.
	Activation Operation = "activate"
)

// Writer turns one feed's rows into records. Every record of the tap comes from here.
type Writer struct {
	buffer   *Buffer
	feed     *Feed
	shape    *rows.Shape
	envelope singer.Envelope
	// filing is nil unless the rows go into files.
	filing *filing
}

// UnsendableError says that a row has no record. Nothing has been written for it.
type UnsendableError struct{ Err error }

func (e *UnsendableError) Error() string { return e.Err.Error() }
func (e *UnsendableError) Unwrap() error { return e.Err }

// Row sends a row.
func (w *Writer) Row(encoder *rows.Encoder, cells [][]byte, op Operation) error {
	return w.send(encoder, cells, op, time.Time{})
}

// Delete sends a row as deleted.
func (w *Writer) Delete(encoder *rows.Encoder, cells [][]byte, at time.Time) error {
	return w.send(encoder, cells, Delete, at)
}

// DeleteKey sends a delete of which only the JSON of the key is known, as an object without its closing brace.
func (w *Writer) DeleteKey(key []byte, at time.Time) error {
	if w.filing != nil {
		return w.fileDeletedKey(key, at)
	}
	return w.finish(append(append(w.buffer.lines, w.envelope.Head...), key...), Delete, at)
}

func (w *Writer) send(encoder *rows.Encoder, cells [][]byte, op Operation, deletedAt time.Time) error {
	var lines []byte
	var err error
	if w.filing != nil {
		lines, err = w.encodeFramed(w.buffer.lines, encoder, cells)
	} else {
		lines, err = w.encode(append(w.buffer.lines, w.envelope.Head...), encoder, cells)
	}
	if err != nil {
		return &UnsendableError{err}
	}
	if len(w.shape.Noted) > 0 && op != Delete {
		if err := w.buffer.note(w.feed, encoder, cells); err != nil {
			return err
		}
	}
	return w.finish(lines, op, deletedAt)
}

// encode appends a record without its closing brace, and holds its message to max_record_bytes.
func (w *Writer) encode(dst []byte, encoder *rows.Encoder, cells [][]byte) ([]byte, error) {
	const addedFields = 128
	run := &w.buffer.output.run
	for {
		line, err := encoder.Append(dst, cells)
		size := len(line) - len(dst) + len(w.envelope.Head) + len(w.envelope.Tail) + len(w.feed.marks) + addedFields
		if err != nil || size <= run.MaxRecordBytes {
			return line, err
		}
		column, at := encoder.Largest(line[len(dst):], cells)
		problem := fmt.Sprintf("the row of %s%s makes a message of about %d bytes, over max_record_bytes (%d)",
			w.feed.Spec.Table, encoder.Locate(cells), size, run.MaxRecordBytes)
		if at < 0 {
			return nil, fmt.Errorf("%s; raise that limit", problem)
		}
		if !run.NullOversized {
			return nil, fmt.Errorf("%s, mostly in column %s; raise that limit and Meltano's elt.buffer_size, "+
				"deselect the column, or set on_oversized_record to null", problem, column)
		}
		w.feed.Apply(step.Warn(fmt.Sprintf("%s, so column %s was sent as null; raise that limit, then %s", problem, column, drift.Remedy)))
		cells = slices.Clone(cells)
		cells[at], dst = nil, line[:len(dst)]
	}
}

func (w *Writer) finish(lines []byte, op Operation, deletedAt time.Time) error {
	if w.filing != nil {
		return w.buffer.add(w.endFrame(lines, op, deletedAt), w.feed, op)
	}
	return w.buffer.add(w.endJSON(append(lines, w.feed.marks...), op, deletedAt), w.feed, op)
}

func (w *Writer) endJSON(lines []byte, op Operation, deletedAt time.Time) []byte {
	if op == Delete && len(w.shape.Key) > 0 {
		lines = append(lines, `,"`+rows.DeletedAt+`":"`...)
		lines = append(deletedAt.UTC().AppendFormat(lines, "2006-01-02T15:04:05"), `+00:00"`...)
	}
	if w.shape.LogMetadata {
		lines = append(append(lines, `,"`+rows.Operation+`":"`...), op...)
		lines = append(lines, `","`+rows.SequenceKey+`":"`...)
		lines = append(strconv.AppendInt(lines, w.buffer.output.nextSequenceKey(), 10), '"')
	}
	return append(append(lines, '}'), w.envelope.Tail...)
}
