// Package glob matches names against the config's shell globs.
package glob

import (
	"path"
	"strings"
)

// Wildcards are the characters that have a meaning in a glob.
const Wildcards = `*?[\`

// longest is far beyond any glob that is meant. Each match reads the whole glob.
const longest = 4096

// Match reports whether a shell glob matches a name. A name always matches itself, whatever it holds.
func Match(glob, name string) bool {
	if glob == name || IsLiteral(glob) {
		return glob == name
	}
	// path.Match spells negation with ^, and stops at slashes, which a table's name may hold but a NUL cannot.
	glob = strings.ReplaceAll(glob, "[!", "[^")
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// IsLiteral reports whether a glob matches only itself. That holds for a malformed one too, such as "price[".
func IsLiteral(glob string) bool {
	if len(glob) > longest || !strings.ContainsAny(glob, Wildcards) {
		return true
	}
	_, err := path.Match(glob, "")
	return err != nil
}

// Specificity ranks globs: a plain name first, then by the characters that must match.
func Specificity(glob string) int {
	if IsLiteral(glob) {
		return 1 << 30
	}
	return len(glob) - strings.Count(glob, "*") - strings.Count(glob, "?")
}
