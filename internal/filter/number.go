package filter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"tap-mysql/internal/table"
)

var errNotNumber = errors.New("the server would convert one side; write a plain number without quotes")

func exactNumbers(column *table.Column) domain {
	d := domain{family: "number", compare: compareDecimals}
	if column.Type == "year" || column.Type == "bit" {
		d.family = ""
	}
	d.literal = func(o operand) (string, string, error) {
		if o.kind != numberOperand || strings.ContainsAny(o.text, "eE") {
			return "", "", errNotNumber
		}
		negative, whole, fraction := splitDecimal([]byte(o.text))
		if len(fraction) > column.Scale || column.Type == "decimal" && len(whole) > column.Length-column.Scale {
			return "", "", fmt.Errorf("the number has more digits than the column, which keeps %d after the point; shorten it", column.Scale)
		}
		text := cmp.Or(string(whole), "0")
		if len(fraction) > 0 {
			text += "." + string(fraction)
		}
		if negative {
			text = "-" + text
		}
		return text, text, checkRange(column, text)
	}
	return d
}

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

// checkRange refuses the numbers that the server would turn into others: it reads the year 24 as 2024,
// and an index lookup may clip a number to the column's range.
func checkRange(column *table.Column, text string) error {
	var err error
	switch column.Type {
	case "decimal":
		if column.Unsigned && text[0] == '-' {
			err = strconv.ErrRange
		}
	case "year":
		if year, err := strconv.Atoi(text); err != nil || year != 0 && (year < 1901 || year > 2155) {
			return errors.New("write a year from 1901 to 2155, or 0")
		}
	case "bit":
		_, err = strconv.ParseUint(text, 10, min(column.Length, 63))
	default:
		if column.Unsigned {
			_, err = strconv.ParseUint(text, 10, integerBits[column.Type])
		} else {
			_, err = strconv.ParseInt(text, 10, integerBits[column.Type])
		}
	}
	if err != nil {
		return errors.New("the number is out of the column's range; write one within it")
	}
	return nil
}

// splitDecimal drops the zeros that do not count. Zero is never negative.
func splitDecimal(text []byte) (negative bool, whole, fraction []byte) {
	text, negative = bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ = bytes.Cut(text, []byte("."))
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	return negative && len(whole)+len(fraction) > 0, whole, fraction
}

func compareDecimals(a, b []byte) order {
	aNegative, aWhole, aFraction := splitDecimal(a)
	bNegative, bWhole, bFraction := splitDecimal(b)
	size := 1
	if aNegative == bNegative {
		size = cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), bytes.Compare(aWhole, bWhole), bytes.Compare(aFraction, bFraction))
	}
	if aNegative {
		return orderOf(-size)
	}
	return orderOf(size)
}

func floats(column *table.Column) domain {
	if column.Length > 0 {
		// The server compares FLOAT(M,D) and DOUBLE(M,D) with a tolerance.
		return domain{}
	}
	bits := 64
	if column.Type == "float" {
		bits = 32
	}
	return domain{
		family: column.Type,
		literal: func(o operand) (string, string, error) {
			number, err := strconv.ParseFloat(o.text, 64)
			if o.kind != numberOperand || err != nil {
				return "", "", errNotNumber
			}
			if bits == 32 && float64(float32(number)) != number {
				return "", "", errors.New("a FLOAT cannot hold that number exactly; choose one that it can, such as 0.5 or 100")
			}
			text := strconv.FormatFloat(number, 'e', -1, 64)
			return text, text, nil
		},
		compare: func(a, b []byte) order {
			x, errX := strconv.ParseFloat(string(a), bits)
			y, errY := strconv.ParseFloat(string(b), bits)
			if errX != nil || errY != nil {
				return anyOrder
			}
			return orderOf(cmp.Compare(x, y))
		},
	}
}
