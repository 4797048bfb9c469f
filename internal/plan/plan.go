// Package plan turns what was asked for a stream, and its bookmark, into the work of one attempt. It plans from the
// bookmark alone, so a crash, a lost connection and a schema change all lead to the same code. It changes nothing.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/hint"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/masks"
	"tap-mysql/internal/position"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Source is the server at one position. A baseline.Baseline is one, and documents the methods.
type Source interface {
	Start() position.Position
	Clock() source.Clock
	Rows() rows.Source
	Table(table.Name) *table.Table
	Identity(table.Name) table.Identity
	LogName(table.Name) table.Name
	NoLog() error
	LogProblem(*table.Table) error
	RetentionSetting(context.Context) (string, error)
	FiltersStatements() bool
	Durability() binlog.Durability
	UncleanStops(context.Context, position.Position) ([]binlog.Event, error)
	Locate(context.Context, position.Position) (baseline.Location, error)
	PositionAt(context.Context, time.Time) (position.Position, error)
	Entries(context.Context, table.Name, position.Position) ([]baseline.Entry, error)
	LaterEntries(context.Context, table.Name) ([]baseline.Entry, error)
}

// Request is what a plan is made from, apart from the source.
type Request struct {
	Stream   *spec.Stream
	Run      *spec.Run
	Bookmark bookmarks.Bookmark
	// Notices is where the stream's codecs count the values that they had to change.
	Notices *value.Notices
	// Masks serves all streams of the run. If it is nil, the stream is taken to be the only one.
	Masks *masks.Tracker
	// IsRepeat is true if the stream has been planned before in this run.
	IsRepeat bool
	// StateTaken is a position no later than the moment at which the run's first state was printed. It may be zero.
	StateTaken position.Position
	// Sibling is the bookmark of a member that has sent rows to the same merged stream, or nil.
	Sibling *bookmarks.Bookmark
}

// Work is what to do for one feed, with its table as it is at Start. It does not change once it is made.
type Work struct {
	Stream *spec.Stream
	Shape  *rows.Shape
	Schema *singer.Schema
	// Key is nil for a stream with no replication key.
	Key *repkey.Key
	// Columns is nil for a stream that has had no hints.
	Columns *hint.Trail

	Plan bookmarks.Plan
	// Bookmark is the one to start from.
	Bookmark bookmarks.Bookmark
	// Saved is where its position lies in the log.
	Saved baseline.Location
	// Start is the position that a copy or a key query saves, and Clock the source's time then.
	Start position.Position
	Clock source.Clock
	// IsLogged is true if the log can serve the table.
	IsLogged bool
	// BeginsSpell is true if the key query is the first since the log was last read for the stream.
	BeginsSpell bool
	// IsGone is true if the table no longer exists. Only what the log holds of it can be sent.
	IsGone bool
	// IsIdle is true if the run is from a part that copies nothing of the table. It may not even be announced.
	IsIdle bool

	// Description says what will be done, from which bookmark, and why.
	Description string
	// ColumnNotes has a line for each column that has options, or is withheld for a mask's sake.
	ColumnNotes []string
	// IsRoutine is true if that is only to go on as the last run left off.
	IsRoutine bool
	// Advice holds warnings that are for this run only.
	Advice []string

	// missedHint is true if the target did not carry out the last run's activation of this member.
	missedHint bool
	// hasDelivered is true if the bookmark that it was planned from had been synced.
	hasDelivered bool
}

// Judge gives the judge of the rows that the stream has delivered.
func (w *Work) Judge() drift.Judge { return drift.Judge{Stream: w.Stream, Shape: w.Shape} }

// ErrTableGone is the error of a plan for a table that the source does not show. ForMissing takes over then.
var ErrTableGone = errors.New("the table does not exist, or the user may not read it")

// planner makes one Work, whose bookmark is its draft.
type planner struct {
	request Request
	source  Source
	work    *Work
	// lineage is nil unless the log has told how the bookmark's definition became the live one.
	lineage      *ddl.Lineage
	columns      *masks.Columns
	methodReason string
	// isRewound is true if log_time has replaced the position.
	isRewound bool
}

func newPlanner(r Request, s Source) *planner {
	if r.Masks == nil {
		r.Masks = masks.NewTracker(r.Run.Columns, nil, nil)
	}
	work := &Work{Stream: r.Stream, Bookmark: r.Bookmark, Start: s.Start(), Clock: s.Clock(), hasDelivered: !IsFirstCopy(&r.Bookmark)}
	return &planner{request: r, source: s, work: work}
}

// Make decides what to do with a stream. With an error, the work holds what was settled before it.
func Make(ctx context.Context, r Request, s Source) (*Work, error) {
	p, live := newPlanner(r, s), s.Table(r.Stream.Table)
	if r.Run.Part.IsSet() {
		return p.work, p.planPart(ctx, live)
	}
	if live == nil {
		return p.work, ErrTableGone
	}
	return p.work, p.plan(ctx, live)
}

// Describe settles only the stream's method, keys, columns and SCHEMA.
func Describe(ctx context.Context, r Request, s Source) (*Work, error) {
	p, live := newPlanner(r, s), s.Table(r.Stream.Table)
	if live == nil {
		return p.work, ErrTableGone
	}
	return p.work, p.traceAndDescribe(ctx, live)
}

func (p *planner) plan(ctx context.Context, live *table.Table) error {
	if err := p.takeLogTime(ctx, live); err != nil {
		return err
	}
	if err := p.traceAndDescribe(ctx, live); err != nil {
		return err
	}
	if err := p.endLogTime(); err != nil {
		return err
	}
	p.placeMember(live)
	if err := p.judgeDestination(); err != nil {
		return err
	}
	if err := p.locate(ctx, live); err != nil {
		return err
	}
	if err := p.decide(ctx); err != nil {
		return err
	}
	if plan := p.work.Plan; plan.BadEdit {
		return fault.Input("%s", plan.Reason)
	} else if plan.Action == bookmarks.Refuse {
		return errors.New(plan.Reason)
	}
	p.adviseOnTable()
	p.takeUp()
	p.work.Description, p.work.IsRoutine = p.describePlan(), p.isRoutine()
	p.work.Bookmark.Edits, p.work.Bookmark.Peer = bookmarks.Edits{}, nil
	return nil
}

func (p *planner) traceAndDescribe(ctx context.Context, live *table.Table) error {
	if err := p.trace(ctx, live); err != nil {
		return err
	}
	p.followRenamedKey(live)
	if err := p.describe(live); err != nil {
		return err
	}
	return p.addHints(ctx)
}

// trace finds out where the live table's columns came from, and so which options they have.
func (p *planner) trace(ctx context.Context, live *table.Table) (err error) {
	p.showLabels(live)
	if p.lineage, err = p.traceLineage(ctx, live); err != nil {
		return err
	}
	p.columns, err = p.request.Masks.Resolve(ctx, p.work.Stream, live, p.lineage, &p.work.Bookmark)
	return err
}

func (p *planner) describe(live *table.Table) error {
	if err := p.chooseKey(live); err != nil {
		return err
	}
	if err := p.chooseMethod(live); err != nil {
		return err
	}
	return p.buildShape(live)
}

// locate finds the bookmark's position, if the log can serve the table and the plan may need it.
func (p *planner) locate(ctx context.Context, live *table.Table) (err error) {
	w, b := p.work, &p.work.Bookmark
	problem := p.source.LogProblem(live)
	switch w.IsLogged = problem == nil; {
	case problem != nil && b.Method == spec.LogBased:
		return fmt.Errorf("LOG_BASED cannot run: %w", problem)
	case problem != nil:
		p.doWithoutLog(problem)
	case b.Method != spec.FullTable || b.Copy != nil || b.Bridging || b.Mark != nil:
		w.Saved, err = p.source.Locate(ctx, b.Position)
		// A copy needs no position, so no fault of the log may stand in its way.
		if err != nil && !emit.ConcernsAll(err) && (b.Resync || b.Recopy != "") {
			w.Saved, err = baseline.Location{Why: err.Error()}, nil
		}
		if w.Saved.IsOnOtherNode && !strings.EqualFold(live.Engine, "InnoDB") {
			w.Saved = baseline.Location{Standing: bookmarks.Behind, Why: "each Galera node has its own rows in a table of the " + live.Engine + " engine"}
		}
	}
	return err
}

// doWithoutLog settles the position that is saved when the log cannot serve a stream. It names the server only if
// the log is being written, so that a later sweep may trust it for this span.
func (p *planner) doWithoutLog(problem error) {
	w := p.work
	if unavailable, ok := errors.AsType[*binlog.Unavailable](problem); !ok || !unavailable.LacksGrants() {
		w.Start = position.Position{}
	}
	if !w.Bookmark.Position.IsZero() {
		p.advise("the log position is not kept from this run on, so a switch to LOG_BASED may miss deletes: %v", problem)
	}
}

// decide asks for a plan, and again if that plan would build on delivered rows that have gone stale.
func (p *planner) decide(ctx context.Context) (err error) {
	w, b := p.work, &p.work.Bookmark
	facts := bookmarks.Facts{
		Standing: w.Saved.Standing, Why: w.Saved.Why, TimeKey: w.Key.IsTime(), CopyResumable: p.resumeCopy(),
		TooLarge: w.Judge().IsTooLarge(), InitialCopy: w.Stream.InitialCopy || p.isNewTable(), OnLogGap: w.Stream.OnLogGap,
	}
	if b.Gaps > 0 && w.IsLogged {
		if facts.Retention, err = p.source.RetentionSetting(ctx); err != nil {
			return err
		}
	}
	w.Plan = bookmarks.Decide(b, facts)
	if slices.Contains([]bookmarks.Action{bookmarks.Refuse, bookmarks.StartCopy, bookmarks.StartAtEnd}, w.Plan.Action) {
		return nil
	}
	if err := p.judgeDelivered(ctx); err != nil {
		return err
	}
	if b.Recopy != "" {
		w.Plan = bookmarks.Decide(b, facts)
	}
	return nil
}

// resumeCopy reports whether an unfinished copy's cursor is still good. It converts a peer's.
func (p *planner) resumeCopy() bool {
	b, shape := &p.work.Bookmark, p.work.Shape
	index := shape.PagingIndex()
	if b.Copy == nil || index == nil {
		return false
	}
	step.UnsealCopy(shape).Apply(b)
	order := keyset.OrderOf(&shape.Table.Definition, index.Columns)
	if b.Peer != nil {
		// The peers page by each column on its own, so only a cursor of one column marks a place in our order.
		last, has := b.Peer.LastFetched[order[0].Name]
		token, err := value.TokenOf(order[0], last)
		if !has || err != nil || len(order) != 1 || len(b.Peer.LastFetched) != 1 {
			return false
		}
		b.Copy = &bookmarks.Copy{Key: index.Columns, Ranges: []keyset.Range{{After: keyset.Key{token}}}}
	}
	return (len(b.Copy.Ranges) > 0 || b.Memo.Split.IsMerged()) && slices.Equal(b.Copy.Key, index.Columns) &&
		(b.Definition == nil || order.SortsLike(keyset.OrderOf(b.Definition, index.Columns)))
}
