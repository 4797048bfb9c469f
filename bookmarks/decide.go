package bookmarks

import (
	"fmt"

	"tap-mysql/internal/spec"
)

// Standing is what the server's log makes of a bookmark's position.
type Standing int

const (
	// Absent means that the bookmark has no position, or that the log cannot be read.
	Absent Standing = iota
	// Usable means that the log goes on from the position.
	Usable
	// Purged means that the log no longer reaches back to it.
	Purged
	// Unrelated means that it belongs to another history: another server's, or this one's before a reset.
	Unrelated
	// Behind means that the server lacks transactions that were already delivered.
	Behind
)

// Facts is what a decision needs beyond the bookmark.
type Facts struct {
	Standing Standing
	// Why explains a Standing of Purged, Unrelated or Behind.
	Why string
	// Retention names the server's setting for how long it keeps its log.
	Retention string
	// TimeKey is true when the replication key holds points in time.
	TimeKey bool
	// CopyResumable is true when an unfinished copy's cursor is good for the table as it is now.
	CopyResumable bool
	// TooLarge is true when the table may not be recopied unasked.
	TooLarge    bool
	InitialCopy bool
	OnLogGap    spec.Policy
}

// Action is the work that a plan calls for.
type Action int

const (
	// Refuse fails the stream and leaves its bookmark as it is.
	Refuse Action = iota
	// StartCopy reads the whole table under a new version, and takes both bookmarks afresh.
	StartCopy
	// FinishCopy goes on with an unfinished copy.
	FinishCopy
	// QueryKey sends the rows from the replication key's value.
	QueryKey
	// ReadLog goes on from the position, after any sweep or bridge that the bookmark still owes.
	ReadLog
	// StartBridge takes a new position, sends the rows from the key, and sweeps what is left of the log.
	StartBridge
	// StartAtEnd takes a position and sends only the changes after it.
	StartAtEnd
)

// Plan is what to do with a stream next.
type Plan struct {
	Action Action
	// Reason says why, or for Refuse gives the cause and the remedy.
	Reason string
	// FollowsLog is true when the log is read alongside the work.
	FollowsLog bool
	// Gap is true when the plan answers a log gap.
	Gap bool
	// Interim is true when the plan only finishes older work, and another must follow.
	Interim bool
	// BadEdit is true when the plan refuses what a person wrote in the state.
	BadEdit bool
}

// Decide chooses a stream's plan. The bookmark's Method is the one that is wanted, and the caller has
// checked that the table and the server allow it.
func Decide(b *Bookmark, f Facts) Plan {
	switch {
	case b.Resync:
		return b.startCopy(`the state asks for it with "resync"`)
	case b.Recopy != "":
		return b.startCopy(b.Recopy)
	case b.Method == spec.FullTable:
		return b.decideFullTable(f)
	case b.editProblem(f) != "":
		plan := refuse("the edited position %s cannot be used: %s; correct it, or set log_file, log_pos and gtid to null", b.Position, b.editProblem(f))
		plan.BadEdit = true
		return plan
	case f.Standing == Behind:
		return b.recopyOrRefuse(f, "the target may hold changes that the server has lost: "+f.Why)
	case !b.Key.Known && (b.Method == spec.Incremental || b.Bridging):
		return b.startCopy(b.missingKey())
	case b.Copy != nil:
		return b.decideUnfinishedCopy(f)
	case b.owesCatchUp() && f.Standing == Usable:
		return b.catchUp()
	case b.Method == spec.LogBased:
		return b.decideLogBased(f)
	}
	return Plan{Action: QueryKey, Reason: b.continuing()}
}

// editProblem says why a position that a person typed cannot be honoured, or gives "".
func (b *Bookmark) editProblem(f Facts) string {
	switch {
	case !b.Edits.Position || b.Position.IsZero():
		return ""
	case b.Method == spec.Incremental && (b.Mark != nil || f.Standing == Absent):
		return "the stream runs under INCREMENTAL, which does not read the log and would replace it"
	case f.Standing != Usable && f.Standing != Purged:
		return f.Why
	}
	return ""
}

func (b *Bookmark) decideFullTable(f Facts) Plan {
	switch {
	case b.Copy != nil:
		return b.decideUnfinishedCopy(f)
	case b.owesCatchUp() && f.Standing == Usable:
		return b.catchUp()
	}
	return b.startCopy("FULL_TABLE copies on every run")
}

func (b *Bookmark) decideUnfinishedCopy(f Facts) Plan {
	finish := Plan{Action: FinishCopy, Reason: "a copy was left unfinished"}
	switch {
	case !f.CopyResumable || f.Standing == Behind:
		return b.startCopy("an unfinished copy cannot go on from where it stopped")
	case b.Method == spec.Incremental:
		finish.Interim = true
	case f.Standing == Usable:
		// Under FULL_TABLE too, since rows behind the cursor may have changed in the meantime.
		finish.FollowsLog = true
		finish.Interim = b.Method == spec.LogBased && (b.Bridging || b.Edits.KeyValue)
	case b.Method == spec.LogBased:
		if next := b.decideLogBased(f); next.Action != StartBridge {
			return next
		}
		finish.Interim = true
	}
	return finish
}

func (b *Bookmark) catchUp() Plan {
	return Plan{Action: ReadLog, Reason: "a bridge or sweep was left unfinished", FollowsLog: true, Interim: b.Method != spec.LogBased}
}

func (b *Bookmark) decideLogBased(f Facts) Plan {
	switch {
	case f.Standing == Usable:
		return Plan{Action: ReadLog, Reason: b.continuing(), FollowsLog: true}
	case b.SyncedMethod == spec.Incremental && b.Key.Known:
		return Plan{Action: StartBridge, Reason: "the method was INCREMENTAL, and " + lostPosition(f), FollowsLog: true}
	case f.Standing != Absent || b.SyncedMethod == spec.LogBased:
		return b.decideGap(f)
	case !f.InitialCopy && b.Copy == nil:
		return Plan{Action: StartAtEnd, Reason: "initial_copy is false", FollowsLog: true}
	}
	return b.startCopy(b.missing("a log position"))
}

func (b *Bookmark) decideGap(f Facts) Plan {
	gap := "there is a gap in the log: " + lostPosition(f)
	var plan Plan
	switch {
	case b.Gaps > 0 && f.Standing != Absent && f.OnLogGap != spec.Fail:
		return refuse("there is a gap in the log for the second run in a row (%s); raise %s or sync more often, "+
			"then set log_file, log_pos and gtid to null in the bookmark to go on", f.Why, f.Retention)
	case f.OnLogGap == spec.Recopy:
		plan = b.recopyOrRefuse(f, gap+"; on_log_gap is recopy")
	case f.OnLogGap == spec.Fail:
		plan = b.recopyOrRefuse(f, gap)
	case !f.TimeKey || !b.Key.Known:
		plan = b.recopyOrRefuse(f, gap+"; a bridge needs a saved value of a time-valued replication key")
	default:
		plan = Plan{Action: StartBridge, Reason: gap, FollowsLog: true}
	}
	plan.Gap = plan.Action != Refuse
	return plan
}

func (b *Bookmark) recopyOrRefuse(f Facts, problem string) Plan {
	const remedy = "to copy the stream again, run `tap-mysql state resync`"
	switch {
	case f.OnLogGap == spec.Fail:
		return refuse("%s, and on_log_gap is fail; %s", problem, remedy)
	case f.TooLarge:
		return refuse("%s, and the table has more rows than max_auto_recopy_rows; %s", problem, remedy)
	}
	return b.startCopy(problem)
}

func (b *Bookmark) startCopy(reason string) Plan {
	return Plan{Action: StartCopy, Reason: reason, FollowsLog: b.Method == spec.LogBased}
}

func refuse(format string, args ...any) Plan {
	return Plan{Action: Refuse, Reason: fmt.Sprintf(format, args...)}
}

func (b *Bookmark) sweeping() bool { return b.Mark != nil && b.SyncedMethod == spec.LogBased }

func (b *Bookmark) owesCatchUp() bool { return b.Bridging || b.sweeping() }

func (b *Bookmark) continuing() string {
	switch {
	case b.Edits.Position && b.Method == spec.LogBased:
		return "the position was edited"
	case b.Edits.KeyValue:
		return "replication_key_value was edited"
	case b.Peer != nil:
		return "taking over another tap's bookmark"
	case !b.Delivered.Known:
		return "taking over a bookmark that this tap did not write"
	case b.SyncedMethod != b.Method:
		return "the method was " + string(b.SyncedMethod)
	}
	return "going on from the last run"
}

func (b *Bookmark) missingKey() string {
	switch {
	case b.Key.Lost != "":
		return b.Key.Lost
	case b.Edits.KeyColumn:
		return "replication_key was edited"
	case b.Edits.KeyValue:
		return "replication_key_value was set to null"
	}
	return b.missing("a value of the replication key")
}

func (b *Bookmark) missing(what string) string {
	if b.SyncedMethod == "" {
		return "the stream has not been synced yet"
	}
	return "the bookmark lacks " + what
}

func lostPosition(f Facts) string {
	if f.Standing == Absent {
		return "the bookmark has no position"
	}
	return f.Why
}
