package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// A run from a part of a split decides nothing. Whatever has become of a table is judged by the ordinary run after the merge, so
// the bookmark stays as the split wrote it, but for its ranges.

// ErrNoShare stops a feed for which a part has nothing to copy.
var ErrNoShare = errors.New("the part has nothing of the table to copy")

// planPart plans for a run from a part. The table may be nil. One that is not copied here is still described if it can be, so
// that all parts give a merged stream the same SCHEMA.
func (p *planner) planPart(ctx context.Context, live *table.Table) error {
	w, saved, part := p.work, p.request.Bookmark, p.request.Run.Part
	hasShare := saved.Memo.Split.Part.IsSet() && len(saved.Copy.Ranges) > 0
	if hasShare {
		if err := p.checkServer(ctx, live); err != nil {
			return err
		}
	}
	err := ErrTableGone
	if live != nil {
		err = p.traceAndDescribe(ctx, live)
	}
	w.Description = "copy nothing (the state is " + part.String() + ")"
	switch {
	case emit.ConcernsAll(err):
		return err
	case !hasShare:
		w.Advice = nil
	case live == nil, IsAlteredSince(&saved, live), p.lineage != nil && len(slices.Concat(p.lineage.Changes...)) > 0:
		p.advise("the table was altered or dropped after the split, so its ranges are left to the run that follows `tap-mysql state merge`")
	case err != nil:
		return err
	case !w.SendsAsNoted(&saved, p.request.Run.RetiresMembers()):
		return fault.Input("the config or catalog would send other rows or columns than those of the split; give every part the same ones as `tap-mysql state split`")
	default:
		w.Bookmark, w.Plan = w.Resumed(saved), bookmarks.Plan{Action: bookmarks.FinishCopy}
		w.Description = "copy this part's ranges (the state is " + part.String() + ")"
		return nil
	}
	if w.IsIdle = true; err != nil {
		return ErrNoShare
	}
	return nil
}

// checkServer makes sure that the rows will be read where everything before the split's position can be seen, and nothing that
// the log from there on lacks.
func (p *planner) checkServer(ctx context.Context, live *table.Table) error {
	const remedy = "point the config at the server of the split, or if that is gone, run `tap-mysql state merge` and go on from the state that it prints"
	if made, now := p.request.Run.Part.Server, p.source.Start().Server; made != now {
		return fmt.Errorf("the split was made on server %s, and this is %s; %s", made, now, remedy)
	}
	if p.source.NoLog() != nil {
		return nil
	}
	found, err := p.source.Locate(ctx, p.request.Bookmark.Position)
	switch {
	case err != nil:
		return err
	case found.IsOnOtherNode && live != nil && !strings.EqualFold(live.Engine, "InnoDB"):
		return fmt.Errorf("the split was made on another Galera node, and each has its own rows in a table of the %s engine; %s", live.Engine, remedy)
	case found.Standing == bookmarks.Purged:
		p.advise("the log no longer reaches back to the split, so the run after the merge will meet a gap (%s); "+
			"keep the log for longer than the parts take", found.Why)
	case found.Standing > bookmarks.Purged:
		return fmt.Errorf("this server's log is not that of the split (%s); %s", found.Why, remedy)
	}
	return nil
}

// doubtParts says where the log cannot bring the rows of a merged split up to date.
func (p *planner) doubtParts() {
	switch w, b := p.work, &p.work.Bookmark; {
	case !b.Memo.Split.IsMerged():
	// No position says how far the old server had come when the parts read it, so this one cannot be found to be behind. The
	// nodes of a cluster lose nothing to each other.
	case p.hasMoved() && !w.Saved.IsOnOtherNode:
		b.Warn("the parts of the split read another server, and the target keeps any change that they saw and this one never got; " + drift.Remedy)
	case b.Method == spec.FullTable && w.Saved.Standing > bookmarks.Usable:
		p.advise("the changes since the split are not sent (%s); run the tap again to copy the table as it is now", w.Saved.Why)
	}
}

// Resumed gives a bookmark with its ranges unsealed and nothing else changed, ready to be stored again.
func (w *Work) Resumed(b bookmarks.Bookmark) bookmarks.Bookmark {
	b.Memo.Columns.Private = w.Bookmark.Memo.Columns.Private
	step.UnsealCopy(w.Shape).Apply(&b)
	return b
}

// IsAlteredSince reports whether the table has other columns than a bookmark's, or is paged by another key than its unfinished copy.
func IsAlteredSince(b *bookmarks.Bookmark, live *table.Table) bool {
	index := (&rows.Shape{Table: live}).PagingIndex()
	if b.Definition == nil || index == nil || !slices.Equal(index.Columns, b.Copy.Key) {
		return true
	}
	then := b.Definition.WithLabelsShown(&live.Definition)
	return !then.SameLayout(&live.Definition) || !keyset.OrderOf(&live.Definition, b.Copy.Key).SortsLike(keyset.OrderOf(then, b.Copy.Key))
}

// SendsAsNoted reports whether the work's rows would be like those that a bookmark has noted.
func (w *Work) SendsAsNoted(b *bookmarks.Bookmark, retiresMembers bool) bool {
	now := *b
	drift.NoteDefinition(&now, w.Shape, &w.Shape.Table.Definition)
	lacksVersion := w.Stream.Member.IsSet() && !retiresMembers && !b.Unversioned
	return !lacksVersion && w.Stream.Member == b.Memo.Member && !w.Judge().FilterChanged(b) && w.Judge().Settings(b) == "" &&
		slices.Equal(now.Delivered.Omitted, b.Delivered.Omitted)
}
