package step

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
)

// The ranges of a copy by a private key are not stored as they are. With a secret they are stored sealed, as a list of
// [after, last] pairs. A merge, which has no secret, puts the lists of its parts side by side.

// sealPurpose ties sealed ranges to one copy.
func sealPurpose(b *bookmarks.Bookmark) string {
	return fmt.Sprintf("copy_ranges %d %q", b.Version, b.Copy.Key)
}

func sealRanges(shape *rows.Shape, b *bookmarks.Bookmark) {
	if b.Memo.Columns.SealedRanges = ""; !slices.ContainsFunc(b.Copy.Key, shape.IsPrivate) {
		return
	}
	pairs := make([][2]keyset.Key, len(b.Copy.Ranges))
	for i, r := range b.Copy.Ranges {
		pairs[i] = [2]keyset.Key{r.After, r.Last}
	}
	plain, _ := json.Marshal(pairs) // Strings cannot fail.
	b.Memo.Columns.SealedRanges = shape.Secret.Seal(sealPurpose(b), plain)
}

// UnsealCopy restores the ranges of an unfinished copy. If they cannot be opened, it reads the whole table again.
func UnsealCopy(shape *rows.Shape) Step {
	return Step{func(b *bookmarks.Bookmark) {
		var pairs [][2]keyset.Key
		for sealed := range strings.SplitSeq(b.Memo.Columns.SealedRanges, " ") {
			var some [][2]keyset.Key
			if plain, ok := shape.Secret.Unseal(sealPurpose(b), sealed); !ok || json.Unmarshal(plain, &some) != nil {
				return
			}
			pairs = append(pairs, some...)
		}
		b.Copy = &bookmarks.Copy{Key: b.Copy.Key}
		for _, pair := range pairs {
			b.Copy.Ranges = append(b.Copy.Ranges, keyset.Range{After: pair[0], Last: pair[1]})
		}
	}}
}
