package tests

import (
	"context"
	"fmt"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// awaitValue polls until a query gives the wanted value.
func awaitValue(t *testing.T, server *testserver.Server, query, want string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); server.Value(t, query) != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s never gave %s", query, want)
		}
	}
}

// TestCommitThatIsLoggedButNotYetVisible holds a commit with semi-synchronous replication and no replica.
func TestCommitThatIsLoggedButNotYetVisible(t *testing.T) {
	t.Parallel()
	try := func(t *testing.T, server *testserver.Server, variable string) {
		p := harness.New(t, server)
		p.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		p.SetMethod(logBased)
		p.Exec("SET GLOBAL %[1]s_timeout = 600000, GLOBAL %[1]s_wait_point = AFTER_SYNC, GLOBAL %[1]s_enabled = ON", variable)
		committed := make(chan error, 1)
		go func() {
			_, err := server.DB.ExecContext(context.Background(), fmt.Sprintf("INSERT INTO %s.t VALUES (2)", p.Database))
			committed <- err
		}()
		awaitValue(t, server, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE '%semi-sync ACK%'", "1")

		p.Run().AssertSent("t", 1, 0)
		p.Run().AssertSent("t", 0, 0)
		p.Exec("SET GLOBAL %s_enabled = OFF", variable)
		if err := <-committed; err != nil {
			t.Fatal(err)
		}
		p.Run().AssertSent("t", 1, 0)
		p.AssertEqualsSource("t")
	}
	t.Run("MySQL", func(t *testing.T) {
		t.Parallel()
		server := testserver.Start(t, testserver.MySQL84)
		server.Exec(t, "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
		try(t, server, "rpl_semi_sync_source")
		server.Exec(t, "SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
		try(t, server, "rpl_semi_sync_source")
	})
	t.Run("MariaDB", func(t *testing.T) {
		t.Parallel()
		try(t, testserver.Start(t, testserver.MariaDB), "rpl_semi_sync_master")
	})
}

func TestLaggingReplicaLosesNothing(t *testing.T) {
	t.Parallel()
	primary, replica := testserver.Start(t, testserver.MySQL57), testserver.Start(t, testserver.MySQL57)
	replica.ReplicateFrom(t, primary)
	writer := harness.New(t, primary)
	createOrders(writer, 10)
	replica.AwaitReplication(t, primary)

	// The replica receives these, and does not apply them.
	replica.Exec(t, "STOP SLAVE SQL_THREAD")
	writer.Exec("INSERT INTO orders (id, item) VALUES (11, 'late'); DELETE FROM orders WHERE id = 1")
	awaitValue(t, replica, fmt.Sprintf("SELECT GTID_SUBSET('%s', RECEIVED_TRANSACTION_SET) FROM performance_schema.replication_connection_status",
		primary.Value(t, "SELECT @@gtid_executed")), "1")
	p := harness.Attach(t, replica, writer.Database)
	p.SetMethod(logBased)
	p.Run().AssertSent("orders", 10, 0)

	replica.Exec(t, "START SLAVE SQL_THREAD")
	replica.AwaitReplication(t, primary)
	p.Run().AssertSent("orders", 1, 1)
	p.AssertEquals(writer.Source("orders"))

	replica.Restart(t, "--log-slave-updates=OFF")
	p.TryRun().AssertFailed(1, "log_slave_updates")
}
