package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/charset"
	"tap-mysql/internal/value/geojson"
	"tap-mysql/internal/value/jsontext"
)

// blob is BINARY, VARBINARY and the BLOB types.
type blob struct{ subject }

var hexCodec = Codec{
	JSON: func(dst, cell []byte) ([]byte, error) {
		return append(AppendHex(append(dst, '"'), cell), '"'), nil
	},
	Token:  appendHexToken,
	Native: nativeBytes,
}

func (k blob) codec() Codec {
	if k.BareBytes {
		return Codec{JSON: func(dst, cell []byte) ([]byte, error) { return append(dst, cell...), nil }, Token: appendHexToken}
	}
	return hexCodec
}

// AppendHex appends bytes as records spell them.
func AppendHex(dst, data []byte) []byte {
	const digits = "0123456789ABCDEF"
	dst = slices.Grow(dst, 2*len(data))
	for _, b := range data {
		dst = append(dst, digits[b>>4], digits[b&15])
	}
	return dst
}

func (blob) schema() Property { return Property{Type: nullable("string"), Format: "binary"} }

func (k blob) fromSelect(field table.Field) (Codec, bool) { return k.codec(), sendsBytes(field) }

func sendsBytes(field table.Field) bool {
	name, _ := charset.Collation(int(field.Collation))
	return isString(field.Type) && name == binaryCharset
}

func (k blob) fromLog(stored table.Stored) (Codec, bool) {
	fits := storesString(k.column, stored, 1)
	if fits && k.column.Type == "binary" {
		return k.codec().after(k.padding(k.column.Length)), true
	}
	return k.codec(), fits
}

// padding gives what restores the trailing zero bytes that the log drops from a value of fixed size.
func (s *subject) padding(size int) func(cell []byte) ([]byte, error) {
	padded := make([]byte, size)
	return func(cell []byte) ([]byte, error) {
		if len(cell) > size {
			return nil, s.misfit()
		}
		clear(padded[copy(padded, cell):])
		return padded, nil
	}
}

func (blob) literal(token string) (string, bool) {
	data, ok := parseHexToken(token)
	return hexLiteral(data), ok
}

func (k blob) tokenOf(in input) (string, bool) {
	data, ok := parseHexToken(hexPrefix + strings.TrimPrefix(in.text, hexPrefix))
	if k.column.Type == "binary" && len(data) < k.column.Length {
		data = append(data, make([]byte, k.column.Length-len(data))...)
	}
	return hexPrefix + string(AppendHex(nil, data)), ok && in.quoted
}

// spatial is GEOMETRY and its subtypes. Its token is its bytes.
type spatial struct{ blob }

func (spatial) schema() Property { return Property{Type: nullable("object"), Format: "spatial"} }

func (k spatial) fromSelect(field table.Field) (Codec, bool) {
	return Codec{JSON: k.appendJSON, Token: appendHexToken}, field.Type == mysql.MYSQL_TYPE_GEOMETRY || sendsBytes(field)
}

func (k spatial) fromLog(stored table.Stored) (Codec, bool) {
	return Codec{JSON: k.appendJSON, Token: appendHexToken}, stored.Type == mysql.MYSQL_TYPE_GEOMETRY
}

func (k *spatial) appendJSON(dst, cell []byte) ([]byte, error) {
	if len(cell) == 0 { // what old rows get when a NOT NULL column is added
		return k.appendNull(dst, "an empty value")
	}
	dst, ok := geojson.Append(dst, cell)
	if !ok {
		return dst, k.misfit()
	}
	return dst, nil
}

// vector is VECTOR, a run of 32-bit floats. Its token is its bytes.
type vector struct{ blob }

func (vector) schema() Property {
	return Property{Type: nullable("array"), Items: &Property{Type: nullable("number")}}
}

func (k vector) fromSelect(field table.Field) (Codec, bool) {
	return Codec{JSON: k.appendJSON, Token: appendHexToken}, field.Type == mysql.MYSQL_TYPE_VECTOR || sendsBytes(field)
}

// fromLog allows for MariaDB, which logs a VECTOR as VARBINARY.
func (k vector) fromLog(stored table.Stored) (Codec, bool) {
	return Codec{JSON: k.appendJSON, Token: appendHexToken}, stored.Type == mysql.MYSQL_TYPE_VECTOR || stored.Type == mysql.MYSQL_TYPE_VARCHAR
}

func (k *vector) appendJSON(dst, cell []byte) ([]byte, error) {
	if len(cell)%4 != 0 {
		return dst, k.misfit()
	}
	dst = append(dst, '[')
	for at := 0; at < len(cell); at += 4 {
		if at > 0 {
			dst = append(dst, ',')
		}
		start, element := len(dst), float64(math.Float32frombits(binary.LittleEndian.Uint32(cell[at:])))
		dst = jsontext.AppendFloatOrNull(dst, element, 32)
		// meltanolabs-target-postgres cannot load an array that mixes integers with fractions.
		if jsontext.IsFinite(element) && !bytes.ContainsAny(dst[start:], ".e") {
			dst = append(dst, ".0"...)
		}
	}
	return append(dst, ']'), nil
}
