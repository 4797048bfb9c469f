package binlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

func TestEveryWayToLogATransaction(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		f.exec("CREATE TABLE other (id INT); CREATE TABLE plain (id INT) ENGINE=MyISAM")
		file := filepath.Join(f.server.Dir, f.database+".txt")
		main, side := f.read(f.observe()), f.scan(f.observe())
		// After a write that cannot be undone, the server logs rolled-back rows too.
		for _, step := range []struct{ name, sql, want string }{
			{"autocommit", "INSERT INTO t VALUES (1, 'a'), (2, NULL); UPDATE t SET v = 'b' WHERE id = 2", "+1 +2 | ~2 |"},
			{"several tables", "BEGIN; DELETE FROM t WHERE id = 1; INSERT INTO other VALUES (1); INSERT INTO t VALUES (3, ''); COMMIT", "-1 +3 |"},
			{"nothing wanted", "INSERT INTO other VALUES (2); INSERT INTO plain VALUES (2)", ""},
			{"rollback", "BEGIN; INSERT INTO plain VALUES (4); INSERT INTO t VALUES (4, ''); ROLLBACK", ""},
			{"savepoints", `BEGIN; INSERT INTO plain VALUES (5); INSERT INTO t VALUES (5, ''); SAVEPOINT Outer1; INSERT INTO t VALUES (6, ''); SAVEPOINT ` + "`in``ner`" + `;
				INSERT INTO t VALUES (7, ''); ROLLBACK TO ` + "`in``ner`" + `; INSERT INTO t VALUES (8, '');
				SET sql_mode = 'ANSI_QUOTES'; ROLLBACK TO outer1; INSERT INTO t VALUES (9, ''); COMMIT`, "+5 +9 |"},
			{"savepoint first", `BEGIN; SAVEPOINT a; INSERT INTO plain VALUES (10); INSERT INTO t VALUES (10, ''); ROLLBACK TO a;
				INSERT INTO t VALUES (11, ''); COMMIT`, "+11 |"},
			{"XA commit", "XA START 'a','b',7; INSERT INTO t VALUES (12, ''); XA END 'a','b',7; XA PREPARE 'a','b',7; XA COMMIT 'a','b',7", "+12 |"},
			{"XA rollback", "XA START 'a'; INSERT INTO t VALUES (13, ''); XA END 'a'; XA PREPARE 'a'; XA ROLLBACK 'a'", ""},
			{"XA in one phase", "XA START 'a'; INSERT INTO t VALUES (14, ''); XA END 'a'; XA COMMIT 'a' ONE PHASE", "+14 |"},
			{"XA with no rows", "XA START 'a'; SELECT * FROM t; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'", ""},
			{"statement", "SET binlog_format = STATEMENT, @v = 'x'; UPDATE t SET v = CONCAT(@v, RAND())", "UPDATE |"},
			{"LOAD DATA", fmt.Sprintf("SET binlog_format = STATEMENT; LOAD DATA LOCAL INFILE '%s' INTO TABLE other", file), "LOAD |"},
			{"DDL", "ALTER TABLE t ADD w INT; TRUNCATE t", "ALTER | TRUNCATE |"},
			{"MyISAM", "ALTER TABLE t ENGINE=MyISAM; BEGIN; INSERT INTO t (id) VALUES (15); ROLLBACK", "ALTER | +15 |"},
			{"new file", "FLUSH NO_WRITE_TO_BINLOG BINARY LOGS; DELETE FROM t WHERE id = 15", "-15 |"},
		} {
			if step.name == "LOAD DATA" {
				allowLocalFile(f, file)
			}
			f.exec("%s", step.sql)
			f.awaitCheckpoint()
			f.equal(step.name, f.story(main), step.want)
			f.equal(step.name+" on a side dump", f.story(side), step.want)
			f.same(step.name, main.Position(), f.observe())
			f.same(step.name+" on a side dump", side.Position(), f.observe())
		}
	})
}

func allowLocalFile(f *fixture, file string) {
	f.check(os.WriteFile(file, []byte("1\n2\n"), 0o600))
	mysql.RegisterLocalFile(file)
	f.exec("SET GLOBAL local_infile = ON")
}

func TestUntilIsNeverPassed(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		r := f.read(f.observe())
		f.insert(1)
		first := f.observe()
		f.insert(2)
		for _, until := range []position.Offset{first.Offset, {File: first.File, Pos: first.Pos + 100}} {
			for {
				event, err := r.Next(f.ctx, until)
				if f.check(err); event == nil {
					break
				}
				f.eachRow(event, func(_, after *Image) { f.equal("the row", id(after), 1) })
			}
			f.same("the position", r.Position(), first)
		}
		f.equal("the rest", f.story(r), "+2 |")
	})
}

func TestWantIsAskedAfterTheStatementThatCreatesATable(t *testing.T) {
	onShared(t, []testserver.Flavor{testserver.MySQL84, testserver.MariaDB}, func(f *fixture) {
		f.insert(1, 2)
		created, rows := false, 0
		r, err := f.log.Scan(f.ctx, f.observe(), func(table.Name) bool { return created })
		f.check(err)
		defer r.Close()
		f.exec("CREATE TABLE copied SELECT * FROM t")
		f.each(r, func(event *Event) {
			created = created || event.Kind == StatementEvent
			f.eachRow(event, func(_, _ *Image) { rows++ })
		})
		f.equal("rows", rows, 2)
	})
}

func TestStatementsCarryTheirSession(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		r := f.scan(f.observe())
		f.exec("SET NAMES latin1, sql_mode = 'ANSI_QUOTES', time_zone = '+01:00', auto_increment_increment = 2, " +
			"explicit_defaults_for_timestamp = OFF; ALTER TABLE t ADD at TIMESTAMP")
		f.exec("SET explicit_defaults_for_timestamp = ON; ALTER TABLE t ADD later TIMESTAMP")
		var seen []Statement
		f.each(r, func(event *Event) {
			if event.Kind == StatementEvent {
				seen = append(seen, event.Statement)
			}
		})
		const ansiQuotes = 4
		c, server := seen[0].Context, f.log.server
		f.equal("the context", []any{c.Database, c.ClientCharset, c.SQLMode, c.ExplicitTimestamps, c.MariaDB, c.Major, c.Minor, c.Patch},
			[]any{f.database, "latin1", uint64(ansiQuotes), false, f.isMariaDB(), server.Major, server.Minor, server.Patch})
		f.equal("explicit timestamps", seen[1].Context.ExplicitTimestamps, true)
		if !f.isMariaDB() && server.Major >= 8 {
			f.equal("the collation", c.UTF8MB4Collation, "utf8mb4_0900_ai_ci")
		}
	})
}

func TestXAIsGivenAtItsCommit(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		early := f.read(f.observe())
		_, first := f.session()
		_, second := f.session()
		first("XA START 'one'; INSERT INTO t VALUES (1, ''); XA END 'one'; XA PREPARE 'one'")
		f.exec("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")
		second("XA START 'two'; INSERT INTO t VALUES (2, ''); XA END 'two'; XA PREPARE 'two'")
		f.insert(3)
		f.equal("before the commits", f.story(early), "+3 |")
		between := early.Position()
		first("XA COMMIT 'one'")
		second("XA COMMIT 'two'")
		f.equal("in the same run", f.story(early), "+1 | +2 |")
		f.equal("in a later run", f.storyFrom(between), "+1 | +2 |")
	})
}

func TestCompressedTransactions(t *testing.T) {
	onShared(t, withCompression, func(f *fixture) {
		r := f.read(f.observe())
		f.exec(`SET binlog_transaction_compression = ON; INSERT INTO t VALUES (1, REPEAT('a', 100000)), (2, ''); DELETE FROM t WHERE id = 1;
			XA START 'z'; INSERT INTO t VALUES (3, REPEAT('b', 1000)); XA END 'z'; XA PREPARE 'z'; XA COMMIT 'z'`)
		if events := fmt.Sprint(f.server.Rows(f, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d", r.Offset().File, r.Offset().Pos))); !strings.Contains(events, "Transaction_payload") {
			f.Fatal("nothing was compressed")
		}
		f.equal("the story", f.story(r), "+1 +2 | -1 | +3 |")
		f.same("the position", r.Position(), f.observe())
	})
}

func TestTaggedGTIDs(t *testing.T) {
	onShared(t, []testserver.Flavor{testserver.MySQL84, testserver.MySQL96}, func(f *fixture) {
		r := f.read(f.observe())
		f.exec("SET gtid_next = 'AUTOMATIC:nightly_job'; INSERT INTO t VALUES (1, '')")
		f.exec("SET gtid_next = 'ffffffff-80ff-4000-8000-0000000000fe:only_tag:4000000000'; INSERT INTO t VALUES (2, '')")
		f.equal("the story", f.story(r), "+1 | +2 |")
		f.same("the position", r.Position(), f.observe())
		f.rotate()
		start, _, err := f.log.Since(f.ctx, time.Now().Add(time.Hour))
		f.check(err)
		f.equal("the next file's list", start.GTID.String(), strings.ReplaceAll(f.server.Value(f, "SELECT @@gtid_executed"), "\n", ""))
	})
}

func TestMariaDBsOwnFormats(t *testing.T) {
	onPrivate(t, []testserver.Flavor{testserver.MariaDB}, func(f *fixture) {
		r := f.read(f.observe())
		f.exec(`INSERT INTO t VALUES (1, REPEAT('a', 5000)), (2, REPEAT('a', 5000)); SET gtid_domain_id = 9; UPDATE t SET v = REPEAT('b', 50);
			SET binlog_alter_two_phase = ON; ALTER TABLE t ADD w INT`)
		if _, err := f.server.DB.ExecContext(f.ctx, "SET binlog_alter_two_phase = ON; ALTER TABLE "+f.database+".t ADD UNIQUE (v(9))"); err == nil {
			f.Fatal("the ALTER was meant to fail")
		}
		f.exec("DELETE FROM t WHERE id = 1")
		f.equal("the story", f.story(r), "+1 +2 | ~1 ~2 | ALTER | -1 |")
		f.same("the position", r.Position(), f.observe())
	}, "--log-bin-compress", "--log-bin-compress-min-len=10", "--binlog-checksum=NONE")
}

func TestImagesMarkWhatIsAbsent(t *testing.T) {
	show := func(image *Image) string {
		var marks []byte
		for i, cell := range image.Cells {
			switch {
			case image.Absent[i]:
				marks = append(marks, '?')
			case cell == nil:
				marks = append(marks, 'N')
			default:
				marks = append(marks, 'v')
			}
		}
		return fmt.Sprintf("%s %v", marks, image.Whole)
	}
	onShared(t, testserver.All, func(f *fixture) {
		f.exec(`ALTER TABLE t ADD n INT, ADD a JSON, ADD b JSON;
			INSERT INTO t VALUES (1, '', NULL, JSON_OBJECT('k', 1, 'pad', REPEAT('x', 99)), JSON_OBJECT('k', 1, 'pad', REPEAT('x', 99)))`)
		json := "vv"
		if f.isMariaDB() {
			json = "??" // It is a kind of text there.
		}
		cases := [][3]string{
			{"UPDATE t SET n = 1", "vvNvv true", "vvvvv true"},
			{"SET binlog_row_image = MINIMAL; UPDATE t SET n = NULL", "v???? false", "??N?? false"},
			{"SET binlog_row_image = NOBLOB; UPDATE t SET n = 2", "v?N" + json + " false", "v?v" + json + " false"},
		}
		if !f.isMariaDB() && f.log.server.Major >= 8 {
			const partial = "SET binlog_row_value_options = PARTIAL_JSON"
			cases = append(cases,
				[3]string{partial + "; UPDATE t SET b = JSON_SET(b, '$.k', 2)", "vvvvv true", "vvvv? false"},
				[3]string{partial + ", binlog_row_image = MINIMAL; UPDATE t SET n = 3, b = JSON_SET(b, '$.k', 3)", "v???? false", "??v?? false"})
		}
		r := f.scan(f.observe())
		for _, c := range cases {
			f.exec("%s", c[0])
			var got []string
			f.each(r, func(event *Event) {
				f.eachRow(event, func(before, after *Image) { got = append(got, show(before), show(after)) })
			})
			f.equal(c[0], got, c[1:])
		}
	})
}

func TestWaitEndsWhenTheLogGrows(t *testing.T) {
	onShared(t, oneOfEach, func(f *fixture) {
		f.awaitCheckpoint()
		for i, r := range []*Reader{f.read(f.observe()), f.scan(f.observe())} {
			f.story(r)
			f.check(r.Wait(f.ctx, 20*time.Millisecond))
			woken := make(chan error)
			go func() { woken <- r.Wait(f.ctx, time.Hour) }()
			f.insert(i)
			f.check(<-woken)
			f.equal("the story", f.story(r), fmt.Sprintf("+%d |", i))
		}
	})
}

func TestDumpsLeaveEachOtherAlone(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		start := f.observe()
		first := f.read(start)
		f.reopen()
		second := f.read(start)
		f.insert(1)
		f.equal("the side dump", f.storyFrom(start), "+1 |")
		f.insert(2)
		f.equal("the first tap", f.story(first), "+1 | +2 |")
		f.equal("the second tap", f.story(second), "+1 | +2 |")
	})
}

func TestTheEndOfAStreamIsAnError(t *testing.T) {
	onShared(t, oneOfEach, func(f *fixture) {
		f.awaitCheckpoint()
		start := f.observe()
		beyond := position.Offset{File: start.File, Pos: start.Pos + 1000}
		for _, r := range []*Reader{f.read(start), f.scan(start)} {
			if _, err := r.Next(f.ctx, beyond); !errors.Is(err, ErrMoved) {
				f.Errorf("reading beyond the end gave %v", err)
			}
		}

		proxy := testserver.NewProxy(f, f.server)
		f.dialer = f.newDialer(proxy.Port, f.server.User, f.server.Password)
		f.reopen()
		r := f.read(start)
		f.check(r.Wait(f.ctx, time.Millisecond))
		proxy.Cut()
		f.insert(1)
		if _, err := r.Next(f.ctx, f.end()); !source.IsTransient(err) {
			f.Fatalf("a cut connection gave %v", err)
		}
		f.equal("after reconnecting", f.story(f.read(r.Position())), "+1 |")
	})
}

func TestAnIncidentIsALoss(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		f.fill(200)
		f.exec("ALTER TABLE t ENGINE=MyISAM")
		r := f.read(f.observe())
		// The table keeps the rows that no longer fit into the log's cache.
		f.exec("SET GLOBAL max_binlog_stmt_cache_size = 32768")
		_, err := f.server.DB.ExecContext(f.ctx, "USE "+f.database+"; INSERT INTO t SELECT id, REPEAT('x', 1000) FROM seq")
		f.exec("SET GLOBAL max_binlog_stmt_cache_size = DEFAULT")
		if err == nil {
			f.Fatal("the INSERT was meant to fail")
		}
		f.insert(0)
		if story := f.story(r); !strings.HasSuffix(story, "lost | +0 |") {
			f.Errorf("got %q", story)
		}
	})
}
