package emit

import (
	"cmp"
	"context"
	"fmt"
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
	// file, when it is set, takes the records instead of the target.
	file     *singer.BatchFile
	fileRows int
	// isDraft is true if the lines are for another Buffer to take.
	isDraft bool
	// written counts the bytes that have been flushed.
	written int
	// query is set while one is open. What is written then goes through the spool.
	query context.Context
	spool *spool.Spool
	// held has the writers that Hold gave.
	held map[*Feed]*Writer
	// unsecured has the feeds whose ledgers have noted some of the lines, and insecure is why that once failed.
	unsecured []*Feed
	insecure  error

	// The records of counted that are not yet in its totals.
	counted          *Feed
	records, deletes int64
}

// Buffer gives an empty one.
func (o *Output) Buffer() *Buffer {
	return &Buffer{output: o, spool: spool.New(o.writer.Records), held: map[*Feed]*Writer{}}
}

// Format is the way by which a chunk's rows reach the target.
type Format int

// The formats.
const (
	Records Format = iota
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
	}()
	to := b.writer(f, shape, format)
	if err = b.whileOpen(ctx, func() error { return read(to) }); err == nil {
		err = b.spool.Drain(ctx)
	}
	if err == nil {
		err = b.deliver()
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
	w := &Writer{buffer: b, feed: f, shape: shape, format: format, envelope: singer.Envelope{Tail: []byte("\n")}}
	if format == Records {
		w.envelope = singer.NewEnvelope(f.Stream.name, f.recordVersion(), time.Now())
	} else if b := f.Bookmark(); b.Memo.Destination.IsCopyBatched {
		w.version = fmt.Appendf(nil, `,"_sdc_table_version":%d`, b.Version)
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
		f.Stream.noteRecords()
		f.Stream.isUnflushed.Store(true)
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
	if b.file != nil {
		return b.file.Write(lines)
	}
	return b.send(lines)
}

// send hands whole messages to the target, and leaves the buffer empty.
func (b *Buffer) send(lines []byte) (err error) {
	if b.query == nil || len(lines) == 0 {
		return b.output.writer.Records(lines)
	}
	b.lines, err = b.spool.Write(b.query, lines)
	return err
}

// makeRoomInFile starts a batch file if there is none, or if the present one is full.
func (b *Buffer) makeRoomInFile(stream string) (err error) {
	settings := b.output.run.Batch
	if b.fileRows++; b.file != nil && b.fileRows <= settings.Rows {
		return nil
	}
	if err := b.deliver(); err != nil {
		return err
	}
	b.fileRows = 1
	b.file, err = singer.CreateBatchFile(settings.Directory, settings.Prefix, stream, settings.Gzip)
	return err
}

// deliver writes the records, and announces their file if they are in one.
func (b *Buffer) deliver() error {
	if err := b.flush(); err != nil || b.file == nil {
		return err
	}
	file := b.file
	b.file = nil
	message, err := file.Close()
	if err != nil {
		return err
	}
	return b.send(message)
}

// discard drops the records of a read that failed.
func (b *Buffer) discard() {
	b.spool.Drop()
	if b.file != nil {
		b.file.Discard()
	}
	b.lines, b.file, b.counted, b.records, b.deletes = b.lines[:0], nil, nil, 0, 0
}
