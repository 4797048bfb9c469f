package index

import (
	"cmp"
	"context"
	"slices"

	"go.etcd.io/bbolt"
)

// merger reads some runs as one. Of the entries with one hash and key it gives the latest.
type merger struct {
	// heap has the reader with the next entry first.
	heap []*runReader
	// key is a copy of the one that is being passed.
	key []byte
}

func newMerger(tx *bbolt.Tx, runs []run, hash Hash, key []byte) (*merger, error) {
	m := &merger{heap: make([]*runReader, len(runs))}
	for age, r := range runs {
		m.heap[age] = &runReader{run: r, age: age}
		if err := m.heap[age].seek(tx, hash, key); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(m.heap, compareReaders)
	return m, nil
}

func compareReaders(a, b *runReader) int {
	if order := a.entry.compare(b.entry.hash, b.entry.key); order != 0 {
		return order
	}
	return b.age - a.age
}

// top gives the current entry, or nil after the last.
func (m *merger) top() *entry {
	if len(m.heap) == 0 || m.heap[0].entry.hash == endHash {
		return nil
	}
	return &m.heap[0].entry
}

func (m *merger) next(tx *bbolt.Tx) error {
	hash := m.heap[0].entry.hash
	m.key = append(m.key[:0], m.heap[0].entry.key...)
	for {
		if err := m.heap[0].next(tx); err != nil {
			return err
		}
		if m.sink(); m.heap[0].entry.compare(hash, m.key) != 0 {
			return nil
		}
	}
}

func (m *merger) sink() {
	for at, h := 0, m.heap; 2*at+1 < len(h); {
		below := 2*at + 1
		if below+1 < len(h) && compareReaders(h[below+1], h[below]) < 0 {
			below++
		}
		if compareReaders(h[at], h[below]) < 0 {
			return
		}
		h[at], h[below], at = h[below], h[at], below
	}
}

// mergeSmallRuns joins the latest runs once there are several of about one size. Large runs wait for Compact, so that
// no commit takes long.
func (p *Part) mergeSmallRuns() error {
	const fanIn, smallest, largest = 8, 1 << 10, 4 << 20
	for limit := int64(smallest); limit <= largest; limit *= fanIn {
		runs := p.header.Runs
		from, alike := len(runs), 0
		for ; from > 0 && runs[from-1].Bytes < limit; from-- {
			if limit == smallest || runs[from-1].Bytes >= limit/fanIn {
				alike++
			}
		}
		if alike < fanIn {
			continue
		}
		if err := p.merge(context.Background(), from, func(*entry) bool { return true }, func() {}); err != nil {
			return err
		}
	}
	return nil
}

// Compact joins all runs into one, if the part has grown by half since that was last done. It drops for good the entries
// that were removed up to a commit. It stops early when ctx ends.
func (p *Part) Compact(ctx context.Context, upTo uint64) error {
	const fewEntries, manyUndone = 10_000, 64
	return p.index.locked(func() error {
		h := &p.header
		if countEntries(h.Runs) < h.Compacted+max(h.Compacted/2, fewEntries) && len(h.Undone) < manyUndone {
			return nil
		}
		pruned := h.Pruned
		keep := func(e *entry) bool {
			if !h.isRemoved(e) {
				e.removal = 0
			} else if e.removal <= upTo {
				pruned = max(pruned, e.removal)
				return false
			}
			return true
		}
		return p.merge(ctx, 0, keep, func() { h.Compacted, h.Pruned, h.Undone = countEntries(h.Runs), pruned, nil })
	})
}

// merge replaces the runs from one on. It writes the new run in several transactions, which bounds their memory, and
// calls done before the last of them stores the header.
func (p *Part) merge(ctx context.Context, from int, keep func(*entry) bool, done func()) error {
	const bytesAtOnce = 4 << 20
	x, h := p.index, &p.header
	old, w := slices.Clone(h.Runs[from:]), x.newRun()
	var m *merger
	for isDone := false; !isDone && ctx.Err() == nil; {
		err := x.db.Update(func(tx *bbolt.Tx) (err error) {
			if m == nil {
				m, err = newMerger(tx, old, 0, nil)
			}
			for ; err == nil && m.top() != nil && w.readyBytes < bytesAtOnce; err = m.next(tx) {
				if keep(m.top()) {
					w.add(m.top())
				}
			}
			if isDone = err == nil && m.top() == nil; !isDone {
				return cmp.Or(err, w.store(tx))
			}
			w.finish()
			h.Runs = append(h.Runs[:from], w.run)
			done()
			return cmp.Or(w.store(tx), deleteRuns(tx, old), writeRecord(tx, h.key(), h), writeRecord(tx, rootKey, &x.root))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
