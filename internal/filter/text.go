package filter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// collation is what is known here of a collation. Beyond that, the server is asked.
type collation struct {
	// known is true when distinct printable ASCII characters differ, but for case, and none is ignored.
	known     bool
	foldsCase bool
	// byCode is true when printable ASCII sorts by its code, after folding to upper case.
	byCode bool
	// allOfUnicode is true when all this holds beyond ASCII too.
	allOfUnicode bool
	padded       bool
}

func collationOf(column *table.Column) collation {
	c := collation{padded: !strings.Contains(column.Collation, "_nopad") && !strings.Contains(column.Collation, "_0900_")}
	if !slices.Contains([]string{"utf8mb4", "utf8mb3", "ascii", "latin1"}, column.Charset) {
		return c
	}
	_, rules, _ := strings.Cut(strings.Replace(column.Collation, "_nopad", "", 1), "_")
	switch rules {
	case "bin", "0900_bin":
		c.known, c.byCode, c.allOfUnicode = true, true, column.Charset != "latin1"
	case "general_ci":
		c.known, c.foldsCase, c.byCode = true, true, column.Charset != "latin1"
	case "swedish_ci", "unicode_ci", "unicode_520_ci", "0900_ai_ci", "0900_as_ci", "uca1400_ai_ci", "uca1400_as_ci":
		// The Unicode charsets' Swedish is a tailoring, and no tailoring is modelled.
		c.known, c.foldsCase = rules != "swedish_ci" || column.Charset == "latin1", true
	case "general_cs", "0900_as_cs", "uca1400_as_cs":
		c.known = true
	}
	return c
}

// hexPrefix starts the token of a byte string, and of text that is given as its stored bytes.
var hexPrefix = []byte("0x")

func (c collation) compare(a, b []byte) order {
	if bytes.HasPrefix(a, hexPrefix) || bytes.HasPrefix(b, hexPrefix) {
		return anyOrder
	}
	if c.padded {
		a, b = bytes.TrimRight(a, " "), bytes.TrimRight(b, " ")
	}
	if bytes.Equal(a, b) {
		return equal
	}
	if !c.understands(a) || !c.understands(b) {
		return anyOrder
	}
	result := orderOf(bytes.Compare(a, b))
	if c.foldsCase {
		result = compareFolded(a, b)
	}
	if result != equal && !c.byCode {
		return unequal
	}
	return result
}

func (c collation) understands(text []byte) bool {
	return c.known && !slices.ContainsFunc(text, func(b byte) bool { return b < ' ' || b > '~' && !c.allOfUnicode })
}

// compareFolded compares ASCII as if in upper case. It serves hex too, which orders as the bytes it spells.
func compareFolded(a, b []byte) order {
	return orderOf(slices.CompareFunc(a, b, func(x, y byte) int { return cmp.Compare(upper(x), upper(y)) }))
}

func upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}

func texts(column *table.Column) domain {
	if column.Type == "char" && strings.Contains(column.Collation, "_nopad") {
		// MariaDB pads a CHAR in its index whatever the collation says, so a scan finds other rows.
		return domain{}
	}
	rules := collationOf(column)
	return domain{
		family:  "text " + column.Collation,
		compare: rules.compare,
		literal: func(o operand) (string, string, error) {
			if column.Type == "char" && !rules.padded && strings.HasSuffix(o.text, " ") {
				return "", "", errors.New("a CHAR drops trailing spaces; leave them out")
			}
			return textLiteral(column, o)
		},
	}
}

func textLiteral(column *table.Column, o operand) (token, sql string, err error) {
	if o.kind != stringOperand || !utf8.ValidString(o.text) {
		return "", "", errors.New("the server would convert one side; write text in single quotes")
	}
	quoted, err := json.Marshal(o.text)
	if err != nil {
		return "", "", err
	}
	text := table.Column{Name: column.Name, Type: "text", Charset: column.Charset, Collation: column.Collation}
	if token, err = value.TokenOf(&text, quoted); err == nil {
		sql, err = value.Literal(&text, token)
	}
	if err != nil {
		return "", "", fmt.Errorf("its charset, %s, cannot hold that text; leave it out", column.Charset)
	}
	return token, sql, nil
}

// labels compares an ENUM by a label's number. Given text, a scan and an index may find different rows.
func labels(column *table.Column) domain {
	rules := collationOf(column)
	return domain{
		unordered: true,
		compare:   compareDecimals,
		literal: func(o operand) (string, string, error) {
			at := slices.IndexFunc(column.Labels, func(label string) bool {
				return label == o.text || rules.compare([]byte(label), []byte(o.text)) == equal
			})
			switch {
			case o.kind != stringOperand || at < 0:
				return "", "", fmt.Errorf("write one of its labels in single quotes: %.200s", strings.Join(column.Labels, ", "))
			case strings.Contains(o.text, "?"):
				return "", "", errors.New("the server shows ? for characters of a label that it cannot spell; name the other labels instead")
			}
			return strconv.Itoa(at + 1), strconv.Itoa(at + 1), nil
		},
	}
}

func byteStrings() domain {
	return domain{
		family: "bytes",
		literal: func(o operand) (string, string, error) {
			if o.kind == numberOperand {
				return "", "", errors.New("the server would convert one side; write X'0A1B' or text in single quotes")
			}
			return fmt.Sprintf("0x%X", o.text), fmt.Sprintf("_binary X'%X'", o.text), nil
		},
		compare: compareFolded,
	}
}

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

func uuids() domain {
	return domain{
		family:    "uuid",
		unordered: true,
		literal: func(o operand) (string, string, error) {
			if o.kind != stringOperand || !uuidPattern.MatchString(o.text) {
				return "", "", errors.New("write a whole UUID, with its hyphens, in single quotes")
			}
			return o.text, "'" + o.text + "'", nil
		},
		compare: compareFolded,
	}
}
