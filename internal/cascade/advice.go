package cascade

import (
	"context"
	"fmt"
	"strings"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// whyNotIndexed says why no index can serve the stream, or gives "".
func (c *Child) whyNotIndexed() string {
	switch {
	case len(c.work.Shape.Key) == 0:
		return "the stream has no key to read its rows by; add one, or name key properties in the catalog"
	case c.hasMaskedKey() && !c.work.Shape.Secret.IsSet():
		return "its key is masked, and an index could only hold it in the clear; set mask_secret"
	}
	return ""
}

// whyNoLane says why no index can follow a key, or gives "".
func (c *Child) whyNoLane(key *table.ForeignKey) string {
	child, parent := c.liveTable(key.Child), c.liveTable(key.Parent)
	if child == nil || parent == nil {
		return "the parent " + key.Parent.String() + " is gone, or the user may not read it"
	}
	own, referenced := fieldsOf(&child.Definition, key.Columns), fieldsOf(&parent.Definition, key.ParentColumns)
	switch {
	case own == nil || referenced == nil:
		return "the user may not read all of its columns; grant SELECT on them"
	case !haveSameClasses(own, referenced):
		return "its columns have other types than those that they refer to; give them the same"
	}
	return ""
}

// blindSpots names what keeps the tap from even knowing that a cascade may have happened.
func (c *Child) blindSpots() (warnings []string) {
	if c.ancestry.IsLogged {
		return nil
	}
	for _, name := range c.tables() {
		live, hidden := c.liveTable(name), c.base.Source().Log().Hides(name)
		switch {
		case c.ancestry.Forbidden[name]:
			warnings = append(warnings, fmt.Sprintf("the user may not read %s, whose changes cascade to this table, so the tap cannot tell which rows "+
				"they reach, nor what cascades into it; run GRANT SELECT ON %s for the user", name, name.Quoted()))
		case hidden != nil:
			warnings = append(warnings, fmt.Sprintf("cascades from %s go unnoticed, because %v", name, hidden))
		case live != nil && live.IsOpen && live.InnoDB && len(live.Indexes) > 1 && c.base.Source().Server().MariaDB:
			warnings = append(warnings, fmt.Sprintf("MariaDB hides the foreign keys of %s from a user with grants on columns only, so cascades into it "+
				"go unnoticed; if it has any, grant SELECT on the whole table, or run `tap-mysql verify --repair` from time to time", name))
		}
	}
	return warnings
}

// advice says what cascades could cost the stream.
func (c *Child) advice(hasIndex bool) (warnings []string) {
	if len(c.liveKeys) == 0 || c.ancestry.IsLogged {
		return nil
	}
	const otherwise = "; until then on_cascade applies"
	if why := c.whyNotIndexed(); why != "" {
		return []string{"the rows that foreign keys change here cannot be sent, because " + why + otherwise}
	}
	if !hasIndex {
		return []string{"this server does not log the rows that foreign keys change here; set cascade_index to a folder that outlives the run, " +
			"and they are sent" + otherwise}
	}
	for _, key := range c.liveKeys {
		if why := c.whyNoLane(&key); why != "" && c.liveTable(key.Parent) != nil {
			warnings = append(warnings, fmt.Sprintf("the cascade index cannot follow foreign key %s of %s, because %s%s", key.Name, key.Child, why, otherwise))
		}
	}
	return warnings
}

func (c *Child) tellAdvice() {
	if c.work.Bookmark.Method != spec.LogBased {
		return
	}
	if c.feed.Tell(c.blindSpots()...); plan.IsFirstCopy(&c.work.Bookmark) {
		c.feed.Tell(c.advice(c.indexer != nil)...)
	}
}

// Report is what check says of the foreign keys that change a stream's rows.
type Report struct{ Notes, Warnings []string }

// Review gives a report for each plan, which is empty unless it is for LOG_BASED. A plan may be nil.
func Review(ctx context.Context, base *baseline.Baseline, run *spec.Run, works []*plan.Work) ([]Report, error) {
	var names []table.Name
	isLogBased := func(w *plan.Work) bool { return w != nil && w.Bookmark.Method == spec.LogBased }
	for _, w := range works {
		if isLogBased(w) {
			names = append(names, w.Stream.Table)
		}
	}
	reports := make([]Report, len(works))
	if len(names) == 0 {
		return reports, nil
	}
	ancestry, err := base.Ancestry(ctx, names)
	for i := 0; err == nil && i < len(works); i++ {
		if !isLogBased(works[i]) {
			continue
		}
		c := newChild(&Keeper{}, Plan{Work: works[i]}, base, ancestry)
		reports[i].Warnings = append(c.blindSpots(), c.advice(run.CascadeIndex != "")...)
		for _, key := range c.liveKeys {
			reports[i].Notes = append(reports[i].Notes, describeKey(&key, ancestry.IsLogged))
		}
	}
	return reports, err
}

func describeKey(key *table.ForeignKey, isLogged bool) string {
	text := fmt.Sprintf("foreign key %s cascades from %s to %s (%s)", key.Name, key.Parent, key.Child, strings.Join(key.Columns, ", "))
	if key.OnDelete != "" {
		text += " ON DELETE " + string(key.OnDelete)
	}
	if key.OnUpdate != "" {
		text += " ON UPDATE " + string(key.OnUpdate)
	}
	if isLogged {
		text += ", and this server logs the rows that it changes"
	}
	return text
}
