package value

import (
	"bytes"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/charset"
	"tap-mysql/internal/value/jsontext"
	"tap-mysql/internal/value/packed"
)

// keyWriter gives a writer for text in a key, where a character with no exact form in Unicode gets a stand-in.
func (k *text) keyWriter() appender {
	var buffer []byte
	return func(dst, cell []byte) ([]byte, error) {
		if k.charset.IsUTF8() {
			if written, intact := jsontext.AppendString(dst, cell); intact {
				return written, nil
			}
		}
		decoded, fidelity := k.charset.Decode(buffer, cell)
		if fidelity != charset.Exact {
			var ok bool
			if decoded, ok = k.charset.DecodeApart(decoded[:0], cell); !ok {
				return dst, k.replacedText()
			}
			k.Notices.StandIns.Add(1)
		}
		buffer = Reusable(decoded)
		return k.appendUTF8(dst, decoded)
	}
}

// TokenBehind gives the token of the value that a key's JSON may be the stand-in of.
func TokenBehind(column *table.Column, value []byte) (token string, ok bool) {
	in, ok := parseInput(bytes.TrimSpace(value))
	bound, err := kindOf(column, Options{})
	if !ok || err != nil {
		return "", false
	}
	switch k := bound.(type) {
	case datetime:
		moment, isRead := k.parse(in.text)
		moment.Date, ok = moment.StandsFor()
		// Zero is the only such TIMESTAMP.
		return string(k.appendToken(nil, moment)), isRead && ok && (column.Type != "timestamp" || moment == packed.Datetime{})
	case text:
		stored, ok := k.charset.EncodeApart(in.text)
		token, err := k.codec().Token(nil, stored)
		return string(token), ok && err == nil
	}
	return "", false
}
