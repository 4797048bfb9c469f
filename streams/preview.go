package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/spec"
)

// Outlook is what the next run would do with a stream.
type Outlook struct {
	Stream         string
	Method         spec.Method
	Key            []string
	ReplicationKey string
	// Columns names those that are sent.
	Columns []string
	Plan    string
	// Cascades describes the foreign keys that change the table's rows.
	Cascades []string
	// Warnings holds the standing warnings, and then those of this run.
	Warnings []string
	// ColumnNotes says what is masked, converted or withheld for a mask's sake.
	ColumnNotes []string
	// Problem is why the stream would fail.
	Problem error
}

// Preview plans a run and does none of it. It writes no message and leaves the state as it is.
func Preview(ctx context.Context, job Job) ([]Outlook, error) {
	r, base, err := takeBaseline(ctx, job)
	if err != nil {
		return nil, err
	}
	defer base.Source().Close()
	outlooks := make([]Outlook, len(r.entries))
	works := make([]*plan.Work, len(r.entries))
	for i, e := range r.entries {
		if outlooks[i] = e.preview(ctx, &r.job, base); emit.IsLostSource(outlooks[i].Problem) {
			return nil, outlooks[i].Problem
		}
		works[i] = e.work
	}
	unite(r.entries)
	cascades, err := cascade.Review(ctx, base, &job.Run, works)
	for i, e := range r.entries {
		outlooks[i].Problem = cmp.Or(outlooks[i].Problem, e.feed.Stopped())
		outlooks[i].Cascades, outlooks[i].Warnings = cascades[i].Notes, append(outlooks[i].Warnings, cascades[i].Warnings...)
	}
	return outlooks, err
}

// takeBaseline serves a job that will not be run. The caller closes the baseline's source.
func takeBaseline(ctx context.Context, job Job) (*run, *baseline.Baseline, error) {
	r, err := newRun(job)
	if err != nil {
		return nil, nil, err
	}
	source := baseline.NewSource(job.Dialer, job.Run.ServerID)
	base, err := source.Take(ctx, tablesOf(r.entries))
	if err == nil {
		err = review(ctx, &r.job, r.entries, base)
	}
	if err != nil {
		source.Close()
	}
	return r, base, err
}

func (e *entry) preview(ctx context.Context, job *Job, base *baseline.Baseline) Outlook {
	request := e.request(job)
	work, err := plan.Make(ctx, request, base)
	outlook := Outlook{Stream: request.Stream.Name, Method: work.Bookmark.Method, ReplicationKey: work.Bookmark.Key.Column, Plan: work.Description, ColumnNotes: work.ColumnNotes}
	for _, warning := range work.Bookmark.Warnings {
		outlook.Warnings = append(outlook.Warnings, "standing warning: "+warning)
	}
	outlook.Warnings = append(outlook.Warnings, work.Advice...)
	if work.Shape != nil {
		outlook.Key, outlook.Columns = work.Shape.Key.Names(), keyset.Order(work.Shape.Columns).Names()
	}
	if errors.Is(err, plan.ErrTableGone) {
		outlook.Plan, outlook.Problem = fmt.Sprintf("skip it (%v)", err), plan.RefuseMissing(request.Stream)
	} else if errors.Is(err, plan.ErrNoShare) {
		return outlook
	} else if outlook.Problem = err; err == nil {
		e.work = work
	}
	return outlook
}
