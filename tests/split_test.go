package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// divisible is just over the size from which a table is divided.
const divisible = 10_400

// newSplittable has a table t of so many rows under LOG_BASED, and has not been synced.
func newSplittable(t *testing.T, flavor testserver.Flavor, rows int) *harness.Pipeline {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, flavor))
	p.Destination.SkipValidation = rows > 1000
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, n FROM %s; ANALYZE TABLE t", harness.Numbers(rows))
	p.SetMethod(logBased)
	return p
}

func assertEven(t *testing.T, table string, counts []int, total int) {
	t.Helper()
	sum := 0
	for _, count := range counts {
		sum += count
	}
	if even := total / len(counts); sum != total || slices.Max(counts) > even*115/100 {
		t.Errorf("the parts sent %v rows of %s, want %d in even shares", counts, table, total)
	}
}

func TestSplitDividesEveryKindOfKeyEvenly(t *testing.T) {
	p := newSplittable(t, testserver.MySQL84, divisible)
	p.Exec(`CREATE TABLE holes (id BIGINT UNSIGNED PRIMARY KEY); INSERT INTO holes SELECT IF(id > 9, id, 18446744073709551615 - id) FROM t;
		CREATE TABLE top (id BIGINT UNSIGNED PRIMARY KEY); INSERT INTO top SELECT 18446744073709551615 - (id - 1) FROM t;
		CREATE TABLE bottom (id BIGINT, PRIMARY KEY (id DESC)); INSERT INTO bottom SELECT -9223372036854775807 + (id - 2) FROM t; ANALYZE TABLE top, bottom;
		CREATE TABLE pairs (kind ENUM('z', 'a'), word VARCHAR(9), PRIMARY KEY (kind, word));
		INSERT INTO pairs SELECT 1 + (id > 999), CONCAT(ELT(1 + id MOD 3, 'é', 'E', ''''), id) FROM t;
		CREATE TABLE keyless (v INT); INSERT INTO keyless VALUES (1), (1);
		CREATE TABLE prefixed (word TEXT, PRIMARY KEY (word(5))); INSERT INTO prefixed VALUES ('a')`)
	small := []string{"s0", "s1", "s2"}
	for i, name := range small {
		p.Exec("CREATE TABLE %s (id INT PRIMARY KEY) SELECT id FROM t WHERE id <= %d", name, i)
	}
	p.Config["add_log_metadata"] = true
	s := splitState(t, p, 3)
	s.made.AssertLogged("no key that it can be paged by")

	counts, sequenceKeys := map[string][]int{}, map[string]bool{}
	for number := 1; number <= 3; number++ {
		run, announced := s.run(number), 0
		for _, table := range []string{"t", "holes", "top", "bottom", "pairs"} {
			counts[table] = append(counts[table], run.Counts(table).Records)
			for _, record := range run.Records(table) {
				sequenceKeys[record.Field("_sdc_sequence_key")] = true
			}
		}
		for _, table := range append(small, "keyless", "prefixed") {
			announced += run.Counts(table).Schemas
		}
		if announced != 1 {
			t.Errorf("part %d took %d small tables, want 1", number, announced)
		}
	}
	for table, sent := range counts {
		assertEven(t, table, sent, divisible)
	}
	if len(sequenceKeys) != 1 {
		t.Errorf("the parts sent %d sequence keys, want 1", len(sequenceKeys))
	}

	s.merge()
	p.Exec("INSERT INTO t VALUES (0, 0)")
	last := p.Run()
	for _, table := range []string{"t", "holes", "top", "bottom", "pairs", "s0", "s1", "s2", "keyless", "prefixed"} {
		p.AssertEqualsSource(table)
		if got := last.Counts(table); got.Records > 2 || got.Activations != 1 || p.Bookmark(table).Text("state_version") != "1" {
			t.Errorf("%s: the run after the merge sent %+v, and left %v", table, got, p.Bookmark(table))
		}
	}
	if key := last.Records("t")[0].Field("_sdc_sequence_key"); sequenceKeys[key] {
		t.Errorf("a change has the parts' sequence key %s", key)
	}
}

func TestMergeKeepsTheRangesOfUnfinishedAndMissingParts(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, divisible)
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 500, 0
	s := splitState(t, p, 4)
	s.run(1)
	s.run(1).AssertLogged("nothing left to copy")
	s.as(2, func() {
		killed := p.Start()
		killed.UntilState()
		killed.CloseStdout()
		killed.Kill()
	})
	for number, want := range map[int]string{1: "part 1 of 4, all ranges read", 2: "part 2 of 4, 1 range left"} {
		if shown := harness.Tap(t, nil, "state", "show", "--state", harness.WriteFile(t, "s.json", s.states[number-1])); !strings.Contains(string(shown.Stdout), want) {
			t.Errorf("state show lacks %q:\n%s", want, shown.Stdout)
		}
	}
	s.merge(2, 1, 4).AssertLogged("no file is given for the parts [3] of 4", "is unfinished")
	merged, half := p.State, p.Destination.Clone()
	left := divisible - len(half.Rows(p.Stream("t")))
	p.Run().AssertSent("t", left, 0)
	p.AssertEqualsSource("t")

	// What is left can be split again, too.
	p.State, p.Destination = merged, half
	s = splitState(t, p, 3)
	if counts := s.runAll("t"); slices.Min(counts) == 0 || counts[0]+counts[1]+counts[2] != left {
		t.Errorf("the second split's parts sent %v, want %d in all", counts, left)
	}
	s.merge()
	p.Run().AssertSent("t", 0, 0)
	p.AssertEqualsSource("t")
}

func TestSplitUnderEachMethodGoesOnAfterTheMerge(t *testing.T) {
	p := newSplittable(t, testserver.MySQL84, 10)
	p.Exec("CREATE TABLE keyed LIKE t; CREATE TABLE whole LIKE t; CREATE TABLE synced LIKE t; INSERT INTO keyed TABLE t; INSERT INTO whole TABLE t")
	p.SetOption("keyed", "replication_method", incremental)
	p.SetOption("keyed", "replication_key", "id")
	p.SetOption("whole", "replication_method", fullTable)
	p.Run()
	// The log alone shows that t is due.
	p.Exec("TRUNCATE t; INSERT INTO t VALUES (70, 1); INSERT INTO synced VALUES (1, 1); DELETE FROM whole WHERE id = 1")
	p.EditState("keyed", harness.Bookmark{"resync": true})
	before := p.Bookmark("synced")
	s := splitState(t, p, 2)
	if counts := s.runAll("t"); counts[0]+counts[1] != 1 {
		t.Errorf("the parts sent %v rows of the emptied table", counts)
	}
	s.merge()
	if !reflect.DeepEqual(before, p.Bookmark("synced")) {
		t.Errorf("a bookmark outside the split changed from %v to %v", before, p.Bookmark("synced"))
	}
	p.Exec("INSERT INTO keyed VALUES (11, 0); UPDATE whole SET v = 0 WHERE id = 2")
	last := p.Run()
	last.AssertSent("t", 0, 0)
	last.AssertSent("keyed", 2, 0)
	last.AssertSent("whole", 1, 0)
	p.AssertEqualsSource("t", "keyed", "whole", "synced")
}

func TestDeletesThatASplitOwesSpareRowsThatCameBack(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, 10)
	p.Destination.IgnoreActivateVersion = true
	p.SetOption("t", "where", "v < 100")
	p.Run()
	p.Exec(`DELETE FROM t WHERE id IN (1, 2, 3); INSERT INTO t VALUES (2, 22); UPDATE t SET id = 40 WHERE id = 4; UPDATE t SET v = 100 WHERE id = 5;
		ALTER TABLE t ADD w INT DEFAULT 7 FIRST; DELETE FROM t WHERE id = 6`)
	s := splitState(t, p, 2)
	p.Exec("INSERT INTO t VALUES (0, 3, 33)")
	s.runAll("t")
	s.merge()
	// A second split before they have been sent must not forget them.
	p.EditState("t", harness.Bookmark{"resync": true})
	s = splitState(t, p, 2)
	s.runAll("t")
	s.merge()

	if sent := p.Run().Counts("t"); sent.Deletes != 4 {
		t.Errorf("sent %+v, want the deletes of 1, 4, 5 and 6", sent)
	}
	source := p.Source("t")
	source.Where = "v < 100"
	p.AssertEquals(source)
	p.AssertNoWarnings("t")
	p.Run().AssertSent("t", 0, 0)
}

var _ = followsWarning(TestOwedDeletesThatWerePurgedLeaveAWarning, "rows that were deleted before the split")

func TestOwedDeletesThatWerePurgedLeaveAWarning(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB))
	pg := testserver.SharedPostgres(t)
	target := harness.TargetPG(t, pg)
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	p.SetMethod(logBased)
	p.Config["activate_version"], p.Config["target"] = false, "target-pg"
	p.RunInto(target)
	p.Exec("DELETE FROM t WHERE id = 1; FLUSH LOGS")
	p.EditState("t", harness.Bookmark{"resync": true})
	s := splitState(t, p, 1)
	s.as(1, func() { p.RunInto(target) })
	s.merge()
	// The split's own file stays.
	purge := fmt.Sprintf("PURGE BINARY LOGS TO '%s'", p.Bookmark("t").Text("log_file"))
	for ; p.Server.Rows(t, "SHOW BINARY LOGS")[0][0] != p.Bookmark("t").Text("log_file"); time.Sleep(20 * time.Millisecond) {
		p.Server.Exec(t, purge)
	}
	p.RunInto(target)
	p.AssertWarning("t", "deleted before the split", "verify --repair")

	repairInto(p, pg, target)
	p.AssertLoaded(pg, "t")
}

func TestPartLeavesAnAlteredTableToTheRunAfterTheMerge(t *testing.T) {
	p := newSplittable(t, testserver.MySQL84, divisible)
	p.Exec("CREATE TABLE dropped (id INT PRIMARY KEY)")
	s := splitState(t, p, 2)
	early := s.run(1).Counts("t").Records
	p.Exec("ALTER TABLE t ADD w INT; DROP TABLE dropped")
	late := s.run(2)
	late.AssertLogged("altered or dropped after the split")
	late.AssertSent("t", 0, 0)
	s.merge()
	p.Run().AssertSent("t", divisible-early, 0)
	p.AssertEqualsSource("t")
}

func TestSplitKeepsAMaskedKeyOutOfEveryState(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, divisible)
	p.Exec("CREATE TABLE people (mail VARCHAR(30) PRIMARY KEY) SELECT CONCAT('hush', id) AS mail FROM t; DROP TABLE t")
	p.SetOption("people", "columns", map[string]any{"mail": map[string]any{"mask": "hash"}})
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 2000, 0
	for secret, want := range map[string]int{"a long enough secret": divisible / 3, "": divisible} {
		if p.State, p.Config["mask_secret"] = nil, secret; secret == "" {
			p.Config["mask_secret"] = nil
		}
		s := splitState(t, p, 3)
		written, _ := json.Marshal(s.states)
		first := s.run(1)
		merged := s.merge()
		last := p.Run()
		if bytes.Contains(slices.Concat(written, first.Stdout, merged.Stdout, last.Stdout, []byte(s.made.Stderr+first.Stderr)), []byte("hush")) {
			t.Errorf("a masked key got out, with the secret %q", secret)
		}
		sent := first.Counts("people").Records
		if sent < want*9/10 || sent > want*11/10 || sent+last.Counts("people").Records != divisible || len(p.Destination.Rows(p.Stream("people"))) != divisible {
			t.Errorf("with the secret %q, part 1 sent %d rows and the next run %+v", secret, sent, last.Counts("people"))
		}
	}
}

func TestPartsSendBatchesAndKeepToTheRowFilter(t *testing.T) {
	p := newSplittable(t, testserver.MySQL84, divisible+500)
	p.SetOption("t", "where", "id > 500")
	p.Config["batch_config"] = map[string]any{"storage": map[string]any{"root": t.TempDir()}}
	s := splitState(t, p, 2)
	var counts []int
	for number := 1; number <= 2; number++ {
		run := s.run(number)
		if counts = append(counts, run.Counts("t").Records); len(run.Records("t")) > 0 {
			t.Errorf("part %d sent records", number)
		}
	}
	assertEven(t, "t", counts, divisible)
	p.Exec("DELETE FROM t WHERE id = 600")
	s.merge()
	p.Run().AssertSent("t", 0, 1)
	source := p.Source("t")
	source.Where = "id > 500"
	p.AssertEquals(source)
}

func TestSplitFillsTheCascadeIndexForItsParts(t *testing.T) {
	p := newForum(t, testserver.MariaDB, true)
	p.Config["on_cascade"] = "fail"
	// The limit holds the scan up, so that parents change while it runs.
	p.Config["max_rows_per_second"] = 100
	conn, ended := p.Server.Session(t), make(chan error)
	go func() {
		_, err := conn.ExecContext(t.Context(), fmt.Sprintf(`BEGIN NOT ATOMIC FOR i IN 1..6 DO DO SLEEP(0.2);
			IF i %% 2 = 0 THEN DELETE FROM %[1]s.users WHERE id = i; ELSE UPDATE %[1]s.users SET id = id + 100 WHERE id = i; END IF; END FOR; END`, p.Database))
		ended <- err
	}()
	s := splitState(t, p, 2)
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	p.Config["max_rows_per_second"] = nil
	s.runAll("posts")
	p.Exec("DELETE FROM users WHERE id IN (7, 101); UPDATE users SET id = 80 WHERE id = 8")
	s.merge()
	p.Run()
	p.AssertEqualsSource("posts", "comments")
	p.Exec("DELETE FROM users WHERE id IN (80, 9, 103)")
	syncExactly(t, p, "posts", "comments")
}

func TestMisuseOfASplitIsRefusedWithItsRemedy(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, 10)
	other, s := splitState(t, p, 2), splitState(t, p, 2)
	mergeStates(t, s.states[0], other.states[1]).AssertFailed(2, "different splits")
	mergeStates(t, s.states[0], s.states[0]).AssertFailed(2, "both part 1 of 2")
	mergeStates(t).AssertFailed(2, "needs the parts")

	result, _ := trySplit(t, p, 0)
	result.AssertFailed(2, "--parts")
	used := filepath.Dir(harness.WriteFile(t, "7.json", "{}"))
	p.Command("state", "split", "--parts", "2", "--out", used).AssertFailed(2, "already holds 7.json")

	p.State = s.states[0]
	result, _ = trySplit(t, p, 2)
	result.AssertFailed(2, "part 1 of 2", "state merge")
	p.Command("state", "resync").AssertFailed(2, "part 1 of 2", "state merge")
	p.TryRun("--follow").AssertFailed(2, "leave out --follow")
	if checked := p.Command("check"); checked.ExitCode != 0 || !strings.Contains(string(checked.Stdout), "copy this part's ranges") {
		t.Errorf("check says:\n%s%s", checked.Stdout, checked.Stderr)
	}
	p.Config["select"] = []string{p.Stream("t"), "!" + p.Stream("t") + ".v"}
	p.TryRun().AssertFailed(2, "other rows or columns than those of the split")
	p.Config["select"] = nil
	p.EditState("t", harness.Bookmark{"log_pos": 4})
	p.TryRun().AssertFailed(2, "was edited in part 1 of 2")

	elsewhere := harness.Attach(t, testserver.Shared(t, testserver.MySQL84), p.Database)
	elsewhere.Server.Exec(t, fmt.Sprintf("CREATE DATABASE IF NOT EXISTS %s; CREATE TABLE %[1]s.t (id INT PRIMARY KEY, v INT)", p.Database))
	t.Cleanup(func() { elsewhere.Server.Exec(t, "DROP DATABASE "+p.Database) })
	elsewhere.State = s.states[0]
	elsewhere.TryRun().AssertFailed(1, "the split was made on server")

	// The target of this run does not end until its file is there.
	release := filepath.Join(t.TempDir(), "release")
	runner := p.Runner("sh", "-c", `echo began >&2; until [ -e "$0" ]; do sleep 0.02; done; grep '^{"type":"STATE"'`, release)
	runner.Save(s.states[0])
	running := runner.Start()
	running.AwaitLog("began")
	harness.Tap(t, nil, "state", "merge", runner.StatePath).AssertFailed(2, "still being run")
	if err := os.WriteFile(release, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	running.Wait().AssertSucceeded()
	harness.Tap(t, nil, "state", "merge", runner.StatePath).AssertSucceeded()

	s.runAll("t")
	s.merge()
	mergeStates(t, p.State).AssertFailed(2, "has been merged already")
	p.Run()
	p.AssertEqualsSource("t")
	result, _ = trySplit(t, p, 2)
	result.AssertFailed(2, "no copy is due", "state resync")
}

func TestPartsGiveAMergedStreamOneSchema(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, 3)
	p.Exec("CREATE TABLE u (id BIGINT PRIMARY KEY, w TEXT); INSERT INTO u VALUES (1, 'a'), (2, 'b')")
	p.Config["streams"] = map[string]any{"*": map[string]any{"merge_into": "all"}}
	s := splitState(t, p, 2)
	first, second := s.run(1).Messages[0], s.run(2).Messages[0]
	if first.Type != "SCHEMA" || !bytes.Equal(first.Schema, second.Schema) {
		t.Errorf("the parts began with\n%s\n%s", first.Schema, second.Schema)
	}
	p.Exec("DELETE FROM u WHERE id = 1")
	s.merge()
	if last, rows := p.Run(), p.Destination.Rows("all"); len(rows) != 4 || bytes.Contains(last.Stdout, []byte("ACTIVATE")) {
		t.Errorf("the stream has %s, after:\n%s", rows, last.Stdout)
	}
	p.AssertNoWarnings("u")
}
