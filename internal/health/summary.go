package health

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/textfile"
)

// summaryFormat rises when a key of the summary changes its meaning.
const summaryFormat = 1

// Summary is the file that summary_path names. docs/health.md describes it.
type Summary struct {
	Format    int        `json:"format"`
	Outcome   string     `json:"outcome"`
	Error     string     `json:"error"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at"`
	// Warnings are those about the run as a whole.
	Warnings []string `json:"warnings"`
	Streams  []Stream `json:"streams"`
}

// Stream is what a run did with one feed.
type Stream struct {
	Stream           string   `json:"stream"`
	Outcome          string   `json:"outcome"`
	Error            string   `json:"error"`
	Method           string   `json:"method"`
	Action           string   `json:"action"`
	Reason           string   `json:"reason"`
	Records          int64    `json:"records"`
	Deletes          int64    `json:"deletes"`
	Warnings         []string `json:"warnings"`
	StandingWarnings []string `json:"standing_warnings"`
}

// NewSummary gives that of a run which has just begun.
func NewSummary() *Summary {
	return &Summary{Format: summaryFormat, Outcome: "running", StartedAt: now(), Warnings: []string{}, Streams: []Stream{}}
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// End notes how the run ended.
func (s *Summary) End(err error) {
	s.Outcome, s.EndedAt = "succeeded", new(now())
	if errors.Is(err, context.Canceled) {
		s.Outcome = "stopped"
	} else if err != nil {
		s.Outcome, s.Error = "failed", err.Error()
	}
}

// Write replaces the file.
func (s *Summary) Write(path string) error {
	path, err := textfile.Resolve(path)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return textfile.Replace(path, append(data, '\n'))
}

// Conclude notes what became of a feed. The work is its last plan, and may be nil.
func (m *Monitor) Conclude(feed *emit.Feed, work *plan.Work, outcome string, err error) {
	if m == nil {
		return
	}
	b := feed.Bookmark()
	s := Stream{
		Stream: feed.Spec.Name, Outcome: outcome, Method: string(b.Method),
		Warnings: feed.Warnings(), StandingWarnings: append([]string{}, b.Warnings...),
	}
	s.Records, s.Deletes = feed.Sent()
	if s.Action, s.Reason = actionOf(work); feed.HasBegunCopy() {
		s.Action, s.Reason = "copy", b.Memo.Destination.LastCopyReason
	}
	if err != nil {
		s.Error = err.Error()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outcomes = append(m.outcomes, s)
}

// Outcomes gives what Conclude has noted.
func (m *Monitor) Outcomes() []Stream {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.outcomes
}

func actionOf(work *plan.Work) (action, reason string) {
	if work == nil {
		return "none", ""
	}
	switch action = "log"; {
	case work.Plan.Action == bookmarks.StartCopy:
		action = "copy"
	case work.Plan.Action == bookmarks.FinishCopy:
		action = "finish_copy"
	case work.Plan.Action == bookmarks.QueryKey:
		action = "query"
	case work.Bookmark.Bridging:
		action = "bridge"
	}
	return action, work.Plan.Reason
}
