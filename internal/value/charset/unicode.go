package charset

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

type utf8Text struct{}

func (utf8Text) decode(dst, text []byte) ([]byte, Fidelity) {
	if utf8.Valid(text) {
		return append(dst, text...), Exact
	}
	for _, r := range string(text) {
		dst = utf8.AppendRune(dst, r)
	}
	return dst, Replaced
}

func (utf8Text) encode(dst []byte, r rune) ([]byte, bool) { return utf8.AppendRune(dst, r), true }

// surrogateLead starts half of a UTF-16 pair, which the server lets a UTF-8 column hold as one character.
const surrogateLead = 0xED

func (utf8Text) codeLength(text []byte) int {
	if len(text) >= 3 && text[0] == surrogateLead && text[1]&0xE0 == 0xA0 && !utf8.RuneStart(text[2]) {
		return 3
	}
	_, size := utf8.DecodeRune(text)
	return size
}

// utf16Text is UTF-16 or, without pairs, UCS-2.
type utf16Text struct {
	order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
	pairs bool
}

func (u utf16Text) decode(dst, text []byte) ([]byte, Fidelity) {
	fidelity := Exact
	for ; len(text) >= 2; text = text[2:] {
		r := rune(u.order.Uint16(text))
		if u.pairs && utf16.IsSurrogate(r) && len(text) >= 4 {
			if pair := utf16.DecodeRune(r, rune(u.order.Uint16(text[2:]))); pair != utf8.RuneError {
				r, text = pair, text[2:]
			}
		}
		dst, fidelity = appendRune(dst, r, fidelity)
	}
	return appendLeftover(dst, text, fidelity)
}

func (u utf16Text) encode(dst []byte, r rune) ([]byte, bool) {
	for _, unit := range utf16.AppendRune(nil, r) {
		dst = u.order.AppendUint16(dst, unit)
	}
	return dst, true
}

func (u utf16Text) codeLength(text []byte) int {
	if u.pairs && len(text) >= 4 && utf16.DecodeRune(rune(u.order.Uint16(text)), rune(u.order.Uint16(text[2:]))) != utf8.RuneError {
		return 4
	}
	return min(2, len(text))
}

type utf32Text struct{}

func (utf32Text) codeLength(text []byte) int { return min(4, len(text)) }

func (utf32Text) decode(dst, text []byte) ([]byte, Fidelity) {
	fidelity := Exact
	for ; len(text) >= 4; text = text[4:] {
		dst, fidelity = appendRune(dst, rune(binary.BigEndian.Uint32(text)), fidelity)
	}
	return appendLeftover(dst, text, fidelity)
}

func (utf32Text) encode(dst []byte, r rune) ([]byte, bool) {
	return binary.BigEndian.AppendUint32(dst, uint32(r)), true
}

func appendRune(dst []byte, r rune, fidelity Fidelity) ([]byte, Fidelity) {
	if !utf8.ValidRune(r) {
		fidelity = Replaced
	}
	return utf8.AppendRune(dst, r), fidelity
}

// appendLeftover stands in for bytes too few to be a character.
func appendLeftover(dst, leftover []byte, fidelity Fidelity) ([]byte, Fidelity) {
	if len(leftover) > 0 {
		return utf8.AppendRune(dst, utf8.RuneError), Replaced
	}
	return dst, fidelity
}
