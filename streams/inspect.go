package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Inspection shows the streams as a sync would see them, for comparing a destination with the source.
type Inspection struct {
	Streams []*Inspected
	pass    *pass
}

// Inspected is one stream of an Inspection.
type Inspected struct {
	Name  string
	Shape *rows.Shape
	// Version is 0 if the state has no bookmark for the stream.
	Version int64
	// Unfinished says which copy or bridge is due or under way, so that the destination cannot be whole yet.
	Unfinished string

	work *work
}

// Inspect describes the job's streams. It skips those whose tables are gone. The caller closes it.
func Inspect(ctx context.Context, job Job) (*Inspection, error) {
	p, err := openPass(ctx, job)
	if err != nil {
		return nil, err
	}
	inspection := &Inspection{pass: p}
	for _, s := range p.streams {
		live := p.tables[s.Table]
		if live == nil {
			slog.Warn(fmt.Sprintf("skipped %s: %v", s.Table, errTableGone), "stream", s.Name)
			continue
		}
		w := &work{stream: s, planned: s.bookmark}
		if err := w.describe(live, job.Run); err != nil {
			p.close()
			return nil, fmt.Errorf("stream %s: %w", s.Name, err)
		}
		summary, _ := job.State.Summary(s.Name) // The bookmark has been read once.
		inspection.Streams = append(inspection.Streams,
			&Inspected{Name: s.Name, Shape: w.shape, Version: s.bookmark.Version, Unfinished: summary.Copy, work: w})
	}
	return inspection, nil
}

// Close ends the inspection's connections.
func (i *Inspection) Close() { i.pass.close() }

// AwaitCalm waits while the server is busier than max_threads_running allows.
func (i *Inspection) AwaitCalm(ctx context.Context, conn *source.Conn) error {
	return newThrottle(i.pass.Run).awaitCalm(ctx, conn)
}

// errChangedWholesale says that a table was altered, emptied or written by a statement after its bookmark, so
// that its changed rows cannot be listed.
var errChangedWholesale = errors.New("the table was altered, emptied or written by a statement after its bookmark; sync it first")

// Changed gives the key of every row that has changed after the stream's bookmark, up to this moment, perhaps
// more than once. It reads the log where it can. Otherwise it asks by replication key, which shows no
// deletes, and exact is false.
func (i *Inspection) Changed(ctx context.Context, s *Inspected, visit func(keyset.Key) error) (exact bool, err error) {
	p, w := i.pass, s.work
	if len(w.shape.Key) == 0 {
		return false, nil
	}
	if p.logProblem(w.shape.Table) == nil {
		saved, err := p.locate(ctx, w.planned.Position)
		if err != nil {
			return false, err
		}
		if saved.standing == bookmarks.Usable {
			return true, p.changedInLog(ctx, w, saved.at, visit)
		}
	}
	if w.key == nil || !w.planned.Key.Known {
		return false, nil
	}
	query, err := w.key.queryFrom(w.key.token(w.planned.Key.Value))
	if err != nil {
		return false, err
	}
	conn, err := p.Conn(ctx)
	if err != nil {
		return false, err
	}
	query.Extra = w.shape.Key
	return false, w.shape.Tokens(ctx, conn, query, visit)
}

func (p *pass) changedInLog(ctx context.Context, w *work, from position.Position, visit func(keyset.Key) error) error {
	end, err := p.log.End(ctx)
	if err != nil {
		return err
	}
	name := p.logName(w.Table)
	var tableMap *binlog.TableMap
	var decoder *rows.Decoder
	var before, after binlog.Image
	return scanLog(ctx, p.log, from, end, func(other table.Name) bool { return other == name }, func(event *binlog.Event) (err error) {
		switch {
		case from.GTID.Has(event.GTID), event.Kind == binlog.BoundaryEvent, event.Kind == binlog.UncleanStopEvent:
			return nil
		case event.Kind != binlog.RowsEvent:
			return checkRowsAreListed(event, name)
		case event.Rows.Map != tableMap:
			tableMap = event.Rows.Map
			if decoder, err = w.shape.Decoder(&w.shape.Table.Definition, tableMap); err != nil {
				return errChangedWholesale
			}
		}
		return eachChange(event, decoder, &before, &after, func(c *change) error { return c.visitKeys(visit) })
	})
}

func checkRowsAreListed(event *binlog.Event, name table.Name) error {
	if event.Kind == binlog.LostEvent {
		return errChangedWholesale
	}
	for _, step := range ddl.Parse(event.Statement.Text, event.Statement.Context) {
		harmless := step.Kind == ddl.Reindex || step.Kind == ddl.CreateTrigger || step.IfNotExists
		if !harmless && (step.Table == name || step.Kind == ddl.Rename && step.Other == name) {
			return errChangedWholesale
		}
	}
	return nil
}

func (c *change) visitKeys(visit func(keyset.Key) error) error {
	if !c.isIdentified() {
		return errChangedWholesale
	}
	for _, side := range []struct {
		image   *binlog.Image
		verdict filter.Verdict
	}{{c.before, c.was}, {c.after, c.is}} {
		if side.verdict == filter.Out {
			continue
		}
		key, err := c.decoder.Key(side.image.Cells)
		if err == nil {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
