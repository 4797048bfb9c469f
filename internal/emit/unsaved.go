package emit

import (
	"reflect"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// Unsaved tells what the next STATE would add to the last.
type Unsaved struct {
	// StateBytes is the size of the last STATE, and MessageBytes that of all the output since.
	StateBytes, MessageBytes int64
	// HasRecords is true if the last STATE does not account for every record.
	HasRecords bool
	// HasNews is true if a bookmark has done more than move along, or if some of those records need a STATE: rows of a table
	// with no key, which a run from the last one would append again, and rows that may be waiting for their file.
	HasNews bool
}

// saving is a feed as the last STATE had it.
type saving struct {
	bookmark bookmarks.Bookmark
	records  int64
}

// Unsaved compares the feeds with the last STATE.
func (o *Output) Unsaved() Unsaved {
	o.mu.Lock()
	defer o.mu.Unlock()
	u := Unsaved{StateBytes: o.stateBytes, MessageBytes: o.Written() - o.stateEnd}
	for _, f := range o.feeds {
		hasRecords := f.records.Load() != f.saved.records
		u.HasRecords = u.HasRecords || hasRecords
		u.HasNews = u.HasNews || hasRecords && (len(f.bookmark.Delivered.Key) == 0 || o.run.Batch != nil) ||
			f.isUnsaved && !reflect.DeepEqual(withoutPlace(f.bookmark), withoutPlace(f.saved.bookmark))
	}
	return u
}

// withoutPlace leaves out what changes whenever the log grows or time passes.
func withoutPlace(b bookmarks.Bookmark) bookmarks.Bookmark {
	b.Position, b.SyncedAt, b.Key.Value = position.Position{Server: b.Position.Server}, time.Time{}, nil
	b.Memo.Identity.Counts, b.Memo.Identity.IsTimeDoubtful = table.StatementCounts{}, false
	index := &b.Memo.CascadeIndex
	index.Written, index.Settled, index.Pointers = 0, 0, ""
	return b
}
