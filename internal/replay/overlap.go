package replay

import (
	"context"
	"sync"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/position"
	"tap-mysql/internal/step"
)

// Overlap is the part of the log that the copy of a table with no key may hold too. Such rows cannot be sent twice without
// standing twice in the target. The copy is one query, which sees the table at a moment between two positions.
// A nil Overlap holds nothing.
type Overlap struct {
	base *baseline.Baseline
	feed *emit.Feed

	mu sync.Mutex
	// isPending is true until the query is about to be sent. It will then see every event that has been read.
	isPending bool
	// The query saw what lies before first, and nothing from end on. end is zero until that is known.
	first, end position.Offset
}

// NewOverlap gives the overlap of a copy that has yet to begin.
func NewOverlap(base *baseline.Baseline, feed *emit.Feed) *Overlap {
	return &Overlap{base: base, feed: feed, isPending: true}
}

// savedOverlap gives that of an earlier run's copy, or nil.
func savedOverlap(ctx context.Context, base *baseline.Baseline, b *bookmarks.Bookmark) (*Overlap, error) {
	if b.Memo.Overlap.IsZero() {
		return nil, nil
	}
	found, err := base.Locate(ctx, b.Memo.Overlap)
	if !found.IsUsable() {
		found.At = base.Start()
	}
	return &Overlap{end: found.At.Offset}, err
}

// Before is called before the copy's query is sent.
func (o *Overlap) Before(ctx context.Context) error {
	visible, err := o.base.Source().Log().VisibleEnd(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.isPending, o.first = err != nil, visible
	return err
}

// After is called once the query has seen the table.
func (o *Overlap) After(ctx context.Context) error {
	end, err := o.base.Source().Log().End(ctx)
	if err != nil {
		return err
	}
	if start := o.base.Start(); end != start.Offset {
		o.feed.Apply(step.NoteOverlap(position.Position{Offset: end, Server: start.Server}))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.end = end
	return nil
}

// holds reports whether the copy is sure to hold what the event did.
func (o *Overlap) holds(event *binlog.Event) bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.isPending || !o.first.IsZero() && event.Start.Compare(o.first) < 0
}

// mayHold reports whether it may.
func (o *Overlap) mayHold(event *binlog.Event) bool { return o != nil && !o.isPassedAt(event.Start) }

func (o *Overlap) isPassedAt(at position.Offset) bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.end.IsZero() && at.Compare(o.end) >= 0
}
