// Package charset converts text between UTF-8 and the server's character sets, as the server does.
package charset

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// Fidelity says how much of a text outlived its conversion. A larger one is worse.
type Fidelity int

const (
	// Exact text converts back to the same bytes.
	Exact Fidelity = iota
	// OneWay text has a character that the set can write in two ways, and it converts back to the other.
	OneWay
	// Replaced text had something that Unicode lacks. It became '?', or U+FFFD in a Unicode encoding.
	Replaced
)

// Charset is one of the server's character sets. It is safe for concurrent use.
type Charset struct {
	// MaxBytes is the most bytes that a character takes.
	MaxBytes int
	// Supplementary is true if the set holds characters beyond U+FFFF.
	Supplementary bool
	space         string
	converter     converter
}

type converter interface {
	decode(dst, text []byte) ([]byte, Fidelity)
	encode(dst []byte, r rune) ([]byte, bool)
	// codeLength gives the bytes that the first character takes.
	codeLength(text []byte) int
}

var charsets = map[string]*Charset{
	"utf8mb3": {3, false, " ", utf8Text{}},
	"utf8mb4": {4, true, " ", utf8Text{}},
	"ucs2":    {2, false, "\x00 ", utf16Text{binary.BigEndian, false}},
	"utf16":   {4, true, "\x00 ", utf16Text{binary.BigEndian, true}},
	"utf16le": {4, true, " \x00", utf16Text{binary.LittleEndian, true}},
	"utf32":   {4, true, "\x00\x00\x00 ", utf32Text{}},

	"armscii8": legacy("armscii8", charmap.ISO8859_1),
	"ascii":    legacy("ascii", charmap.ISO8859_1),
	"cp1250":   legacy("cp1250", charmap.Windows1250),
	"cp1251":   legacy("cp1251", charmap.Windows1251),
	"cp1256":   legacy("cp1256", charmap.Windows1256),
	"cp1257":   legacy("cp1257", charmap.Windows1257),
	"cp850":    legacy("cp850", charmap.CodePage850),
	"cp852":    legacy("cp852", charmap.CodePage852),
	"cp866":    legacy("cp866", charmap.CodePage866),
	"dec8":     legacy("dec8", charmap.ISO8859_1),
	"geostd8":  legacy("geostd8", charmap.Windows1252),
	"greek":    legacy("greek", charmap.ISO8859_7),
	"hebrew":   legacy("hebrew", charmap.ISO8859_8),
	"hp8":      legacy("hp8", charmap.ISO8859_1),
	"keybcs2":  legacy("keybcs2", charmap.CodePage437),
	"koi8r":    legacy("koi8r", charmap.KOI8R),
	"koi8u":    legacy("koi8u", charmap.KOI8U),
	"latin1":   legacy("latin1", charmap.Windows1252),
	"latin2":   legacy("latin2", charmap.ISO8859_2),
	"latin5":   legacy("latin5", charmap.ISO8859_9),
	"latin7":   legacy("latin7", charmap.ISO8859_13),
	"macce":    legacy("macce", charmap.Macintosh),
	"macroman": legacy("macroman", charmap.Macintosh),
	"swe7":     legacy("swe7", charmap.ISO8859_1),
	"tis620":   legacy("tis620", charmap.Windows874),

	"big5":    legacy("big5", traditionalchinese.Big5, form{"\xA1\xF9", "\x40\x7E\xA1\xFE"}),
	"cp932":   legacy("cp932", japanese.ShiftJIS, shiftJIS),
	"eucjpms": legacy("eucjpms", japanese.EUCJP, eucJP...),
	"euckr":   legacy("euckr", korean.EUCKR, form{"\x81\xFE", "\x41\x5A\x61\x7A\x81\xFE"}),
	"gb18030": legacy("gb18030", simplifiedchinese.GB18030, gbk, form{"\x81\xFE", "09", "\x81\xFE", "09"}),
	"gb2312":  legacy("gb2312", simplifiedchinese.GBK, form{"\xA1\xF7", "\xA1\xFE"}),
	"gbk":     legacy("gbk", simplifiedchinese.GBK, gbk),
	"sjis":    legacy("sjis", japanese.ShiftJIS, shiftJIS),
	"ujis":    legacy("ujis", japanese.EUCJP, eucJP...),
}

var (
	shiftJIS = form{"\x81\x9F\xE0\xFC", "\x40\x7E\x80\xFC"}
	gbk      = form{"\x81\xFE", "\x40\x7E\x80\xFE"}
	eucJP    = []form{{"\x8E\x8E", "\xA1\xDF"}, {"\xA1\xFE", "\xA1\xFE"}, {"\x8F\x8F", "\xA1\xFE", "\xA1\xFE"}}
)

// Lookup finds a character set by the server's name for it.
func Lookup(name string) (*Charset, error) {
	if name == "utf8" {
		name = "utf8mb3"
	}
	if charset, ok := charsets[name]; ok {
		return charset, nil
	}
	return nil, fmt.Errorf("the character set %q is not supported", name)
}

// IsUTF8 reports whether valid text needs no conversion.
func (c *Charset) IsUTF8() bool { return c.converter == utf8Text{} }

// Decode appends text as UTF-8.
func (c *Charset) Decode(dst, text []byte) ([]byte, Fidelity) { return c.converter.decode(dst, text) }

// Encode converts UTF-8 to the character set, and reports whether the set has every character.
func (c *Charset) Encode(text string) ([]byte, bool) {
	encoded := make([]byte, 0, len(text))
	for _, r := range text {
		var ok bool
		if encoded, ok = c.converter.encode(encoded, r); !ok || r > 0xFFFF && !c.Supplementary {
			return nil, false
		}
	}
	return encoded, true
}

// TrimSpaces removes the spaces that pad a CHAR.
func (c *Charset) TrimSpaces(text []byte) []byte {
	for bytes.HasSuffix(text, []byte(c.space)) {
		text = text[:len(text)-len(c.space)]
	}
	return text
}
