package verify

import (
	"bytes"
	"encoding/json"
	"errors"
)

var errNotObject = errors.New("it is not one whole JSON object")

// eachMember visits the members of a JSON object without decoding their values, which is several times
// faster than encoding/json. It checks the structure only; a misspelt value shows up as a difference.
func eachMember(object []byte, visit func(name, value []byte)) error {
	rest, ok := cutByte(object, '{')
	if !ok {
		return errNotObject
	}
	for first := true; ; first = false {
		if after, closed := cutByte(rest, '}'); closed && len(skipSpace(after)) == 0 {
			return nil
		}
		if !first {
			if rest, ok = cutByte(rest, ','); !ok {
				return errNotObject
			}
		}
		var name, value []byte
		if name, rest = cutValue(rest); !isString(name) {
			return errNotObject
		}
		if rest, ok = cutByte(rest, ':'); !ok {
			return errNotObject
		}
		if value, rest = cutValue(rest); len(value) == 0 {
			return errNotObject
		}
		visit(unquote(name), value)
	}
}

func skipSpace(data []byte) []byte {
	for len(data) > 0 && data[0] <= ' ' {
		data = data[1:]
	}
	return data
}

func cutByte(data []byte, want byte) (rest []byte, found bool) {
	if data = skipSpace(data); len(data) > 0 && data[0] == want {
		return data[1:], true
	}
	return data, false
}

// cutValue splits off the first JSON value. The value is empty if it does not end.
func cutValue(data []byte) (value, rest []byte) {
	data = skipSpace(data)
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			if i = closingQuote(data, i); i < 0 {
				return nil, nil
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return data[:i], data[i:]
			}
			depth--
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return data[:i], data[i:]
			}
			continue
		default:
			continue
		}
		if depth == 0 {
			return data[:i+1], data[i+1:]
		}
	}
	return nil, nil
}

func closingQuote(data []byte, opening int) int {
	for i := opening + 1; i < len(data); i++ {
		switch data[i] {
		case '"':
			return i
		case '\\':
			i++
		}
	}
	return -1
}

func isString(value []byte) bool { return len(value) >= 2 && value[0] == '"' }

func isNull(value []byte) bool { return len(value) == 0 || string(value) == "null" }

// unquote gives the text of a JSON string. Anything else comes back as it is.
func unquote(value []byte) []byte {
	if !isString(value) {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	if text, ok := unescapeQuotes(value[1 : len(value)-1]); ok {
		return text
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return value
	}
	return []byte(text)
}

// unescapeQuotes is the quick way for text whose only escapes stand for the character after them.
func unescapeQuotes(escaped []byte) (text []byte, ok bool) {
	text = make([]byte, 0, len(escaped))
	for {
		plain, rest, found := bytes.Cut(escaped, []byte(`\`))
		if text = append(text, plain...); !found {
			return text, true
		}
		if len(rest) == 0 || rest[0] != '"' && rest[0] != '\\' && rest[0] != '/' {
			return nil, false
		}
		text, escaped = append(text, rest[0]), rest[1:]
	}
}

// appendQuoted appends UTF-8 text as a JSON string.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		switch {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case b < ' ':
			dst = appendEscape(dst, b)
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// appendEscape spells a control character as Python's json module does.
func appendEscape(dst []byte, control byte) []byte {
	const digits = "0123456789abcdef"
	if at := bytes.IndexByte([]byte("\b\t\n\f\r"), control); at >= 0 {
		return append(dst, '\\', "btnfr"[at])
	}
	return append(dst, '\\', 'u', '0', '0', digits[control>>4], digits[control&15])
}
