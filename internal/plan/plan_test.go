package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl/ddltest"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// world is a Source with no server, and the one stream that is planned on it.
type world struct {
	t        *testing.T
	stream   spec.Stream
	bookmark bookmarks.Bookmark

	table    *table.Table
	identity table.Identity
	now      time.Time
	zone     time.Duration
	offset   uint64
	standing bookmarks.Standing
	noLog    error
	journal  []baseline.Entry
}

func newWorld(t *testing.T, method spec.Method) *world {
	return &world{
		t: t, now: time.Date(2024, time.March, 1, 12, 0, 0, 0, time.UTC), offset: 100, standing: bookmarks.Usable,
		table:    ddltest.Table(t, "id INT NOT NULL, name VARCHAR(20), at DATETIME NOT NULL ON UPDATE CURRENT_TIMESTAMP"),
		identity: table.Identity{Server: "a", InnoDB: "1"},
		stream: spec.Stream{
			Name: "shop-t", Table: ddltest.Name, Method: method, Choose: func(string) spec.Choice { return spec.Implied },
			InitialCopy: true, BridgeMargin: 10 * time.Minute, MaxAutoRecopyRows: 100,
			OnLogGap: spec.Bridge, OnSchemaChange: spec.Recopy, OnTruncate: spec.Recopy,
		},
	}
}

func (w *world) Start() position.Position {
	return position.Position{Offset: position.Offset{File: "log.000001", Pos: w.offset}, Server: "a", Time: w.now}
}

func (w *world) Clock() source.Clock                { return source.Clock{Now: w.now, Local: w.now.Add(w.zone)} }
func (w *world) Rows() rows.Source                  { return nil }
func (w *world) Table(table.Name) *table.Table      { return w.table }
func (w *world) Identity(table.Name) table.Identity { return w.identity }
func (w *world) LogName(name table.Name) table.Name { return name }
func (w *world) NoLog() error                       { return w.noLog }
func (w *world) LogProblem(*table.Table) error      { return w.noLog }
func (w *world) FiltersStatements() bool            { return false }
func (w *world) Durability() binlog.Durability      { return binlog.Durability{} }

func (w *world) RetentionSetting(context.Context) (string, error) { return "the retention", nil }

func (w *world) UncleanStops(context.Context, position.Position) ([]binlog.Event, error) {
	return nil, nil
}

func (w *world) Locate(_ context.Context, saved position.Position) (baseline.Location, error) {
	if saved.IsZero() {
		return baseline.Location{}, nil
	} else if w.standing != bookmarks.Usable {
		return baseline.Location{Standing: w.standing, Why: "it is lost"}, nil
	}
	return baseline.Location{Standing: bookmarks.Usable, At: saved}, nil
}

func (w *world) Entries(context.Context, table.Name, position.Position) ([]baseline.Entry, error) {
	return slices.Clone(w.journal), nil
}

func (w *world) LaterEntries(context.Context, table.Name) ([]baseline.Entry, error) { return nil, nil }

func (w *world) plan() (*Work, error) {
	return Make(w.t.Context(), Request{Stream: &w.stream, Run: &spec.Run{}, Bookmark: w.bookmark}, w)
}

// sync plans, takes the steps that a run without trouble would take, and lets an hour pass.
func (w *world) sync() {
	work, err := w.plan()
	if err != nil {
		w.t.Fatal(err)
	}
	steps := []step.Step{step.AdvanceLog(work.Shape, w.Start(), &w.table.Definition, position.Position{})}
	switch work.Plan.Action {
	case bookmarks.StartCopy:
		steps = []step.Step{step.BeginCopy(work.Judge(), w.Start(), w.now, false), step.EndCopy()}
	case bookmarks.QueryKey:
		steps = []step.Step{step.EndKeyQuery(work.Shape, w.Start(), w.now)}
	}
	w.bookmark = work.Bookmark
	for _, s := range append(steps, step.RaiseKey(work.Key, work.Key.At(w.now, w.zone))) {
		s.Apply(&w.bookmark)
	}
	w.now, w.offset = w.now.Add(time.Hour), w.offset+100
}

// log writes a statement that rebuilds the table to the log.
func (w *world) log(statement string) {
	w.identity.InnoDB += "0"
	for _, s := range ddltest.Steps(statement) {
		w.journal = append(w.journal, baseline.Entry{Step: s, Start: w.Start().Offset, Time: w.now})
	}
	w.offset += 100
}

func (w *world) alter(clauses string) {
	w.table, _ = ddltest.Alter(w.t, w.table, clauses)
	w.log("ALTER TABLE t " + clauses)
}

// outcome gives the plan in words, followed by its standing warnings.
func (w *world) outcome() string {
	work, err := w.plan()
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(append([]string{work.Description}, work.Bookmark.Warnings...), "; standing: ")
}

func (w *world) assertOutcome(start string, phrases ...string) {
	w.t.Helper()
	got := w.outcome()
	isMissing := func(phrase string) bool { return !strings.Contains(got, phrase) }
	if !strings.HasPrefix(got, start) || slices.ContainsFunc(phrases, isMissing) || strings.Contains(got, "standing") && !slices.Contains(phrases, "standing") {
		w.t.Errorf("the outcome is %q, want %q with %q", got, start, phrases)
	}
}

const (
	full, keyed, logged = spec.FullTable, spec.Incremental, spec.LogBased

	copies    = "copy the table"
	queries   = "send the rows with at >= 2024-03-01T13:00:00+00:00"
	readsOn   = "read the log from log.000001:200"
	sweepsLog = "sweep the log for what key queries miss, then "
)

// synced gives a world whose stream was copied at noon, and synced again at one.
func synced(t *testing.T, method spec.Method) *world {
	w := newWorld(t, method)
	w.sync()
	w.sync()
	return w
}

func TestEverySwitchOfMethod(t *testing.T) {
	for from, plans := range map[spec.Method]map[spec.Method]string{
		full:   {full: copies, keyed: queries, logged: readsOn},
		keyed:  {full: copies, keyed: queries, logged: sweepsLog + readsOn},
		logged: {full: copies, keyed: queries, logged: readsOn},
	} {
		for to, want := range plans {
			t.Run(string(from+" to "+to), func(t *testing.T) {
				w := synced(t, from)
				w.stream.Method = to
				w.assertOutcome(want)
			})
		}
		newWorld(t, from).assertOutcome(copies)
	}
}

func TestPlans(t *testing.T) {
	for name, c := range map[string]struct {
		method  spec.Method
		change  func(*world)
		start   string
		phrases []string
	}{
		"a purged log is bridged, with a margin": {
			logged, func(w *world) { w.standing = bookmarks.Purged }, sweepsLog + "bridge by sending the rows with at >= 2024-03-01T12:50:00", []string{"gap"},
		},
		"a second gap in a row fails": {
			logged, func(w *world) { w.standing, w.bookmark.Gaps = bookmarks.Purged, 1 }, "error: ", []string{"raise the retention"},
		},
		"a server that lost changes":     {keyed, func(w *world) { w.standing = bookmarks.Behind }, copies, []string{"the server has lost"}},
		"LOG_BASED with no log":          {logged, func(w *world) { w.noLog = errors.New("off") }, "error: LOG_BASED cannot run: off", nil},
		"INCREMENTAL with no log":        {keyed, func(w *world) { w.noLog = errors.New("off") }, queries, nil},
		"a resync":                       {logged, func(w *world) { w.bookmark.Resync = true }, copies, []string{"resync"}},
		"a new row filter":               {logged, func(w *world) { w.stream.Where = "id > 1" }, copies, []string{"the row filter changed"}},
		"a key that is no column":        {keyed, func(w *world) { w.stream.ReplicationKey = "nam" }, "error: ", []string{`did you mean "name"`}},
		"another key":                    {keyed, func(w *world) { w.stream.ReplicationKey = "id" }, copies, []string{"changed from at to id"}},
		"a longer column":                {keyed, func(w *world) { w.alter("MODIFY name TEXT") }, queries, nil},
		"a renamed column":               {keyed, func(w *world) { w.alter("RENAME COLUMN name TO title") }, copies, []string{"renamed from name"}},
		"the log will tell of a rename":  {logged, func(w *world) { w.alter("RENAME COLUMN name TO title") }, readsOn, nil},
		"a rebuild in the log":           {keyed, func(w *world) { w.log("OPTIMIZE TABLE t") }, queries, nil},
		"a TRUNCATE under INCREMENTAL":   {keyed, func(w *world) { w.log("TRUNCATE t") }, "send every row", nil},
		"a TRUNCATE that is not logged":  {logged, func(w *world) { w.identity.InnoDB = "2" }, copies, []string{"the log does not hold"}},
		"another server's table numbers": {logged, func(w *world) { w.identity = table.Identity{Server: "b", InnoDB: "2"} }, readsOn, nil},
		"a table too large to copy again": {
			logged, func(w *world) { w.identity.InnoDB, w.table.EstimatedRows = "2", 101 }, readsOn, []string{"standing", "max_auto_recopy_rows"},
		},
		"summer time ends": {keyed, func(w *world) { w.zone = -time.Hour }, "send the rows with at >= 2024-03-01T12:00:00", nil},
		"the clock goes back": {
			keyed, func(w *world) { w.now = w.now.Add(-3 * time.Hour) }, "send the rows with at >= 2024-03-01T10:50:00", []string{"standing", "clock went back"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := synced(t, c.method)
			c.change(w)
			w.assertOutcome(c.start, c.phrases...)
		})
	}
}

func TestDroppedTableSendsItsLastChangesAndWarns(t *testing.T) {
	w := synced(t, logged)
	w.table = nil
	w.log("RENAME TABLE t TO old")
	if _, err := w.plan(); !errors.Is(err, ErrTableGone) {
		t.Fatalf("the plan gives %v", err)
	}
	missing, err := ForMissing(t.Context(), Request{Stream: &w.stream, Run: &spec.Run{}, Bookmark: w.bookmark}, w)
	if err != nil || missing.Work == nil || len(missing.Steps) != 1 {
		t.Fatalf("the plan is %+v (%v)", missing, err)
	}
	missing.Steps[0].Apply(&w.bookmark)
	if !strings.HasSuffix(missing.Work.Description, "log.000001:200") || !strings.Contains(strings.Join(w.bookmark.Warnings, ""), "renamed to shop.old") {
		t.Errorf("it would %s, and warn: %q", missing.Work.Description, w.bookmark.Warnings)
	}
}

func (w *world) PositionAt(context.Context, time.Time) (position.Position, error) {
	return w.Start(), nil
}
