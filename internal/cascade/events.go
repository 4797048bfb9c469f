package cascade

import (
	"context"
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/table"
)

// TakeRows answers the changes of a table that may be a parent. It reads a copy of the event's rows.
func (w *Watch) TakeRows(ctx context.Context, event *binlog.Event) error {
	const mostValues = 20_000
	for _, p := range w.parents[event.Rows.Map.Name] {
		if err := w.takeRows(ctx, p, event); err != nil {
			if err := eachAt(event, p.children, func(*Child) error { return err }); err != nil {
				return err
			}
		}
	}
	if len(w.values) < mostValues {
		return nil
	}
	return w.Settle(ctx)
}

func (w *Watch) takeRows(ctx context.Context, p *parent, event *binlog.Event) error {
	p.refresh()
	unread := event.Rows
	if !unread.MayCascade && !p.readsInserts || !slices.ContainsFunc(p.children, func(c *Child) bool { return c.reader.IsActive() && !c.reader.HasHad(event) }) {
		return nil
	}
	if len(p.columns) == 0 || unread.Operation == binlog.Delete && !p.readsDeletes {
		return w.takeUnread(p, event)
	}
	if err := p.findCells(ctx, event); err != nil {
		return err
	}
	if p.cells == nil {
		return w.takeUnread(p, event)
	}
	var before, after *binlog.Image
	if unread.Operation != binlog.Insert {
		before = &p.before
	}
	if unread.Operation != binlog.Delete {
		after = &p.after
	}
	for {
		more, err := unread.Next(&p.before, &p.after)
		if err != nil || !more {
			return err
		}
		if before, after := p.rowEnd.Current(before, after); before != nil || after != nil {
			if err := w.takeRow(p, event, before, after); err != nil {
				return err
			}
		}
	}
}

// takeUnread answers rows whose values are not needed, or cannot be had.
func (w *Watch) takeUnread(p *parent, event *binlog.Event) error {
	operation := event.Rows.Operation
	return eachAt(event, p.children, func(c *Child) error {
		if operation != binlog.Delete {
			c.spoil(func(part *part) bool { return part.holdsLinks() && part.name() == p.name })
		}
		if !event.Rows.MayCascade {
			return nil
		}
		if operation == binlog.Delete || c.isVersioned(p.name) {
			if err := c.answer(c.outcomeOf(p, true, nil), event); err != nil || operation == binlog.Delete {
				return err
			}
		}
		return c.answer(c.outcomeOf(p, false, nil), event)
	})
}

func (w *Watch) takeRow(p *parent, event *binlog.Event, before, after *binlog.Image) (err error) {
	var signature []byte
	if before != nil {
		w.signature = p.sign(w.signature[:0], before, after)
		signature = w.signature
	}
	if before != nil && after != nil && !slices.ContainsFunc(signature, isChange) && !p.hasUnknownKey {
		return nil
	}
	row := queuedChange{at: event.Time}
	if p.isIndexed {
		if err := w.readValues(p, &row, before, after); err != nil {
			return err
		}
	}
	firstLink := len(w.links)
	return eachAt(event, p.children, func(c *Child) error {
		if p.readsInserts {
			w.queueLinks(c, p, &row, signature, firstLink)
		}
		if before == nil || !event.Rows.MayCascade {
			return nil
		}
		if row.outcome = c.outcomeOf(p, after == nil, signature); row.outcome.usesIndex {
			if c.queue = append(c.queue, row); len(c.queue) == 1 {
				w.busy, w.indexed = append(w.busy, c), c
			}
		}
		return c.answer(row.outcome, event)
	})
}

func (w *Watch) readValues(p *parent, row *queuedChange, before, after *binlog.Image) (err error) {
	h := p.children[0].keeper.hasher
	if before != nil {
		row.before, err = p.values(h, before, nil)
	}
	if after != nil && err == nil {
		row.after, err = p.values(h, after, before)
	}
	for _, data := range [][]datum{row.before, row.after} {
		for i := range data {
			w.values = append(w.values, &data[i])
		}
	}
	return err
}

// queuedLink is a row of a table in between. It has no values if it only makes an older link stale.
type queuedLink struct {
	part     *part
	values   []*datum
	replaces bool
}

// queueLinks has a row filed in a child's parts of links, unless another child has done that since the first link.
func (w *Watch) queueLinks(c *Child, p *parent, row *queuedChange, signature []byte, first int) {
	for _, part := range c.parts {
		if !part.holdsLinks() || part.name() != p.name {
			continue
		}
		link, isChanged := queuedLink{part: part, replaces: row.before != nil}, row.before == nil || row.after == nil
		for i := 0; i < len(part.Columns) && row.after != nil; i++ {
			f := part.Columns[i]
			at := indexOfName(p.columns, f.Name)
			isChanged = isChanged || isChange(signature[at])
			link.values = append(link.values, &row.after[at])
			if column := p.cells[at].column; column == nil && c.hasLost(p.name, f.Name) {
				link.values[i] = &datum{}
			} else if column == nil || fieldOf(column) != f {
				c.spoilOne(part)
			}
		}
		if !isChanged {
			continue
		}
		if row.after != nil && slices.ContainsFunc(pick(link.values, part.Referenced), func(d *datum) bool { return d.hash == unknownHash }) {
			c.spoilOne(part)
		}
		if !slices.ContainsFunc(w.links[first:], func(l queuedLink) bool { return l.part.store == part.store }) {
			w.links, w.indexed = append(w.links, link), c
		}
	}
}

func (c *Child) spoilOne(spoiled *part) { c.spoil(func(p *part) bool { return p == spoiled }) }

// hasLost reports whether a table has no such column at the baseline.
func (c *Child) hasLost(name table.Name, column string) bool {
	live := c.liveTable(name)
	return live == nil || live.Column(column) == nil
}

// answer does what an outcome asks beyond the index.
func (c *Child) answer(o *outcome, event *binlog.Event) error {
	for _, p := range o.spoiled {
		c.spoilOne(p)
	}
	if o.problem == "" {
		return nil
	}
	return c.reader.Answer(o.problem, event.Time)
}
