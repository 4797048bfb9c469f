package value

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/table"
)

// hexPrefix starts a token that spells out stored bytes.
const hexPrefix = "0x"

// Operand gives what to compare with a Literal. It is the column's name, except for two rare types that the
// server would compare wrongly, and which then go without their index.
func Operand(column *table.Column) string {
	name := table.Quote(column.Name)
	switch {
	case isSet(column) && len(column.Labels) == 64: // sorted without a sign, but compared with one
		return "CAST(" + name + " AS UNSIGNED)"
	case mayRoundOutOfRange(column): // the optimizer takes it that no row is out of range
		return "(" + name + " + 0e0)"
	}
	return name
}

// Literal gives SQL that compares exactly with the Operand, by the column's collation and with its index.
// The token may come from anywhere: none of it reaches the SQL unless it was parsed.
func Literal(column *table.Column, token string) (string, error) {
	k, err := kindOf(column, Options{})
	if err != nil {
		return "", err
	}
	literal, ok := k.literal(token)
	if !ok {
		return "", fault.Input("%.80q cannot be compared with the %s column %s", token, column.Type, table.Quote(column.Name))
	}
	return literal, nil
}

// TokenText gives a token as a person would read it: text in UTF-8, and labels for an ENUM or SET. The result
// may be the token itself.
func TokenText(column *table.Column, token []byte) []byte {
	switch {
	case column.HasLabels():
		return labelsOfToken(column, token)
	case column.IsText() && bytes.HasPrefix(token, []byte(hexPrefix)):
		return textOfToken(column, token)
	}
	return token
}

// input is a JSON string, number or boolean. A boolean is the number 0 or 1.
type input struct {
	text   string
	quoted bool
}

// TokenOf gives the token for a JSON value as a record, another tap's bookmark or a person writes it.
func TokenOf(column *table.Column, value []byte) (string, error) {
	k, err := kindOf(column, Options{})
	if err != nil {
		return "", err
	}
	if in, ok := parseInput(bytes.TrimSpace(value)); ok {
		if token, ok := k.tokenOf(in); ok {
			return token, nil
		}
	}
	return "", fault.Input("%.80q is not a value of the %s column %s; write it as the stream's records do",
		bytes.Trim(value, `"`), column.Type, table.Quote(column.Name))
}

func parseInput(value []byte) (in input, ok bool) {
	if !json.Valid(value) {
		return in, false
	}
	switch value[0] {
	case '"':
		in.quoted = true
		err := json.Unmarshal(value, &in.text)
		return in, err == nil
	case 't':
		return input{text: "1"}, true
	case 'f':
		return input{text: "0"}, true
	case 'n', '[', '{':
		return in, false
	}
	return input{text: string(value)}, true
}

func appendHexToken(dst, cell []byte) ([]byte, error) {
	return AppendHex(append(dst, hexPrefix...), cell), nil
}

func parseHexToken(token string) ([]byte, bool) {
	digits, found := strings.CutPrefix(token, hexPrefix)
	data, err := hex.DecodeString(digits)
	return data, found && err == nil
}

func hexLiteral(data []byte) string { return "X'" + string(AppendHex(nil, data)) + "'" }
