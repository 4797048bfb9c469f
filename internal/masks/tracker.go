package masks

import (
	"context"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Tracker resolves the columns of a run's streams. It sees all their bookmarks, since a table may turn up under another
// stream's name. It serves one baseline at a time.
type Tracker struct {
	rules *Rules
	// saved holds the state's bookmarks that have column options, and current gives those of the run's feeds.
	saved   map[string]bookmarks.Bookmark
	current func() map[string]bookmarks.Bookmark

	base      *baseline.Baseline
	relatives []*relative
	// isTraced is true once the relatives' trails have been read at this baseline.
	isTraced bool

	review review
}

// NewTracker takes the config's options, which may be nil, and the state as the run found it.
func NewTracker(config *spec.Columns, state *bookmarks.State, current func() map[string]bookmarks.Bookmark) *Tracker {
	t := &Tracker{rules: NewRules(config), saved: map[string]bookmarks.Bookmark{}, current: current}
	if config == nil || state == nil {
		return t
	}
	for _, name := range state.Names() {
		// A stream whose bookmark cannot be read is refused once it is selected.
		if b, err := state.Get(name); err == nil && b.Memo.Columns.IsSet() {
			t.saved[name] = b
		}
	}
	return t
}

// Begin turns to a new baseline, before any stream is planned at it.
func (t *Tracker) Begin(base *baseline.Baseline) {
	t.base, t.relatives, t.isTraced = base, nil, false
	if len(t.rules.byStream) > 0 {
		t.relatives = t.findRelatives()
	}
}

// NeedsLineage reports whether Resolve has a use for the statements since the bookmark.
func (t *Tracker) NeedsLineage(b *bookmarks.Bookmark) bool {
	return len(t.rules.byStream) > 0 || b.Memo.Columns.IsSet()
}

// Resolve gives a stream's columns, and notes in its bookmark what the next plan must know. The lineage is nil unless the
// log has told how the bookmark's definition became the live one.
func (t *Tracker) Resolve(ctx context.Context, stream *spec.Stream, live *table.Table, lineage *ddl.Lineage, b *bookmarks.Bookmark) (*Columns, error) {
	c := t.columnsOf(stream, b)
	if !t.NeedsLineage(b) {
		return c, nil
	}
	own := history{b.Definition, b.Memo.Columns.Sent, lineage, t.mayBeAnother(c, live, lineage, b)}
	var histories []history
	if own.mayBeAnother && len(t.relatives) > 0 {
		if err := t.trace(ctx); err != nil {
			return nil, err
		}
		histories = t.inherit(c, stream.Name, live, b)
	}
	names := slices.Concat(namesOf(&live.Definition), namesOf(b.Definition))
	for _, h := range append(histories, own) {
		if h.before != nil {
			// The link must be there before a rename is followed. Where the name is still generated, today's formula counts.
			c.withholdGenerated(h.before, func(name string) bool { return live.Column(name) == nil || !live.Column(name).Generated })
		}
		names = append(names, c.follow(h, &live.Definition)...)
	}
	c.renamed = renamesIn(lineage)
	c.withholdGenerated(&live.Definition, func(string) bool { return true })
	c.note(b, &live.Definition, names)
	return c, t.review.take(c, &live.Definition)
}

// ResolveGone is Resolve for a table of which only the bookmark's definition is left.
func (t *Tracker) ResolveGone(stream *spec.Stream, b *bookmarks.Bookmark) *Columns {
	c := t.columnsOf(stream, b)
	c.withholdGenerated(b.Definition, func(string) bool { return true })
	c.note(b, b.Definition, namesOf(b.Definition))
	return c
}

func (t *Tracker) columnsOf(stream *spec.Stream, b *bookmarks.Bookmark) *Columns {
	c := t.rules.columnsOf(t.rules.patternsFor(stream.ID, stream.Name), &b.Memo.Columns)
	if t.rules.config.SelectionNames {
		c.isSelected = func(column string) bool { return stream.Choose(column) == spec.Selected }
	}
	return c
}
