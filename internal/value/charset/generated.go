package charset

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// Both files hold what the servers answer. The tests check them, and rewrite them when run with -update.
var (
	// patches has lines of a character set, a first and a last slot, and what the server makes of them: a run
	// of characters from the one given, "none" for '?', "unknown" for U+FFFD, or "one-way" for codes that it
	// reads but never writes.
	//go:embed patches.txt
	patches string
	// collationList has lines of an id and a collation, whose name starts with its character set.
	//go:embed collations.txt
	collationList string
)

func applyPatch(name string, entries []entry) {
	for line := range strings.Lines(patches) {
		rest, found := strings.CutPrefix(line, name+" ")
		if !found {
			continue
		}
		fields := strings.Fields(rest)
		first, last := mustParse(fields[0], 16), mustParse(fields[1], 16)
		for at := first; at <= last; at++ {
			switch fields[2] {
			case "none":
				entries[at] = unmapped
			case "one-way":
				entries[at].fidelity = OneWay
			case "unknown":
				entries[at] = unknown
			default:
				entries[at] = entry{char: rune(mustParse(strings.TrimPrefix(fields[2], "U+"), 16) + at - first)}
			}
		}
	}
}

var collations = sync.OnceValue(func() map[int]string {
	names := map[int]string{}
	for line := range strings.Lines(collationList) {
		if fields := strings.Fields(line); fields[0] != "#" {
			names[mustParse(fields[0], 10)] = fields[1]
		}
	}
	return names
})

// Collation gives the names for a collation's id, or empty ones for an id that no supported server has.
// MySQL and MariaDB agree on the ids that they share, and on the names but for five: MySQL's croatian_ci,
// given here, is MariaDB's croatian_mysql561_ci.
func Collation(id int) (charset, collation string) {
	collation = collations()[id]
	charset, _, _ = strings.Cut(collation, "_")
	return charset, collation
}

func mustParse(number string, base int) int {
	n, err := strconv.ParseInt(number, base, 32)
	if err != nil {
		panic(fmt.Sprintf("a file embedded in package charset is damaged: %v", err))
	}
	return int(n)
}
