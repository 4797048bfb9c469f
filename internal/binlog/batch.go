package binlog

// batch holds copies of events until they can be given.
type batch struct {
	items []item
	bytes []byte
	// given counts the items that have been handed on or dropped.
	given int
	rollbacks
}

type item struct {
	role role
	// number is the event's place in its transaction.
	number   int
	from, to int
	table    *TableMap
}

// itemSize is about the memory that an item takes.
const itemSize = 40

func (b *batch) add(role role, number int, data []byte, table *TableMap) {
	from := len(b.bytes)
	if need := from + len(data); need > cap(b.bytes) {
		// Doubling leaves less garbage on the way to the limit than append does.
		b.bytes = append(make([]byte, 0, max(need, min(2*need, batchLimit+batchLimit/8))), b.bytes...)
	}
	b.bytes = append(b.bytes, data...)
	b.items = append(b.items, item{role, number, from, len(b.bytes), table})
}

func (b *batch) size() int { return len(b.bytes) + itemSize*len(b.items) }

func (b *batch) clear() {
	b.items, b.bytes, b.given, b.rollbacks = b.items[:0], emptied(b.bytes), 0, rollbacks{}
}

// next gives the next item that was not rolled back, or nil. A statement is given even so, because it may
// have written to a table that cannot roll back.
func (b *batch) next() *item {
	for b.given < len(b.items) {
		next := &b.items[b.given]
		b.given++
		if next.role != roleRows || !b.undone.has(next.number) {
			return next
		}
	}
	return nil
}
