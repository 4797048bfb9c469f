package binlog

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"tap-mysql/internal/position"
	"tap-mysql/internal/testserver"
)

func (f *fixture) parseSet(text string) position.GTIDSet {
	set, err := position.ParseGTIDSet(text)
	f.check(err)
	return set
}

func TestPositionsWrittenElsewhere(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		f.rotate()
		f.insert(1)
		p := f.observe()
		f.exec("INSERT INTO t VALUES (2, ''), (3, '')")
		end := f.observe()
		at := func(pos uint64) position.Position {
			return position.Position{Offset: position.Offset{File: p.File, Pos: pos}}
		}

		f.same("as saved", f.locate(p, Usable), p)
		f.same("an offset alone", f.locate(at(p.Pos), Usable), p)
		f.same("a set alone", f.locate(position.Position{GTID: p.GTID}, Usable), p)
		f.same("the set of the end", f.locate(position.Position{GTID: end.GTID}, Usable), end)
		events := f.server.Rows(f, "SHOW BINLOG EVENTS IN '"+p.File+"' FROM "+strconv.FormatUint(p.Pos, 10))
		inside := at(number(events[len(events)-1][1]))
		inside.GTID = end.GTID
		f.same("inside a transaction", f.locate(inside, Usable), p)
		f.equal("from the start of the file", f.storyFrom(f.locate(at(4), Usable)), "+1 | +2 +3 |")

		f.locate(at(p.Pos+1), Foreign)
		f.locate(at(end.Pos+1000), Behind)
		f.locate(position.Position{Offset: position.Offset{File: "elsewhere.000001", Pos: 4}}, Foreign)
		f.locate(position.Position{Offset: p.Offset, Server: "another", Fingerprint: "0"}, Foreign)
		for _, text := range []string{"11111111-1111-1111-1111-111111111111:1-5", "77-77-5"} {
			f.locate(position.Position{GTID: f.parseSet(text)}, Foreign)
			f.locate(position.Position{Offset: p.Offset, GTID: f.parseSet(text)}, Foreign)
		}
		ahead := f.log.server.Identity + ":1-9999999"
		if f.isMariaDB() {
			ahead = "0-" + f.server.Value(f, "SELECT @@server_id") + "-9999999"
		}
		f.locate(position.Position{GTID: f.parseSet(ahead)}, Behind)
	})
}

func TestSinceFindsTheFileOfATime(t *testing.T) {
	onShared(t, oneOfEach, func(f *fixture) {
		later := time.Now().Add(time.Hour)
		f.rotate()
		f.insert(1)
		from, reaches, err := f.log.Since(f.ctx, later)
		f.check(err)
		f.equal("the newest file", []any{reaches, f.storyFrom(from)}, []any{true, "+1 |"})
		began := f.locate(position.Position{Offset: from.Offset}, Usable).Time
		from, _, err = f.log.Since(f.ctx, began.Add(time.Second/2))
		f.check(err)
		f.equal("within the second in which a file began, it is chosen", from.File == f.end().File, false)
		from, reaches, err = f.log.Since(f.ctx, time.Unix(1, 0))
		f.check(err)
		f.equal("the oldest file", []any{reaches, from.File}, []any{false, f.server.Value(f, "SHOW BINARY LOGS")})
	})
}

func TestPurgeAndReset(t *testing.T) {
	onPrivate(t, oneOfEach, func(f *fixture) {
		f.insert(1)
		old := f.observe()
		f.insert(2)
		last := f.observe()
		_, xa := f.session()
		f.server.PurgeLogs(f)
		f.insert(3)
		f.locate(old, Purged)
		f.locate(position.Position{GTID: old.GTID}, Purged)
		f.locate(position.Position{Offset: last.Offset}, Purged)
		f.equal("when nothing after it was purged", f.storyFrom(f.locate(last, Usable)), "+3 |")
		if _, err := f.log.Read(f.ctx, old, f.wantsT); !errors.Is(err, ErrMoved) {
			f.Errorf("reading a purged file gave %v", err)
		}

		xa("XA START 'x'; INSERT INTO t VALUES (4, ''); XA END 'x'; XA PREPARE 'x'")
		f.server.PurgeLogs(f)
		between := f.observe()
		xa("XA COMMIT 'x'")
		f.equal("an XA PREPARE that is purged", f.storyFrom(between), "lost |")

		// With the clock held still, the log regrows with the same names, times, offsets and GTIDs.
		_, run := f.session()
		run("SET timestamp = UNIX_TIMESTAMP() + 60")
		regrow := func() position.Position {
			run("DELETE FROM t")
			run(f.inDialect("RESET MASTER", "RESET BINARY LOGS AND GTIDS"))
			run("INSERT INTO t VALUES (1, '')")
			f.reopen()
			return f.observe()
		}
		before, after := regrow(), regrow()
		f.equal("the regrown log", []any{after.Offset, after.GTID}, []any{before.Offset, before.GTID})
		f.locate(before, Reset)
		f.locate(last, Reset)
		if _, err := f.log.Read(f.ctx, before, f.wantsT); !errors.Is(err, ErrMoved) {
			f.Errorf("reading a regrown file gave %v", err)
		}

		r := f.scan(after)
		f.server.ResetLog(f)
		until, err := f.log.VisibleEnd(f.ctx)
		f.check(err)
		if _, err := r.Next(f.ctx, until); !errors.Is(err, ErrMoved) {
			f.Errorf("a reset under a reader gave %v", err)
		}

		if f.isMariaDB() {
			return // It refuses a reset while a dump is open.
		}
		f.insert(2)
		r = f.read(f.observe())
		f.server.ResetLog(f)
		f.insert(3, 4, 5)
		if event, err := r.Next(f.ctx, f.end()); !errors.Is(err, ErrMoved) {
			f.Errorf("a log that regrew under a reader gave %+v, %v", event, err)
		}
	})
}

func TestFailover(t *testing.T) {
	onPrivate(t, oneOfEach, func(primary *fixture) {
		server := testserver.Start(primary, primary.server.Flavor)
		server.ReplicateFrom(primary, primary.server)
		primary.insert(1)
		server.AwaitReplication(primary, primary.server)
		replica := attach(primary.TB, server, primary.database)
		replica.rotate()
		primary.insert(2)
		saved := primary.observe()
		primary.insert(3)
		server.AwaitReplication(primary, primary.server)
		replica.rotate()
		replica.exec("%s", replica.inDialect("STOP SLAVE", "STOP REPLICA"))
		primary.insert(4)
		replica.locate(primary.observe(), Behind)
		replica.insert(5, 6)
		replica.locate(primary.observe(), Behind)

		r := replica.read(replica.locate(saved, Usable))
		replica.equal("on the replica", replica.story(r), "+3 | +5 | +6 |")
		replica.same("the position", r.Position(), replica.observe())
		r.Close()
		server.PurgeLogs(primary)
		replica.locate(saved, Purged)
	})
}

func TestAServerRestoredFromADump(t *testing.T) {
	onShared(t, oneOfEach, func(old *fixture) {
		early := old.observe()
		old.insert(1)
		saved := old.observe()
		f := newFixture(old.TB, testserver.Start(old, old.server.Flavor))
		f.server.ResetLog(f)
		if f.isMariaDB() {
			f.exec("SET GLOBAL gtid_slave_pos = '%s'", saved.GTID)
		} else {
			f.exec("SET GLOBAL gtid_purged = '%s'", saved.GTID)
		}
		f.insert(2)
		r := f.read(f.locate(saved, Usable))
		f.equal("the story", f.story(r), "+2 |")
		f.same("the position", r.Position(), f.observe())
		f.locate(early, Purged)
	})
}

func TestALogThatLostItsTail(t *testing.T) {
	onPrivate(t, oneOfEach, func(f *fixture) {
		start := f.observe()
		f.insert(1)
		kept := f.observe()
		f.insert(2)
		lost := f.observe()
		f.server.Stop(f)
		// What a crash leaves: the last transaction has no commit, and the file no closing event.
		const commitSize = headerSize + 8 + checksumSize
		f.check(os.Truncate(filepath.Join(f.server.Dir, lost.File), int64(lost.Pos-commitSize)))
		f.server.Restart(f)
		f.insert(3)
		f.locate(lost, Behind)
		f.same("before the cut", f.locate(kept, Usable), kept)
		f.equal("the story", f.storyFrom(start), "+1 | crash lost +3 |")
	})
}

func TestADamagedEventIsAnError(t *testing.T) {
	onPrivate(t, []testserver.Flavor{testserver.MariaDB}, func(f *fixture) {
		start := f.observe()
		f.insert(1)
		end := f.end()
		file, err := os.OpenFile(filepath.Join(f.server.Dir, end.File), os.O_WRONLY, 0)
		f.check(err)
		defer file.Close()
		_, err = file.WriteAt([]byte("?"), int64(end.Pos-36))
		f.check(err)
		if event, err := f.scan(start).Next(f.ctx, end); err == nil {
			f.Errorf("got %+v", event)
		}
	})
}

func TestGTIDsTurnedOffAndOn(t *testing.T) {
	onPrivate(t, []testserver.Flavor{testserver.MySQL57, testserver.MySQL84}, func(f *fixture) {
		turn := func(modes ...string) {
			for _, mode := range modes {
				f.exec("SET GLOBAL gtid_mode = %s", mode)
			}
		}
		on := f.observe()
		f.insert(10, 11)
		turn("ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF")
		f.insert(1)
		r := f.read(f.locate(on, Usable))
		f.equal("once off", f.story(r), "+10 | +11 | +1 |")
		off := r.Position()
		r.Close()
		f.same("once off", off, f.observe())
		f.equal("the set", off.GTID.String(), "")

		f.insert(12)
		turn("OFF_PERMISSIVE", "ON_PERMISSIVE", "ON")
		f.insert(2)
		r = f.read(f.locate(off, Usable))
		f.equal("once on again", f.story(r), "+12 | +2 |")
		f.same("once on again", r.Position(), f.observe())
		r.Close()

		on = f.observe()
		turn("ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF")
		f.insert(3)
		f.server.PurgeLogs(f)
		f.locate(on, Purged)
	})
}

func TestFileNumbersGainADigit(t *testing.T) {
	onPrivate(t, []testserver.Flavor{testserver.MySQL84}, func(f *fixture) {
		f.exec("RESET BINARY LOGS AND GTIDS TO 999999")
		f.reopen()
		start := f.observe()
		f.rotate()
		f.insert(1)
		f.equal("the file", f.observe().File, "binlog.1000000")
		f.equal("the story", f.storyFrom(f.locate(start, Usable)), "+1 |")
	})
}
