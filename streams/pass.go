package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/catalog"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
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
			p.conclude(ctx, w)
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
		p.restart(ctx, s, errTableChanged)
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
		s.tell(fmt.Sprintf("skipped %s: %v%s", s.Table, err, p.suggestTable(ctx, s.Table)))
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

// suggestTable names a table for which a missing one may be a typo.
func (p *pass) suggestTable(ctx context.Context, missing table.Name) string {
	conn, err := p.Conn(ctx)
	if err != nil {
		return ""
	}
	return catalog.SuggestTable(ctx, conn, missing)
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
	if err := p.takeCeilings(ctx, keyed, func() error { return nil }); err != nil {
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
