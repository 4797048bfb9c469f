package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// pass is one round of planning and work, on one set of connections.
type pass struct {
	*session
	*survey
	works []*work
	tail  *tail
	// missing names the tables that --follow waits for.
	missing []table.Name
	journal journal
}

// errTableChanged stops a stream's work so that the next pass can plan for the table as it has become.
var errTableChanged = errors.New("the table changed during the run")

// runPass gives an error only if it concerns every stream.
func (s *session) runPass(ctx context.Context) error {
	streams := s.unfinished()
	v, err := takeSurvey(ctx, s.Job, streams)
	if err != nil {
		return err
	}
	defer v.close()
	s.connected = true
	p := &pass{session: s, survey: v}
	for _, st := range streams {
		if err := p.admit(ctx, st); err != nil {
			return err
		}
	}
	err = p.run(ctx)
	for _, w := range p.works {
		w.tellAdvice()
		if err == nil || w.isStopped() || w.hasSent() {
			p.conclude(w)
		}
	}
	return err
}

// hasSent reports whether a stream that does not read the log got all of its rows, so that a pass that was
// cut short need not be repeated for it.
func (w *work) hasSent() bool {
	return w.wasRead && w.follower == nil && w.bookmark.Copy == nil
}

// admit plans a stream, and adds it to the pass unless it has nothing to do there.
func (p *pass) admit(ctx context.Context, s *stream) error {
	if _, unsettled := p.unsettled.lastChange(p.logName(s.Table)); unsettled {
		p.restart(s, errTableChanged)
		return nil
	}
	s.wasRead = false
	w, err := p.planWork(ctx, s)
	if err == nil {
		err = p.announce(w)
	}
	switch {
	case errors.Is(err, errTableGone) && p.Run.Follow && (s.Method == spec.LogBased || s.bookmark.Method == spec.LogBased):
		s.tell(fmt.Sprintf("waiting for %s: %v", s.Table, err))
		p.missing = append(p.missing, s.Table)
	case errors.Is(err, errTableGone):
		s.tell(fmt.Sprintf("skipped %s: %v", s.Table, err))
		s.done = true
	case errors.Is(err, errSchemaMustWait) && !p.Run.Follow:
		s.tell(err.Error())
		s.done = true
	case err != nil:
		p.noteLogOff(s, err)
		err = p.stop(w, err)
		p.works = append(p.works, w)
		return err
	default:
		p.works = append(p.works, w)
	}
	return nil
}

// noteLogOff leaves a standing warning, because a log that is turned on again goes on with no sign of its hole.
func (p *pass) noteLogOff(s *stream, err error) {
	var unavailable *binlog.Unavailable
	if errors.As(err, &unavailable) && unavailable.IsOff() && s.bookmark.Position.Server == p.server.Identity {
		p.ledger.update(s, func(b *bookmarks.Bookmark) {
			b.Warn(fmt.Sprintf("the binary log was off for some time after %s, and changes made then are missing; %s", formatTime(b.SyncedAt), repairRemedy))
		})
	}
}

var errSchemaMustWait = errors.New("the table's columns changed during the run, and some targets let older rows " +
	"overwrite newer ones after a second SCHEMA; nothing is lost: run the tap again to go on")

// announce takes up the plan, logs it, and sends the SCHEMA if the target does not have one that serves.
func (p *pass) announce(w *work) error {
	needed := w.announced == nil || !covers(w.announced, w.schema)
	if needed && w.records.Load() > w.sentBefore {
		// ACTIVATE_VERSION makes those targets load what they hold, and retires nothing once a copy is whole.
		b := &w.bookmark
		if !p.Run.Follow || !p.Run.ActivateVersion || b.Copy != nil || b.Unversioned {
			return errSchemaMustWait
		}
		if err := p.out.ActivateVersion(w.Name, b.Version); err != nil {
			return err
		}
	}
	p.takeUp(w)
	slog.Info(w.describePlan(), "stream", w.Name, "method", w.planned.Method)
	w.tellAdvice()
	w.planned.Edits, w.planned.Peer = bookmarks.Edits{}, nil
	p.ledger.update(w.stream, func(b *bookmarks.Bookmark) { *b = w.planned })
	if !needed {
		return nil
	}
	w.announced, w.sentBefore = w.schema, w.records.Load()
	return p.out.Schema(w.schema)
}

// covers reports whether every record of the second SCHEMA is valid under the first.
func covers(held, next *singer.Schema) bool {
	return slices.Equal(held.Key, next.Key) && !slices.ContainsFunc(next.Properties, func(property singer.Property) bool {
		return !slices.ContainsFunc(held.Properties, func(other singer.Property) bool {
			return other.Name == property.Name && bytes.Equal(other.Schema, property.Schema)
		})
	})
}

// run reads the log up to the pass's start, does the copies and key queries with the log in between, and
// then lets the log move the replication keys.
func (p *pass) run(ctx context.Context) error {
	if err := p.warnOfCascades(ctx); err != nil {
		return err
	}
	p.tail = newTail(p)
	defer p.tail.close()
	if err := p.tail.reachStart(ctx); err != nil {
		return err
	}
	tasks, err := p.beginTasks(ctx)
	if err != nil {
		return err
	}
	if err := p.runTasks(ctx, tasks); err != nil {
		return err
	}
	if err := p.tail.moveKeys(ctx); err != nil {
		return err
	}
	if p.Run.Follow {
		return p.tail.follow(ctx)
	}
	return nil
}

// beginTasks takes the ceilings, starts the copies that are due, and lists the reading to be done.
func (p *pass) beginTasks(ctx context.Context) ([]task, error) {
	var keyed []*work
	for _, w := range p.active() {
		b := p.ledger.read(w.stream)
		if b.Recopy != "" {
			// The old key must not bound the search for the new one.
			p.ledger.update(w.stream, func(b *bookmarks.Bookmark) { forgetKey(b, b.Key.Column) })
			w.follower = nil
		}
		if w.key != nil && (b.Recopy != "" || w.queriesKey(&b)) {
			keyed = append(keyed, w)
		}
	}
	if err := p.takeCeilings(ctx, keyed, p.clock, func() error { return nil }); err != nil {
		return nil, err
	}
	var tasks []task
	for _, w := range p.active() {
		if p.ledger.read(w.stream).Recopy != "" {
			p.startCopy(w)
		}
		if b := p.ledger.read(w.stream); b.Copy != nil {
			tasks = append(tasks, newTableCopy(p, w, &b).tasks()...)
			w.wasRead = true
		} else if w.queriesKey(&b) {
			tasks = append(tasks, task{w, func(ctx context.Context, k *worker) error {
				err := k.queryKey(ctx, w)
				w.wasRead = err == nil
				return err
			}})
		}
	}
	p.tail.index()
	return tasks, nil
}

func (w *work) queriesKey(b *bookmarks.Bookmark) bool {
	return b.Copy == nil && (w.plan.Action == bookmarks.QueryKey || b.Bridging && w.plan.FollowsLog)
}

func (p *pass) warnOfCascades(ctx context.Context) error {
	var names []table.Name
	for _, w := range p.active() {
		if w.planned.Method == spec.LogBased {
			names = append(names, w.Table)
		}
	}
	cascades, err := p.cascadeWarnings(ctx, names)
	for _, w := range p.active() {
		for _, warning := range cascades[p.logName(w.Table)] {
			w.tell(warning)
		}
	}
	return err
}

func (v *survey) cascadeWarnings(ctx context.Context, names []table.Name) (map[table.Name][]string, error) {
	warnings := map[table.Name][]string{}
	if len(names) == 0 {
		return warnings, nil
	}
	conn, err := v.conn(ctx)
	if err != nil {
		return nil, err
	}
	cascades, err := conn.UnloggedCascades(ctx, names)
	for _, c := range cascades {
		child := v.logName(c.Child)
		warnings[child] = append(warnings[child], fmt.Sprintf("foreign key %s cascades from %s to %s, and this server does not log "+
			"the rows that a cascade changes; run `tap-mysql verify --repair` from time to time, or use FULL_TABLE", c.Constraint, c.Parent, c.Child))
	}
	return warnings, err
}

func (p *pass) active() []*work {
	return slices.DeleteFunc(slices.Clone(p.works), (*work).isStopped)
}

func (w *work) isStopped() bool { return w.stopped.Load() != nil }

func (w *work) tellAdvice() {
	for _, advice := range w.advice {
		w.tell(advice)
	}
	w.advice = nil
}

// stop ends a stream's work in this pass. It gives the error back if that concerns every stream.
func (p *pass) stop(w *work, err error) error {
	if isOutputError(err) || isTransient(err) || errors.Is(err, context.Canceled) {
		return err
	}
	w.stopped.CompareAndSwap(nil, &err)
	return nil
}

// conclude settles whether a stream needs another pass.
func (p *pass) conclude(w *work) {
	switch {
	case w.isStopped() && mayPassWithNewPlan(*w.stopped.Load()):
		p.restart(w.stream, *w.stopped.Load())
	case w.isStopped():
		w.fail(*w.stopped.Load())
	case !w.plan.Interim:
		w.done = !p.Run.Follow || w.bookmark.Method != spec.LogBased
	}
}

// mostRestarts is how often a stream is planned again in a run.
const mostRestarts = 4

func (p *pass) restart(s *stream, cause error) {
	s.restarts++
	switch {
	case s.restarts <= mostRestarts || p.Run.Follow && hasTableChanged(cause):
		slog.Debug("planning the stream again", "stream", s.Name, "cause", cause)
	case hasTableChanged(cause):
		s.tell("the table kept changing during the run; nothing is lost: run the tap again to go on")
		s.done = true
	default:
		s.fail(cause)
	}
}

// mayPassWithNewPlan reports whether the error can come from a table or a log that changed after the survey.
func mayPassWithNewPlan(err error) bool {
	const unknownColumn, unknownIndex = 1054, 1176
	return hasTableChanged(err) || hasLogMoved(err) || errors.Is(err, value.ErrMismatch) ||
		slices.Contains([]int{unknownColumn, unknownIndex}, source.ErrorCode(err))
}

// hasTableChanged also holds when a table that the survey saw is gone.
func hasTableChanged(err error) bool {
	const unknownDatabase, unknownTable = 1049, 1146
	return errors.Is(err, errTableChanged) || slices.Contains([]int{unknownDatabase, unknownTable}, source.ErrorCode(err))
}

func hasLogMoved(err error) bool {
	const logUnreadable = 1236
	return errors.Is(err, binlog.ErrMoved) || source.ErrorCode(err) == logUnreadable
}
