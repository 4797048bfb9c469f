package cascade

import (
	"context"
	"errors"
	"slices"
	"time"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Reader is a feed's place in the log.
type Reader interface {
	IsActive() bool
	// HasHad reports whether the event lies before the feed's own position.
	HasHad(*binlog.Event) bool
	// Stop ends the reading for the feed, unless the cause concerns all feeds: then it gives that back.
	Stop(cause error) error
	// Answer applies on_cascade.
	Answer(problem string, at time.Time) error
	// Hold waits for the chunks of a copy that are being read, and keeps others from being read until the next checkpoint.
	Hold()
	// Reread has a row sent as it is now. If it is gone, the record is sent as a delete.
	Reread(ctx context.Context, key keyset.Key, record []byte, at time.Time) error
	// RereadWhere has the rows that meet a condition sent as they are now.
	RereadWhere(ctx context.Context, condition string) error
}

// Child is one plan's view of what cascades into a feed's table. A nil Child is for a feed that has none.
type Child struct {
	keeper *Keeper
	feed   *emit.Feed
	work   *plan.Work
	base   *baseline.Baseline
	// name is the table's in the log.
	name     table.Name
	ancestry *baseline.Ancestry
	// liveKeys are the relevant ones at the baseline.
	liveKeys []table.ForeignKey

	// known are all that may hold at the reader's place, and keys the relevant ones of them.
	known, keys []table.ForeignKey
	// isAtStart is true once the log has been read up to the baseline, or need not be.
	isAtStart bool
	reader    Reader
	parents   map[table.Name]*parent
	// changedAt is the start of the last statement that changed the keys or the parents' columns.
	changedAt position.Offset
	// saved is nil when it has to be worked out again.
	saved    *memo.Cascades
	outcomes map[outcomeKey]*outcome
	queue    []queuedChange
	// isOwing is true if changes were taken from a queue and not followed.
	isOwing bool

	// indexer is nil without an index.
	indexer *indexer
	parts   []*part
	// since, settled and isCopyLater are as in memo.CascadeIndex.
	since       position.Position
	settled     uint64
	isCopyLater bool
}

func newChild(k *Keeper, p Plan, base *baseline.Baseline, ancestry *baseline.Ancestry) *Child {
	c := &Child{keeper: k, feed: p.Feed, work: p.Work, base: base, name: base.LogName(p.Work.Stream.Table), ancestry: ancestry, indexer: k.indexers[p.Feed]}
	c.liveKeys = relevant(c.name, ancestry.Above(c.name))
	c.keys = c.liveKeys
	return c
}

func (c *Child) setKeys(known []table.ForeignKey) {
	c.known, c.keys = known, relevant(c.name, known)
	c.invalidate()
}

// invalidate is for any change of the keys or the parts.
func (c *Child) invalidate() {
	c.saved, c.outcomes = nil, nil
	for _, p := range c.parents {
		p.columns = nil
	}
}

// beginAtStart takes up the keys and tables of the baseline.
func (c *Child) beginAtStart() {
	c.isAtStart, c.isOwing, c.queue = true, false, nil
	c.setKeys(c.ancestry.Above(c.name))
	c.pass(c.base.Start().Offset)
}

// liveTable gives the feed's own table or a parent as it is at the baseline, or nil.
func (c *Child) liveTable(name table.Name) *table.Table {
	if name == c.name {
		return c.work.Shape.Table
	}
	return c.ancestry.Tables[name]
}

// pass has the pending parts count, if the reader has come far enough.
func (c *Child) pass(at position.Offset) {
	if c.since.IsZero() || at.Compare(c.since.Offset) < 0 {
		return
	}
	for _, p := range c.parts {
		p.isPending = false
	}
	c.since, c.isCopyLater, c.outcomes = position.Position{}, false, nil
}

// spoil gives up the parts that pass a test, and reports whether there were any. They still serve as far as they can.
func (c *Child) spoil(isSpoiled func(*part) bool) (isAny bool) {
	for _, p := range c.parts {
		if !p.isSpoiled && isSpoiled(p) {
			p.isSpoiled, c.outcomes, isAny = true, nil, true
		}
	}
	return isAny
}

func (c *Child) keyFields() []field {
	return fieldsOf(&c.work.Shape.Table.Definition, c.work.Shape.Key.Names())
}

func (c *Child) hasMaskedKey() bool {
	return slices.ContainsFunc(c.work.Shape.Key.Names(), c.work.Shape.IsPrivate)
}

// bindParts has the rows that are sent noted in the parts of rows.
func (c *Child) bindParts() {
	shape := c.work.Shape
	shape.Noted, c.indexer.parts = nil, nil
	for _, p := range c.parts {
		if !p.holdsLinks() {
			c.bind(p, shape)
			c.indexer.parts = append(c.indexer.parts, p)
		}
	}
	c.invalidate()
}

// bind adds a part's columns to those that a shape notes.
func (c *Child) bind(p *part, shape *rows.Shape) {
	p.noted = nil
	for _, f := range p.Columns {
		column := shape.Table.Column(f.Name)
		at := slices.IndexFunc(shape.Noted, func(n rows.Noted) bool { return n.Column == column })
		if at < 0 && column != nil && fieldOf(column) == f {
			noted := rows.Noted{Column: column}
			if column.IsText() {
				noted.Form = sortKey(table.Quote(column.Name), column, c.base.Source().Server())
			}
			at, shape.Noted = len(shape.Noted), append(shape.Noted, noted)
		} else if at >= 0 && fieldOf(column) != f {
			at = -1
		}
		p.noted = append(p.noted, at)
	}
}

// Forget takes a row's old values from the index, when the target is about to lose them.
func (c *Child) Forget(change *rows.Change) error {
	if !change.Decoder.Notes(change.Before) {
		return nil
	}
	err := c.indexer.note(c.indexer.parts, &change.Decoder.Encoder, change.Before.Cells, true)
	if errors.Is(err, value.ErrNoKey) || errors.Is(err, value.ErrAskServer) {
		return nil // An entry that stays only costs a read.
	}
	return err
}

// BeforeQuery readies the index for rows that are read again. No connection may be held.
func (c *Child) BeforeQuery() error {
	if c == nil || c.indexer == nil {
		return nil
	}
	return c.indexer.fileUnweighed()
}

// MustReread reports whether an event's rows may have been reached by a cascade that the index cannot trace. They come
// before the copy has read anything, so the table itself can be asked.
func (c *Child) MustReread(event *binlog.Event) bool {
	return c != nil && c.isCopyLater && event.Start.Compare(c.since.Offset) < 0
}

// MaySave reports whether Steps hold at a boundary.
func (c *Child) MaySave(at position.Offset) bool {
	return c == nil || len(c.queue) == 0 && !c.isOwing && (c.changedAt.IsZero() || at.Compare(c.changedAt) > 0)
}

// Steps go with a step that moves the bookmark to a boundary, once all up to there has been written.
func (c *Child) Steps(at position.Offset) []step.Step {
	if c == nil {
		return []step.Step{step.NoteCascades(memo.Cascades{})}
	}
	if c.saved == nil {
		c.saved = &memo.Cascades{Keys: c.keys, Heads: c.heads()}
	}
	if c.indexer == nil {
		return []step.Step{step.NoteCascades(*c.saved)}
	}
	c.pass(at)
	c.settled = c.keeper.index.Serial()
	return []step.Step{step.NoteCascades(*c.saved), c.noteIndex()}
}

func (c *Child) noteIndex() step.Step {
	stamp := memo.CascadeIndex{Settled: c.settled}
	for _, p := range c.parts {
		switch id := uint32(p.store.ID()); {
		case p.isSpoiled:
		case p.isPending:
			stamp.Pending, stamp.Since, stamp.IsCopyLater = append(stamp.Pending, id), c.since, c.isCopyLater
		default:
			stamp.Parts = append(stamp.Parts, id)
		}
	}
	if len(stamp.Parts)+len(stamp.Pending) == 0 {
		return step.NoteCascadeIndex(memo.CascadeIndex{})
	}
	stamp.ID = c.keeper.id
	return step.NoteCascadeIndex(stamp)
}
