package partition

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tap-mysql/internal/memo"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// instant is the function of RANGE COLUMNS on a date: its microseconds since 1970.
const instant = "instant"

// A column, or one of the functions that rotation jobs use, as the servers print them.
var rangeExpression = regexp.MustCompile("(?i)^(?:(?:floor\\((unix_timestamp)|(to_days|to_seconds|year|unix_timestamp))\\( *)?`?(\\w+)`?[ )]*$")

// layOut gives each partition with the rows that it can take.
func layOut(t *table.Table, p source.Partitioning) (all memo.EmptyPartitions) {
	for _, partition := range p.Partitions {
		laid := memo.Partition{Name: partition.Name, First: math.MinInt64, Last: math.MaxInt64}
		if p.Method == "SYSTEM_TIME" && partition.Bound != "CURRENT" {
			laid.First, laid.Last = 1, 0 // It holds history, which is not sent.
		}
		all.Partitions = append(all.Partitions, laid)
	}
	column, function := placedBy(t, p)
	if column == nil {
		return all
	}
	ranged, first := memo.EmptyPartitions{Column: column.Name, Function: function}, int64(math.MinInt64)
	for _, partition := range p.Partitions {
		bound, ok := numberOf("", partition.Bound)
		if function == instant {
			// The server would round a bound that is finer than the column.
			text := strings.Trim(partition.Bound, "'")
			bound, ok = numberOf(instant, text)
			ok = ok && (len(text) == len(time.DateOnly) || len(text) == len(time.DateTime) && column.Type == "datetime")
		}
		last := bound - 1
		if partition.Bound == "MAXVALUE" {
			last = math.MaxInt64
		} else if !ok || bound <= first {
			return all
		}
		ranged.Partitions, first = append(ranged.Partitions, memo.Partition{Name: partition.Name, First: first, Last: last}), bound
	}
	return ranged
}

// placedBy gives nil unless the tap can work out a row's range by itself.
func placedBy(t *table.Table, p source.Partitioning) (column *table.Column, function string) {
	parts := rangeExpression.FindStringSubmatch(strings.TrimSpace(p.Expression))
	if parts == nil || !strings.HasPrefix(p.Method, "RANGE") {
		return nil, ""
	}
	if column, function = t.Column(parts[3]), strings.ToLower(parts[1]+parts[2]); column == nil {
		return nil, ""
	}
	isDate := column.Type == "date" || column.Type == "datetime"
	switch {
	case function == "" && isDate:
		return column, instant
	case function == "" && column.IsInteger(), function == "unix_timestamp" && column.Type == "timestamp":
		return column, function
	case function != "" && function != "unix_timestamp" && isDate:
		return column, function
	}
	return nil, ""
}

// numberOf applies a function to a token. It reports false for a date that is not on the calendar, or an integer that is too large.
func numberOf(function, token string) (number int64, ok bool) {
	const secondsInDay, daysBefore1970 = 24 * 60 * 60, 719528
	if function == "" {
		number, err := strconv.ParseInt(token, 10, 64)
		return number, err == nil
	}
	moment, err := time.Parse(time.DateTime[:min(len(token), len(time.DateTime))], token)
	if err != nil || len(token) < len(time.DateOnly) || moment.Year() == 0 {
		return 0, false
	}
	switch seconds := moment.Unix() + daysBefore1970*secondsInDay; function {
	case instant:
		return moment.UnixMicro(), true
	case "year":
		return int64(moment.Year()), true
	case "unix_timestamp":
		return moment.Unix(), true
	case "to_seconds":
		return seconds, true
	case "to_days":
		return seconds / secondsInDay, true
	}
	return 0, false
}
