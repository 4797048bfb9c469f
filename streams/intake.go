package streams

import (
	"context"
	"errors"
	"fmt"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/cascade"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/merge"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/replay"
	"tap-mysql/internal/scan"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// intake plans some streams at one baseline, brings them up to it through the log, and lists the reading of tables
// that is then due. It runs on a goroutine of its own, and its entries are its alone until it has ended. A stream that
// it cannot take any further has its feed stopped.
type intake struct {
	job      *Job
	source   *baseline.Source
	entries  []*entry
	log      *replay.Dispatcher
	cascades *cascade.Keeper
	scans    *scan.Pool

	base *baseline.Baseline
	// gone has the steps to take for each missing table once the log has been read.
	gone  map[*entry][]step.Step
	tasks []scan.Task
}

// run gives an error only if it concerns every stream.
func (in *intake) run(ctx context.Context) (err error) {
	if in.base, err = in.source.Take(ctx, tablesOf(in.entries)); err != nil {
		return err
	}
	in.job.Health.SetClock(in.base.Clock().Current())
	if err := review(ctx, in.job, in.entries, in.base); err != nil {
		return err
	}
	in.gone = map[*entry][]step.Step{}
	if err := in.each(func(e *entry) error { return in.plan(ctx, e) }); err != nil {
		return err
	}
	unite(in.entries)
	if err := in.each(in.admit); err != nil {
		return err
	}
	if err := in.cascades.Enroll(ctx, in.base, in.plans()); err != nil {
		return err
	}
	err = in.each(func(e *entry) error {
		if e.work == nil {
			return nil
		}
		return in.log.Add(ctx, e.work, e.feed, in.base)
	})
	if err != nil {
		return err
	}
	if err := in.log.ReachStart(ctx, in.base); err != nil {
		return err
	}
	for e, steps := range in.gone {
		if e.feed.Apply(steps...); errors.Is(e.feed.Stopped(), merge.ErrConflict) {
			e.feed.Tell("the last changes of the table, which is gone, are not sent: " + e.feed.Stopped().Error())
			e.feed.Resume()
		}
		_ = e.feed.Stop(plan.ErrTableGone) // It concerns this feed alone.
	}
	if err := in.cascades.Build(ctx, in.plans(), in.scans.ReadWhole); err != nil {
		return err
	}
	if err := in.listTasks(ctx); err != nil {
		return err
	}
	return in.log.FindEmptyPartitions(ctx)
}

func tablesOf(entries []*entry) []table.Name {
	names := make([]table.Name, len(entries))
	for i, e := range entries {
		names[i] = e.feed.Spec.Table
	}
	return names
}

// each calls do for the entries whose feeds are still running, and stops those for which it fails.
func (in *intake) each(do func(*entry) error) error {
	for _, e := range in.entries {
		if e.feed.Stopped() == nil {
			if err := e.feed.Stop(do(e)); err != nil {
				return err
			}
		}
	}
	return nil
}

// plan makes a feed's work.
func (in *intake) plan(ctx context.Context, e *entry) error {
	e.work, e.isRead, e.plannedAt = nil, false, in.base.Start()
	if in.base.IsUnsettled(e.feed.Spec.Table) {
		return fault.ErrTableChanged
	}
	if err := in.cascades.Vet(e.feed); err != nil {
		return err
	}
	request := e.request(in.job)
	work, err := plan.Make(ctx, request, in.base)
	switch {
	case errors.Is(err, plan.ErrTableGone):
		return in.planMissing(ctx, e, request)
	case err == nil:
		e.work = work
		return nil
	}
	if steps := plan.AfterFailure(&request.Bookmark, in.base, err); steps != nil {
		e.feed.Apply(steps...)
	}
	e.feed.Tell(work.Advice...)
	return err
}

func (in *intake) planMissing(ctx context.Context, e *entry, request plan.Request) error {
	missing, err := plan.ForMissing(ctx, request, in.base)
	switch {
	case err != nil:
		return err
	case missing.Steps == nil:
		return plan.ErrTableGone
	}
	e.work, in.gone[e] = missing.Work, missing.Steps
	return nil
}

// admit sends the SCHEMA if the target does not have one that serves, and logs and adopts the plan.
func (in *intake) admit(e *entry) error {
	if e.work == nil {
		return nil
	} else if e.work.IsIdle {
		e.feed.Tell(e.work.Advice...)
		return plan.ErrNoShare
	}
	err := e.feed.LayOut(e.work.Shape, e.work.AddsToRows())
	if err == nil {
		err = e.feed.Announce(e.work.Schema)
	}
	if err != nil {
		delete(in.gone, e)
		return err
	}
	e.feed.TellPlan(e.work.Description, e.work.Bookmark.Method, e.work.IsRoutine)
	if !e.work.IsGone {
		e.feed.Apply(step.Adopt(e.work.Bookmark), e.feed.Stream.Doubts())
		e.feed.Tell(e.work.Advice...)
	}
	return nil
}

// plans gives the work of the feeds that are still running.
func (in *intake) plans() (plans []cascade.Plan) {
	for _, e := range in.entries {
		if e.feed.Stopped() == nil && e.work != nil {
			plans = append(plans, cascade.Plan{Feed: e.feed, Work: e.work})
		}
	}
	return plans
}

// listTasks reads the replication keys, begins the copies that are due, and lists the reading to be done.
func (in *intake) listTasks(ctx context.Context) error {
	readings, err := in.readKeys(ctx)
	if err != nil {
		return err
	}
	return in.each(func(e *entry) error {
		isFresh := e.feed.Bookmark().Recopy != ""
		var overlap *replay.Overlap
		if isFresh {
			overlap = in.beginCopy(e, readings[e])
			if schema := e.work.SchemaOfCopy(e.feed.Bookmark().Version); schema != nil {
				e.feed.Apply(step.NoteRevision(schema.Columns.Revision))
				if err := e.feed.Announce(schema); err != nil {
					return err
				}
			}
		}
		from := in.source.Pool()
		if in.log.Has(e.feed) || in.job.Run.Part.IsSet() {
			from = in.source.LogPool()
		}
		switch b := e.feed.Bookmark(); {
		case b.Copy != nil:
			in.tasks = append(in.tasks, in.newCopy(e, from, overlap).Tasks()...)
		case e.work.QueriesKey(&b):
			in.tasks = append(in.tasks, (&scan.KeyQuery{Work: e.work, Feed: e.feed, Source: from, Reading: readings[e]}).Task())
		default:
			return nil
		}
		e.isRead = true
		return nil
	})
}

// readKeys asks how far the key has come in each table that is about to be read.
func (in *intake) readKeys(ctx context.Context) (map[*entry]scan.KeyReading, error) {
	var asked []*entry
	var questions []*scan.KeyQuestion
	for _, e := range in.entries {
		if e.feed.Stopped() != nil || e.work.Key == nil {
			continue
		}
		b, question := e.feed.Bookmark(), &scan.KeyQuestion{Work: e.work, Feed: e.feed}
		// A locked table gives way once, and then waits in the next intake.
		question.MustWait = e.hasGivenWay || len(in.entries) == 1 || in.job.Run.IsSplitting
		if question.IsForQuery = e.work.QueriesKey(&b); question.IsForQuery {
			question.Saved = e.work.Key.Token(b.Key.Value)
		}
		if question.IsForQuery || b.Recopy != "" && e.work.MayProbeKey(&b) {
			asked, questions = append(asked, e), append(questions, question)
		}
	}
	err := scan.ReadKeys(ctx, in.source.Pool(), in.base.Clock(), questions, func() error { return nil })
	readings := make(map[*entry]scan.KeyReading, len(asked))
	for i, e := range asked {
		if readings[e], e.hasGivenWay = questions[i].Reading, questions[i].IsLocked; e.hasGivenWay {
			_ = e.feed.Stop(scan.ErrLocked) // It concerns this feed alone.
		}
	}
	return readings, err
}

// beginCopy takes a new version and both bookmarks, as they stand before any row is read. For a table with no key it
// gives the part of the log that the copy may hold too.
func (in *intake) beginCopy(e *entry, reading scan.KeyReading) (overlap *replay.Overlap) {
	w, b, settings := e.work, e.feed.Bookmark(), &in.job.Run
	if w.Plan.Action != bookmarks.StartCopy {
		e.feed.TellPlan("copy the table again ("+b.Recopy+")", b.Method, false)
	}
	// A batch's rows may have no version, so that activating one would retire them all. Targets also load a
	// batch ahead of the records that they still hold.
	records, _ := e.feed.Sent()
	isFirst := plan.IsFirstCopy(&b)
	batchesFirst := settings.Batch != nil && settings.Batch.Scope == spec.FirstCopy
	asBatch := batchesFirst && (isFirst || !e.feed.CanRetire()) && records == 0
	steps := []step.Step{step.BeginCopy(w.Judge(), w.Start, w.Clock.Now, asBatch || !e.feed.IsVersioned())}
	steps = append(steps, w.MemberWarnings(&b, e.feed.CanRetire() && !asBatch, in.log.Losses(e.feed))...)
	if w.Key != nil {
		steps = append(steps, step.RaiseKey(w.Key, reading.Safe))
	}
	// A copy alone does not remove rows whose deletes were never logged.
	switch {
	case isFirst || b.Method == spec.FullTable || w.Stream.Member.IsSet():
	case settings.ActivateVersion && settings.Target.HonoursActivation():
	case settings.ActivateVersion:
		e.feed.Tell("rows that are gone with no delete in the log are removed by ACTIVATE_VERSION after this copy; " +
			"if the target ignores that message, run `tap-mysql verify --repair`")
	default:
		steps = append(steps, step.Warn(fmt.Sprintf("the stream was copied again at %s (%s), and with activate_version off the target keeps any row "+
			"that is gone with no delete in the log; run `tap-mysql verify --repair` %s", drift.FormatTime(w.Clock.Now), b.Recopy, drift.ThenClear)))
	}
	if batchesFirst && !asBatch {
		e.feed.Tell("this copy is sent as records, not as BATCH, so that the target can remove the rows that are gone")
	}
	in.log.Remove(e.feed) // Its warnings are about rows that this copy replaces.
	e.feed.BeginCopy(asBatch, append(steps, in.cascades.Child(e.feed).Steps(w.Start.Offset)...)...)

	if len(w.Shape.Key) == 0 && w.IsLogged {
		overlap = replay.NewOverlap(in.base, e.feed)
	}
	if b.Method == spec.LogBased {
		in.log.AddCopied(w, e.feed, in.base, overlap)
	}
	return overlap
}

func (in *intake) newCopy(e *entry, from scan.Source, overlap *replay.Overlap) *scan.Copy {
	b, c := e.feed.Bookmark(), &scan.Copy{Work: e.work, Feed: e.feed, Source: from, Format: e.feed.CopyFormat()}
	if overlap != nil {
		c.Snapshot = overlap
	}
	// Where the table was not asked for its highest key, the copy's rows tell.
	if e.work.Key != nil && b.Key.Value == nil && !e.work.MayProbeKey(&b) {
		c.NoteKey = in.log.KeyNoter(e.feed)
	}
	return c
}
