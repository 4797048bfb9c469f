package value

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/jsontext"
)

// float is FLOAT and DOUBLE.
type float struct{ subject }

func (k float) bits() int {
	if k.column.Type == "float" {
		return 32
	}
	return 64
}

func (float) schema() Property { return Property{Type: nullable("number")} }

func (k float) fromSelect(field table.Field) (Codec, bool) {
	if field.Type == mysql.MYSQL_TYPE_FLOAT {
		return floatCodec(k.appendSingle), true
	}
	return floatCodec(k.appendDouble), field.Type == mysql.MYSQL_TYPE_DOUBLE
}

func (k float) fromLog(stored table.Stored) (Codec, bool) {
	if k.bits() == 32 {
		return floatCodec(k.appendSingle), stored.Type == mysql.MYSQL_TYPE_FLOAT
	}
	return floatCodec(k.appendDouble), stored.Type == mysql.MYSQL_TYPE_DOUBLE
}

func floatCodec(write appender) Codec { return Codec{JSON: write, Token: write, Native: nativeFloat} }

func (k *float) appendSingle(dst, cell []byte) ([]byte, error) {
	if len(cell) != 4 {
		return dst, k.misfit()
	}
	return k.appendFinite(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(cell))))
}

func (k *float) appendDouble(dst, cell []byte) ([]byte, error) {
	if len(cell) != 8 {
		return dst, k.misfit()
	}
	return k.appendFinite(dst, math.Float64frombits(binary.LittleEndian.Uint64(cell)))
}

func (k *float) appendFinite(dst []byte, f float64) ([]byte, error) {
	if !jsontext.IsFinite(f) {
		return dst, k.misfit()
	}
	if f == 0 { // MariaDB logs a sign that its SELECT drops
		return append(dst, '0'), nil
	}
	if k.bits() == 32 && float64(float32(f)) == f {
		return jsontext.AppendFloat(dst, f, 32), nil
	}
	return jsontext.AppendFloat(dst, f, 64), nil
}

func (k float) parse(text string) (float64, bool) {
	f, err := strconv.ParseFloat(text, k.bits())
	return f, err == nil && numberPattern.MatchString(text)
}

// literal has an exponent, so that the server reads a DOUBLE, and every digit of a FLOAT once widened, since
// the server compares it so.
func (k float) literal(token string) (string, bool) {
	f, ok := k.parse(token)
	return strconv.FormatFloat(f, 'e', -1, 64), ok
}

func (k float) tokenOf(in input) (string, bool) {
	f, ok := k.parse(in.text)
	if !ok {
		return "", false
	}
	token, err := k.appendFinite(nil, f)
	return string(token), err == nil
}

// mayRoundOutOfRange reports whether the column is a FLOAT(M,D) or DOUBLE(M,D) with more digits than its bits
// can hold, so that 999999.999 may be stored as 1000000.
func mayRoundOutOfRange(column *table.Column) bool {
	return column.Type == "float" && column.Length > 7 || column.Type == "double" && column.Length > 15
}
