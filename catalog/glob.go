package catalog

import (
	"path"
	"strings"
)

const wildcards = `*?[\`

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
	if !strings.ContainsAny(glob, wildcards) {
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
