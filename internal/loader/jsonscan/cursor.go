// Package jsonscan checks JSON and cuts it into values, in one pass and without allocating.
package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// MaxDepth is how deeply values may be nested. PostgreSQL's default stack holds that many levels.
const MaxDepth = 2000

// Cursor walks through JSON text. After a fault it yields nothing more, and Done reports false.
//
//	for more := c.Open('{'); more; more = c.Next('}') {
//		name, value := c.Name(), c.Value()
//	}
type Cursor struct {
	data   []byte
	at     int
	failed bool
}

// New starts at the beginning of data.
func New(data []byte) Cursor { return Cursor{data: data} }

// Valid reports whether data is one JSON value. It does not check that the text is UTF-8.
func Valid(data []byte) bool {
	end := skipValue(data, skipSpace(data, 0), 0)
	return end >= 0 && skipSpace(data, end) == len(data)
}

// Offset gives the number of bytes that have been passed.
func (c *Cursor) Offset() int { return c.at }

// Done reports whether all the text has been passed without a fault.
func (c *Cursor) Done() bool { return !c.failed && skipSpace(c.data, c.at) == len(c.data) }

// Peek gives the first byte of what comes next, or 0.
func (c *Cursor) Peek() byte {
	if c.at = skipSpace(c.data, c.at); c.failed || c.at == len(c.data) {
		return 0
	}
	return c.data[c.at]
}

func (c *Cursor) take(want byte) bool {
	if c.Peek() != want {
		return false
	}
	c.at++
	return true
}

// Open enters an object or an array, and reports whether it holds anything.
func (c *Cursor) Open(bracket byte) bool {
	c.failed = !c.take(bracket)
	return !c.failed && !c.take(closing(bracket))
}

// Next passes a comma and reports true, or leaves the object or array.
func (c *Cursor) Next(bracket byte) bool {
	if c.take(',') {
		return true
	}
	c.failed = !c.take(bracket)
	return false
}

// Expect passes the given bytes if they come next. It is the quick way past a name that was foreseen.
func (c *Cursor) Expect(text string) bool {
	c.at = skipSpace(c.data, c.at)
	if c.failed || !hasPrefix(c.data, c.at, text) {
		return false
	}
	c.at += len(text)
	return true
}

// Name passes a member's name and its colon, and gives the name in its quotes.
func (c *Cursor) Name() []byte {
	c.failed = c.Peek() != '"'
	name := c.Value()
	if c.failed = !c.take(':'); c.failed {
		return nil
	}
	return name
}

// Value passes any value and gives its text. It also takes the NaN and Infinity that Python writes.
func (c *Cursor) Value() []byte {
	if c.Peek() == 0 {
		c.failed = true
		return nil
	}
	start := c.at
	if end := skipValue(c.data, start, 0); end >= 0 {
		c.at = end
	} else if !c.Expect("NaN") && !c.Expect("Infinity") && !c.Expect("-Infinity") {
		c.failed = true
		return nil
	}
	return c.data[start:c.at]
}

func closing(bracket byte) byte { return bracket + ('}' - '{') }

func hasPrefix(data []byte, at int, text string) bool {
	return len(data)-at >= len(text) && string(data[at:at+len(text)]) == text
}

func skipSpace(data []byte, at int) int {
	for at < len(data) && data[at] <= ' ' && (data[at] == ' ' || data[at] == '\t' || data[at] == '\r' || data[at] == '\n') {
		at++
	}
	return at
}

// skipValue gives the end of the value that starts at an offset, or -1. So do the functions below it.
func skipValue(data []byte, at, depth int) int {
	if at >= len(data) {
		return -1
	}
	switch data[at] {
	case '"':
		return skipString(data, at)
	case '{', '[':
		return skipContainer(data, at, depth+1)
	case 't':
		return skipWord(data, at, "true")
	case 'f':
		return skipWord(data, at, "false")
	case 'n':
		return skipWord(data, at, "null")
	}
	return skipNumber(data, at)
}

func skipWord(data []byte, at int, word string) int {
	if !hasPrefix(data, at, word) {
		return -1
	}
	return at + len(word)
}

func skipContainer(data []byte, at, depth int) int {
	if depth > MaxDepth {
		return -1
	}
	end := closing(data[at])
	if at = skipSpace(data, at+1); at < len(data) && data[at] == end {
		return at + 1
	}
	for {
		if end == '}' {
			if at = skipName(data, at); at < 0 {
				return -1
			}
		}
		if at = skipValue(data, at, depth); at < 0 {
			return -1
		}
		switch at = skipSpace(data, at); {
		case at == len(data) || data[at] != ',' && data[at] != end:
			return -1
		case data[at] == end:
			return at + 1
		}
		at = skipSpace(data, at+1)
	}
}

func skipName(data []byte, at int) int {
	if !hasPrefix(data, at, `"`) {
		return -1
	}
	if at = skipString(data, at); at < 0 {
		return -1
	}
	if at = skipSpace(data, at); !hasPrefix(data, at, ":") {
		return -1
	}
	return skipSpace(data, at+1)
}

func skipString(data []byte, at int) int {
	for at++; ; {
		switch at = skipPlain(data, at); {
		case at == len(data) || data[at] < ' ':
			return -1
		case data[at] == '"':
			return at + 1
		case at+1 < len(data) && escaped[data[at+1]] != 0:
			at += 2
		case codeUnit(data[at:]) >= 0:
			at += escapeLength
		default:
			return -1
		}
	}
}

// skipPlain gives the offset of the next quote, backslash or control character, looking at eight bytes at once.
func skipPlain(data []byte, at int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at:])
		// A subtraction borrows only in a byte that matches, so the lowest mark is a true one.
		marks := ((word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) &^ word & highBits
		if marks != 0 {
			return at + bits.TrailingZeros64(marks)/8
		}
	}
	for at < len(data) && data[at] >= ' ' && data[at] != '"' && data[at] != '\\' {
		at++
	}
	return at
}

func skipNumber(data []byte, at int) int {
	if data[at] == '-' {
		at++
	}
	if hasPrefix(data, at, "0") {
		at++
	} else if at = skipDigits(data, at); at < 0 {
		return -1
	}
	if hasPrefix(data, at, ".") {
		if at = skipDigits(data, at+1); at < 0 {
			return -1
		}
	}
	if at == len(data) || data[at] != 'e' && data[at] != 'E' {
		return at
	}
	if at++; hasPrefix(data, at, "+") || hasPrefix(data, at, "-") {
		at++
	}
	return skipDigits(data, at)
}

func skipDigits(data []byte, start int) int {
	at := start
	for at < len(data) && data[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return -1
	}
	return at
}
