// Package position names places in a server's binary log: file offsets and GTID sets.
package position

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// Offset is a byte in one of the log's files. It counts in 64 bits, though the server's events do not.
type Offset struct {
	File string
	Pos  uint64
	// Series orders the files of a log that has been renamed, since each name has numbers of its own. It is 0
	// under today's name, and falls by one for each earlier one. Only the server can tell it, so it is not saved.
	Series int
}

// At gives another byte of the same file.
func (o Offset) At(pos uint64) Offset {
	o.Pos = pos
	return o
}

// Compare orders two offsets that one opened log gave. Within a series, files go by their number, which gains a
// digit after 999999. The zero offset comes first.
func (o Offset) Compare(other Offset) int {
	if o.File == other.File {
		return cmp.Compare(o.Pos, other.Pos)
	}
	if o.IsZero() || other.IsZero() {
		return strings.Compare(o.File, other.File)
	}
	return cmp.Or(cmp.Compare(o.Series, other.Series), cmp.Compare(o.FileNumber(), other.FileNumber()), strings.Compare(o.File, other.File))
}

// FileNumber gives the suffix of the file's name, or 0 if it has none.
func (o Offset) FileNumber() uint64 {
	number, err := strconv.ParseUint(o.File[strings.LastIndexByte(o.File, '.')+1:], 10, 64)
	if err != nil {
		return 0
	}
	return number
}

// IsZero reports whether the offset names no file.
func (o Offset) IsZero() bool { return o.File == "" }

// String gives the offset for messages, as file:byte.
func (o Offset) String() string {
	if o.IsZero() {
		return "nowhere"
	}
	return o.File + ":" + strconv.FormatUint(o.Pos, 10)
}

// Position is a boundary between transactions, with what ties it to one server's log.
type Position struct {
	Offset
	// GTID holds the transactions before the position. It is empty where the server gives them no GTIDs.
	GTID GTIDSet
	// Server is the identity of the server that the offset belongs to.
	Server string
	// Fingerprint is a digest of the head of the file, which tells it from a later file of the same name.
	Fingerprint string
	// Node is a digest of where a MariaDB server ran, since several may have one identity.
	Node string
	// Witnesses describes a transaction or two of the GTID set, so that another server can be shown to mean the same by it.
	Witnesses string
	// Time is the time on the source up to which the log is covered.
	Time time.Time
}

// IsZero reports whether the position has neither an offset nor a GTID set.
func (p Position) IsZero() bool { return p.Offset.IsZero() && p.GTID.IsEmpty() }

// String gives the position for messages: its offset, or its GTID set if it has no offset.
func (p Position) String() string {
	if p.Offset.IsZero() && !p.GTID.IsEmpty() {
		return p.GTID.String()
	}
	return p.Offset.String()
}
