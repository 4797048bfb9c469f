package value

import (
	"cmp"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/room"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value/jsontext"
	"tap-mysql/internal/value/mysqljson"
)

// document is JSON. MySQL logs a binary form and selects text; MariaDB keeps the text that it was given. The
// token is the JSON, and cannot be compared in SQL.
type document struct{ text }

func newDocument(s subject) (document, error) {
	k, err := textIn(s, cmp.Or(s.column.Charset, "utf8mb4"))
	return document{k}, err
}

// schema leads with "object", which is what makes targets choose a JSON column.
func (k document) schema() Property {
	if k.JSONAsString {
		return Property{Type: nullable("object", "string")}
	}
	return Property{Type: nullable("object", "array", "string", "number", "boolean")}
}

func (k document) fromSelect(field table.Field) (Codec, bool) {
	sent, ok := k.sentAs(field)
	return document{sent}.textCodec(), ok
}

func (k document) fromLog(stored table.Stored) (Codec, bool) {
	if stored.Type == mysql.MYSQL_TYPE_JSON {
		return k.codec(func(k *document) appender { return k.appendBinary }), true
	}
	return k.textCodec(), k.column.Charset != "" && (stored.Type == mysql.MYSQL_TYPE_BLOB || stored.Type == mysql.MYSQL_TYPE_VARCHAR)
}

func (k document) textCodec() Codec {
	return k.codec(func(k *document) appender {
		if k.charset.IsUTF8() {
			return k.appendText
		}
		return k.converting(k.appendText)
	})
}

// codec writes tokens as it does JSON, but with nothing counted or refused.
func (k document) codec(writer func(*document) appender) Codec {
	quiet := k
	quiet.InKey, quiet.Notices = false, new(Notices)
	codec := Codec{JSON: writer(&k), Token: writer(&quiet)}
	if k.JSONAsString {
		codec.JSON = asString(codec.JSON)
	}
	return codec
}

// asString turns a writer of JSON into a writer of strings that hold that JSON.
func asString(write appender) appender {
	var buffer []byte
	return func(dst, cell []byte) ([]byte, error) {
		inner, err := write(room.Grow(buffer, len(cell)+len(cell)/8), cell)
		buffer = Reusable(inner)
		dst, _ = jsontext.AppendString(dst, inner)
		return dst, err
	}
}

func (k *document) appendText(dst, cell []byte) ([]byte, error) {
	if len(cell) == 0 || string(cell) == "null" {
		return k.appendNull(dst, "JSON's null")
	}
	dst, valid, intact := jsontext.AppendCompact(dst, cell)
	if !valid { // MariaDB's check is lax, and can be turned off
		dst, _ = jsontext.AppendString(dst, cell)
	}
	if !intact {
		return dst, k.replacedText()
	}
	return dst, nil
}

func (k *document) appendBinary(dst, cell []byte) ([]byte, error) {
	// The server reads an empty value, which a NOT NULL column can be left with, as null.
	if len(cell) == 0 || string(cell) == mysqljson.Null {
		return k.appendNull(dst, "JSON's null")
	}
	dst, valid, intact := mysqljson.Style{BareWholeDoubles: k.MySQL57}.Append(dst, cell)
	switch {
	case !valid:
		return dst, k.misfit()
	case !intact:
		return dst, k.replacedText()
	}
	return dst, nil
}

func (document) literal(string) (string, bool) { return "", false }

func (document) tokenOf(input) (string, bool) { return "", false }
