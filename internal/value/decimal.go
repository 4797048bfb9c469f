package value

import (
	"bytes"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/packed"
)

type decimal struct{ subject }

// The most digits that a DECIMAL has on either side of the point, on any of the servers.
const maxWholeDigits, maxScale = 65, 38

func (k decimal) schema() Property {
	if k.DecimalAsString {
		return Property{Type: nullable("string"), Format: "x-singer.decimal", Precision: k.column.Length, Scale: new(k.column.Scale)}
	}
	return Property{Type: nullable("number")}
}

func (k decimal) fromSelect(field table.Field) (Codec, bool) {
	if size, ok := wireSizes[field.Type]; ok {
		return k.codec(k.fromInteger(fixedInteger(size, field.Unsigned))), true
	}
	return k.codec(k.appendText), field.Type == mysql.MYSQL_TYPE_NEWDECIMAL || field.Type == mysql.MYSQL_TYPE_DECIMAL
}

func (k decimal) fromLog(stored table.Stored) (Codec, bool) {
	fits := stored.Type == mysql.MYSQL_TYPE_NEWDECIMAL && stored.Length == k.column.Length && stored.Scale == k.column.Scale
	return k.codec(func(dst, cell []byte) ([]byte, error) {
		dst, ok := packed.AppendDecimal(dst, cell, stored.Length, stored.Scale)
		if !ok {
			return dst, k.misfit()
		}
		return dst, nil
	}), fits
}

func (k decimal) codec(write appender) Codec {
	if k.DecimalAsString {
		return Codec{JSON: quoted(write), Token: write}
	}
	return both(write)
}

// appendText appends the server's text without the padding of ZEROFILL, and zero without a sign.
func (k *decimal) appendText(dst, cell []byte) ([]byte, error) {
	digits, negative := bytes.CutPrefix(cell, []byte("-"))
	for len(digits) > 1 && digits[0] == '0' && digits[1] != '.' {
		digits = digits[1:]
	}
	point, zero := -1, true
	for i, b := range digits {
		switch {
		case b-'0' <= 9:
			zero = zero && b == '0'
		case b == '.' && point < 0 && i > 0:
			point = i
		default:
			return dst, k.misfit()
		}
	}
	if point == len(digits)-1 {
		return dst, k.misfit()
	}
	if negative && !zero {
		dst = append(dst, '-')
	}
	dst = append(dst, digits...)
	if point < 0 {
		return k.appendZeros(dst, 0), nil
	}
	return k.appendZeros(dst, len(digits)-point-1), nil
}

// appendZeros fills a number that has so many digits after the point up to the scale, as a view may not.
func (k *decimal) appendZeros(dst []byte, places int) []byte {
	if places == 0 && k.column.Scale > 0 {
		dst = append(dst, '.')
	}
	for ; places < k.column.Scale; places++ {
		dst = append(dst, '0')
	}
	return dst
}

// fromInteger serves a view that declares a DECIMAL and sends an integer.
func (k decimal) fromInteger(read integerReader) appender {
	return func(dst, cell []byte) ([]byte, error) {
		n, negative, ok := read(cell)
		if !ok {
			return dst, k.misfit()
		}
		if negative {
			dst, n = append(dst, '-'), -n
		}
		return k.appendZeros(strconv.AppendUint(dst, n, 10), 0), nil
	}
}

func (k decimal) literal(token string) (string, bool) { return exactNumber(token, k.column.Scale) }

func (k decimal) tokenOf(in input) (string, bool) { return k.literal(in.text) }

var numberPattern = regexp.MustCompile(`^[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,3})?$`)

// exactNumber rewrites a number without an exponent, with scale digits after the point or as many as it needs.
func exactNumber(text string, scale int) (string, bool) {
	if !numberPattern.MatchString(text) {
		return "", false
	}
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", false
	}
	needed, _ := number.FloatPrec()
	text = number.FloatString(max(scale, needed))
	whole, _, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return text, needed <= maxScale && len(whole) <= maxWholeDigits
}
