package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"tap-mysql/internal/loader/jsonscan"
)

// The most digits that a numeric holds before and after the point.
const maxWholeDigits, maxScale = 131072, 16383

func numberEncoder(t Type, d Declared, o Options) Encoder {
	var encode Encoder
	switch {
	case t.Kind == Numeric:
		encode = numericEncoder(t, o.Canonical)
	case t.Kind.isFloat():
		encode = floatEncoder(t.Kind, t.Kind == d.Type.Kind, o.Canonical)
	default:
		encode = integerEncoder(t.Kind)
	}
	// Where any string is allowed, "007" is not the number 7.
	takesStrings, one, zero := !d.anyString, []byte("1"), []byte("0")
	return func(dst, value []byte) ([]byte, error) {
		switch {
		case value[0] == 't':
			value = one
		case value[0] == 'f':
			value = zero
		case value[0] == '"' && takesStrings:
			value = jsonscan.Text(value)
		}
		return encode(dst, value)
	}
}

// plainInteger reads a sign and digits that fit 64 bits.
func plainInteger(text []byte) (number int64, ok bool) {
	const surelyFits = 18
	digits := bytes.TrimPrefix(text, []byte("-"))
	if len(digits) == 0 || len(digits) > surelyFits {
		number, err := strconv.ParseInt(string(text), 10, 64)
		return number, err == nil
	}
	for _, digit := range digits {
		if digit-'0' > 9 {
			return 0, false
		}
		number = number*10 + int64(digit-'0')
	}
	if len(digits) < len(text) {
		number = -number
	}
	return number, true
}

func integerEncoder(kind Kind) Encoder {
	return func(dst, text []byte) ([]byte, error) {
		number, ok := plainInteger(text)
		if !ok {
			number, ok = spelledInteger(text)
		}
		switch {
		case ok && kind == Bigint:
			return binary.BigEndian.AppendUint64(dst, uint64(number)), nil
		case ok && kind == Integer && number == int64(int32(number)):
			return binary.BigEndian.AppendUint32(dst, uint32(number)), nil
		case ok && kind == Smallint && number == int64(int16(number)):
			return binary.BigEndian.AppendUint16(dst, uint16(number)), nil
		}
		return dst, ErrMisfit
	}
}

// spelledInteger reads a whole number that has a point or an exponent, such as 2.0.
func spelledInteger(text []byte) (number int64, ok bool) {
	const longest = 19
	d, ok := parseDecimal(nil, text)
	if !ok || d.point < len(d.digits) || d.point > longest {
		return 0, false
	}
	plain := []byte("+0")
	if d.negative {
		plain[0] = '-'
	}
	plain = append(append(plain, d.digits...), bytes.Repeat([]byte("0"), d.point-len(d.digits))...)
	number, err := strconv.ParseInt(string(plain), 10, 64)
	return number, err == nil
}

// decimal is 0.digits times ten to the power of point.
type decimal struct {
	negative bool
	// digits neither starts nor ends with a zero.
	digits []byte
	point  int
	// scale counts the digits that were written after the point.
	scale int
}

// parseDecimal keeps the digits in buffer, if they fit.
func parseDecimal(buffer, text []byte) (d decimal, ok bool) {
	text, d.negative = bytes.CutPrefix(text, []byte("-"))
	digits, inFraction := buffer, false
	for i, b := range text {
		if b == '.' && !inFraction {
			inFraction = true
			continue
		}
		if b-'0' > 9 {
			exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 24)
			if b != 'e' && b != 'E' || err != nil {
				return decimal{}, false
			}
			d.point, d.scale = d.point+int(exponent), max(d.scale-int(exponent), 0)
			break
		}
		ok = true
		if inFraction {
			d.scale++
		} else {
			d.point++
		}
		if b == '0' && len(digits) == 0 {
			d.point--
		} else {
			digits = append(digits, b)
		}
	}
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	if d.digits = digits; len(digits) == 0 {
		d.negative, d.point = false, 0
	}
	return d, ok
}

// specialNumber reads NaN and the infinities.
func specialNumber(text []byte) (number float64, ok bool) {
	switch string(text) {
	case "NaN":
		return math.NaN(), true
	case "Infinity":
		return math.Inf(1), true
	case "-Infinity":
		return math.Inf(-1), true
	}
	return 0, false
}

// The signs of a binary numeric.
const (
	positive         = 0x0000
	negative         = 0x4000
	notANumber       = 0xC000
	infinity         = 0xD000
	negativeInfinity = 0xF000
)

func numericEncoder(t Type, canonical bool) Encoder {
	wholeDigits, scale := maxWholeDigits, maxScale
	if t.Length > 0 {
		wholeDigits, scale = t.digits()
	}
	return func(dst, text []byte) ([]byte, error) {
		var buffer [80]byte
		d, ok := parseDecimal(buffer[:0], text)
		if !ok {
			sign, special := map[string]int{"NaN": notANumber, "Infinity": infinity, "-Infinity": negativeInfinity}[string(text)]
			if !special || sign != notANumber && t.Length > 0 {
				return dst, ErrMisfit
			}
			return appendNumericHead(dst, 0, 0, sign, 0), nil
		}
		fraction := len(d.digits) - d.point
		if len(d.digits) > 0 && (d.point > wholeDigits || fraction > scale) {
			return dst, ErrMisfit
		}
		if canonical {
			d.scale = max(fraction, 0)
		}
		return d.appendNumeric(dst), nil
	}
}

// appendNumeric writes groups of four digits, counted from the point.
func (d *decimal) appendNumeric(dst []byte) []byte {
	padding, sign := -d.point&3, positive
	if d.negative {
		sign = negative
	}
	groups := (padding + len(d.digits) + 3) / 4
	dst = appendNumericHead(dst, groups, (d.point+padding)/4-1, sign, min(d.scale, maxScale))
	for start := -padding; start < len(d.digits); start += 4 {
		var group uint16
		for at := start; at < start+4; at++ {
			if group *= 10; at >= 0 && at < len(d.digits) {
				group += uint16(d.digits[at] - '0')
			}
		}
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	return dst
}

func appendNumericHead(dst []byte, groups, weight, sign, scale int) []byte {
	for _, field := range [...]int{groups, weight, sign, scale} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	return dst
}

// floatEncoder takes a number that came from a float of this width, or whose digits survive in one.
func floatEncoder(kind Kind, sameAtSource, canonical bool) Encoder {
	width := 64
	if kind == Real {
		width = 32
	}
	return func(dst, text []byte) ([]byte, error) {
		number, special := specialNumber(text)
		if !special {
			var err error
			number, err = strconv.ParseFloat(string(text), width)
			if err != nil || (!sameAtSource || number == 0) && !survives(text, number, width) {
				return dst, ErrMisfit
			}
		}
		if canonical && number == 0 {
			number = 0
		}
		if kind == Real {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(number))), nil
		}
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(number)), nil
	}
}

func survives(text []byte, number float64, width int) bool {
	var buffers [3][32]byte
	given, ok := parseDecimal(buffers[0][:0], text)
	kept, _ := parseDecimal(buffers[1][:0], strconv.AppendFloat(buffers[2][:0], number, 'e', -1, width))
	return ok && given.point == kept.point && bytes.Equal(given.digits, kept.digits)
}
