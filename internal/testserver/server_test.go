package testserver_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func TestEveryFlavorReplicatesPurgesAndRestarts(t *testing.T) {
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			primary, replica := testserver.Shared(t, flavor), testserver.Start(t, flavor)
			expect := func(query, want string) {
				t.Helper()
				if got := replica.Value(t, query); got != want {
					t.Errorf("%s = %q, want %q", query, got, want)
				}
			}
			db := primary.NewDatabase(t)
			primary.Exec(t, "USE "+db+"; CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (7)")
			replica.ReplicateFrom(t, primary)
			replica.AwaitReplication(t, primary)
			expect("SELECT CONVERT_TZ('2024-07-01 12:00:00', 'UTC', 'Europe/Berlin')", "2024-07-01 14:00:00")

			if _, err := replica.DB.ExecContext(t.Context(), "SELECT 1 FROM mysql.absent"); !strings.Contains(fmt.Sprint(err), "doesn't exist") {
				t.Errorf("the server lacks the texts of its errors: %v", err)
			}

			replica.PurgeLogs(t)
			expect("SHOW BINARY LOGS", "binlog.000002")
			replica.ResetLog(t)
			expect("SHOW BINARY LOGS", "binlog.000001")

			replica.Restart(t, "--skip-log-bin", "--skip-slave-start")
			expect("SELECT @@log_bin", "0")
			expect("SELECT id FROM "+db+".t", "7")
		})
	}
}

func TestProxy(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t, testserver.MariaDB)
	proxy := testserver.NewProxy(t, server)
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s:%d)/", server.User, server.Password, server.Host, proxy.Port))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	proxy.Cut()
	if conn.PingContext(t.Context()) == nil {
		t.Error("a connection outlived Cut")
	}

	proxy.Silence(true)
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if db.PingContext(brief) == nil {
		t.Error("a silent proxy answered")
	}

	proxy.Silence(false)
	proxy.Shape(10*time.Millisecond, 10<<20)
	var text string
	if err := db.QueryRowContext(t.Context(), "SELECT REPEAT('x', 500000)").Scan(&text); err != nil || len(text) != 500000 {
		t.Errorf("a shaped proxy delivered %d bytes: %v", len(text), err)
	}
}
