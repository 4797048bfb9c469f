package ddl

import "strings"

// cursor walks over tokens. It asks its lexer for no more than it needs, so that the start of a huge
// statement is cheap to read.
type cursor struct {
	ahead []token
	// lexer is nil when ahead holds all that is left.
	lexer *lexer
}

// peek gives the token n places ahead.
func (c *cursor) peek(n int) token {
	for len(c.ahead) <= n {
		if c.lexer == nil {
			return token{}
		}
		if next := c.lexer.next(); next.kind == endToken || next.is(";") {
			c.lexer = nil
		} else {
			c.ahead = append(c.ahead, next)
		}
	}
	return c.ahead[n]
}

func (c *cursor) done() bool { return c.peek(0).kind == endToken }

// rest gives a cursor over all that is left, and takes nothing.
func (c *cursor) rest() *cursor {
	for c.lexer != nil {
		c.peek(len(c.ahead))
	}
	return &cursor{ahead: c.ahead}
}

func (c *cursor) take() token {
	next := c.peek(0)
	if next.kind != endToken {
		c.ahead = c.ahead[1:]
	}
	return next
}

// match gives the number of tokens in the first of the phrases that comes next, or 0. A phrase is
// keywords and symbols with spaces between them.
func (c *cursor) match(phrases ...string) int {
	for _, phrase := range phrases {
		for n := 0; ; n++ {
			word, rest, more := strings.Cut(phrase, " ")
			if !c.peek(n).is(word) {
				break
			}
			if !more {
				return n + 1
			}
			phrase = rest
		}
	}
	return 0
}

// sees reports whether one of the phrases comes next.
func (c *cursor) sees(phrases ...string) bool { return c.match(phrases...) > 0 }

// accept takes the first of the phrases that comes next, and reports whether there was one.
func (c *cursor) accept(phrases ...string) bool {
	n := c.match(phrases...)
	c.ahead = c.ahead[n:]
	return n > 0
}

// skipAll takes any number of the phrases, in any order.
func (c *cursor) skipAll(phrases ...string) {
	for c.sees(phrases...) {
		c.accept(phrases...)
	}
}

// walk takes one token, or a whole group in parentheses, and shows each token to visit.
func (c *cursor) walk(visit func(token)) {
	for depth := 0; !c.done(); {
		next := c.take()
		visit(next)
		if next.is("(") {
			depth++
		} else if next.is(")") {
			depth--
		}
		if depth <= 0 {
			return
		}
	}
}

// skip takes one token, or a whole group in parentheses.
func (c *cursor) skip() { c.walk(func(token) {}) }

// skipTo stops before the first of the phrases that stands outside parentheses, and reports whether it met one.
func (c *cursor) skipTo(phrases ...string) bool {
	for !c.done() && !c.sees(phrases...) {
		c.skip()
	}
	return !c.done()
}

// takeTo is skipTo, but gives a cursor over what it passed.
func (c *cursor) takeTo(phrases ...string) *cursor {
	var passed cursor
	for !c.done() && !c.sees(phrases...) {
		c.walk(func(t token) { passed.ahead = append(passed.ahead, t) })
	}
	return &passed
}

// group takes a group in parentheses and gives a cursor over its inside, which is empty if no group comes next.
func (c *cursor) group() *cursor {
	if !c.accept("(") {
		return &cursor{}
	}
	inside := c.takeTo(")")
	c.take()
	return inside
}

// list takes all that is left and splits it at the commas outside parentheses.
func (c *cursor) list() []*cursor {
	var items []*cursor
	for !c.done() {
		items = append(items, c.takeTo(","))
		c.take()
	}
	return items
}

// identifier takes an identifier, or gives "" if none comes next.
func (c *cursor) identifier() string {
	if !c.peek(0).isIdentifier() {
		return ""
	}
	return c.take().value()
}

// path takes identifiers joined by dots. A final ".*" is dropped.
func (c *cursor) path() []string {
	var parts []string
	c.accept(".")
	for c.peek(0).isIdentifier() {
		parts = append(parts, c.identifier())
		if c.accept(". *") || !c.accept(".") {
			break
		}
	}
	return parts
}

// columnName takes a column's name, which old servers let a table's name precede.
func (c *cursor) columnName() string {
	parts := c.path()
	if len(parts) == 0 {
		return ""
	}
	return parts[len(parts)-1]
}
