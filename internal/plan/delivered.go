package plan

import (
	"context"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// judgeDelivered answers whatever has left the target's rows stale, as far as it can be seen before the log is read.
func (p *planner) judgeDelivered(ctx context.Context) (err error) {
	w, b := p.work, &p.work.Bookmark
	if w.Judge().FilterChanged(b) {
		drift.Recopy("the row filter changed").ApplyTo(b)
		return nil
	}
	// Case may differ between servers.
	if from, live := b.Delivered.Table, w.Shape.Table.Name.String(); from != "" && !strings.EqualFold(from, live) {
		return p.answer(drift.Truncate, "the stream's rows came from "+from+", and it now reads "+live)
	}
	if err := p.judgeIdentity(ctx); err != nil {
		return err
	}
	if err := p.foreseeTruncate(ctx); err != nil {
		return err
	}
	if err := p.warnOfCrashes(ctx); err != nil {
		return err
	}
	if err := p.answerUnconfirmedColumns(); err != nil {
		return err
	}
	if err := p.excuseJSONAsText(ctx); err != nil {
		return err
	}
	problem := w.Judge().Settings(b)
	if problem == "" && !p.readsOn() {
		if problem, err = p.compareDefinitions(ctx); err != nil {
			return err
		}
	}
	if problem == "" {
		return nil
	}
	return p.answer(drift.SchemaChange, problem)
}

// warnOfCrashes serves a stream that will not meet the server's unclean stops in the log. A key query needs no log, so
// only the table's own losses count for it.
func (p *planner) warnOfCrashes(ctx context.Context) error {
	w, b := p.work, &p.work.Bookmark
	if p.readsOn() || !w.IsLogged || b.Position.IsZero() || b.Method == spec.FullTable {
		return nil
	}
	risk := drift.CrashRisk(w.Shape.Table, binlog.Durability{Tables: p.source.Durability().Tables})
	if risk == "" {
		return nil
	}
	stops, err := p.source.UncleanStops(ctx, b.Position)
	for _, stop := range stops {
		b.Warn(drift.UncleanStop(stop.Reason, risk))
	}
	return err
}

// readsOn reports whether the log is read on from the saved position, so that its own statements tell what changed.
func (p *planner) readsOn() bool {
	return p.work.Plan.FollowsLog && p.work.Plan.Action != bookmarks.StartBridge
}

// answer applies a policy to the bookmark. FULL_TABLE has nothing to save by not starting over.
func (p *planner) answer(cause drift.Cause, problem string) (err error) {
	answer, b := drift.Recopy(problem), &p.work.Bookmark
	if b.Method != spec.FullTable && b.Recopy == "" {
		answer, err = p.work.Judge().Answer(cause, problem, p.work.Clock.Now)
	}
	if err == nil {
		answer.ApplyTo(b)
	}
	return err
}

// compareDefinitions judges the table against the saved definition, for a stream that does not read the log in between.
func (p *planner) compareDefinitions(ctx context.Context) (problem string, err error) {
	w, b := p.work, &p.work.Bookmark
	if b.Definition == nil {
		return "", nil
	}
	var delivered []string
	if resent := w.Key.Token(b.Key.Value); resent != nil && b.Copy == nil {
		older, err := keyset.Condition(w.Key.Column, "<", string(resent))
		if err != nil {
			return "", err
		}
		delivered = []string{older}
	}
	if err := w.Columns.DoubtDefaults(ctx, p.source.Rows(), delivered...); err != nil {
		return "", err
	}
	changes := p.changesSinceBookmark()
	if err := w.ProbeAdded(ctx, p.source.Rows(), changes, delivered...); err != nil {
		return "", err
	}
	finding := w.Judge().Changes(b.Delivered.Retired, changes)
	step.RetireColumns(finding).Apply(b)
	return finding.Problem, nil
}

// ProbeAdded marks the new nullable columns that have values in rows which will not be sent again. Those are
// the rows that meet the conditions.
func (w *Work) ProbeAdded(ctx context.Context, from rows.Source, changes []ddl.Change, delivered ...string) error {
	for i, change := range changes {
		if change.Effect != ddl.AddedEmpty || !w.Shape.Emits(change.Column) {
			continue
		}
		if filled, err := w.Shape.Any(ctx, from, append([]string{table.Quote(change.Column) + " IS NOT NULL"}, delivered...)...); err != nil {
			return err
		} else if filled {
			changes[i].Effect, changes[i].Detail = ddl.AddedFilled, "is new, and has values in rows that were already delivered"
		}
	}
	return nil
}
