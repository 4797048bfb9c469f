// Package singer writes Singer messages. Nothing else writes to a sync's stdout.
package singer

import (
	"bufio"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// Writer puts whole lines on the output, in the order of the calls. It is safe for concurrent use.
type Writer struct {
	mu         sync.Mutex
	out        *bufio.Writer
	hasRecords bool
	written    atomic.Int64
}

// OutputError says that the target no longer takes messages.
type OutputError struct{ Err error }

func (e *OutputError) Error() string {
	return fmt.Sprintf("cannot write to the target (%v); see the target's own log for why it stopped", e.Err)
}

func (e *OutputError) Unwrap() error { return e.Err }

// NewWriter gives a Writer that buffers until a STATE or a Flush.
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(out, 32<<10)}
}

// Records writes RECORD lines built with an Envelope, or BATCH messages.
func (w *Writer) Records(lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	return w.write(true, lines)
}

// HasRecords reports whether a RECORD or a BATCH has been written.
func (w *Writer) HasRecords() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hasRecords
}

// Written counts the bytes that the Writer has been given. It does not wait for a write that is under way.
func (w *Writer) Written() int64 { return w.written.Load() }

// State writes a STATE message around a one-line JSON value, and flushes.
func (w *Writer) State(value []byte) error {
	if err := w.write(false, []byte(stateHead), value, []byte(stateTail)); err != nil {
		return err
	}
	return w.Flush()
}

// Flush hands everything written so far to the target.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.out.Flush(); err != nil {
		return &OutputError{err}
	}
	return nil
}

func (w *Writer) write(isRecord bool, parts ...[]byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hasRecords = w.hasRecords || isRecord
	for _, part := range parts {
		w.written.Add(int64(len(part)))
		// A long part goes out in one piece, so that the runner need not put its first line together again.
		if len(part) > w.out.Size() && isRecord {
			_ = w.out.Flush() // The write meets the same error.
		}
		if _, err := w.out.Write(part); err != nil {
			return &OutputError{err}
		}
	}
	return nil
}
