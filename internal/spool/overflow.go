package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/klauspost/compress/s2"
)

const (
	sizeBytes = 4
	// roomStep is how much the file may grow between two looks at the disk's free space.
	roomStep = 16 << 20
)

var errDiskFilling = errors.New("the temporary file is as large as the space that is left beside it")

// overflow is a queue of blocks in a temporary file, each compressed and led by its size. The file exists only
// while it holds any.
type overflow struct {
	file       *os.File
	start, end int64
	// allowed is the size up to which the disk was found to have room.
	allowed int64
	packed  []byte
}

func (o *overflow) isEmpty() bool { return o.start == o.end }

func (o *overflow) push(block []byte) (err error) {
	if o.file == nil {
		if o.file, err = os.CreateTemp("", "tap-mysql-spool-*"); err != nil {
			return err
		}
		// Where an open file can be unlinked, not even a kill leaves it behind. Elsewhere close removes it.
		_ = os.Remove(o.file.Name())
	}
	// The target may need the same disk, so the file never takes more than it leaves.
	if o.end >= o.allowed {
		if free, isKnown := freeSpace(o.file); isKnown && free < max(o.end, 2*roomStep) {
			return errDiskFilling
		}
		o.allowed = o.end + roomStep
	}
	packed := o.scratch(sizeBytes + s2.MaxEncodedLen(len(block)))
	size := len(s2.Encode(packed[sizeBytes:], block)) //nolint:staticcheck // Its successor would be one more module, for a file that lasts seconds.
	binary.LittleEndian.PutUint32(packed, uint32(size))
	if _, err := o.file.WriteAt(packed[:sizeBytes+size], o.end); err != nil {
		return err
	}
	o.end += int64(sizeBytes + size)
	return nil
}

// pop gives the oldest block, in the buffer if it fits.
func (o *overflow) pop(buffer []byte) (block []byte, err error) {
	var header [sizeBytes]byte
	if _, err = o.file.ReadAt(header[:], o.start); err != nil {
		return nil, unreadable(err)
	}
	packed := o.scratch(int(binary.LittleEndian.Uint32(header[:])))
	if _, err = o.file.ReadAt(packed, o.start+sizeBytes); err != nil {
		return nil, unreadable(err)
	}
	if block, err = s2.Decode(buffer, packed); err != nil {
		return nil, unreadable(err)
	}
	if o.start += int64(sizeBytes + len(packed)); o.isEmpty() {
		o.close()
	}
	return block, nil
}

func unreadable(err error) error {
	return fmt.Errorf("cannot read back the rows that were set aside for a slow target: %w; check the disk that TMPDIR is on", err)
}

func (o *overflow) scratch(size int) []byte {
	if cap(o.packed) < size {
		o.packed = make([]byte, size+size/8)
	}
	return o.packed[:size]
}

func (o *overflow) close() {
	if o.file != nil {
		_ = o.file.Close()
		_ = os.Remove(o.file.Name())
	}
	*o = overflow{}
}
