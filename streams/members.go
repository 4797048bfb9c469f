package streams

import (
	"errors"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/merge"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
)

// enlist adds a table to the run.
func (r *run) enlist(wanted spec.Stream) (*entry, error) {
	name := wanted.SentAs()
	if member := r.wasMerged[name]; member != "" && !wanted.Member.IsSet() {
		return nil, fault.Input("%s would be sent as %q with no merge_into, and its copy would retire the rows that were merged into that stream, "+
			"such as those of %s; give it merge_into, or empty the target's table and remove the bookmarks that are sent as %[2]q", wanted.Table, name, member)
	}
	var bookmark bookmarks.Bookmark
	var err error
	if r.output.ReadState(func(state *bookmarks.State) { bookmark, err = findBookmark(state, wanted) }); err != nil {
		return nil, err
	}
	if r.streams[name] == nil {
		r.streams[name] = r.output.Stream(name)
	}
	e := &entry{feed: r.streams[name].Feed(wanted, bookmark, r.job.Progress.Stream(wanted.Name, wanted.Table))}
	r.entries = append(r.entries, e)
	return e, nil
}

// latestPosition gives the newest position that a tap saved for any of the entries.
func latestPosition(entries []*entry) (latest position.Position) {
	for _, e := range entries {
		if b := e.feed.Bookmark(); b.Delivered.Known && !b.Edits.Position && !b.Position.IsZero() && b.Position.Time.After(latest.Time) {
			latest = b.Position
		}
	}
	return latest
}

// unite gives the members that have been planned one SCHEMA for each stream, and stops those that cannot share it.
func unite(entries []*entry) {
	offers := map[*emit.Feed]merge.Offer{}
	for _, e := range entries {
		if e.work != nil && e.feed.Stopped() == nil && e.feed.Spec.Member.IsSet() {
			offers[e.feed] = e.work.Offer(e.feed.Bookmark())
		}
	}
	emit.Unite(offers)
}

// goesOnWithout reports whether a failed feed is a member whose stream has others that are well. Only a new run can
// pass a SCHEMA that must wait.
func (r *run) goesOnWithout(failed *entry) bool {
	// No new start would help a stream that waits for an ALTER in the destination.
	return plan.IsAlterDue(failed.err) || !errors.Is(failed.err, emit.ErrMustWait) && slices.ContainsFunc(r.entries, func(e *entry) bool {
		return e.feed.Stream == failed.feed.Stream && e.err == nil && e.phase != missing
	})
}

// retryFailed has the members planned again whose pause after a failure is over.
func (r *run) retryFailed() {
	if r.mustEnd() {
		return
	}
	for _, e := range r.inPhase(failed) {
		if time.Now().After(e.notBefore) {
			e.phase, e.restarts = waiting, 0
		}
	}
}
