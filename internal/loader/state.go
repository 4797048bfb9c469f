package loader

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"tap-mysql/internal/loader/jsonscan"
	"tap-mysql/internal/singer"
)

// state is the value of a STATE message.
type state struct {
	line  int64
	value []byte
}

// addState keeps two states at most: the newest, and the oldest, so that one is printed however busy the input is.
func (q *queue) addState(s state) {
	q.update(func() {
		if len(q.states) == 2 && q.isCommitted(q.states[1]) {
			q.states[0] = q.states[1]
		}
		q.states = append(q.states[:min(len(q.states), 1)], s)
	})
}

func (q *queue) isCommitted(s state) bool {
	return len(q.unfinished) == 0 || q.unfinished[0].line > s.line
}

// takeState waits for a state before which all is committed, and gives nil when there will be none.
func (q *queue) takeState() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		for i, s := range slices.Backward(q.states) {
			if q.isCommitted(s) {
				q.states = slices.Delete(q.states, 0, i+1)
				return withoutReceipts(s.value, q.receipts)
			}
		}
		if q.abandoned || q.drained() {
			return nil
		}
		q.changed.Wait()
	}
}

func printStates(q *queue, out io.Writer) error {
	for value := q.takeState(); value != nil; value = q.takeState() {
		if _, err := out.Write(append(value, '\n')); err != nil {
			return fmt.Errorf("cannot print the state: %w; check what reads stdout, then run again with the last saved state", err)
		}
	}
	return nil
}

// withoutReceipts takes the receipts out of every bookmark's unconfirmed hints, and changes no other byte.
func withoutReceipts(value []byte, receipts map[string]bool) []byte {
	if len(receipts) == 0 {
		return value
	}
	var edited []byte
	c, copied := jsonscan.New(value), 0
	eachMember(&c, "bookmarks", func() {
		eachMember(&c, "", func() {
			eachMember(&c, singer.UnconfirmedHints, func() {
				list := c.Value()
				edited = append(append(edited, value[copied:c.Offset()-len(list)]...), withoutItems(list, receipts)...)
				copied = c.Offset()
			})
		})
	})
	return append(edited, value[copied:]...)
}

// eachMember passes a value. If it is an object, visit passes the values that have the name, or all for "".
func eachMember(c *jsonscan.Cursor, name string, visit func()) {
	if c.Peek() != '{' {
		c.Value()
		return
	}
	for more := c.Open('{'); more; more = c.Next('}') {
		if found := c.Name(); name == "" || string(found) == `"`+name+`"` {
			visit()
		} else {
			c.Value()
		}
	}
}

func withoutItems(list []byte, unwanted map[string]bool) []byte {
	var kept [][]byte
	c, changed := jsonscan.New(list), false
	for more := c.Open('['); more; more = c.Next(']') {
		if item := c.Value(); unwanted[string(bytes.Trim(item, `"`))] {
			changed = true
		} else {
			kept = append(kept, item)
		}
	}
	if !changed {
		return list
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(kept, []byte(",")))
}
