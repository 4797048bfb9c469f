package cascade

import (
	"math"
	"slices"
	"strings"

	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/table"
)

// outcome is what one kind of change of a parent means for a child. It does not depend on the row's values.
type outcome struct {
	// first is the change itself, and hops are those that it sets off.
	first change
	hops  []*hop
	// fields has, for each of those hops, the fields of the parent's columns. They are nil if the values are not known.
	fields [][]field
	// usesIndex is true if the index can lead to any row or link.
	usesIndex bool
	// byValue has the hops after which the child's rows must also be read by their new values.
	byValue []*hop
	// spoiled are the parts in which rows move unseen.
	spoiled []*part
	// problem is set if the change may reach rows that the index cannot name.
	problem string
}

type outcomeKey struct {
	parent    *parent
	isDelete  bool
	signature string
}

// outcomeOf judges a change by its signature, which is nil if the row was not read.
func (c *Child) outcomeOf(p *parent, isDelete bool, signature []byte) *outcome {
	if o := c.outcomes[outcomeKey{p, isDelete, string(signature)}]; o != nil {
		return o
	}
	o := &outcome{first: change{table: p.name, isDelete: isDelete, mayAffect: signature == nil}}
	for i, mark := range signature {
		becomes := assignment{origin: origin(i), isChanged: isChange(mark), wasNull: mark == sameNull || mark == changedNull}
		if mark == sameUnknown || mark == changedUnknown {
			becomes.origin = unknownOrigin
		}
		o.first.columns, o.first.becomes = append(o.first.columns, p.columns[i]), append(o.first.becomes, becomes)
	}
	o.hops = trace(c.keys, &o.first)
	j := judgement{child: c, outcome: o, seen: map[visit]bool{}}
	for _, h := range o.hops {
		fields := p.fields(h.key.ParentColumns)
		if slices.ContainsFunc(h.key.ParentColumns, func(name string) bool { return o.first.of(name).origin == unknownOrigin }) {
			fields = nil
		}
		o.fields = append(o.fields, fields)
		j.follow(h, fields, 0)
	}
	if j.isBlind {
		o.problem = c.describe(o, signature == nil)
	}
	if c.outcomes == nil {
		c.outcomes = map[outcomeKey]*outcome{}
	}
	c.outcomes[outcomeKey{p, isDelete, string(signature)}] = o
	return o
}

// describe words the problem of a change that the index cannot follow.
func (c *Child) describe(o *outcome, isUnread bool) string {
	parent, what := o.first.table, "a change of key in "
	if o.first.isDelete {
		what = "a delete in "
	} else if isUnread {
		what = "an update of "
	}
	var path []string
	for _, name := range pathTo(c.name, o.hops) {
		path = append(path, name.String())
	}
	problem := what + parent.String() + " may have cascaded to " + strings.Join(path, ", and on to ") + ", which this server does not log"
	switch {
	case c.ancestry.Forbidden[parent] && (c.indexer != nil || !o.first.isDelete):
		return problem + " (grant the user SELECT on " + parent.Quoted() + ")"
	case c.indexer == nil:
		return problem + " (set cascade_index to have such changes sent)"
	}
	return problem + " and the cascade index did not cover"
}

// doubt says how far the links on the way to a hop can be trusted. It is 0 if they are whole, the id of the latest part
// among them that is pending, or lost.
type doubt index.PartID

const lost doubt = math.MaxUint32

type visit struct {
	hop   *hop
	doubt doubt
}

// judgement fills in an outcome.
type judgement struct {
	child   *Child
	outcome *outcome
	seen    map[visit]bool
	isBlind bool
}

// follow judges a hop that is reached with values of these fields.
func (j *judgement) follow(h *hop, values []field, d doubt) {
	if values == nil {
		d = lost
	}
	if j.seen[visit{h, d}] {
		return
	}
	j.seen[visit{h, d}] = true
	c := j.child
	var serving []*part
	for _, p := range c.parts {
		if p.name() != h.table {
			continue
		}
		hasLane := p.laneFor(h.key, values) >= 0
		j.outcome.usesIndex = j.outcome.usesIndex || hasLane
		if h.givesValueToAny(p.names()) && (!hasLane || !j.isLaterThan(p, d)) {
			j.outcome.spoiled = append(j.outcome.spoiled, p)
		} else if hasLane && !p.isSpoiled {
			serving = append(serving, p)
		}
	}
	if h.table == c.name {
		j.judgeRows(h, serving, d)
	}
	for _, next := range h.next {
		var fields []field
		best := lost
		for _, p := range serving {
			if places := p.places(next.key.ParentColumns); p.holdsLinks() && places != nil && doubtOf(p) < best {
				fields, best = pick(p.Columns, places), doubtOf(p)
			}
		}
		j.follow(next, fields, max(d, best))
	}
}

func doubtOf(p *part) doubt {
	if p.isPending {
		return doubt(p.store.ID())
	}
	return 0
}

// isLaterThan reports whether a part was filled after the doubted links, so that it has seen whatever they have missed.
func (j *judgement) isLaterThan(p *part, d doubt) bool {
	return d <= doubtOf(p) || d != lost && !p.holdsLinks() && j.child.isCopyLater
}

func (j *judgement) judgeRows(h *hop, serving []*part, d doubt) {
	c := j.child
	// What cascaded during the scan of a split had done so before the parts read any row.
	isCovered := slices.ContainsFunc(serving, func(p *part) bool {
		return !p.holdsLinks() && (!p.isPending || c.isCopyLater) && j.isLaterThan(p, d)
	})
	j.isBlind = j.isBlind || !isCovered
	hasRows := slices.ContainsFunc(serving, func(p *part) bool { return !p.holdsLinks() })
	if hasRows && d != lost && !h.isDelete && c.mayEscape(h) && !slices.Contains(j.outcome.byValue, h) {
		j.outcome.byValue = append(j.outcome.byValue, h)
	}
}

// mayEscape reports whether an update can leave rows to be sent that their old keys do not lead to: under a new key, newly
// within the row filter, or behind the cursor of a copy.
func (c *Child) mayEscape(h *hop) bool {
	shape := c.work.Shape
	columns := shape.Key.Names()
	if index := shape.PagingIndex(); index != nil {
		columns = append(columns, index.Columns...)
	}
	if shape.Filter != nil {
		columns = append(columns, shape.Filter.Columns()...)
	}
	return slices.ContainsFunc(columns, func(name string) bool {
		column := shape.Table.Column(name)
		return h.of(name).isChanged || column != nil && column.Generated && (column.Formula == nil || readsChanged(shape.Table, column, h))
	})
}

func readsChanged(t *table.Table, column *table.Column, h *hop) bool {
	return t.Computes(column, func(f *table.Formula) bool { return len(f.Inputs) > 0 && h.changesAny(f.Inputs) })
}
