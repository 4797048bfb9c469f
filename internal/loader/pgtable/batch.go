package pgtable

import (
	"fmt"
	"math/bits"
	"sync"
)

// Batch is a run of one stream's records, as they were read. They are parsed only when they are loaded, so
// that streams are parsed side by side, and so that a batch can be parsed again for a wider column.
type Batch struct {
	// File is set for the bare records of a BATCH message's file, and empty for RECORD messages.
	File string

	records []record
	blocks  [][]byte
	size    int
	// ahead delivers the first rows, if they were encoded while the batch before was being written.
	ahead chan *rows
}

type record struct {
	text []byte
	line int64
}

// The blocks of a batch double in size, so that thousands of quiet streams take little memory.
const smallestBlock, largestBlock, recordSize = 1 << 10, 256 << 10, 32

var largeBlocks = sync.Pool{New: func() any { return new([largestBlock]byte) }}

// Add copies a record, which stood on the given line of the input or the file. It gives the memory that this took.
func (b *Batch) Add(text []byte, line int64) (grown int) {
	last := len(b.blocks) - 1
	if last < 0 || cap(b.blocks[last])-len(b.blocks[last]) < len(text) {
		block := newBlock(max(len(text), min(max(b.size, smallestBlock), largestBlock)))
		b.blocks, grown, last = append(b.blocks, block), cap(block), last+1
	}
	start := len(b.blocks[last])
	b.blocks[last] = append(b.blocks[last], text...)
	b.records = append(b.records, record{b.blocks[last][start:], line})
	grown += recordSize
	b.size += grown
	return grown
}

func newBlock(size int) []byte {
	if bits.Len(uint(size-1)) == bits.Len(largestBlock-1) {
		return largeBlocks.Get().(*[largestBlock]byte)[:0]
	}
	return make([]byte, 0, size)
}

// Len counts the records.
func (b *Batch) Len() int { return len(b.records) }

// Size gives the memory that the batch holds.
func (b *Batch) Size() int { return b.size }

// Release ends the use of a batch that has been loaded.
func (b *Batch) Release() {
	for _, block := range b.blocks {
		if cap(block) == largestBlock {
			largeBlocks.Put((*[largestBlock]byte)(block[:largestBlock]))
		}
	}
	b.blocks, b.records = nil, nil
}

// RecordError is an error in the records on some lines of the input, or of a batch's file.
type RecordError struct {
	First, Last int64
	Err         error
}

func (e *RecordError) Error() string { return e.Lines() + ": " + e.Err.Error() }

func (e *RecordError) Unwrap() error { return e.Err }

// Lines names the lines.
func (e *RecordError) Lines() string {
	if e.First == e.Last {
		return fmt.Sprint("line ", e.First)
	}
	return fmt.Sprintf("lines %d to %d", e.First, e.Last)
}

func recordError(records []record, err error) error {
	if err == nil {
		return nil
	}
	return &RecordError{records[0].line, records[len(records)-1].line, err}
}
