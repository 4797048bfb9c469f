package binlog

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Operation is what happened to a row.
type Operation uint8

// The three things that can happen to a row.
const (
	Insert Operation = iota + 1
	Update
	Delete
)

// Rows is the changes of one event: one operation on rows of one table.
type Rows struct {
	Operation Operation
	Map       *TableMap
	// Doubtful is true if the log does not tell whether the changes were rolled back to a savepoint. Their images
	// then only name rows that may have changed, which have to be read from the table.
	Doubtful bool
	// MayCascade is true if foreign keys may have passed the changes on to other rows, and the log does not hold those.
	MayCascade bool

	data          []byte
	before, after imageShape
	partialJSON   bool
	// blank is true while a row that takes no bytes is still to be given.
	blank bool
}

// Image is a row before or after a change. Its cells are valid until the next row or event.
type Image struct {
	// Cells has each column's bytes without their length, or nil for NULL.
	Cells [][]byte
	// Absent marks the columns that the log leaves out, or of whose JSON it has only the differences.
	Absent []bool
	// Whole is true when no column is absent.
	Whole bool
}

// imageShape says which columns an event's images hold.
type imageShape struct {
	present []byte
	count   int
}

// rowsFormat describes one of the types of rows event.
type rowsFormat struct {
	operation                             Operation
	known, extraData, compressed, partial bool
}

func rowsFormatOf(kind replication.EventType) rowsFormat {
	// Each family of types runs in the order write, update, delete.
	within := func(write replication.EventType, format rowsFormat) rowsFormat {
		format.known, format.operation = true, Insert+Operation(kind-write)
		return format
	}
	switch kind {
	case replication.WRITE_ROWS_EVENTv2, replication.UPDATE_ROWS_EVENTv2, replication.DELETE_ROWS_EVENTv2:
		return within(replication.WRITE_ROWS_EVENTv2, rowsFormat{extraData: true})
	case replication.WRITE_ROWS_EVENTv1, replication.UPDATE_ROWS_EVENTv1, replication.DELETE_ROWS_EVENTv1:
		return within(replication.WRITE_ROWS_EVENTv1, rowsFormat{})
	case replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1, replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1,
		replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1:
		return within(replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1, rowsFormat{compressed: true})
	case writeRowsCompressed, updateRowsCompressed, deleteRowsCompressed:
		return within(writeRowsCompressed, rowsFormat{extraData: true, compressed: true})
	case replication.PARTIAL_UPDATE_ROWS_EVENT:
		return rowsFormat{operation: Update, known: true, extraData: true, partial: true}
	default:
		return rowsFormat{}
	}
}

// open readies r for the rows of an event.
func (r *Rows) open(event rawEvent, m *TableMap, z *inflater) (err error) {
	format := rowsFormatOf(event.kind())
	// From 9.6 on MySQL marks the rows whose foreign keys it enforced above InnoDB. Its replicas go by the mark too.
	const isUnchecked, isCascadeLogged = replication.NO_FOREIGN_KEY_CHECKS_F, replication.USE_SQL_FOREIGN_KEY_F
	f := fields{rest: event.body()}
	flags := f.uint(tableIDAndFlags) >> 48
	mayCascade := format.operation != Insert && flags&isUnchecked == 0 && (m.log.server.MariaDB || flags&isCascadeLogged == 0)
	*r = Rows{Operation: format.operation, Map: m, MayCascade: mayCascade, partialJSON: format.partial}
	if m.unreadable != nil {
		return nil // Next reports it, so that only this table's stream fails.
	}
	if format.extraData {
		f.take(f.uint(2) - 2)
	}
	if count := f.packed(); count != uint64(len(m.Columns)) {
		return fmt.Errorf("%w: it has %d columns of %s, whose table map has %d", errMalformed, count, m.Name, len(m.Columns))
	}
	if r.Operation != Insert {
		r.before = readShape(&f, len(m.Columns))
	}
	if r.Operation != Delete {
		r.after = readShape(&f, len(m.Columns))
	}
	if r.data = f.rest; format.compressed {
		if r.data, err = z.inflate(f.rest); err != nil {
			return err
		}
	}
	if r.blank = r.before.count+r.after.count == 0; r.blank {
		r.data = nil
	}
	return f.err()
}

// Size gives the bytes of the rows that have not been read.
func (r *Rows) Size() int { return len(r.data) }

// MoveTo appends what r needs of its event to a buffer, so that it stays valid for as long as that does.
func (r *Rows) MoveTo(buffer []byte) []byte {
	for _, part := range []*[]byte{&r.before.present, &r.after.present, &r.data} {
		from := len(buffer)
		buffer = append(buffer, *part...)
		*part = buffer[from:len(buffer):len(buffer)]
	}
	return buffer
}

func readShape(f *fields, columns int) imageShape {
	shape := imageShape{present: f.take(uint64(bitmapSize(columns)))}
	for i, b := range shape.present {
		if left := columns - 8*i; left < 8 {
			b &= 1<<left - 1
		}
		shape.count += bits.OnesCount8(b)
	}
	return shape
}

// Next reads a row, and reports whether there was one. It fills before for Update and Delete, and after
// for Insert and Update.
func (r *Rows) Next(before, after *Image) (bool, error) {
	if len(r.data) == 0 && !r.blank {
		return false, r.Map.unreadable
	}
	r.blank = false
	ok := r.Operation == Insert || r.readImage(before, r.before)
	switch {
	case !ok || r.Operation == Delete:
	case r.partialJSON:
		ok = r.readPartialImage(before, after)
	default:
		ok = r.readImage(after, r.after)
	}
	if !ok {
		return false, fmt.Errorf("a row of %s in the binary log does not match its table map; %s", r.Map.Name, resyncRemedy)
	}
	return true, nil
}

// readImage cuts the next image into cells, and reports whether the bytes sufficed.
func (r *Rows) readImage(image *Image, shape imageShape) bool {
	widths, data := r.Map.widths, r.data
	at := bitmapSize(shape.count)
	if at > len(data) {
		return false
	}
	if len(image.Cells) != len(widths) || len(image.Absent) != len(widths) {
		image.Cells = slices.Grow(image.Cells[:0], len(widths))[:len(widths)]
		image.Absent = slices.Grow(image.Absent[:0], len(widths))[:len(widths)]
	}
	whole, cells, nulls, seen := shape.count == len(widths), image.Cells[:len(widths)], data[:at], 0
	image.Whole = whole
	clear(image.Absent)
	for i, width := range widths {
		if !whole && !bitIsSet(shape.present, i) {
			cells[i], image.Absent[i] = nil, true
			continue
		}
		if seen++; bitIsSet(nulls, seen-1) {
			cells[i] = nil
			continue
		}
		size := int(width.fixed)
		if prefix := int(width.prefix); prefix != 0 {
			if prefix > len(data)-at {
				return false
			}
			size = readLength(data[at : at+prefix])
			at += prefix
		}
		if uint(size) > uint(len(data)-at) {
			return false
		}
		cells[i] = data[at : at+size : at+size]
		at += size
	}
	r.data = data[at:]
	return true
}

func readLength(prefix []byte) int {
	switch len(prefix) {
	case 1:
		return int(prefix[0])
	case 2:
		return int(binary.LittleEndian.Uint16(prefix))
	case 3:
		return int(binary.LittleEndian.Uint16(prefix)) | int(prefix[2])<<16
	}
	return int(binary.LittleEndian.Uint32(prefix))
}

// readPartialImage reads an image that starts with a bit for each JSON column of the table, set if the
// column holds differences instead of a document.
func (r *Rows) readPartialImage(before, image *Image) bool {
	const hasDifferences = 1
	f := fields{rest: r.data}
	var partial []byte
	if f.packed()&hasDifferences != 0 {
		partial = f.take(uint64(bitmapSize(r.Map.jsonColumns)))
	}
	if r.data = f.rest; f.short || !r.readImage(image, r.after) {
		return false
	}
	seen := 0
	for i, kind := range r.Map.types {
		if kind != mysql.MYSQL_TYPE_JSON || len(partial) == 0 {
			continue
		}
		switch seen++; {
		case !bitIsSet(partial, seen-1):
		case image.Cells[i] != nil && len(image.Cells[i]) == 0 && !before.Absent[i]: // no differences
			image.Cells[i] = before.Cells[i]
		default:
			image.Cells[i], image.Absent[i], image.Whole = nil, true, false
		}
	}
	return true
}
