package streams

import (
	"log/slog"
	"slices"

	"tap-mysql/internal/textfile"
)

// warnOfMistypedNames points out a bookmark that was probably meant for a stream that has none.
func warnOfMistypedNames(job Job) {
	const mostCompared = 100
	selected := map[string]bool{}
	for _, s := range job.Streams {
		selected[s.Name], selected[s.ID] = true, true
	}
	unused := slices.DeleteFunc(job.State.Names(), func(name string) bool { return selected[name] })
	if len(unused) == 0 || len(unused) > mostCompared {
		return
	}
	for _, s := range job.Streams {
		if nearest := textfile.Nearest(s.Name, unused); nearest != "" && !job.State.Has(s.Name) && !job.State.Has(s.ID) {
			slog.Warn("the stream has no bookmark, but the state has one of a similar name; rename it if it was meant for this stream",
				"stream", s.Name, "bookmark", nearest)
		}
	}
}
