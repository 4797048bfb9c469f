package packed

import "time"

// A key must keep its rows apart, so a date that is not on the calendar is sent there as a stand-in that is. Such dates
// are numbered in their order, and each number is a count of days from 0001-01-02. The day before is left alone, since
// programs use it as their own lowest date. Targets hold these values, so the numbering must never change.

const (
	datesInYear = 13 * 32
	// oddInYear counts February 29 in every year.
	oddInYear = datesInYear - 365
)

// oddDates has the month and day of each date that a common year lacks.
var oddDates = func() (dates [oddInYear]Date) {
	found := dates[:0]
	for n := range datesInYear {
		if d := (Date{1, uint8(n / 32), uint8(n % 32)}); !d.OnCalendar() {
			found = append(found, d)
		}
	}
	return dates
}()

var firstStandIn = time.Date(1, time.January, 2, 0, 0, 0, 0, time.UTC)

// StandIn gives the stand-in of a date that is in range and not on the calendar.
func (d Date) StandIn() Date {
	number := int(d.Month)*32 + int(d.Day)
	for at, odd := range oddDates {
		if d.Year > 0 && odd.Month == d.Month && odd.Day == d.Day {
			number = datesInYear + int(d.Year-1)*oddInYear + at
		}
	}
	year, month, day := firstStandIn.AddDate(0, 0, number).Date()
	return Date{uint16(year), uint8(month), uint8(day)}
}

// StandsFor gives the date whose stand-in this is, if there is one.
func (d Date) StandsFor() (Date, bool) {
	const secondsInDay = 24 * 60 * 60
	number := int((time.Date(int(d.Year), time.Month(d.Month), int(d.Day), 0, 0, 0, 0, time.UTC).Unix() - firstStandIn.Unix()) / secondsInDay)
	if !d.OnCalendar() || number < 0 {
		return d, false
	}
	if number < datesInYear {
		return Date{0, uint8(number / 32), uint8(number % 32)}, true
	}
	number -= datesInYear
	year, odd := 1+number/oddInYear, oddDates[number%oddInYear]
	odd.Year = uint16(year)
	return odd, year <= 9999 && !odd.OnCalendar()
}
