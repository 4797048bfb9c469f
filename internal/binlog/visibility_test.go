package binlog

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"tap-mysql/internal/position"
	"tap-mysql/internal/testserver"
)

// useLeastPrivileges makes the log connect as a user with no more than the tap asks for.
func (f *fixture) useLeastPrivileges() {
	user := "tap_" + f.database
	f.exec("CREATE USER %[1]s IDENTIFIED BY 'secret'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT ON %s.* TO %[1]s", user, f.database)
	f.dialer = f.newDialer(f.server.Port, user, "secret")
	f.reopen()
}

// stall runs a write that is logged and then waits for a semi-synchronous replica that never comes.
func (f *fixture) stall(sql string) (release func()) {
	side := f.inDialect("master", "source")
	name := "rpl_semi_sync_" + side
	if len(f.server.Rows(f, "SHOW VARIABLES LIKE '"+name+"_enabled'")) == 0 {
		f.exec("INSTALL PLUGIN %s SONAME 'semisync_%s.so'", name, side)
	}
	f.exec("SET GLOBAL %[1]s_timeout = 600000, GLOBAL %[1]s_wait_point = AFTER_SYNC, GLOBAL %[1]s_enabled = ON", name)
	done := make(chan error, 1)
	go func() {
		_, err := f.server.DB.ExecContext(f.ctx, "USE "+f.database+";"+sql)
		done <- err
	}()
	f.eventually("the write waits", func() bool {
		return f.server.Value(f, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE '%semi-sync ACK%'") != "0"
	})
	release = sync.OnceFunc(func() {
		f.exec("SET GLOBAL %s_enabled = OFF", name)
		f.check(<-done)
	})
	f.Cleanup(func() { _, _ = f.server.DB.ExecContext(context.Background(), "SET GLOBAL "+name+"_enabled = OFF") })
	return release
}

func (f *fixture) turnGTIDsOff() {
	f.exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
	f.reopen()
}

func TestThePositionStaysBeforeAnInvisibleCommit(t *testing.T) {
	onPrivate(t, testserver.All, func(f *fixture) {
		f.useLeastPrivileges()
		try := func(id int) {
			f.insert(-id)
			f.reopen()
			release := f.stall(fmt.Sprintf("INSERT INTO t VALUES (%d, '')", id))
			f.equal("rows that a SELECT sees", f.server.Value(f, fmt.Sprintf("SELECT COUNT(*) FROM %s.t WHERE id = %d", f.database, id)), "0")
			p := f.observe()
			f.same("asked again", f.observe(), p)
			release()
			f.same("the set that belongs to the offset", f.locate(position.Position{Offset: p.Offset}, Usable), p)
			f.equal("what follows the position", f.storyFrom(p), fmt.Sprintf("+%d |", id))
			f.equal("once it is visible", f.observe().Offset, f.end())
		}
		try(1)
		if !f.isMariaDB() {
			f.turnGTIDsOff()
			try(2)
		}
	})
}

func TestAnInvisibleCommitThatFillsItsFile(t *testing.T) {
	onPrivate(t, oneOfEach, func(f *fixture) {
		f.rotate()
		f.reopen()
		release := f.stall("INSERT INTO t VALUES (1, REPEAT('x', 5000))")
		p := f.observe()
		release()
		f.equal("what follows the position", f.storyFrom(p), "+1 |")
		f.eventually("the end is visible", func() bool { return f.observe().Offset == f.end() })
	}, "--max-binlog-size=4096")
}

func TestObservingABusyServer(t *testing.T) {
	onPrivate(t, oneOfEach, func(f *fixture) {
		var next atomic.Int64
		try := func() {
			r, logged := f.read(f.observe()), int(next.Load())
			defer r.Close()
			var stop atomic.Bool
			var writers sync.WaitGroup
			defer writers.Wait()
			defer stop.Store(true)
			for range 6 {
				conn, _ := f.session()
				writers.Go(func() {
					for !stop.Load() {
						if _, err := conn.ExecContext(f.ctx, fmt.Sprintf("INSERT INTO t VALUES (%d, '')", next.Add(1))); err != nil {
							f.Error(err)
							return
						}
					}
				})
			}
			for moves := 0; moves < 12; {
				p := f.observe()
				visible := int(number(f.server.Value(f, "SELECT COUNT(*) FROM "+f.database+".t")))
				if p.Offset != r.Offset() {
					moves++
				}
				if logged += countRows(f, r, p.Offset); visible < logged {
					f.Fatalf("%d rows lie before %v, and a SELECT sees %d", logged, p, visible)
				}
				f.same("the position", p, r.Position())
			}
		}
		// Commits are held back a little, so that some are always in flight.
		if f.isMariaDB() {
			f.exec("SET GLOBAL binlog_commit_wait_count = 3, GLOBAL binlog_commit_wait_usec = 2000")
			try()
			return
		}
		f.exec("SET GLOBAL sync_binlog = 1, GLOBAL binlog_group_commit_sync_delay = 2000")
		try()
		f.turnGTIDsOff()
		try()
		f.exec("SET GLOBAL binlog_order_commits = OFF")
		f.reopen()
		try()
	})
}
