package catalog

import (
	"path"
	"slices"
	"strings"
)

const wildcards = `*?[\`

// longestGlob is far beyond any that is meant. Each match reads the whole glob.
const longestGlob = 4096

// Match reports whether a shell glob matches a name. A name always matches itself, whatever it holds.
func Match(glob, name string) bool {
	if glob == name || isLiteral(glob) {
		return glob == name
	}
	// path.Match spells negation with ^, and stops at slashes, which a table's name may hold but a NUL cannot.
	glob = strings.ReplaceAll(glob, "[!", "[^")
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// isLiteral holds for a malformed glob too, such as "price[", which can only be a name.
func isLiteral(glob string) bool {
	if len(glob) > longestGlob || !strings.ContainsAny(glob, wildcards) {
		return true
	}
	_, err := path.Match(glob, "")
	return err != nil
}

// specificity ranks globs: a plain name first, then by the characters that must match.
func specificity(glob string) int {
	if isLiteral(glob) {
		return 1 << 30
	}
	return len(glob) - strings.Count(glob, "*") - strings.Count(glob, "?")
}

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
