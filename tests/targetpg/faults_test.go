package targetpg

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func assertLastState(t *testing.T, result harness.Result, want int) {
	t.Helper()
	if got := lastState(t, result.Stdout); got != want {
		t.Errorf("the last state is %d, want %d", got, want)
	}
}

// hold runs statements in a transaction that stays open until release is called.
func (w *warehouse) hold(statements string) (release func()) {
	w.t.Helper()
	conn, err := pgconn.Connect(w.t.Context(), w.pg.URL())
	must(w.t, err)
	release = func() { _ = conn.Close(context.Background()) }
	w.t.Cleanup(release)
	must(w.t, conn.Exec(w.t.Context(), "BEGIN; "+statements).Close())
	return release
}

const loaderSessions = " FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'target-pg'"

func TestBadMessagesAreNamedByLine(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	for line, phrase := range map[string]string{
		"Traceback (most recent call last):":  "not one whole JSON object",
		`[1]`:                                 "not one whole JSON object",
		`{"type":"STATE","value":{"n":9}} {}`: "not one whole JSON object",
		`{"type":"RECORD","stream":"shop-t","record":{"id":2{"type":"STATE","value":{"n":9}}`:        "not one whole JSON object",
		`{"type":"RECORD","stream":"shop-t","record":{"id":2}}{"type":"RECORD","record":{"id":3}}`:   "not one whole JSON object",
		`{"type":"RECORD","stream":"shop-t","record":{"id":02}}`:                                     "not one whole JSON object",
		`{"type":"RECORD","stream":"shop-t","record":{"id":2,"v":` + strings.Repeat("[", 1e6) + `}}`: "not one whole JSON object",
		"{\"type\":\"RECORD\",\"stream\":\"shop-t\",\"record\":{\"id\":2,\"v\":\"\xe9\"}}":           "not UTF-8",
		`{"value":{}}`:                  "has no type",
		`{"type":"METRIC"}`:             `type "METRIC" is unknown`,
		`{"type":"STATE"}`:              "has no value",
		`{"type":"RECORD","record":{}}`: "names no stream",
		`{"type":"RECORD","stream":"shop-t","record":null}`:                                                  "has no record",
		`{"type":"RECORD","stream":"shop-t","record":{"id":null}}`:                                           "no value for the key property id",
		`{"type":"RECORD","stream":"shop-t","record":{"id":2},"version":1.5}`:                                "version is not a whole number",
		`{"type":"RECORD","stream":"shop-t","record":{"id":2},"time_extracted":"now"}`:                       "_sdc_extracted_at",
		`{"type":"RECORD","stream":"shop-t","record":{"id":2,"_sdc_deleted_at":"yes"}}`:                      "_sdc_deleted_at",
		`{"type":"RECORD","stream":"shop-t","record":{"id":2,"v":[1e999999]}}`:                               "PostgreSQL refused",
		`{"type":"RECORD","stream":"shop-t","record":{"id":1e999999}}`:                                       "the field id",
		`{"type":"RECORD","stream":"other","record":{}}`:                                                     "before the stream's SCHEMA",
		`{"type":"ACTIVATE_VERSION","stream":"shop-t"}`:                                                      "has no version",
		`{"type":"ACTIVATE_VERSION","stream":"shop-t","version":"2"}`:                                        "version has the wrong type",
		`{"type":"ACTIVATE_MEMBER","stream":"shop-t","version":2}`:                                           "names a member",
		`{"type":"COLUMNS","stream":"shop-t"}`:                                                               "needs a version",
		`{"type":"SCHEMA","stream":"shop-t","schema":{"properties":{}},"key_properties":["id"]}`:             `key property "id"`,
		`{"type":"SCHEMA","stream":"shop-t","schema":{"properties":{"a":{},"a":{}}},"key_properties":["a"]}`: `"a" twice`,
	} {
		result := w.try(schema("v", document), record(`"id":1`), state(1), line+"\n", record(`"id":5`), state(2))
		if result.AssertFailed(1, "line 4", phrase); lastState(t, result.Stdout) > 1 {
			t.Errorf("a state beyond %.80s was printed", line)
		}
	}
	w.assert("SELECT id, pg_typeof(_sdc_table_version) FROM loaded.t", "1|bigint")
}

func TestTornLastLine(t *testing.T) {
	t.Parallel()
	w, last := newWarehouse(t), record(`"id":2,"v":"é"`)
	for _, torn := range []string{last[:1], last[:20], last[:len(last)-5], last[:len(last)-2], state(2)[:len(state(2))-2]} {
		result := w.try(schema("v", text), record(`"id":1`), state(1), torn)
		result.AssertFailed(1, "line 4", "the input ends inside this line")
		assertLastState(t, result, 1)
		w.assertLive("id", "1")
	}
}

func TestRowThatTheServerRefusesIsFound(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"id", ""} {
		w, declare := newWarehouse(t), schemaOf(stream, key, "id", integer, "v", text)
		w.load(declare)
		w.exec("ALTER TABLE loaded.t ADD CONSTRAINT picky CHECK (id <> 777)")
		messages := declare + records(1, 2000, 0, `"v":"secret"`) + state(1)
		result := w.try(messages)
		if result.AssertFailed(1, "line 778, stream shop-t", "picky"); strings.Contains(result.Stderr, "secret") {
			t.Errorf("the error quotes the row: %s", result.LastLine())
		}
		assertLastState(t, result, 0)
		w.exec("ALTER TABLE loaded.t DROP CONSTRAINT picky; TRUNCATE loaded.t")
		assertLastState(t, w.load(messages), 1)
	}
}

func TestStateWaitsForTheCommitOfEveryStream(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	l := w.start()
	l.Send(schema(), schemaOf("shop-other", "id", "id", integer))
	awaitState(l, 1)
	release := w.hold("LOCK TABLE loaded.t")
	l.Send(record(`"id":1`), state(2), recordOf("shop-other", 0, `"id":1`), state(3))
	l.Await("the other stream's row", func() bool { return w.pg.Value(t, "SELECT count(*) FROM loaded.other") == "1" })
	if states := l.States(); len(states) != 1 {
		t.Errorf("printed %v while a row before them was not committed", states)
	}
	release()
	awaitState(l, 4)
	w.assertLive("id", "1")
}

func TestKillAtAnyMomentLeavesNoStateAhead(t *testing.T) {
	t.Parallel()
	const total, step = 60_000, 100
	w, random := newWarehouse(t), rand.New(rand.NewPCG(1, 0))
	declare, done := schema("v", text), 0
	w.load(declare)
	for kills := 0; done < total; kills++ {
		l := w.start()
		l.Send(declare)
		for sent, until := done, done+random.IntN(total/3); sent < min(until, total); sent += step {
			l.Send(records(sent+1, sent+step, 1, `"v":"`+strings.Repeat("x", 400)+`"`), state(sent+step))
		}
		if time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond); kills > 8 {
			must(t, l.Input.Close())
		} else {
			l.Target.Kill()
		}
		done = max(done, lastState(t, l.Wait().Stdout))
		w.assert(fmt.Sprint("SELECT count(*) FROM loaded.t WHERE id <= ", done), strconv.Itoa(done))
	}
}

func TestLostConnection(t *testing.T) {
	t.Parallel()
	for _, busy := range []bool{false, true} {
		w := newWarehouse(t)
		proxy := testserver.NewProxy(t, &testserver.Server{Port: w.pg.Port})
		w.Config["port"] = proxy.Port
		l := w.start()
		l.Send(schema(), record(`"id":1`))
		awaitState(l, 1)
		release := w.hold("LOCK TABLE loaded.t")
		if !busy {
			proxy.Cut()
		}
		l.Send(record(`"id":2`), state(2))
		if busy {
			l.Await("the wait for the lock", func() bool {
				return w.pg.Value(t, "SELECT count(*)"+loaderSessions+" AND wait_event_type = 'Lock'") == "1"
			})
			proxy.Cut()
		}
		result := l.Wait()
		result.AssertFailed(1, "line 4, stream shop-t", "connection to PostgreSQL was lost", "last saved state")
		assertLastState(t, result, 1)
		release()
		w.load(schema(), record(`"id":2`))
		w.assertLive("id", "1", "2")
	}
}

// The table's file is swapped for /dev/full, on which every write finds no space.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("it needs /dev/full")
	}
	w := newWarehouse(t)
	w.load(schema("v", text))
	file := filepath.Join(w.pg.Dir, w.pg.Value(t, "SELECT pg_relation_filepath('loaded.t')"))
	must(t, os.Rename(file, file+".kept"))
	must(t, os.Symlink("/dev/full", file))
	messages := schema("v", text) + state(1) + records(1, 1000, 0, `"v":"x"`) + state(2)
	result := w.try(messages)
	must(t, os.Rename(file+".kept", file))
	result.AssertFailed(1, "lines 3 to ", "No space left on device", "free some space")
	assertLastState(t, result, 1)
	assertLastState(t, w.load(messages), 2)
	w.assert("SELECT count(*) FROM loaded.t", "1000")

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer full.Close()
	var log strings.Builder
	cmd := w.Cmd()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(messages), full, &log
	if cmd.Run() == nil || !strings.Contains(log.String(), "ERROR cannot print the state") {
		t.Errorf("a state that could not be saved passed:\n%s", &log)
	}
}

func TestViewThatBlocksAnAlter(t *testing.T) {
	t.Parallel()
	for line, change := range map[string]string{
		"line 3": schema("v", number) + record(`"id":2,"v":2147483648`),
		"line 4": state(1) + record(`"id":2,"v":2147483648`),
	} {
		w := newWarehouse(t)
		w.load(schema("v", int32s), record(`"id":1,"v":1`))
		w.exec("CREATE VIEW report AS SELECT v FROM loaded.t")
		messages := schema("v", int32s) + state(1) + change + state(2)
		result := w.try(messages)
		result.AssertFailed(1, line, "view report", `column "v"`, "drop that")
		assertLastState(t, result, 1)
		w.exec("DROP VIEW report")
		w.load(messages)
		w.assertLive("v", "1", "2147483648")
	}
}

func TestSessionThatBlocksAnAlter(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(schema())
	w.Config["lock_timeout_seconds"] = 0.2
	release := w.hold("SELECT FROM loaded.t")
	w.try(schema("v", text), state(1)).AssertFailed(1, "line 1", "lock timeout", "lock_timeout_seconds")
	release()
	delete(w.Config, "lock_timeout_seconds")
	w.load(schema("v", text))
}

func TestSecondLoaderOnOneTable(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	first := w.start()
	first.Send(schema(), record(`"id":1`))
	awaitState(first, 1)

	w.Config["lock_timeout_seconds"] = 0.2
	result := w.try(schema(), record(`"id":2`), state(1))
	result.AssertFailed(1, "line 1", "another loader is writing to loaded.t, from server process")
	assertLastState(t, result, 0)
	delete(w.Config, "lock_timeout_seconds")
	w.load(schemaOf("shop-other", "id", "id", integer))

	waiting := w.start()
	waiting.Send(schema(), record(`"id":3`))
	first.Target.Kill()
	awaitState(waiting, 1)
	w.assertLive("id", "1", "3")
}

func TestLoaderWhoseClaimWasTakenWritesNoMore(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	l := w.start()
	l.Send(schema())
	awaitState(l, 1)
	w.exec("UPDATE loaded._target_pg_claims SET loader = 0")
	l.Send(record(`"id":1`), state(2))
	l.Wait().AssertFailed(1, "line 3", "another loader has taken the table over")
	w.assertLive("id")
}

func TestTableThatIsChangedDuringTheLoad(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	l := w.start()
	l.Send(schema("v", integer), record(`"id":1,"v":1`))
	awaitState(l, 1)
	// Both types have eight bytes, so the server would take the one for the other.
	w.exec("ALTER TABLE loaded.t ALTER v TYPE double precision")
	l.Send(records(2, 1000, 0, `"v":2`))
	awaitState(l, 2)
	w.assert("SELECT sum(v) FROM loaded.t", "1999")

	w.exec("DROP TABLE loaded.t")
	l.Send(record(`"id":1`), state(3))
	l.Wait().AssertFailed(1, "line 1004", "copy the stream again")
	w.load(schema()).AssertLogged("WARNING shop-t: loaded.t had been dropped")
}

func TestCommitsAreDurableWhateverTheServersDefault(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.exec("CREATE SCHEMA loaded; CREATE TABLE loaded.t (id bigint PRIMARY KEY, mode text DEFAULT current_setting('synchronous_commit'))")
	w.exec("ALTER DATABASE " + w.pg.Database + " SET synchronous_commit = off")
	w.load(schema(), record(`"id":1`))
	w.assertLive("mode", "on")
}

func TestLoaderNeedsRightsOnlyOnItsSchema(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	role := w.pg.Database
	w.exec(fmt.Sprintf("CREATE ROLE %s LOGIN; REVOKE TEMPORARY ON DATABASE %[1]s FROM PUBLIC; CREATE SCHEMA loaded", role))
	w.Config["user"] = role
	w.try(schema()).AssertFailed(1, "line 1", "permission denied for schema loaded", "grant it")
	w.exec("GRANT USAGE, CREATE ON SCHEMA loaded TO " + role)
	w.load(schema(), record(`"id":1`), record(`"id":1`))
	w.assertLive("id", "1")
}

func TestSignal(t *testing.T) {
	t.Parallel()
	for _, tapEnds := range []bool{true, false} {
		w := newWarehouse(t)
		w.Config["flush_interval_seconds"] = 3600
		l := w.Start()
		l.Send(schema())
		awaitState(l, 1)
		l.Send(record(`"id":1`))
		l.Target.Signal(syscall.SIGTERM)
		// A tap that got the same signal sends a last STATE.
		if awaitState(l, 2); tapEnds {
			must(t, l.Input.Close())
			l.Wait().AssertSucceeded()
		} else {
			l.Wait().AssertFailed(1, "stopped by a signal")
		}
		w.assertLive("id", "1")
	}
}
