package catalog

import (
	"slices"
	"strings"

	"tap-mysql/internal/glob"
)

const wildcards = glob.Wildcards

// Match reports whether a shell glob matches a name. A name always matches itself, whatever it holds.
func Match(pattern, name string) bool { return glob.Match(pattern, name) }

func isLiteral(pattern string) bool { return glob.IsLiteral(pattern) }

func specificity(pattern string) int { return glob.Specificity(pattern) }

// globIndex finds the globs of a list that match a stream without trying each, since a generated config has one
// for every table.
type globIndex struct {
	globs []string
	// cores holds, for each glob, text that every name which it matches contains.
	cores []string
	// byStart holds places in the list, by the text up to a glob's first wildcard.
	byStart map[string][]int
}

func newGlobIndex(globs []string) globIndex {
	index := globIndex{globs, make([]string, len(globs)), map[string][]int{}}
	for at, glob := range globs {
		index.cores[at] = coreOf(glob)
		if wildcard := strings.IndexAny(glob, wildcards); wildcard >= 0 {
			glob = glob[:wildcard]
		}
		index.byStart[glob] = append(index.byStart[glob], at)
	}
	return index
}

// coreOf gives the longest plain text before a glob's first class or escape.
func coreOf(glob string) (core string) {
	if end := strings.IndexAny(glob, `[\`); end >= 0 {
		glob = glob[:end]
	}
	for text := range strings.FieldsFuncSeq(glob, func(r rune) bool { return r == '*' || r == '?' }) {
		if len(text) > len(core) {
			core = text
		}
	}
	return core
}

// matching gives the places of the globs that match either name, in order.
func (x globIndex) matching(stream aliases) (places []int) {
	for _, name := range slices.Compact([]string{stream.id, stream.name}) {
		for length := range len(name) + 1 {
			for _, at := range x.byStart[name[:length]] {
				if strings.Contains(name, x.cores[at]) && Match(x.globs[at], name) {
					places = append(places, at)
				}
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// matchedBy says of each glob whether it matches any of the streams.
func (x globIndex) matchedBy(streams []aliases) []bool {
	matched := make([]bool, len(x.globs))
	for _, stream := range streams {
		for _, at := range x.matching(stream) {
			matched[at] = true
		}
	}
	return matched
}
