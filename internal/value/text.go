package value

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/room"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value/charset"
	"tap-mysql/internal/value/jsontext"
)

const binaryCharset = "binary"

// Decode converts text in one of the server's character sets to UTF-8. It fails if a character would be lost.
// Text in the "binary" set is taken to be UTF-8.
func Decode(name string, text []byte) ([]byte, error) {
	set, err := lookupCharset(name)
	if err != nil {
		return nil, err
	}
	decoded, fidelity := set.Decode(make([]byte, 0, len(text)), text)
	if fidelity == charset.Replaced {
		return decoded, fmt.Errorf("the text is not valid in the character set %s", name)
	}
	return decoded, nil
}

func lookupCharset(name string) (*charset.Charset, error) {
	if name == binaryCharset {
		name = "utf8mb4"
	}
	return charset.Lookup(name)
}

// text is CHAR, VARCHAR and the TEXT types.
type text struct {
	subject
	charset *charset.Charset
}

func newText(s subject) (text, error) { return textIn(s, s.column.Charset) }

func textIn(s subject, name string) (text, error) {
	set, err := lookupCharset(name)
	if err != nil {
		return text{}, s.unsupported(err)
	}
	return text{s, set}, nil
}

// lengthBytes gives the size of the length before a TEXT or a BLOB.
var lengthBytes = map[string]int{
	"tinytext": 1, "text": 2, "mediumtext": 3, "longtext": 4,
	"tinyblob": 1, "blob": 2, "mediumblob": 3, "longblob": 4,
}

func (k text) schema() Property {
	if size, ok := lengthBytes[k.column.Type]; ok {
		return Property{Type: nullable("string"), MaxLength: int64(allOnes(8 * size))}
	}
	return Property{Type: nullable("string"), MaxLength: int64(k.column.Length)}
}

func (k text) fromSelect(field table.Field) (Codec, bool) {
	sent, ok := k.sentAs(field)
	return sent.codec(), ok
}

// sentAs gives the kind that reads a field, in the character set that the field names.
func (k text) sentAs(field table.Field) (text, bool) {
	name, _ := charset.Collation(int(field.Collation))
	if set, err := charset.Lookup(name); err == nil {
		k.charset = set
	}
	// MySQL calls its JSON binary, whatever a view declares.
	if field.Type == mysql.MYSQL_TYPE_JSON {
		k.charset, _ = charset.Lookup("utf8mb4")
		return k, true
	}
	return k, isString(field.Type) && (name != binaryCharset || !k.column.IsText())
}

// isString reports whether a type code stands for text or bytes.
func isString(code byte) bool {
	switch code {
	case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET,
		mysql.MYSQL_TYPE_TINY_BLOB, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_MEDIUM_BLOB, mysql.MYSQL_TYPE_LONG_BLOB:
		return true
	}
	return false
}

func (k text) fromLog(stored table.Stored) (Codec, bool) {
	return k.codec(), storesString(k.column, stored, k.charset.MaxBytes)
}

// storesString reports whether the log would describe a column of text or bytes as stored.
func storesString(column *table.Column, stored table.Stored, charBytes int) bool {
	switch column.Type {
	case "char", "binary":
		return stored.Type == mysql.MYSQL_TYPE_STRING && stored.Length == column.Length*charBytes
	case "varchar", "varbinary":
		return (stored.Type == mysql.MYSQL_TYPE_VARCHAR || stored.Type == mysql.MYSQL_TYPE_VAR_STRING) &&
			stored.Length == column.Length*charBytes
	}
	return stored.Type == mysql.MYSQL_TYPE_BLOB && stored.Length == lengthBytes[column.Type]
}

func (k text) codec() Codec {
	codec := Codec{JSON: k.appendUTF8, Token: k.appendToken}
	if k.InKey {
		codec.JSON = k.keyWriter()
	} else if !k.charset.IsUTF8() {
		codec.JSON = k.converting(k.appendUTF8)
	}
	if k.charset.IsUTF8() {
		codec.Native = nativeUTF8
	}
	if k.column.Type == "char" {
		return codec.after(func(cell []byte) ([]byte, error) { return k.charset.TrimSpaces(cell), nil })
	}
	return codec
}

func (k *text) appendUTF8(dst, cell []byte) ([]byte, error) {
	dst, intact := jsontext.AppendString(dst, cell)
	if !intact {
		return dst, k.replacedText()
	}
	return dst, nil
}

// converting gives a writer that converts each cell to UTF-8 for write.
func (k *text) converting(write appender) appender {
	var buffer []byte
	return func(dst, cell []byte) ([]byte, error) {
		decoded, fidelity := k.charset.Decode(room.Grow(buffer, len(cell)+len(cell)/8), cell)
		buffer = Reusable(decoded)
		if fidelity == charset.Replaced || fidelity == charset.OneWay && k.InKey {
			if err := k.replacedText(); err != nil {
				return dst, err
			}
		}
		return write(dst, decoded)
	}
}

// Reusable empties a buffer for the next cell, unless one large value has made it too big to keep.
func Reusable(buffer []byte) []byte {
	if cap(buffer) > 1<<20 {
		return nil
	}
	return buffer[:0]
}

func (k *text) appendToken(dst, cell []byte) ([]byte, error) {
	out, fidelity := k.charset.Decode(dst, cell)
	decoded := out[len(dst):]
	if fidelity != charset.Exact || bytes.HasPrefix(decoded, []byte(hexPrefix)) || bytes.ContainsFunc(decoded, unicode.IsControl) {
		return appendHexToken(out[:len(dst)], cell)
	}
	return out, nil
}

// literal names the character set but no collation, so that the column's own applies.
func (k text) literal(token string) (string, bool) {
	stored, ok := parseHexToken(token)
	if !strings.HasPrefix(token, hexPrefix) {
		stored, ok = k.charset.Encode(token)
		ok = ok && utf8.ValidString(token)
	}
	return "_" + k.column.Charset + " " + hexLiteral(stored), ok
}

func (k text) tokenOf(in input) (string, bool) {
	stored, ok := k.charset.Encode(in.text)
	token, err := k.codec().Token(nil, stored)
	return string(token), ok && err == nil
}

func textOfToken(column *table.Column, token []byte) []byte {
	stored, ok := parseHexToken(string(token))
	set, err := lookupCharset(column.Charset)
	if !ok || err != nil {
		return token
	}
	decoded, _ := set.Decode([]byte{}, stored)
	return decoded
}
