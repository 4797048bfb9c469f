package verify

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"strconv"

	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
)

// kind is the JSON type of a column's values.
type kind uint8

const (
	textKind kind = iota
	numberKind
	booleanKind
	instantKind
	documentKind
)

type column struct {
	name     string
	kind     kind
	habits   habits
	isMasked bool
}

// layout is a stream as the comparison sees it.
type layout struct {
	// number is the stream's place in the run.
	number uint32
	stream string
	// member is set for a table that is merged.
	member  spec.Member
	columns []column
	// key holds places in columns. It is empty for a stream without a key.
	key []int
	// copiedWhole is true when every run sends all the rows.
	copiedWhole bool
	options     spec.Values
	// Each side's reader has its own counts.
	sourceCounts, foundCounts hashCounts
}

// sentAs gives the stream's name in the destination.
func (l *layout) sentAs() string { return cmp.Or(l.member.Stream, l.stream) }

// identity stands for a row's key, or for the whole of a row that has none. Both sides are sorted by it,
// so neither side's collation matters.
type identity struct {
	stream    uint32
	high, low uint64
}

func (a identity) compare(b identity) int {
	if a.stream != b.stream {
		return cmp.Compare(a.stream, b.stream)
	}
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low, b.low)
}

// The seeds differ from run to run, so that a collision, at 2^-64 a row, cannot hide a difference twice.
var highSeed, lowSeed = maphash.MakeSeed(), maphash.MakeSeed()

// stamp is what a message says of a row beside its values.
type stamp struct {
	deleted bool
	version int64
	// activations counts the ACTIVATE_VERSION messages of the stream that came before.
	activations uint32
	// sequence orders the rows of a destination that does not give them in order.
	sequence int64
}

// digest is what is kept of a row: a stamp, a hash of the row, a short hash of each column, and a label.
type digest []byte

const (
	versionAt      = 1
	activationsAt  = versionAt + 8
	sequenceAt     = activationsAt + 4
	rowHashAt      = sequenceAt + 8
	columnHashesAt = rowHashAt + 8
	columnHashSize = 4
	// maxLabel bounds the label of a row without a key, which serves only as a sample.
	maxLabel = 96
)

func (d digest) stamp() stamp {
	number := func(at int) int64 { return int64(binary.LittleEndian.Uint64(d[at:])) }
	return stamp{d[0] == 1, number(versionAt), binary.LittleEndian.Uint32(d[activationsAt:]), number(sequenceAt)}
}

func (d digest) sameRow(other digest) bool {
	return string(d[rowHashAt:columnHashesAt]) == string(other[rowHashAt:columnHashesAt])
}

func (d digest) columnHash(column int) uint32 {
	return binary.LittleEndian.Uint32(d[columnHashesAt+column*columnHashSize:])
}

// label gives the key's values as JSON, each followed by a comma; without a key, the first few values.
func (d digest) label(l *layout) []byte { return d[columnHashesAt+len(l.columns)*columnHashSize:] }

// digester turns one side's rows of a stream into digests. It serves one goroutine.
type digester struct {
	*layout
	// applied masks the columns' habits.
	applied habits
	// values holds the current row, as one JSON value for each column. Empty is null.
	values [][]byte
	places map[string]int
	counts hashCounts
	// The rest are buffers.
	record []byte
	form   []byte
	hashes []byte
	digest digest
}

// expecting digests the source's rows as the destination should hold them.
func expecting(l *layout) *digester { return newDigester(l, ^habits(0), &l.sourceCounts) }

// finding digests the destination's rows.
func finding(l *layout) *digester { return newDigester(l, habitsOfReading, &l.foundCounts) }

func newDigester(l *layout, applied habits, counts *hashCounts) *digester {
	if *counts == nil {
		*counts = make(hashCounts, len(l.columns))
	}
	d := &digester{layout: l, applied: applied, counts: *counts, values: make([][]byte, len(l.columns)), places: map[string]int{}}
	for i, c := range l.columns {
		d.places[c.name] = i
	}
	return d
}

// load makes a record the current row, and notes in s whether it is a delete.
func (d *digester) load(record []byte, s *stamp) error {
	clear(d.values)
	next := 0
	return eachMember(record, func(name, value []byte) {
		if string(name) == rows.DeletedAt {
			s.deleted = !isNull(value)
		}
		if s.version == 0 && string(name) == rows.TableVersion {
			s.version, _ = strconv.ParseInt(string(value), 10, 64) // Null is no version.
		}
		if next < len(d.columns) && string(name) == d.columns[next].name {
			d.values[next] = value
			next++
		} else if at, known := d.places[string(name)]; known {
			d.values[at] = value
		}
	})
}

func (d *digester) appendForm(dst []byte, column int) []byte {
	start := len(dst)
	dst = appendCanonical(dst, d.values[column], d.columns[column].habits&d.applied)
	return appendLength(dst, len(dst)-start)
}

func (d *digester) identify(form []byte) identity {
	return identity{d.number, maphash.Bytes(highSeed, form), maphash.Bytes(lowSeed, form)}
}

// keyIdentity identifies the current row by its key.
func (d *digester) keyIdentity() identity {
	d.form = d.form[:0]
	for _, at := range d.key {
		d.form = d.appendForm(d.form, at)
	}
	return d.identify(d.form)
}

// addTo digests the current row.
func (d *digester) addTo(into *sorter, s stamp) error {
	d.countHashes()
	d.hashes = d.hashes[:0]
	for i := range d.columns {
		d.form = d.appendForm(d.form[:0], i)
		d.hashes = binary.LittleEndian.AppendUint64(d.hashes, maphash.Bytes(highSeed, d.form))
	}
	d.digest = append(d.digest[:0], 0)
	out := d.digest
	if s.deleted {
		out[0] = 1
	}
	out = binary.LittleEndian.AppendUint64(out, uint64(s.version))
	out = binary.LittleEndian.AppendUint32(out, s.activations)
	out = binary.LittleEndian.AppendUint64(out, uint64(s.sequence))
	out = binary.LittleEndian.AppendUint64(out, maphash.Bytes(lowSeed, d.hashes))
	for i := range d.columns {
		out = append(out, d.hashes[i*8:][:columnHashSize]...)
	}
	if len(d.key) == 0 {
		d.digest = d.appendGlimpse(out)
		return into.add(d.identify(d.hashes), d.digest)
	}
	for _, at := range d.key {
		out = appendItem(out, d.shown(at))
	}
	d.digest = out
	return into.add(d.keyIdentity(), d.digest)
}

func (d *digester) appendGlimpse(dst []byte) []byte {
	limit := len(dst) + maxLabel
	for i := range d.values {
		value := d.shown(i)
		if len(dst)+len(value) > limit {
			break
		}
		dst = appendItem(dst, value)
	}
	return dst
}

func appendItem(dst, value []byte) []byte {
	if len(value) == 0 {
		return append(dst, "null,"...)
	}
	return append(append(dst, value...), ',')
}

// items splits a label into its values.
func items(label []byte) [][]byte {
	var values [][]byte
	for len(label) > 0 {
		value, rest := cutValue(label)
		values = append(values, value)
		label, _ = cutByte(rest, ',')
	}
	return values
}
