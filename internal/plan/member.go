package plan

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/merge"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// The starts of the standing warnings that a copy of a member need not mend.
const (
	movedTopic  = "rows are left behind: "
	ignoredHint = "the target did not carry out ACTIVATE_MEMBER, so it keeps any row that the last copy lacked; " +
		"set `target` to the loader that runs, with no mapper before target-pg, and run `tap-mysql verify --repair`"
)

// placeMember answers a table that is sent to another place than its bookmark says, and what a member's target cannot do.
func (p *planner) placeMember(live *table.Table) {
	w, b := p.work, &p.work.Bookmark
	member := w.Stream.Member
	if member != b.Memo.Member && (b.Delivered.Known || b.Peer != nil) {
		p.move()
	}
	if b.Memo.Member = member; !member.IsSet() {
		return
	}
	if len(b.Memo.Unconfirmed) > 0 {
		b.Warn(ignoredHint)
		w.missedHint = true
		step.ForgetUnconfirmedHints().Apply(b)
	}
	if !p.request.Run.RetiresMembers() {
		if b.Copy != nil && !b.Unversioned {
			b.Warn(w.keptRows("a copy that began for target-pg"))
		}
		b.Unversioned = true
	}
	// A run that saved no state may have sent rows of a new member. No activation retires those that were deleted since.
	isBlank := !b.Delivered.Known && b.Peer == nil && b.Position.IsZero() && b.Key.Value == nil && !b.Memo.IsGone
	if since := p.request.StateTaken; isBlank && !since.IsZero() && w.Stream.InitialCopy && b.Method != spec.FullTable && p.source.LogProblem(live) == nil {
		b.Position = since
		drift.Recopy("the table is new to the stream").ApplyTo(b)
	}
}

// move has the table copied to its new place, and says what stays in the old one.
func (p *planner) move() {
	w, b := p.work, &p.work.Bookmark
	then, now := b.Memo.Member, w.Stream.Member
	reason := "the table is now sent as " + w.Stream.SentAs()
	if then.Stream == now.Stream {
		reason = "source_name or the table's name changed"
	}
	drift.Recopy(reason).ApplyTo(b)
	if b.Memo.Unconfirmed, b.Memo.Receipts = nil, nil; now.IsSet() {
		b.Version, b.SyncedMethod = 0, ""
	}
	const leftBehind = movedTopic + "%s, and those sent before are no longer kept up; in the target's table of %s, delete the rows %s"
	switch {
	case then.IsSet():
		b.Warn(fmt.Sprintf(leftBehind, reason, then.Stream, whereMarked(then, now)))
	case now.Stream == w.Stream.Name:
		b.Warn(fmt.Sprintf(leftBehind, "the table is now merged", now.Stream, "WHERE _sdc_source_table IS NULL"))
	default:
		p.advise("%s, so the target's table of %s is no longer kept up; drop it", reason, w.Stream.Name)
	}
}

// whereMarked gives standard SQL that finds the rows which were sent as one member, now that the table's place is another.
func whereMarked(m, now spec.Member) string {
	var conditions []string
	for _, mark := range rows.Marks(m) {
		conditions = append(conditions, fmt.Sprintf("%s = '%s'", mark.Name, strings.ReplaceAll(mark.Value, "'", "''")))
	}
	if m.SourceName == "" && now.SourceName != "" && m.Stream == now.Stream {
		conditions = append(conditions, singer.SourceName+" IS NULL")
	}
	return "WHERE " + strings.Join(conditions, " AND ")
}

// Offer gives what a member needs of its stream's SCHEMA. The bookmark is the one that the work was planned from.
func (w *Work) Offer(b bookmarks.Bookmark) merge.Offer {
	offer := merge.Offer{Table: w.Stream.Table, Schema: w.Schema, Claim: merge.Altered}
	switch {
	case w.IsGone:
		offer.Claim = merge.Gone
	case !b.Delivered.Known || b.Memo.Member.Stream != w.Stream.Member.Stream:
		offer.Claim = merge.New
	case b.Definition != nil && b.Definition.SameLayout(&w.Shape.Table.Definition):
		offer.Claim = merge.Unchanged
	}
	return offer
}

// Losses says whether rows have left a table with no delete in the log.
type Losses int

// What is known of them.
const (
	LossesUnknown Losses = iota
	// NoLosses is for a copy that is due only because values have gone stale.
	NoLosses
	// LossesSeen is for a table that the log shows being emptied, replaced or changed in a way that cannot be followed.
	LossesSeen
)

// MemberWarnings gives the standing warnings that hold once a member's copy has begun, given the bookmark before that.
func (w *Work) MemberWarnings(b *bookmarks.Bookmark, canRetire bool, losses Losses) (steps []step.Step) {
	mended := slices.DeleteFunc(slices.Clone(b.Warnings), func(warning string) bool {
		// A target that has just passed over an activation will do so again.
		stays := strings.HasPrefix(warning, movedTopic) || warning == ignoredHint && w.missedHint
		if stays {
			steps = append(steps, step.Warn(warning))
		}
		return stays || slices.Contains(drift.AboutDestination(b.Warnings), warning)
	})
	isSure := losses == NoLosses && len(mended) == 0 && !w.Judge().FilterChanged(b) && w.Judge().Settings(b) == ""
	if w.Stream.Member.IsSet() && !canRetire && (losses == LossesSeen || !IsFirstCopy(b) && !isSure) {
		steps = append(steps, step.Warn(w.keptRows(fmt.Sprintf("the copy at %s (%s)", drift.FormatTime(w.Clock.Now), b.Recopy))))
	}
	return steps
}

// IsFirstCopy reports whether the target has no rows from the table yet, as far as the bookmark knows.
func IsFirstCopy(b *bookmarks.Bookmark) bool { return b.Version == 0 && b.SyncedMethod == "" }

// AddsToRows reports whether the work counts on rows that an earlier run has delivered.
func (w *Work) AddsToRows() bool { return w.hasDelivered && !w.IsGone && w.Bookmark.Recopy == "" }

func (w *Work) keptRows(after string) string {
	member := w.Stream.Member
	if len(w.Shape.Key) == 0 {
		return fmt.Sprintf("the target holds rows twice after %s, because the table has no key and only target-pg can retire the rows of one member; "+
			"in the target's table of %s, delete the rows %s, and remove this bookmark", after, member.Stream, whereMarked(member, member))
	}
	return fmt.Sprintf("the target keeps any row that is gone with no delete in the log after %s, "+
		"because only target-pg, with activate_version on, can retire the rows of one member; run `tap-mysql verify --repair` %s", after, drift.ThenClear)
}
