package verify

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"log/slog"
	"slices"
	"strings"

	"tap-mysql/internal/fault"
)

// A destination may hold what the tap would never send: a masked column's clear values, from before the mask, or
// hashes that a mapper made on the way. The first must not be repeated, and the second not overwritten.

// unmaskedKey starts what stands in a label for a destination's key that is not hashed.
const unmaskedKey = `"(not masked `

// isHash reports whether a JSON value is a string of hex digits, as long as the digest of MD5, SHA-1 or SHA-2.
func isHash(value []byte) bool {
	switch digits := len(value) - len(`""`); digits {
	case 32, 40, 56, 64, 96, 128:
		return value[0] == '"' && len(bytes.TrimLeft(value[1:], "0123456789abcdefABCDEF")) == 1
	}
	return false
}

// shown gives a column of the current row for a label.
func (d *digester) shown(column int) []byte {
	const sha256Digits = 64
	value := d.values[column]
	switch {
	case !d.columns[column].isMasked || isNull(value) || len(value) == sha256Digits+len(`""`) && isHash(value):
		return value
	case len(d.key) == 0:
		return []byte(`"(masked)"`)
	}
	// The number only keeps such keys apart within this run.
	return fmt.Appendf(nil, `%s%04x)"`, unmaskedKey, uint16(maphash.Bytes(lowSeed, value)))
}

func (l *layout) masksKey() bool {
	return slices.ContainsFunc(l.key, func(at int) bool { return l.columns[at].isMasked })
}

// hashCount says of one column on one side how many of its values there are, and how many look like hashes.
type hashCount struct{ values, hashes int64 }

// hashCounts is nil for a side that was not read.
type hashCounts []hashCount

func (c hashCounts) of(column int) hashCount {
	if c == nil {
		return hashCount{}
	}
	return c[column]
}

func (d *digester) countHashes() {
	for i, value := range d.values {
		if !isNull(value) {
			if d.counts[i].values++; isHash(value) {
				d.counts[i].hashes++
			}
		}
	}
}

// hashedElsewhere names the columns that the destination holds as hashes, where the tap sends none.
func (l *layout) hashedElsewhere() (names []string) {
	for i, c := range l.columns {
		source, found := l.sourceCounts.of(i), l.foundCounts.of(i)
		if !c.isMasked && 2*source.hashes < source.values && 2*found.hashes > found.values {
			names = append(names, c.name)
		}
	}
	return names
}

// checkMapper gives an error if a repair would put clear values in the place of hashes.
func (t *tally) checkMapper() error {
	names := t.hashedElsewhere()
	if names == nil {
		return nil
	}
	return fault.Input("it was not repaired, because the destination holds hashes in %s and the repair would overwrite them with clear values; "+
		"have the tap mask the column with the columns setting, or add --overwrite-hashes if the repair goes through the same mapper or is meant to unmask it",
		strings.Join(names, ", "))
}

// alteredThroughout names the columns that differ in every row that both sides have, if those are enough to tell.
func (t *tally) alteredThroughout() (names []string) {
	const fewest = 5
	shared := t.result.SourceRows - t.result.Missing.Rows - t.result.Pending
	for i, c := range t.columns {
		// A mapper leaves NULL as it is.
		nulls := t.result.SourceRows - t.sourceCounts.of(i).values
		if differing := t.result.Columns[c.name]; differing >= max(shared-nulls, fewest) {
			names = append(names, c.name)
		}
	}
	return names
}

func describeAltered(names []string) string {
	return "Every row differs in " + strings.Join(names, ", ") + ". If a mapper or the loader's stream_maps changes or drops " +
		"that on purpose, a repair that does not pass through it sends the source's own values."
}

// warnOfAltered compares both sides once before a repair, so that the warning comes before the first message.
func (v *verifier) warnOfAltered() error {
	trials := make([]*tally, len(v.tallies))
	for i, t := range v.tallies {
		trials[i] = newTally(t.layout)
		trials[i].delivery = t.delivery
	}
	if err := compare(trials, v.expected.sorted(), v.found.sorted()); err != nil {
		return err
	}
	for i, trial := range trials {
		if names := trial.alteredThroughout(); names != nil && v.tallies[i].unsent == nil {
			slog.Warn(describeAltered(names), "stream", trial.stream)
		}
	}
	return nil
}

// noteMasks explains the differences that masks and mappers make.
func (t *tally) noteMasks() {
	if names := t.alteredThroughout(); names != nil && t.problem == nil {
		t.notes = append(t.notes, describeAltered(names))
	}
	if t.unmaskedKeys > 0 {
		t.notes = append(t.notes, fmt.Sprintf("%d rows of the destination have a key from before its mask, which no message may repeat; "+
			"delete them there.", t.unmaskedKeys))
	}
}
