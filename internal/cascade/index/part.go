package index

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
)

// PartID numbers the parts in the order in which they were made, from 1.
type PartID uint32

// Hash has HashBytes bytes.
type Hash uint64

// HashBytes is enough that a billion values seldom share a hash.
const HashBytes = 6

// mostPendingBytes is how much is gathered before a commit comes unasked.
const mostPendingBytes = 8 << 20

// header describes a part.
type header struct {
	ID PartID `json:"id"`
	// Spec is the caller's.
	Spec json.RawMessage `json:"spec"`
	// Users names those who need the part. It goes with the last of them.
	Users []string `json:"users"`
	// Runs are in the order of their age. Of two entries with one hash and key, the later run's holds.
	Runs []run `json:"runs"`
	// Compacted counts the entries that the last Compact left, and Stale what the caller has noted by NoteStale.
	Compacted int64 `json:"compacted"`
	Stale     int64 `json:"stale"`
	// LastRemoval is the serial of the last commit that removed an entry, and Pruned that up to which removals are final.
	LastRemoval uint64 `json:"last_removal"`
	Pruned      uint64 `json:"pruned"`
	// Undone holds [after, last] pairs of the serials whose removals do not count.
	Undone [][2]uint64 `json:"undone"`
}

// Part maps each hash to a set of keys, and each of those to a value. Find sees a change once it has been committed.
type Part struct {
	index *Index
	// The rest is guarded by the index's lock.
	header  header
	pending []change
	// arena holds the keys and values of pending.
	arena []byte
}

type change struct {
	hash           Hash
	at, key, value uint32
	isRemoval      bool
}

// NewPart starts an empty part, which lasts only if it gets a user.
func (x *Index) NewPart(spec json.RawMessage) *Part {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.root.LastPart++
	p := &Part{index: x, header: header{ID: x.root.LastPart, Spec: spec}}
	x.parts[p.header.ID], x.changed[p] = p, true
	return p
}

// Part gives a part, or nil if it is gone.
func (x *Index) Part(id PartID) *Part {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.parts[id]
}

// PartsByUser gives the parts that each user has.
func (x *Index) PartsByUser() map[string][]*Part {
	x.mu.Lock()
	defer x.mu.Unlock()
	found := map[string][]*Part{}
	for _, id := range slices.Sorted(maps.Keys(x.parts)) {
		for _, user := range x.parts[id].header.Users {
			found[user] = append(found[user], x.parts[id])
		}
	}
	return found
}

// ID gives the part's number.
func (p *Part) ID() PartID { return p.header.ID }

// Spec gives what NewPart was given.
func (p *Part) Spec() json.RawMessage { return p.header.Spec }

func (p *Part) edit(change func(*header)) {
	p.index.mu.Lock()
	defer p.index.mu.Unlock()
	change(&p.header)
	p.index.changed[p] = true
}

// Use adds a user.
func (p *Part) Use(user string) {
	p.edit(func(h *header) {
		if !slices.Contains(h.Users, user) {
			h.Users = append(h.Users, user)
		}
	})
}

// Release takes a user away.
func (p *Part) Release(user string) {
	p.edit(func(h *header) { h.Users = slices.DeleteFunc(h.Users, func(u string) bool { return u == user }) })
}

// NoteStale counts an entry that may be of no more use, and is not removed.
func (p *Part) NoteStale(entries int) { p.edit(func(h *header) { h.Stale += int64(entries) }) }

// Counts gives the number of entries on disk, with those that later ones replace, and of those that were noted as stale.
func (p *Part) Counts() (entries, stale int64) {
	p.index.mu.Lock()
	defer p.index.mu.Unlock()
	return countEntries(p.header.Runs), p.header.Stale
}

// Put adds an entry.
func (p *Part) Put(hash Hash, key, value []byte) error { return p.add(hash, key, value, false) }

// Remove takes an entry away. Undo brings it back with this value.
func (p *Part) Remove(hash Hash, key, value []byte) error { return p.add(hash, key, value, true) }

func (p *Part) add(hash Hash, key, value []byte, isRemoval bool) error {
	const bytesPerChange = 24
	x := p.index
	x.mu.Lock()
	if len(p.pending) == 0 {
		x.changed[p] = true
	}
	p.pending = append(p.pending, change{hash, uint32(len(p.arena)), uint32(len(key)), uint32(len(value)), isRemoval})
	p.arena = append(append(p.arena, key...), value...)
	x.pendingBytes += bytesPerChange + len(key) + len(value)
	isFull := x.pendingBytes >= mostPendingBytes
	x.mu.Unlock()
	if isFull {
		return x.Commit()
	}
	return nil
}

// Undo brings back the entries that were removed after a commit. It reports false if Compact has dropped some of them.
// Removals that are not committed yet stay.
func (p *Part) Undo(after uint64) (isWhole bool) {
	x, h := p.index, &p.header
	x.mu.Lock()
	defer x.mu.Unlock()
	if h.LastRemoval > after {
		h.Undone = append(slices.DeleteFunc(h.Undone, func(span [2]uint64) bool { return span[0] >= after }), [2]uint64{after, h.LastRemoval})
		x.changed[p] = true
	}
	return h.Pruned <= after
}

// isRemoved reports whether an entry is the record of a removal that counts.
func (h *header) isRemoved(e *entry) bool {
	return e.removal != 0 && !slices.ContainsFunc(h.Undone, func(span [2]uint64) bool { return span[0] < e.removal && e.removal <= span[1] })
}

// write turns the pending changes into a run, and stores the header.
func (p *Part) write(tx *bbolt.Tx) error {
	x, h := p.index, &p.header
	defer func() { p.pending, p.arena = nil, nil }()
	if len(h.Users) == 0 {
		delete(x.parts, h.ID)
		runs := h.Runs
		h.Runs = nil
		return cmp.Or(deleteRuns(tx, runs), tx.Bucket(recordsBucket).Delete(h.key()))
	}
	if len(p.pending) == 0 {
		return writeRecord(tx, h.key(), h)
	}
	keyOf := func(c *change) []byte { return p.arena[c.at : c.at+c.key] }
	slices.SortFunc(p.pending, func(a, b change) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Or(bytes.Compare(keyOf(&a), keyOf(&b)), cmp.Compare(a.at, b.at))
	})
	w := x.newRun()
	for i := range p.pending {
		c := &p.pending[i]
		if i+1 < len(p.pending) && p.pending[i+1].hash == c.hash && bytes.Equal(keyOf(&p.pending[i+1]), keyOf(c)) {
			continue
		}
		e := entry{hash: c.hash, key: keyOf(c), value: p.arena[c.at+c.key:][:c.value]}
		if c.isRemoval {
			e.removal, h.LastRemoval = x.root.Serial, x.root.Serial
		}
		w.add(&e)
	}
	w.finish()
	h.Runs = append(h.Runs, w.run)
	return cmp.Or(w.store(tx), writeRecord(tx, h.key(), h))
}

func (h *header) key() []byte { return binary.BigEndian.AppendUint32([]byte("part"), uint32(h.ID)) }

// Entry is a key of a hash, with its value.
type Entry struct{ Key, Value []byte }

// Find visits the entries of a hash. The visitor may use the index, and keep what it is given.
func (p *Part) Find(hash Hash, visit func(Entry) error) error {
	var after []byte
	for {
		var page []Entry
		err := p.index.locked(func() error {
			return p.index.db.View(func(tx *bbolt.Tx) (err error) {
				page, err = p.findPage(tx, hash, after)
				return err
			})
		})
		for i := 0; err == nil && i < len(page); i++ {
			err = visit(page[i])
		}
		if err != nil || len(page) < pageEntries {
			return err
		}
		after = page[len(page)-1].Key
	}
}

// pageEntries bounds the memory of a Find.
const pageEntries = 20_000

func (p *Part) findPage(tx *bbolt.Tx, hash Hash, after []byte) (page []Entry, err error) {
	m, err := newMerger(tx, p.header.Runs, hash, after)
	for err == nil && len(page) < pageEntries {
		e := m.top()
		if e == nil || e.hash != hash {
			break
		}
		if !p.header.isRemoved(e) && (after == nil || bytes.Compare(e.key, after) > 0) {
			page = append(page, Entry{bytes.Clone(e.key), bytes.Clone(e.value)})
		}
		err = m.next(tx)
	}
	return page, err
}
