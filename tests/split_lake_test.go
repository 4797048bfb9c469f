package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// intoLake runs a part into a folder.
func (s *splitParts) intoLake(number int, folder string) (result harness.Result) {
	s.t.Helper()
	s.as(number, func() {
		part := &harness.Lake{Runner: s.p.Runner(), Folder: folder}
		part.Save(s.p.State)
		result = part.Start().Wait()
		s.p.State = part.State()
	})
	return result
}

func TestSplitTakesItsSequenceKeyFromTheLake(t *testing.T) {
	p := newSplittable(t, testserver.MariaDB, 5)
	l := p.Lake()
	// No clock has come this far.
	if err := os.MkdirAll(l.Folder, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(l.Folder, "_lake.json"), []byte(`{"format": 1, "highest_sequence_key": 9000000000000000000}`), 0o600); err != nil {
		t.Fatal(err)
	}
	l.Run()
	delivered := p.State.Clone()
	p.Exec("SET sql_log_bin = 0; UPDATE t SET v = 0; DELETE FROM t WHERE id = 1")
	p.EditState("t", harness.Bookmark{"resync": true})
	older, s := splitState(t, p, 1, "--lake", l.Folder), splitState(t, p, 1, "--lake", l.Folder)
	older.intoLake(1, l.Folder).AssertFailed(2, "the part is void")

	// Neither of these two splits may void the parts, or leave a stream behind.
	wrong := filepath.Join(t.TempDir(), "wrong")
	p.State = delivered
	result, _ := trySplit(t, p, 1, "--lake", l.Folder)
	result.AssertFailed(2, "no copy is due")
	p.Exec("CREATE TABLE fresh (id INT PRIMARY KEY)")
	result, _ = trySplit(t, p, 1, "--lake", wrong)
	result.AssertFailed(2, "the lake has no", "goes with this state")
	if left, _ := filepath.Glob(filepath.Join(wrong, "[^_]*")); left != nil {
		t.Errorf("a split that failed left %v", left)
	}

	s.intoLake(1, wrong).AssertFailed(2, "not made for the lake")
	s.as(1, func() { p.TryRun().AssertFailed(2, "made for a lake") })
	s.intoLake(1, l.Folder).AssertSucceeded()
	s.merge()
	l.Save(p.State)
	l.Run()
	l.AssertEqualsSource("t")
}

func TestRunIntoALakeFinishesASplitOfWhichNoPartRan(t *testing.T) {
	p := newSplittable(t, testserver.MySQL84, 5)
	l, other := p.Lake(), p.Lake()
	splitState(t, p, 2, "--lake", l.Folder).merge(2)
	merged := p.State
	other.Save(merged)
	other.Start().Wait().AssertFailed(2, "other than the lake", "goes with this state")
	// Where the stream is there, the split's activation would retire all its rows.
	other.Save(harness.State{})
	other.Run()
	other.Save(merged)
	other.Start().Wait().AssertFailed(2, "other than the lake", "state resync")
	p.State = merged.Clone()
	result, _ := trySplit(t, p, 2, "--lake", other.Folder)
	result.AssertFailed(2, "other than the lake")
	resync(p, other, "t")
	other.Run()
	other.AssertEqualsSource("t")

	l.Save(merged)
	l.Run()
	l.AssertEqualsSource("t")

	// A lake is known to retire old rows.
	resync(p, l, "t")
	if log := l.Run().Stderr; strings.Contains(log, "if the target ignores") {
		t.Errorf("a recopy into a lake warns of ACTIVATE_VERSION:\n%s", log)
	}
}
