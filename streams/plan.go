package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// work is one stream in one pass.
type work struct {
	*stream
	shape  *rows.Shape
	schema *singer.Schema
	// key is nil for a stream with no replication key.
	key *replicationKey
	// lineage is nil unless the log has told how the bookmark's definition became the live one.
	lineage *lineage

	plan         bookmarks.Plan
	methodReason string
	advice       []string
	// planned is the bookmark to start from, once the plan is taken up.
	planned bookmarks.Bookmark
	// logProblem is nil if the log can serve the stream.
	logProblem error
	saved      location
	// start is the position that a copy or a key query saves.
	start position.Position

	ceiling []byte
	// follower is set while the log is read for the stream.
	follower *follower
	// stopped is set when the pass can do no more for the stream.
	stopped atomic.Pointer[error]
}

var errTableGone = errors.New("the table does not exist, or the user may not read it")

// planWork decides what to do with a stream. It changes nothing but the work that it gives.
func (p *pass) planWork(ctx context.Context, s *stream) (*work, error) {
	w := &work{stream: s, planned: s.bookmark, start: p.start}
	live, b := p.tables[s.Table], &w.planned
	if live == nil {
		return w, errTableGone
	}
	var err error
	if w.lineage, err = p.traceLineage(ctx, s, live); err != nil {
		return w, err
	}
	if err := w.describe(live, p.Run); err != nil {
		return w, err
	}
	switch w.logProblem = p.logProblem(live); {
	case w.logProblem != nil && b.Method == spec.LogBased:
		return w, fmt.Errorf("LOG_BASED cannot run: %w", w.logProblem)
	case w.logProblem != nil:
		w.start = p.unobserved(w.logProblem)
	case b.Method != spec.FullTable || b.Copy != nil || b.Bridging || b.Mark != nil:
		if w.saved, err = p.locate(ctx, b.Position); err != nil {
			return w, err
		}
	}
	if err := p.decide(ctx, w); err != nil {
		return w, err
	}
	if w.plan.BadEdit {
		return w, fault.Input("%s", w.plan.Reason)
	} else if w.plan.Action == bookmarks.Refuse {
		return w, errors.New(w.plan.Reason)
	}
	w.adviseOnTable(p.clock)
	w.adviseOnFormulas()
	return w, nil
}

// unobserved is the position saved when the log cannot serve a stream. It names the server only if the log
// is being written, so that a later sweep may trust it for this span.
func (p *pass) unobserved(problem error) position.Position {
	if unavailable := new(*binlog.Unavailable); errors.As(problem, unavailable) && (*unavailable).LacksGrants() {
		return p.nowhere()
	}
	return position.Position{}
}

// describe settles the stream's method, keys, columns and SCHEMA.
func (w *work) describe(live *table.Table, run spec.Run) (err error) {
	if err := w.chooseKey(live, &w.planned); err != nil {
		return err
	}
	if err := w.chooseMethod(live, &w.planned); err != nil {
		return err
	}
	if err := w.buildShape(live, run, &w.planned); err != nil {
		return err
	}
	if w.schema, err = w.shape.Schema(w.Name); err != nil {
		return err
	}
	if w.key != nil && w.shape.Emits(w.key.column.Name) {
		w.schema.ReplicationKey = w.key.column.Name
	}
	return nil
}

// decide asks for a plan, and again if that plan would build on delivered rows that have gone stale.
func (p *pass) decide(ctx context.Context, w *work) error {
	b := &w.planned
	facts := bookmarks.Facts{
		Standing: w.saved.standing, Why: w.saved.why, TimeKey: w.key.isTime(), CopyResumable: w.resumeCopy(b),
		TooLarge: w.tooLarge(), InitialCopy: w.InitialCopy, OnLogGap: w.OnLogGap,
	}
	if b.Gaps > 0 && w.logProblem == nil {
		var err error
		if _, facts.Retention, err = p.log.Retention(ctx); err != nil {
			return err
		}
	}
	w.plan = bookmarks.Decide(b, facts)
	if slices.Contains([]bookmarks.Action{bookmarks.Refuse, bookmarks.StartCopy, bookmarks.StartAtEnd}, w.plan.Action) {
		return nil
	}
	if err := p.judgeDelivered(ctx, w); err != nil {
		return err
	}
	if b.Recopy != "" {
		w.plan = bookmarks.Decide(b, facts)
	}
	return nil
}

func (p *pass) judgeDelivered(ctx context.Context, w *work) (err error) {
	b := &w.planned
	if b.Delivered.Where != whereText(w.shape) && (b.Delivered.Known || b.Peer != nil) {
		b.Recopy = "the row filter changed"
		return nil
	}
	// Case may differ between servers.
	if from, live := b.Delivered.Table, w.shape.Table.Name.String(); from != "" && !strings.EqualFold(from, live) {
		return w.answerStale(w.truncateRule(), "the stream's rows came from "+from+", and it now reads "+live, p.clock.Now)
	}
	problem := w.settingsProblem(b)
	// Where the log is read on from the saved position, its own statements tell what changed.
	if problem == "" && (!w.plan.FollowsLog || w.plan.Action == bookmarks.StartBridge) {
		if problem, err = p.differenceProblem(ctx, w, b); err != nil {
			return err
		}
	}
	if problem == "" {
		return nil
	}
	return w.answerStale(w.schemaRule(), problem, p.clock.Now)
}

// answerStale applies a rule to the planned bookmark. FULL_TABLE has nothing to save by not starting over.
func (w *work) answerStale(r rule, problem string, now time.Time) error {
	if w.planned.Method == spec.FullTable {
		w.planned.Recopy = problem
		return nil
	}
	return w.answer(&w.planned, r, problem, now)
}

// resumeCopy reports whether an unfinished copy's cursor is still good. It converts a peer's.
func (w *work) resumeCopy(b *bookmarks.Bookmark) bool {
	index := w.shape.PagingIndex()
	if b.Copy == nil || index == nil {
		return false
	}
	order := keyset.OrderOf(&w.shape.Table.Definition, index.Columns)
	if b.Peer != nil {
		// The peers page by each column on its own, so only a cursor of one column marks a place in our order.
		last, has := b.Peer.LastFetched[order[0].Name]
		token, err := value.TokenOf(order[0], last)
		if !has || err != nil || len(order) != 1 || len(b.Peer.LastFetched) != 1 {
			return false
		}
		b.Copy = &bookmarks.Copy{Key: index.Columns, Ranges: []keyset.Range{{After: keyset.Key{token}}}}
	}
	return len(b.Copy.Ranges) > 0 && slices.Equal(b.Copy.Key, index.Columns) &&
		(b.Definition == nil || order.SortsLike(keyset.OrderOf(b.Definition, index.Columns)))
}

func (w *work) adviseOnTable(c clock) {
	if w.planned.Method == spec.LogBased && strings.EqualFold(w.shape.Table.Engine, "MEMORY") {
		w.advise("a restart of the server empties a MEMORY table, and the log may not show it; " +
			"after one, run `tap-mysql state resync`, or use FULL_TABLE")
	}
	if w.planned.Method == spec.LogBased && len(w.shape.Key) == 0 {
		w.advise("the table has no primary key and no NOT NULL unique index, so the stream is append-only: " +
			"an update adds a row, and a delete removes none; add a key, or name key properties in the catalog")
	}
	if w.Lookback > 0 && w.planned.Method == spec.Incremental && !w.key.isTime() {
		w.advise("lookback_seconds has no effect, because the replication key %s does not hold times", w.key.column.Name)
	}
	if b := &w.planned; w.key.isTime() && (b.Edits.KeyValue || !b.Delivered.Known) &&
		w.key.compare(w.key.token(b.Key.Value), w.key.at(c.Now.Add(time.Second), c)) > 0 {
		w.advise("replication_key_value %s is ahead of the source's clock, so key queries skip what is written until then; "+
			"set it back unless that is meant", b.Key.Value)
	}
}

// takeUp turns the planned bookmark into the one that the work starts from.
func (p *pass) takeUp(w *work) {
	b := &w.planned
	switch {
	case w.plan.Gap && !p.Run.Follow:
		// A run that follows the log keeps up with it, so a gap at its next start is no pattern.
		b.Gaps++
	case b.Resync || b.Method != spec.LogBased || w.saved.standing == bookmarks.Usable && w.announced == nil:
		b.Gaps = 0
	}
	if w.plan.Action == bookmarks.StartCopy {
		// The copy begins after the deletes that the log still holds, and until then it is only due.
		b.Resync, b.Recopy = false, w.plan.Reason
		return
	}
	if b.Version == 0 && (b.Copy == nil || !b.Unversioned) {
		// No copy gave the target its rows, so they may have come from elsewhere.
		b.Version, b.Unversioned = nextVersion(0), true
	}
	switch w.plan.Action {
	case bookmarks.QueryKey:
		b.Mark, b.SyncedMethod, b.Bridging = w.markHere(), spec.Incremental, false
		if w.start.Server == "" {
			// The log has a hole here, and so must not pass for a whole record of the time since the mark.
			b.Mark = &bookmarks.Mark{Position: position.Position{Time: b.Mark.Position.Time}, KeyValue: b.Mark.KeyValue}
		}
	case bookmarks.StartBridge:
		p.startBridge(w)
	case bookmarks.StartAtEnd:
		if b.SyncedMethod != "" {
			b.Warn(fmt.Sprintf("changes made %s were not delivered: the bookmark had no log position, and initial_copy is false; %s",
				describeSpan(b.SyncedAt, p.clock.Now), repairRemedy))
		}
		b.Mark = nil
		p.takeNewPosition(w)
	default:
		if w.plan.FollowsLog && (w.plan.Action == bookmarks.ReadLog || b.Method == spec.LogBased) {
			b.SyncedMethod = spec.LogBased
			b.Bridging = b.Key.Known && (b.Bridging || b.Edits.KeyValue)
		}
	}
	noteDefinition(b, w.shape, b.Definition)
}

// markHere takes a peer's version as the time of its first sync, since which it has sent no deletes.
func (w *work) markHere() *bookmarks.Mark {
	b := &w.planned
	if b.Peer != nil && b.SyncedMethod == spec.Incremental {
		return &bookmarks.Mark{Position: position.Position{Time: time.UnixMilli(w.bookmark.Version)}}
	}
	return b.MarkHere()
}

// startBridge steps the key back to where the rows are sent from, and takes a new position.
func (p *pass) startBridge(w *work) {
	b := &w.planned
	from := w.key.token(b.Key.Value)
	if w.plan.Gap && from != nil && !b.SyncedAt.IsZero() {
		if margin := w.key.earliestAt(b.SyncedAt.Add(-w.BridgeMargin), p.clock); w.key.compare(margin, from) < 0 {
			b.Key.Value = w.key.stateValue(margin)
		}
	}
	b.Mark, b.Bridging = w.markHere(), true
	p.takeNewPosition(w)
}

// takeNewPosition has the log read from the pass's start.
func (p *pass) takeNewPosition(w *work) {
	b := &w.planned
	b.Position, b.Definition, b.SyncedMethod, b.SyncedAt = w.start, &w.shape.Table.Definition, spec.LogBased, p.clock.Now
	b.Shadow = position.Position{}
	w.saved = location{standing: bookmarks.Usable, at: w.start}
}

func nextVersion(last int64) int64 { return max(time.Now().UnixMilli(), last+1) }

// describePlan says what will be done, from which bookmark, and why. It follows takeUp.
func (w *work) describePlan() string {
	b := &w.planned
	newRows := fmt.Sprintf("the rows with %s >= %s", b.Key.Column, b.Key.Text())
	switch {
	case b.Key.Value == nil:
		newRows = "every row, as " + b.Key.Column + " has no saved value yet"
	case w.Lookback > 0 && w.key.isTime():
		newRows += " less " + w.Lookback.String()
	}
	var steps []string
	if w.plan.FollowsLog && w.plan.Action != bookmarks.StartCopy && b.Mark != nil {
		steps = append(steps, "sweep the log for what key queries miss")
	}
	from := w.saved.at
	switch {
	case w.plan.Action == bookmarks.StartCopy:
		steps, from = append(steps, "copy the table"), w.start
	case w.plan.Action == bookmarks.FinishCopy:
		steps = append(steps, "finish the copy")
	case w.plan.Action == bookmarks.QueryKey:
		steps = append(steps, "send "+newRows)
	case b.Bridging:
		steps = append(steps, "bridge by sending "+newRows)
	}
	if w.plan.FollowsLog {
		steps = append(steps, "read the log from "+from.String())
	}
	why := w.plan.Reason
	if w.methodReason != "" {
		why = w.methodReason + "; " + why
	}
	return strings.Join(steps, ", then ") + " (" + why + ")"
}
