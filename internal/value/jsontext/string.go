// Package jsontext appends JSON text without allocating.
package jsontext

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// AppendString appends UTF-8 text as a JSON string, with the escapes that MySQL uses. What is not UTF-8
// becomes U+FFFD and makes intact false.
func AppendString(dst, text []byte) (out []byte, intact bool) {
	dst = append(dst, '"')
	intact = true
	for {
		n := plainLength(text)
		dst = append(dst, text[:n]...)
		if n == len(text) {
			return append(dst, '"'), intact
		}
		var ok bool
		text = text[n:]
		dst, n, ok = appendSpecial(dst, text)
		text, intact = text[n:], intact && ok
	}
}

// plainLength counts the leading bytes that are printable ASCII other than a quote or a backslash.
func plainLength(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		// Each term sets the high bit of the bytes it looks for. A borrow can set it in other bytes too,
		// but only after the first true one.
		word := binary.LittleEndian.Uint64(text[n:])
		control, quote, backslash := word-ones*' ', (word^ones*'"')-ones, (word^ones*'\\')-ones
		if special := (word | control | quote | backslash) & highs; special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(text) && isPlain(text[n]) {
		n++
	}
	return n
}

func isPlain(b byte) bool { return b-' ' < utf8.RuneSelf-' ' && b != '"' && b != '\\' }

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// appendSpecial appends the first character of text, which is not plain, and says how many bytes it took.
func appendSpecial(dst, text []byte) (out []byte, n int, intact bool) {
	const digits = "0123456789abcdef"
	if b := text[0]; b < utf8.RuneSelf {
		if escape := shortEscapes[b]; escape != 0 {
			return append(dst, '\\', escape), 1, true
		}
		return append(dst, '\\', 'u', '0', '0', digits[b>>4], digits[b&15]), 1, true
	}
	if _, n = utf8.DecodeRune(text); n > 1 {
		return append(dst, text[:n]...), n, true
	}
	// The server lets half a surrogate pair into UTF-8 text and counts it as one character.
	if len(text) >= 3 && text[0] == 0xED && !utf8.RuneStart(text[1]) && !utf8.RuneStart(text[2]) {
		n = 3
	}
	return append(dst, "\uFFFD"...), n, false
}
