package ddl

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tap-mysql/internal/table"
)

// functionSynonyms spells the functions that some server prints under another name.
var functionSynonyms = map[string]string{
	"ucase": "upper", "lcase": "lower", "substring": "substr", "mid": "substr", "octet_length": "length",
	"character_length": "char_length", "day": "dayofmonth", "ceil": "ceiling", "power": "pow", "sha1": "sha",
}

// digest sums up an expression so that it comes out the same as a person wrote it and as the server prints it.
// Two spellings that it fails to unite only cost a recopy.
func digest(expression []token, also ...string) string {
	text := regroup(strings.Join(respell(&cursor{ahead: expression}), " "))
	sum := sha256.Sum256([]byte(strings.Join(append(also, text), "\x00")))
	return hex.EncodeToString(sum[:8])
}

// respell writes tokens in one way, which Vitess can read.
func respell(c *cursor) (words []string) {
	for !c.done() {
		ahead := c.peek(1)
		if n := c.match("< = >", "< =", "> =", "< >", "! =", "< <", "> >", "& &", "| |"); n > 0 {
			words = append(words, takeJoined(c, n))
			continue
		}
		switch t := c.take(); {
		case isIntroducer(t) && ahead.kind == stringToken:
		case t.kind == stringToken:
			words = append(words, "'"+hex.EncodeToString([]byte(t.value()))+"'")
		case t.kind == nameToken && t.quote == 0 && ahead.is("."): // The lexer parts a number at its point.
			words = append(words, t.value()+takeJoined(c, 2))
		case t.kind == wordToken && ahead.is("("):
			words = append(words, respellCall(strings.ToLower(t.value()), c))
		case t.isIdentifier() && c.accept("- > >"):
			words = append(words, "json_unquote(json_extract("+respellName(t)+", "+respellPath(c)+"))")
		case t.isIdentifier() && c.accept("- >"):
			words = append(words, "json_extract("+respellName(t)+", "+respellPath(c)+")")
		default:
			words = append(words, respellName(t))
		}
	}
	return words
}

func takeJoined(c *cursor, n int) (text string) {
	for range n {
		text += c.take().value()
	}
	return text
}

func respellName(t token) string {
	name := strings.ToLower(t.value())
	if t.quote != 0 || !isASCII(t.text) {
		return table.Quote(name)
	}
	return name
}

func respellPath(c *cursor) string {
	return strings.Join(respell(&cursor{ahead: []token{c.take()}}), "")
}

// respellCall takes a function's arguments. Servers print some functions as operators, and the reverse.
func respellCall(name string, c *cursor) string {
	var arguments []string
	for _, argument := range c.group().list() {
		arguments = append(arguments, strings.Join(respell(argument), " "))
	}
	switch all := strings.Join(arguments, ", "); {
	case name == "date":
		return "cast((" + all + ") as date)"
	case name == "isnull":
		return "((" + all + ") is null)"
	case name == "mod" && len(arguments) == 2:
		return "((" + arguments[0] + ") % (" + arguments[1] + "))"
	case name == "date_add" && len(arguments) == 2:
		return "((" + arguments[0] + ") + " + arguments[1] + ")"
	case name == "date_sub" && len(arguments) == 2:
		return "((" + arguments[0] + ") - " + arguments[1] + ")"
	default:
		return cmp.Or(functionSynonyms[name], name) + "(" + all + ")"
	}
}

// isIntroducer reports whether a token names the character set of a string, in a way that does not change its text.
func isIntroducer(t token) bool { return t.is("_UTF8", "_UTF8MB3", "_UTF8MB4", "_LATIN1", "_ASCII") }

// regroup leaves only the parentheses that matter. What Vitess cannot read stays as it is.
func regroup(expression string) (regrouped string) {
	defer func() {
		if recover() != nil {
			regrouped = expression
		}
	}()
	parsed, err := new(sqlparser.Parser).ParseExpr(expression)
	if err != nil {
		return expression
	}
	return sqlparser.String(parsed)
}
