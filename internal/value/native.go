package value

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"tap-mysql/internal/value/jsontext"
	"tap-mysql/internal/value/packed"
)

// Native appends a column's ordinary values in binary, for typed files. It declines any other value, such as an invalid date,
// and the codec's JSON then says what that becomes. So no rule for values stands here a second time. The zero value is for
// a column that has only JSON.
type Native struct {
	Form   Form
	Append func(dst, cell []byte) (_ []byte, isOrdinary bool)
}

// Form is what a Native appends. Numbers have eight bytes, the lowest first.
type Form int

// The forms.
const (
	// IntegerForm is two's complement.
	IntegerForm Form = iota + 1
	DoubleForm
	// MicrosForm counts the microseconds since 1970.
	MicrosForm
	// TextForm is valid UTF-8.
	TextForm
	BytesForm
)

func (k integer) native(read integerReader) Native {
	return Native{IntegerForm, func(dst, cell []byte) ([]byte, bool) {
		n, negative, ok := read(cell)
		return binary.LittleEndian.AppendUint64(dst, n), ok && (!negative && n <= k.most || negative && int64(n) >= k.least)
	}}
}

var nativeFloat = Native{DoubleForm, func(dst, cell []byte) ([]byte, bool) {
	var f float64
	switch len(cell) {
	case 4:
		f = float64(math.Float32frombits(binary.LittleEndian.Uint32(cell)))
	case 8:
		f = math.Float64frombits(binary.LittleEndian.Uint64(cell))
	default:
		return dst, false
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), jsontext.IsFinite(f) && (f != 0 || !math.Signbit(f))
}}

func nativeDatetime(read func(cell []byte) (packed.Datetime, bool)) Native {
	return Native{MicrosForm, func(dst, cell []byte) ([]byte, bool) {
		moment, ok := read(cell)
		return binary.LittleEndian.AppendUint64(dst, uint64(moment.UnixMicro())), ok && moment.InRange() && moment.OnCalendar()
	}}
}

var (
	nativeUTF8  = Native{TextForm, func(dst, cell []byte) ([]byte, bool) { return append(dst, cell...), utf8.Valid(cell) }}
	nativeBytes = Native{BytesForm, func(dst, cell []byte) ([]byte, bool) { return append(dst, cell...), true }}
)

// after gives a Native that first passes each cell through prepare.
func (n Native) after(prepare func(cell []byte) ([]byte, error)) Native {
	if n.Append == nil {
		return n
	}
	return Native{n.Form, func(dst, cell []byte) ([]byte, bool) {
		cell, err := prepare(cell)
		if err != nil {
			return dst, false
		}
		return n.Append(dst, cell)
	}}
}
