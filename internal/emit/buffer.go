package emit

import (
	"cmp"
	"context"
	"time"

	"tap-mysql/internal/room"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spool"
	"tap-mysql/internal/step"
)

// flushBytes is how much a Buffer gathers before it writes: enough to make writes cheap, and little enough to stay in cache.
const flushBytes = 128 << 10

// Buffer gathers one goroutine's records.
type Buffer struct {
	output *Output
	lines  []byte
	// trays, unless there are none, take the rows instead of the target. The lines are then frames.
	trays slots
	// copying is the tray of the last chunk that had the Batch format.
	copying *tray
	// isDraft is true if the lines are for another Buffer to take.
	isDraft bool
	// written counts the bytes that have been flushed.
	written int
	// query is set while one is open. What is written then goes through the spool.
	query context.Context
	spool *spool.Spool
	// held has the writers that Hold gave.
	held map[*Feed]*Writer
	// unsecured has the feeds whose indexers have noted some of the lines, and insecure is why that once failed.
	unsecured []*Feed
	insecure  error

	// The records of counted that are not yet in its totals.
	counted          *Feed
	records, deletes int64
}

// Buffer gives an empty one.
func (o *Output) Buffer() *Buffer {
	b := &Buffer{output: o, held: map[*Feed]*Writer{}}
	b.spool = spool.New(b.deliver)
	return b
}

// Format is the way by which a chunk's rows reach the target.
type Format int

// The formats.
const (
	// Records go into files too where all rows do.
	Records Format = iota
	// Batch is for a copy, whose rows go into files of their own.
	Batch
)

// Chunk sends the rows that read gets from the feed's table, and gives their size. The log sends nothing for the feed
// from before read begins until they have been written. Other chunks may be read meanwhile. A slow target holds up
// Chunk, but read only briefly.
func (b *Buffer) Chunk(ctx context.Context, f *Feed, shape *rows.Shape, format Format, read func(*Writer) error) (bytes int, err error) {
	f.gate.RLock()
	defer f.gate.RUnlock()
	if err := f.Stopped(); err != nil {
		return 0, err
	}
	isWhole, before := false, b.written
	defer func() {
		if !isWhole {
			b.discard()
		}
		b.trays.clear()
	}()
	to := b.writer(f, shape, format)
	if err = b.whileOpen(ctx, func() error { return read(to) }); err == nil {
		err = b.spool.Drain(ctx)
	}
	if err == nil {
		err = b.flush()
	}
	if err == nil && format == Batch {
		err = b.copying.endChunk()
	}
	isWhole = err == nil
	return b.written - before, err
}

// Reread runs a query whose rows go to a writer that Hold gave. A slow target holds up Reread, but the query only briefly.
func (b *Buffer) Reread(ctx context.Context, query func() error) error {
	err := b.whileOpen(ctx, query)
	// The spool may hold events from before the query, which a bookmark will pass whatever became of that.
	return cmp.Or(b.spool.Drain(context.WithoutCancel(ctx)), err)
}

func (b *Buffer) whileOpen(ctx context.Context, query func() error) error {
	b.query = ctx
	defer func() { b.query = nil }()
	return query()
}

// Hold gives a writer for the feed's events that are already visible, and for rows that are read again after them.
// It waits for the feed's chunks to be written, and keeps it from reading others until Release. An append-only feed
// has no order to keep.
func (b *Buffer) Hold(f *Feed, shape *rows.Shape) *Writer {
	w := b.held[f]
	if w == nil {
		if len(shape.Key) > 0 {
			f.gate.Lock()
		}
		w = b.writer(f, shape, Records)
		b.held[f] = w
	}
	return w
}

// Release writes the records, and lets the held feeds read chunks again. Their writers are then void.
func (b *Buffer) Release() error {
	err := b.flush()
	for f, w := range b.held {
		if f.releases.Add(1); len(w.shape.Key) > 0 {
			f.gate.Unlock()
		}
	}
	clear(b.held)
	b.trays.clear()
	return err
}

// Commit writes the records, and then takes the steps that account for them.
func (b *Buffer) Commit(f *Feed, steps ...step.Step) error {
	if err := b.flush(); err != nil {
		return err
	}
	f.Apply(steps...)
	return nil
}

func (b *Buffer) writer(f *Feed, shape *rows.Shape, format Format) *Writer {
	w := &Writer{buffer: b, feed: f, shape: shape}
	switch {
	case format == Batch:
		w.writeTo(b.trayForCopy(f, shape))
	case b.output.filesTakeAll():
		w.writeTo(f.trayForChanges(shape))
	default:
		w.envelope = singer.NewEnvelope(f.Stream.name, f.recordVersion(), time.Now())
	}
	return w
}

// add takes the buffer's lines back with one more record.
func (b *Buffer) add(lines []byte, f *Feed, op Operation) error {
	if !b.isDraft {
		b.countFor(f)
	}
	if b.records++; op == Delete {
		b.deletes++
	}
	if b.lines = lines; len(lines) < flushBytes || b.isDraft || len(b.unsecured) > 0 && len(lines) < notedFlushBytes {
		return nil
	}
	return b.flush()
}

func (b *Buffer) countFor(f *Feed) {
	if b.counted != f {
		b.count()
		b.counted = f
	}
}

func (b *Buffer) count() {
	if f := b.counted; f != nil {
		f.records.Add(b.records)
		f.deletes.Add(b.deletes)
		f.Progress.Add(int(b.records))
		if !b.output.filesTakeAll() {
			f.Stream.noteRecords()
			f.Stream.isUnflushed.Store(true)
		}
		f.LogPlan()
	}
	b.counted, b.records, b.deletes = nil, 0, 0
}

func (b *Buffer) flush() error {
	lines := b.lines
	b.lines, b.written = room.Emptied(b.lines), b.written+len(lines)
	b.count()
	if err := b.secure(); err != nil {
		return err
	}
	return b.send(lines)
}

// send hands whole lines on, and leaves the buffer empty.
func (b *Buffer) send(lines []byte) (err error) {
	if b.query == nil || len(lines) == 0 {
		return b.deliver(lines)
	}
	b.lines, err = b.spool.Write(b.query, lines)
	return err
}

// deliver is also called from the spool's goroutine.
func (b *Buffer) deliver(lines []byte) error {
	if trays := b.trays.all(); len(trays) > 0 {
		return deal(lines, trays)
	}
	return b.output.writer.Records(lines)
}

// discard drops the records of a read that failed.
func (b *Buffer) discard() {
	b.spool.Drop()
	if b.copying != nil {
		b.copying.abandon()
	}
	b.lines, b.copying, b.counted, b.records, b.deletes = b.lines[:0], nil, nil, 0, 0
}
