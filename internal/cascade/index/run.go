package index

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"

	"go.etcd.io/bbolt"
)

// A run is entries in the order of hash and key, cut into blocks. A block is stored under the hash and key of its last
// entry, and the last block under endHash. It holds a checksum, its run's id, the place at which the block before it is
// stored, and its entries. So a reader can tell when a block is missing, which bbolt alone would not.

const (
	// blockBytes lets four blocks share a page.
	blockBytes = 900
	endHash    = ^Hash(0)
)

type run struct {
	ID      uint64 `json:"id"`
	Entries int64  `json:"entries"`
	Bytes   int64  `json:"bytes"`
}

func (r run) name() []byte { return binary.BigEndian.AppendUint64([]byte("run"), r.ID) }

func countEntries(runs []run) (entries int64) {
	for _, r := range runs {
		entries += r.Entries
	}
	return entries
}

func deleteRuns(tx *bbolt.Tx, runs []run) error {
	for _, r := range runs {
		if tx.DeleteBucket(r.name()) != nil {
			return errDamaged
		}
	}
	return nil
}

type entry struct {
	hash       Hash
	key, value []byte
	// removal is the serial of the commit that removed the entry, or 0.
	removal uint64
}

func (e *entry) compare(hash Hash, key []byte) int {
	if e.hash != hash {
		return cmp.Compare(e.hash, hash)
	}
	return bytes.Compare(e.key, key)
}

func placeOf(hash Hash, key []byte) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(key)), uint64(hash)), key...)
}

func checksum(key, content []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli) // It is made once, when it is first needed.
	return crc32.Update(crc32.Checksum(key, table), table, content)
}

func withChecksum(key, content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, crc32.Size+len(content)), checksum(key, content)), content...)
}

func checked(key, value []byte) (content []byte, err error) {
	if len(value) < crc32.Size || binary.BigEndian.Uint32(value) != checksum(key, value[crc32.Size:]) {
		return nil, errDamaged
	}
	return value[crc32.Size:], nil
}

// runWriter makes a run from entries that come in order.
type runWriter struct {
	run run
	// block is the one that is being filled, and hash is that of its last entry.
	block []byte
	hash  Hash
	// ready holds the blocks that are yet to be stored, of readyBytes in all.
	ready      []Entry
	readyBytes int
}

func (x *Index) newRun() *runWriter {
	x.root.LastRun++
	w := &runWriter{run: run{ID: x.root.LastRun}}
	w.beginBlock(nil)
	return w
}

func (w *runWriter) beginBlock(previous []byte) {
	w.block = binary.AppendUvarint(w.block[:0], w.run.ID)
	w.block = append(binary.AppendUvarint(w.block, uint64(len(previous))), previous...)
	w.hash = 0
}

// add writes the distance from the last hash, the key's length with two flags, the key, and then the value and the
// removal if there are any.
func (w *runWriter) add(e *entry) {
	flags := uint64(min(len(e.value), 1)) | min(e.removal, 1)<<1
	b := binary.AppendUvarint(w.block, uint64(e.hash-w.hash))
	b = append(binary.AppendUvarint(b, uint64(len(e.key))<<2|flags), e.key...)
	if len(e.value) > 0 {
		b = append(binary.AppendUvarint(b, uint64(len(e.value))), e.value...)
	}
	if e.removal != 0 {
		b = binary.AppendUvarint(b, e.removal)
	}
	w.block, w.hash = b, e.hash
	if w.run.Entries++; len(b) >= blockBytes+3*len(e.key) {
		w.endBlock(placeOf(e.hash, e.key))
	}
}

func (w *runWriter) endBlock(place []byte) {
	w.ready = append(w.ready, Entry{place, withChecksum(place, w.block)})
	w.readyBytes += len(w.block)
	w.run.Bytes += int64(len(w.block))
	w.beginBlock(place)
}

func (w *runWriter) finish() { w.endBlock(placeOf(endHash, nil)) }

func (w *runWriter) store(tx *bbolt.Tx) error {
	bucket, err := tx.CreateBucketIfNotExists(w.run.name())
	if err != nil {
		return err
	}
	bucket.FillPercent = 1
	for i := 0; err == nil && i < len(w.ready); i++ {
		err = bucket.Put(w.ready[i].Key, w.ready[i].Value)
	}
	w.ready, w.readyBytes = nil, 0
	return err
}

// runReader reads a run from some place on. It holds nothing of a transaction between calls.
type runReader struct {
	run run
	// age is higher for a later run.
	age int
	// entry is the current one. Its hash is endHash after the last.
	entry entry
	// place is where the block is stored, and rest is what follows the entry in it.
	place, block, rest []byte
}

// seek goes to the first entry at or after a hash and key.
func (r *runReader) seek(tx *bbolt.Tx, hash Hash, key []byte) error {
	err := r.load(tx, placeOf(hash, key))
	for err == nil {
		if err = r.next(tx); r.entry.compare(hash, key) >= 0 {
			break
		}
	}
	return err
}

// load reads the first block that is stored at or after a place.
func (r *runReader) load(tx *bbolt.Tx, from []byte) error {
	bucket := tx.Bucket(r.run.name())
	if bucket == nil {
		return errDamaged
	}
	place, value := bucket.Cursor().Seek(from)
	content, err := checked(place, value)
	if err != nil {
		return err
	}
	r.block = append(r.block[:0], content...)
	r.place, r.rest, r.entry.hash = bytes.Clone(place), r.block, 0
	if r.number() != r.run.ID || bytes.Compare(r.take(r.number()), from) >= 0 || bytes.Compare(place, from) < 0 {
		return errDamaged
	}
	return nil
}

func (r *runReader) next(tx *bbolt.Tx) error {
	for len(r.rest) == 0 {
		if Hash(binary.BigEndian.Uint64(r.place)) == endHash {
			r.entry = entry{hash: endHash}
			return nil
		}
		if err := r.load(tx, append(r.place, 0)); err != nil {
			return err
		}
	}
	e := &r.entry
	e.hash += Hash(r.number())
	flags := r.number()
	e.key, e.value, e.removal = r.take(flags>>2), nil, 0
	if flags&1 != 0 {
		e.value = r.take(r.number())
	}
	if flags&2 != 0 {
		e.removal = r.number()
	}
	return nil
}

// number and take read a block that has passed its checksum.
func (r *runReader) number() uint64 {
	number, size := binary.Uvarint(r.rest)
	r.rest = r.rest[size:]
	return number
}

func (r *runReader) take(size uint64) (taken []byte) {
	taken, r.rest = r.rest[:size], r.rest[size:]
	return taken
}
