package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
)

// fate is what has become of a table's storage since the bookmark.
type fate int

const (
	// kept means that the table holds the rows that it held, as far as anything shows.
	kept fate = iota
	// replaced means that the log shows it being emptied, or other rows taking its place.
	replaced
	// changedUnlogged means that the storage is another, and that the log has no statement to say why.
	changedUnlogged
	// changedUnknown means that the storage is another, and that the log cannot be asked.
	changedUnknown
)

const unlogged = "the table was emptied, replaced or rebuilt by a statement that the log does not hold"

// judgeIdentity answers a table that no longer is the one that the rows came from.
func (p *planner) judgeIdentity(ctx context.Context) error {
	found, err := p.findFate(ctx)
	b := &p.work.Bookmark
	switch {
	case err != nil, found == kept:
		return err
	case b.Method == spec.Incremental && !p.readsOn():
		p.answerUnderIncremental(found)
	case found == changedUnlogged:
		return p.answer(drift.Truncate, unlogged)
	case found == changedUnknown && b.Memo.IsGone:
		return p.answer(drift.Truncate, "the table was missing for a while, and the log no longer tells whether this is the same one")
	case b.Method == spec.FullTable && !p.readsOn():
		return p.answer(drift.Truncate, "the table was emptied, replaced or rebuilt during the copy")
	}
	return nil
}

func (p *planner) findFate(ctx context.Context) (fate, error) {
	w, b := p.work, &p.work.Bookmark
	// Two MariaDB servers may share an identity, and the position then lies elsewhere in the other's log.
	hasMoved := w.Saved.IsUsable() && w.Saved.At.Fingerprint != b.Position.Fingerprint
	differs := !hasMoved && p.source.Identity(w.Stream.Table).Contradicts(b.Memo.Identity)
	if !differs && !b.Memo.IsGone {
		return kept, nil
	}
	if !w.Saved.IsUsable() {
		return changedUnknown, nil
	}
	entries, isWhole, err := p.entriesSinceBookmark(ctx)
	if err != nil || !isWhole {
		return changedUnknown, err
	}
	name := p.source.LogName(w.Stream.Table)
	isOwn := func(e baseline.Entry) bool { return e.Step.Touches(name) && !e.Step.IfNotExists }
	if differs && !slices.ContainsFunc(entries, isOwn) {
		later, err := p.source.LaterEntries(ctx, w.Stream.Table)
		if err != nil || !slices.ContainsFunc(later, isOwn) {
			return p.fateWithNoStatement(), err
		}
		entries = append(entries, later...)
	}
	if ddl.Replaces(name, stepsOf(entries)) {
		return replaced, nil
	}
	return kept, nil
}

// fateWithNoStatement takes other columns for the work of an ALTER that was kept from the log, as in a rolling upgrade.
// What that did to the rows is judged from the two definitions.
func (p *planner) fateWithNoStatement() fate {
	if !p.hasOtherColumns() {
		return changedUnlogged
	}
	p.advise("the table was altered or made anew by a statement that the log does not hold; if it was made anew, %s", drift.Remedy)
	return kept
}

func (p *planner) hasOtherColumns() bool {
	saved := p.work.Bookmark.Definition
	return saved != nil && !saved.SameLayout(&p.work.Shape.Table.Definition)
}

// answerUnderIncremental has the next query send every row, since those of the new table may lie below the key. A copy
// would also retire the old rows, which INCREMENTAL never does.
func (p *planner) answerUnderIncremental(found fate) {
	w, b := p.work, &p.work.Bookmark
	warn := func(problem string) {
		drift.Restate(b, fmt.Sprintf("rows delivered up to %s may be out of date: %s; %s", drift.FormatTime(w.Clock.Now), problem, drift.Remedy))
	}
	switch {
	case found == changedUnknown && !b.Memo.IsGone:
		p.warnOfRebuild(warn)
		return
	case found == changedUnlogged:
		warn(unlogged)
	case w.Judge().IsTooLarge():
		warn("the table was emptied or replaced, and has more rows than max_auto_recopy_rows, so those below the replication key were not sent")
	}
	if !w.Judge().IsTooLarge() {
		p.advise("the table was emptied or replaced, so every row that it has now is sent; INCREMENTAL removes none of the old ones")
		step.LowerKey(w.Key, nil).Apply(b)
	}
}

// warnOfRebuild serves where only the table's identity speaks. Any ALTER changes that too, so this costs no reload.
func (p *planner) warnOfRebuild(warn func(problem string)) {
	const problem = "the table was emptied, replaced or rebuilt, and without the log the tap cannot tell which"
	b, live := &p.work.Bookmark, p.work.Shape.Table
	switch {
	case b.Definition == nil || p.hasOtherColumns():
	case b.Memo.Identity.InnoDB != "" && p.source.Identity(live.Name).InnoDB != "":
		warn(problem)
	default:
		p.advise("the table was altered or made anew since the last sync; if it was made anew, %s", drift.Remedy)
	}
}

// isNewTable reports whether the table came into being after a run had looked for it. All of its rows are changes then,
// which even a stream without an initial copy is owed.
func (p *planner) isNewTable() bool {
	b, created := &p.work.Bookmark, p.source.Identity(p.work.Stream.Table).Created
	return isAwaited(b) && !created.Before(b.SyncedAt.Truncate(time.Second))
}

// isAwaited reports whether the bookmark says only that the table did not exist.
func isAwaited(b *bookmarks.Bookmark) bool { return b.Memo.IsGone && b.SyncedMethod == "" }
