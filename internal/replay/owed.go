package replay

import (
	"context"
	"fmt"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/step"
)

// A recopy is preceded by the deletes that the log holds since the old position. A split has no target to send them to, so
// they come after the parts' rows. By then a key may be in use again, and so each is looked up in the table.

// debt is a feed whose deletes are late.
type debt struct {
	feed *emit.Feed
	// work stands the old position in for the bookmark's.
	work *plan.Work
}

func (d *Dispatcher) noteOwed(ctx context.Context, work *plan.Work, feed *emit.Feed, base *baseline.Baseline) (err error) {
	owed := work.Bookmark.Memo.Owed
	if owed == nil || work.IsGone || !work.IsLogged || base.NoLog() != nil {
		return nil
	}
	late := *work
	late.Key, late.Columns = nil, nil
	late.Bookmark = bookmarks.Bookmark{
		Position: owed.From, SyncedAt: owed.From.Time, Definition: owed.Definition.WithLabelsShown(&work.Shape.Table.Definition),
		Delivered: work.Bookmark.Delivered, Recopy: "it was split",
	}
	if late.Saved, err = base.Locate(ctx, owed.From); emit.ConcernsAll(err) {
		return err
	} else if err != nil {
		late.Saved = baseline.Location{Why: err.Error()}
	}
	d.debts = append(d.debts, debt{feed, &late})
	return nil
}

// sendOwed reads the log once for all debts, on a side dump. It watches no parent, since the index has made way for the copy's.
func (d *Dispatcher) sendOwed(ctx context.Context, base *baseline.Baseline) error {
	if len(d.debts) == 0 {
		return nil
	}
	aside := New(Options{Source: d.options.Source, Output: d.options.Output, Pace: d.options.Pace, Cascades: new(cascade.Keeper), IsAside: true})
	defer aside.Close()
	before := map[*emit.Feed]bookmarks.Bookmark{}
	for _, debt := range d.debts {
		before[debt.feed] = debt.feed.Bookmark()
		if err := aside.Add(ctx, debt.work, debt.feed, base); err != nil {
			return err
		}
	}
	for _, t := range aside.tables {
		t.isLate = true
	}
	if err := aside.ReachStart(ctx, base); err != nil {
		return err
	}
	for _, debt := range d.debts {
		if debt.feed.Stopped() == nil {
			debt.feed.Apply(step.EndOwing(before[debt.feed]))
			debt.warnIfUnpaid(aside.byFeed[debt.feed])
		}
	}
	d.debts = nil
	return nil
}

// warnIfUnpaid answers deletes that the log no longer holds, or that could not be read. The table may be nil.
func (d debt) warnIfUnpaid(t *Table) {
	why := d.work.Saved.Why
	if d.work.Saved.IsUsable() {
		if why = "they could not be read"; t != nil && t.stage != ended {
			return
		}
	}
	if d.feed.CanRetire() && !d.feed.Bookmark().Unversioned {
		d.feed.Tell(fmt.Sprintf("the deletes from before the split are not all sent (%s); if the target ignores ACTIVATE_VERSION, run `tap-mysql verify --repair`", why))
		return
	}
	d.feed.Apply(step.Warn(fmt.Sprintf("the target may keep rows that were deleted before the split (%s); run `tap-mysql verify --repair` %s", why, drift.ThenClear)))
}

// hidesColumns reports whether a column of the table is masked or left out. A late delete cannot tell under which name
// the log holds its values.
func (t *Table) hidesColumns() bool {
	return len(t.work.Shape.Private) > 0 || len(t.work.Bookmark.Delivered.Omitted) > 0
}
