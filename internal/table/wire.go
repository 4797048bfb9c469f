package table

import "github.com/go-mysql-org/go-mysql/mysql"

// MariaDB's compressed columns have type codes of their own.
const (
	TypeBlobCompressed    = 140
	TypeVarcharCompressed = 141
)

// Field is a column as a SELECT's result describes it.
type Field struct {
	// Type is the protocol's type code.
	Type      byte
	Unsigned  bool
	Collation uint16
	Scale     uint8
}

// Stored is a column as the log's table map describes it.
type Stored struct {
	// Type is the protocol's type code. The log files ENUM and SET under STRING; here they have their own.
	Type byte
	// Length is the most bytes for CHAR and VARCHAR, the digits for DECIMAL and the bits for BIT. For ENUM
	// and SET it is the bytes of a value; for BLOB, JSON, VECTOR and spatial types, those of its length.
	Length int
	// Scale counts the digits after the point, in DECIMAL and in seconds.
	Scale int
}

// Width says how a value lies in a row image: in a fixed number of bytes, or behind a little-endian length
// of prefix bytes. It is not known for a type that the log never holds.
func (s Stored) Width() (fixed, prefix int, known bool) {
	fraction := (s.Scale + 1) / 2
	switch s.Type {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_YEAR:
		return 1, 0, true
	case mysql.MYSQL_TYPE_SHORT:
		return 2, 0, true
	case mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_NEWDATE, mysql.MYSQL_TYPE_TIME:
		return 3, 0, true
	case mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_TIMESTAMP:
		return 4, 0, true
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_DATETIME:
		return 8, 0, true
	case mysql.MYSQL_TYPE_TIME2:
		return 3 + fraction, 0, true
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return 4 + fraction, 0, true
	case mysql.MYSQL_TYPE_DATETIME2:
		return 5 + fraction, 0, true
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		if s.Scale < 0 || s.Scale > s.Length {
			return 0, 0, false
		}
		return packedDigits(s.Length-s.Scale) + packedDigits(s.Scale), 0, true
	case mysql.MYSQL_TYPE_BIT:
		return (s.Length + 7) / 8, 0, true
	case mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET:
		return s.Length, 0, true
	case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VAR_STRING, TypeVarcharCompressed:
		if s.Length > 255 {
			return 0, 2, true
		}
		return 0, 1, true
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR, TypeBlobCompressed:
		return 0, s.Length, s.Length >= 1 && s.Length <= 4
	}
	return 0, 0, false
}

// packedDigits gives the bytes that hold so many decimal digits: four for each nine, fewer for the rest.
func packedDigits(digits int) int {
	return digits/9*4 + [9]int{0, 1, 1, 2, 2, 3, 3, 4, 4}[digits%9]
}
