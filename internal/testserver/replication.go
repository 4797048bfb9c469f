package testserver

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// PurgeLogs starts a new binary log file and removes all the earlier ones.
func (s *Server) PurgeLogs(t testing.TB) {
	t.Helper()
	s.Exec(t, "FLUSH BINARY LOGS")
	// A file stays while a dump still reads it, or until MariaDB has checkpointed it.
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		logs := s.Rows(t, "SHOW BINARY LOGS")
		if len(logs) == 1 {
			return
		}
		s.Exec(t, fmt.Sprintf("PURGE BINARY LOGS TO '%s'", logs[len(logs)-1][0]))
	}
	t.Fatalf("%s keeps its old logs: is a reader still on them?", s.Flavor)
}

// ResetLog removes every binary log and the GTID history, so that names and numbers start again.
func (s *Server) ResetLog(t testing.TB) {
	t.Helper()
	if s.Flavor == MySQL84 || s.Flavor == MySQL96 {
		s.Exec(t, "RESET BINARY LOGS AND GTIDS")
		return
	}
	s.Exec(t, "RESET MASTER")
}

// ReplicateFrom makes the server a replica of primary: by GTID where it has them, else from the
// start of the primary's log.
func (s *Server) ReplicateFrom(t testing.TB, primary *Server) {
	t.Helper()
	options := fmt.Sprintf("SOURCE_HOST='%s', SOURCE_PORT=%d, SOURCE_USER='%s', SOURCE_PASSWORD='%s', SOURCE_CONNECT_RETRY=1",
		primary.Host, primary.Port, primary.User, primary.Password)
	switch {
	case s.Flavor == MariaDB:
		options += ", SOURCE_USE_GTID=current_pos"
	case s.Value(t, "SELECT @@gtid_mode") == "ON":
		options += ", SOURCE_AUTO_POSITION=1"
	}
	if s.Flavor.saysMaster() {
		s.Exec(t, "STOP SLAVE; CHANGE MASTER TO "+strings.ReplaceAll(options, "SOURCE_", "MASTER_")+"; START SLAVE")
		return
	}
	s.Exec(t, "STOP REPLICA; CHANGE REPLICATION SOURCE TO "+options+", GET_SOURCE_PUBLIC_KEY=1; START REPLICA")
}

// AwaitReplication returns once the server has applied everything that primary has logged.
func (s *Server) AwaitReplication(t testing.TB, primary *Server) {
	t.Helper()
	wait, status := "SOURCE_POS_WAIT", "SHOW REPLICA STATUS"
	if s.Flavor.saysMaster() {
		wait, status = "MASTER_POS_WAIT", "SHOW SLAVE STATUS"
	}
	logs := primary.Rows(t, "SHOW BINARY LOGS")
	file, size := logs[len(logs)-1][0], logs[len(logs)-1][1]
	// The wait gives NULL while the applier is starting, and -1 on a timeout.
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if events := s.Value(t, fmt.Sprintf("SELECT %s('%s', %s, 1)", wait, file, size)); events != "" && events != "-1" {
			return
		}
	}
	t.Fatalf("%s has not reached %s:%s: %q", s.Flavor, file, size, s.Rows(t, status))
}
