package textfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// Nearest gives the known word that a mistyped one most likely stands for, or "" if none is near.
func Nearest(word string, known []string) string {
	word = strings.ToLower(strings.TrimSpace(word))
	// More than two edits would pair any tables that share a long database name.
	nearest, limit := "", min(2, len(word)/3)
	for _, candidate := range known {
		if gap := len(candidate) - len(word); gap > limit || -gap > limit {
			continue
		}
		if distance := edits(word, strings.ToLower(candidate)); distance <= limit {
			nearest, limit = candidate, distance-1
		}
	}
	return nearest
}

// edits counts two swapped letters as one slip.
func edits(a, b string) int {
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
