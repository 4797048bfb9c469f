// Package step names every way in which a bookmark changes during a run. No other package can make a Step, so this is
// the whole list.
package step

import (
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/table"
)

// Step is one change of a bookmark.
type Step struct {
	apply func(*bookmarks.Bookmark)
}

// Apply makes the change.
func (s Step) Apply(b *bookmarks.Bookmark) { s.apply(b) }

// Adopt replaces the bookmark by the one that a plan starts from.
func Adopt(planned bookmarks.Bookmark) Step {
	return Step{func(b *bookmarks.Bookmark) { *b = planned }}
}

// Answer notes what a policy made of a problem.
func Answer(answer drift.Answer) Step { return Step{answer.ApplyTo} }

// Warn adds a standing warning.
func Warn(warning string) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Warn(warning) }}
}

// WarnUntil adds a standing warning about everything up to the time that it names, in place of an earlier one like it.
func WarnUntil(warning string) Step {
	return Step{func(b *bookmarks.Bookmark) { drift.Restate(b, warning) }}
}

// WarnSince adds a standing warning about everything from the time that it names, unless there is an earlier one like it.
func WarnSince(warning string) Step {
	return Step{func(b *bookmarks.Bookmark) { drift.WarnOnce(b, warning) }}
}

// RetireColumns notes the columns that were dropped.
func RetireColumns(finding drift.Finding) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Delivered.Retired = finding.Retired }}
}

// Identify notes the table's identity. The zero value forgets it, for a statement that may have changed it.
func Identify(identity table.Identity) Step {
	return Step{func(b *bookmarks.Bookmark) {
		noted := identity
		// A statement is counted at its start, so this OPTIMIZE may have yet to reach the table.
		if identity.IsOnlyOptimized(b.Memo.Identity) {
			noted.Counts = b.Memo.Identity.Counts
		}
		b.Memo.Identity = noted
	}}
}

// LoseTable notes that the table is gone, once all that the log held of it has been sent.
func LoseTable(warning string) Step {
	return Step{func(b *bookmarks.Bookmark) {
		b.Memo.IsGone = true
		b.Warn(warning)
	}}
}

// AwaitTable notes that a table which was never synced did not exist at a moment.
func AwaitTable(at time.Time) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.IsGone, b.SyncedAt = true, at }}
}

// FindTable withdraws what LoseTable noted. It is given the test for that warning.
func FindTable(isItsWarning func(string) bool) Step {
	return Step{func(b *bookmarks.Bookmark) {
		b.Memo.IsGone, b.Warnings = false, slices.DeleteFunc(slices.Clone(b.Warnings), isItsWarning)
	}}
}
