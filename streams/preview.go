package streams

import (
	"context"
	"errors"
	"fmt"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Outlook is what the next run would do with a stream.
type Outlook struct {
	Stream         string
	Method         spec.Method
	Key            []string
	ReplicationKey string
	Plan           string
	// Warnings holds the standing warnings, and then those of this run.
	Warnings []string
	// Problem is why the stream would fail.
	Problem error
}

// Preview plans a run and does none of it. It writes no message and leaves the state as it is.
func Preview(ctx context.Context, job Job) ([]Outlook, error) {
	p, err := openPass(ctx, job)
	if err != nil {
		return nil, err
	}
	defer p.close()
	outlooks := make([]Outlook, len(p.streams))
	var logged []table.Name
	for i, s := range p.streams {
		if outlooks[i] = p.preview(ctx, s); isTransient(outlooks[i].Problem) {
			return nil, outlooks[i].Problem
		}
		if outlooks[i].Method == spec.LogBased {
			logged = append(logged, s.Table)
		}
	}
	cascades, err := p.cascadeWarnings(ctx, logged)
	for i, s := range p.streams {
		outlooks[i].Warnings = append(outlooks[i].Warnings, cascades[p.logName(s.Table)]...)
	}
	return outlooks, err
}

// openPass surveys the source for a job that will not be run. The caller closes the pass.
func openPass(ctx context.Context, job Job) (*pass, error) {
	s, err := newSession(job)
	if err != nil {
		return nil, err
	}
	v, err := takeSurvey(ctx, job, s.streams)
	return &pass{session: s, survey: v}, err
}

func (p *pass) preview(ctx context.Context, s *stream) Outlook {
	w, err := p.planWork(ctx, s)
	outlook := Outlook{Stream: s.Name, Method: w.planned.Method, ReplicationKey: w.planned.Key.Column}
	for _, warning := range w.planned.Warnings {
		outlook.Warnings = append(outlook.Warnings, "standing warning: "+warning)
	}
	outlook.Warnings = append(outlook.Warnings, w.advice...)
	if w.shape != nil {
		outlook.Key = w.shape.Key.Names()
	}
	switch {
	case errors.Is(err, errTableGone):
		outlook.Plan = fmt.Sprintf("skip it (%v)", err)
	case err != nil:
		outlook.Problem = err
	default:
		p.takeUp(w)
		outlook.Plan = w.describePlan()
	}
	return outlook
}
