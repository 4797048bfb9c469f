package textfile

import (
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// Nearest gives the known word that a mistyped one most likely stands for, or "" if none is near.
func Nearest(word string, known []string) string {
	word = strings.ToLower(strings.TrimSpace(word))
	// Two edits cover a pair of swapped letters; longer words get more room.
	nearest, limit := "", max(min(2, len(word)-2), len(word)/4)
	for _, candidate := range known {
		if gap := len(candidate) - len(word); gap > limit || -gap > limit {
			continue
		}
		if distance := smetrics.WagnerFischer(word, strings.ToLower(candidate), 1, 1, 1); distance <= limit {
			nearest, limit = candidate, distance-1
		}
	}
	return nearest
}

// Suggest words the remedy for an unknown name: the nearest known one, or else the fallback.
func Suggest(word string, known []string, fallback string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fallback
}
