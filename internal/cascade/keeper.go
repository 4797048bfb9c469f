// Package cascade answers the changes that foreign keys make and that the log does not hold. It watches the parents of each
// stream's table. With an index it has the rows that a parent's change may have reached read again, and without one it
// has on_cascade applied. docs/cascades.md gives the argument.
package cascade

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/convert"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// Keeper holds a run's index, if it has one, and what is known of each feed's parents. It serves one intake at a time.
type Keeper struct {
	// index is nil without cascade_index.
	index  *index.Index
	hasher hasher
	// sealer is nil without mask_secret.
	sealer *sealer
	// unclaimed has the parts that each stream had when the run began, until its first plan says which it still needs.
	unclaimed map[string][]*index.Part
	// id is the index's, and empty until a feed has been enrolled.
	id string
	// isPart is true in a run from a part of a split, which leaves all to the run after the merge.
	isPart bool
	// isSplitting is true if the copies that begin will be read by such parts.
	isSplitting bool

	// indexers has an entry for each feed that has been vetted, which is nil without an index.
	indexers map[*emit.Feed]*indexer
	children map[*emit.Feed]*Child
}

// Open opens the run's index. The caller closes the Keeper.
func Open(run *spec.Run) (k *Keeper, err error) {
	k = &Keeper{indexers: map[*emit.Feed]*indexer{}, isPart: run.Part.IsSet(), isSplitting: run.IsSplitting}
	if run.CascadeIndex == "" || k.isPart {
		return k, nil
	}
	var secret convert.Secret
	if run.Columns != nil && run.Columns.Secret != "" {
		secret = convert.NewSecret(run.Columns.Secret)
		k.hasher.salt = []byte(secret.Digest("cascade index salt"))
		if k.sealer, err = newSealer(secret); err != nil {
			return nil, err
		}
	}
	if k.index, err = index.Open(run.CascadeIndex, secret.Check()); err != nil {
		return nil, err
	}
	k.unclaimed = k.index.PartsByUser()
	return k, nil
}

// Close lets go of the index.
func (k *Keeper) Close() {
	if k.index == nil {
		return
	}
	if err := k.index.Close(); err != nil {
		slog.Warn("the cascade index could not be closed: " + err.Error())
	}
}

// Vet checks, before a feed's first plan changes its bookmark, that the index has seen all that led there.
func (k *Keeper) Vet(feed *emit.Feed) error {
	if _, isVetted := k.indexers[feed]; isVetted || k.isPart {
		return nil
	}
	b := feed.Bookmark()
	switch stamp := &b.Memo.CascadeIndex; {
	case stamp.ID == "":
	case k.index == nil:
		feed.Apply(step.NoteCascadeIndex(memo.CascadeIndex{}))
	case !step.IsVouchedFor(&b):
		disown(feed, "the bookmark was edited, or moved by a run without it")
	case stamp.ID == k.index.ID() && stamp.Written > k.index.Serial():
		disown(feed, "it is older than the state")
		// Its serial would soon pass those of the other bookmarks.
		if k.id == "" {
			k.unclaimed = nil
			if err := k.index.Restart(); err != nil {
				return err
			}
		}
	}
	if k.indexers[feed] = nil; k.index != nil {
		k.indexers[feed] = &indexer{index: k.index, hasher: k.hasher}
		feed.Keep(k.indexers[feed])
	}
	return nil
}

func disown(feed *emit.Feed, why string) {
	tellOfLoss(feed, why)
	feed.Apply(step.NoteCascadeIndex(memo.CascadeIndex{}))
}

func tellOfLoss(feed *emit.Feed, why string) {
	feed.Tell("the cascade index is built again, because " + why + "; on_cascade applies to any cascade until then")
}

// Plan is a feed and its work.
type Plan struct {
	Feed *emit.Feed
	Work *plan.Work
}

// Enroll finds the parents of the feeds of an intake, whose plans have been adopted. An error of one table stops its feed.
func (k *Keeper) Enroll(ctx context.Context, base *baseline.Baseline, plans []Plan) error {
	if k.children = map[*emit.Feed]*Child{}; k.index != nil {
		k.id = k.index.ID()
	}
	var names []table.Name
	for _, p := range plans {
		if k.concerns(p.Work) {
			names = append(names, p.Work.Stream.Table)
		} else if l := k.indexers[p.Feed]; l != nil && !p.Work.IsGone {
			l.parts = nil
			k.claim(p.Feed, nil)
			p.Feed.Apply(step.NoteCascadeIndex(memo.CascadeIndex{}))
		}
	}
	if len(names) == 0 {
		return k.commit()
	}
	ancestry, err := base.Ancestry(ctx, names)
	// An earlier plan's removals have to be on disk to be undone.
	if err = cmp.Or(err, k.commit()); err != nil {
		return err
	}
	for _, p := range plans {
		if !k.concerns(p.Work) {
			continue
		}
		c := newChild(k, p, base, ancestry)
		k.children[p.Feed] = c
		if err := p.Feed.Stop(c.enroll(ctx)); err != nil {
			return err
		}
	}
	return k.commit()
}

// concerns holds if the log is read for the feed, or may be after a switch from key queries whose rows have been indexed.
func (k *Keeper) concerns(w *plan.Work) bool {
	method := w.Bookmark.Method
	return !k.isPart && w.IsLogged && !w.IsGone && (method == spec.LogBased || w.Plan.FollowsLog || k.index != nil && method == spec.Incremental)
}

func (k *Keeper) commit() error {
	if k.index == nil {
		return nil
	}
	return k.index.Commit()
}

// Child gives what the last Enroll made of a feed, or nil.
func (k *Keeper) Child(feed *emit.Feed) *Child { return k.children[feed] }

// claim releases the parts that a stream had when the run began, except these.
func (k *Keeper) claim(feed *emit.Feed, kept []*part) {
	for _, store := range k.unclaimed[feed.Spec.Name] {
		if !slices.ContainsFunc(kept, func(p *part) bool { return p.store == store }) {
			store.Release(feed.Spec.Name)
		}
	}
	delete(k.unclaimed, feed.Spec.Name)
}

func (c *Child) enroll(ctx context.Context) (err error) {
	for _, key := range append(slices.Clone(c.liveKeys), table.ForeignKey{Parent: c.name}) {
		if c.ancestry.Unsettled[key.Parent] {
			return fault.ErrTableChanged
		}
	}
	c.tellAdvice()
	if c.indexer == nil {
		return nil
	}
	if c.indexer.unweighed, c.indexer.sealer = nil, nil; c.hasMaskedKey() {
		c.indexer.sealer = c.keeper.sealer
	}
	c.indexer.weigh = func(data []*datum) error { return c.indexer.hasher.weigh(ctx, c.base.Source(), data) }
	if err := c.loadParts(ctx); err != nil {
		return err
	}
	if _, isFirstPlan := c.keeper.unclaimed[c.feed.Spec.Name]; isFirstPlan {
		// Only now is it known that the target has all that came before this bookmark.
		c.parts = slices.DeleteFunc(slices.Clone(c.parts), c.isObsolete)
		c.keeper.claim(c.feed, c.parts)
		for i := 0; err == nil && i < len(c.parts); i++ {
			err = c.parts[i].store.Compact(ctx, c.settled)
		}
	}
	c.bindParts()
	c.feed.Apply(c.noteIndex())
	return err
}

// loadParts takes up the parts that the bookmark names, as they were when it was written.
func (c *Child) loadParts(ctx context.Context) error {
	stamp, x := c.work.Bookmark.Memo.CascadeIndex, c.keeper.index
	switch {
	case stamp.ID == "" || c.work.Plan.Action == bookmarks.StartAtEnd:
		return nil
	case stamp.ID != c.keeper.id:
		tellOfLoss(c.feed, "it is missing, or is another job's")
		return nil
	}
	c.settled, c.isCopyLater = stamp.Settled, stamp.IsCopyLater
	for _, id := range slices.Concat(stamp.Parts, stamp.Pending) {
		p := &part{store: x.Part(index.PartID(id)), isPending: slices.Contains(stamp.Pending, id)}
		switch {
		case p.store == nil || json.Unmarshal(p.store.Spec(), &p.layout) != nil, !p.holdsLinks() && !p.store.Undo(stamp.Settled):
			tellOfLoss(c.feed, "a run from a later state, or another job, has removed what this state needs")
		case !p.holdsLinks() && !p.IsSealed && c.hasMaskedKey():
			c.feed.Tell("the cascade index may still hold keys from before their column was masked; delete its folder to be rid of them")
		case p.holdsLinks() || slices.Equal(p.Key, c.keyFields()) && p.IsSealed == c.hasMaskedKey():
			c.parts = append(c.parts, p)
		}
	}
	if len(stamp.Pending) == 0 {
		return nil
	}
	found, err := c.base.Locate(ctx, stamp.Since)
	if c.since = found.At; !found.IsUsable() {
		c.since = c.base.Start()
	}
	return err
}

// isObsolete holds for a part that a later one has replaced, or that no foreign key needs.
func (c *Child) isObsolete(p *part) bool {
	replaces := func(other *part) bool {
		return other.isOfKind(&p.layout) && other.store.ID() > p.store.ID() && !other.isPending
	}
	needs := func(key table.ForeignKey) bool {
		return p.holdsLinks() && key.Parent == p.name() || !p.holdsLinks() && key.Child == p.name()
	}
	return slices.ContainsFunc(c.parts, replaces) || !slices.ContainsFunc(slices.Concat(c.work.Bookmark.Memo.Cascades.Keys, c.liveKeys), needs)
}
