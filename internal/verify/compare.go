package verify

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
)

// tally gathers the outcome for one stream.
type tally struct {
	*delivery
	result *Result
	// unsent is why a row could not be repaired.
	unsent error
	// unmaskedKeys counts the destination's rows whose key should be hashed and is not.
	unmaskedKeys int64
	// isPending reports whether a row changed after the bookmark. It is nil when there is no state.
	isPending func(label []byte) (bool, error)
	// mend is told the label of each row that messages can mend. It is nil unless a repair was asked for.
	mend func(label []byte, isExtra bool) error
}

func newTally(l *layout) *tally {
	return &tally{delivery: &delivery{layout: l}, result: &Result{Stream: l.stream, SentAs: l.member.Stream, Columns: map[string]int64{}}}
}

// group is what one side holds under one identity.
type group struct {
	rows int64
	last digest
}

func (g *group) add(d digest) { g.rows, g.last = g.rows+1, append(g.last[:0], d...) }

// compare walks the source's rows and the destination's side by side.
func compare(tallies []*tally, source, delivered *cursor) error {
	var expected, found group
	// A lake's row with no key stands in two files while it is being compacted, under one sequence key.
	counted := map[int64]bool{}
	for {
		id, more := lowest(source, delivered)
		if !more {
			return errors.Join(source.err, delivered.err)
		}
		t := tallies[id.stream]
		expected.rows, found.rows = 0, 0
		source.take(id, expected.add)
		var latest int64
		if len(counted) > 0 {
			counted = map[int64]bool{}
		}
		delivered.take(id, func(d digest) {
			s := d.stamp()
			if t.isHistory && len(t.key) > 0 {
				if s.sequence < latest {
					return
				}
				found.rows, latest = 0, s.sequence
			}
			if !t.holds(s) || counted[s.sequence] {
				return
			}
			if found.add(d); s.sequence != 0 && len(t.key) == 0 {
				counted[s.sequence] = true
			}
		})
		if err := cmp.Or(source.err, delivered.err); err != nil {
			return err
		}
		if t.problem == nil {
			if err := t.judge(&expected, &found); err != nil {
				return err
			}
		}
	}
}

func lowest(a, b *cursor) (identity, bool) {
	first, hasFirst := a.head()
	second, hasSecond := b.head()
	if hasFirst && (!hasSecond || first.compare(second) < 0) {
		return first, true
	}
	return second, hasSecond
}

func (t *tally) judge(expected, found *group) error {
	t.result.SourceRows += expected.rows
	t.result.DestinationRows += found.rows
	t.result.Compared += max(expected.rows, found.rows)
	if expected.rows == found.rows && (expected.rows == 0 || expected.last.sameRow(found.last)) {
		return nil
	}
	return t.count(expected, found)
}

// count takes an identity under which the two sides differ.
func (t *tally) count(expected, found *group) error {
	r, surplus, row := t.result, found.rows-expected.rows, expected.last
	if expected.rows == 0 {
		row = found.last
	}
	label, rows := row.label(t.layout), max(surplus, -surplus, 1)
	if t.isPending != nil {
		var pending bool
		if pending, t.problem = t.isPending(label); pending {
			r.Pending += rows
		}
		if pending || t.problem != nil {
			return nil
		}
	}
	switch {
	case surplus > 0:
		r.Extra.add(rows, label, nil)
	case surplus < 0:
		r.Missing.add(rows, label, nil)
	default:
		r.Different.add(rows, label, t.differingColumns(expected.last, found.last))
	}
	switch {
	case expected.rows == 0 && t.masksKey() && bytes.Contains(label, []byte(unmaskedKey)):
		r.Unrepairable, t.unmaskedKeys = r.Unrepairable+rows, t.unmaskedKeys+rows
	case len(t.key) == 0 || expected.rows > 1 || found.rows > 1:
		r.Unrepairable += rows
	case t.mend != nil:
		return t.mend(label, expected.rows == 0)
	}
	return nil
}

func (t *tally) differingColumns(expected, found digest) []string {
	var names []string
	for i, c := range t.columns {
		if expected.columnHash(i) != found.columnHash(i) {
			names = append(names, c.name)
			t.result.Columns[c.name]++
		}
	}
	return names
}

const maxSamples = 10

// add keeps the lowest labels, shorter ones first, so that the same differences give the same report.
func (f *Finding) add(rows int64, label []byte, columns []string) {
	f.Rows += rows
	at, _ := slices.BinarySearchFunc(f.Samples, string(label), func(s Sample, label string) int {
		return cmp.Or(cmp.Compare(len(s.label), len(label)), cmp.Compare(s.label, label))
	})
	if at < maxSamples {
		f.Samples = slices.Insert(f.Samples, at, Sample{label: string(label), Columns: columns})
		f.Samples = f.Samples[:min(len(f.Samples), maxSamples)]
	}
}

// conclude fills in what can be said only once every row has been seen.
func (t *tally) conclude() {
	r := t.result
	t.noteMasks()
	t.problem = cmp.Or(t.problem, t.unsent)
	r.Destination, r.Notes, r.problem = t.place, t.notes, t.problem
	switch {
	case t.problem != nil:
		r.Status, r.Error = Failed, t.problem.Error()
	case r.differences() == 0:
		r.Status = Equal
	case t.place == "":
		r.Status = Absent
	case r.DestinationRows == 0:
		r.Status = Empty
	default:
		r.Status = Differs
	}
	for _, finding := range []*Finding{&r.Missing, &r.Extra, &r.Different} {
		if finding.Samples == nil {
			finding.Samples = []Sample{}
		}
		for i := range finding.Samples {
			finding.Samples[i].Key = t.named([]byte(finding.Samples[i].label))
		}
	}
}

func (l *layout) named(label []byte) Key {
	var key Key
	for i, value := range items(label) {
		if len(l.key) > 0 {
			i = l.key[i]
		}
		key = append(key, keyPart{l.columns[i].name, value})
	}
	return key
}
