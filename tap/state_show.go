package tap

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"tap-mysql/bookmarks"
)

// ErrUnhealthy is wrapped by the error of a StateReport whose MaxAge or Strict does not hold.
var ErrUnhealthy = errors.New("the state is not healthy")

// StateReport says how to show a state, and what to demand of it.
type StateReport struct {
	// JSON makes the report one for programs.
	JSON bool
	// MaxAge, unless it is 0, is how long ago each stream must have been synced.
	MaxAge time.Duration
	// Strict demands that no stream has a standing warning.
	Strict bool
}

// shownStream is one bookmark of the report. Its JSON is described in docs/health.md.
type shownStream struct {
	Stream         string     `json:"stream"`
	Method         string     `json:"method"`
	Key            string     `json:"replication_key"`
	KeyValue       string     `json:"replication_key_value"`
	Position       string     `json:"position"`
	GTID           string     `json:"gtid"`
	SyncedAt       *time.Time `json:"synced_at"`
	AgeSeconds     *int64     `json:"age_seconds"`
	Copy           string     `json:"copy"`
	LastCopyAt     *time.Time `json:"last_copy_at"`
	LastCopyReason string     `json:"last_copy_reason"`
	Warnings       []string   `json:"warnings"`
}

// ShowState prints a table of the bookmarks that match the glob, then their standing warnings.
func ShowState(path, glob string, out io.Writer) error { return StateReport{}.Show(path, glob, out) }

// Show prints the bookmarks that match the glob, and then checks the demands on them.
func (r StateReport) Show(path, glob string, out io.Writer) error {
	file, err := readStateFile(path)
	if err != nil {
		return err
	}
	shown, err := describeBookmarks(file.state, glob, time.Now())
	if err != nil {
		return err
	}
	verdict := r.judge(shown)
	if r.JSON {
		return cmp.Or(writeJSON(out, struct {
			Healthy bool          `json:"healthy"`
			Streams []shownStream `json:"streams"`
		}{verdict == nil, shown}), verdict)
	}
	return cmp.Or(writeStateTable(out, shown), verdict)
}

func describeBookmarks(state *bookmarks.State, glob string, now time.Time) ([]shownStream, error) {
	shown := []shownStream{}
	if len(state.Names()) == 0 {
		return shown, nil
	}
	names, err := matchBookmarks(state, glob)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		s, err := state.Summary(name)
		if err != nil {
			return nil, err
		}
		b, _ := state.Get(name) // The summary has read it.
		stream := shownStream{
			Stream: name, Method: s.Method, Key: s.Key, KeyValue: s.KeyValue, Position: s.Position, GTID: s.GTID, Copy: s.Copy,
			LastCopyReason: b.Memo.Destination.LastCopyReason, Warnings: append([]string{}, s.Warnings...),
		}
		if !s.SyncedAt.IsZero() {
			stream.SyncedAt, stream.AgeSeconds = &s.SyncedAt, new(max(now.Unix()-s.SyncedAt.Unix(), 0))
		}
		if at := b.Memo.Destination.LastCopyAt; !at.IsZero() {
			stream.LastCopyAt = &at
		}
		if s.Resync {
			stream.Copy = "resync requested"
		}
		shown = append(shown, stream)
	}
	return shown, nil
}

func (r StateReport) judge(shown []shownStream) error {
	var problems []string
	if len(shown) == 0 && r.MaxAge > 0 {
		problems = append(problems, "it holds no bookmark, so nothing has been synced; check that the job runs")
	}
	for _, s := range shown {
		switch {
		case r.MaxAge > 0 && s.AgeSeconds == nil:
			problems = append(problems, s.Stream+" has no time of a sync; check that the job runs and selects it")
		case r.MaxAge > 0 && float64(*s.AgeSeconds) > r.MaxAge.Seconds():
			problems = append(problems, fmt.Sprintf("%s was synced %s ago, which is over --max-age; check that the job runs and selects it", s.Stream, s.age()))
		case r.Strict && len(s.Warnings) > 0:
			problems = append(problems, s.Stream+" has a standing warning: "+s.Warnings[0])
		}
	}
	switch len(problems) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%w: %s", ErrUnhealthy, problems[0])
	}
	return fmt.Errorf("%w in %d streams, first: %s", ErrUnhealthy, len(problems), problems[0])
}

func (s *shownStream) age() string {
	if s.AgeSeconds == nil {
		return ""
	}
	const most = 100 * 365 * 24 * 3600 // More would not fit a Duration.
	return roughly(time.Duration(min(*s.AgeSeconds, most)) * time.Second)
}

func writeStateTable(out io.Writer, shown []shownStream) error {
	if len(shown) == 0 {
		_, err := fmt.Fprintln(out, "The state holds no bookmarks.")
		return err
	}
	var text bytes.Buffer
	var warnings []string
	rows := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(rows, "STREAM\tMETHOD\tKEY\tPOSITION\tAGE\tCOPY\tGTID")
	for _, s := range shown {
		fmt.Fprintln(rows, strings.Join(s.row(), "\t"))
		for _, warning := range s.Warnings {
			warnings = append(warnings, fmt.Sprintf("  %s: %s\n", s.Stream, warning))
		}
	}
	_ = rows.Flush() // Writing to a buffer cannot fail.
	if len(warnings) > 0 {
		text.WriteString("\nStanding warnings:\n" + strings.Join(warnings, ""))
	}
	_, err := text.WriteTo(out)
	return err
}

func (s *shownStream) row() []string {
	key := s.Key
	if s.KeyValue != "" {
		key = cmp.Or(key, "?") + " = " + s.KeyValue
	}
	cells := []string{s.Stream, s.Method, key, s.Position, s.age(), s.Copy, s.GTID}
	for i, cell := range cells {
		cells[i] = cmp.Or(strings.Join(strings.Fields(cell), " "), "-")
	}
	return cells
}

// roughly writes a duration in its two largest units.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day && d%day < time.Hour:
		return fmt.Sprintf("%dd", d/day)
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return max(d, 0).Truncate(time.Second).String()
}
