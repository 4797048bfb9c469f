package tests

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

func TestAnIndexThatCannotBeTrustedIsBuiltAgain(t *testing.T) {
	t.Parallel()
	// Each fault is given the index as it was before the last run.
	for name, c := range map[string]struct {
		says  string
		fault func(t *testing.T, p *harness.Pipeline, older []byte)
	}{
		"deleted":  {"it is missing", func(t *testing.T, p *harness.Pipeline, _ []byte) { useIndex(t, p) }},
		"restored": {"it is older than the state", writeIndex},
		"cut short": {"it is damaged", func(t *testing.T, p *harness.Pipeline, _ []byte) {
			writeIndex(t, p, readIndex(t, p)[:2*os.Getpagesize()+100])
		}},
		"overwritten": {"it is damaged", func(t *testing.T, p *harness.Pipeline, _ []byte) {
			writeIndex(t, p, bytes.Repeat([]byte("text\n"), 9000))
		}},
		"taken by another job": {"or another job, has removed", func(t *testing.T, p *harness.Pipeline, _ []byte) {
			other := harness.Attach(t, p.Server, p.Database)
			other.Config = p.Config
			other.Run()
		}},
		"left out of a run": {"read the foreign keys of", func(_ *testing.T, p *harness.Pipeline, _ []byte) {
			folder := p.Config["cascade_index"]
			p.Config["cascade_index"] = nil
			p.Run()
			p.Config["cascade_index"] = folder
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newForum(t, testserver.MariaDB, true)
			p.Config["on_cascade"] = "recopy"
			p.Run()
			older := readIndex(t, p)
			p.Exec("INSERT INTO posts VALUES (31, 1); INSERT INTO comments (id, post) VALUES (91, 31)")
			p.Run()
			c.fault(t, p, older)
			p.Exec("DELETE FROM users WHERE id = 1")
			run := p.Run()
			run.AssertLogged(c.says, "the cascade index did not cover")
			p.AssertEqualsSource("posts", "comments")
			p.Exec("DELETE FROM users WHERE id = 2")
			syncExactly(t, p, "posts", "comments")
		})
	}
}

func TestAStateFromBeforeThePruningIsNoticed(t *testing.T) {
	p := newForum(t, testserver.MariaDB, true)
	p.Exec("INSERT INTO comments (id, post) SELECT seq, 10 FROM seq_100_to_12000")
	p.Run()
	state, destination := p.State, p.Destination.Clone()
	p.Exec("DELETE FROM users WHERE id = 1")
	p.Run()
	// Until a run has started from a later state, the earlier one is as good as new.
	p.State, p.Destination = state, destination.Clone()
	syncExactly(t, p, "comments")
	syncExactly(t, p, "comments").AssertSent("comments", 0, 0)
	p.State, p.Destination = state, destination
	p.Run().AssertLogged("a run from a later state")
	p.AssertWarning("comments", "may have cascaded")
}

func TestDamageThatALookUpMeetsFailsOneRun(t *testing.T) {
	p := newForum(t, testserver.MariaDB, true)
	p.Exec("INSERT INTO comments (id, post) VALUES (123456789, 10)")
	p.Run()
	writeIndex(t, p, bytes.ReplaceAll(readIndex(t, p), []byte("123456789"), []byte("123456780")))
	p.Exec("DELETE FROM users WHERE id = 1")
	p.TryRun().AssertFailed(1, "run again, and it is built afresh")
	p.Run()
	p.AssertWarning("comments", "may have cascaded")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs ulimit")
	}
	p := newForum(t, testserver.MariaDB, true)
	p.Run()
	p.Exec("INSERT INTO comments (id, post) SELECT seq, 1 + seq % 30 FROM seq_100_to_16000")
	p.Binary = harness.WriteFile(t, "cramped", "#!/bin/sh\nulimit -f 256\nexec "+harness.Binary(t)+` "$@"`+"\n")
	if err := os.Chmod(p.Binary, 0o700); err != nil {
		t.Fatal(err)
	}
	run := p.TryRun()
	run.AssertFailed(1, "cannot be written", "nothing is lost")
	run.AssertSent("comments", 0, 0)
	p.Binary = ""
	p.Exec("DELETE FROM users WHERE id > 1")
	p.Run()
	syncExactly(t, p, "posts", "comments")
}

// The target keeps rows that no state accounts for, and a replay does not meet them again.
func TestRowsAreIndexedBeforeTheyAreSent(t *testing.T) {
	p := newForum(t, testserver.MariaDB, true)
	p.Exec("INSERT INTO comments (id, post) SELECT seq, 1 + seq % 30 FROM seq_100_to_20000")
	p.Config["select"], p.Config["state_interval_seconds"] = []string{p.Stream("comments")}, 0
	process := p.Start()
	process.Until(func(m oracle.Message) bool {
		return m.Type == oracle.TypeState && p.Bookmark("comments")["copy_ranges"] != nil
	})
	state := p.State
	process.UntilRecords("comments", 1500)
	process.Kill()
	p.State = state
	p.Exec("DELETE FROM users WHERE id > 1")
	p.Run()
	p.AssertEqualsSource("comments")
	p.AssertNoWarnings("comments")
}

func TestAFolderThatCannotBeUsedIsRefused(t *testing.T) {
	p := newForum(t, testserver.MariaDB, false)
	p.Config["cascade_index"] = harness.WriteFile(t, "a file", "")
	if run := p.TryRun(); run.ExitCode != 2 || !strings.Contains(run.LastLine(), "name a folder") || len(run.Messages) > 0 {
		t.Errorf("exit code %d: %s", run.ExitCode, run.Stderr)
	}
}

// Neither the bookmark nor the live tables have these keys, and the parent that changed is not watched.
func TestKeysThatNoRunHasSeenAreAnswered(t *testing.T) {
	t.Parallel()
	const teams = `CREATE TABLE firms (id INT PRIMARY KEY) SELECT id FROM users;
		CREATE TABLE teams (id INT PRIMARY KEY, CONSTRAINT firm FOREIGN KEY (id) REFERENCES firms (id) ON DELETE CASCADE) SELECT id FROM users;`
	const attach = teams + "ALTER TABLE users ADD CONSTRAINT team FOREIGN KEY (id) REFERENCES teams (id) ON DELETE CASCADE; DELETE FROM firms WHERE id = 1;"
	for name, statements := range map[string]string{
		"a new parent loses its key": attach + "ALTER TABLE teams DROP FOREIGN KEY firm",
		"a new parent is dropped":    attach + "ALTER TABLE users DROP FOREIGN KEY team; DROP TABLE teams",
		"a parent is made again": teams + `SET foreign_key_checks = 0; DROP TABLE users; RENAME TABLE teams TO users; SET foreign_key_checks = 1;
			DELETE FROM firms WHERE id = 1; ALTER TABLE users DROP FOREIGN KEY firm`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newForum(t, testserver.MariaDB, true)
			p.Run()
			p.Exec(statements)
			p.Run()
			p.AssertWarning("comments", "may have cascaded", "gone before the tap could see them")
			p.EditState("comments", harness.Bookmark{"resync": true})
			p.Run()
			p.Exec("DELETE FROM users WHERE id = 2")
			syncExactly(t, p, "comments")
		})
	}
}
