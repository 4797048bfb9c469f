package mysqljson

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/value/jsontext"
	"tap-mysql/internal/value/packed"
)

// appendDouble follows the server: an exponent below 1e-15 and for whole numbers from 1e15, with no plus
// sign.
func (s Style) appendDouble(dst, data []byte) ([]byte, bool) {
	if len(data) < 8 {
		return dst, false
	}
	f := math.Float64frombits(binary.LittleEndian.Uint64(data))
	size, whole := math.Abs(f), f == math.Trunc(f)
	switch {
	case !jsontext.IsFinite(f):
		return dst, false
	case size >= 1e15 && whole:
		start := len(dst)
		dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
		plus := start + bytes.IndexByte(dst[start:], '+')
		return append(dst[:plus], dst[plus+1:]...), true
	case size < 1e-15 && !whole:
		return strconv.AppendFloat(dst, f, 'e', -1, 64), true
	case whole && !s.BareWholeDoubles:
		return strconv.AppendFloat(dst, f, 'f', 1, 64), true
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64), true
}

// appendOpaque appends a value of one of the server's own types.
func appendOpaque(dst, data []byte) ([]byte, bool) {
	if len(data) == 0 {
		return dst, false
	}
	fieldType := data[0]
	data, ok := counted(data[1:])
	if !ok {
		return dst, false
	}
	switch fieldType {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		if len(data) < 2 {
			return dst, false
		}
		return packed.AppendDecimal(dst, data[2:], int(data[0]), int(data[1]))
	case mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		if len(data) != 8 {
			return dst, false
		}
		dst, ok = appendTemporal(append(dst, '"'), fieldType, binary.LittleEndian.Uint64(data))
	default:
		dst = strconv.AppendUint(append(dst, `"base64:type`...), uint64(fieldType), 10)
		dst = appendBase64(append(dst, ':'), data)
	}
	return append(dst, '"'), ok
}

func appendTemporal(dst []byte, fieldType byte, n uint64) ([]byte, bool) {
	if fieldType == mysql.MYSQL_TYPE_TIME {
		duration, ok := packed.JSONDuration(int64(n))
		if !ok {
			return dst, false
		}
		return packed.AppendDuration(dst, duration, true), true
	}
	moment := packed.JSONDatetime(n)
	if fieldType == mysql.MYSQL_TYPE_DATE {
		return moment.AppendDate(dst), moment.InRange()
	}
	return moment.Append(dst), moment.InRange()
}

// appendBase64 breaks lines after 76 characters, as the server does.
func appendBase64(dst, data []byte) []byte {
	const bytesInLine = 57
	for ; len(data) > bytesInLine; data = data[bytesInLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, data[:bytesInLine]), `\n`...)
	}
	return base64.StdEncoding.AppendEncode(dst, data)
}
