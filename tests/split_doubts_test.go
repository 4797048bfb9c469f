package tests

import (
	"os"
	"path/filepath"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// repairInto loads what `verify --repair` prints.
func repairInto(p *harness.Pipeline, pg *testserver.Postgres, target *harness.Target) {
	repair := target.Start()
	repair.Send(string(p.Command("verify", "--against", pg.URL(), "--repair").Stdout))
	_ = repair.Input.Close()
	repair.Wait().AssertSucceeded()
}

var _ = followsWarning(TestFailoverAfterThePartsLeavesAWarning, "the parts of the split read another server")

func TestFailoverAfterThePartsLeavesAWarning(t *testing.T) {
	t.Parallel()
	primary, replica, pg := testserver.Start(t, testserver.MariaDB), testserver.Start(t, testserver.MariaDB), testserver.SharedPostgres(t)
	replica.ReplicateFrom(t, primary)
	p, target := harness.New(t, primary), harness.TargetPG(t, pg)
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
	p.SetMethod(logBased)
	p.Config["target"] = "target-pg"
	s := splitState(t, p, 1)
	replica.AwaitReplication(t, primary)
	replica.Exec(t, "STOP REPLICA")
	p.Exec("INSERT INTO t VALUES (3, 3); UPDATE t SET v = 0 WHERE id = 1")
	s.as(1, func() { p.RunInto(target) })
	s.merge()

	p.Server = replica
	p.RunInto(target)
	p.AssertWarning("t", "read another server", "verify --repair")
	repairInto(p, pg, target)
	p.AssertLoaded(pg, "t")

	// FULL_TABLE has no bridge, and so only says that the log is gone.
	p.State, p.Config["target"] = nil, nil
	p.SetMethod(fullTable)
	s = splitState(t, p, 1)
	s.runAll("t")
	s.merge()
	p.Exec("DELETE FROM t WHERE id = 1")
	replica.ResetLog(t)
	p.Run().AssertLogged("the changes since the split are not sent", "run the tap again")
	p.Run()
	p.AssertEqualsSource("t")
}

func TestSplitWarnsOfTheCascadesThatAMemberIsNotSent(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	p.Exec(`CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3);
		CREATE TABLE t (id INT PRIMARY KEY, parent INT REFERENCES parent (id) ON DELETE CASCADE); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)`)
	p.SetMethod(logBased)
	useIndex(t, p)
	p.Config["select"] = []string{p.Stream("t")}
	p.SetOption("t", "merge_into", "all")
	p.Run()
	recopy := func(change string) {
		p.Exec(change)
		s := splitState(t, p, 1)
		s.runAll("t")
		s.merge()
		p.Run()
	}
	recopy("DELETE FROM t WHERE id = 3; ALTER TABLE t ADD v INT DEFAULT 7")
	if p.AssertNoWarnings("t"); len(p.Destination.Rows("all")) != 2 {
		t.Errorf("after a logged delete the stream has %s", p.Destination.Rows("all"))
	}
	recopy("DELETE FROM parent WHERE id = 1; ALTER TABLE t ADD w INT DEFAULT 7")
	p.AssertWarning("t", "gone with no delete", "verify --repair")
}

func TestSplitThatWaitsForAnAlterSaysHowToGoOn(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, 3)
	p.Config["target"] = "meltanolabs-target-postgres"
	p.Run()
	p.Exec("ALTER TABLE t MODIFY v DECIMAL(9, 2); UPDATE t SET v = 0.5")
	p.EditState("t", harness.Bookmark{"resync": true})
	result, _ := trySplit(t, p, 2)
	result.AssertFailed(1, "run the tap once as usual", "state altered")
	p.TryRun().AssertFailed(1, "ALTER TABLE")
	altered := p.Command("state", "altered", p.Stream("t"))
	altered.AssertSucceeded()
	p.State = harness.ParseState(t, altered.Stdout)
	s := splitState(t, p, 2)
	s.runAll("t")
	s.merge()
	p.Run().AssertSent("t", 0, 0)
	p.AssertEqualsSource("t")
	p.AssertNoWarnings("t")
}

func TestFilesThatAreNoPartsAreRefusedByName(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, 3)
	made, folder := trySplit(t, p, 2)
	made.AssertSucceeded()
	part := func(name string) string { return filepath.Join(folder, name) }
	p.Command("state", "split", "--parts", "2", "--out", "s3://bucket/parts").AssertFailed(2, "not a URL")

	// Many schedulers count from 0.
	runner, l := p.Runner("cat"), p.Lake()
	runner.StatePath, l.StatePath = part("0.json"), part("3.json")
	runner.Start().Wait().AssertFailed(2, "0.json is missing or empty", "1.json to 2.json")
	l.Start().Wait().AssertFailed(2, "3.json is missing or empty")
	// So the shell leaves a part after `> 2.json`.
	if err := os.Truncate(part("2.json"), 0); err != nil {
		t.Fatal(err)
	}
	p.Command("--state", part("2.json")).AssertFailed(2, "2.json is missing or empty")

	for file, says := range map[string]string{
		part("2.json"): "2.json is empty", part("3.json"): "3.json does not exist", folder: "is a folder",
		harness.WriteFile(t, "config.json", `{"host": "h"}`): `config.json: the state has no "bookmarks"`,
	} {
		harness.Tap(t, nil, "state", "merge", part("1.json"), file).AssertFailed(2, says)
	}
	merged := harness.Tap(t, nil, "state", "merge", part("1.json"))
	merged.AssertSucceeded()
	p.State = harness.ParseState(t, merged.Stdout)
	p.Run()
	p.AssertEqualsSource("t")
}
