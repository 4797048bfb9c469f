package ddl

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// label is a member of an ENUM or SET as a statement writes it.
type label struct {
	text string
	// isBytes is true if text is not UTF-8, but is in whatever character set the column gets.
	isBytes bool
}

// readLabel reads a string, or bytes in hexadecimal or binary digits.
func readLabel(c *cursor) (read label, ok bool) {
	if c.peek(0).kind == stringToken {
		return label{text: c.take().value()}, c.done()
	}
	digits := c.take().value()
	if c.peek(0).kind == stringToken {
		digits = "0" + strings.ToLower(digits) + c.take().value()
	}
	if bits, isBinary := strings.CutPrefix(digits, "0b"); isBinary {
		number, ok := new(big.Int).SetString("0"+bits, 2)
		if !ok {
			return label{}, false
		}
		return label{string(number.FillBytes(make([]byte, (len(bits)+7)/8))), true}, c.done()
	}
	digits, isHex := strings.CutPrefix(digits, "0x")
	raw, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
	return label{string(raw), true}, isHex && err == nil && c.done()
}

// storedLabels gives labels as information_schema shows them: without trailing spaces, and with a question
// mark for a character that utf8mb3 lacks.
func (d *declaration) storedLabels(c *Context, charset string) (stored []string, err error) {
	for _, label := range d.labels {
		text, ok := label.decode(c, charset)
		if !ok {
			return nil, fmt.Errorf("a label of column %s is not valid in its character set", d.column.Name)
		}
		if charset != binaryCharset {
			text = strings.Map(func(r rune) rune {
				if isSupplementary(r) {
					return '?'
				}
				return r
			}, strings.TrimRight(text, " "))
		}
		stored = append(stored, text)
	}
	return stored, nil
}

func (l label) decode(c *Context, charset string) (text string, ok bool) {
	if !l.isBytes {
		return l.text, true
	}
	if !strings.HasPrefix(charset, "utf8") || utf8.ValidString(l.text) {
		// The server fills up the first character of a wide character set with zeros.
		unit := max(map[string]int{"ucs2": 2, "utf16": 2, "utf16le": 2, "utf32": 4}[charset], 1)
		decoded, err := value.Decode(charset, []byte(strings.Repeat("\x00", (unit-len(l.text)%unit)%unit)+l.text))
		return string(decoded), err == nil
	}
	// Servers take bytes that are not UTF-8. MariaDB shows a question mark for each, and MySQL stops at the first.
	text = string([]rune(l.text))
	if c.MariaDB {
		return strings.ReplaceAll(text, string(utf8.RuneError), "?"), true
	}
	text, _, _ = strings.Cut(text, string(utf8.RuneError))
	return text, true
}

// hidesLabels reports whether the declaration has labels that a table.Column may not show as they are.
func (d *declaration) hidesLabels(charset string) bool {
	return slices.ContainsFunc(d.labels, func(l label) bool {
		return strings.ContainsFunc(l.text, isSupplementary) || strings.HasPrefix(charset, "utf8") && !utf8.ValidString(l.text)
	})
}

func isSupplementary(r rune) bool { return r > 0xFFFF }

func appendsLabels(old, now *table.Column) bool {
	return len(old.Labels) <= len(now.Labels) && slices.Equal(old.Labels, now.Labels[:len(old.Labels)])
}

// keepsLabels relies on the server carrying values over by label. A SET also lists its members in the labels' order.
func keepsLabels(old, now *table.Column) bool {
	previous := -1
	for _, label := range old.Labels {
		at := slices.Index(now.Labels, label)
		if at < 0 || now.Type == "set" && at < previous {
			return false
		}
		previous = at
	}
	return true
}

// mayConfuseLabels reports whether a value may become another label that the collation takes for equal. Only strict
// mode refuses such a pair.
func mayConfuseLabels(old, now *table.Column) bool {
	if !old.HasLabels() || !now.HasLabels() || old.Collation == now.Collation && appendsLabels(old, now) {
		return false
	}
	seen := map[string]bool{}
	for _, label := range now.Labels {
		// Collations differ too much in what else they equate.
		isPlain := !strings.ContainsFunc(label, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) })
		if !isPlain || seen[strings.ToLower(label)] {
			return true
		}
		seen[strings.ToLower(label)] = true
	}
	return false
}

// labelsSurvive reports whether the labels' bytes mean the same in another character set. CONVERT TO does not
// convert labels: on every server it keeps their bytes.
func labelsSurvive(column *table.Column, charset string) bool {
	if sameBytes(charset, column.Charset) {
		return true
	}
	// A question mark may stand for a character that information_schema could not show.
	all := strings.Join(column.Labels, "")
	return isASCII([]byte(all)) && !strings.Contains(all, "?") && extendsASCII(column.Charset) && extendsASCII(charset)
}
