package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// damageLastEvent overwrites a byte of the last event of a kind in the server's current file.
func damageLastEvent(t *testing.T, server *testserver.Server, kind string, at int64, with byte) {
	t.Helper()
	name := currentLogFile(t, server)
	events := server.Rows(t, "SHOW BINLOG EVENTS IN '"+name+"'")
	slices.Reverse(events)
	start, err := strconv.ParseInt(events[slices.IndexFunc(events, func(event []string) bool { return strings.HasPrefix(event[2], kind) })][1], 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(filepath.Join(server.Dir, name), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteAt([]byte{with}, start+at); err != nil {
		t.Fatal(err)
	}
}

// Where the fields of an event lie.
const (
	eventKindAt    = 4
	eventSizeAt    = 9
	tableIDAt      = 19
	columnCountAt  = 27
	itemLengthAt   = 34
	databaseNameAt = 28
)

func TestDamageInTheLogHasARemedyThatWorks(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MariaDB, "--binlog-checksum=NONE")
	recovers := func(t *testing.T, p *harness.Pipeline) {
		t.Helper()
		p.EditState("orders", harness.Bookmark{"resync": true})
		assertCopies(t, p)
		p.Exec("DELETE FROM orders WHERE id = 1")
		assertGoesOn(t, p, 0, 1)
	}
	for _, c := range []struct {
		name, checksum, event string
		at                    int64
		with                  byte
	}{
		{"an unknown event", "NONE", "Write_rows", eventKindAt, 120},
		{"rows without a map", "NONE", "Write_rows", tableIDAt + 3, 9},
		{"other columns than the map's", "NONE", "Write_rows", columnCountAt, 3},
		{"a row that does not match its map", "NONE", "Write_rows", itemLengthAt, 150},
		{"a size that the server refuses", "NONE", "Write_rows", eventSizeAt + 3, 0x7f},
		{"a checksum", "CRC32", "Table_map", databaseNameAt, '?'},
	} {
		t.Run(c.name, func(t *testing.T) {
			server.Exec(t, "SET GLOBAL binlog_checksum = "+c.checksum+"; FLUSH BINARY LOGS")
			p := syncedOrders(t, server, logBased)
			p.Exec("INSERT INTO orders (id, item) VALUES (101, 'damaged')")
			damageLastEvent(t, server, c.event, c.at, c.with)
			p.TryRun().AssertFailed(1, "tap-mysql state resync")
			recovers(t, p)
		})
	}

	t.Run("the first transaction of the current file", func(t *testing.T) {
		server.Exec(t, "FLUSH BINARY LOGS")
		p := syncedOrders(t, server, logBased)
		p.Exec("FLUSH BINARY LOGS; INSERT INTO orders (id, item) VALUES (101, 'damaged')")
		damageLastEvent(t, server, "Table_map", databaseNameAt, '?')
		p.TryRun().AssertFailed(1, "FLUSH BINARY LOGS", "tap-mysql state resync")
		p.Exec("FLUSH BINARY LOGS")
		recovers(t, p)
	})

	t.Run("the head of the bookmark's file", func(t *testing.T) {
		p := syncedOrders(t, server, logBased)
		damageLastEvent(t, server, "Gtid_list", tableIDAt, 9)
		p.Exec("FLUSH BINARY LOGS")
		p.Config["on_log_gap"] = "fail"
		p.TryRun().AssertFailed(1, "cannot be read", "tap-mysql state resync")
		recovers(t, p)
	})
}
