package typed

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"time"

	"tap-mysql/internal/value"
	"tap-mysql/internal/value/jsontext"
)

// MicrosPerDay turns a time at midnight into a Date.
const MicrosPerDay = 24 * 60 * 60 * 1e6

// AppendFromJSON appends the field for a value as a record has it. It overwrites the JSON, and its error does not hold the value.
func (t Type) AppendFromJSON(row, json []byte) ([]byte, error) {
	switch {
	case string(json) == "null":
		return AppendNull(row), nil
	case t.Kind == JSON:
		return AppendBytes(row, json), nil
	case json[0] == '"':
		json = jsontext.UnquoteInPlace(json)
	}
	row, place := BeginField(row)
	row, ok := t.appendParsed(row, json)
	if !ok {
		return row, fmt.Errorf("the value does not fit the Parquet type %s", t)
	}
	EndField(row, place)
	return row, nil
}

func (t Type) appendParsed(dst, text []byte) (_ []byte, ok bool) {
	var n uint64
	var err error
	switch t.Kind {
	case Text, Digits:
		return append(dst, text...), true
	case Bytes:
		dst, err = hex.AppendDecode(dst, text)
		return dst, err == nil
	case Decimal:
		return t.appendUnscaled(dst, text)
	case Boolean:
		if string(text) == "true" {
			n = 1
		}
	case Uint64:
		n, err = strconv.ParseUint(string(text), 10, 64)
	case Int32, Int64:
		var signed int64
		signed, err = strconv.ParseInt(string(text), 10, t.bits())
		n = uint64(signed)
	case Float, Double:
		var f float64
		f, err = strconv.ParseFloat(string(text), t.bits())
		n = math.Float64bits(f)
	case Date:
		var day time.Time
		text, _, _ = bytes.Cut(text, []byte("T")) // A record may have it as midnight.
		day, err = time.Parse(time.DateOnly, string(text))
		n = uint64(day.UnixMicro() / MicrosPerDay)
	default:
		var moment time.Time
		moment, err = time.Parse(time.RFC3339Nano, string(text))
		n = uint64(moment.UnixMicro())
	}
	return binary.LittleEndian.AppendUint64(dst, n), err == nil
}

func (t Type) bits() int {
	if t.Kind == Int32 || t.Kind == Float {
		return 32
	}
	return 64
}

// appendUnscaled refuses a number with more digits than the type has on either side of the point.
func (t Type) appendUnscaled(dst, text []byte) (_ []byte, ok bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(fraction) > t.Scale {
		fraction = bytes.TrimRight(fraction, "0")
	}
	if whole = bytes.TrimLeft(whole, "0"); len(whole) > t.Precision-t.Scale || len(fraction) > t.Scale {
		return dst, false
	}
	var high, low uint64
	for at := range len(whole) + t.Scale {
		var digit byte
		if at < len(whole) {
			digit = whole[at] - '0'
		} else if at-len(whole) < len(fraction) {
			digit = fraction[at-len(whole)] - '0'
		}
		if digit > 9 {
			return dst, false
		}
		over, product := bits.Mul64(low, 10)
		sum, carry := bits.Add64(product, uint64(digit), 0)
		high, low = high*10+over+carry, sum
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	if t.Precision <= ShortDigits {
		return binary.LittleEndian.AppendUint64(dst, low), true
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high), low), true
}

// AppendJSON appends a field's value as a record has it.
func (t Type) AppendJSON(dst, field []byte) []byte {
	if field == nil {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case JSON, Digits:
		return append(dst, field...)
	case Text:
		dst, _ = jsontext.AppendString(dst, field) // It was written as UTF-8.
		return dst
	case Bytes:
		return append(value.AppendHex(append(dst, '"'), field), '"')
	case Decimal:
		return t.appendScaled(dst, field)
	case Boolean:
		return strconv.AppendBool(dst, Int(field) != 0)
	case Uint64:
		return strconv.AppendUint(dst, uint64(Int(field)), 10)
	case Int32, Int64:
		return strconv.AppendInt(dst, Int(field), 10)
	case Float, Double:
		return jsontext.AppendFloatOrNull(dst, math.Float64frombits(uint64(Int(field))), t.bits())
	case Date:
		return time.UnixMicro(Int(field)*MicrosPerDay).UTC().AppendFormat(dst, `"2006-01-02"`)
	}
	layout := `"2006-01-02T15:04:05.000000+00:00"`
	if Int(field)%1e6 == 0 {
		layout = `"2006-01-02T15:04:05+00:00"`
	}
	return time.UnixMicro(Int(field)).UTC().AppendFormat(dst, layout)
}

func (t Type) appendScaled(dst, field []byte) []byte {
	var room [MostDigits + 2]byte
	var digits []byte
	if len(field) == 8 {
		digits = strconv.AppendInt(room[:0], Int(field), 10)
	} else {
		n := new(big.Int).SetBytes(field)
		if field[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 128))
		}
		digits = n.Append(room[:0], 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	point := max(len(digits)-t.Scale, 0)
	if dst = append(dst, digits[:point]...); point == 0 {
		dst = append(dst, '0')
	}
	if t.Scale > 0 {
		dst = append(dst, '.')
	}
	for range t.Scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[point:]...)
}
