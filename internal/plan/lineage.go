package plan

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// traceLineage follows the statements from the bookmark's definition to the live table, before any row is read.
// It gives nil if the log cannot tell, or if the stream has no use for the answer.
func (p *planner) traceLineage(ctx context.Context, live *table.Table) (*ddl.Lineage, error) {
	b := &p.work.Bookmark
	if b.Definition == nil || b.Position.IsZero() || p.source.LogProblem(live) != nil || !p.needsLineage() {
		return nil, nil
	}
	// A rename moves neither the time nor the layout of the table that arrives.
	identity := p.source.Identity(live.Name)
	if b.Definition.SameLayout(&live.Definition) && identity.Created.Before(b.SyncedAt.Add(-time.Second)) && !identity.Contradicts(b.Memo.Identity) {
		return ddl.Follow(live.Name, b.Definition, &live.Definition, nil), nil
	}
	entries, isWhole, err := p.entriesSinceBookmark(ctx)
	if err != nil || !isWhole {
		return nil, err
	}
	return ddl.Follow(p.source.LogName(live.Name), b.Definition, &live.Definition, stepsOf(entries)), nil
}

// needsLineage holds if nothing else reads the log's statements for the stream, or if it has a column to keep out, to mask
// or to tell the loader of.
func (p *planner) needsLineage() bool {
	s, b := p.work.Stream, &p.work.Bookmark
	return b.Method == spec.Incremental || s.Method == spec.Incremental || len(b.Delivered.Omitted) > 0 || p.sendsColumns() || b.Memo.Revision != 0 ||
		p.request.Masks.NeedsLineage(b) ||
		slices.ContainsFunc(b.Definition.Columns, func(c table.Column) bool { return s.Choose(c.Name) == spec.Deselected })
}

// entriesSinceBookmark gives the table's journal from the bookmark's position, and its shadow's from where that was
// created. isWhole is false if the log cannot tell.
func (p *planner) entriesSinceBookmark(ctx context.Context) (entries []baseline.Entry, isWhole bool, err error) {
	entries, isWhole, err = p.readEntries(ctx)
	if err != nil && !emit.ConcernsAll(err) {
		slog.Debug("the log cannot say what was done to the table", "stream", p.work.Stream.Name, "cause", err)
		return nil, false, nil
	}
	return entries, isWhole, err
}

func (p *planner) readEntries(ctx context.Context) (entries []baseline.Entry, isWhole bool, err error) {
	b, name := &p.work.Bookmark, p.work.Stream.Table
	saved, err := p.source.Locate(ctx, b.Position)
	if err != nil || !saved.IsUsable() {
		return nil, false, err
	}
	from := saved.At
	if shadow, err := p.source.Locate(ctx, b.Shadow); err != nil {
		return nil, false, err
	} else if shadow.IsUsable() && shadow.At.Compare(from.Offset) < 0 {
		from = shadow.At
	}
	entries, err = p.source.Entries(ctx, name, from)
	return slices.DeleteFunc(entries, func(e baseline.Entry) bool {
		return e.IsBefore(saved.At) && !ddl.IsShadowOf(e.Step.Table, p.source.LogName(name))
	}), true, err
}

func stepsOf(entries []baseline.Entry) []ddl.Step {
	steps := make([]ddl.Step, len(entries))
	for i, e := range entries {
		steps[i] = e.Step
	}
	return steps
}
