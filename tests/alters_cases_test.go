package tests

import (
	"fmt"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// The release's definitions do not tell which columns are AUTO_INCREMENT, invisible or computed from which.
func TestAltersOnTheStatesOfTheRelease(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t, testserver.MySQL84)
	p := harness.New(t, server)
	const columns = "seq INT, v VARCHAR(9) CHARSET latin1, w INT, n INT AS (LENGTH(v)), z INT(4) ZEROFILL"
	for _, name := range []string{"quiet", "widened", "converted"} {
		p.Exec("CREATE TABLE %s (id INT AUTO_INCREMENT PRIMARY KEY, %s); INSERT INTO %[1]s (seq, v) VALUES (1, 'é'), (2, 'é')", name, columns)
	}
	p.Exec("SET sql_generate_invisible_primary_key = ON; CREATE TABLE keyless (%s); INSERT INTO keyless (seq) VALUES (1), (2)", columns)
	judges := newJudges(t, server, p.Database)
	for _, j := range judges {
		j.Binary = harness.ReleaseBinary(t)
		j.Run()
	}
	p.Exec(`ALTER TABLE widened MODIFY w BIGINT; ALTER TABLE converted CONVERT TO CHARSET utf8mb4;
		ALTER TABLE keyless ADD c BIGINT UNSIGNED FIRST; INSERT INTO keyless (seq) VALUES (3)`)
	for _, j := range judges {
		// The release must also go on from today's state, and today's build from that one.
		for round, binary := range []string{"", harness.ReleaseBinary(t), ""} {
			j.Binary = binary
			outcome := j.sync()
			for _, name := range []string{"quiet", "widened", "converted", "keyless"} {
				recopied, log := outcome(name)
				if faults := j.faults(name, log); len(faults) > 0 || recopied != (name == "converted" && round == 0) {
					t.Errorf("%s, by %s in round %d: recopied is %v; %q\n%s", name, j.way, round, recopied, faults, log)
				}
			}
		}
	}
}

// These statements leave the columns as they are, and so do not end a pass by themselves.
func TestRebuildsUnderFollow(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MySQL84))
	p.Exec(`CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 3, n INT AS (DEFAULT(v)), ts TIMESTAMP NULL, d DATE AS (DATE(ts)) STORED);
		INSERT INTO t (id, ts) VALUES (1, '2024-01-01 18:00')`)
	p.SetMethod(logBased)
	p.Run()
	p.Config["state_interval_seconds"] = 0
	tap := p.Start("--follow")
	tap.UntilState()
	for i, step := range []struct {
		clauses  string
		recopies bool
	}{{"ADD INDEX (v), ENGINE=InnoDB", false}, {"ALTER v SET DEFAULT 9", true}, {"ALGORITHM=COPY", true}} {
		version := p.Bookmark("t").Text("version")
		p.Exec(inTokyo+"ALTER TABLE t %s; INSERT INTO t (id) VALUES (%d)", step.clauses, 100+i)
		untilRow(tap, "id", fmt.Sprint(100+i))
		for tap.UntilState(); p.Bookmark("t")["copy_ranges"] != nil; {
			tap.UntilState()
		}
		p.AssertEqualsSource("t")
		if recopied := p.Bookmark("t").Text("version") != version; recopied != step.recopies {
			t.Fatalf("%s: recopied is %v:\n%s", step.clauses, recopied, tap.Stderr())
		}
	}
}

func TestAltersOnColumnsThatAreNotSent(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MySQL84))
	p.Exec(`CREATE TABLE measured (id INT PRIMARY KEY, secret VARCHAR(9) CHARSET latin1, n INT AS (LENGTH(secret)));
		CREATE TABLE thinned (id INT PRIMARY KEY, secret VARCHAR(9) UNIQUE);
		INSERT INTO measured (id, secret) VALUES (1, 'é'); INSERT INTO thinned VALUES (1, 'a1'), (2, 'a2')`)
	p.SetMethod(logBased)
	p.Config["select"] = []string{p.Stream("*"), "!" + p.Stream("*") + ".secret"}
	p.Run()
	p.Exec(`ALTER TABLE measured MODIFY secret VARCHAR(9) CHARSET utf8mb4;
		CREATE /* gh-ost */ TABLE _thinned_gho LIKE thinned; ALTER TABLE _thinned_gho MODIFY secret VARCHAR(1);
		INSERT IGNORE INTO _thinned_gho SELECT * FROM thinned; RENAME TABLE thinned TO _thinned_del, _thinned_gho TO thinned`)
	p.Run()
	for _, name := range []string{"measured", "thinned"} {
		source := p.Source(name)
		source.Omit = []string{"secret"}
		p.AssertEquals(source)
	}
}
