package masks

import (
	"maps"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/convert"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/table"
)

// Links only ever grow while a name is in use. A run may stop anywhere between two definitions, and the next then follows
// the same renames again; and rows of the log are read by the names of their own time.

// history is how a table came from an earlier definition.
type history struct {
	before *table.Definition
	// sent holds the options with which that was delivered.
	sent []memo.Sent
	// lineage is nil unless the log has told.
	lineage *ddl.Lineage
	// mayBeAnother is true if the live table may not be the one that had that definition.
	mayBeAnother bool
}

// follow links the columns of the live table to those that they were. It gives all the names that the log has in between.
func (c *Columns) follow(h history, live *table.Definition) (names []string) {
	if h.before == nil {
		return nil
	}
	threads := threadsOf(h.lineage)
	for _, thread := range threads {
		c.shareWithin(thread.names)
		names = append(names, thread.names...)
	}
	c.doubtUnmasked(h, threads, live)
	if h.lineage == nil || h.lineage.HasHoles {
		c.doubtLookalikes(h.before, live)
	}
	return names
}

// thread is the names that one column has had, in order.
type thread struct {
	names     []string
	isDropped bool
}

// threadsOf gives one for each column that a statement changed.
func threadsOf(lineage *ddl.Lineage) (threads []*thread) {
	if lineage == nil {
		return nil
	}
	byName := map[string]*thread{}
	take := func(name string) *thread {
		t := byName[strings.ToLower(name)]
		if delete(byName, strings.ToLower(name)); t == nil {
			t = &thread{names: []string{name}}
			threads = append(threads, t)
		}
		return t
	}
	for _, changes := range lineage.Changes {
		moved := map[string]*thread{}
		for _, change := range changes {
			switch change.Effect {
			case ddl.Dropped:
				take(change.Column).isDropped = true
			case ddl.Renamed:
				t := take(change.Was)
				t.names, moved[strings.ToLower(change.Column)] = append(t.names, change.Column), t
			case ddl.AddedEmpty, ddl.AddedFilled:
				threads = append(threads, &thread{names: []string{change.Column}})
			}
		}
		maps.Copy(byName, moved)
	}
	return threads
}

func renamesIn(lineage *ddl.Lineage) map[string]string {
	renamed := map[string]string{}
	for _, t := range threadsOf(lineage) {
		if !t.isDropped && len(t.names) > 1 {
			renamed[strings.ToLower(t.names[len(t.names)-1])] = t.names[0]
		}
	}
	return renamed
}

// shareWithin gives each of a column's names what any of them has. That goes back in time too, for a config that already
// has the new name.
func (c *Columns) shareWithin(names []string) {
	var shared []memo.Link
	for _, name := range names {
		shared = append(shared, c.linksOf(name)...)
		if slices.ContainsFunc(c.direct(name), ruling.hasOptions) {
			shared = append(shared, memo.Link{Kind: memo.Renamed, Origin: name})
		}
	}
	for _, name := range names {
		for _, link := range shared {
			c.link(name, link.Kind, link.Origin)
		}
	}
}

// doubtUnmasked serves a config from which a mask was removed because its column or its table went. The log still holds its values.
func (c *Columns) doubtUnmasked(h history, threads []*thread, live *table.Definition) {
	for _, sent := range h.sent {
		if !convert.Fingerprint(sent.Options).Masks() || c.IsMasked(sent.Column) {
			continue
		}
		var names []string
		if live.Column(sent.Column) == nil || h.mayBeAnother {
			names = append(names, sent.Column)
		}
		for _, t := range threads {
			if table.SameName(t.names[0], sent.Column) && (t.isDropped || len(t.names) > 1 && h.before.Column(sent.Column) != nil) {
				names = append(names, t.names...)
			}
		}
		for _, name := range names {
			c.link(name, memo.Suspected, sent.Column)
		}
	}
}

// doubtLookalikes judges by the layout alone, for want of a log.
func (c *Columns) doubtLookalikes(before, live *table.Definition) {
	if before.SameLayout(live) {
		return
	}
	var private []int
	for was, old := range before.Columns {
		if c.IsPrivate(old.Name) {
			private = append(private, was)
		}
	}
	for _, was := range private {
		old := &before.Columns[was]
		is := live.Find(old.Name)
		for at := range live.Columns {
			column := &live.Columns[at]
			switch earlier := before.Find(column.Name); {
			case earlier < 0 && (is < 0 || at == was && column.SameStorage(old)):
				c.link(column.Name, memo.Suspected, old.Name)
			case earlier >= 0 && earlier != was && mayHaveTakenPlace(before, live, was, at):
				c.shareWithin([]string{old.Name, column.Name})
			}
		}
	}
}

// mayHaveTakenPlace reports whether a name that both definitions have may now belong to what was another column.
func mayHaveTakenPlace(before, live *table.Definition, was, at int) bool {
	old, column := &before.Columns[was], &live.Columns[at]
	is, earlier := live.Find(old.Name), before.Find(column.Name)
	switch {
	case at == was && earlier == is:
		return true
	case !column.SameStorage(old):
		return false
	case is >= 0:
		return at != earlier && (earlier < was) != (at < is)
	}
	return !column.SameStorage(&before.Columns[earlier]) || slices.ContainsFunc(before.Columns, func(other table.Column) bool {
		now := live.Find(other.Name)
		return now >= 0 && (earlier < before.Find(other.Name)) != (at < now)
	})
}

// withholdGenerated links those of a definition's columns that are computed from a private one, or may be.
func (c *Columns) withholdGenerated(d *table.Definition, concerns func(name string) bool) {
	for again := true; again; {
		again = false
		for i := range d.Columns {
			column := &d.Columns[i]
			if !column.Generated || !concerns(column.Name) {
				continue
			}
			inputs := namesOf(d)
			if column.Formula != nil && column.Formula.Digest != "" {
				inputs = column.Formula.Inputs
			}
			if at := slices.IndexFunc(inputs, func(name string) bool { return name != column.Name && c.IsPrivate(name) }); at >= 0 {
				again = c.link(column.Name, memo.Generated, inputs[at]) || again
			}
		}
	}
}

func namesOf(d *table.Definition) []string {
	if d == nil {
		return nil
	}
	return d.Names()
}

// note writes into the bookmark what the next plan must know. The names are those that rows still to be read may have.
func (c *Columns) note(b *bookmarks.Bookmark, live *table.Definition, names []string) {
	noted := &b.Memo.Columns
	noted.Patterns, noted.Inherited, noted.Links, noted.Private = c.own, c.inherited, nil, nil
	// A sweep will read rows under any name that a column has had since the mark.
	if b.Mark != nil {
		names = slices.AppendSeq(slices.Concat(names, namesOf(b.Mark.Definition)), maps.Keys(c.links))
	}
	byFolded := map[string]string{}
	for _, name := range slices.Backward(names) {
		byFolded[strings.ToLower(name)] = name
	}
	for _, folded := range slices.Sorted(maps.Keys(byFolded)) {
		c.links[folded] = slices.DeleteFunc(slices.Clone(c.links[folded]), func(link memo.Link) bool {
			switch link.Kind {
			case memo.Renamed:
				return !slices.ContainsFunc(c.direct(link.Origin), ruling.hasOptions)
			case memo.Generated:
				return live.Column(link.Origin) != nil && !c.IsPrivate(link.Origin) // Its mask was taken off.
			default:
				return c.isSettled(link)
			}
		})
		if noted.Links = append(noted.Links, c.links[folded]...); c.IsPrivate(folded) {
			noted.Private = append(noted.Private, byFolded[folded])
		}
	}
}
