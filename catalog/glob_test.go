package catalog

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/table"
)

func TestIndexFindsWhatEachGlobMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "b", "é", "-", "/", "*", "*", "?", "[ab]", "[!a]", "[", "]", `\`, `\*`}
	text := func() string {
		var joined strings.Builder
		for range random.IntN(5) {
			joined.WriteString(pieces[random.IntN(len(pieces))])
		}
		return joined.String()
	}
	globs := make([]string, 300)
	for i := range globs {
		globs[i] = text()
	}
	index := newGlobIndex(globs)
	for range 1000 {
		stream := aliases{text(), text()}
		var want []int
		for at, glob := range globs {
			if Match(glob, stream.id) || Match(glob, stream.name) {
				want = append(want, at)
			}
		}
		if got := index.matching(stream); !slices.Equal(got, want) {
			t.Fatalf("%q: got %v, want %v", stream, got, want)
		}
	}
}

func TestStreamNameTellsWhichDotEndsTheDatabase(t *testing.T) {
	rules := rulesOf(t, `{}`)
	assertEqual(t, table.Name{Database: "a.b", Table: "c"}, rules.splitName("a.b-c", "a.b.c"))
	assertEqual(t, table.Name{Database: "a", Table: "b.c"}, rules.splitName("a-b.c", "a.b.c"))
}
