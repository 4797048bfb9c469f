package binlog

import "tap-mysql/internal/room"

// batch holds copies of events until they can be given.
type batch struct {
	items []item
	bytes []byte
	// given counts the items that have been handed on or dropped.
	given int
	rollbacks
	// lent is the last item's event, if that alone fills the batch. It is not copied, since a full batch is given or
	// dropped before the next event is read.
	lent []byte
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

// addRows adds an event that does not end its transaction.
func (b *batch) addRows(number int, event []byte, table *TableMap) {
	if len(event) >= batchLimit {
		b.lent, event = event, nil
	}
	b.add(roleRows, number, event, table)
}

// data gives the event of the item that next gave last.
func (b *batch) data(last *item) []byte {
	if b.lent != nil && b.given == len(b.items) {
		return b.lent
	}
	return b.bytes[last.from:last.to]
}

func (b *batch) size() int { return len(b.bytes) + len(b.lent) + itemSize*len(b.items) }

func (b *batch) clear() {
	b.items, b.bytes, b.given, b.rollbacks, b.lent = b.items[:0], room.Emptied(b.bytes), 0, rollbacks{}, nil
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
