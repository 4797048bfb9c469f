package column

import (
	"bytes"
	"encoding/binary"
	"time"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 24 * 60 * 60 * microsPerSecond
	// epoch is the Unix time of 2000-01-01, from which PostgreSQL counts.
	epoch = 946_684_800
)

// digitsAt reads so many digits, or gives -1.
func digitsAt(text []byte, at, count int) int {
	if at+count > len(text) {
		return -1
	}
	number := 0
	for _, digit := range text[at : at+count] {
		if digit-'0' > 9 {
			return -1
		}
		number = number*10 + int(digit-'0')
	}
	return number
}

func instantEncoder(kind Kind) Encoder {
	return func(dst, text []byte) ([]byte, error) {
		micros, cut, ok := parseInstant(text)
		switch {
		case !ok || kind == Date && (cut || micros%microsPerDay != 0):
			return dst, ErrMisfit
		case kind == Date:
			return binary.BigEndian.AppendUint32(dst, uint32(micros/microsPerDay)), nil
		}
		return binary.BigEndian.AppendUint64(dst, uint64(micros)), nanosecondsError(cut)
	}
}

func nanosecondsError(cut bool) error {
	if cut {
		return ErrNanoseconds
	}
	return nil
}

// parseInstant reads an ISO 8601 date, which may have a time and an offset. Without an offset it is in UTC.
func parseInstant(text []byte) (micros int64, cut, ok bool) {
	const dateLength = len("2006-01-02")
	year, month, day := digitsAt(text, 0, 4), digitsAt(text, 5, 2), digitsAt(text, 8, 2)
	if year < 1 || month < 1 || month > 12 || day < 1 || text[4] != '-' || text[7] != '-' {
		return 0, false, false
	}
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if day > 28 && midnight.Day() != day {
		return 0, false, false
	}
	micros = (midnight.Unix() - epoch) * microsPerSecond
	if len(text) == dateLength {
		return micros, false, true
	}
	if separator := text[dateLength]; separator != 'T' && separator != 't' && separator != ' ' {
		return 0, false, false
	}
	c, rest := parseClock(text[dateLength+1:])
	offset, ok := parseOffset(rest)
	return micros + c.micros - offset, c.cut, ok && c.hourDigits == 2 && c.micros < microsPerDay
}

// clock is a time of day or a duration. hourDigits is zero if there was none.
type clock struct {
	micros                     int64
	hourDigits, fractionDigits int
	hasSeconds, cut            bool
}

func parseClock(text []byte) (c clock, rest []byte) {
	const longestHours = 6
	colon := bytes.IndexByte(text, ':')
	if colon < 1 || colon > longestHours {
		return clock{}, text
	}
	hours, minutes, seconds := digitsAt(text, 0, colon), digitsAt(text, colon+1, 2), 0
	rest = text[min(colon+3, len(text)):]
	if c.hasSeconds = len(rest) >= 3 && rest[0] == ':'; c.hasSeconds {
		seconds, rest = digitsAt(rest, 1, 2), rest[3:]
	}
	if hours < 0 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 59 {
		return clock{}, text
	}
	c.hourDigits, c.micros = colon, int64((hours*60+minutes)*60+seconds)*microsPerSecond
	if !c.hasSeconds || len(rest) < 2 || rest[0] != '.' || rest[1]-'0' > 9 {
		return c, rest
	}
	weight := int64(microsPerSecond)
	for rest = rest[1:]; len(rest) > 0 && rest[0]-'0' <= 9; rest = rest[1:] {
		weight /= 10
		c.micros += weight * int64(rest[0]-'0')
		c.cut = c.cut || weight == 0 && rest[0] != '0'
		c.fractionDigits++
	}
	return c, rest
}

func parseOffset(text []byte) (micros int64, ok bool) {
	if len(text) == 0 || string(text) == "+00:00" || string(text) == "Z" || string(text) == "z" {
		return 0, true
	}
	hours, minutes := digitsAt(text, 1, 2), -1
	switch {
	case len(text) == len("+01"):
		minutes = 0
	case len(text) == len("+0100"), len(text) == len("+01:00") && text[3] == ':':
		minutes = digitsAt(text, len(text)-2, 2)
	}
	micros = int64(hours*60+minutes) * 60 * microsPerSecond
	if text[0] == '-' {
		micros = -micros
	}
	return micros, (text[0] == '+' || text[0] == '-') && hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60
}

// clockEncoder reads hours, minutes and seconds. Text that is not declared as a time must be spelled as the column
// would give it back.
func clockEncoder(kind Kind, keepsSpelling bool) Encoder {
	return func(dst, text []byte) ([]byte, error) {
		text, negative := bytes.CutPrefix(text, []byte("-"))
		c, rest := parseClock(text)
		switch {
		case !c.hasSeconds || len(rest) > 0 || c.cut, kind == Time && (negative || c.micros >= microsPerDay):
			return dst, ErrMisfit
		case keepsSpelling && !c.isCanonical(text, negative):
			return dst, ErrMisfit
		case negative:
			c.micros = -c.micros
		}
		if dst = binary.BigEndian.AppendUint64(dst, uint64(c.micros)); kind == Interval {
			dst = binary.BigEndian.AppendUint64(dst, 0) // no days and no months
		}
		return dst, nil
	}
}

func (c clock) isCanonical(text []byte, negative bool) bool {
	fractionDigits := 6
	if c.micros%microsPerSecond == 0 {
		fractionDigits = 0
	}
	return c.fractionDigits == fractionDigits && (c.hourDigits == 2 || c.hourDigits > 2 && text[0] != '0') && (!negative || c.micros != 0)
}
