package charset

import (
	"encoding/binary"
	"iter"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// legacyText is a character set that is read from a table. The table is built on first use, from a standard
// encoding and a patch that holds the server's departures from it.
type legacyText struct {
	name     string
	standard encoding.Encoding
	// forms are the shapes of characters longer than a byte.
	forms []form
	table func() *codeTable
	codes func() map[rune]string
}

// A form gives, for each byte of a character, the ranges it may lie in, as pairs of first and last.
type form []string

// codeTable has an entry for each code, by its slot.
type codeTable struct {
	entries []entry
	// keepsASCII is true if every byte below 0x80 stands for itself.
	keepsASCII bool
}

type entry struct {
	char     rune
	fidelity Fidelity
}

// The server has two ways to read a code that stands for no character.
var unmapped, unknown = entry{'?', Replaced}, entry{utf8.RuneError, Replaced}

// A code of up to two bytes is its own slot. Longer ones follow: EUC-JP's by their last two bytes, and
// GB18030's in order. Those of GB18030 beyond U+FFFF need no table, since they run in Unicode's order.
const (
	longSlots          = 0x10000
	tableSlots         = 0x20000
	supplementarySlots = longSlots + 189000
)

func legacy(name string, standard encoding.Encoding, forms ...form) *Charset {
	text := &legacyText{name: name, standard: standard, forms: forms}
	text.table = sync.OnceValue(text.buildTable)
	text.codes = sync.OnceValue(text.buildCodes)
	longest := 1
	for _, form := range forms {
		longest = max(longest, len(form))
	}
	return &Charset{MaxBytes: longest, Supplementary: longest == 4, space: " ", converter: text}
}

func (l *legacyText) decode(dst, text []byte) ([]byte, Fidelity) {
	table, fidelity := l.table(), Exact
	for len(text) > 0 {
		if table.keepsASCII && text[0] < utf8.RuneSelf {
			n := asciiLength(text)
			dst, text = append(dst, text[:n]...), text[n:]
			continue
		}
		n := l.codeLength(text)
		found := table.at(slot(text[:n]))
		dst, text, fidelity = utf8.AppendRune(dst, found.char), text[n:], max(fidelity, found.fidelity)
	}
	return dst, fidelity
}

func (l *legacyText) encode(dst []byte, r rune) ([]byte, bool) {
	if r > 0xFFFF {
		n := supplementarySlots - longSlots + r - 0x10000
		return append(dst, 0x81+byte(n/12600), '0'+byte(n/1260%10), 0x81+byte(n/10%126), '0'+byte(n%10)), true
	}
	code, ok := l.codes()[r]
	return append(dst, code...), ok
}

func asciiLength(text []byte) (n int) {
	for n+8 <= len(text) && binary.LittleEndian.Uint64(text[n:])&0x8080808080808080 == 0 {
		n += 8
	}
	for n < len(text) && text[n] < utf8.RuneSelf {
		n++
	}
	return n
}

func (l *legacyText) codeLength(text []byte) int {
	for _, form := range l.forms {
		if form.starts(text) {
			return len(form)
		}
	}
	return 1
}

func (f form) starts(text []byte) bool {
	for i, ranges := range f {
		if i == len(text) || !within(ranges, text[i]) {
			return false
		}
	}
	return true
}

func within(ranges string, b byte) bool {
	for ; len(ranges) >= 2; ranges = ranges[2:] {
		if ranges[0] <= b && b <= ranges[1] {
			return true
		}
	}
	return false
}

func slot(code []byte) int {
	switch len(code) {
	case 1:
		return int(code[0])
	case 2:
		return int(binary.BigEndian.Uint16(code))
	case 3:
		return longSlots + int(binary.BigEndian.Uint16(code[1:]))
	}
	return longSlots + int(code[0]-0x81)*12600 + int(code[1]-'0')*1260 + int(code[2]-0x81)*10 + int(code[3]-'0')
}

func (t *codeTable) at(slot int) entry {
	if slot < len(t.entries) {
		return t.entries[slot]
	}
	if r := rune(slot - supplementarySlots + 0x10000); slot >= supplementarySlots && r <= unicode.MaxRune {
		return entry{char: r}
	}
	return unmapped
}

// tableCodes yields each code that has a slot in the table, in the order of the slots.
func (l *legacyText) tableCodes() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, form := range append([]form{{"\x00\xFF"}}, l.forms...) {
			more := true
			form.each(make([]byte, 0, 4), func(code []byte) bool {
				if slot(code) >= tableSlots {
					return false
				}
				more = yield(code)
				return more
			})
			if !more {
				return
			}
		}
	}
}

// each visits the codes of the form that start with prefix, until visit returns false.
func (f form) each(prefix []byte, visit func(code []byte) bool) bool {
	if len(prefix) == len(f) {
		return visit(prefix)
	}
	for b := range 256 {
		if within(f[len(prefix)], byte(b)) && !f.each(append(prefix, byte(b)), visit) {
			return false
		}
	}
	return true
}

// standardEntries gives the table before it is patched.
func (l *legacyText) standardEntries() []entry {
	var entries []entry
	decoder := l.standard.NewDecoder()
	for code := range l.tableCodes() {
		for len(entries) <= slot(code) {
			entries = append(entries, unmapped)
		}
		text, err := decoder.Bytes(code)
		if r, size := utf8.DecodeRune(text); err == nil && size == len(text) && r != utf8.RuneError {
			entries[slot(code)] = entry{char: r}
		}
	}
	return entries
}

func (l *legacyText) buildTable() *codeTable {
	table := &codeTable{entries: l.standardEntries(), keepsASCII: true}
	applyPatch(l.name, table.entries)
	for b, found := range table.entries[:utf8.RuneSelf] {
		table.keepsASCII = table.keepsASCII && found == entry{char: rune(b)}
	}
	return table
}

func (l *legacyText) buildCodes() map[rune]string {
	table, codes := l.table(), map[rune]string{}
	for code := range l.tableCodes() {
		if found := table.at(slot(code)); found.fidelity == Exact {
			codes[found.char] = string(code)
		}
	}
	return codes
}
