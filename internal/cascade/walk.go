package cascade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/table"
)

// Settle follows the queued changes through the index, and has the rows that they may have reached read again.
//
// It looks them up later than they were logged, which is safe. The index then names the rows that the target holds under a
// parent now, and a row that has left it meanwhile has been sent since.
func (w *Watch) Settle(ctx context.Context) error {
	busy, links, values, indexed := w.busy, w.links, w.values, w.indexed
	if w.busy, w.links, w.values, w.indexed = nil, nil, nil, nil; indexed == nil {
		return nil
	}
	x := indexed.keeper.index
	s := &settling{index: x, unwritten: map[filing]bool{}, stale: map[*index.Part]int{}}
	err := indexed.keeper.hasher.weigh(ctx, indexed.base.Source(), values)
	for i := 0; err == nil && i < len(links); i++ {
		err = s.fileLink(links[i])
	}
	if err == nil {
		if err := each(busy, func(c *Child) error { return s.settle(ctx, c) }); err != nil {
			return w.abandon(err)
		}
		for store, count := range s.stale {
			store.NoteStale(count)
		}
		err = x.Commit()
	}
	if err != nil {
		return w.abandon(err)
	}
	return nil
}

// abandon answers work that was taken from the queues and not done, so that no bookmark may pass it.
func (w *Watch) abandon(cause error) error {
	indexed := slices.DeleteFunc(slices.Clone(w.children), func(c *Child) bool { return len(c.parts) == 0 })
	for _, c := range indexed {
		c.isOwing = true
	}
	return each(indexed, func(*Child) error { return cause })
}

// settling is one call of Settle.
type settling struct {
	index *index.Index
	// unwritten has the places of the links that a Find would not see yet.
	unwritten map[filing]bool
	stale     map[*index.Part]int
}

type filing struct {
	part *index.Part
	hash index.Hash
}

func (s *settling) fileLink(link queuedLink) error {
	if link.replaces {
		s.stale[link.part.store]++
	}
	if link.values == nil {
		return nil
	}
	row := make([]index.Hash, len(link.values))
	for i, d := range link.values {
		row[i] = d.hash
	}
	return s.put(link.part, row)
}

func (s *settling) put(p *part, row []index.Hash) error {
	return p.putLink(row, func(hash index.Hash) { s.unwritten[filing{p.store, hash}] = true })
}

func (s *settling) settle(ctx context.Context, c *Child) error {
	// A chunk that was read before these changes has to be in the index before they are looked up.
	c.reader.Hold()
	if err := c.indexer.Secure(); err != nil {
		return err
	}
	clear(s.unwritten)
	for i := range c.queue {
		walk := walk{settling: s, child: c, change: &c.queue[i]}
		if err := walk.run(ctx); err != nil {
			return err
		}
	}
	c.queue = nil
	return nil
}

// walk follows one change of a parent to one child.
type walk struct {
	*settling
	child  *Child
	change *queuedChange
	// steps are taken in the order in which they come up, so that a row's changes reach its children in theirs.
	steps []walkStep
	seen  map[walkKey]bool
}

// walkStep is a hop with the values that its key's columns had, and those that they get.
type walkStep struct {
	hop           *hop
	fields        []field
	before, after []index.Hash
}

type walkKey struct {
	hop    *hop
	values string
}

func (w *walk) run(ctx context.Context) error {
	o := w.change.outcome
	for i, h := range o.hops {
		if o.fields[i] == nil {
			continue
		}
		s := walkStep{hop: h, fields: o.fields[i]}
		for _, name := range h.key.ParentColumns {
			at := indexOfName(o.first.columns, name)
			if s.before = append(s.before, w.change.before[at].hash); w.change.after != nil {
				s.after = append(s.after, w.change.after[at].hash)
			}
		}
		w.steps = append(w.steps, s)
	}
	for ; len(w.steps) > 0; w.steps = w.steps[1:] {
		if err := w.take(ctx, w.steps[0]); err != nil {
			return err
		}
	}
	for _, h := range o.byValue {
		condition, err := w.newValues(h)
		if err == nil {
			err = w.child.reader.RereadWhere(ctx, condition)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) take(ctx context.Context, s walkStep) error {
	for _, p := range w.child.parts {
		lane := -1
		if p.name() == s.hop.table {
			lane = p.laneFor(s.hop.key, s.fields)
		}
		var err error
		switch hash := combine(lane, s.before...); {
		case lane < 0:
		case !p.holdsLinks():
			err = w.rereadRows(ctx, p, lane, hash)
		default:
			if err = w.followLinks(p, lane, hash, &s); err == nil {
				err = w.followLinks(p, lane, combine(lane), &s)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rereadRows takes the rows from the index. Reading them again puts back those that are still there.
func (w *walk) rereadRows(ctx context.Context, p *part, lane int, hash index.Hash) error {
	c := w.child
	return p.store.Find(hash, func(entry index.Entry) error {
		key, record, err := c.indexer.take(p, lane, hash, entry, c.work.Shape.Key)
		if err != nil {
			return err
		}
		return c.reader.Reread(ctx, key, record, w.change.at)
	})
}

// followLinks does to the links what the server did to the rows, but keeps the old ones too.
func (w *walk) followLinks(p *part, lane int, hash index.Hash, s *walkStep) error {
	if w.unwritten[filing{p.store, hash}] {
		if err := w.index.Commit(); err != nil {
			return err
		}
		clear(w.unwritten)
	}
	return p.store.Find(hash, func(entry index.Entry) error {
		w.stale[p.store]++
		before := readHashes(entry.Key, len(p.Columns))
		after := slices.Clone(before)
		for i := 0; i < len(p.Lanes[lane]) && !s.hop.isDelete; i++ {
			if after[p.Lanes[lane][i]] = nullHash; s.hop.becomes[i].origin != nullOrigin {
				after[p.Lanes[lane][i]] = s.after[i]
			}
		}
		for _, next := range s.hop.next {
			if places := p.places(next.key.ParentColumns); places != nil {
				w.queue(walkStep{hop: next, fields: pick(p.Columns, places), before: pick(before, places), after: pick(after, places)})
			}
		}
		if slices.Equal(before, after) {
			return nil
		}
		return w.put(p, after)
	})
}

func (w *walk) queue(s walkStep) {
	var values []byte
	for _, hash := range slices.Concat(s.before, s.after) {
		values = appendHash(values, hash)
	}
	if w.seen == nil {
		w.seen = map[walkKey]bool{}
	}
	if key := (walkKey{s.hop, string(values)}); !w.seen[key] && !slices.Contains(s.before, nullHash) {
		w.seen[key], w.steps = true, append(w.steps, s)
	}
}

// newValues gives a condition that all the rows meet which a hop has updated.
func (w *walk) newValues(h *hop) (string, error) {
	var conditions []string
	for i, name := range h.columns {
		column, from := w.child.work.Shape.Table.Column(name), h.becomes[i].origin
		switch {
		case from == unknownOrigin:
		case from == nullOrigin || w.change.after[from].token == nil:
			conditions = append(conditions, table.Quote(name)+" IS NULL")
		default:
			condition, err := keyset.Order{column}.Among([]keyset.Key{{string(w.change.after[from].token)}})
			if err != nil {
				return "", fmt.Errorf("column %s cannot be compared with the new value of its parent", name) // The error would quote it.
			}
			conditions = append(conditions, condition)
		}
	}
	return strings.Join(conditions, " AND "), nil
}
