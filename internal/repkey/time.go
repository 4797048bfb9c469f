package repkey

import (
	"bytes"
	"slices"
	"time"
)

const timeToken = "2006-01-02 15:04:05.000000"

// At gives the token that a server, whose zone is so far east of UTC, stamps on a row at a moment. TIMESTAMP values
// are read in UTC, and other times are taken to be in the server's zone.
func (k *Key) At(moment time.Time, zone time.Duration) []byte {
	if k.Column.Type != "timestamp" {
		moment = moment.Add(zone)
	}
	return k.format(moment)
}

// EarliestAt also allows for an application that stamps rows in UTC on a server that runs east of it.
func (k *Key) EarliestAt(moment time.Time, zone time.Duration) []byte {
	return slices.MinFunc([][]byte{k.At(moment, zone), k.format(moment)}, bytes.Compare)
}

// Earlier steps a time back. Other tokens stay as they are.
func (k *Key) Earlier(token []byte, by time.Duration) []byte {
	if by == 0 || !k.IsTime() {
		return token
	}
	if moment, ok := k.parse(token); ok && moment.Add(-by).Year() > 0 {
		return k.format(moment.Add(-by))
	}
	return token
}

// Setback is how the times that the server stamps have fallen below a saved value.
type Setback int

const (
	// NoSetback means that new rows are stamped at or above the value.
	NoSetback Setback = iota
	// ZoneSetback means that the server's zone moved west, as when summer time ends. Nothing has been missed yet.
	ZoneSetback
	// ClockSetback means that the server's clock itself went back, by an amount that cannot be known.
	ClockSetback
)

// FindSetback judges a value that the tap saved at syncedAt, which was not ahead of the server's clock then. After a
// setback it gives a lower value to query from, which for the clock lies so much before now.
func (k *Key) FindSetback(saved []byte, syncedAt, now time.Time, zone, margin time.Duration) (Setback, []byte) {
	// A key is taken a moment after the sync's time, and no zone moves by less than a quarter of an hour.
	const clockSlack, zoneSlack = 2 * time.Second, time.Minute
	if !k.IsTime() || saved == nil || syncedAt.IsZero() {
		return NoSetback, nil
	}
	isAhead := syncedAt.After(now.Add(clockSlack)) || k.Column.Type == "timestamp" && k.Compare(saved, k.At(now.Add(clockSlack), zone)) > 0
	if lower := k.At(now.Add(-margin), zone); isAhead && k.Compare(saved, lower) > 0 {
		return ClockSetback, lower
	}
	if k.Column.Type != "timestamp" && k.Compare(saved, k.At(syncedAt.Add(zoneSlack), zone)) > 0 {
		return ZoneSetback, k.At(syncedAt, zone)
	}
	return NoSetback, nil
}

func (k *Key) format(moment time.Time) []byte {
	if k.Column.Type == "date" {
		return []byte(moment.UTC().Format(time.DateOnly))
	}
	step := time.Second
	for range k.Column.Scale {
		step /= 10
	}
	return []byte(moment.UTC().Truncate(step).Format(timeToken))
}

// parse reads a time's token. It fails for a zero or invalid date.
func (k *Key) parse(token []byte) (time.Time, bool) {
	moment, err := time.Parse(timeToken[:min(len(token), len(timeToken))], string(token))
	return moment, err == nil && moment.Year() > 0
}
