package streams_test

import (
	"bytes"
	"context"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/streams"
)

func TestMain(m *testing.M) { testserver.Main(m) }

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

// TestSyncLeavesNothingRunning matters to programs that call Sync, and to a run that reconnects for months.
func TestSyncLeavesNothingRunning(t *testing.T) {
	server := testserver.Shared(t, testserver.MariaDB)
	database, proxy := server.NewDatabase(t), testserver.NewProxy(t, server)
	server.Exec(t, "USE "+database+"; CREATE TABLE t (id INT PRIMARY KEY) SELECT seq AS id FROM seq_1_to_20")
	dialer, err := source.NewDialer(source.Options{Host: server.Host, Port: proxy.Port, User: server.User, Password: server.Password})
	if err != nil {
		t.Fatal(err)
	}
	defer dialer.Close()
	state, err := bookmarks.Parse(nil)
	if err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	states := 0
	err = streams.Sync(ctx, streams.Job{
		Dialer: dialer, State: state,
		Run: spec.Run{Follow: true, Parallelism: 3, ChunkRows: 2, MaxRecordBytes: 1 << 20},
		Streams: []spec.Stream{{
			Name: "t", Table: table.Name{Database: database, Table: "t"}, Method: spec.LogBased, InitialCopy: true,
			Choose: func(string) spec.Choice { return spec.Selected },
		}},
		Out: writerFunc(func(data []byte) {
			if !bytes.Contains(data, []byte(`"STATE"`)) {
				return
			}
			// Two cuts fall within the copy, and one after it.
			switch states++; states {
			case 2, 6, 13:
				proxy.Cut()
			case 15:
				cancel()
			}
		}),
	})
	if err != nil || states < 15 {
		t.Fatalf("after %d states: %v", states, err)
	}

	// The server notices a closed dump only at its next heartbeat.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		isRunning := func(pkg string) bool { return strings.Contains(stacks.String(), "tap-mysql/"+pkg+".") }
		sessions := server.Rows(t, "SELECT COMMAND FROM information_schema.PROCESSLIST WHERE HOST LIKE '%:%'")
		if len(sessions) == 0 && !isRunning("streams") && !isRunning("internal/binlog") && !isRunning("internal/source") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("connections: %q\n%s", sessions, &stacks)
		}
	}
}
