package ddl

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"tap-mysql/internal/table"
)

// Constant is the value that a new column has in every old row.
type Constant struct {
	IsNull bool
	// Text is the value as the statement wrote it: a plain number, a time, a label, text, or an empty JSON document.
	Text string
}

// literal is a DEFAULT that is written out.
type literal struct {
	text string
	// isBits is true for a bit, which is a number to a numeric column and a byte to any other.
	isQuoted, isBits bool
}

// readLiteral gives nil for anything but one plain number, string or empty document.
func readLiteral(tokens []token) *literal {
	if last := len(tokens) - 1; last > 1 && tokens[0].is("(") && tokens[last].is(")") {
		tokens = tokens[1:last]
	}
	if len(tokens) == 2 && tokens[0].is("_UTF8MB4") {
		tokens = tokens[1:]
	}
	if len(tokens) == 1 && tokens[0].kind == stringToken {
		return &literal{text: tokens[0].value(), isQuoted: true}
	}
	var written strings.Builder
	for _, t := range tokens {
		if t.quote != 0 {
			written.WriteString("'" + t.value() + "'")
		} else {
			written.WriteString(strings.ToUpper(t.value()))
		}
	}
	synonyms := map[string]literal{
		"FALSE": {text: "0"}, "TRUE": {text: "1"}, "B'0'": {text: "0", isBits: true}, "B'1'": {text: "1", isBits: true},
		"JSON_OBJECT()": {text: "{}", isQuoted: true}, "JSON_ARRAY()": {text: "[]", isQuoted: true},
	}
	if same, ok := synonyms[written.String()]; ok {
		return &same
	} else if plainNumber.MatchString(written.String()) {
		return &literal{text: written.String()}
	}
	return nil
}

var (
	plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	plainTime   = regexp.MustCompile(`^\d\d:[0-5]\d:[0-5]\d$`)
)

// constant gives what the statement put into the old rows of a new column, or nil unless that is sure.
func (d *draft) constant(s *slot) *Constant {
	switch {
	case s.edit == nil || s.Generated || s.AutoIncrement:
		return nil
	case slices.ContainsFunc(d.newDefaults, func(n newDefault) bool { return table.SameName(n.column, s.Name) }):
		return nil
	case !s.edit.fills && s.Nullable:
		return &Constant{IsNull: true}
	case !s.edit.fills:
		return implicitDefault(&s.Column)
	case s.edit.literal != nil && storesAsWritten(&s.Column, s.edit.literal):
		return &Constant{Text: s.edit.literal.text}
	}
	return nil
}

// implicitDefault serves a NOT NULL column with no DEFAULT. Dates get the zero date, which no record can hold.
func implicitDefault(column *table.Column) *Constant {
	switch {
	case isNumber(column), column.Type == "bit":
		return &Constant{Text: "0"}
	case column.IsText(), column.Type == "set", isBytes(column) && column.Type != "binary":
		return &Constant{}
	case column.Type == "enum":
		return &Constant{Text: column.Labels[0]}
	}
	return nil
}

func isNumber(column *table.Column) bool {
	return column.IsInteger() || column.Type == "decimal" || (column.Type == "float" || column.Type == "double") && column.Length == 0
}

// storesAsWritten reports whether the server neither rounds, pads nor moves the value. A TIMESTAMP depends on the session's zone.
func storesAsWritten(column *table.Column, l *literal) bool {
	_, fraction, _ := strings.Cut(l.text, ".")
	fitsScale := len(strings.TrimRight(fraction, "0")) <= column.Scale
	isTime := func(layout string) bool {
		moment, err := time.Parse(layout, l.text)
		return err == nil && moment.Year() > 0 && fitsScale
	}
	switch column.Type {
	case "float", "double":
		return isNumber(column) && plainNumber.MatchString(l.text)
	case "bit":
		return !l.isQuoted && fraction == ""
	case "enum", "set":
		return l.isQuoted && (slices.Contains(column.Labels, l.text) || column.Type == "set" && l.text == "")
	case "date":
		return isTime(time.DateOnly)
	case "datetime":
		return isTime(time.DateTime)
	case "time":
		return plainTime.MatchString(l.text)
	case "json":
		return l.text == "{}" || l.text == "[]"
	}
	if column.IsText() {
		return (l.isQuoted || !l.isBits && fraction == "" && l.text != "-0") && !strings.HasSuffix(l.text, " ")
	}
	return isNumber(column) && plainNumber.MatchString(l.text) && fitsScale || isBytes(column) && column.Type != "binary" && l.text == ""
}

// keepsMeaning reports whether each old value is the same number, time or digits in the new type, although records write
// it in another way.
func keepsMeaning(old, now *table.Column) bool {
	wholeDigits := map[string]int{"tinyint": 3, "smallint": 5, "mediumint": 8, "int": 10, "bigint": 20, "decimal": old.Length - old.Scale}[old.Type]
	switch {
	case old.Type == "date":
		return now.Type == "datetime"
	case old.Type != "decimal" && (!old.IsInteger() || old.Length == 1), now.Unsigned && !old.Unsigned:
		return false
	case now.Type == "decimal":
		return now.Scale >= old.Scale && now.Length-now.Scale >= wholeDigits
	default:
		return old.IsInteger() && old.Zerofill == 0 && now.IsText() && capacity(now) > int64(wholeDigits)
	}
}
