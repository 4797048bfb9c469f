package catalog

import (
	"cmp"
	"maps"
	"slices"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// resolver gives each wish its options and its names, and keeps two tables from sharing a name unasked.
type resolver struct {
	rules Rules
	// index holds the keys of "streams", the least specific first, and used says which have matched.
	index globIndex
	used  map[string]bool
	// owners gives the table of each bookmark, and senders the first table that is sent under each name.
	owners  map[string]table.Name
	senders map[string]sender
}

type sender struct {
	table    table.Name
	isMember bool
}

func (r Rules) newResolver() *resolver {
	globs := slices.SortedFunc(maps.Keys(r.Streams), func(a, b string) int {
		return cmp.Or(cmp.Compare(specificity(a), specificity(b)), cmp.Compare(a, b))
	})
	return &resolver{rules: r, index: newGlobIndex(globs), used: map[string]bool{}, owners: map[string]table.Name{}, senders: map[string]sender{}}
}

// resolve adds the wishes, and checks the keys of "streams" that none of them has used.
func (x *resolver) resolve(wishes []wish, unselected []table.Name) (streams []spec.Stream, err error) {
	streams = make([]spec.Stream, len(wishes))
	for i, w := range wishes {
		if streams[i], err = x.add(w); err != nil {
			return nil, err
		}
	}
	unused := slices.DeleteFunc(slices.Clone(x.index.globs), func(glob string) bool { return x.used[glob] })
	for _, glob := range unused {
		if x.senders[glob].isMember {
			return nil, fault.Input("config: %q under streams is a merged stream, whose options belong to its members; "+
				"move them to the key that holds merge_into", glob)
		}
	}
	return streams, x.rules.checkUnused(unused, streams, unselected)
}

func (x *resolver) add(w wish) (spec.Stream, error) {
	names := aliases{w.id, x.rules.aliasesOf(w.table).name}
	if other, taken := x.owners[names.name]; taken {
		return spec.Stream{}, nameClash(other, w.table, names.name)
	}
	s := x.rules.stream(w, names.name, x.optionsOf(names))
	own := sender{w.table, s.Member.IsSet()}
	if other, taken := x.senders[s.SentAs()]; !taken {
		x.senders[s.SentAs()] = own
	} else if !other.isMember || !own.isMember {
		return spec.Stream{}, fault.Input("%s and %s would both be sent as %q, and only one has merge_into; give it to both, or choose another name",
			other.table.Quoted(), w.table.Quoted(), s.SentAs())
	}
	x.owners[names.name] = w.table
	return s, nil
}

func (x *resolver) optionsOf(names aliases) Options {
	options := x.rules.Options
	for _, at := range x.index.matching(names) {
		glob := x.index.globs[at]
		options, x.used[glob] = x.rules.Streams[glob].over(options), true
	}
	return options
}

func nameClash(first, second table.Name, name string) error {
	if first == second {
		return fault.Input("catalog: %s is selected twice; remove one entry", first.Quoted())
	}
	return fault.Input("%s and %s would both be the stream %q; select only one, or set a stream_name_format that tells them apart "+
		"(with merge_into, they can still be sent as one)", first.Quoted(), second.Quoted(), name)
}
