package column

import (
	"bytes"
	"encoding/hex"
	"errors"
	"unicode/utf8"

	"github.com/google/uuid"

	"tap-mysql/internal/loader/jsonscan"
)

// What an Encoder reports.
var (
	// ErrMisfit means that the type does not hold the value exactly.
	ErrMisfit = errors.New("the value does not fit")
	// ErrCharacter and ErrNanoseconds mean that the value has been written, but altered, since no such column holds it.
	ErrCharacter   = errors.New("a NUL character or half of a surrogate pair")
	ErrNanoseconds = errors.New("a time finer than a microsecond")
)

// IsAltered reports whether an Encoder wrote the value, but not exactly.
func IsAltered(err error) bool { return errors.Is(err, ErrCharacter) || errors.Is(err, ErrNanoseconds) }

// Options says how an Encoder is used.
type Options struct {
	// Canonical asks that values that PostgreSQL takes for equal give the same bytes. JSONB does not keep to it.
	Canonical bool
}

// Encoder appends the binary form of a valid JSON value other than null. Any goroutine may call it.
type Encoder func(dst, value []byte) ([]byte, error)

// NewEncoder gives the encoder for a column of a type under a declaration.
func NewEncoder(t Type, d Declared, o Options) Encoder {
	switch kind := t.Kind; {
	case t.Array:
		return arrayEncoder(kind)
	case kind == Boolean:
		return appendBoolean
	case kind.isNumber():
		return numberEncoder(t, d, o)
	case kind.isInstant():
		return ofString(instantEncoder(kind))
	case kind == Time || kind == Interval:
		return ofString(clockEncoder(kind, d.Type.Kind == Text))
	case kind == UUID:
		return ofString(uuidEncoder(d.anyString))
	case kind == Bytea:
		return ofString(appendBytes)
	case kind == Text:
		return textEncoder(t.Length)
	case d.ParsesStrings:
		return appendParsedDocument
	}
	return appendDocument
}

// ofString hands an encoder the text of a JSON string.
func ofString(encode Encoder) Encoder {
	return func(dst, value []byte) ([]byte, error) {
		if value[0] != '"' {
			return dst, ErrMisfit
		}
		return encode(dst, jsonscan.Text(value))
	}
}

func appendBoolean(dst, value []byte) ([]byte, error) {
	switch value[0] {
	case 't':
		return append(dst, 1), nil
	case 'f':
		return append(dst, 0), nil
	}
	return dst, ErrMisfit
}

// uuidEncoder takes capitals only where the text is known to be no more than a UUID.
func uuidEncoder(keepsCase bool) Encoder {
	const withHyphens = 36
	return func(dst, text []byte) ([]byte, error) {
		id, err := uuid.ParseBytes(text)
		if err != nil || keepsCase && (len(text) != withHyphens || bytes.ContainsAny(text, "ABCDEF")) {
			return dst, ErrMisfit
		}
		return append(dst, id[:]...), nil
	}
}

func appendBytes(dst, text []byte) ([]byte, error) {
	dst, err := hex.AppendDecode(dst, bytes.TrimPrefix(text, []byte("0x")))
	if err != nil {
		return dst, ErrMisfit
	}
	return dst, nil
}

// textEncoder writes a value that is no string as its JSON.
func textEncoder(length int) Encoder {
	return func(dst, value []byte) ([]byte, error) {
		start, replaced := len(dst), false
		if value[0] == '"' {
			dst, replaced = jsonscan.AppendText(dst, value)
		} else {
			dst = append(dst, value...)
		}
		if length > 0 && utf8.RuneCount(dst[start:]) > length {
			return dst, ErrMisfit
		}
		return dst, characterError(replaced)
	}
}

func characterError(replaced bool) error {
	if replaced {
		return ErrCharacter
	}
	return nil
}

const jsonbFormat = 1

func appendDocument(dst, value []byte) ([]byte, error) {
	if _, special := specialNumber(value); special {
		return dst, ErrMisfit
	}
	dst = append(append(dst, jsonbFormat), value...)
	return dst, characterError(jsonscan.MakeStorable(dst[len(dst)-len(value):]))
}

// appendParsedDocument keeps a string that holds no JSON as a string.
func appendParsedDocument(dst, value []byte) ([]byte, error) {
	if value[0] != '"' {
		return appendDocument(dst, value)
	}
	start := len(dst)
	dst, replaced := jsonscan.AppendText(append(dst, jsonbFormat), value)
	document := dst[start+1:]
	if !jsonscan.Valid(document) {
		return appendDocument(dst[:start], value)
	}
	return dst, characterError(jsonscan.MakeStorable(document) || replaced)
}

// arrayEncoder sends the array as JSON, once it knows that the server's cast of each element is exact.
func arrayEncoder(element Kind) Encoder {
	return func(dst, value []byte) ([]byte, error) {
		c := jsonscan.New(value)
		for more := c.Open('['); more; more = c.Next(']') {
			if !fitsElement(element, c.Value()) {
				return dst, ErrMisfit
			}
		}
		if !c.Done() {
			return dst, ErrMisfit
		}
		return appendDocument(dst, value)
	}
}

func fitsElement(element Kind, value []byte) bool {
	switch first := value[0]; {
	case first == 'n' || element == JSONB:
		return true
	case element == Bigint:
		_, fits := plainInteger(value)
		return fits
	case element == Numeric:
		return first == '-' || first-'0' <= 9
	case element == Boolean:
		return first == 't' || first == 'f'
	default:
		return first == '"'
	}
}
