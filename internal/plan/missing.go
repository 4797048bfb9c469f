package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// Missing is what to do about a selected table that the source does not show.
type Missing struct {
	// Work sends what the log still holds of the table. It is nil if there is nothing.
	Work *Work
	// Steps are to be taken after it.
	Steps []step.Step
}

const missingTopic = "the table is gone: "

func isWarningOfMissing(warning string) bool { return strings.HasPrefix(warning, missingTopic) }

// ForMissing plans for a table for which Make gave ErrTableGone. The position stays before the table's
// departure, so that one which comes back under its name goes on from there.
func ForMissing(ctx context.Context, r Request, s Source) (Missing, error) {
	p, b := newPlanner(r, s), &r.Bookmark
	switch {
	case b.Memo.IsGone:
		return Missing{}, nil
	case b.SyncedMethod == "" && !r.Stream.InitialCopy && r.Stream.Method == spec.LogBased:
		return Missing{Steps: []step.Step{step.AwaitTable(p.work.Clock.Now)}}, nil
	case !b.Delivered.Known:
		return Missing{}, nil
	}
	var entries []baseline.Entry
	if s.NoLog() == nil {
		var err error
		if entries, _, err = p.entriesSinceBookmark(ctx); err != nil {
			return Missing{}, err
		}
	}
	how, isLogged := describeDeparture(s.LogName(r.Stream.Table), entries)
	removal := "drop them there"
	if member := b.Memo.Member; member.IsSet() {
		removal = fmt.Sprintf("in its table of %s, delete them %s", member.Stream, whereMarked(member, r.Stream.Member))
	}
	missing := Missing{Steps: []step.Step{step.LoseTable(fmt.Sprintf("%s%s %s, and the target keeps its rows; "+
		"%s and remove this bookmark and any select entry that names the table, or bring the table back", missingTopic, r.Stream.Table, how, removal))}}
	// Without a statement in the log, the table may only have been hidden from the user.
	if !isLogged || b.Method != spec.LogBased || b.Definition == nil || b.Memo.Member != r.Stream.Member {
		return missing, nil
	}
	err := p.planLastChanges(ctx)
	if p.work.IsGone {
		missing.Work = p.work
	}
	return missing, err
}

// RefuseMissing gives the error for a table that is gone, if on_missing_table asks for one.
func RefuseMissing(s *spec.Stream) error {
	if s.OnMissingTable != spec.Fail {
		return nil
	}
	return fmt.Errorf("%s does not exist, or the user may not read it, and on_missing_table is fail; "+
		"bring it back, deselect it, or set on_missing_table to warn", s.Table)
}

// describeDeparture says where a table went, following it through its renames.
func describeDeparture(name table.Name, entries []baseline.Entry) (how string, isLogged bool) {
	how, current := "does not exist, or the user may no longer read it", name
	for _, e := range entries {
		switch s := &e.Step; {
		case s.Kind == ddl.Rename && s.Table == current:
			how, current, isLogged = fmt.Sprintf("was renamed to %s at %s", s.Other, drift.FormatTime(e.Time)), s.Other, true
		case (s.Kind == ddl.Drop || s.Kind == ddl.DropDatabase) && s.Touches(current):
			how, current, isLogged = "was dropped at "+drift.FormatTime(e.Time), name, true
		case s.Touches(name):
			current = name
		}
	}
	return how, isLogged
}

// planLastChanges stands the bookmark's definition in for the table.
func (p *planner) planLastChanges(ctx context.Context) (err error) {
	w, b := p.work, &p.work.Bookmark
	last := &table.Table{Name: w.Stream.Table, Definition: *b.Definition}
	if len(b.Delivered.Key) > 0 {
		last.Indexes = []table.Index{{Name: table.PrimaryIndex, Columns: b.Delivered.Key, Unique: true}}
	}
	p.columns = p.request.Masks.ResolveGone(w.Stream, b)
	// Where the stream's settings no longer fit the definition, the warning has to do.
	if p.describe(last) != nil || w.Judge().FilterChanged(b) || w.Judge().Settings(b) != "" {
		return nil
	}
	if w.Saved, err = p.source.Locate(ctx, b.MarkHere().Position); err == nil && !w.Saved.IsUsable() {
		w.Saved, err = p.source.Locate(ctx, b.Position)
	} else {
		b.Definition = b.MarkHere().Definition
	}
	w.Plan = bookmarks.Plan{Action: bookmarks.ReadLog, FollowsLog: true}
	w.IsLogged, w.IsGone = true, err == nil
	w.Description = "send the last changes of the table, which is gone, by reading the log from " + w.Saved.At.String()
	return err
}

// AfterFailure gives the steps for a plan that failed. A log that takes the table's changes again goes on with no sign
// of its hole, so that leaves a standing warning.
func AfterFailure(b *bookmarks.Bookmark, s Source, cause error) []step.Step {
	if due, isDue := errors.AsType[*alterDueError](cause); isDue {
		return []step.Step{step.AwaitAlter(due.warning)}
	}
	unavailable, ok := errors.AsType[*binlog.Unavailable](cause)
	if !ok || unavailable.Hole() == "" || b.Position.Server != s.Start().Server {
		return nil
	}
	return []step.Step{step.Warn(fmt.Sprintf("%s for some time after %s, and changes made then may be missing; %s",
		unavailable.Hole(), drift.FormatTime(b.SyncedAt), drift.Remedy))}
}
