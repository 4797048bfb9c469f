package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"tap-mysql/internal/typed"
)

// Reader reads one file.
type Reader struct {
	Layout *typed.Layout
	file   *pq.File
}

// NewReader reads a file's footer. With a nil layout, a Writer must have written the file. With one, any program may have.
func NewReader(from io.ReaderAt, size int64, layout *typed.Layout) (_ *Reader, err error) {
	defer recoverDamage(&err)
	file, err := pq.OpenFile(from, size, pq.SkipPageIndex(true), pq.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	if layout == nil {
		text, _ := file.Lookup(layoutKey)
		if layout, err = typed.ParseLayout([]byte(text)); err != nil {
			return nil, err
		}
	}
	if !slices.EqualFunc(layout.Columns, file.Schema().Fields(), fits) {
		return nil, errors.New("it has other columns than it should")
	}
	return &Reader{Layout: layout, file: file}, nil
}

func fits(column typed.Column, found pq.Field) bool {
	node, how := stored(column.Type)
	if node == nil || !found.Leaf() || found.Name() != column.Name {
		return false
	}
	return found.Type().Kind() == node.Type().Kind() && (how != in16Bytes || found.Type().Length() == 16)
}

// recoverDamage answers the library, which may panic at a damaged file.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is damaged (%v)", cause)
	}
}

// Each visits the rows in their order. A row is valid until visit returns.
func (r *Reader) Each(visit func(row []byte) error) error {
	for _, group := range r.file.RowGroups() {
		if err := eachOfGroup(group, visit); err != nil {
			return err
		}
	}
	return nil
}

func eachOfGroup(group pq.RowGroup, visit func(row []byte) error) error {
	cursors := make([]cursor, len(group.ColumnChunks()))
	for i, chunk := range group.ColumnChunks() {
		cursors[i] = cursor{from: pq.NewColumnChunkValueReader(chunk), room: make([]pq.Value, stepRows)}
		defer cursors[i].from.Close()
	}
	var row []byte
	for range group.NumRows() {
		row = row[:0]
		for i := range cursors {
			c := &cursors[i]
			if len(c.left) == 0 {
				if err := c.refill(); err != nil {
					return err
				}
			}
			row, c.left = appendValue(row, &c.left[0]), c.left[1:]
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// cursor goes through one column of a row group.
type cursor struct {
	from       pq.ColumnChunkValueReader
	room, left []pq.Value
}

func (c *cursor) refill() (err error) {
	defer recoverDamage(&err)
	count, err := c.from.ReadValues(c.room)
	if c.left = c.room[:count]; count > 0 && (err == nil || errors.Is(err, io.EOF)) {
		return nil
	} else if err == nil || errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func appendValue(row []byte, v *pq.Value) []byte {
	switch kind := v.Kind(); {
	case v.IsNull():
		return typed.AppendNull(row)
	case kind == pq.Int64:
		return typed.AppendInt(row, v.Int64())
	case kind == pq.Int32:
		return typed.AppendInt(row, int64(v.Int32()))
	case kind == pq.Boolean:
		return typed.AppendInt(row, int64(v.Byte()))
	case kind == pq.Double:
		return typed.AppendInt(row, int64(math.Float64bits(v.Double())))
	case kind == pq.Float:
		return typed.AppendInt(row, int64(math.Float64bits(float64(v.Float()))))
	}
	return typed.AppendBytes(row, v.ByteArray())
}
