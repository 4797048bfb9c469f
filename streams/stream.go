package streams

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/position"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/value"
)

// stream is one stream over a whole run.
type stream struct {
	spec.Stream
	// bookmark and unsaved belong to the ledger.
	bookmark bookmarks.Bookmark
	unsaved  bool

	// gate orders the stream's chunks and log events. A chunk holds it for reading from before its query until
	// its rows are written, and the log holds it for writing while it sends events that are already visible.
	gate sync.RWMutex
	// isHeld is true while the log holds the gate.
	isHeld bool

	// announced is the SCHEMA that the target holds, and sentBefore the count of records when it was sent.
	announced  *singer.Schema
	sentBefore int64

	records, deletes atomic.Int64
	notices          value.Notices
	progress         *progress.Stream
	// told holds the warnings that have been logged, so that a later pass does not repeat them.
	told []string

	// wasRead is true once this pass has begun the stream's copy, or finished its key query.
	wasRead bool
	// restarts counts the passes that ended early for this stream since it last kept up.
	restarts int
	// restartedFrom is the start of the last such pass.
	restartedFrom position.Position
	done          bool
	err           error
}

// findBookmark also looks where a peer keeps a stream's bookmark, which is always under its id.
func findBookmark(state *bookmarks.State, wanted spec.Stream) (bookmarks.Bookmark, error) {
	if !state.Has(wanted.Name) {
		if other, err := state.Get(wanted.ID); err == nil && !other.Delivered.Known {
			return other, nil
		}
	}
	return state.Get(wanted.Name)
}

func (s *stream) fail(err error) {
	s.done, s.err = true, err
	slog.Error("the stream failed: "+err.Error(), "stream", s.Name)
}

// tell logs a warning once in a run.
func (s *stream) tell(warning string) {
	if !slices.Contains(s.told, warning) {
		s.told = append(s.told, warning)
		slog.Warn(warning, "stream", s.Name)
	}
}
