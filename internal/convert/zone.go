package convert

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"
	_ "time/tzdata" // Slim images and Windows have no zones of their own.

	"tap-mysql/internal/value/packed"
)

var loadedZones sync.Map

// LoadZone finds a zone by its IANA name.
func LoadZone(name string) (*time.Location, error) {
	if loaded, ok := loadedZones.Load(name); ok {
		return loaded.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// The last two would make the records depend on the machine.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("time_zone %.60q is not an IANA zone; write one such as Europe/Berlin, or Etc/GMT-2 for a fixed UTC+2", name)
	}
	loadedZones.Store(name, zone)
	return zone, nil
}

func (c *Conversion) addZone() error {
	if c.options.TimeZone == "" {
		return nil
	}
	if c.column.Type != "datetime" {
		return c.misfit("time_zone", "a DATETIME")
	}
	zone, err := LoadZone(c.options.TimeZone)
	c.stages = append(c.stages, func() stage { return (&clock{zone: zone, inKey: c.inKey}).toUTC })
	return err
}

// clock moves the wall times of a zone to UTC.
type clock struct {
	zone  *time.Location
	inKey bool
	// offset holds for the wall times from one second to before another, which are far from any change of it.
	from, until, offset int64
}

const (
	// firstSecond and lastSecond bound the years 1 to 9999.
	firstSecond, lastSecond = -62135596800, 253402300799
	// day is more than any offset.
	day = 24 * 60 * 60
)

var errAmbiguousTime = errors.New("a time that its zone skips, or that lies outside the years 1 to 9999 in UTC")

// toUTC reads 2024-01-02T03:04:05, and keeps what follows.
func (c *clock) toUTC(dst, text []byte) ([]byte, error) {
	pair := func(at int) int { return int(text[at]-'0')*10 + int(text[at+1]-'0') }
	wall := time.Date(pair(0)*100+pair(2), time.Month(pair(5)), pair(8), pair(11), pair(14), pair(17), 0, time.UTC).Unix()
	offset, exists := c.offsetOf(wall)
	instant := min(max(wall-offset, firstSecond), lastSecond)
	if c.inKey && (!exists || instant != wall-offset) {
		return dst, errAmbiguousTime
	}
	utc := time.Unix(instant, 0).UTC()
	year, month, date := utc.Date()
	hour, minute, second := utc.Clock()
	dst = packed.Date{Year: uint16(year), Month: uint8(month), Day: uint8(date)}.AppendDate(dst)
	dst = packed.Clock{Hour: uint8(hour), Minute: uint8(minute), Second: uint8(second)}.AppendClock(dst, 'T')
	return append(dst, text[len("2024-01-02T03:04:05"):]...), nil
}

// offsetOf gives a time that the zone repeats or skips the offset from before that change.
func (c *clock) offsetOf(wall int64) (offset int64, exists bool) {
	if c.from <= wall && wall < c.until {
		return c.offset, true
	}
	before, after := c.offsetAt(wall-day), c.offsetAt(wall+day)
	if before == after {
		c.remember(wall)
	}
	switch {
	case c.offsetAt(wall-before) == before:
		return before, true
	case c.offsetAt(wall-after) == after:
		return after, true
	}
	return before, false
}

func (c *clock) offsetAt(instant int64) int64 {
	_, offset := time.Unix(instant, 0).In(c.zone).Zone()
	return int64(offset)
}

func (c *clock) remember(instant int64) {
	start, end := time.Unix(instant, 0).In(c.zone).ZoneBounds()
	c.from, c.until, c.offset = math.MinInt64, math.MaxInt64, c.offsetAt(instant)
	if !start.IsZero() {
		c.from = start.Unix() + day
	}
	if !end.IsZero() {
		c.until = end.Unix() - day
	}
}
