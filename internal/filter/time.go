package filter

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tap-mysql/internal/table"
)

func pointsInTime(column *table.Column) domain {
	return domain{
		family:  column.Type,
		compare: func(a, b []byte) order { return orderOf(bytes.Compare(a, b)) },
		literal: func(o operand) (string, string, error) {
			token, err := pointToken(column, o)
			return token, "'" + token + "'", err
		},
	}
}

func pointToken(column *table.Column, o operand) (string, error) {
	layout := time.DateTime
	if len(o.text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	at, err := time.Parse(layout, strings.Replace(o.text, "T", " ", 1))
	switch {
	case o.kind != stringOperand || err != nil || at.Year() < 1:
		return "", errors.New("write a real date as '2024-01-31' or '2024-01-31 13:45:00', with no time zone")
	case at.Nanosecond()%int(math.Pow10(9-column.Scale)) != 0:
		return "", tooFine(column)
	case column.Type == "timestamp" && (at.Unix() < 1 || at.Unix() > math.MaxInt32):
		return "", errors.New("write a time from '1970-01-01 00:00:01' to '2038-01-19 03:14:07'")
	case column.Type != "date":
		return at.Format("2006-01-02 15:04:05.000000"), nil
	case !at.Equal(at.Truncate(24 * time.Hour)):
		return "", errors.New("the column has no time of day; write only the date")
	default:
		return at.Format(time.DateOnly), nil
	}
}

func tooFine(column *table.Column) error {
	return fmt.Errorf("the column keeps %d digits after the seconds; write no more than that", column.Scale)
}

var durationPattern = regexp.MustCompile(`^-?(\d{1,3}):([0-5]\d):([0-5]\d)(?:\.(\d{1,6}))?$`)

func durations(column *table.Column) domain {
	return domain{
		family: "time",
		// Without its colons, a time orders as a decimal number does.
		compare: func(a, b []byte) order {
			return compareDecimals(bytes.ReplaceAll(a, []byte(":"), nil), bytes.ReplaceAll(b, []byte(":"), nil))
		},
		literal: func(o operand) (string, string, error) {
			parts := durationPattern.FindStringSubmatch(o.text)
			if o.kind != stringOperand || parts == nil {
				return "", "", errors.New("write a time as '13:45:00'")
			}
			size, _ := strconv.ParseFloat(parts[1]+parts[2]+parts[3]+"."+parts[4], 64)
			if size == 0 {
				o.text = "00:00:00" // MySQL keeps the sign of a zero, and finds it unequal.
			}
			if size > 8385959 {
				return "", "", errors.New("write a time from '-838:59:59' to '838:59:59'")
			}
			if len(strings.TrimRight(parts[4], "0")) > column.Scale {
				return "", "", tooFine(column)
			}
			// Some servers compare a TIME with a bare string as text.
			return o.text, "TIME'" + o.text + "'", nil
		},
	}
}
