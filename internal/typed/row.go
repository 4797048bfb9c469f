package typed

import (
	"encoding/binary"
	"math"
)

// A field is a length of four bytes and then a value. A number, a truth and a time have eight bytes, the lowest first; a
// FLOAT is widened to that, and a decimal is unscaled. A decimal of over 18 digits has 16 bytes, the highest first.
const (
	lengthBytes = 4
	nullLength  = math.MaxUint32
)

// AppendNull appends a field with no value.
func AppendNull(row []byte) []byte { return binary.LittleEndian.AppendUint32(row, nullLength) }

// AppendInt appends the field of an integer or a time.
func AppendInt(row []byte, n int64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(row, 8), uint64(n))
}

// AppendBytes appends a field with any value.
func AppendBytes[T string | []byte](row []byte, value T) []byte {
	return append(binary.LittleEndian.AppendUint32(row, uint32(len(value))), value...)
}

// BeginField makes room for a field's length. The caller appends the value, and calls EndField with the place.
func BeginField(row []byte) (_ []byte, place int) { return append(row, 0, 0, 0, 0), len(row) }

// EndField ends the field that began at a place.
func EndField(row []byte, place int) {
	binary.LittleEndian.PutUint32(row[place:], uint32(len(row)-place-lengthBytes))
}

// CutField gives the value of the first field, which is nil for NULL, and the fields after it.
func CutField(fields []byte) (value, rest []byte) {
	length := binary.LittleEndian.Uint32(fields)
	if fields = fields[lengthBytes:]; length == nullLength {
		return nil, fields
	}
	return fields[:length], fields[length:]
}

// Int reads the value that AppendInt wrote, and gives 0 for NULL.
func Int(value []byte) int64 {
	if value == nil {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(value))
}
