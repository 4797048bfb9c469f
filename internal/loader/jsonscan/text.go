package jsonscan

import (
	"bytes"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"
)

const escapeLength = len(`\u0000`)

// escaped gives what a backslash and one character stand for.
var escaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// codeUnit reads the \u escape at the start of text, or gives -1.
func codeUnit(text []byte) rune {
	var unit [2]byte
	if len(text) < escapeLength || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], text[2:escapeLength]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// character reads the valid escape at the start of text. NUL and half of a surrogate pair are not storable.
func character(text []byte) (r rune, length int, storable bool) {
	if text[1] != 'u' {
		return rune(escaped[text[1]]), 2, true
	}
	r = codeUnit(text)
	if r != 0 && !utf16.IsSurrogate(r) {
		return r, escapeLength, true
	}
	if pair := utf16.DecodeRune(r, codeUnit(text[escapeLength:])); pair != utf8.RuneError {
		return pair, 2 * escapeLength, true
	}
	return utf8.RuneError, escapeLength, false
}

// AppendText appends the text of a valid JSON string. A character that PostgreSQL cannot hold becomes U+FFFD.
func AppendText(dst, quoted []byte) (_ []byte, replaced bool) {
	rest := quoted[1 : len(quoted)-1]
	for {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			return append(dst, rest...), replaced
		}
		r, length, storable := character(rest[at:])
		dst, rest, replaced = utf8.AppendRune(append(dst, rest[:at]...), r), rest[at+length:], replaced || !storable
	}
}

// Text is AppendText for a string that is only looked at. The result may share the memory of quoted.
func Text(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := AppendText(nil, quoted)
	return text
}

// MakeStorable changes a valid JSON document in place, so that a character that PostgreSQL cannot hold is U+FFFD.
func MakeStorable(document []byte) (replaced bool) {
	for {
		at := bytes.IndexByte(document, '\\')
		if at < 0 {
			return replaced
		}
		_, length, storable := character(document[at:])
		if !storable {
			copy(document[at:], `\ufffd`)
			replaced = true
		}
		document = document[at+length:]
	}
}
