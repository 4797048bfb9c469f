package emit

import (
	"slices"

	"tap-mysql/internal/rows"
	"tap-mysql/internal/step"
)

// Indexer keeps an account of a feed's rows that outlives the run. It is safe for concurrent use.
type Indexer interface {
	// Note is shown each row that is sent with a shape that has noted columns.
	Note(encoder *rows.Encoder, cells [][]byte) error
	// Secure makes the notes last. No record leaves before that, since the target may keep it whatever becomes of the run.
	Secure() error
	// Vouch gives a step that follows every change of the bookmark.
	Vouch() step.Step
}

// notedFlushBytes is flushBytes for rows that an Indexer notes. Securing them waits for the disk, so it holds half a page of a table.
const notedFlushBytes = 4<<20 + 256<<10

// Keep gives the feed an indexer. Nothing may be at work on the feed yet.
func (f *Feed) Keep(indexer Indexer) { f.indexer = indexer }

func (b *Buffer) note(f *Feed, encoder *rows.Encoder, cells [][]byte) error {
	b.Await(f)
	return f.indexer.Note(encoder, cells)
}

// Await has the feed's indexer secured before the next records leave.
func (b *Buffer) Await(f *Feed) {
	if last := len(b.unsecured) - 1; last < 0 || b.unsecured[last] != f && !slices.Contains(b.unsecured, f) {
		b.unsecured = append(b.unsecured, f)
	}
}

// secure fails for good, so that no bookmark passes the records that it has held back.
func (b *Buffer) secure() error {
	for i := 0; i < len(b.unsecured) && b.insecure == nil; i++ {
		b.insecure = b.unsecured[i].indexer.Secure()
	}
	b.unsecured = b.unsecured[:0]
	return b.insecure
}
