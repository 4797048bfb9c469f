package convert

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/value"
	"tap-mysql/internal/value/jsontext"
)

const uuidBytes, uuidLength = 16, 36

// asRule says what a type can be made from.
type asRule struct {
	// needs words the forms in from.
	needs string
	from  []form
	// distinct holds those of them in which different values stay different.
	distinct []form
	to       form
	convert  stage
}

var asRules = func() map[spec.As]asRule {
	binary, scalar := []form{bytesForm}, []form{wholeForm, fractionForm, booleanForm}
	all := []form{textForm, bytesForm, wholeForm, fractionForm, booleanForm, dateForm, instantForm, documentForm}
	parsed := append([]form{textForm, bytesForm}, scalar...)
	return map[spec.As]asRule{
		spec.AsText:        {"bytes", binary, binary, textForm, toText},
		spec.AsUUID:        {"16 bytes", binary, binary, textForm, toUUID},
		spec.AsUUIDSwapped: {"16 bytes", binary, binary, textForm, toSwappedUUID},
		spec.AsBase64:      {"bytes", binary, binary, textForm, toBase64},
		spec.AsString:      {"", all, all, textForm, func(dst, text []byte) ([]byte, error) { return append(dst, text...), nil }},
		spec.AsInteger:     {"a number or text", parsed, scalar, wholeForm, toInteger},
		spec.AsBoolean:     {"a number or text", parsed, scalar, booleanForm, toBoolean},
		spec.AsJSON:        {"text", []form{textForm, bytesForm}, nil, documentForm, toJSON},
	}
}()

func (c *Conversion) addAs() error {
	as := c.options.As
	if as == "" || c.isAlready(as) {
		c.options.As = ""
		return nil
	}
	rule, option := asRules[as], "as "+string(as)
	isUUID := as == spec.AsUUID || as == spec.AsUUIDSwapped
	switch {
	case !slices.Contains(rule.from, c.to), isUUID && !c.mayHoldUUID():
		return c.misfit(option, rule.needs)
	case c.inKey && !slices.Contains(rule.distinct, c.to):
		return fmt.Errorf("%s %w", option, ErrMergesKeys)
	case as == spec.AsString:
		c.spellBytes()
	case as == spec.AsInteger && c.to == wholeForm:
		return nil // It is read as a number, even if it is a TINYINT(1).
	case as == spec.AsInteger && c.to == booleanForm:
		rule.convert = booleanToInteger
	case c.column.Type == "binary" && !isUUID && as != spec.AsBase64:
		c.unpads = true
		c.add(bytesForm, func(dst, data []byte) ([]byte, error) { return append(dst, bytes.TrimRight(data, "\x00")...), nil })
	}
	c.add(rule.to, rule.convert)
	return nil
}

// isAlready reports whether the column's values have the type, so that the option outlasts a migration to it.
func (c *Conversion) isAlready(as spec.As) bool {
	switch as {
	case spec.AsText, spec.AsString:
		return c.from == textForm
	case spec.AsUUID, spec.AsUUIDSwapped:
		return c.column.Type == "uuid"
	case spec.AsJSON:
		return c.from == documentForm
	case spec.AsBoolean:
		return c.from == booleanForm
	case spec.AsInteger:
		return c.from == wholeForm && c.column.Length != 1
	default:
		return false
	}
}

func (c *Conversion) mayHoldUUID() bool {
	switch c.column.Type {
	case "binary":
		return c.column.Length == uuidBytes
	case "varbinary":
		return c.column.Length >= uuidBytes
	}
	return true
}

// spellBytes gives bytes the text that a record has for them.
func (c *Conversion) spellBytes() {
	if c.to == bytesForm {
		c.add(textForm, func(dst, data []byte) ([]byte, error) { return value.AppendHex(dst, data), nil })
	}
}

var (
	errNotUTF8    = errors.New("not UTF-8, which as text needs")
	errNotUUID    = errors.New("not 16 bytes long, as a UUID is")
	errNotInteger = errors.New("not a whole number of 64 bits, which as integer needs")
	errNotBoolean = errors.New("not 0, 1 or a word for true or false, which as boolean needs")
	errNotJSON    = errors.New("not JSON in UTF-8, which as json needs")
)

func toText(dst, data []byte) ([]byte, error) {
	if !utf8.Valid(data) {
		return dst, errNotUTF8
	}
	return append(dst, data...), nil
}

func toUUID(dst, data []byte) ([]byte, error) {
	if len(data) != uuidBytes {
		return dst, errNotUUID
	}
	return value.AppendUUID(dst, data), nil
}

// toSwappedUUID undoes UUID_TO_BIN(text, 1), which stores the third group first and the first third.
func toSwappedUUID(dst, data []byte) ([]byte, error) {
	if len(data) != uuidBytes {
		return dst, errNotUUID
	}
	id := [uuidBytes]byte(data)
	copy(id[0:4], data[4:8])
	copy(id[4:6], data[2:4])
	copy(id[6:8], data[0:2])
	return value.AppendUUID(dst, id[:]), nil
}

func toBase64(dst, data []byte) ([]byte, error) {
	return base64.StdEncoding.AppendEncode(dst, data), nil
}

func toInteger(dst, text []byte) ([]byte, error) {
	n, ok := parseWhole(text)
	if !ok {
		return dst, errNotInteger
	}
	return strconv.AppendInt(dst, n, 10), nil
}

// parseWhole reads digits with a sign, and a fraction of zeros.
func parseWhole(text []byte) (n int64, ok bool) {
	digits, fraction, _ := bytes.Cut(text, []byte("."))
	n, err := strconv.ParseInt(string(digits), 10, 64)
	return n, err == nil && len(bytes.TrimLeft(fraction, "0")) == 0
}

func booleanToInteger(dst, text []byte) ([]byte, error) {
	if string(text) == "true" {
		return append(dst, '1'), nil
	}
	return append(dst, '0'), nil
}

// booleanWords holds false at the even places.
var booleanWords = bytes.Fields([]byte("0 1 n y no yes f t false true off on"))

func toBoolean(dst, text []byte) ([]byte, error) {
	if at := slices.IndexFunc(booleanWords, func(word []byte) bool { return len(word) == len(text) && bytes.EqualFold(word, text) }); at >= 0 {
		return strconv.AppendBool(dst, at%2 == 1), nil
	}
	if n, ok := parseWhole(text); ok && (n == 0 || n == 1) {
		return strconv.AppendBool(dst, n == 1), nil
	}
	return dst, errNotBoolean
}

func toJSON(dst, text []byte) ([]byte, error) {
	dst, valid, intact := jsontext.AppendCompact(dst, text)
	if !valid || !intact {
		return dst, errNotJSON
	}
	return dst, nil
}
