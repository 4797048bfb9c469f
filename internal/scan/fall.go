package scan

import (
	"context"
	"fmt"

	"tap-mysql/internal/drift"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/step"
)

// mayHaveFallen reports whether it matters if no row reaches the saved value. For a time it does not: the plan has
// compared that with the clock.
func (q *KeyQuestion) mayHaveFallen() bool {
	return q.IsForQuery && q.Saved != nil && !q.Work.Key.IsTime() && !q.Feed.Bookmark().Memo.IsKeyTyped
}

// answerFall judges a table whose every key is below the saved one. Its top rows may only have been deleted, or its
// counter may have started again, so that new rows lie below the bookmark.
func (q *KeyQuestion) answerFall(ctx context.Context, from Source) (isLowered bool, err error) {
	w, was := q.Work, q.Feed.Bookmark().Key.Text()
	// A row that has left the filter still shows how far the key has come.
	whole := *w.Shape
	if whole.Filter = nil; w.Shape.Filter != nil {
		if reached, err := probeHighest(ctx, from, &whole, w.Key, repkey.Bound{Operator: ">=", Token: q.Saved}); reached != nil || err != nil {
			return false, err
		}
	}
	next, err := from.NextAutoIncrement(ctx, w.Stream.Table, w.Key.Column.Name)
	if err != nil || next != "" && w.Key.Compare([]byte(next), q.Saved) > 0 {
		return false, err
	}
	highest, err := probeHighest(ctx, from, &whole, w.Key)
	switch {
	case err != nil:
		return false, err
	case highest == nil:
		q.Feed.Apply(step.LowerKey(w.Key, nil))
	case next != "" && !w.Judge().IsTooLarge():
		q.Feed.Tell(fmt.Sprintf("the table's counter went back below %s, so every row is sent; INCREMENTAL removes none of the old ones", was))
		q.Feed.Apply(step.LowerKey(w.Key, nil))
	default:
		q.Feed.Apply(step.LowerKey(w.Key, highest), step.Warn(fmt.Sprintf("at %s the highest %s was below the bookmark's %s, which was set back to it; "+
			"unless the top rows were only deleted, newer rows below it are missing; %s",
			drift.FormatTime(w.Clock.Now), w.Key.Column.Name, was, drift.Remedy)))
	}
	return true, nil
}
