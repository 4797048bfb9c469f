package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/replay"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/throttle"
)

// Inspection shows the streams as a sync would see them, for comparing a destination with the source.
type Inspection struct {
	Streams  []*Inspected
	base     *baseline.Baseline
	throttle *throttle.Throttle
}

// Inspected is one stream of an Inspection.
type Inspected struct {
	Name  string
	Shape *rows.Shape
	// Schema is the one that a sync would send, with its hints.
	Schema *singer.Schema
	// Version is 0 if the state has no bookmark for the stream.
	Version int64
	// Unfinished says which copy or bridge is due or under way, so that the destination cannot be whole yet.
	Unfinished string
	// Problem, if it is set, says why a member cannot be sent.
	Problem error

	work *plan.Work
}

// Inspect describes the job's streams. It skips those whose tables are gone. The caller closes it.
func Inspect(ctx context.Context, job Job) (*Inspection, error) {
	r, base, err := takeBaseline(ctx, job)
	if err != nil {
		return nil, err
	}
	inspection := &Inspection{base: base, throttle: throttle.New(job.Run)}
	for _, e := range r.entries {
		wanted := &e.feed.Spec
		work, err := plan.Describe(ctx, e.request(&r.job), base)
		if errors.Is(err, plan.ErrTableGone) {
			if err = plan.RefuseMissing(wanted); err == nil {
				slog.Warn(fmt.Sprintf("skipped %s: %v", wanted.Table, plan.ErrTableGone), "stream", wanted.Name)
				continue
			}
		}
		if err != nil && (!wanted.Member.IsSet() || emit.ConcernsAll(err)) {
			inspection.Close()
			return nil, fmt.Errorf("stream %s: %w", wanted.Name, err)
		}
		e.work, _ = work, e.feed.Stop(err) // It concerns this feed alone.
	}
	unite(r.entries)
	for _, e := range r.entries {
		if w := e.work; w != nil {
			summary, _ := job.State.Summary(w.Stream.Name) // The bookmark has been read once.
			inspection.Streams = append(inspection.Streams, &Inspected{
				Name: w.Stream.Name, Shape: w.Shape, Version: w.Bookmark.Version, Unfinished: summary.Copy,
				Schema: e.feed.SchemaFor(w.Schema), Problem: e.feed.Stopped(), work: w,
			})
		}
	}
	return inspection, nil
}

// Rows reads the tables through the inspection's connections.
func (i *Inspection) Rows() rows.Source { return i.base.Rows() }

// Close ends the inspection's connections.
func (i *Inspection) Close() { i.base.Source().Close() }

// AwaitCalm waits while the server is busier than max_threads_running allows.
func (i *Inspection) AwaitCalm(ctx context.Context, conn *source.Conn) error {
	return i.throttle.AwaitCalm(ctx, conn)
}

// Changed gives the key of every row that has changed after the stream's bookmark, up to this moment, perhaps
// more than once. It reads the log where it can. Otherwise it asks by replication key, which shows no
// deletes, and exact is false.
func (i *Inspection) Changed(ctx context.Context, s *Inspected, visit func(keyset.Key) error) (exact bool, err error) {
	w, b := s.work, &s.work.Bookmark
	if len(w.Shape.Key) == 0 {
		return false, nil
	}
	if i.base.LogProblem(w.Shape.Table) == nil {
		saved, err := i.base.Locate(ctx, b.Position)
		if err != nil {
			return false, err
		}
		if saved.IsUsable() {
			return true, replay.ChangedKeys(ctx, i.base.Source(), w.Shape, saved.At, visit)
		}
	}
	if w.Key == nil || !b.Key.Known {
		return false, nil
	}
	newer, err := w.Key.From(w.Key.Token(b.Key.Value), nil)
	if err != nil {
		return false, err
	}
	return false, w.Shape.SentKeys(ctx, i.base.Rows(), rows.Query{Where: newer}, visit)
}
