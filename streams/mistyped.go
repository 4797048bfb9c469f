package streams

import (
	"log/slog"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/textfile"
)

// warnOfMistypedNames points out a bookmark that was probably meant for a stream that has none.
func warnOfMistypedNames(job Job) {
	const mostCompared = 100
	selected := map[string]bool{}
	for _, s := range job.Streams {
		selected[s.Name], selected[s.ID] = true, true
	}
	unused := slices.DeleteFunc(job.State.Names(), func(name string) bool { return selected[name] || !job.State.Has(name) })
	if len(unused) == 0 || len(unused) > mostCompared {
		return
	}
	read := map[string]*bookmarks.Bookmark{}
	for _, s := range job.Streams {
		if job.State.Has(s.Name) || job.State.Has(s.ID) {
			continue
		}
		nearest := textfile.NearestFunc(s.Name, unused, func(name string) bool {
			if read[name] == nil {
				b, _ := job.State.Get(name) // One that cannot be read is a person's.
				read[name] = &b
			}
			return mayBeMeantFor(read[name], s)
		})
		if nearest != "" {
			slog.Warn("the stream has no bookmark, but the state has one of a similar name; rename it if it was meant for this stream",
				"stream", s.Name, "bookmark", nearest)
		}
	}
}

// mayBeMeantFor is false for a bookmark that a tap wrote for another table, such as a departed tenant's. A stream
// that took it would skip its own rows.
func mayBeMeantFor(b *bookmarks.Bookmark, s spec.Stream) bool {
	return b.Peer == nil && (b.Delivered.Table == "" || strings.EqualFold(b.Delivered.Table, s.Table.String()))
}
