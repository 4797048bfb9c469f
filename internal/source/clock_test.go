package source

import (
	"database/sql"
	"sync"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
)

func run(t *testing.T, session *sql.Conn, statements string) {
	t.Helper()
	if _, err := session.ExecContext(t.Context(), statements); err != nil {
		t.Error(err)
	}
}

// clockOf uses a Dialer of its own, as another run of the tap would.
func clockOf(t *testing.T, o Options) Clock {
	t.Helper()
	clock, err := dial(t, o).Clock(t.Context())
	check(t, err)
	return clock
}

func stampOf(t *testing.T, s *testserver.Server, id string) time.Time {
	t.Helper()
	stamp, err := time.Parse(time.DateTime, s.Value(t, "SELECT CONVERT_TZ(at, @@time_zone, '+00:00') FROM d.t WHERE id = "+id))
	check(t, err)
	return stamp
}

func TestClockStaysBehindUncommittedWrites(t *testing.T) {
	t.Parallel()
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			s := testserver.Start(t, flavor, "--default-time-zone=-05:30")
			s.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, at DATETIME(6))")
			o := optionsFor(s)
			covers := func(clock Clock, id string) {
				t.Helper()
				bound, stamp := clock.Now.Add(-clock.OldestWriter), stampOf(t, s, id)
				if !clock.WritersKnown || bound.After(stamp) || stamp.Sub(bound) > time.Hour {
					t.Errorf("%+v does not just cover a row stamped %v", clock, stamp)
				}
			}

			reader, writer := s.Session(t), s.Session(t)
			run(t, reader, "BEGIN; SELECT * FROM d.t")
			var quiet Clock
			await(t, "the server's own transactions to end", func() bool { quiet = clockOf(t, o); return quiet.OldestWriter == 0 })
			if !quiet.WritersKnown || len(quiet.Writers) != 0 || quiet.Now.Sub(quiet.Local) != 330*time.Minute || time.Since(quiet.Now).Abs() > time.Hour {
				t.Errorf("with only a reader: %+v", quiet)
			}

			// The server's cache is warm, and does not hold this transaction.
			conn, other := dial(t, o), dial(t, o)
			_, err := conn.Clock(t.Context())
			check(t, err)
			run(t, writer, "BEGIN; INSERT INTO d.t VALUES (1, NOW(6))")
			repeated, err := conn.Clock(t.Context())
			check(t, err)
			fresh, err := other.Clock(t.Context())
			check(t, err)
			run(t, writer, "COMMIT")
			covers(repeated, "1")
			covers(fresh, "1")
			if len(fresh.Writers) == 0 {
				t.Error("the writer is not listed")
			}

			run(t, reader, "COMMIT; LOCK TABLES d.t WRITE")
			var blocked sync.WaitGroup
			blocked.Go(func() { run(t, writer, "/* select */ INSERT INTO d.t VALUES (2, NOW(6))") })
			await(t, "the insert to wait", func() bool {
				return s.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE 'Waiting for table%'") == "1"
			})
			waiting := clockOf(t, o)
			run(t, reader, "UNLOCK TABLES")
			blocked.Wait()
			covers(waiting, "2")

			if blind := clockOf(t, newUser(t, s, "blind", "SELECT ON d.*")); blind.WritersKnown || blind.Now.IsZero() {
				t.Errorf("without PROCESS: %+v", blind)
			}
		})
	}
}

func TestClockCountsReplicationLag(t *testing.T) {
	t.Parallel()
	for flavor, delay := range map[testserver.Flavor]string{
		testserver.MySQL84: "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 3600; START REPLICA",
		testserver.MariaDB: "STOP SLAVE; CHANGE MASTER TO MASTER_DELAY = 3600; START SLAVE",
	} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			primary, replica := testserver.Start(t, flavor), testserver.Start(t, flavor)
			replica.ReplicateFrom(t, primary)
			replica.Exec(t, delay)
			primary.Exec(t, "SET timestamp = UNIX_TIMESTAMP() - 600; CREATE DATABASE late")
			conn := dial(t, optionsFor(replica))
			await(t, "the lag to show", func() bool {
				clock, err := conn.Clock(t.Context())
				check(t, err)
				return clock.OldestWriter > time.Second
			})
		})
	}
}
