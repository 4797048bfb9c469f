package cascade

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Scanner visits every row of a table. In one pass it sees them all at one moment.
type Scanner func(ctx context.Context, from rows.Source, shape *rows.Shape, inOnePass bool, visit rows.Visitor) error

// Build gives the feeds of an intake the parts of the index that they lack. It is called when the log has been read up to
// the baseline, and before any copy begins. An error of one table stops its feed.
func (k *Keeper) Build(ctx context.Context, plans []Plan, scan Scanner) error {
	b := builder{scan: scan, links: map[string]*part{}}
	var children []*Child
	for _, p := range plans {
		if c := k.children[p.Feed]; c != nil && p.Feed.Stopped() == nil {
			if b.admit(c) {
				children = append(children, c)
			}
		}
	}
	var since position.Position
	for _, c := range children {
		if err := c.feed.Stop(b.build(ctx, c)); err != nil {
			return err
		}
	}
	if b.hasScanned {
		var err error
		if since, err = awaitEnd(ctx, children[0].base.Source()); err != nil {
			return err
		}
	}
	if err := k.commit(); err != nil {
		return err
	}
	for _, c := range children {
		if c.feed.Stopped() != nil {
			continue
		}
		if slices.ContainsFunc(c.parts, func(p *part) bool { return p.isPending }) {
			c.since, c.isCopyLater = since, c.isCopyDue()
		}
		c.bindParts()
		c.feed.Apply(c.noteIndex())
	}
	return nil
}

func (c *Child) isCopyDue() bool { return c.feed.Bookmark().Recopy != "" }

// builder is one call of Build.
type builder struct {
	scan Scanner
	// links has the parts that are whole at the baseline or have just been scanned, by the layout that they were kept for.
	links      map[string]*part
	hasScanned bool
}

// admit reports whether a child's index is to be completed, and offers its links to the others.
func (b *builder) admit(c *Child) bool {
	if !c.isAtStart {
		if !c.isCopyDue() {
			return false
		}
		c.spoil(func(*part) bool { return true })
		c.beginAtStart()
	}
	if c.indexer == nil {
		return false
	}
	for _, need := range c.needs() {
		if p := c.serving(need); p != nil && need.holdsLinks() {
			b.links[string(need.encode())] = p
		}
	}
	return true
}

// serving gives the latest part that will go on serving a need, or nil.
func (c *Child) serving(need *layout) *part {
	const fewStale = 100_000
	for _, p := range slices.Backward(c.parts) {
		entries, stale := p.store.Counts()
		if !p.isSpoiled && p.covers(need) && p.fits(&c.liveTable(p.name()).Definition) && stale < entries/2+fewStale {
			return p
		}
	}
	return nil
}

func (b *builder) build(ctx context.Context, c *Child) error {
	needs, isCopyDue, stream := c.needs(), c.isCopyDue(), c.feed.Spec.Name
	c.parts = slices.DeleteFunc(slices.Clone(c.parts), func(p *part) bool {
		isDone := p.isSpoiled || c.ancestry.IsLogged || isCopyDue && !p.holdsLinks()
		// Rows are about to be sent that it will not know, so no older state may come back to it.
		if isDone && !p.holdsLinks() {
			p.store.Release(stream)
		}
		return isDone
	})
	for _, need := range needs {
		if c.serving(need) != nil {
			continue
		}
		name := string(need.encode())
		if shared := b.links[name]; shared != nil {
			shared.store.Use(stream)
			c.parts = append(c.parts, new(*shared))
			continue
		}
		p := &part{layout: *need, store: c.keeper.index.NewPart(need.encode()), isPending: need.holdsLinks() || !isCopyDue || c.keeper.isSplitting}
		p.store.Use(stream)
		if p.isPending {
			b.hasScanned = true
			if err := b.fill(ctx, c, p); err != nil {
				return err
			}
		}
		if c.parts = append(c.parts, p); need.holdsLinks() {
			b.links[name] = p
		}
	}
	return nil
}

// fill reads the columns of a part from its table.
func (b *builder) fill(ctx context.Context, c *Child, p *part) error {
	live, from := c.liveTable(p.name()), c.base.Source().LogPool()
	slog.Info("read the foreign keys of "+live.Name.String()+" for the cascade index", "stream", c.feed.Spec.Name)
	if !p.holdsLinks() {
		shape := *c.work.Shape
		shape.Columns, shape.Departed, shape.Noted, shape.Notices = shape.Key, nil, nil, new(value.Notices)
		c.bind(p, &shape)
		return b.scan(ctx, from, &shape, false, func(encoder *rows.Encoder, cells [][]byte) error {
			if err := c.indexer.note([]*part{p}, encoder, cells, false); !errors.Is(err, value.ErrNoKey) {
				return err
			}
			return nil // The target cannot have the row.
		})
	}
	shape := &rows.Shape{Table: live, Columns: []*table.Column{live.Column(p.Columns[0].Name)}}
	c.bind(p, shape)
	row, token := make([]index.Hash, len(p.Columns)), make([]byte, 0, 64)
	return b.scan(ctx, from, shape, c.mayMoveRowsOf(shape), func(encoder *rows.Encoder, cells [][]byte) error {
		noted, _ := encoder.Noted()
		for i := range row {
			read, err := noted[i].Token(token, cells)
			if err != nil {
				return err
			}
			row[i] = c.keeper.hasher.hash(read)
		}
		return p.putLink(row, func(index.Hash) {})
	})
}

// mayMoveRowsOf reports whether a cascade can take rows past the cursor of a reading in pages.
func (c *Child) mayMoveRowsOf(shape *rows.Shape) bool {
	paging, name := shape.PagingIndex(), c.base.LogName(shape.Table.Name)
	return paging != nil && slices.ContainsFunc(c.ancestry.Keys[name], func(key table.ForeignKey) bool {
		return key.OnUpdate == table.Cascade && overlap(key.Columns, paging.Columns)
	})
}

// awaitEnd gives a position that lies after every transaction which a query has seen so far, once all before it are visible.
func awaitEnd(ctx context.Context, source *baseline.Source) (position.Position, error) {
	end, err := source.Log().End(ctx)
	for ; err == nil; err = retry.Pause(ctx, 10*time.Millisecond) {
		if visible, err := source.Log().Observe(ctx); err != nil || visible.Compare(end) >= 0 {
			return visible, err
		}
	}
	return position.Position{}, err
}

// needs gives the parts that the live keys call for. A table's links come after those of its parents, and the rows last.
func (c *Child) needs() (needs []*layout) {
	if c.ancestry.IsLogged || c.whyNotIndexed() != "" || c.work.Bookmark.Method == spec.FullTable {
		return nil
	}
	seen := map[table.Name]bool{}
	var visit func(name table.Name)
	visit = func(name table.Name) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, key := range c.liveKeys {
			if key.Child == name {
				visit(key.Parent)
			}
		}
		if need := c.linksOf(name); need != nil {
			needs = append(needs, need)
		}
	}
	visit(c.name)
	if need := c.lanesOf(c.name); need != nil {
		need.Key, need.IsSealed = c.keyFields(), c.hasMaskedKey()
		needs = append(needs, need)
	}
	return needs
}

// lanesOf gives a layout with a lane for each key into a table, or nil if none can be indexed.
func (c *Child) lanesOf(name table.Name) *layout {
	l := &layout{Database: name.Database, Table: name.Table}
	for _, key := range c.liveKeys {
		if key.Child == name && c.whyNoLane(&key) == "" && l.lane(key.Columns) < 0 {
			l.Lanes = append(l.Lanes, l.include(fieldsOf(&c.liveTable(name).Definition, key.Columns)))
		}
	}
	if l.Lanes == nil {
		return nil
	}
	return l
}

// linksOf gives nil for a table that passes no cascade on.
func (c *Child) linksOf(name table.Name) *layout {
	l := c.lanesOf(name)
	for _, lower := range c.liveKeys {
		isReached := slices.ContainsFunc(c.liveKeys, func(upper table.ForeignKey) bool { return passesOn(&upper, &lower) })
		if l != nil && lower.Parent == name && isReached {
			l.Referenced = append(l.Referenced, l.include(fieldsOf(&c.liveTable(name).Definition, lower.ParentColumns))...)
		}
	}
	if l == nil || l.Referenced == nil {
		return nil
	}
	slices.Sort(l.Referenced)
	l.Referenced = slices.Compact(l.Referenced)
	return l
}
