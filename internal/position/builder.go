package position

import (
	"cmp"
	"maps"
	"slices"
)

// Builder gathers transactions into a set, in any order, without allocating for each. The zero value is empty.
type Builder struct {
	spans []span // as in a GTIDSet
	// loose holds the ranges that could not join spans without moving the later ones.
	loose []span
	heads map[uint32]GTID
}

// NewBuilder starts from a set.
func NewBuilder(start GTIDSet) *Builder {
	b := &Builder{spans: slices.Clone(start.spans)}
	for _, head := range start.heads {
		b.Add(head)
	}
	return b
}

// Add takes in one transaction. On MariaDB it becomes the last of its domain.
func (b *Builder) Add(g GTID) {
	switch {
	case g.IsZero():
	case !g.MariaDB:
		b.AddRange(g.Source, g.Number, g.Number)
	case b.heads == nil:
		b.heads = map[uint32]GTID{g.Domain: g}
	default:
		b.heads[g.Domain] = g
	}
}

// AddRange takes in a MySQL source's transactions from first, which is at least 1, to last.
func (b *Builder) AddRange(source Source, first, last uint64) {
	added := span{source, first, last}
	switch at := reach(b.spans, source, first-1); {
	case at == len(b.spans):
		b.spans = append(b.spans, added)
	case added.reaches(b.spans[at]) && (at+1 == len(b.spans) || !added.reaches(b.spans[at+1])):
		b.spans[at] = added.joined(b.spans[at])
	default:
		if b.loose = append(b.loose, added); len(b.loose) > len(b.spans) {
			b.tidy()
		}
	}
}

// reaches reports whether s overlaps or touches a span that does not lie wholly before it.
func (s span) reaches(later span) bool { return s.source == later.source && later.first-1 <= s.last }

func (s span) joined(other span) span {
	return span{s.source, min(s.first, other.first), max(s.last, other.last)}
}

// tidy moves the loose ranges to their places.
func (b *Builder) tidy() {
	if len(b.loose) == 0 {
		return
	}
	b.spans, b.loose = append(b.spans, b.loose...), b.loose[:0]
	slices.SortFunc(b.spans, func(x, y span) int { return cmp.Or(x.source.compare(y.source), cmp.Compare(x.first, y.first)) })
	kept := b.spans[:1]
	for _, next := range b.spans[1:] {
		if last := &kept[len(kept)-1]; last.reaches(next) {
			*last = last.joined(next)
		} else {
			kept = append(kept, next)
		}
	}
	b.spans = kept
}

// Set gives what has been gathered so far.
func (b *Builder) Set() GTIDSet {
	b.tidy()
	heads := slices.SortedFunc(maps.Values(b.heads), func(x, y GTID) int { return cmp.Compare(x.Domain, y.Domain) })
	return GTIDSet{slices.Clone(b.spans), heads}
}
