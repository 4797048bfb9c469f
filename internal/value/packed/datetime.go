package packed

import (
	"encoding/binary"
	"time"
)

// Datetime is a date and a time of day. It need not be on the calendar: the server keeps 2023-02-31 and
// 0000-00-00 if it is told to.
type Datetime struct {
	// The parts are nested so that the compiler keeps a Datetime in registers, as it does for up to four fields.
	Date
	Clock
}

// Date is the date of a Datetime.
type Date struct {
	Year       uint16
	Month, Day uint8
}

// Clock is the time of day of a Datetime.
type Clock struct {
	Hour, Minute, Second uint8
	Micro                uint32
}

// InRange reports whether the server could hold the value.
func (d Datetime) InRange() bool {
	return d.Year <= 9999 && d.Month <= 12 && d.Day <= 31 && d.Hour < 24 && d.Minute < 60 && d.Second < 60 && d.Micro < 1e6
}

// OnCalendar reports whether there was such a day, from the year 1 on.
func (d Date) OnCalendar() bool {
	if d.Year == 0 || d.Month-1 >= 12 || d.Day == 0 {
		return false
	}
	if d.Month == 2 && d.Day == 29 {
		return d.Year%4 == 0 && (d.Year%100 != 0 || d.Year%400 == 0)
	}
	return d.Day <= monthDays[d.Month-1]
}

var monthDays = [12]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// UnixMicro gives the microseconds since 1970 of a value that is on the calendar, read as UTC.
func (d Datetime) UnixMicro() int64 {
	return time.Date(int(d.Year), time.Month(d.Month), int(d.Day), int(d.Hour), int(d.Minute), int(d.Second), 0, time.UTC).Unix()*1e6 + int64(d.Micro)
}

// AppendDate appends 2024-01-02.
func (d Date) AppendDate(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, pairAt(0, uint8(d.Year/100))|pairAt(2, uint8(d.Year%100))|'-'<<32|pairAt(5, d.Month)|'-'<<56)
	return binary.LittleEndian.AppendUint16(dst, pairs[d.Day])
}

// AppendClock appends the separator and 03:04:05.
func (c Clock) AppendClock(dst []byte, separator byte) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, separator), pairAt(0, c.Hour)|':'<<16|pairAt(3, c.Minute)|':'<<40|pairAt(6, c.Second))
}

// Append appends 2024-01-02 03:04:05.000000.
func (d Datetime) Append(dst []byte) []byte {
	return AppendFraction(d.AppendClock(d.AppendDate(dst), ' '), d.Micro)
}

// AppendFraction appends a point and six digits.
func AppendFraction(dst []byte, micro uint32) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, '.'|pairAt(1, uint8(micro/10000))|pairAt(3, uint8(micro/100%100))|pairAt(5, uint8(micro%100)))
	return dst[:len(dst)-1]
}

// WireDatetime reads a DATE, DATETIME or TIMESTAMP of the binary protocol, which leaves out trailing zeros.
func WireDatetime(data []byte) (d Datetime, ok bool) {
	switch len(data) {
	case 11:
		d.Micro = binary.LittleEndian.Uint32(data[7:])
		fallthrough
	case 7:
		d.Hour, d.Minute, d.Second = data[4], data[5], data[6]
		fallthrough
	case 4:
		d.Date = Date{binary.LittleEndian.Uint16(data), data[2], data[3]}
		return d, true
	}
	return d, len(data) == 0
}

// StoredDate reads a DATE of the log.
func StoredDate(data []byte) (d Datetime, ok bool) {
	if len(data) != 3 {
		return d, false
	}
	n := uint32(data[0]) | uint32(data[1])<<8 | uint32(data[2])<<16
	return Datetime{Date: Date{uint16(n >> 9), uint8(n >> 5 & 15), uint8(n & 31)}}, true
}

// StoredDatetime reads a DATETIME of the log, in the format of MySQL 5.6 and later.
func StoredDatetime(data []byte) (d Datetime, ok bool) {
	if len(data) < 5 || len(data) > 8 || data[0] < 0x80 {
		return d, false
	}
	whole := uint64(data[0]&0x7F)<<32 | uint64(binary.BigEndian.Uint32(data[1:]))
	return splitDatetime(whole, fraction(data[5:])), true
}

// JSONDatetime reads the number that stands for a date, with or without a time, in binary JSON.
func JSONDatetime(n uint64) Datetime { return splitDatetime(n>>24, uint32(n&0xFFFFFF)) }

func splitDatetime(whole uint64, micro uint32) Datetime {
	months := uint32(whole >> 22)
	return Datetime{
		Date{uint16(months / 13), uint8(months % 13), uint8(whole >> 17 & 31)},
		Clock{uint8(whole >> 12 & 31), uint8(whole >> 6 & 63), uint8(whole & 63), micro},
	}
}

// fractionUnits gives the microseconds that a fraction of so many bytes counts in.
var fractionUnits = [4]uint32{0, 10000, 100, 1}

func fraction(data []byte) uint32 { return uint32(BigEndian(data)) * fractionUnits[len(data)] }

// StoredTimestamp reads a TIMESTAMP of the log, in the format of MySQL 5.6 and later, as UTC.
func StoredTimestamp(data []byte) (d Datetime, ok bool) {
	if len(data) < 4 || len(data) > 7 {
		return d, false
	}
	return fromUnix(binary.BigEndian.Uint32(data), fraction(data[4:])), true
}

// fromUnix gives the zero date for zero, as the server does. It counts years from March, which puts the
// leap day last, in eras of 400 years.
func fromUnix(seconds, micro uint32) Datetime {
	if seconds == 0 && micro == 0 {
		return Datetime{}
	}
	const daysBefore1970, daysInEra = 719468, 146097
	days, clock := seconds/86400+daysBefore1970, seconds%86400
	era, day := days/daysInEra, days%daysInEra
	year := (day - day/1460 + day/36524 - day/(daysInEra-1)) / 365
	day -= 365*year + year/4 - year/100
	month := (5*day + 2) / 153
	day -= (153*month + 2) / 5
	if month += 3; month > 12 {
		year, month = year+1, month-12
	}
	return Datetime{
		Date{uint16(era*400 + year), uint8(month), uint8(day + 1)},
		Clock{uint8(clock / 3600), uint8(clock / 60 % 60), uint8(clock % 60), micro},
	}
}
