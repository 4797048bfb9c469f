package position

import (
	"cmp"
	"slices"
	"sort"
)

// GTIDSet is the transactions before some point: ranges for each source on MySQL, and the last
// transaction of each domain on MariaDB. It is never changed in place.
type GTIDSet struct {
	spans []span // in order, neither overlapping nor touching
	heads []GTID // in order of domain
}

// span is the transactions from first to last, both included, of one source.
type span struct {
	source      Source
	first, last uint64
}

// reach gives the index of the first span that does not lie wholly before the given transaction.
func reach(spans []span, source Source, number uint64) int {
	return sort.Search(len(spans), func(i int) bool {
		return cmp.Or(spans[i].source.compare(source), cmp.Compare(spans[i].last, number)) >= 0
	})
}

func findDomain(heads []GTID, domain uint32) (int, bool) {
	return slices.BinarySearchFunc(heads, domain, func(g GTID, d uint32) int { return cmp.Compare(g.Domain, d) })
}

// IsEmpty reports whether the set holds no transaction.
func (s GTIDSet) IsEmpty() bool { return len(s.spans) == 0 && len(s.heads) == 0 }

// IsMariaDB reports whether the set is written in MariaDB's form.
func (s GTIDSet) IsMariaDB() bool { return len(s.heads) > 0 }

// Heads gives the last transaction of each MariaDB domain.
func (s GTIDSet) Heads() []GTID { return slices.Clone(s.heads) }

// Has reports whether the set holds the transaction. It is always false for MariaDB, whose numbers need
// not rise, so that only a transaction's place in the log tells.
func (s GTIDSet) Has(g GTID) bool {
	return !g.IsZero() && !g.MariaDB && s.covers(span{g.Source, g.Number, g.Number})
}

func (s GTIDSet) covers(want span) bool {
	at := reach(s.spans, want.source, want.last)
	return at < len(s.spans) && s.spans[at].source == want.source && s.spans[at].first <= want.first
}

// Contains reports whether the set holds all of other. On MariaDB that is to be as far in every domain.
func (s GTIDSet) Contains(other GTIDSet) bool {
	for _, want := range other.spans {
		if !s.covers(want) {
			return false
		}
	}
	for _, want := range other.heads {
		at, found := findDomain(s.heads, want.Domain)
		if !found || (s.heads[at].Number <= want.Number && s.heads[at] != want) {
			return false
		}
	}
	return true
}

// Equal reports whether both sets hold the same transactions.
func (s GTIDSet) Equal(other GTIDSet) bool {
	return slices.Equal(s.spans, other.spans) && slices.Equal(s.heads, other.heads)
}

// Intersects reports whether two MySQL sets share a transaction.
func (s GTIDSet) Intersects(other GTIDSet) bool {
	return slices.ContainsFunc(other.spans, func(want span) bool {
		at := reach(s.spans, want.source, want.first)
		return at < len(s.spans) && s.spans[at].source == want.source && s.spans[at].first <= want.last
	})
}

// Union gives the transactions of both sets. On MariaDB the higher number wins in each domain.
func (s GTIDSet) Union(other GTIDSet) GTIDSet {
	sum := NewBuilder(s)
	for _, add := range other.spans {
		sum.AddRange(add.source, add.first, add.last)
	}
	for _, head := range other.heads {
		if at, found := findDomain(s.heads, head.Domain); !found || s.heads[at].Number < head.Number {
			sum.Add(head)
		}
	}
	return sum.Set()
}

// Without gives the transactions of a MySQL set that other does not hold.
func (s GTIDSet) Without(other GTIDSet) GTIDSet {
	var rest GTIDSet
	for _, keep := range s.spans {
		for _, cut := range other.spans[reach(other.spans, keep.source, keep.first):] {
			if cut.source != keep.source || cut.first > keep.last {
				break
			}
			if cut.first > keep.first {
				rest.spans = append(rest.spans, span{keep.source, keep.first, cut.first - 1})
			}
			keep.first = cut.last + 1
		}
		if keep.first <= keep.last {
			rest.spans = append(rest.spans, keep)
		}
	}
	return rest
}
