package streams

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// survey is the source as a pass found it.
type survey struct {
	source.Link
	server source.Server
	clock  clock

	// log is nil when it cannot be read, and noLog then says why.
	log   *binlog.Log
	noLog error
	// start is the visible end of the log when the pass began. Without a log it holds only the server.
	start position.Position

	// tables hold at start, except the unsettled ones, which changed while they were being described.
	tables    map[table.Name]*table.Table
	unsettled history
	// unfit says why the log's rows of a table cannot be trusted to mean what a SELECT shows.
	unfit map[table.Name]error
}

// clock is a reading of the source's clock, and when it was taken.
type clock struct {
	source.Clock
	taken time.Time
}

func (v *survey) readTime(ctx context.Context) error {
	conn, err := v.Conn(ctx)
	if err != nil {
		return err
	}
	reading, err := conn.Time(ctx)
	if err == nil {
		v.clock = clock{Clock: reading, taken: time.Now()}
	}
	return err
}

// readWriters reads the clock with the open transactions, which the survey's own reading lacks.
func (v *survey) readWriters(ctx context.Context) (clock, error) {
	conn, err := v.Conn(ctx)
	if err != nil {
		return clock{}, err
	}
	reading, err := conn.Clock(ctx)
	return clock{Clock: reading, taken: time.Now()}, err
}

// now estimates the source's time.
func (c clock) now() time.Time { return c.Now.Add(time.Since(c.taken)) }

// takeSurvey reads the clock, then the position, then the tables. The caller closes the survey.
func takeSurvey(ctx context.Context, job Job, streams []*stream) (*survey, error) {
	// The file that a survey looks at can be purged under it, and the connection can be lost.
	const tries = 3
	for try := 1; ; try++ {
		v := &survey{Link: job.Dialer.Link()}
		err := v.fill(ctx, job, streams)
		hasConnected := v.server.Identity != ""
		isShaky := hasLogMoved(err) || hasLogMoved(v.noLog) || hasConnected && isTransient(err)
		if err == nil && (!isShaky || try == tries) {
			return v, nil
		}
		v.close()
		if !isShaky || try == tries {
			return nil, err
		}
	}
}

func (v *survey) fill(ctx context.Context, job Job, streams []*stream) error {
	conn, err := v.Conn(ctx)
	if err != nil {
		return err
	}
	v.server = conn.Server()
	if err := v.readTime(ctx); err != nil {
		return err
	}
	if v.noLog = v.observeLog(ctx, job, conn); v.noLog != nil {
		if isTransient(v.noLog) || ctx.Err() != nil {
			return v.noLog
		}
		v.start = v.nowhere()
	}
	names := make([]table.Name, len(streams))
	for i, s := range streams {
		names[i] = s.Table
	}
	if v.tables, err = conn.Describe(ctx, names); err != nil || v.log == nil {
		return err
	}
	end, err := v.log.End(ctx)
	if err != nil {
		return err
	}
	if v.unsettled, err = readHistory(ctx, v.log, v.start, end); err != nil {
		return err
	}
	return v.findUnfit(ctx, conn, names)
}

func (v *survey) findUnfit(ctx context.Context, conn *source.Conn, names []table.Name) error {
	v.unfit = map[table.Name]error{}
	partly, err := conn.PartlyGranted(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range partly {
		v.unfit[name] = fmt.Errorf("the user may read only some columns of %s, and the log's rows cannot be read without knowing all; "+
			"run GRANT SELECT ON %s for the user, and deselect the others", name, name.Quoted())
	}
	versioned, err := conn.SystemVersioned(ctx, names)
	for _, name := range versioned {
		v.unfit[name] = fmt.Errorf("%s is system-versioned, so the log mixes its history with its rows; use FULL_TABLE or INCREMENTAL", name)
	}
	return err
}

func (v *survey) observeLog(ctx context.Context, job Job, conn *source.Conn) error {
	log, err := binlog.Open(ctx, job.Dialer, job.Run.ServerID)
	if err != nil {
		return err
	}
	if v.start, err = log.Observe(ctx); err == nil {
		err = v.checkServer(conn)
	}
	if err != nil {
		log.Close()
		return err
	}
	v.log = log
	return nil
}

// checkServer refuses to mix one server's log with the rows of another, which may lag behind it.
func (v *survey) checkServer(conn *source.Conn) error {
	if other := conn.Server().Identity; other != v.start.Server {
		return fmt.Errorf("%w: connections lead to both server %s and server %s; point host at one server, and run again",
			binlog.ErrMoved, v.start.Server, other)
	}
	return nil
}

// nowhere is the position saved when the log cannot be observed. It still names the server.
func (v *survey) nowhere() position.Position { return position.Position{Server: v.server.Identity} }

func (v *survey) close() {
	if v.log != nil {
		v.log.Close()
	}
	v.HangUp()
}

// logName gives a table's name as the log's events and statements give it.
func (v *survey) logName(name table.Name) table.Name {
	if v.server.FoldsNames {
		return name.Folded()
	}
	return name
}

// evadesLog reports whether the table's engine takes its rows from other tables, servers or files, or discards
// them.
func evadesLog(t *table.Table) bool {
	return slices.Contains([]string{"MRG_MYISAM", "FEDERATED", "CONNECT", "SPIDER", "BLACKHOLE"}, strings.ToUpper(t.Engine))
}

// logProblem says why the log cannot serve a table, or gives nil.
func (v *survey) logProblem(t *table.Table) error {
	switch {
	case t.IsView:
		return fmt.Errorf("%s is a view, and the log holds no rows for a view; use FULL_TABLE or INCREMENTAL", t.Name)
	case evadesLog(t):
		return fmt.Errorf("%s uses the %s engine, whose rows can change with no trace in the log; use FULL_TABLE or INCREMENTAL", t.Name, t.Engine)
	case v.log == nil:
		return v.noLog
	case v.unfit[t.Name] != nil:
		return v.unfit[t.Name]
	}
	return v.log.Hides(t.Name)
}

// location is what the log makes of a saved position.
type location struct {
	standing bookmarks.Standing
	why      string
	// at is set when the standing is Usable.
	at position.Position
}

func (v *survey) locate(ctx context.Context, saved position.Position) (location, error) {
	if saved.IsZero() {
		return location{standing: bookmarks.Absent, why: "no position was saved"}, nil
	}
	found, err := v.log.Locate(ctx, saved)
	standings := map[binlog.Standing]bookmarks.Standing{
		binlog.Usable: bookmarks.Usable, binlog.Purged: bookmarks.Purged, binlog.Behind: bookmarks.Behind,
		binlog.Reset: bookmarks.Unrelated, binlog.Foreign: bookmarks.Unrelated,
	}
	return location{standing: standings[found.Standing], why: found.Reason, at: found.Position}, err
}
