package textfile

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// longestWord is above the length of any name. The cost of comparing two words is the product of their lengths.
const longestWord = 600

// Nearest gives the known word that a mistyped one most likely stands for, or "" if none is near.
func Nearest(word string, known []string) string {
	return NearestFunc(word, known, func(string) bool { return true })
}

// NearestFunc is Nearest among the known words that pass a test, which only near ones are put to.
func NearestFunc(word string, known []string, eligible func(string) bool) string {
	if word = strings.ToLower(strings.TrimSpace(word)); len(word) > longestWord {
		return ""
	}
	// More than two edits would pair any tables that share a long database name.
	nearest, limit, letters := "", min(2, len(word)/3), lettersOf(word)
	for _, candidate := range known {
		if gap := len(candidate) - len(word); gap > limit || -gap > limit {
			continue
		}
		// An edit takes away one letter at most, and brings one.
		lower := strings.ToLower(candidate)
		if bits.OnesCount64(letters^lettersOf(lower)) > 2*limit {
			continue
		}
		if distance := edits(word, lower); distance <= limit && eligible(candidate) {
			nearest, limit = candidate, distance-1
		}
	}
	return nearest
}

// lettersOf gives the bytes of a word as a set, in which a few share a place.
func lettersOf(word string) (set uint64) {
	for i := range len(word) {
		set |= 1 << (word[i] % 61)
	}
	return set
}

// edits counts two swapped letters as one slip.
func edits(a, b string) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	distance := smetrics.WagnerFischer(a, b, 1, 1, 1)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return distance
}

// Suggest words the remedy for an unknown name: the nearest known one, or else the fallback.
func Suggest(word string, known []string, fallback string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fallback
}
