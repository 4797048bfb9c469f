package cascade

import (
	"context"
	"slices"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// Watch follows the parents of the feeds of one reading of the log. The zero value is ready. It serves one goroutine at a time.
type Watch struct {
	parents  map[table.Name][]*parent
	children []*Child

	// What Settle has to do: the children that have a queue, the links to file, and the values that all those hold.
	busy   []*Child
	links  []queuedLink
	values []*datum
	// indexed is any child with an index.
	indexed   *Child
	signature []byte
}

// Past says what a bookmark can tell of the place at which its reading begins.
type Past int

// The kinds of past.
const (
	// Remembered is the place that the bookmark was saved at.
	Remembered Past = iota
	// Unknown is any other place.
	Unknown
)

// Add has a child's parents watched from a position on.
func (w *Watch) Add(ctx context.Context, c *Child, reader Reader, from position.Position, past Past) error {
	if c == nil {
		return nil
	}
	c.reader = reader
	saved := c.work.Bookmark.Memo.Cascades
	if past == Unknown {
		saved.Heads = nil
		c.spoil(func(*part) bool { return true })
	}
	if !c.isAtStart {
		known, err := c.keysAt(ctx, from, saved.Keys)
		if err != nil {
			return err
		}
		c.setKeys(known)
	}
	w.add(c, from, saved.Heads)
	return nil
}

// AddCopied is Add for a child whose copy begins at the baseline.
func (w *Watch) AddCopied(c *Child, reader Reader) {
	if c != nil {
		c.reader = reader
		w.add(c, c.base.Start(), nil)
	}
}

// keysAt gives the keys that may hold at a position: the saved ones, and the live ones that no later statement added.
func (c *Child) keysAt(ctx context.Context, from position.Position, saved []table.ForeignKey) ([]table.ForeignKey, error) {
	known := slices.Clone(saved)
	for _, key := range c.ancestry.Above(c.name) {
		if holdsKey(saved, &key) {
			continue
		}
		if holdsKey(c.liveKeys, &key) {
			entries, err := c.base.Entries(ctx, key.Child, from)
			if err != nil {
				return nil, err
			}
			var steps []*ddl.Step
			for i := range entries {
				if !entries[i].IsBefore(from) {
					steps = append(steps, &entries[i].Step)
				}
			}
			if isAddedBy(steps, &key) {
				continue
			}
		}
		known = append(known, key)
	}
	return known, nil
}

// isAddedBy reports whether some steps add a key like this one, and none before that may have dropped one.
func isAddedBy(steps []*ddl.Step, key *table.ForeignKey) bool {
	isLike := func(added table.ForeignKey) bool {
		return added.Parent == key.Parent && added.OnDelete == key.OnDelete && added.OnUpdate == key.OnUpdate &&
			slices.EqualFunc(added.Columns, key.Columns, table.SameName)
	}
	for _, s := range steps {
		switch {
		case !s.Touches(key.Child) || s.IfNotExists:
		case len(s.DroppedKeys) > 0 || s.Kind != ddl.Alter && s.Kind != ddl.Reindex:
			return false
		case slices.ContainsFunc(s.AddedKeys, isLike):
			return true
		}
	}
	return false
}

func (w *Watch) add(c *Child, from position.Position, heads []memo.Head) {
	c.parents, w.children = map[table.Name]*parent{}, append(w.children, c)
	for _, name := range c.tables() {
		p := w.track(c, name, from)
		if live := c.liveTable(name); c.isAtStart && live != nil {
			p.definition = &live.Definition
		} else if at := slices.IndexFunc(heads, func(h memo.Head) bool { return h.Table == name }); at >= 0 {
			p.definition = joinHeads(p.definition, heads[at].Definition)
		}
	}
}

// track has a child watch a table from a position on, together with any others that began there.
func (w *Watch) track(c *Child, name table.Name, from position.Position) *parent {
	if p := c.parents[name]; p != nil {
		return p
	}
	at := slices.IndexFunc(w.parents[name], func(p *parent) bool {
		return p.from.Offset == from.Offset && p.children[0].isAtStart == c.isAtStart
	})
	if at < 0 {
		at = len(w.parents[name])
		w.list(&parent{name: name, from: from})
	}
	p := w.parents[name][at]
	p.children, p.columns, c.parents[name] = append(p.children, c), nil, p
	return p
}

func (w *Watch) list(p *parent) {
	if w.parents == nil {
		w.parents = map[table.Name][]*parent{}
	}
	w.parents[p.name] = append(w.parents[p.name], p)
}

// Remove ends the watch for a child.
func (w *Watch) Remove(c *Child) {
	if c == nil {
		return
	}
	isIt := func(other *Child) bool { return other == c }
	for name, p := range c.parents {
		if p.children, p.columns = slices.DeleteFunc(p.children, isIt), nil; len(p.children) == 0 {
			w.parents[name] = slices.DeleteFunc(w.parents[name], func(other *parent) bool { return other == p })
		}
	}
	c.parents, w.children = nil, slices.DeleteFunc(w.children, isIt)
}

// Absorb takes over the children of a Watch that has been settled.
func (w *Watch) Absorb(other *Watch) {
	for _, parents := range other.parents {
		for _, p := range parents {
			w.list(p)
		}
	}
	w.children = append(w.children, other.children...)
	*other = Watch{}
}

// Wants reports whether a table's rows are needed.
func (w *Watch) Wants(name table.Name) bool { return len(w.parents[name]) > 0 }

// MayAnswer reports whether a change of a table's rows may give other rows, or touch an index. Every child watches its own
// table too, but mostly for its statements.
func (w *Watch) MayAnswer(name table.Name) bool {
	depends := func(c *Child) bool {
		return len(c.parts) > 0 || slices.ContainsFunc(c.keys, func(key table.ForeignKey) bool { return key.Parent == name })
	}
	return slices.ContainsFunc(w.parents[name], func(p *parent) bool { return slices.ContainsFunc(p.children, depends) })
}

// ReachStart settles the watch at the baseline, and goes on with the keys and tables that hold there.
func (w *Watch) ReachStart(ctx context.Context) error {
	if err := w.Settle(ctx); err != nil {
		return err
	}
	children := w.children
	if err := each(children, (*Child).checkHeads); err != nil {
		return err
	}
	w.parents, w.children = nil, nil
	for _, c := range children {
		if c.parents = nil; c.reader.IsActive() {
			c.beginAtStart()
			w.add(c, c.base.Start(), nil)
		}
	}
	return nil
}

// checkHeads answers a parent whose columns are not where the log's statements left them.
func (c *Child) checkHeads() error {
	for _, name := range c.tables() {
		p, live := c.parents[name], c.liveTable(name)
		if live == nil || p.definition == nil || !p.wasRead {
			continue
		}
		for _, column := range c.columnsOf(name) {
			then, now := p.definition.Find(column), live.Find(column)
			if then < 0 || now < 0 || p.definition.Place(then) == live.Place(now) {
				continue
			}
			c.spoil(func(*part) bool { return true })
			return c.reader.Answer("the parent "+name.String()+" was altered in a way that the log does not show, so its changes may have been misread", c.work.Clock.Now)
		}
	}
	return nil
}

// each calls do for the children that are still being read, and stops those for which it fails.
func each(children []*Child, do func(*Child) error) error {
	for _, c := range children {
		if !c.reader.IsActive() {
			continue
		}
		if err := do(c); err != nil {
			if err := c.reader.Stop(err); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachAt is each for the children to which an event is news.
func eachAt(event *binlog.Event, children []*Child, do func(*Child) error) error {
	return each(children, func(c *Child) error {
		if c.reader.HasHad(event) {
			return nil
		}
		c.pass(event.Start)
		return do(c)
	})
}

// TakeLoss gives up the index for changes that the log does not hold.
func (w *Watch) TakeLoss(event *binlog.Event) error {
	return eachAt(event, w.children, func(c *Child) error {
		c.spoil(func(*part) bool { return true })
		return nil
	})
}

// queuedChange is a parent's change that is yet to be followed through the index.
type queuedChange struct {
	outcome *outcome
	// before and after have the parent's columns. after is nil for a delete.
	before, after []datum
	at            time.Time
}
