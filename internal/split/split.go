// Package split deals the copies that are due out to several states, its parts, and merges those into one again.
// docs/split.md gives the argument.
package split

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/scan"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/throttle"
)

// Trial is a feed that has been brought up to a baseline as in any run, with its records thrown away. A copy that was
// due has begun, and no row of it has been read.
type Trial struct {
	Feed *emit.Feed
	// Work may be nil if the feed has stopped.
	Work *plan.Work
	// Before is the bookmark that the feed started from.
	Before bookmarks.Bookmark
}

// New names a split into so many parts. Its sequence key is the clock's, as that of any run into a target.
func New(parts int) spec.Part {
	return spec.Part{Split: strings.ToLower(rand.Text()[:16]), Count: parts, SequenceKey: time.Now().UnixNano()}
}

// Dealer makes the parts of one split.
type Dealer struct {
	Base *baseline.Baseline
	Run  *spec.Run
	// Split is what the parts have in common, as New gives it.
	Split spec.Part
}

// dealt is a copy on its way into the parts.
type dealt struct {
	work     *plan.Work
	bookmark bookmarks.Bookmark
	// isFresh is false for a copy that an earlier run began.
	isFresh bool
	// ranges has those of each part.
	ranges [][]keyset.Range
	// small has the ranges that were not worth dividing.
	small []keyset.Range
}

// Deal gives each part as a document. They are the state with the bookmarks of the copies replaced, and it is left as the last.
func (d Dealer) Deal(ctx context.Context, state *bookmarks.State, trials []Trial) ([][]byte, error) {
	var copies []*dealt
	limits := throttle.New(*d.Run)
	for _, trial := range trials {
		c, err := d.choose(trial)
		if err == nil && c != nil {
			copies, err = append(copies, c), d.divide(ctx, c, limits)
		}
		if err != nil {
			return nil, fmt.Errorf("stream %s: %w", trial.Feed.Spec.Name, err)
		}
	}
	if len(copies) == 0 {
		return nil, fault.Input("no copy is due that can be split; run the tap as usual, or ask for a copy with `tap-mysql state resync`")
	}
	d.dealSmall(copies)
	for _, c := range copies {
		step.DealCopy(c.work.Shape, c.ranges).Apply(&c.bookmark)
		slog.Info("the copy goes to "+c.describeOwners(), "stream", c.work.Stream.Name)
	}
	part := d.Split
	part.Server = d.Base.Start().Server
	documents := make([][]byte, d.Split.Count)
	for i := range documents {
		part.Number = i + 1
		for _, c := range copies {
			step.TakeShare(part).Apply(&c.bookmark)
			if c.isFresh {
				step.VouchForIndex(c.bookmark.Memo.CascadeIndex.Written).Apply(&c.bookmark)
			}
			state.Put(c.work.Stream.Name, &c.bookmark)
		}
		documents[i] = state.Document()
	}
	return documents, nil
}

// choose gives nil for a feed that stays out of the split. Its bookmark then stays as it was, so what was thrown away is sent later.
func (d Dealer) choose(trial Trial) (*dealt, error) {
	feed, w, b := trial.Feed, trial.Work, trial.Feed.Bookmark()
	leave := func(why string) (*dealt, error) {
		feed.Tell("the table is left to the run that follows the merge, since " + why)
		return nil, nil
	}
	switch cause := feed.Stopped(); {
	case errors.Is(cause, plan.ErrTableGone):
		if err := plan.RefuseMissing(&feed.Spec); err != nil {
			return nil, err
		}
		return leave("it does not exist, or the user may not read it")
	case errors.Is(cause, fault.ErrTableChanged):
		return nil, errors.New("the table was altered just now; run `tap-mysql state split` again")
	case plan.IsAlterDue(cause):
		// Its own remedy needs the standing warning, and a split saves none.
		return nil, errors.New("the destination's columns must be altered first; run the tap once as usual, " +
			"follow its advice as far as `tap-mysql state altered`, and split the state that this prints")
	case cause != nil:
		return nil, cause
	case b.Copy == nil:
		return nil, nil
	case len(w.Shape.Key) == 0 || w.Shape.PagingIndex() == nil:
		return leave("it has no key that it can be paged by")
	case feed.HasBegunCopy():
		if _, deletes := feed.Sent(); deletes > 0 || trial.Before.Memo.Owed != nil {
			step.OweDeletes(&w.Bookmark).Apply(&b)
		}
	case !d.canGoOn(trial):
		return leave("the table, its settings or its bookmark have changed during its unfinished copy")
	default:
		if b = w.Resumed(trial.Before); len(b.Copy.Ranges) == 0 {
			return nil, nil
		}
		if !b.Memo.Split.IsMerged() {
			step.NoteCascadeIndex(memo.CascadeIndex{}).Apply(&b) // It would lack the rows that the parts read.
		}
	}
	return &dealt{work: w, bookmark: b, isFresh: feed.HasBegunCopy(), ranges: make([][]keyset.Range, d.Split.Count)}, nil
}

// canGoOn reports whether a part would take up an unfinished copy as its bookmark stands.
func (d Dealer) canGoOn(trial Trial) bool {
	b, w := &trial.Before, trial.Work
	return b.Delivered.Known && b.Edits == bookmarks.Edits{} && b.Memo.LogTime.At.IsZero() && w.Saved.Standing <= bookmarks.Purged &&
		!plan.IsAlteredSince(b, w.Shape.Table) && w.SendsAsNoted(b, d.Run.RetiresMembers())
}

func (d Dealer) divide(ctx context.Context, c *dealt, limits *throttle.Throttle) error {
	shape := c.work.Shape
	// Without a secret, no state may hold a value of a masked key.
	if d.Split.Count == 1 || slices.ContainsFunc(c.bookmark.Copy.Key, shape.IsPrivate) && !shape.Secret.IsSet() {
		c.small = c.bookmark.Copy.Ranges
		return nil
	}
	divider := scan.Divider{Source: d.Base.Source().LogPool(), Shape: shape, Throttle: limits, Readers: d.Split.Count}
	next := 0
	for _, whole := range c.bookmark.Copy.Ranges {
		pieces, err := divider.Divide(ctx, whole)
		if err != nil {
			return err
		}
		if len(pieces) == 1 {
			c.small = append(c.small, whole)
			continue
		}
		for _, piece := range pieces {
			c.ranges[next], next = append(c.ranges[next], piece), (next+1)%d.Split.Count
		}
	}
	return nil
}

// dealSmall gives each undivided range, the largest first, to the part that has the fewest such rows.
func (d Dealer) dealSmall(copies []*dealt) {
	// A table costs some queries however few its rows, and the estimate of a new one is 0.
	const rowsPerTable = 100
	size := func(c *dealt) int64 {
		return rowsPerTable + c.work.Shape.Table.EstimatedRows/int64(len(c.bookmark.Copy.Ranges))
	}
	loads := make([]int64, d.Split.Count)
	for _, c := range slices.SortedStableFunc(slices.Values(copies), func(a, b *dealt) int { return cmp.Compare(size(b), size(a)) }) {
		for _, r := range c.small {
			least := slices.Index(loads, slices.Min(loads))
			c.ranges[least], loads[least] = append(c.ranges[least], r), loads[least]+size(c)
		}
	}
}

func (c *dealt) describeOwners() string {
	shares := c.bookmark.Memo.Split.Shares
	if len(shares) == 1 {
		return fmt.Sprint("part ", shares[0].Part)
	}
	return fmt.Sprint(len(shares), " parts")
}
