package verify

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// sortBudget is the memory of one sorter. A run has two.
	sortBudget = 12 << 20
	// headerSize is an identity and the length of a digest.
	headerSize = 4 + 8 + 8 + 4
	slotSize   = 32
	runBuffer  = 16 << 10
)

// sorter orders any number of digests by identity within a memory budget, by writing sorted runs to a
// temporary file and merging them. Digests of one identity keep the order in which they were added.
type sorter struct {
	budget int
	slots  []slot
	arena  []byte
	file   *os.File
	// ends holds the offset in file at which each run ends.
	ends []int64
	// last is the run that stays in memory, once the adding has ended.
	last *bytes.Buffer
}

type slot struct {
	id         identity
	start, end uint32
}

func (s *sorter) add(id identity, d digest) error {
	if s.arena == nil {
		// Pages that are never touched cost nothing, and growing would copy.
		s.arena, s.slots = make([]byte, 0, s.budget), make([]slot, 0, s.budget/(slotSize+columnHashesAt))
	}
	if len(s.arena)+len(d)+len(s.slots)*slotSize > s.budget {
		if err := s.spill(); err != nil {
			return fmt.Errorf("cannot write temporary data: %w; free some space, or set TMPDIR to a roomier folder", err)
		}
	}
	s.slots = append(s.slots, slot{id, uint32(len(s.arena)), uint32(len(s.arena) + len(d))})
	s.arena = append(s.arena, d...)
	return nil
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "tap-mysql-verify-*"); err != nil {
			return err
		}
		// Where an open file can be unlinked, not even a kill leaves it behind. Elsewhere close removes it.
		_ = os.Remove(s.file.Name())
	}
	if err := s.writeRun(s.file); err != nil {
		return err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return err
}

func (s *sorter) writeRun(to io.Writer) error {
	slices.SortFunc(s.slots, func(a, b slot) int {
		if order := a.id.compare(b.id); order != 0 {
			return order
		}
		return cmp.Compare(a.start, b.start)
	})
	out := bufio.NewWriterSize(to, 256<<10)
	for _, item := range s.slots {
		entry := binary.LittleEndian.AppendUint32(out.AvailableBuffer(), item.id.stream)
		entry = binary.LittleEndian.AppendUint64(entry, item.id.high)
		entry = binary.LittleEndian.AppendUint64(entry, item.id.low)
		entry = binary.LittleEndian.AppendUint32(entry, item.end-item.start)
		if _, err := out.Write(append(entry, s.arena[item.start:item.end]...)); err != nil {
			return err
		}
	}
	s.slots, s.arena = s.slots[:0], s.arena[:0]
	return out.Flush()
}

// sorted ends the adding, and gives a new cursor at the first digest.
func (s *sorter) sorted() *cursor {
	c := &cursor{}
	var start int64
	for _, end := range s.ends {
		c.open(io.NewSectionReader(s.file, start, end-start))
		start = end
	}
	if s.last == nil {
		s.last = bytes.NewBuffer(make([]byte, 0, len(s.arena)+len(s.slots)*headerSize))
		c.err = errors.Join(c.err, s.writeRun(s.last))
		s.slots, s.arena = nil, nil
	}
	c.open(bytes.NewReader(s.last.Bytes()))
	heap.Init(&c.runs)
	return c
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// cursor merges a sorter's runs. After an error it is at the end, and err says why.
type cursor struct {
	runs runHeap
	err  error
}

func (c *cursor) open(data io.Reader) {
	r := &run{in: bufio.NewReaderSize(data, runBuffer), number: len(c.runs)}
	if c.read(r) {
		c.runs = append(c.runs, r)
	}
}

func (c *cursor) read(r *run) bool {
	err := r.next()
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = fmt.Errorf("cannot read temporary data back: %w", err)
	}
	return err == nil
}

// head gives the current identity, if there is one.
func (c *cursor) head() (id identity, ok bool) {
	if len(c.runs) == 0 || c.err != nil {
		return id, false
	}
	return c.runs[0].id, true
}

// take visits the digests of one identity, oldest first, and passes over those of lower identities.
func (c *cursor) take(id identity, visit func(digest)) {
	for at, ok := c.head(); ok && at.compare(id) <= 0; at, ok = c.head() {
		if at == id {
			visit(c.runs[0].digest)
		}
		if c.read(c.runs[0]) {
			heap.Fix(&c.runs, 0)
		} else {
			heap.Pop(&c.runs)
		}
	}
}

type run struct {
	in     *bufio.Reader
	number int
	header [headerSize]byte
	id     identity
	digest digest
}

func (r *run) next() error {
	if _, err := io.ReadFull(r.in, r.header[:]); err != nil {
		return err
	}
	order := binary.LittleEndian
	r.id = identity{order.Uint32(r.header[:]), order.Uint64(r.header[4:]), order.Uint64(r.header[12:])}
	size := int(order.Uint32(r.header[20:]))
	r.digest = slices.Grow(r.digest[:0], size)[:size]
	_, err := io.ReadFull(r.in, r.digest)
	return err
}

type runHeap []*run

func (h *runHeap) Len() int      { return len(*h) }
func (h *runHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runHeap) Push(r any)    { *h = append(*h, r.(*run)) }

func (h *runHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(a.id.compare(b.id), a.number-b.number) < 0
}

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
