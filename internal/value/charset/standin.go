package charset

import (
	"bytes"
	"unicode/utf8"
)

// A key must keep its rows apart, so a code with no exact form in Unicode is sent there as a stand-in: one character of
// the private planes, which keeps the text's length. Targets hold these values, so the numbering must never change.

const firstStandIn = 0xF0000

// DecodeApart is Decode with stand-ins. It reports false for a code that has none.
func (c *Charset) DecodeApart(dst, text []byte) (_ []byte, ok bool) {
	for len(text) > 0 {
		code := text[:c.converter.codeLength(text)]
		text = text[len(code):]
		if decoded, fidelity := c.Decode(dst, code); fidelity == Exact {
			dst = decoded
			continue
		}
		number := numberOf(code)
		if number < 0 {
			return dst, false
		}
		dst = utf8.AppendRune(dst, firstStandIn+rune(number))
	}
	return dst, true
}

// numberOf gives -1 for the four-byte codes of GB18030, which are too many.
func numberOf(code []byte) int {
	const longest = 4
	switch {
	case len(code) < longest:
		return slot(code)
	case bytes.HasPrefix(code, []byte{0, 0}): // a surrogate in UTF-32
		return slot(code[2:])
	}
	return -1
}

// EncodeApart undoes DecodeApart. It reports false for text that has no stand-in, or a character that the set lacks.
func (c *Charset) EncodeApart(text string) (encoded []byte, ok bool) {
	for _, r := range text {
		code := c.codeBehind(r)
		if ok = ok || code != nil; code == nil {
			var has bool
			if code, has = c.Encode(string(r)); !has {
				return nil, false
			}
		}
		encoded = append(encoded, code...)
	}
	return encoded, ok
}

// codeBehind gives the code that a character stands in for, or nil.
func (c *Charset) codeBehind(r rune) []byte {
	if r < firstStandIn {
		return nil
	}
	high, low := byte(r>>8), byte(r)
	for _, code := range [][]byte{{low}, {high, low}, {0x8F, high, low}, {surrogateLead, high, low}, {0, 0, high, low}} {
		_, fidelity := c.Decode(nil, code)
		if decoded, _ := c.DecodeApart(nil, code); fidelity != Exact && len(code)%len(c.space) == 0 && string(decoded) == string(r) {
			return code
		}
	}
	return nil
}
