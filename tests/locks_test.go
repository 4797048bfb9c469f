package tests

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// reading is one way in which the tap reads the table t.
type reading struct {
	name, key, method string
	// stream is the table or view that is selected, if it is not t.
	stream string
	// change, if it is set, follows a first sync, and is what the run under test has to send.
	change string
}

var readings = []reading{
	{name: "keyed copy", key: ", PRIMARY KEY (id)"},
	{name: "keyless copy"},
	{name: "keyless copy beside the log", method: logBased},
	{name: "view", stream: "v"},
	{name: "indexed key query", key: ", PRIMARY KEY (id), INDEX (revision)", method: incremental, change: "UPDATE t SET revision = id + 1000"},
	{name: "unindexed key query", key: ", PRIMARY KEY (id)", method: incremental, change: "UPDATE t SET revision = id + 1000"},
	{name: "rows read again", key: ", PRIMARY KEY (id)", method: logBased, change: "SET binlog_row_image = MINIMAL; UPDATE t SET revision = id + 1000"},
}

// prepare fills t with more than a Unix socket and a pipe can hold, so that the server cannot finish a result that is not read.
func (r reading) prepare(t *testing.T, s *testserver.Server, rows int) *harness.Pipeline {
	p := harness.New(t, s)
	p.Exec("CREATE TABLE t (id INT NOT NULL, revision INT NOT NULL, body TEXT%s); INSERT INTO t SELECT n, n, REPEAT(SHA2(n, 256), 160) FROM %s;"+
		"CREATE VIEW v AS SELECT * FROM t", r.key, harness.Numbers(rows))
	p.Config["socket"], p.Config["select"] = s.Socket, []string{p.Stream(r.selected())}
	p.SetMethod(cmp.Or(r.method, fullTable))
	if r.method == incremental {
		p.SetOption("t", "replication_key", "revision")
	}
	if r.change != "" {
		p.Run()
		p.Exec(r.change)
	}
	return p
}

func (r reading) selected() string { return cmp.Or(r.stream, "t") }

// assertAlterable fails if an ALTER of t has to wait for 12 s.
func assertAlterable(t *testing.T, p *harness.Pipeline, while string) {
	if _, err := p.Server.DB.ExecContext(t.Context(), "SET lock_wait_timeout = 12; ALTER TABLE "+p.Database+".t COMMENT 'altered'"); err != nil {
		t.Errorf("%s, %s: %v", p.Server.Flavor, while, err)
	}
}

func TestStalledTargetHoldsUpNoAlter(t *testing.T) {
	t.Parallel()
	var alters sync.WaitGroup
	var finishers []func()
	stall := func(p *harness.Pipeline, r reading, first string) {
		process := p.Start()
		process.Until(func(m oracle.Message) bool { return m.Type == first })
		alters.Go(func() { assertAlterable(t, p, r.name) })
		finishers = append(finishers, func() {
			process.Wait().AssertSucceeded()
			p.AssertEqualsSource(r.selected())
		})
	}
	for _, flavor := range bothProducts {
		for _, r := range readings {
			stall(r.prepare(t, testserver.Shared(t, flavor), 200), r, oracle.TypeRecord)
		}
	}
	keyless := readings[1]
	// A file for each row makes more BATCH messages than the pipe holds.
	batched := keyless.prepare(t, testserver.Shared(t, testserver.MySQL84), 700)
	settings := batchConfig(t, "none")
	settings["batch_size"], batched.Config["batch_config"] = 1, settings
	stall(batched, reading{name: "keyless copy in batches"}, oracle.TypeBatch)

	alters.Wait()
	for _, finish := range finishers {
		finish()
	}
}

func TestRowsBeyondMemoryWaitInAPrivateFile(t *testing.T) {
	t.Parallel()
	p, folder := readings[1].prepare(t, testserver.Shared(t, testserver.MySQL84), 1500), t.TempDir()
	p.Env = []string{"TMPDIR=" + folder}
	process := p.Start()
	process.UntilRecords("t", 1)
	assertAlterable(t, p, "with the rows in a file")
	if visible, _ := os.ReadDir(folder); len(visible) > 0 {
		t.Errorf("the temporary folder shows %v", visible)
	}
	if open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.Pid())); len(open) > 0 {
		var modes []os.FileMode
		for _, link := range open {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, folder) {
				info, _ := os.Stat(link)
				modes = append(modes, info.Mode())
			}
		}
		if len(modes) != 1 || modes[0] != 0o600 {
			t.Errorf("the open temporary files have the modes %v", modes)
		}
	}
	process.Wait().AssertSucceeded()
	p.AssertEqualsSource("t")

	p.Env = []string{"TMPDIR=" + filepath.Join(folder, "missing")}
	process = p.Start()
	process.AwaitLog("point TMPDIR at a folder with room")
	process.Wait().AssertSucceeded()
	p.AssertEqualsSource("t")
}

func TestThrottleHoldsUpNoAlter(t *testing.T) {
	t.Parallel()
	for _, r := range readings[:len(readings)-1] {
		p := r.prepare(t, testserver.Shared(t, testserver.MySQL84), 200)
		// At this rate the table takes 40 s.
		p.Config["max_rows_per_second"] = 5
		process := p.Start()
		process.UntilRecords(r.selected(), 1)
		var alter sync.WaitGroup
		alter.Go(func() {
			assertAlterable(t, p, r.name)
			process.Signal(syscall.SIGTERM)
		})
		process.Wait().AssertFailed(1, "signal")
		alter.Wait()
		p.Config["max_rows_per_second"] = 4000
		p.Run()
		p.AssertEqualsSource(r.selected())
	}
}

func TestLockedTableHoldsUpNoAlterOfAnother(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB}, func(t *testing.T, on *harness.Pipeline) {
		for _, r := range readings {
			p := r.prepare(t, on.Server, 3)
			// The locked table comes after the other in every list.
			p.Exec("CREATE TABLE z (id INT PRIMARY KEY, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP, INDEX (at)); INSERT INTO z VALUES (1, NOW())")
			p.Config["select"] = []string{p.Stream(r.selected()), p.Stream("z")}
			locker := p.Server.Session(t)
			execIn(t, locker, "LOCK TABLES "+p.Database+".z WRITE")
			process := p.Start()
			awaitValue(t, p.Server, "SELECT COUNT(*) > 0 FROM information_schema.PROCESSLIST"+
				" WHERE STATE LIKE 'Waiting for table%' AND INFO LIKE '%"+p.Database+"%'", "1")
			assertAlterable(t, p, r.name)
			execIn(t, locker, "UNLOCK TABLES")
			process.Wait().AssertSucceeded()
			p.AssertEqualsSource(r.selected(), "z")
		}
	})
}
