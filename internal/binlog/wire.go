package binlog

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/replication"
)

const (
	// firstEvent is the offset of a file's first event, after its magic number.
	firstEvent   = 4
	headerSize   = replication.EventHeaderSize
	checksumSize = replication.BinlogChecksumLength
)

// rawEvent is an event's header and body, without its checksum.
type rawEvent []byte

func (e rawEvent) seconds() uint32             { return binary.LittleEndian.Uint32(e) }
func (e rawEvent) kind() replication.EventType { return replication.EventType(e[4]) }
func (e rawEvent) serverID() uint32            { return binary.LittleEndian.Uint32(e[5:]) }
func (e rawEvent) size() uint32                { return binary.LittleEndian.Uint32(e[9:]) }
func (e rawEvent) flags() uint16               { return binary.LittleEndian.Uint16(e[17:]) }
func (e rawEvent) body() []byte                { return e[headerSize:] }

// end gives the low 32 bits of the offset after the event, or 0 where the server leaves it out.
func (e rawEvent) end() uint32 { return binary.LittleEndian.Uint32(e[13:]) }

func isMySQLGTID(kind replication.EventType) bool {
	return kind == replication.GTID_EVENT || kind == replication.ANONYMOUS_GTID_EVENT || kind == replication.GTID_TAGGED_LOG_EVENT
}

// fields takes values off the front of some bytes. Once they run short it gives zeros, and err says so.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n:n]
	f.rest = f.rest[n:]
	return taken
}

// uint reads a little-endian number of so many bytes.
func (f *fields) uint(size uint64) uint64 {
	var n uint64
	for i, b := range f.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// packed reads the protocol's length-encoded number.
func (f *fields) packed() uint64 {
	switch first := f.uint(1); first {
	case 0xfc:
		return f.uint(2)
	case 0xfd:
		return f.uint(3)
	case 0xfe:
		return f.uint(8)
	default:
		return first
	}
}

// varying reads a number in the format of MySQL 8.3 and later, whose low bits say how many bytes follow.
func (f *fields) varying() uint64 {
	first := f.uint(1)
	more := uint64(bits.TrailingZeros64(^first))
	if more == 8 {
		return f.uint(8)
	}
	return (first | f.uint(more)<<8) >> (more + 1)
}

// terminated reads text that ends in a zero byte.
func (f *fields) terminated() []byte {
	text, rest, found := bytes.Cut(f.rest, []byte{0})
	f.rest, f.short = rest, f.short || !found
	return text
}

func (f *fields) err() error {
	if f.short {
		return errMalformed
	}
	return nil
}

func bitmapSize(bits int) int { return (bits + 7) / 8 }

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }
