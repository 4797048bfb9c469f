package rows

import (
	"fmt"
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/room"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Cell says where a column lies among a row's cells, and how to read it.
type Cell struct {
	column *table.Column
	// at is -1 for a column that these rows do not have.
	at    int
	codec value.Codec
}

// Token appends the column's token to dst. It gives nil for NULL.
func (c *Cell) Token(dst []byte, cells [][]byte) ([]byte, error) {
	if c.at < 0 || cells[c.at] == nil {
		return nil, nil
	}
	if dst == nil {
		dst = []byte{}
	}
	return c.codec.Token(dst, cells[c.at])
}

// At gives the column's place among the cells.
func (c *Cell) At() int { return c.at }

const shortLabel = 32

type field struct {
	Cell
	// label is the punctuation and name before the value.
	label []byte
	// padded starts with the label, if that is short. Storing it whole is quicker than a call to copy the label.
	padded [shortLabel]byte
	name   string
	inKey  bool
}

// Encoder writes the records of rows that share a layout. It serves one goroutine.
type Encoder struct {
	shape  *Shape
	fields []field
	key    []Cell
	// extra holds the cells of a Query's Extra columns.
	extra   []Cell
	watched Cell
	typing  typing
	noted   []Cell
	// isLogged is true for the rows of the log.
	isLogged bool
}

func (e *Encoder) addField(cell Cell, name string) {
	opening := byte(',')
	if len(e.fields) == 0 {
		opening = '{'
	}
	label := append(append([]byte{opening}, singer.Quote(name)...), ':')
	e.fields = append(e.fields, field{Cell: cell, label: label, name: name, inKey: holds(e.shape.Key, name)})
	copy(e.fields[len(e.fields)-1].padded[:], label)
}

// findKey is given the columns of the first fields, which hold the key.
func (e *Encoder) findKey(emitted []*table.Column) {
	for _, column := range e.shape.Key {
		e.key = append(e.key, e.fields[slices.IndexFunc(emitted, func(c *table.Column) bool { return c.Name == column.Name })].Cell)
	}
}

// Append writes a row's record without its closing brace, so that the caller can add fields.
func (e *Encoder) Append(dst []byte, cells [][]byte) ([]byte, error) {
	for i := range e.fields {
		f := &e.fields[i]
		if n := len(dst); len(f.label) <= shortLabel && n+shortLabel <= cap(dst) {
			*(*[shortLabel]byte)(dst[n : n+shortLabel]) = f.padded
			dst = dst[:n+len(f.label)]
		} else {
			dst = append(dst, f.label...)
		}
		var cell []byte
		if f.at >= 0 {
			cell = cells[f.at]
		}
		if cell == nil {
			if f.inKey {
				return nil, e.nullKeyError(f.column)
			}
			dst = append(dst, "null"...)
			continue
		}
		if len(cell) >= room.Large {
			dst = makeRoom(dst, e.fields[i:], cells)
		}
		var err error
		if dst, err = f.codec.JSON(dst, cell); err != nil {
			return nil, fmt.Errorf("column %s of %s%s: %w", f.column.Name, e.shape.Table.Name, e.Locate(cells), err)
		}
	}
	return dst, nil
}

// makeRoom grows a record once for its remaining fields. Bytes take twice their size, and text seldom more.
func makeRoom(dst []byte, fields []field, cells [][]byte) []byte {
	const perField, afterFields = 64, 64 << 10
	size := afterFields
	for _, f := range fields {
		if size += len(f.label) + perField; f.at >= 0 {
			size += 2 * len(cells[f.at])
		}
	}
	return room.Grow(dst, size)
}

func (e *Encoder) nullKeyError(column *table.Column) error {
	return fmt.Errorf("key column %s of %s is NULL in a row, so %w; choose key properties that are never NULL",
		column.Name, e.shape.Table.Name, value.ErrNoKey)
}

// Key gives the tokens of a row's key properties.
func (e *Encoder) Key(cells [][]byte) (keyset.Key, error) { return e.tokens(e.key, cells) }

// Extra gives the tokens of the Query's Extra columns, none of which may be NULL.
func (e *Encoder) Extra(cells [][]byte) (keyset.Key, error) { return e.tokens(e.extra, cells) }

// Watched gives the cell of the Query's Watched column.
func (e *Encoder) Watched() *Cell { return &e.watched }

func (e *Encoder) tokens(columns []Cell, cells [][]byte) (keyset.Key, error) {
	key := make(keyset.Key, len(columns))
	for i := range columns {
		token, err := columns[i].Token(nil, cells)
		if err != nil {
			return nil, fmt.Errorf("column %s of %s: %w", columns[i].column.Name, e.shape.Table.Name, err)
		}
		if token == nil {
			return nil, e.nullKeyError(columns[i].column)
		}
		key[i] = string(token)
	}
	return key, nil
}

// Largest gives the name and place of the row's longest value outside the key, or -1 if all are NULL. It writes to scratch.
func (e *Encoder) Largest(scratch []byte, cells [][]byte) (name string, at int) {
	at = -1
	longest := 0
	for i := range e.fields {
		f := &e.fields[i]
		if f.inKey || f.at < 0 || cells[f.at] == nil {
			continue
		}
		if scratch, _ = f.codec.JSON(scratch[:0], cells[f.at]); len(scratch) > longest {
			name, at, longest = f.column.Name, f.at, len(scratch)
		}
	}
	return name, at
}

// KeyOnly gives a row that holds only the key of this one.
func (e *Encoder) KeyOnly(cells [][]byte) [][]byte {
	bare := make([][]byte, len(cells))
	for _, cell := range e.key {
		bare[cell.at] = cells[cell.at]
	}
	return bare
}
