package plan

import (
	"fmt"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/position"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
)

// takeUp turns the bookmark into the one that the work starts from.
func (p *planner) takeUp() {
	w, b := p.work, &p.work.Bookmark
	switch {
	case w.Plan.Gap && !p.request.Run.Follow:
		// A run that follows the log keeps up with it, so a gap at its next start is no pattern.
		b.Gaps++
	case b.Resync || b.Method != spec.LogBased || w.Saved.IsUsable() && !p.request.IsRepeat:
		b.Gaps = 0
	}
	step.Identify(p.source.Identity(w.Stream.Table)).Apply(b)
	step.FindTable(isWarningOfMissing).Apply(b)
	if w.Plan.Action == bookmarks.StartCopy {
		// The copy begins after the deletes that the log still holds, and until then it is only due.
		b.Resync = false
		drift.Recopy(w.Plan.Reason).ApplyTo(b)
		return
	}
	if b.Version == 0 && (b.Copy == nil || !b.Unversioned) {
		// No copy gave the target its rows, so they may have come from elsewhere.
		b.Version, b.Unversioned = step.NextVersion(0), true
	}
	p.noteTypedKey()
	p.doubtParts()
	if p.hasMoved() && w.Key != nil {
		// This server may have committed the spell's changes in another order than the one that was queried.
		step.RaiseFloor(w.Key).Apply(b)
	}
	switch w.Plan.Action {
	case bookmarks.QueryKey:
		p.startKeyQuery()
	case bookmarks.StartBridge:
		p.startBridge()
	case bookmarks.StartAtEnd:
		p.startAtEnd()
	default:
		if w.Plan.FollowsLog && (w.Plan.Action == bookmarks.ReadLog || b.Method == spec.LogBased) {
			b.SyncedMethod = spec.LogBased
			b.Bridging = b.Key.Known && (b.Bridging || b.Edits.KeyValue)
		}
	}
	drift.NoteDefinition(b, w.Shape, b.Definition)
}

func (p *planner) startKeyQuery() {
	w, b := p.work, &p.work.Bookmark
	p.answerSetback()
	w.BeginsSpell, b.Memo.QueryBegan = b.Mark == nil && b.Peer == nil, w.Clock.Now
	b.Mark, b.SyncedMethod, b.Bridging = p.markHere(), spec.Incremental, false
	if w.Start.Server == "" {
		// The log has a hole here, and so must not pass for a whole record of the time since the mark.
		b.Mark = &bookmarks.Mark{Position: position.Position{Time: b.Mark.Position.Time}, KeyValue: b.Mark.KeyValue}
	}
}

// markHere takes a peer's version as the time of its first sync, since which it has sent no deletes.
func (p *planner) markHere() *bookmarks.Mark {
	b := &p.work.Bookmark
	if b.Peer != nil && b.SyncedMethod == spec.Incremental {
		return &bookmarks.Mark{Position: position.Position{Time: time.UnixMilli(p.request.Bookmark.Version)}}
	}
	return b.MarkHere()
}

// startBridge steps the key back to where the rows are sent from, and takes a new position.
func (p *planner) startBridge() {
	w, b := p.work, &p.work.Bookmark
	p.answerSetback()
	if from := w.Key.Token(b.Key.Value); w.Plan.Gap && from != nil && !b.SyncedAt.IsZero() {
		if margin := w.Key.EarliestAt(b.SyncedAt.Add(-w.Stream.BridgeMargin), w.Clock.Zone()); w.Key.Compare(margin, from) < 0 {
			step.LowerKey(w.Key, margin).Apply(b)
		}
	}
	b.Mark, b.Bridging = p.markHere(), true
	p.takeNewPosition()
}

func (p *planner) startAtEnd() {
	w, b := p.work, &p.work.Bookmark
	if b.SyncedMethod != "" || isAwaited(&p.request.Bookmark) {
		b.Warn(fmt.Sprintf("changes made %s were not delivered: the bookmark had no log position, and initial_copy is false; %s",
			drift.DescribeSpan(b.SyncedAt, w.Clock.Now), drift.Remedy))
	}
	b.Mark, b.Memo.Floor = nil, nil
	p.takeNewPosition()
}

// takeNewPosition has the log read from the baseline on.
func (p *planner) takeNewPosition() {
	w, b := p.work, &p.work.Bookmark
	b.Position, b.Definition, b.SyncedMethod, b.SyncedAt = w.Start, &w.Shape.Table.Definition, spec.LogBased, w.Clock.Now
	b.Shadow, b.Memo.QueryBegan = position.Position{}, time.Time{}
	w.NoteLiveColumns().Apply(b)
	w.Saved = baseline.Location{Standing: bookmarks.Usable, At: w.Start}
}

// describePlan says what will be done, from which bookmark, and why. It follows takeUp.
func (p *planner) describePlan() string {
	w, b := p.work, &p.work.Bookmark
	newRows := fmt.Sprintf("the rows with %s >= %s", b.Key.Column, b.Key.Text())
	switch {
	case b.Key.Value == nil:
		newRows = "every row, as " + b.Key.Column + " has no saved value yet"
	case w.Stream.Lookback > 0 && w.Key.IsTime():
		newRows += " less " + w.Stream.Lookback.String()
	}
	var steps []string
	if w.Plan.FollowsLog && w.Plan.Action != bookmarks.StartCopy && b.Mark != nil {
		steps = append(steps, "sweep the log for what key queries miss")
	}
	from := w.Saved.At
	switch {
	case w.Plan.Action == bookmarks.StartCopy:
		steps, from = append(steps, "copy the table"), w.Start
	case w.Plan.Action == bookmarks.FinishCopy:
		steps = append(steps, "finish the copy")
	case w.Plan.Action == bookmarks.QueryKey:
		steps = append(steps, "send "+newRows)
	case b.Bridging:
		steps = append(steps, "bridge by sending "+newRows)
	}
	if w.Plan.FollowsLog {
		steps = append(steps, "read the log from "+from.String())
	}
	why := w.Plan.Reason
	if p.methodReason != "" {
		why = p.methodReason + "; " + why
	}
	return strings.Join(steps, ", then ") + " (" + why + ")"
}

// QueriesKey reports whether the work sends the rows from the key, given the bookmark as it is when the baseline has been reached.
func (w *Work) QueriesKey(b *bookmarks.Bookmark) bool {
	return b.Copy == nil && b.Recopy == "" && (w.Plan.Action == bookmarks.QueryKey || b.Bridging && w.Plan.FollowsLog)
}

// HighestKey gives a tracker of the highest key among rows that are sent. It passes over times that are still to come.
func (w *Work) HighestKey(clock source.Clock) *repkey.Highest {
	highest := w.Key.Highest()
	highest.IgnoreAfter(clock.Current(), clock.Zone())
	return highest
}

// MayProbeKey reports whether the table may be asked for its highest key. Without an index that is a scan, which
// LOG_BASED makes only once, and only for a key that someone named.
func (w *Work) MayProbeKey(b *bookmarks.Bookmark) bool {
	if b.Method != spec.LogBased || b.Bridging || w.Shape.Table.IndexLedBy(w.Key.Column.Name) != nil {
		return true
	}
	isNamed := w.Stream.ReplicationKey != "" || !w.Key.Column.OnUpdateNow
	return isNamed && (!b.Key.Known || b.Recopy != "")
}
