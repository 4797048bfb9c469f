// Package jsontext appends JSON text without allocating.
package jsontext

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf8"
)

// AppendString appends UTF-8 text as a JSON string, with the escapes that MySQL uses. What is not UTF-8
// becomes U+FFFD and makes intact false.
func AppendString(dst, text []byte) (out []byte, intact bool) {
	dst, intact = append(dst, '"'), true
	for len(text) > 0 {
		if len(text) >= 8 {
			// Copying a whole word and taking back the excess is quicker than a call to copy the rest.
			word := binary.LittleEndian.Uint64(text)
			dst = binary.LittleEndian.AppendUint64(dst, word)
			special := specialBytes(word)
			if special == 0 {
				text = text[8:]
				continue
			}
			plain := bits.TrailingZeros64(special) / 8
			dst, text = dst[:len(dst)-8+plain], text[plain:]
		} else if isPlain[text[0]] {
			dst, text = append(dst, text[0]), text[1:]
			continue
		}
		out, n, ok := appendSpecial(dst, text)
		dst, text, intact = out, text[n:], intact && ok
	}
	return append(dst, '"'), intact
}

// isPlain marks printable ASCII other than a quote or a backslash.
var isPlain = func() (table [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		table[b] = b != '"' && b != '\\'
	}
	return table
}()

// specialBytes sets the high bit of each byte that is not plain. A borrow can set it in other bytes too, but
// only after the first true one.
func specialBytes(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	control, quote, backslash := word-ones*' ', (word^ones*'"')-ones, (word^ones*'\\')-ones
	return (word | control | quote | backslash) & highs
}

// plainLength counts the leading bytes that are plain.
func plainLength(text []byte) (n int) {
	for ; n+8 <= len(text); n += 8 {
		if special := specialBytes(binary.LittleEndian.Uint64(text[n:])); special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(text) && isPlain[text[n]] {
		n++
	}
	return n
}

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

// UnquoteInPlace gives the text of a string that AppendString wrote, in the same memory.
func UnquoteInPlace(quoted []byte) []byte {
	text := quoted[1 : len(quoted)-1]
	first := bytes.IndexByte(text, '\\')
	if first < 0 {
		return text
	}
	out := text[:first]
	for at := first; at < len(text); at++ {
		switch {
		case text[at] != '\\':
			out = append(out, text[at])
		case text[at+1] == 'u':
			out, _ = hex.AppendDecode(out, text[at+4:at+6]) // Only control characters are written so.
			at += 5
		default:
			at++
			out = append(out, byte(bytes.IndexByte(shortEscapes[:], text[at])))
		}
	}
	return out
}
