// Package verify compares the source with what a target holds, and writes the messages that mend it.
//
// Each side's rows are reduced to digests and sorted, on disk if need be, by a hash of their key. One pass
// over the two then finds every difference, in bounded memory and whatever either side's collation.
package verify

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/lake"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/throttle"
)

// Stream is a selected stream, as a sync would send it.
type Stream struct {
	Name   string
	Method spec.Method
	Shape  *rows.Shape
	// Schema heads a repair.
	Schema  *singer.Schema
	Version int64
	Member  spec.Member
	// Problem, if it is set, says why the stream cannot be compared.
	Problem error
	// Unfinished describes a copy that is due or under way, and is empty if there is none.
	Unfinished string
	// Changed visits the keys of the rows that changed between the bookmark and now, as rows.Encoder.SentKey gives them, and
	// says whether those are all. It is nil when there is no state.
	Changed func(ctx context.Context, visit func(keyset.Key) error) (exact bool, err error)
}

// Job is one comparison.
type Job struct {
	Source  rows.Source
	Streams []Stream
	// Against is the path of a file of messages or of a target-jsonl folder, or the URL of a PostgreSQL or MySQL database.
	Against string
	// Lake, unless it is nil, is the destination instead.
	Lake *lake.Reader
	// RepairFiles, unless it is nil, is the lake that a repair is written to.
	RepairFiles emit.Lake
	// Repair is where the messages that mend the destination go. It may be nil.
	Repair io.Writer
	// OverwriteHashes repairs a stream even if the destination holds hashes where the tap sends clear values.
	OverwriteHashes bool
	// Run holds the limits on the source's load and on a record's size.
	Run      spec.Run
	Progress *progress.Reporter
}

// Run compares every stream. One stream's problem is in the Report, and does not stop the others.
func Run(ctx context.Context, job Job) (*Report, error) {
	target, err := openDestination(ctx, &job)
	if err != nil {
		return nil, err
	}
	defer target.close()
	v := newVerifier(ctx, job)
	defer v.close()
	if err := v.readBothSides(ctx, target); err != nil {
		return nil, err
	}
	if err := v.judge(ctx); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	report := &Report{Streams: []*Result{}}
	for _, t := range v.tallies {
		t.conclude()
		report.Streams = append(report.Streams, t.result)
	}
	return report, nil
}

type verifier struct {
	Job
	throttle        *throttle.Throttle
	tallies         []*tally
	expected, found sorter
}

func newVerifier(ctx context.Context, job Job) *verifier {
	v := &verifier{Job: job, throttle: throttle.New(job.Run)}
	v.expected.budget, v.found.budget = sortBudget, sortBudget
	for i := range job.Streams {
		stream := &job.Streams[i]
		l, err := layoutOf(i, stream)
		t := newTally(l)
		t.problem = err
		if stream.Unfinished != "" {
			t.notes = append(t.notes, "The state shows unfinished work ("+stream.Unfinished+"); sync first, as the destination may not be whole yet.")
		}
		if stream.Changed != nil {
			changed := &changedRows{stream: stream}
			t.isPending = func(label []byte) (bool, error) { return changed.has(ctx, t, label) }
		}
		v.tallies = append(v.tallies, t)
	}
	return v
}

func (v *verifier) close() {
	v.expected.close()
	v.found.close()
}

func (v *verifier) readBothSides(ctx context.Context, target destination) error {
	bar := v.Progress.Stream("the destination", table.Name{})
	var deliveries []*delivery
	for _, t := range v.tallies {
		if t.bar = bar; t.problem == nil {
			deliveries = append(deliveries, t.delivery)
		}
	}
	if err := target.locate(ctx, deliveries); err != nil {
		return err
	}
	deliveries = slices.DeleteFunc(deliveries, func(d *delivery) bool { return d.problem != nil })
	sourceProblems := make([]error, len(v.tallies))
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		bar.BeginCopy(0)
		defer bar.EndCopy()
		return target.read(ctx, deliveries, &v.found)
	})
	both.Go(func() error { return v.readSource(ctx, deliveries, sourceProblems) })
	err := both.Wait()
	for i, t := range v.tallies {
		t.problem = errors.Join(t.problem, sourceProblems[i])
	}
	return err
}

func (v *verifier) readSource(ctx context.Context, streams []*delivery, problems []error) error {
	for _, d := range streams {
		shape := v.Streams[d.number].Shape
		bar := v.Progress.Stream(d.stream, shape.Table.Name)
		bar.BeginCopy(shape.Table.EstimatedRows)
		problems[d.number] = v.digestSource(ctx, shape, expecting(d.layout), bar)
		bar.EndCopy()
	}
	return ctx.Err()
}

func (v *verifier) judge(ctx context.Context) error {
	if v.Repair == nil {
		return compare(v.tallies, v.expected.sorted(), v.found.sorted())
	}
	for _, t := range v.tallies {
		if !v.OverwriteHashes {
			t.unsent = t.checkMapper()
		}
	}
	if err := v.warnOfAltered(); err != nil {
		return err
	}
	out := emit.New(v.Repair, nil, v.Run)
	out.Use(v.RepairFiles)
	// The comparison goes stream by stream, so one mender at a time is enough.
	current, sent := &mender{}, map[string]*emit.Stream{}
	for i, t := range v.tallies {
		if t.unsent != nil {
			continue
		}
		if sent[t.sentAs()] == nil {
			sent[t.sentAs()] = out.Stream(t.sentAs())
		}
		t.mend = func(label []byte, isExtra bool) error {
			if current.tally != t {
				if err := current.flush(ctx); err != nil {
					return err
				}
				current = newMender(&v.Streams[i], t, v.pager(v.Streams[i].Shape), sent[t.sentAs()], out)
			}
			return current.add(ctx, label, isExtra)
		}
	}
	err := compare(v.tallies, v.expected.sorted(), v.found.sorted())
	if err == nil {
		err = current.flush(ctx)
	}
	return errors.Join(err, out.Seal(), out.Flush())
}
