package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"tap-mysql/internal/position"
)

// A GTID is only a number, which an unrelated, reset or restored server may have given to another transaction. So
// a position also holds witnesses: the last transaction before it, and the last one with rows, each with a likeness
// that every server's log gives alike. The log cannot be read backwards, so they come from the part of a file that
// headLimit bounds. Saved bookmarks hold witnesses: what goes into one must never change.

// likenessColumns is how many of a row's columns a likeness takes in.
const likenessColumns = 12

// likeness describes a transaction by its first row, or else by its first statement.
type likeness struct {
	// outline digests when it ran, and the row's table or the statement's database.
	outline uint32
	// types digests those of the row's columns, and is 0 for a statement.
	types uint32
	// cells has a digest of each value in the row's images, or 0 where this log leaves the value out.
	cells [2 * likenessColumns]byte
}

func (l likeness) contradicts(other likeness) bool {
	for i, cell := range l.cells {
		if l.types == other.types && cell != 0 && other.cells[i] != 0 && cell != other.cells[i] {
			return true
		}
	}
	return l.outline != other.outline
}

type witness struct {
	gtid position.GTID
	likeness
}

// witnesses is in the order of the log. A position holds it as words of the form GTID/outline/types/cells.
type witnesses []witness

func parseWitnesses(text string) (parsed witnesses) {
	for word := range strings.FieldsSeq(text) {
		name, digests, _ := strings.Cut(word, "/")
		gtid, ok := position.ParseGTID(name)
		w := witness{gtid: gtid}
		var cells []byte
		if _, err := fmt.Sscanf(digests, "%x/%x/%x", &w.outline, &w.types, &cells); err == nil && ok {
			copy(w.cells[:], cells)
			parsed = append(parsed, w)
		}
	}
	return parsed
}

func (ws witnesses) String() string {
	words := make([]string, len(ws))
	for i, w := range ws {
		size := max(len(bytes.TrimRight(w.cells[:], "\x00")), 1)
		words[i] = fmt.Sprintf("%s/%x/%x/%x", w.gtid, w.outline, w.types, w.cells[:size])
	}
	return strings.Join(words, " ")
}

// add takes in one more transaction.
func (ws *witnesses) add(next witness) {
	var kept int
	if next.types == 0 && len(*ws) > 0 && (*ws)[0].types != 0 {
		kept = 1
	}
	*ws = append((*ws)[:kept], next)
}

// sketch takes the likeness of the transaction that a cursor is in.
type sketch struct {
	likeness
	taken    bool
	maps     tableMaps
	inflater inflater
	images   [2]Image
	scratch  []byte
}

// follow passes over an event that it cannot read, which is for a Reader to report.
func (s *sketch) follow(role role, event rawEvent, tx *transaction) {
	switch {
	case s.taken:
	case role == roleMap:
		_ = s.maps.bind(event, everything)
	case role == roleStatement:
		s.likeness, s.taken = likeness{outline: s.outline(event, string(tx.query.database))}, true
	case role == roleRows:
		if table, _ := s.maps.of(event); table != nil {
			s.likeness, s.taken = s.ofRows(event, table), true
		}
	}
}

func (s *sketch) outline(event rawEvent, names ...string) uint32 {
	s.scratch = binary.LittleEndian.AppendUint32(s.scratch[:0], event.seconds())
	for _, name := range names {
		// Servers may differ in whether they fold names.
		s.scratch = append(append(s.scratch, strings.ToLower(name)...), 0)
	}
	return crc32.ChecksumIEEE(s.scratch)
}

func (s *sketch) ofRows(event rawEvent, table *TableMap) (l likeness) {
	for i := range s.images {
		s.images[i].Cells = s.images[i].Cells[:0]
	}
	var rows Rows
	if rows.open(event, table, &s.inflater) == nil {
		_, _ = rows.Next(&s.images[0], &s.images[1])
	}
	types := s.scratch[:0]
	for _, column := range table.Columns {
		types = append(types, column.Type, byte(column.Length), byte(column.Length>>8), byte(column.Scale))
	}
	s.scratch, l.types = types, crc32.ChecksumIEEE(types)|1
	for side, image := range s.images {
		for i, cell := range image.Cells[:min(len(image.Cells), likenessColumns)] {
			if !image.Absent[i] {
				l.cells[2*i+side] = 1 + byte(crc32.ChecksumIEEE(cell)%math.MaxUint8)
			}
		}
		clear(image.Cells)
	}
	l.outline = s.outline(event, table.Name.Database, table.Name.Table)
	return l
}

// isWitness reports whether a transaction may serve as one.
func (l *Log) isWitness(tx *transaction) bool {
	cluster := &l.settings.cluster
	return tx.start.Pos < headLimit && l.settings.gtids && !tx.gtid.IsZero() && (!cluster.SharesGTIDs || tx.gtid.Domain == cluster.Domain)
}

// readWitnesses gives the head of a boundary's file, and the witnesses in that file.
func (l *Log) readWitnesses(ctx context.Context, at position.Offset) (*fileHead, witnesses, error) {
	if !l.settings.gtids {
		head, err := l.readHead(ctx, at)
		return head, nil, err
	}
	c := l.newCursor(at.At(firstEvent), sideID)
	defer c.close()
	// Transactions without GTIDs are slow to read once the server has them.
	err := c.walkFromHead(ctx, at.At(min(at.Pos, headLimit)), position.GTIDSet{}, func(tx *transaction) bool { return !tx.gtid.IsZero() })
	if err != nil && !isUnreadable(err) {
		return nil, nil, err
	}
	if err == nil && (c.head.complete || c.boundary == at) {
		return c.head, c.witnesses, nil
	}
	c.close()
	head, err := l.readHead(ctx, at)
	return head, c.witnesses, err
}

// earlierWitnesses looks in the few files before one that has no transaction yet.
func (l *Log) earlierWitnesses(ctx context.Context, file string) (witnesses, error) {
	const mostFiles = 3
	files, err := l.files(ctx)
	if err != nil {
		return nil, err
	}
	at := max(files.index(file), 0)
	for _, end := range slices.Backward(files[max(at-mostFiles, 0):at]) {
		_, found, err := l.readWitnesses(ctx, end)
		if isUnreadable(err) {
			break
		}
		if len(found) > 0 || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// likenessOf finds a transaction in the log. It reports false if the log lacks it or holds none of its changes.
func (s *search) likenessOf(ctx context.Context, gtid position.GTID) (found likeness, ok bool, err error) {
	wanted := setOf([]position.GTID{gtid})
	if !s.saved.GTID.Contains(wanted) {
		return found, false, nil
	}
	at, err := s.log.newestFile(ctx, s.files, func(head *fileHead) bool { return !head.previous.Contains(wanted) })
	if err != nil || at < 0 {
		return found, false, err
	}
	c := s.log.newCursor(s.files[at].At(firstEvent), sideID)
	defer c.close()
	c.sketches = func(tx *transaction) bool { return tx.gtid == gtid }
	err = c.walkFromHead(ctx, s.files[at], position.GTIDSet{}, func(tx *transaction) bool {
		found, ok = c.sketch.likeness, c.sketch.taken
		return tx.gtid != gtid
	})
	return found, ok, err
}
