package value

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/jsontext"
	"tap-mysql/internal/value/packed"
)

// integer is the five integer types, YEAR and BIT.
type integer struct {
	subject
	// least is 0 for a type without a sign.
	least int64
	most  uint64
}

// integerTypes gives each integer type's code and size in the log.
var integerTypes = map[string]struct {
	code byte
	size int
}{
	"tinyint":   {mysql.MYSQL_TYPE_TINY, 1},
	"smallint":  {mysql.MYSQL_TYPE_SHORT, 2},
	"mediumint": {mysql.MYSQL_TYPE_INT24, 3},
	"int":       {mysql.MYSQL_TYPE_LONG, 4},
	"bigint":    {mysql.MYSQL_TYPE_LONGLONG, 8},
}

// wireSizes gives the bytes of an integer in the binary protocol.
var wireSizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_YEAR: 2,
	mysql.MYSQL_TYPE_INT24: 4, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8,
}

// A YEAR is stored as 0, or as its distance from yearBase.
const yearBase, lastYear = 1900, 2155

// An integerReader gives a cell's value in two's complement, and whether it is below zero.
type integerReader func(cell []byte) (n uint64, negative, ok bool)

func newInteger(s subject) integer {
	bits := 8 * integerTypes[s.column.Type].size
	switch {
	case s.column.Type == "year":
		return integer{s, 0, lastYear}
	case s.column.Type == "bit":
		return integer{s, 0, allOnes(s.column.Length)}
	case s.column.Unsigned:
		return integer{s, 0, allOnes(bits)}
	}
	return integer{s, -1 << (bits - 1), allOnes(bits - 1)}
}

func allOnes(bits int) uint64 { return math.MaxUint64 >> (64 - min(bits, 64)) }

func (k integer) isBoolean() bool {
	if k.column.Length != 1 {
		return false
	}
	return k.column.Type == "bit" || k.column.Type == "tinyint" && k.Tinyint1AsBoolean && !k.InKey
}

func (k integer) schema() Property {
	if k.isBoolean() {
		return Property{Type: nullable("boolean")}
	}
	return Property{
		Type:    nullable("integer"),
		Minimum: json.Number(strconv.FormatInt(k.least, 10)),
		Maximum: json.Number(strconv.FormatUint(k.most, 10)),
	}
}

func (k integer) fromSelect(field table.Field) (Codec, bool) {
	switch field.Type {
	case mysql.MYSQL_TYPE_BIT:
		// MySQL declares a view's expression on bits as a BIGINT, and may then send either bits or digits.
		return k.codec(readBits), k.column.Type == "bit"
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return k.codec(readDigits), field.Scale == 0
	}
	size, ok := wireSizes[field.Type]
	read := fixedInteger(size, field.Unsigned)
	if k.column.Type == "year" {
		read = zeroForYearBase(read)
	}
	return k.codec(read), ok
}

// zeroForYearBase mends the zero of MariaDB's YEAR(2), which it reads as 1900.
func zeroForYearBase(read integerReader) integerReader {
	return func(cell []byte) (n uint64, negative, ok bool) {
		if n, negative, ok = read(cell); n == yearBase {
			n = 0
		}
		return n, negative, ok
	}
}

func (k integer) fromLog(stored table.Stored) (Codec, bool) {
	switch k.column.Type {
	case "year":
		return k.codec(readStoredYear), stored.Type == mysql.MYSQL_TYPE_YEAR
	case "bit":
		return k.codec(readBits), stored.Type == mysql.MYSQL_TYPE_BIT && stored.Length == k.column.Length
	}
	want := integerTypes[k.column.Type]
	return k.codec(fixedInteger(want.size, k.column.Unsigned)), stored.Type == want.code
}

func (k integer) codec(read integerReader) Codec {
	number := func(dst, cell []byte) ([]byte, error) {
		switch n, negative, ok := read(cell); {
		case ok && !negative && n <= k.most:
			return jsontext.AppendUint(dst, n), nil
		case ok && negative && int64(n) >= k.least:
			return strconv.AppendInt(dst, int64(n), 10), nil
		}
		return dst, k.misfit()
	}
	if !k.isBoolean() {
		return Codec{JSON: number, Token: number, Native: k.native(read)}
	}
	return Codec{Token: number, JSON: func(dst, cell []byte) ([]byte, error) {
		n, _, ok := read(cell)
		if !ok {
			return dst, k.misfit()
		}
		if n > 1 {
			k.Notices.OddBooleans.Add(1)
		}
		return strconv.AppendBool(dst, n != 0), nil
	}}
}

func fixedInteger(size int, unsigned bool) integerReader {
	unused := uint(64-8*size) % 64
	return func(cell []byte) (n uint64, negative, ok bool) {
		switch len(cell) {
		case 8:
			n = binary.LittleEndian.Uint64(cell)
		case 4:
			n = uint64(binary.LittleEndian.Uint32(cell))
		default:
			n = packed.LittleEndian(cell)
		}
		if signed := int64(n) << unused >> unused; !unsigned && signed < 0 {
			return uint64(signed), true, len(cell) == size
		}
		return n, false, len(cell) == size
	}
}

func readBits(cell []byte) (n uint64, negative, ok bool) {
	return packed.BigEndian(cell), false, len(cell) >= 1 && len(cell) <= 8
}

func readStoredYear(cell []byte) (n uint64, negative, ok bool) {
	if n = packed.LittleEndian(cell); n > 0 {
		n += yearBase
	}
	return n, false, len(cell) == 1
}

func readDigits(cell []byte) (n uint64, negative, ok bool) {
	if len(cell) > 0 && cell[0] == '-' {
		signed, err := strconv.ParseInt(string(cell), 10, 64)
		return uint64(signed), signed < 0, err == nil
	}
	n, err := strconv.ParseUint(string(cell), 10, 64)
	return n, false, err == nil
}

// literal allows a number outside the column's range, which is a fair bound. A YEAR is the exception, since
// the server would read 24 as 2024.
func (k integer) literal(token string) (string, bool) {
	n, negative, ok := readDigits([]byte(token))
	if k.column.Type == "year" && n != 0 && (n <= yearBase || n > lastYear) {
		return "", false
	}
	if negative {
		return strconv.FormatInt(int64(n), 10), ok
	}
	return strconv.FormatUint(n, 10), ok
}

func (k integer) tokenOf(in input) (string, bool) {
	digits, ok := exactNumber(in.text, 0)
	if !ok {
		return "", false
	}
	return k.literal(digits)
}
