// Package drift judges whether the rows that a target holds have gone stale, and what a stream's policies make of
// that. It alone asks for a table to be copied again. It does no I/O.
package drift

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
)

const (
	// Remedy ends a standing warning about rows that may be wrong.
	Remedy = "run `tap-mysql verify --repair` " + ThenClear + ", or run `tap-mysql state resync`"
	// ThenClear follows a remedy that leaves its warning standing.
	ThenClear = "and then empty warnings in the bookmark"
	// AfterNewKey follows the advice to give a stream a key. A target that then upserts may update, and so keep, each of
	// the rows that it holds under one key.
	AfterNewKey = "then delete the table's rows in the target and run `tap-mysql state resync`"
	// Mending is the Remedy for a warning that does not stand.
	Mending = "run `tap-mysql verify --repair`, or `tap-mysql state resync`"
)

// Judge weighs changes for one stream, as it is sent today.
type Judge struct {
	Stream *spec.Stream
	Shape  *rows.Shape
}

// Cause is a kind of problem, named for the setting that says how to answer it.
type Cause string

// The causes.
const (
	SchemaChange  Cause = "on_schema_change"
	Truncate      Cause = "on_truncate"
	StatementDML  Cause = "on_statement_dml"
	LogGap        Cause = "on_log_gap"
	Cascade       Cause = "on_cascade"
	KeylessChange Cause = "on_keyless_change"
)

// Answer is what a policy makes of a problem: a copy or a standing warning.
type Answer struct {
	recopy, warning string
}

// Recopy is the answer to a problem that no policy can waive.
func Recopy(reason string) Answer { return Answer{recopy: reason} }

// IsRecopy reports whether the table is to be copied again.
func (a Answer) IsRecopy() bool { return a.recopy != "" }

// ApplyTo notes the answer in a bookmark, unless a copy is due anyway.
func (a Answer) ApplyTo(b *bookmarks.Bookmark) {
	switch {
	case b.Recopy != "" || b.Resync:
	case a.IsRecopy():
		b.Recopy = a.recopy
	default:
		Restate(b, a.warning)
	}
}

// Answer applies the stream's policy to a problem that leaves the rows delivered until then out of date. Under the
// policy to fail it gives the error.
func (j Judge) Answer(cause Cause, problem string, at time.Time) (Answer, error) {
	policy := map[Cause]spec.Policy{
		SchemaChange: j.Stream.OnSchemaChange, Truncate: j.Stream.OnTruncate, StatementDML: j.Stream.OnStatementDML, LogGap: j.Stream.OnLogGap,
		Cascade: j.Stream.OnCascade, KeylessChange: j.Stream.OnKeylessChange,
	}[cause]
	why := string(cause) + " is warn"
	switch {
	case cause == LogGap && (policy == spec.Fail || j.IsTooLarge()):
		return Answer{}, fmt.Errorf("%s; to copy the stream again, run `tap-mysql state resync`", problem)
	case policy == spec.Fail:
		return Answer{}, fmt.Errorf("%s, and %s is fail; run `tap-mysql state resync` to copy the stream again, or set %[2]s to warn to go on", problem, cause)
	case policy == spec.Warn:
	case j.IsTooLarge():
		why = "the table has more rows than max_auto_recopy_rows"
	default:
		// Changes that the log lacks have no place in time that a bridge could start from.
		return Recopy(problem), nil
	}
	return Answer{warning: fmt.Sprintf("rows delivered up to %s may be out of date: %s; it was not copied again because %s; %s",
		FormatTime(at), problem, why, Remedy)}, nil
}

// IsTooLarge reports whether the table may not be read whole unasked.
func (j Judge) IsTooLarge() bool { return j.Shape.Table.EstimatedRows > j.Stream.MaxAutoRecopyRows }

var timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// Restate adds a standing warning in place of one that says the same of an earlier time.
func Restate(b *bookmarks.Bookmark, warning string) {
	if slices.Contains(b.Warnings, warning) {
		return
	}
	b.Warnings = slices.DeleteFunc(slices.Clone(b.Warnings), func(old string) bool { return saysTheSame(old, warning) })
	b.Warn(warning)
}

// WarnOnce adds a standing warning unless one says the same of an earlier time.
func WarnOnce(b *bookmarks.Bookmark, warning string) {
	if !slices.ContainsFunc(b.Warnings, func(old string) bool { return saysTheSame(old, warning) }) {
		b.Warn(warning)
	}
}

func saysTheSame(a, b string) bool {
	return len(a) == len(b) && timePattern.ReplaceAllString(a, "") == timePattern.ReplaceAllString(b, "")
}

// FormatTime writes a time for a warning.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// DescribeSpan writes a span of time, whose start may be unknown.
func DescribeSpan(since, until time.Time) string {
	if since.Unix() <= 0 {
		return "before " + FormatTime(until)
	}
	return fmt.Sprintf("between %s and %s", FormatTime(since), FormatTime(until))
}
