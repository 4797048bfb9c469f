package emit

// Draft holds records that one goroutine writes for the Buffer of another. They count for nothing until that takes them.
// The zero value is ready.
type Draft struct {
	buffer  Buffer
	writer  Writer
	tallies []tally
}

type tally struct {
	feed             *Feed
	records, deletes int64
}

// MayDraft reports whether a record is the same whenever it is written, and writing it does nothing else.
func (w *Writer) MayDraft() bool {
	return !w.shape.LogMetadata && len(w.shape.Noted) == 0 && w.buffer.output.run.Batch == nil
}

// Write gives write a writer like one that Hold gave. After an error the draft must be cleared.
func (d *Draft) Write(like *Writer, write func(*Writer) error) error {
	b := &d.buffer
	b.output, b.isDraft, b.records, b.deletes = like.buffer.output, true, 0, 0
	d.writer = *like
	d.writer.buffer = b
	err := write(&d.writer)
	if b.records > 0 {
		d.tallies = append(d.tallies, tally{like.feed, b.records, b.deletes})
	}
	return err
}

// Clear drops the records.
func (d *Draft) Clear() { d.buffer.lines, d.tallies = d.buffer.lines[:0], d.tallies[:0] }

// Take adds a draft's records, and clears it. The buffer must have held their feeds since the draft was begun.
func (b *Buffer) Take(d *Draft) error {
	for _, t := range d.tallies {
		b.countFor(t.feed)
		b.records, b.deletes = b.records+t.records, b.deletes+t.deletes
	}
	if len(b.lines) == 0 {
		b.lines, d.buffer.lines = d.buffer.lines, b.lines
	} else {
		b.lines = append(b.lines, d.buffer.lines...)
	}
	if d.Clear(); len(b.lines) < flushBytes/2 || len(b.unsecured) > 0 && len(b.lines) < notedFlushBytes {
		return nil
	}
	return b.flush()
}
