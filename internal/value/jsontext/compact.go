package jsontext

import "strings"

// MaxDepth bounds the nesting of a document. MySQL allows 100 levels and MariaDB 32.
const MaxDepth = 200

// AppendCompact appends a JSON document without its white space, leaving numbers, escapes and the order of
// keys as they are. A bare control character in a string is escaped, since MySQL prints some. What is not
// UTF-8 becomes U+FFFD and makes intact false. If text is not JSON, valid is false and nothing is appended.
func AppendCompact(dst, text []byte) (out []byte, valid, intact bool) {
	c := compactor{text: text}
	out, valid = c.value(dst, 0)
	if c.peek(); !valid || c.at < len(text) {
		return dst, false, false
	}
	return out, true, !c.replaced
}

type compactor struct {
	text     []byte
	at       int
	replaced bool
}

// peek skips white space and gives the next byte, or 0 at the end.
func (c *compactor) peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (c *compactor) value(dst []byte, depth int) ([]byte, bool) {
	switch c.peek() {
	case '"':
		return c.quoted(dst)
	case '{':
		return c.container(append(dst, '{'), '}', depth)
	case '[':
		return c.container(append(dst, '['), ']', depth)
	case 't':
		return c.word(dst, "true")
	case 'f':
		return c.word(dst, "false")
	case 'n':
		return c.word(dst, "null")
	}
	return c.number(dst)
}

func (c *compactor) container(dst []byte, closer byte, depth int) ([]byte, bool) {
	c.at++
	if c.peek() == closer {
		c.at++
		return append(dst, closer), true
	}
	for ok := depth < MaxDepth; ok; {
		if closer == '}' {
			if dst, ok = c.key(dst); !ok {
				break
			}
		}
		if dst, ok = c.value(dst, depth+1); !ok {
			break
		}
		next := c.peek()
		c.at++
		if dst = append(dst, next); next != ',' {
			return dst, next == closer
		}
	}
	return dst, false
}

func (c *compactor) key(dst []byte) ([]byte, bool) {
	if c.peek() != '"' {
		return dst, false
	}
	dst, ok := c.quoted(dst)
	if !ok || c.peek() != ':' {
		return dst, false
	}
	c.at++
	return append(dst, ':'), true
}

func (c *compactor) quoted(dst []byte) ([]byte, bool) {
	from := c.at
	for c.at++; ; {
		c.at += plainLength(c.text[c.at:])
		rest := c.text[c.at:]
		switch {
		case len(rest) == 0:
			return dst, false
		case rest[0] == '"':
			c.at++
			return append(dst, c.text[from:c.at]...), true
		case rest[0] == '\\':
			n := escapeLength(rest)
			if n == 0 {
				return dst, false
			}
			c.at += n
		default:
			out, n, intact := appendSpecial(append(dst, c.text[from:c.at]...), rest)
			c.at += n
			dst, from, c.replaced = out, c.at, c.replaced || !intact
		}
	}
}

// escapeLength measures the escape that starts text, or gives 0 if JSON has no such escape.
func escapeLength(text []byte) int {
	if len(text) >= 2 && strings.IndexByte(`"\/bfnrt`, text[1]) >= 0 {
		return 2
	}
	if len(text) < 6 || text[1] != 'u' {
		return 0
	}
	for _, b := range text[2:6] {
		if b-'0' > 9 && (b|0x20)-'a' > 5 {
			return 0
		}
	}
	return 6
}

func (c *compactor) word(dst []byte, word string) ([]byte, bool) {
	end := c.at + len(word)
	if end > len(c.text) || string(c.text[c.at:end]) != word {
		return dst, false
	}
	c.at = end
	return append(dst, word...), true
}

func (c *compactor) number(dst []byte) ([]byte, bool) {
	from := c.at
	c.skip('-')
	ok := c.skip('0') || c.skipDigits()
	if ok && c.skip('.') {
		ok = c.skipDigits()
	}
	if ok && (c.skip('e') || c.skip('E')) {
		_ = c.skip('+') || c.skip('-')
		ok = c.skipDigits()
	}
	return append(dst, c.text[from:c.at]...), ok
}

func (c *compactor) skip(b byte) bool {
	found := c.at < len(c.text) && c.text[c.at] == b
	if found {
		c.at++
	}
	return found
}

func (c *compactor) skipDigits() bool {
	from := c.at
	for c.at < len(c.text) && c.text[c.at]-'0' <= 9 {
		c.at++
	}
	return c.at > from
}
