package rows

import (
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
)

// Change is one row of a rows event. It is valid until the next.
type Change struct {
	Event   *binlog.Event
	Decoder *Decoder
	// Before is nil for an insert, and After for a delete.
	Before, After *binlog.Image
	// Was and Is say whether each image passes the row filter. A missing image is Out.
	Was, Is filter.Verdict
}

// ChangeReader reads rows events into images that it uses again. The zero value is ready.
type ChangeReader struct {
	change        Change
	before, after binlog.Image
}

// Each visits the changes of an event, except those that lie outside the row filter both before and after,
// and those of a system-versioned table's history.
func (r *ChangeReader) Each(event *binlog.Event, decoder *Decoder, visit func(*Change) error) error {
	r.change = Change{Event: event, Decoder: decoder}
	c := &r.change
	var before, after *binlog.Image
	if event.Rows.Operation != binlog.Insert {
		before = &r.before
	}
	if event.Rows.Operation != binlog.Delete {
		after = &r.after
	}
	for {
		more, err := event.Rows.Next(&r.before, &r.after)
		if err != nil || !more {
			// The cells may hold on to a huge buffer.
			clear(r.before.Cells)
			clear(r.after.Cells)
			return err
		}
		c.Before, c.After = decoder.rowEnd.Current(before, after)
		if err := c.applyFilter(); err != nil {
			return err
		}
		if c.Was == filter.Out && c.Is == filter.Out {
			continue
		}
		if err := visit(c); err != nil {
			return err
		}
	}
}

func (c *Change) applyFilter() (err error) {
	c.Was, c.Is = filter.Out, filter.Out
	if c.Before != nil && c.After != nil {
		c.Decoder.InheritKey(c.Before, c.After)
	}
	if c.Before != nil {
		if c.Was, err = c.Decoder.Judge(c.Before); err != nil {
			return err
		}
	}
	if c.After != nil {
		c.Is, err = c.Decoder.Judge(c.After)
	}
	return err
}

// IsIdentified reports whether each image holds a key that means the same in today's table.
func (c *Change) IsIdentified() bool {
	return (c.Before == nil || c.Decoder.Identifies(c.Before)) && (c.After == nil || c.Decoder.Identifies(c.After))
}

// Removes reports whether the target must lose the row under its old key.
func (c *Change) Removes() bool {
	return c.Was != filter.Out && (c.Is == filter.Out || !c.Decoder.SameKey(c.Before, c.After))
}

// MayRemove also holds when only the server can tell whether the row is still within the filter.
func (c *Change) MayRemove() bool {
	return c.Removes() || c.Was != filter.Out && c.Is == filter.AskServer
}
