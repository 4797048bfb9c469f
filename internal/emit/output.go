// Package emit writes a run's messages and keeps its bookmarks. It holds the two rules on which the tap's promise rests:
//
//   - Rows before bookmark. A bookmark changes only after the records that it accounts for have been written, so a STATE
//     is safe to print at any moment. Buffer.Commit is the only way from records to a bookmark.
//   - The ordering rule. A chunk that is read from a table is written before any newer event of that table. A Buffer
//     takes a feed's rows only within Chunk, or after Hold.
//
// A Stream is what the target sees: a SCHEMA, and the records under its name. A Feed is one table's part in a stream.
package emit

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
)

// Output is everything that a run sends. It is safe for concurrent use.
type Output struct {
	writer *singer.Writer
	run    spec.Run
	// sequence numbers the records for add_log_metadata. It starts from the clock, so it rises across runs.
	sequence atomic.Int64
	// files is nil unless some rows go into files, and lake unless those are a lake's.
	files Files
	lake  Lake
	shelf shelf

	// printing keeps the STATEs in order.
	printing sync.Mutex
	// mu is never held while the target is waited for, since an open query may need it. It guards the state, the list of feeds, and each feed's bookmark.
	mu    sync.Mutex
	state *bookmarks.State
	feeds []*Feed
	// stateBytes is the size of the last STATE, and stateEnd about where in the output it ended.
	stateBytes, stateEnd int64
}

// New gives an Output that keeps the state up to date. The state may be nil if no STATE will be printed.
func New(out io.Writer, state *bookmarks.State, run spec.Run) *Output {
	o := &Output{writer: singer.NewWriter(out), run: run, state: state}
	o.sequence.Store(time.Now().UnixNano())
	return o
}

func (o *Output) nextSequenceKey() int64 {
	if o.run.Part.IsSet() {
		return o.run.Part.SequenceKey
	}
	if o.lake != nil {
		return o.lake.NextSequenceKey()
	}
	return o.sequence.Add(1)
}

// State prints the bookmarks as they are now.
func (o *Output) State() error {
	o.printing.Lock()
	defer o.printing.Unlock()
	// The rows that these bookmarks account for may still lie in trays.
	state := o.save()
	if err := o.Seal(); err != nil {
		return err
	}
	return o.writer.State(state)
}

func (o *Output) save() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, f := range o.feeds {
		if f.isUnsaved {
			o.state.Put(f.Spec.Name, &f.bookmark)
			f.isUnsaved, f.saved = false, saving{f.bookmark, f.accounted}
		}
	}
	value := o.state.Value()
	o.stateBytes, o.stateEnd = int64(len(value)), o.Written()+int64(len(value))
	return value
}

// Feeds gives all feeds so far. Like their bookmarks and counts, it can be had while the target is stuck.
func (o *Output) Feeds() []*Feed {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.feeds)
}

// Written counts the bytes of all messages so far, also those that the target has not taken yet. Rows that wait for
// their file count as one more.
func (o *Output) Written() int64 {
	if o.shelf.hasRows() {
		return o.writer.Written() + 1
	}
	return o.writer.Written()
}

// HasRecords reports whether a RECORD or a BATCH has been written, or will be before the next STATE.
func (o *Output) HasRecords() bool { return o.shelf.hasHadRows.Load() || o.writer.HasRecords() }

// HasUnsaved reports whether a bookmark has changed since the last STATE.
func (o *Output) HasUnsaved() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.feeds, func(f *Feed) bool { return f.isUnsaved })
}

// Flush hands everything that has been written to the target.
func (o *Output) Flush() error { return o.writer.Flush() }

// IsLostSource reports whether new connections may cure an error.
func IsLostSource(err error) bool { return !IsLostTarget(err) && source.IsTransient(err) }

// IsLostTarget reports whether the error says that the target takes no more messages.
func IsLostTarget(err error) bool {
	return errors.As(err, new(*singer.OutputError)) || errors.As(err, new(*lostRowsError))
}

// ConcernsAll reports whether an error would stop every feed, whichever met it.
func ConcernsAll(err error) bool {
	return IsLostTarget(err) || source.IsTransient(err) || errors.Is(err, context.Canceled)
}
