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
	case err != nil:
		return err
	case found == kept:
		p.warnOfFilteredTruncate()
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

// warnOfFilteredTruncate serves a table whose identity would not show a TRUNCATE that the log's filter left out.
func (p *planner) warnOfFilteredTruncate() {
	w, b := p.work, &p.work.Bookmark
	if b.Method == spec.LogBased && p.source.FiltersStatements() && p.source.Identity(w.Stream.Table).CountsTruncate(b.Memo.Identity) {
		drift.Restate(b, fmt.Sprintf("the server ran a TRUNCATE before %s, and if that was of this table, binlog_do_db or binlog_ignore_db may have "+
			"kept it out of the log; grant the user PROCESS, with which the tap can tell for an InnoDB table, or remove the filter, then %s",
			drift.FormatTime(w.Clock.Now), drift.Remedy))
	}
}

func (p *planner) findFate(ctx context.Context) (fate, error) {
	w, b := p.work, &p.work.Bookmark
	live, saved := p.source.Identity(w.Stream.Table), b.Memo.Identity
	differs := !p.hasMoved() && live.Contradicts(saved) && !live.IsOnlyOptimized(saved)
	withoutLog := kept
	switch {
	case differs, b.Memo.IsGone && !live.Confirms(saved):
		withoutLog = changedUnknown
	case !p.mayMissTruncate():
		return kept, nil
	}
	if !w.Saved.IsUsable() {
		return withoutLog, nil
	}
	entries, isWhole, err := p.entriesSinceBookmark(ctx)
	if err != nil || !isWhole {
		return withoutLog, err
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

// hasMoved reports whether the bookmark's position was found on another server, or typed. Two MariaDB servers may
// share an identity.
func (p *planner) hasMoved() bool {
	from, found := &p.work.Bookmark.Position, &p.work.Saved
	return found.IsUsable() && found.At.Fingerprint != from.Fingerprint && (found.At.Server != from.Server || found.At.Node != from.Node)
}

// mayMissTruncate reports whether a key query needs the log's word that the table was not emptied, although its identity
// shows no change. A counter starts again at a TRUNCATE. A reader of the log notes the identity ahead of its position.
func (p *planner) mayMissTruncate() bool {
	w, b := p.work, &p.work.Bookmark
	if b.Method != spec.Incremental || p.readsOn() {
		return false
	}
	return b.SyncedMethod == spec.LogBased || !w.Key.IsTime() && p.source.Identity(w.Stream.Table).MayHideTruncate(b.Memo.Identity)
}

// fateWithNoStatement takes other columns for the work of an ALTER that was kept from the log, as in a rolling upgrade.
// What that did to the rows is judged from the two definitions.
func (p *planner) fateWithNoStatement() fate {
	if !p.hasOtherColumns() {
		return changedUnlogged
	}
	p.advise("the table was altered or made anew by a statement that the log does not hold; if it was made anew, %s", drift.Mending)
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
		drift.Restate(b, fmt.Sprintf("rows delivered up to %s may be out of date, since %s; %s", drift.FormatTime(w.Clock.Now), problem, drift.Remedy))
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
		p.advise("the table was altered or made anew since the last sync; if it was made anew, %s", drift.Mending)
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
