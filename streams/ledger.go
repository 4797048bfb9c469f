package streams

import (
	"sync"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/singer"
)

// ledger guards the bookmarks and prints them. A bookmark is safe to print at any moment, because it is
// changed only after the records that it accounts for have gone to the writer.
type ledger struct {
	state    *bookmarks.State
	out      *singer.Writer
	streams  []*stream
	interval time.Duration
	follow   bool

	mu      sync.Mutex
	printed time.Time
}

func newLedger(job Job, out *singer.Writer, streams []*stream) *ledger {
	return &ledger{
		state: job.State, out: out, streams: streams,
		interval: job.Run.StateInterval, follow: job.Run.Follow, printed: time.Now(),
	}
}

func (l *ledger) update(s *stream, change func(*bookmarks.Bookmark)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&s.bookmark)
	s.unsaved = true
}

func (l *ledger) read(s *stream) bookmarks.Bookmark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.bookmark
}

// due reports whether it is time for a STATE. In a run with no records some targets save only the first
// STATE, so none comes before the first record.
func (l *ledger) due() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.printed) >= l.interval && (l.follow || l.out.HasRecords())
}

func (l *ledger) printIfDue() error {
	if !l.due() {
		return nil
	}
	return l.print()
}

func (l *ledger) print() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.streams {
		if s.unsaved {
			l.state.Put(s.Name, &s.bookmark)
			s.unsaved = false
		}
	}
	err := l.out.State(l.state.Value())
	l.printed = time.Now()
	return err
}
