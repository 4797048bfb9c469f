// Package spool stands between a query and a reader that may be slow, so that the query can end. The server holds a
// table's metadata lock for as long as a result is unread, and behind an ALTER that waits for it, so does every
// other query on that table.
package spool

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"tap-mysql/internal/room"
)

const (
	// patience is how long one query waits for its reader in all, before the rest of its result is set aside.
	patience = 3 * time.Second
	// window is how far a query may be ahead of its reader without waiting.
	window = 256 << 10
	// memoryLimit holds a whole page of a table, so that only an unbounded query needs a file.
	memoryLimit = 10 << 20
	// spareBlocks are kept for reuse.
	spareBlocks = 2
	forever     = time.Duration(math.MaxInt64)
)

// Spool hands blocks to a reader in order. It serves one goroutine and one query at a time, and each query ends with
// Drain or Drop.
type Spool struct {
	deliver func([]byte) error
	// waited is how much of the patience this query has used.
	waited    time.Duration
	hasWarned bool
	// moved gets a signal when a block has been delivered, and when delivery stops.
	moved chan struct{}

	mu sync.Mutex
	// The blocks in memory are older than those in the file. held also counts the one that is being delivered.
	memory       [][]byte
	held         int
	file         overflow
	spare        [][]byte
	isDelivering bool
	err          error
}

// New gives a Spool that calls deliver from another goroutine. A block is valid until deliver returns.
func New(deliver func(block []byte) error) *Spool {
	return &Spool{deliver: deliver, moved: make(chan struct{}, 1)}
}

// Write takes a block, and gives an empty one to fill next. It waits for the reader only briefly, unless there is
// no room to set the block aside.
func (s *Spool) Write(ctx context.Context, block []byte) ([]byte, error) {
	if noRoom := s.add(block); noRoom != nil {
		if !s.hasWarned {
			s.hasWarned = true
			slog.Warn(fmt.Sprintf("the target is slow and rows cannot be set aside (%v), so their query stays open and an ALTER of "+
				"its table would wait; point TMPDIR at a folder with room", noRoom))
		}
		if err := s.await(ctx, forever, s.isIdle); err != nil {
			return block[:0], err
		}
		_ = s.add(block) // An idle spool takes any block.
	}
	began := time.Now()
	err := s.await(ctx, patience-s.waited, func() bool { return s.held <= window && s.file.isEmpty() })
	s.waited += time.Since(began)
	return s.takeSpare(), err
}

// Drain waits until every block has been delivered. If ctx ends first, it drops the rest.
func (s *Spool) Drain(ctx context.Context) error {
	err := s.await(ctx, forever, s.isIdle)
	s.Drop()
	return err
}

// Drop forgets the blocks that are waiting. It lets the one that is being delivered end, so none comes afterwards.
func (s *Spool) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory = nil
	s.file.close()
	for s.isDelivering {
		s.mu.Unlock()
		<-s.moved
		s.mu.Lock()
	}
	s.held, s.waited, s.err = 0, 0, nil
}

func (s *Spool) isIdle() bool { return !s.isDelivering }

// add fails if the block belongs in the file and that has no room.
func (s *Spool) add(block []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return nil
	case s.file.isEmpty() && (s.held == 0 || s.held+len(block) <= memoryLimit):
		s.memory, s.held = append(s.memory, block), s.held+len(block)
	default:
		if err := s.file.push(block); err != nil {
			return err
		}
		s.recycle(block)
	}
	if !s.isDelivering {
		s.isDelivering = true
		go s.deliverAll()
	}
	return nil
}

func (s *Spool) deliverAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && (len(s.memory) > 0 || !s.file.isEmpty()) {
		var block []byte
		if block, s.err = s.next(); s.err != nil {
			break
		}
		s.mu.Unlock()
		err := s.deliver(block)
		s.mu.Lock()
		s.held, s.err = s.held-len(block), err
		s.recycle(block)
		s.signal()
	}
	s.isDelivering = false
	s.signal()
}

func (s *Spool) next() ([]byte, error) {
	if len(s.memory) == 0 {
		block, err := s.file.pop(s.popSpare())
		s.held += len(block)
		return block, err
	}
	block := s.memory[0]
	s.memory[0], s.memory = nil, s.memory[1:]
	return block, nil
}

func (s *Spool) signal() {
	select {
	case s.moved <- struct{}{}:
	default:
	}
}

// await returns when the condition holds, delivery has failed or the limit is over.
func (s *Spool) await(ctx context.Context, limit time.Duration, holds func() bool) error {
	var over <-chan time.Time
	for {
		s.mu.Lock()
		isMet, err := holds(), s.err
		s.mu.Unlock()
		if isMet || err != nil || limit <= 0 {
			return err
		}
		if over == nil && limit != forever {
			over = time.After(limit)
		}
		select {
		case <-s.moved:
		case <-over:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Spool) recycle(block []byte) {
	if len(s.spare) < spareBlocks && cap(block) < room.Huge {
		s.spare = append(s.spare, block[:0])
	}
}

func (s *Spool) takeSpare() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.popSpare()
}

func (s *Spool) popSpare() (block []byte) {
	if last := len(s.spare) - 1; last >= 0 {
		block, s.spare[last], s.spare = s.spare[last], nil, s.spare[:last]
	}
	return block
}
