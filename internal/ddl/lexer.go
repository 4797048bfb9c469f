package ddl

import (
	"bytes"
	"strings"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	wordToken             // a keyword, a bare identifier or digits
	nameToken             // an identifier that cannot be a keyword: quoted, or next to a dot
	stringToken           // a quoted string
	symbolToken           // any other single byte
)

// token is a piece of the statement's text.
type token struct {
	kind tokenKind
	// quote is the byte that enclosed text, or 0.
	quote byte
	// escapes is true if a backslash in text begins an escape.
	escapes bool
	text    []byte
}

// is reports whether the token is one of the keywords or symbols, which are given in upper case.
func (t token) is(choices ...string) bool {
	if t.kind != wordToken && t.kind != symbolToken {
		return false
	}
	for _, choice := range choices {
		if len(choice) == len(t.text) && strings.EqualFold(choice, string(t.text)) {
			return true
		}
	}
	return false
}

func (t token) isIdentifier() bool { return t.kind == wordToken || t.kind == nameToken }

// value gives the text with its quoting undone.
func (t token) value() string {
	if t.quote == 0 {
		return string(t.text)
	}
	var out strings.Builder
	for i := 0; i < len(t.text); i++ {
		switch b := t.text[i]; {
		case b == '\\' && t.escapes && i+1 < len(t.text):
			i++
			out.WriteString(unescape(t.text[i]))
		case b == t.quote:
			i++
			out.WriteByte(b)
		default:
			out.WriteByte(b)
		}
	}
	return out.String()
}

func unescape(b byte) string {
	if at := strings.IndexByte("0bnrtZ", b); at >= 0 {
		return "\x00\b\n\r\t\x1a"[at : at+1]
	}
	if b == '%' || b == '_' {
		return string([]byte{'\\', b})
	}
	return string([]byte{b})
}

// lexer splits a statement as the server that ran it did. Vitess's own knows neither sql_mode nor
// MariaDB's versioned comments.
type lexer struct {
	text    []byte
	at      int
	context *Context
	// inCode is true inside a versioned comment that the server executed.
	inCode bool
}

func (l *lexer) next() token {
	l.skipBlanks()
	if l.at >= len(l.text) {
		return token{}
	}
	switch b := l.text[l.at]; {
	case b == '`', b == '"' && l.context.hasMode(modeANSIQuotes):
		return l.quoted(nameToken, false)
	case b == '\'', b == '"':
		return l.quoted(stringToken, !l.context.hasMode(modeNoBackslashEscapes))
	case isWordByte(b):
		return l.word()
	default:
		l.at++
		return token{kind: symbolToken, text: l.text[l.at-1 : l.at]}
	}
}

func (l *lexer) word() token {
	start := l.at
	for l.at < len(l.text) && isWordByte(l.text[l.at]) {
		l.at++
	}
	word := token{kind: wordToken, text: l.text[start:l.at]}
	if start > 0 && l.text[start-1] == '.' || l.startsWith(".") {
		word.kind = nameToken
	}
	return word
}

func (l *lexer) quoted(kind tokenKind, escapes bool) token {
	quote, start := l.text[l.at], l.at+1
	for i := start; i < len(l.text); i++ {
		switch b := l.text[i]; {
		case b == '\\' && escapes, b == quote && i+1 < len(l.text) && l.text[i+1] == quote:
			i++
		case b == quote:
			l.at = i + 1
			return token{kind: kind, quote: quote, escapes: escapes, text: l.text[start:i]}
		}
	}
	// A quote that never closes becomes a symbol, which no rule accepts.
	l.at = len(l.text)
	return token{kind: symbolToken, text: l.text[start-1 : start]}
}

func (l *lexer) skipBlanks() {
	for l.at < len(l.text) {
		switch b := l.text[l.at]; {
		case b <= ' ':
			l.at++
		case b == '#', b == '-' && l.startsWith("--") && (l.at+2 == len(l.text) || l.text[l.at+2] <= ' '):
			l.skipPast("\n")
		case b == '/' && l.startsWith("/*"):
			l.enterComment()
		case l.inCode && l.startsWith("*/"):
			l.at += 2
			l.inCode = false
		default:
			return
		}
	}
}

// enterComment skips a comment, or only its opening if the server executed what is inside.
func (l *lexer) enterComment() {
	l.at += len("/*")
	forMariaDB := l.context.MariaDB && l.startsWith("M!")
	if !forMariaDB && !l.startsWith("!") {
		l.skipPast("*/")
		return
	}
	l.skipPast("!")
	version := l.commentVersion()
	// MariaDB leaves alone what is meant for MySQL 5.7 and later.
	foreign := l.context.MariaDB && !forMariaDB && version >= 50700 && version <= 99999
	if foreign || version > l.context.version() {
		l.skipPast("*/")
		return
	}
	l.inCode = true
}

// commentVersion takes the five or six digits of a versioned comment, and gives 0 if there are none.
func (l *lexer) commentVersion() int {
	version, digits := 0, 0
	for _, b := range l.text[l.at:min(l.at+6, len(l.text))] {
		if b < '0' || b > '9' {
			break
		}
		version, digits = version*10+int(b-'0'), digits+1
	}
	if digits < 5 {
		return 0
	}
	l.at += digits
	return version
}

func (l *lexer) startsWith(prefix string) bool {
	return bytes.HasPrefix(l.text[l.at:], []byte(prefix))
}

func (l *lexer) skipPast(end string) {
	_, rest, _ := bytes.Cut(l.text[l.at:], []byte(end))
	l.at = len(l.text) - len(rest)
}

func isWordByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '_' || b == '$' || b >= 0x80
}
