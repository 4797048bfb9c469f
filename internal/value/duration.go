package value

import (
	"regexp"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/packed"
)

// duration is TIME, which runs from -838 to 838 hours and so is not JSON Schema's "time".
type duration struct{ subject }

func (duration) schema() Property { return Property{Type: nullable("string")} }

func (k duration) fromSelect(field table.Field) (Codec, bool) {
	return k.codec(packed.WireDuration), field.Type == mysql.MYSQL_TYPE_TIME
}

func (k duration) fromLog(stored table.Stored) (Codec, bool) {
	fits := stored.Scale == k.column.Scale
	if stored.Type == mysql.MYSQL_TYPE_TIME {
		return k.codec(packed.OldDuration), fits
	}
	return k.codec(packed.StoredDuration), fits && stored.Type == mysql.MYSQL_TYPE_TIME2
}

func (k duration) codec(read func(cell []byte) (time.Duration, bool)) Codec {
	writer := func(alwaysFraction bool) appender {
		return func(dst, cell []byte) ([]byte, error) {
			d, ok := read(cell)
			if !ok {
				return dst, k.misfit()
			}
			return packed.AppendDuration(dst, d, alwaysFraction), nil
		}
	}
	return Codec{JSON: quoted(writer(false)), Token: writer(true)}
}

// literal names its type, or the server might compare the column as text.
func (k duration) literal(token string) (string, bool) {
	token, ok := k.tokenOf(input{text: token})
	return "TIME'" + token + "'", ok
}

// durationPattern also matches Python's "-1 day, 22:30:00".
var durationPattern = regexp.MustCompile(`^(?:(-?\d{1,2}) days?, )?(-?)(\d{1,3}):(\d\d)(?::(\d\d)(?:\.(\d+))?)?$`)

func (duration) tokenOf(in input) (string, bool) {
	d, ok := parseDuration(in.text)
	if !ok || d.Abs() > packed.MaxDuration {
		return "", false
	}
	return string(packed.AppendDuration(nil, d, true)), true
}

func parseDuration(text string) (time.Duration, bool) {
	parts := durationPattern.FindStringSubmatch(text)
	if parts == nil {
		// Singer's tap-mysql writes a TIME as that long after the start of 1970.
		moment, err := time.Parse(time.RFC3339, text)
		return moment.Sub(time.Unix(0, 0)).Truncate(time.Microsecond), err == nil
	}
	days, _ := strconv.Atoi(parts[1])
	d, ok := packed.Duration(parts[2] == "-", numberOrZero(parts[3]), numberOrZero(parts[4]), numberOrZero(parts[5]), microseconds(parts[6]))
	return d + time.Duration(days)*24*time.Hour, ok
}
