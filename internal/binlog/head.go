package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc64"
	"sort"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/position"
)

const (
	// headLimit bounds the part of a file that its fingerprint covers.
	headLimit = 1 << 20
	// formatSize is the least that a format description holds: two versions, a time, a size and a checksum.
	formatSize = 2 + 50 + 4 + 1 + 1 + checksumSize
)

// fileHead is what the first events of a file tell.
//
// A log that is reset can regrow the same names, offsets and GTIDs within a second, so the fingerprint
// takes in the events up to the first commit, whose XID differs each time. Saved bookmarks hold
// fingerprints: what goes into one must never change.
type fileHead struct {
	created             time.Time
	major, minor, patch int
	// afterStart is true for the first file after the server has started, or has reset its log.
	afterStart bool
	// previous holds the transactions of the earlier files, and listEnd is the offset after their list.
	previous position.GTIDSet
	listEnd  uint64
	marks    []mark
	complete bool
}

// mark is the digest of the events that end at or before an offset.
type mark struct{ end, digest uint64 }

func newHead(format rawEvent, end uint64) *fileHead {
	// The rest of the event varies with whether the file is in use and how the dump was asked for.
	const timeKindAndServer = 9
	h := &fileHead{created: time.Unix(int64(format.seconds()), 0).UTC()}
	h.marks = []mark{{end, crc64.Checksum(format[:timeKindAndServer], crc64.MakeTable(crc64.ECMA))}}
	const startTimeAt = 2 + 50
	h.afterStart = binary.LittleEndian.Uint32(format.body()[startTimeAt:]) != 0
	version, _, _ := bytes.Cut(format.body()[2:], []byte{0})
	_, _ = fmt.Sscanf(string(version), "%d.%d.%d", &h.major, &h.minor, &h.patch) // what is missing stays 0
	return h
}

// add takes in the file's next event, which for one in a compressed transaction ends where that does.
func (h *fileHead) add(event rawEvent, end uint64) {
	last := &h.marks[len(h.marks)-1]
	switch kind := event.kind(); {
	case end > headLimit:
		h.complete = true
	case isMySQLGTID(kind): // The server withholds these once gtid_mode has changed.
	default:
		digest := crc64.Update(last.digest, crc64.MakeTable(crc64.ECMA), event)
		if end == last.end {
			last.digest = digest
		} else {
			h.marks = append(h.marks, mark{end, digest})
		}
		h.complete = kind == replication.XID_EVENT
	}
}

// fingerprint gives the digest for a position in the file.
func (h *fileHead) fingerprint(pos uint64) string {
	beyond := sort.Search(len(h.marks), func(i int) bool { return h.marks[i].end > pos })
	return fmt.Sprintf("%016x", h.marks[max(beyond-1, 0)].digest)
}

// readList takes in the event that lists the transactions of the earlier files.
func (h *fileHead) readList(event rawEvent, end uint64) error {
	var previous position.Builder
	if event.kind() == replication.MARIADB_GTID_LIST_EVENT {
		const countBits = 1<<28 - 1
		f := fields{rest: event.body()}
		// A domain is listed once for each server that wrote to it, the latest last.
		for left := f.uint(4) & countBits; left > 0 && !f.short; left-- {
			previous.Add(position.GTID{Domain: uint32(f.uint(4)), ServerID: uint32(f.uint(4)), Number: f.uint(8), MariaDB: true})
		}
		h.previous, h.listEnd = previous.Set(), end
		return f.err()
	}
	set, err := mysql.DecodeMysqlGTIDSet(event.body())
	if err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	for uuid, tags := range *set {
		for tag, intervals := range tags {
			for _, interval := range intervals {
				previous.AddRange(position.Source{UUID: uuid, Tag: tag.String()}, uint64(interval.Start), uint64(interval.Stop-1))
			}
		}
	}
	h.previous, h.listEnd = previous.Set(), end
	return nil
}

// head gives the head of a file as far as its list of earlier transactions.
func (l *Log) head(ctx context.Context, file position.Offset) (*fileHead, error) {
	return l.heads.get(file.File, func() (*fileHead, error) { return l.readHead(ctx, file.At(firstEvent)) })
}

// readHead reads a file's list of earlier transactions, and as much as the fingerprint at an offset needs. The
// file must reach that offset.
func (l *Log) readHead(ctx context.Context, at position.Offset) (*fileHead, error) {
	c := l.newCursor(at.At(firstEvent), sideID)
	defer c.close()
	for {
		if _, err := c.step(ctx); err != nil {
			if unreadable, ok := errors.AsType[*unreadableError](err); ok {
				unreadable.inHead = at.File == l.order.opened
			}
			return nil, err
		}
		if c.at.File != at.File {
			return nil, fmt.Errorf("%w: %s ends before byte %d; run again", ErrMoved, at.File, at.Pos)
		}
		if c.head.complete || (c.head.listEnd != 0 && c.at.Pos >= at.Pos && c.left == 0) {
			return c.head, nil
		}
	}
}
