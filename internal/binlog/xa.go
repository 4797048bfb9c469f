package binlog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"tap-mysql/internal/position"
)

// preparedSet holds the XA transactions whose rows have passed and whose outcome has not.
type preparedSet struct {
	byXID map[string]preparation
	// size is the memory of their batches.
	size int
	// unsearched is the end of the part of the log that was neither read nor searched.
	unsearched position.Offset
}

// preparation is the first half of an XA transaction. Without a batch it has to be read again.
type preparation struct {
	start position.Offset
	rollbacks
	batch *batch
}

func (s *preparedSet) add(tx *transaction, b *batch, overflowed bool) {
	s.take(tx.xid)
	p := preparation{start: tx.start, rollbacks: tx.rollbacks}
	if !overflowed && s.size+b.size() <= batchLimit {
		p.batch = &batch{items: slices.Clone(b.items), bytes: slices.Clone(b.bytes), rollbacks: tx.rollbacks}
		s.size += b.size()
	}
	if s.byXID == nil {
		s.byXID = map[string]preparation{}
	}
	s.byXID[tx.xid] = p
}

func (s *preparedSet) take(xid string) (preparation, bool) {
	p, found := s.byXID[xid]
	if delete(s.byXID, xid); p.batch != nil {
		s.size -= p.batch.size()
	}
	return p, found
}

// commitPrepared gives the rows that an XA COMMIT makes final.
func (r *Reader) commitPrepared(ctx context.Context) (ready bool, err error) {
	xid := r.cursor.tx.xid
	p, found := r.prepared.take(xid)
	if !found {
		if err := r.searchPrepared(ctx, xid); err != nil {
			return false, err
		}
		p, found = r.prepared.take(xid)
	}
	switch {
	case !found:
		r.phase = finished
		reason := fmt.Sprintf("the XA transaction %s was committed, but its changes were logged in a file that has been purged", xid)
		return true, r.present(roleLoss, []byte(reason), nil)
	case p.batch == nil:
		r.startReplay(p.start, p.rollbacks)
	default:
		r.batch, r.current.keepsAll, r.phase = *p.batch, true, draining
	}
	return false, nil
}

// searchPrepared reads the files before the reader's start, newest first, until one leaves the
// transaction prepared. It notes the others that they leave prepared too, so that no file is read twice.
func (r *Reader) searchPrepared(ctx context.Context, xid string) error {
	files, err := r.log.files(ctx)
	if err != nil {
		return err
	}
	s := &r.prepared
	for _, file := range slices.Backward(files) {
		start := file.At(firstEvent)
		if start.Compare(s.unsearched) >= 0 {
			continue
		}
		open := map[string]preparation{}
		_, err := r.log.walk(ctx, start, earlier(file, s.unsearched), func(tx *transaction) bool {
			if delete(open, tx.xid); tx.fate == prepared {
				open[tx.xid] = preparation{start: tx.start, rollbacks: tx.rollbacks}
			}
			return true
		})
		if err != nil {
			return err
		}
		maps.Copy(open, s.byXID) // An XID can be used again, and its latest use counts.
		s.byXID, s.unsearched = open, start
		if _, found := open[xid]; found {
			break
		}
	}
	return nil
}
