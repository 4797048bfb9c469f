package value

import (
	"regexp"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/packed"
)

// datetime is DATE, DATETIME and TIMESTAMP.
type datetime struct{ subject }

func (k datetime) isDate() bool { return k.column.Type == "date" }

func (k datetime) schema() Property {
	if k.isDate() && !k.DateAsDatetime {
		return Property{Type: nullable("string"), Format: "date"}
	}
	return Property{Type: nullable("string"), Format: "date-time"}
}

func (k datetime) fromSelect(field table.Field) (Codec, bool) {
	switch field.Type {
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_NEWDATE:
		return k.codec(packed.WireDatetime), true
	case mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		return k.codec(packed.WireDatetime), !k.isDate()
	}
	return Codec{}, false
}

func (k datetime) fromLog(stored table.Stored) (Codec, bool) {
	is := func(name string) bool { return k.column.Type == name && stored.Scale == k.column.Scale }
	switch stored.Type {
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_NEWDATE:
		return k.codec(packed.StoredDate), is("date")
	case mysql.MYSQL_TYPE_DATETIME2:
		return k.codec(packed.StoredDatetime), is("datetime")
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return k.codec(packed.StoredTimestamp), is("timestamp")
	case mysql.MYSQL_TYPE_DATETIME:
		return k.codec(packed.OldDatetime), is("datetime")
	case mysql.MYSQL_TYPE_TIMESTAMP:
		return k.codec(packed.OldTimestamp), is("timestamp")
	}
	return Codec{}, false
}

func (k datetime) codec(read func(cell []byte) (packed.Datetime, bool)) Codec {
	dateOnly := k.isDate() && !k.DateAsDatetime
	return Codec{
		Native: nativeDatetime(read),
		JSON: func(dst, cell []byte) ([]byte, error) {
			moment, ok := read(cell)
			switch {
			case !ok || !moment.InRange():
				return dst, k.misfit()
			case moment.OnCalendar():
			case k.InKey:
				k.Notices.StandIns.Add(1)
				moment.Date = moment.StandIn()
			default:
				k.Notices.InvalidDates.Add(1)
				return append(dst, "null"...), nil
			}
			if dateOnly {
				return append(moment.AppendDate(append(dst, '"')), '"'), nil
			}
			dst = moment.AppendClock(moment.AppendDate(append(dst, '"')), 'T')
			if moment.Micro != 0 {
				dst = packed.AppendFraction(dst, moment.Micro)
			}
			return append(dst, `+00:00"`...), nil
		},
		Token: func(dst, cell []byte) ([]byte, error) {
			moment, ok := read(cell)
			if !ok || !moment.InRange() {
				return dst, k.misfit()
			}
			return k.appendToken(dst, moment), nil
		},
	}
}

func (k *datetime) appendToken(dst []byte, moment packed.Datetime) []byte {
	if k.isDate() {
		return moment.AppendDate(dst)
	}
	return moment.Append(dst)
}

func (k datetime) literal(token string) (string, bool) {
	token, ok := k.tokenOf(input{text: token})
	return "'" + token + "'", ok
}

var datetimePattern = regexp.MustCompile(
	`^(\d{4})-(\d\d)-(\d\d)(?:[Tt ](\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(?:[Zz]|UTC|([-+])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$`)

func (k datetime) tokenOf(in input) (string, bool) {
	moment, ok := k.parse(in.text)
	return string(k.appendToken(nil, moment)), ok
}

// parse moves a time with an offset to UTC, which is how records label both DATETIME and TIMESTAMP. A DATE
// is the day as written.
func (k datetime) parse(text string) (packed.Datetime, bool) {
	parts := datetimePattern.FindStringSubmatch(text)
	if parts == nil {
		return packed.Datetime{}, false
	}
	part := func(i int) uint8 { return uint8(numberOrZero(parts[i])) }
	moment := packed.Datetime{
		Date:  packed.Date{Year: uint16(numberOrZero(parts[1])), Month: part(2), Day: part(3)},
		Clock: packed.Clock{Hour: part(4), Minute: part(5), Second: part(6), Micro: uint32(microseconds(parts[7]))},
	}
	ok := moment.InRange()
	if offset := time.Duration(part(9))*time.Hour + time.Duration(part(10))*time.Minute; offset != 0 && !k.isDate() {
		if parts[8] == "+" {
			offset = -offset
		}
		ok = ok && moment.OnCalendar()
		moment = shifted(moment, offset)
	}
	return moment, ok && moment.InRange()
}

func shifted(m packed.Datetime, by time.Duration) packed.Datetime {
	t := time.Date(int(m.Year), time.Month(m.Month), int(m.Day), int(m.Hour), int(m.Minute), 0, 0, time.UTC).Add(by)
	m.Date = packed.Date{Year: uint16(t.Year()), Month: uint8(t.Month()), Day: uint8(t.Day())}
	m.Hour, m.Minute = uint8(t.Hour()), uint8(t.Minute())
	return m
}

// numberOrZero reads the digits that an optional part of a pattern matched.
func numberOrZero(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 10, 64)
	return n
}

// microseconds reads the digits after a point, and drops any beyond the sixth.
func microseconds(digits string) uint64 { return numberOrZero((digits + "000000")[:6]) }
