package tests

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// takeover is a pipeline into PostgreSQL that pipelinewise-tap-mysql runs first, and this tap afterwards.
// Both are given the same config, the peer's catalog and the state that the target printed.
type takeover struct {
	*harness.Pipeline
	t      *testing.T
	pg     *testserver.Postgres
	target *harness.Target
}

func newTakeover(t *testing.T, server *testserver.Server, pg *testserver.Postgres) *takeover {
	t.Helper()
	k := &takeover{Pipeline: harness.New(t, server), t: t, pg: pg, target: harness.PipelinewisePostgres(t, pg)}
	k.target.Config["default_target_schema"], k.target.Config["hard_delete"] = k.Database, true
	signInWithoutProcess(t, k.Pipeline)
	k.Exec("ALTER USER '%s'@'%%' IDENTIFIED WITH mysql_native_password BY 'throwaway'", k.Database)
	k.Config["filter_dbs"], k.Config["engine"] = k.Database, "mysql"
	return k
}

func (k *takeover) create(table string, rows int) {
	k.Exec(`CREATE TABLE %s (id INT AUTO_INCREMENT PRIMARY KEY, item VARCHAR(40), price DECIMAL(8,2), paid TINYINT(1), due DATE,
		updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP);
		INSERT INTO %[1]s SELECT n, CONCAT('thé ', n), n / 4, n MOD 2, '2024-02-29', '2024-01-01' + INTERVAL n MINUTE FROM %s`,
		table, harness.Numbers(rows))
}

func (k *takeover) peer(args ...string) []byte {
	k.t.Helper()
	program := filepath.Join(testserver.Tool(k.t, "pipelinewise-tap-mysql"), "tap-mysql")
	args = append(args, "--config", harness.WriteFile(k.t, "config.json", k.Settings()))
	result := harness.Execute(k.t, exec.Command(program, args...))
	result.AssertSucceeded()
	return result.Stdout
}

func (k *takeover) discover(methods map[string]string) {
	k.t.Helper()
	if err := oracle.Decode(k.peer("--discover"), &k.Catalog); err != nil {
		k.t.Fatal(err)
	}
	for table, method := range methods {
		k.Select(table, method, map[string]string{incremental: "updated_at"}[method])
	}
}

func (k *takeover) peerSync() []byte {
	k.t.Helper()
	args := []string{"--properties", harness.WriteFile(k.t, "catalog.json", k.Catalog)}
	if k.State != nil {
		args = append(args, "--state", harness.WriteFile(k.t, "state.json", k.State))
	}
	return k.peer(args...)
}

// sync runs this tap into the same tables, and compares each with its source.
func (k *takeover) sync(tables ...string) *harness.Run {
	k.t.Helper()
	run := k.Run()
	k.State = k.target.Load(run.Stdout)
	for _, table := range tables {
		from := " FROM " + k.Database + "." + table + " ORDER BY id"
		source := k.Server.Rows(k.t, "SELECT id, item, price * 100 DIV 1, paid, CAST(due AS CHAR), CAST(updated_at AS CHAR)"+from)
		loaded := k.pg.Rows(k.t, "SELECT id, item, (price * 100)::int, paid::int, due::date, updated_at::timestamp"+from)
		if !reflect.DeepEqual(source, loaded) {
			k.t.Errorf("%s has %d rows that begin %.5v, and its copy %d that begin %.5v", table, len(source), source[0], len(loaded), loaded[0])
		}
	}
	return run
}

// crashPeer runs the peer, and ends its output at the first STATE after 1,000 records, as a crash would.
func (k *takeover) crashPeer() (output []byte, state harness.State) {
	k.t.Helper()
	records := 0
	for line := range bytes.Lines(k.peerSync()) {
		output = append(output, line...)
		switch message := harness.ParseState(k.t, line); {
		case message["type"] == oracle.TypeRecord:
			records++
		case message["type"] == oracle.TypeState && records >= 1000:
			state, _ = message["value"].(map[string]any)
			return output, state
		}
	}
	k.t.Fatalf("the peer printed no STATE after its %d records", records)
	return nil, nil
}

func TestTakeOverFromPipelinewiseTapMySQL(t *testing.T) {
	t.Parallel()
	server, pg := testserver.Start(t, testserver.MySQL80), testserver.StartPostgres(t)

	for name, useGTID := range map[string]bool{"each method, by offset": false, "each method, by GTID": true} {
		t.Run(name, func(t *testing.T) {
			k := newTakeover(t, server, pg)
			k.Config["use_gtid"] = useGTID
			methods := map[string]string{"copied": fullTable, "keyed": incremental, "logged": logBased}
			for table := range methods {
				k.create(table, 100)
			}
			k.discover(methods)
			k.State = k.target.Load(k.peerSync())
			k.Exec("UPDATE logged SET item = 'by the peer' WHERE id = 1; UPDATE logged SET item = 'by the peer' WHERE id = 2")
			k.State = k.target.Load(k.peerSync())
			if hasGTID := k.Bookmark("logged")["gtid"] != nil; hasGTID != useGTID {
				t.Fatalf("the peer's bookmark is %v", k.Bookmark("logged"))
			}
			peerState := k.State.Clone()

			for table := range methods {
				k.Exec("UPDATE %s SET price = 9.99 WHERE id = 3; INSERT INTO %[1]s SELECT 101, 'new', 1, 1, '2025-01-01', NOW()", table)
			}
			k.Exec("DELETE FROM logged WHERE id = 4")
			run := k.sync("copied", "keyed", "logged")
			run.AssertSent("copied", 101, 0)
			run.AssertSent("keyed", 3, 0)
			// The peer's offset may lie inside the last transaction that it read, which then comes again.
			run.AssertNoReload("logged", 3)
			run.AssertLogged("taking over another tap's bookmark")
			for table := range methods {
				k.AssertNoWarnings(table)
			}

			// The peer never sent the INCREMENTAL stream's deletes, and left no position to find them from.
			k.State = peerState
			k.Exec("DELETE FROM keyed WHERE id = 5")
			k.Select("keyed", logBased, "")
			k.sync("keyed").AssertNoReload("keyed", 3)
			k.AssertWarning("keyed", "deletes", "verify --repair")
		})
	}

	t.Run("interrupted copies, and columns that the peer leaves out", func(t *testing.T) {
		k := newTakeover(t, server, pg)
		methods := map[string]string{"copied": fullTable, "logged": logBased, "blobs": logBased}
		for table := range methods {
			k.create(table, 1500)
		}
		k.Exec("ALTER TABLE blobs ADD scan BLOB; UPDATE blobs SET scan = 'x', updated_at = updated_at")
		k.discover(nil)
		bookmarks := map[string]any{}
		var output []byte
		for table, method := range methods {
			k.Select(table, method, "")
			messages, state := k.crashPeer()
			output, bookmarks[k.Stream(table)] = append(output, messages...), map[string]any(state.Bookmark(k.Stream(table)))
			k.Metadata(table)["selected"] = false
		}
		k.target.Load(output)
		k.State = harness.State{"bookmarks": bookmarks}

		k.Exec("DELETE FROM logged WHERE id = 1; UPDATE logged SET item = 'behind the cursor' WHERE id = 2")
		k.Discover()
		for table, method := range methods {
			k.Select(table, method, "")
		}
		run := k.sync("copied", "logged", "blobs")
		run.AssertSent("copied", 500, 0)
		run.AssertSent("logged", 501, 1)
		run.AssertSent("blobs", 1500, 0)
		run.AssertLogged("leaves out column scan")
		if run.Counts("copied").Activations != 0 {
			t.Error("a version was activated that the peer's rows do not carry")
		}
	})

	t.Run("a crash inside a transaction", func(t *testing.T) {
		k := newTakeover(t, server, pg)
		k.Config["use_gtid"] = true
		k.create("logged", 1)
		k.discover(map[string]string{"logged": logBased})
		k.State = k.target.Load(k.peerSync())
		k.Exec("INSERT INTO logged SELECT n + 1, 'streamed', 1, 1, '2025-01-01', NOW() FROM %s", harness.Numbers(3000))
		output, state := k.crashPeer()
		k.target.Load(output)
		k.State = state
		if _, end, _ := endOfLog(t, server); k.Bookmark("logged").Text("log_pos") == end {
			t.Fatal("the peer got to the end of the transaction")
		}
		k.sync("logged").AssertSent("logged", 3000, 0)
	})
}

func TestTakeOverWithJSONAsStringCopiesNothing(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE docs (id INT PRIMARY KEY, doc JSON); INSERT INTO docs VALUES (1, '1'), (2, '2'), (3, '3')")
	p.Config["json_as_string"] = true
	p.Select("docs", incremental, "id")
	p.State = harness.ParseState(t, []byte(`{"bookmarks": {"`+p.Stream("docs")+`": {"version": 1, "replication_key": "id", "replication_key_value": 3}}}`))
	run := p.Run()
	run.AssertLogged("taking over another tap's bookmark")
	run.AssertSent("docs", 1, 0)
}
