package verify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Status sums up a stream.
type Status string

// Absent and Empty are for a destination that lacks rows which the source has.
const (
	Equal   Status = "equal"
	Differs Status = "different"
	Absent  Status = "destination missing"
	Empty   Status = "destination empty"
	Failed  Status = "failed"
)

// Report is the outcome of a run.
type Report struct {
	Streams []*Result `json:"streams"`
}

// Result is the outcome for one stream.
type Result struct {
	Stream string `json:"stream"`
	// SentAs is the merged stream that the table is a member of.
	SentAs      string `json:"sent_as,omitempty"`
	Status      Status `json:"status"`
	Destination string `json:"destination"`
	// Compared counts the rows that either side has.
	Compared        int64   `json:"compared"`
	SourceRows      int64   `json:"source_rows"`
	DestinationRows int64   `json:"destination_rows"`
	Missing         Finding `json:"missing"`
	Extra           Finding `json:"extra"`
	Different       Finding `json:"different"`
	// Columns counts the different rows by the columns in which they differ.
	Columns map[string]int64 `json:"columns"`
	// Pending counts the rows that differ but changed after the bookmark.
	Pending int64 `json:"pending"`
	// Unrepairable counts the differences in rows that no key tells apart.
	Unrepairable int64    `json:"unrepairable"`
	Upserts      int64    `json:"upserts"`
	Deletes      int64    `json:"deletes"`
	Notes        []string `json:"notes,omitempty"`
	Error        string   `json:"error,omitempty"`

	problem error
}

// Finding counts the rows with one kind of difference.
type Finding struct {
	Rows    int64    `json:"rows"`
	Samples []Sample `json:"samples"`
}

// Sample is one such row.
type Sample struct {
	Key     Key      `json:"key"`
	Columns []string `json:"columns,omitempty"`

	label string
}

// Key names a row by its key properties or, where there are none, by its first columns.
type Key []keyPart

type keyPart struct {
	column string
	value  []byte
}

// MarshalJSON gives an object with the columns in order.
func (k Key) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(k))
	for i, part := range k {
		value := part.value
		if !json.Valid(value) {
			value = appendQuoted(nil, value)
		}
		members[i] = append(append(appendQuoted(nil, []byte(part.column)), ':'), value...)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

func (k Key) String() string {
	if len(k) == 0 {
		return "(a long row)"
	}
	parts := make([]string, len(k))
	for i, part := range k {
		parts[i] = fmt.Sprintf("%s=%.100s", part.column, part.value)
	}
	return strings.Join(parts, " ")
}

func (r *Result) differences() int64 { return r.Missing.Rows + r.Extra.Rows + r.Different.Rows }

// Differences counts the rows that are missing, extra or different, and how many of them no message can mend.
func (r *Report) Differences() (all, unrepairable int64) {
	for _, stream := range r.Streams {
		all += stream.differences()
		unrepairable += stream.Unrepairable
	}
	return all, unrepairable
}

// Err gives the problem of the first stream that could not be compared.
func (r *Report) Err() error {
	for _, stream := range r.Streams {
		if stream.problem != nil {
			return fmt.Errorf("cannot verify %s: %w", stream.Stream, stream.problem)
		}
	}
	return nil
}

// WriteJSON writes the report for programs.
func (r *Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// WriteTable writes the report for people.
func (r *Report) WriteTable(out io.Writer) error {
	var text bytes.Buffer
	grid := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(grid, "STREAM\tCOMPARED\tMISSING\tEXTRA\tDIFFERENT\tPENDING\tSTATUS")
	for _, s := range r.Streams {
		fmt.Fprintf(grid, "%s\t%d\t%d\t%d\t%d\t%d\t%s\n",
			s.Stream, s.Compared, s.Missing.Rows, s.Extra.Rows, s.Different.Rows, s.Pending, s.Status)
	}
	if err := grid.Flush(); err != nil {
		return err
	}
	for _, s := range r.Streams {
		if lines := s.details(); len(lines) > 0 {
			heading := s.Stream
			if s.Destination != "" {
				heading += " in " + s.Destination
			}
			fmt.Fprintf(&text, "\n%s\n  %s\n", heading, strings.Join(lines, "\n  "))
		}
	}
	_, err := text.WriteTo(out)
	return err
}

func (r *Result) details() []string {
	var lines []string
	switch r.Status {
	case Failed:
		return []string{r.Error}
	case Absent:
		lines = []string{"The destination does not have this stream. Check --against, and that the target has run."}
	case Empty:
		lines = []string{"The destination has this stream, but no row of it."}
	default:
		lines = slices.Concat(r.Missing.lines("missing"), r.Extra.lines("extra"), r.Different.lines("different"))
	}
	if len(r.Columns) > 0 {
		var counts []string
		for _, name := range slices.Sorted(maps.Keys(r.Columns)) {
			counts = append(counts, fmt.Sprintf("%s (%d)", name, r.Columns[name]))
		}
		lines = append(lines, "Columns that differ: "+strings.Join(counts, ", "))
	}
	if r.Upserts+r.Deletes > 0 {
		lines = append(lines, fmt.Sprintf("Sent to repair it: upserts %d, deletes %d", r.Upserts, r.Deletes))
	}
	if r.Unrepairable > 0 {
		lines = append(lines, fmt.Sprintf("--repair cannot mend %d of these, because no key tells the rows apart. "+
			"Empty the destination's table, then run `tap-mysql state resync`.", r.Unrepairable))
	}
	return append(lines, r.Notes...)
}

func (f *Finding) lines(word string) []string {
	var lines []string
	for _, sample := range f.Samples {
		line := fmt.Sprintf("%-9s  %s", word, sample.Key)
		if len(sample.Columns) > 0 {
			line += " in " + strings.Join(sample.Columns, ", ")
		}
		lines = append(lines, line)
	}
	if more := f.Rows - int64(len(f.Samples)); more > 0 {
		lines = append(lines, fmt.Sprintf("%-9s  and %d more", word, more))
	}
	return lines
}
