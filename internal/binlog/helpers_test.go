package binlog

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var (
	withCompression = []testserver.Flavor{testserver.MySQL80, testserver.MySQL84, testserver.MySQL96}
	// oneOfEach serves tests that need a private server, which takes seconds to start.
	oneOfEach = []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB}
)

// fixture is a server with a database of the test's own, which holds the table t (id, v).
type fixture struct {
	testing.TB
	ctx      context.Context
	server   *testserver.Server
	database string
	dialer   *source.Dialer
	log      *Log
}

func onShared(t *testing.T, flavors []testserver.Flavor, test func(*fixture)) {
	for _, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) { test(newFixture(t, testserver.Shared(t, flavor))) })
	}
}

func onPrivate(t *testing.T, flavors []testserver.Flavor, test func(*fixture), flags ...string) {
	t.Parallel()
	for _, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			plugins := "--plugin-dir=" + filepath.Join(testserver.Tool(t, string(flavor)), "..", "lib", "plugin")
			test(newFixture(t, testserver.Start(t, flavor, append([]string{plugins}, flags...)...)))
		})
	}
}

func newFixture(t testing.TB, server *testserver.Server) *fixture {
	f := attach(t, server, server.NewDatabase(t))
	f.exec("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
	return f
}

// attach opens the log of a server without writing to it.
func attach(t testing.TB, server *testserver.Server, database string) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{TB: t, ctx: ctx, server: server, database: database}
	f.dialer = f.newDialer(server.Port, server.User, server.Password)
	f.reopen()
	return f
}

func (f *fixture) newDialer(port int, user, password string) *source.Dialer {
	dialer, err := source.NewDialer(source.Options{
		Host: f.server.Host, Port: port, User: user, Password: password, TLS: source.TLSOptions{Mode: "DISABLED"},
	})
	f.check(err)
	f.Cleanup(func() { dialer.Close() })
	return dialer
}

func (f *fixture) pool() *source.Pool {
	pool := f.dialer.Pool()
	f.Cleanup(pool.Close)
	return pool
}

// reopen stands for a new run of the tap.
func (f *fixture) reopen() {
	f.Helper()
	log, err := Open(f.ctx, f.pool(), 0)
	f.check(err)
	f.log = log
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) isMariaDB() bool { return f.server.Flavor == testserver.MariaDB }

// inDialect chooses between the words of MySQL 8.4 and those of earlier servers.
func (f *fixture) inDialect(old, current string) string {
	if f.isMariaDB() || !f.log.server.AtLeast(8, 4, 0) {
		return old
	}
	return current
}

func (f *fixture) exec(format string, args ...any) {
	f.Helper()
	f.server.Exec(f, "USE "+f.database+"; "+fmt.Sprintf(format, args...))
}

// insert commits one transaction for each id.
func (f *fixture) insert(ids ...int) {
	f.Helper()
	for _, id := range ids {
		f.exec("INSERT INTO t VALUES (%d, 'x')", id)
	}
}

// session gives a function that runs statements on one connection.
func (f *fixture) session() (*sql.Conn, func(statements string)) {
	conn := f.server.Session(f)
	run := func(statements string) {
		f.Helper()
		_, err := conn.ExecContext(f.ctx, statements)
		f.check(err)
	}
	run("USE " + f.database)
	return conn, run
}

// fill makes the table seq, with the ids from 1 to count.
func (f *fixture) fill(count int) {
	f.exec("CREATE TABLE seq (id INT PRIMARY KEY); INSERT INTO seq VALUES (1)")
	for have := 1; have < count; have *= 2 {
		f.exec("INSERT INTO seq SELECT id + %d FROM seq WHERE id + %[1]d <= %d", have, count)
	}
}

func (f *fixture) observe() position.Position {
	f.Helper()
	p, err := f.log.Observe(f.ctx)
	f.check(err)
	return p
}

func (f *fixture) end() position.Offset {
	f.Helper()
	end, err := f.log.End(f.ctx)
	f.check(err)
	return end
}

func (f *fixture) wantsT(name table.Name) bool {
	return name == table.Name{Database: f.database, Table: "t"}
}

func (f *fixture) read(from position.Position) *Reader {
	f.Helper()
	r, err := f.log.Read(f.ctx, from, f.wantsT)
	f.check(err)
	f.Cleanup(r.Close)
	return r
}

func (f *fixture) scan(from position.Position) *Reader {
	f.Helper()
	r, err := f.log.Scan(f.ctx, from, f.wantsT)
	f.check(err)
	f.Cleanup(r.Close)
	return r
}

// each visits the events up to the end of the log.
func (f *fixture) each(r *Reader, visit func(*Event)) {
	f.Helper()
	for until := f.end(); ; {
		event, err := r.Next(f.ctx, until)
		f.check(err)
		if event == nil {
			return
		}
		visit(event)
	}
}

func (f *fixture) eachRow(event *Event, visit func(before, after *Image)) {
	f.Helper()
	var before, after Image
	for event.Kind == RowsEvent {
		more, err := event.Rows.Next(&before, &after)
		f.check(err)
		if !more {
			return
		}
		visit(&before, &after)
	}
}

// story tells the log up to its end in short: +1 is an insert of id 1, ~1 an update, -1 a delete, a
// doubtful change ends in ?, a statement is its first word, and a bar is a boundary.
func (f *fixture) story(r *Reader) string {
	f.Helper()
	var words []string
	f.each(r, func(event *Event) {
		switch event.Kind {
		case RowsEvent:
			f.eachRow(event, func(before, after *Image) {
				image := before
				if event.Rows.Operation == Insert {
					image = after
				}
				words = append(words, fmt.Sprintf("%c%d", " +~-"[event.Rows.Operation], id(image)))
				if event.Rows.Doubtful {
					words[len(words)-1] += "?"
				}
			})
		case StatementEvent:
			words = append(words, strings.Fields(string(event.Statement.Text))[0])
		case LostEvent:
			words = append(words, "lost")
		case UncleanStopEvent:
			words = append(words, "crash")
		case BoundaryEvent:
			if len(words) > 0 && words[len(words)-1] != "|" {
				words = append(words, "|")
			}
		}
	})
	return strings.Join(words, " ")
}

func (f *fixture) storyFrom(from position.Position) string {
	f.Helper()
	r := f.scan(from)
	defer r.Close()
	return f.story(r)
}

func id(image *Image) int { return int(binary.LittleEndian.Uint32(image.Cells[0])) }

// same compares two positions but for their times and witnesses, which depend on how they were reached.
func (f *fixture) same(what string, got, want position.Position) {
	f.Helper()
	got.Time, want.Time, got.Witnesses, want.Witnesses = time.Time{}, time.Time{}, "", ""
	if got.Offset != want.Offset || !cmp.Equal(got, want) {
		f.Fatalf("%s:\n got %v %v %s %s\nwant %v %v %s %s", what, got.Offset, got.GTID, got.Server, got.Fingerprint,
			want.Offset, want.GTID, want.Server, want.Fingerprint)
	}
}

// locate looks for a position as a new run would.
func (f *fixture) locate(saved position.Position, want Standing) position.Position {
	f.Helper()
	f.reopen()
	found, err := f.log.Locate(f.ctx, saved)
	f.check(err)
	if found.Standing != want || (want != Usable && found.Reason == "") {
		f.Fatalf("%v (%v) is %v, want %v: %s", saved, saved.GTID, found.Standing, want, found.Reason)
	}
	return found.Position
}

// eventually polls for something that the server does by itself.
func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for !done() {
		if retry.Pause(f.ctx, 10*time.Millisecond) != nil {
			f.Fatal("gave up waiting until " + what)
		}
	}
}

// rotate starts a new file, and waits for the checkpoint that MariaDB writes to it a little later.
func (f *fixture) rotate() {
	f.Helper()
	f.exec("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")
	f.awaitCheckpoint()
}

func (f *fixture) awaitCheckpoint() {
	file := f.end().File
	f.eventually("the checkpoint is written", func() bool {
		return !f.isMariaDB() || strings.Contains(fmt.Sprint(f.server.Rows(f, "SHOW BINLOG EVENTS IN '"+file+"'")), " "+file+"]")
	})
}
