package baseline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Baseline is some tables as they were at one position. It serves one goroutine at a time.
type Baseline struct {
	source *Source
	names  []table.Name
	clock  source.Clock
	// start is the visible end of the log when the baseline was taken. Without a log it holds only the server.
	start position.Position
	// noLog says why the log cannot be read, or is nil.
	noLog error

	// tables hold at start, except those that changed while they were being described.
	tables     map[table.Name]*table.Table
	identities map[table.Name]table.Identity
	meanwhile  Journal

	// earlier holds the statements from earlierFrom to start. It is read on demand.
	earlier     Journal
	earlierFrom position.Offset
}

// Take reads the clock, then the log's position, then the named tables.
func (s *Source) Take(ctx context.Context, names []table.Name) (b *Baseline, err error) {
	// A file can be purged while it is looked at, and a connection can be lost.
	const attempts = 3
	policy := retry.Policy{Attempts: attempts, MayPass: func(err error) bool {
		return HasLogMoved(err) || s.HasAnswered() && source.IsTransient(err)
	}}
	made := 0
	err = policy.Do(ctx, func() error {
		made++
		b = &Baseline{source: s, names: names}
		if b.clock, err = s.ReadClock(ctx); err != nil {
			return err
		}
		// FULL_TABLE and INCREMENTAL do without a log that cannot be had.
		if b.start, b.noLog = s.observe(ctx); b.noLog != nil && (ctx.Err() != nil || made < attempts && policy.MayPass(b.noLog)) {
			return b.noLog
		}
		return b.describe(ctx)
	})
	if gaveUp, ok := errors.AsType[*retry.GaveUpError](err); ok {
		err = gaveUp.Err
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Baseline) describe(ctx context.Context) (err error) {
	pool := b.source.LogPool()
	if b.noLog != nil {
		pool, b.start = b.source.Pool(), position.Position{Server: b.source.Server().Identity}
	}
	err = pool.Use(ctx, func(conn *source.Conn) (err error) {
		b.tables, err = conn.Describe(ctx, b.names)
		return err
	})
	if err != nil {
		return err
	}
	b.source.noteTables(b.tables)
	if b.identities, err = b.source.Identities(ctx, b.names); err != nil || b.noLog != nil {
		return err
	}
	b.meanwhile, err = b.source.JournalSince(ctx, b.names, b.start)
	return err
}

// Source gives the source that the baseline was taken of.
func (b *Baseline) Source() *Source { return b.source }

// Start gives the position at which the tables hold.
func (b *Baseline) Start() position.Position { return b.start }

// Clock gives the source's time just before that position was taken.
func (b *Baseline) Clock() source.Clock { return b.clock }

// Rows gives a way to read the tables as they are now.
func (b *Baseline) Rows() rows.Source { return b.source.pool }

// Table gives a table, or nil if it does not exist or the user may not see it.
func (b *Baseline) Table(name table.Name) *table.Table { return b.tables[name] }

// Identity gives what the server shows of a table's storage.
func (b *Baseline) Identity(name table.Name) table.Identity { return b.identities[name] }

// LogName gives a table's name as the log's events and statements give it.
func (b *Baseline) LogName(name table.Name) table.Name { return b.source.Server().Fold(name) }

// IsUnsettled reports whether a table changed while it was being described, so that it needs another baseline.
func (b *Baseline) IsUnsettled(name table.Name) bool {
	_, changed := b.meanwhile.LastChange(b.LogName(name))
	return changed
}

// EvadesLog reports whether a table's engine takes its rows from other tables, servers or files, or discards them.
func EvadesLog(t *table.Table) bool {
	return slices.Contains([]string{"MRG_MYISAM", "FEDERATED", "CONNECT", "SPIDER", "BLACKHOLE"}, strings.ToUpper(t.Engine))
}

// LogProblem says why the log cannot serve a table, or gives nil.
func (b *Baseline) LogProblem(t *table.Table) error {
	switch {
	case t.IsView:
		return fmt.Errorf("%s is a view, and the log holds no rows for a view; use FULL_TABLE or INCREMENTAL", t.Name)
	case EvadesLog(t):
		return fmt.Errorf("%s uses the %s engine, whose rows can change with no trace in the log; use FULL_TABLE or INCREMENTAL", t.Name, t.Engine)
	case b.noLog != nil:
		return b.noLog
	case t.RowEnd == table.HiddenRowEnd && t.IsOpen:
		// Where that column is declared, the server refuses a SELECT too, so no other method is a remedy.
		return fmt.Errorf("%s is system-versioned, and the user cannot see which column tells its history from its rows in the log; "+
			"grant SELECT on its ROW END column or on the whole table", t.Name)
	case t.Column(t.RowEnd) != nil && t.Column(t.RowEnd).IsInteger():
		return fmt.Errorf("%s is system-versioned by transaction ids, so the server logs its changes as SQL text; use FULL_TABLE or INCREMENTAL", t.Name)
	}
	return b.source.Log().Hides(t.Name)
}

// NoLog says why the log cannot be read at all, or gives nil.
func (b *Baseline) NoLog() error { return b.noLog }

// RetentionSetting names the setting that says how long the server keeps its log.
func (b *Baseline) RetentionSetting(ctx context.Context) (string, error) {
	retention, err := b.source.Log().Retention(ctx)
	return retention.Setting, err
}

// FiltersStatements reports whether a statement on a logged table may be missing from the log, which must be readable.
func (b *Baseline) FiltersStatements() bool { return b.source.Log().FiltersStatements() }

// Durability gives the settings by which a crash can cost transactions. The log must be readable.
func (b *Baseline) Durability() binlog.Durability { return b.source.Log().Durability() }

// UncleanStops gives the server's crashes since a saved position.
func (b *Baseline) UncleanStops(ctx context.Context, saved position.Position) ([]binlog.Event, error) {
	return b.source.Log().UncleanStops(ctx, saved)
}

// PositionAt finds a time in the log, which must be readable.
func (b *Baseline) PositionAt(ctx context.Context, t time.Time) (position.Position, error) {
	return b.source.Log().At(ctx, t, b.start.Offset)
}

// Location is what the log makes of a saved position.
type Location struct {
	Standing bookmarks.Standing
	Why      string
	// At is set when the standing is Usable.
	At position.Position
	// IsOnOtherNode is true if another node of this Galera cluster saved the position.
	IsOnOtherNode bool
}

// IsUsable reports whether the log goes on from the position.
func (l Location) IsUsable() bool { return l.Standing == bookmarks.Usable }

// Locate finds a saved position in the log, which must be readable.
func (b *Baseline) Locate(ctx context.Context, saved position.Position) (Location, error) {
	if saved.IsZero() {
		return Location{Standing: bookmarks.Absent, Why: "no position was saved"}, nil
	}
	found, err := b.source.Log().Locate(ctx, saved)
	standings := map[binlog.Standing]bookmarks.Standing{
		binlog.Usable: bookmarks.Usable, binlog.Purged: bookmarks.Purged, binlog.Behind: bookmarks.Behind,
		binlog.Reset: bookmarks.Unrelated, binlog.Foreign: bookmarks.Unrelated,
	}
	return Location{Standing: standings[found.Standing], Why: found.Reason, At: found.Position, IsOnOtherNode: found.OnOtherNode}, err
}

func (s *Source) noteTables(tables map[table.Name]*table.Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, live := range tables {
		s.tables[s.server.Fold(name)] = live
	}
}

// today gives the latest description of a table, by its name in the log, or nil.
func (s *Source) today(name table.Name) *table.Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables[name]
}
