package pgtable

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"sync"
)

const (
	binaryFormat = 1
	lengthSize   = 4
	nullLength   = math.MaxUint32
	// countSize is that of the number of cells, which starts a row.
	countSize = 2
)

// rows are records in the binary form of COPY.
type rows struct {
	plan *plan
	// taken counts the records that went into the rows. If err is set, the one after them is at fault.
	taken int
	err   error
	// misfit is set if a wider column would mend err.
	misfit *misfit

	data, keys []byte
	list       []row
	// arrays is room for the parameters of a statement.
	arrays [][]byte

	lowest, highest   int64
	members, warnings map[string]bool
}

// row holds offsets in data and keys, and the place of its record.
type row struct {
	start, end, keyStart, keyEnd, record int
	// keyHead settles most comparisons of keys.
	keyHead uint64
	deleted bool
}

var spareRows = sync.Pool{New: func() any { return new(rows) }}

func newRows(p *plan) *rows {
	r := spareRows.Get().(*rows)
	*r = rows{
		plan: p, data: r.data[:0], keys: r.keys[:0], list: r.list[:0], arrays: r.arrays,
		lowest: math.MaxInt64, highest: unversioned, members: map[string]bool{}, warnings: map[string]bool{},
	}
	return r
}

// release keeps the buffers for other rows, unless one huge record has grown them.
func (r *rows) release() {
	held := cap(r.data)
	for _, array := range r.arrays {
		held += cap(array)
	}
	if held <= 3*maxRowBytes {
		spareRows.Put(r)
	}
}

// keepLastOfEachKey also puts the rows near the order of the key's index.
func (r *rows) keepLastOfEachKey() {
	if len(r.plan.key) == 0 || r.plan.opaqueKey {
		return
	}
	key := func(of *row) []byte { return r.keys[of.keyStart:of.keyEnd] }
	slices.SortFunc(r.list, func(a, b row) int {
		if a.keyHead != b.keyHead {
			return cmp.Compare(a.keyHead, b.keyHead)
		}
		return cmp.Or(bytes.Compare(key(&a), key(&b)), b.record-a.record)
	})
	r.list = slices.CompactFunc(r.list, func(a, b row) bool { return a.keyHead == b.keyHead && bytes.Equal(key(&a), key(&b)) })
}

func keyHead(cells []byte) uint64 {
	var head [8]byte
	copy(head[:], cells[min(lengthSize, len(cells)):])
	return binary.BigEndian.Uint64(head[:])
}

// copyReader gives some of the rows as the input of COPY.
type copyReader struct {
	data []byte
	list []row
	rest []byte
}

func (r *rows) copyReader(list []row) io.Reader {
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	return io.MultiReader(&copyReader{r.data, list, []byte(header)}, bytes.NewReader([]byte(trailer)))
}

func (c *copyReader) Read(into []byte) (n int, err error) {
	for n < len(into) {
		if len(c.rest) == 0 {
			if len(c.list) == 0 {
				return n, io.EOF
			}
			c.rest, c.list = c.data[c.list[0].start:c.list[0].end], c.list[1:]
		}
		copied := copy(into[n:], c.rest)
		c.rest, n = c.rest[copied:], n+copied
	}
	return n, nil
}

// asArrays gives a binary array for each of the fields, which are either all of them or those of the key. It
// holds until the next call.
func (r *rows) asArrays(list []row, places []int, ofKey bool) [][]byte {
	for len(r.arrays) < len(places) {
		r.arrays = append(r.arrays, nil)
	}
	arrays := r.arrays[:len(places)]
	for i, at := range places {
		arrays[i] = arrays[i][:0]
		// One dimension that may have nulls, the elements' type, and their count from 1.
		for _, word := range [...]uint32{1, 1, r.plan.fields[at].pgType.Wire().OID(), uint32(len(list)), 1} {
			arrays[i] = binary.BigEndian.AppendUint32(arrays[i], word)
		}
	}
	for _, row := range list {
		cells := r.data[row.start+countSize : row.end]
		if ofKey {
			cells = r.keys[row.keyStart:row.keyEnd]
		}
		for i := range arrays {
			size := lengthSize
			if length := binary.BigEndian.Uint32(cells); length != nullLength {
				size += int(length)
			}
			arrays[i], cells = append(arrays[i], cells[:size]...), cells[size:]
		}
	}
	return arrays
}
