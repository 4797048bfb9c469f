package masks

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// relative is a stream whose table has masked columns, and so must be known again under any name.
type relative struct {
	stream   string
	bookmark bookmarks.Bookmark
	patterns []string
	// masked names columns of the bookmark's definition.
	masked []string
	// names holds the ways to read the bookmark's "database.table".
	names []table.Name

	trail trail
}

// trail is what has become of a relative's table since its bookmark.
type trail struct {
	// from is its name in the log then, and now the one that the log leads to. That is zero if it was dropped.
	from, now table.Name
	// steps is empty if the log has nothing to say.
	steps []ddl.Step
	// isLost is true if the table has gone or is another, and the log does not lead to it.
	isLost bool
}

// lineage follows the table under its first name.
func (t *trail) lineage(before, live *table.Definition) *ddl.Lineage {
	steps := t.steps
	if t.now != t.from {
		steps = append(slices.Clip(steps), ddl.Step{Kind: ddl.Rename, Table: t.now, Other: t.from})
	}
	return ddl.Follow(t.from, before, live, steps)
}

func (t *Tracker) findRelatives() (relatives []*relative) {
	all := maps.Clone(t.saved)
	maps.Copy(all, t.current())
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := &relative{stream: name, bookmark: all[name]}
		noted, dotted := &r.bookmark.Memo.Columns, r.bookmark.Delivered.Table
		// The mask may be newer than the bookmark.
		c := t.rules.columnsOf(t.rules.configured(append(t.rules.patternsFor(name), noted.Patterns...)), noted)
		r.patterns = slices.Concat(c.own, c.inherited)
		r.masked = slices.DeleteFunc(namesOf(r.bookmark.Definition), func(column string) bool { return !c.IsMasked(column) })
		for at := range len(dotted) {
			if dotted[at] == '.' {
				r.names = append(r.names, table.Name{Database: dotted[:at], Table: dotted[at+1:]})
			}
		}
		if len(r.masked) > 0 {
			relatives = append(relatives, r)
		}
	}
	return relatives
}

// inherit gives a table the masks of each stream that it may have been, and gives its history from each.
func (t *Tracker) inherit(c *Columns, stream string, live *table.Table, b *bookmarks.Bookmark) (histories []history) {
	name := t.base.LogName(live.Name)
	for _, r := range t.relatives {
		h, noted := history{before: r.bookmark.Definition.WithLabelsShown(&live.Definition)}, &r.bookmark.Memo.Columns
		switch {
		case r.stream == stream:
			b.Memo.Columns.HasLeft = r.hasLeft()
			continue
		case r.trail.now == name:
			h.lineage = r.trail.lineage(h.before, &live.Definition)
		case t.isSameTable(r, live):
		case (noted.HasLeft || r.trail.isLost) && r.isLike(&live.Definition) && (b.Definition == nil || !resembles(b.Definition, &live.Definition)):
		case b.Definition == nil && r.isSiblingOf(live, c):
			// It may have been made with the columns that the other has been migrated to.
			c.adopt(nil, noted.Links)
			if slices.ContainsFunc(r.masked, func(column string) bool { return live.Column(column) == nil }) && !slices.ContainsFunc(namesOf(&live.Definition), c.IsMasked) {
				histories = append(histories, h)
			}
			continue
		default:
			continue
		}
		c.adopt(r.patterns, noted.Links)
		histories = append(histories, h)
	}
	return histories
}

// mayBeAnother reports whether the table may not be the one that the stream's bookmark was made for.
func (t *Tracker) mayBeAnother(c *Columns, live *table.Table, lineage *ddl.Lineage, b *bookmarks.Bookmark) bool {
	if t.base == nil {
		return false
	}
	identity := t.base.Identity(live.Name)
	switch {
	case b.Definition == nil, b.Memo.IsGone:
		return true
	case !b.Definition.SameLayout(&live.Definition), identity.Contradicts(b.Memo.Identity):
		return lineage == nil || lineage.HasHoles
	case isSameStorage(identity, b.Memo.Identity):
		return false
	}
	// Without InnoDB's numbers, nothing but the log tells twins apart.
	return slices.ContainsFunc(t.relatives, func(r *relative) bool {
		adds := slices.ContainsFunc(r.patterns, func(p string) bool { return !slices.Contains(c.own, p) && !slices.Contains(c.inherited, p) })
		return adds && !identity.Contradicts(r.bookmark.Memo.Identity) && slices.Equal(namesOf(r.bookmark.Definition), namesOf(&live.Definition))
	})
}

func isSameStorage(a, b table.Identity) bool {
	return a.InnoDB != "" && a.InnoDB == b.InnoDB && a.Server == b.Server
}

// isSameTable also holds for the working tables of an online schema change.
func (t *Tracker) isSameTable(r *relative, live *table.Table) bool {
	isIts := func(name table.Name) bool { return slices.Contains(r.names, name) }
	return isIts(live.Name) || ddl.IsHelperTable(live.Name, isIts) || isSameStorage(t.base.Identity(live.Name), r.bookmark.Memo.Identity)
}

// hasLeft reports whether the masked rows may be in a table of another name.
func (r *relative) hasLeft() bool {
	isElsewhere := r.trail.now != table.Name{} && r.trail.now != r.trail.from
	return r.bookmark.Memo.Columns.HasLeft || r.trail.isLost || isElsewhere
}

// isLike reports whether a table could well be the relative's: it has most of its columns, and a masked one or all of its types.
func (r *relative) isLike(live *table.Definition) bool {
	before := r.bookmark.Definition
	hasTypes := slices.EqualFunc(before.Columns, live.Columns, func(a, b table.Column) bool { return a.Type == b.Type && a.Length == b.Length })
	hasMasked := slices.ContainsFunc(r.masked, func(column string) bool { return live.Column(column) != nil })
	return (hasTypes || hasMasked) && resembles(before, live)
}

// resembles reports whether a table has more than half of another's columns.
func resembles(before, live *table.Definition) bool {
	kept := slices.DeleteFunc(namesOf(before), func(column string) bool { return live.Column(column) == nil })
	return 2*len(kept) > len(before.Columns)
}

// isSiblingOf reports whether a table is another tenant's or shard's, under a pattern that they share.
func (r *relative) isSiblingOf(live *table.Table, c *Columns) bool {
	stem := func(name table.Name) string { return strings.Join(strings.FieldsFunc(name.Table, unicode.IsDigit), "") }
	return slices.ContainsFunc(r.patterns, func(p string) bool { return slices.Contains(c.own, p) }) &&
		slices.ContainsFunc(r.names, func(name table.Name) bool { return name.Table == live.Name.Table || stem(name) == stem(live.Name) })
}

// trace reads every relative's trail, with one pass over the log.
func (t *Tracker) trace(ctx context.Context) error {
	if t.isTraced {
		return nil
	}
	var names []table.Name
	for _, r := range t.relatives {
		names = append(names, r.names...)
	}
	identities, err := t.base.Source().Identities(ctx, names)
	if err != nil {
		return err
	}
	starts, journal, err := t.readJournal(ctx, names)
	if err != nil {
		return err
	}
	for _, r := range t.relatives {
		r.trail.isLost = true
		for _, name := range r.names {
			if identity, exists := identities[name]; exists && !identity.Contradicts(r.bookmark.Memo.Identity) {
				r.trail.isLost = false
			}
			if start, isUsable := starts[r]; isUsable {
				r.followTable(t.base.LogName(name), journal[t.base.LogName(name)], start)
			}
		}
		// A table that was dropped may have been copied first.
		r.trail.isLost = r.trail.isLost && r.trail.now == table.Name{}
	}
	t.isTraced = true
	return nil
}

// readJournal gives where the log goes on for each relative for which it does, and the statements from the earliest such place.
func (t *Tracker) readJournal(ctx context.Context, names []table.Name) (map[*relative]position.Position, baseline.Journal, error) {
	starts, located, earliest := map[*relative]position.Position{}, map[string]baseline.Location{}, t.base.Start()
	if t.base.NoLog() != nil {
		return nil, nil, nil
	}
	for _, r := range t.relatives {
		saved := r.bookmark.Position
		key := saved.Server + saved.Fingerprint + saved.String()
		if _, isKnown := located[key]; !isKnown {
			found, err := t.base.Locate(ctx, saved)
			if concernsAll(err) {
				return nil, nil, err
			}
			located[key] = found
		}
		if found := located[key]; found.IsUsable() && !found.At.IsZero() {
			if starts[r] = found.At; found.At.Compare(earliest.Offset) < 0 {
				earliest = found.At
			}
		}
	}
	journal, err := t.base.JournalOf(ctx, names, earliest)
	if err != nil && !concernsAll(err) {
		return nil, nil, nil //nolint:nilerr // A log that cannot be read says nothing, and then likeness counts.
	}
	return starts, journal, err
}

// followTable keeps to the name through an online schema change, whose old table is known by its own.
func (r *relative) followTable(name table.Name, entries []baseline.Entry, start position.Position) {
	found := trail{from: name, now: name, isLost: r.trail.isLost}
	// proper is its last name that is no helper's.
	isTouched, proper := false, name
	for _, e := range entries {
		if e.IsBefore(start) {
			continue
		}
		found.steps, isTouched = append(found.steps, e.Step), isTouched || e.Step.Touches(name) && !e.Step.IfNotExists
		isProper := func(other table.Name) bool { return other == proper }
		switch s := &e.Step; {
		case s.Kind == ddl.Rename && (s.Table == found.now || s.Other == proper && ddl.IsShadowOf(s.Table, proper)):
			if found.now = s.Other; !ddl.IsHelperTable(s.Other, isProper) {
				proper = s.Other
			}
		case (s.Kind == ddl.Drop || s.Kind == ddl.DropDatabase) && s.Touches(found.now):
			found.now = table.Name{}
		}
	}
	if isTouched {
		r.trail = found
	}
}
