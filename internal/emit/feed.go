package emit

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/value"
)

// Feed is one table's part in a stream, over a whole run. It is safe for concurrent use.
type Feed struct {
	Spec     spec.Stream
	Stream   *Stream
	Progress *progress.Stream
	// Notices counts the values that could not be written as they are stored.
	Notices value.Notices

	// marks ends each record of a merged stream's member.
	marks []byte
	// schema is the one that a member needs. The stream's lock guards it.
	schema *singer.Schema

	files feedFiles

	bookmark  bookmarks.Bookmark
	isUnsaved bool
	// indexer may be nil.
	indexer Indexer
	// accounted counts the records that had been written when the bookmark last changed.
	accounted int64
	saved     saving

	// gate keeps the ordering rule. A chunk holds it for reading from before its query until its rows are written,
	// and the log holds it for writing while it sends events that are already visible.
	gate     sync.RWMutex
	releases atomic.Uint64

	records, deletes atomic.Int64
	isAnnounced      atomic.Bool
	// hasOlderRows is true if the run sent rows before the present copy began.
	hasOlderRows atomic.Bool
	hasBegunCopy atomic.Bool
	// unloggedPlan is a routine plan, which is logged only if something comes of it.
	unloggedPlan atomic.Pointer[func()]
	stopped      atomic.Pointer[error]
	// told holds the warnings that have been logged.
	told sync.Map
}

// Feed adds a table to the stream. The progress may be nil.
func (s *Stream) Feed(wanted spec.Stream, bookmark bookmarks.Bookmark, progress *progress.Stream) *Feed {
	f := &Feed{Spec: wanted, Stream: s, Progress: progress, marks: rows.MarksJSON(wanted.Member), bookmark: bookmark}
	s.mu.Lock()
	s.feeds = append(s.feeds, f)
	s.mu.Unlock()
	s.output.mu.Lock()
	s.output.feeds = append(s.output.feeds, f)
	s.output.mu.Unlock()
	return f
}

// Bookmark gives the bookmark as it is now.
func (f *Feed) Bookmark() bookmarks.Bookmark {
	f.Stream.output.mu.Lock()
	defer f.Stream.output.mu.Unlock()
	return f.bookmark
}

// Apply takes steps that account for no record. No STATE comes between them.
func (f *Feed) Apply(steps ...step.Step) {
	f.Stream.output.mu.Lock()
	defer f.Stream.output.mu.Unlock()
	for _, s := range steps {
		s.Apply(&f.bookmark)
	}
	if f.indexer != nil {
		f.indexer.Vouch().Apply(&f.bookmark)
	}
	f.isUnsaved, f.accounted = true, f.records.Load()
}

// Announce sends a SCHEMA that serves for the feed's records, unless the target has one.
func (f *Feed) Announce(schema *singer.Schema) error {
	err := f.Stream.Announce(f.SchemaFor(schema))
	if err == nil {
		f.isAnnounced.Store(true)
	}
	return err
}

// IsAnnounced reports whether the target has been given a SCHEMA for the feed.
func (f *Feed) IsAnnounced() bool { return f.isAnnounced.Load() }

// Activate tells the target that a copy is whole, if that is wanted and retires none of its rows.
func (f *Feed) Activate() error {
	if err := f.Stream.output.shelf.seal(func(t *tray) bool { return t.feed == f }); err != nil {
		return err
	}
	switch b := f.Bookmark(); {
	case !f.CanRetire() || b.Unversioned || b.Memo.Split.Part.IsSet():
		return nil
	case f.Stream.output.lake != nil:
		return f.activateInLake(b.Version)
	case f.Spec.Member.IsSet():
		return f.activateMember(b.Version)
	default:
		return cmp.Or(f.Stream.output.writer.ActivateVersion(f.Stream.name, b.Version), f.checkActivation())
	}
}

// ReadState lets a caller read the state while the run goes on.
func (o *Output) ReadState(read func(*bookmarks.State)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	read(o.state)
}

// Sent counts the records that have been written, and how many of them were deletes.
func (f *Feed) Sent() (records, deletes int64) { return f.records.Load(), f.deletes.Load() }

// Releases counts the times that the log has held the feed and let go. Within a chunk, a count that is the same as at some
// earlier moment shows that the log has sent nothing for the feed since.
func (f *Feed) Releases() uint64 { return f.releases.Load() }

// Stop ends the work on the feed's plan, unless the cause concerns all feeds: then it gives that back.
// The first cause stays.
func (f *Feed) Stop(cause error) error {
	if cause == nil || ConcernsAll(cause) {
		return cause
	}
	f.stopped.CompareAndSwap(nil, &cause)
	return nil
}

// Stopped gives the cause for which the feed was stopped, or nil.
func (f *Feed) Stopped() error {
	if cause := f.stopped.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Resume readies a stopped feed for a new plan. Nothing may still be at work on the old one.
func (f *Feed) Resume() { f.stopped.Store(nil) }

// Tell logs warnings, each once in a run.
func (f *Feed) Tell(warnings ...string) {
	for _, warning := range warnings {
		if _, isRepeat := f.told.LoadOrStore(warning, true); !isRepeat {
			f.LogPlan()
			slog.Warn(warning, "stream", f.Spec.Name)
		}
	}
}
