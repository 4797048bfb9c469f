package tests

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// createSmallTables gives their names. Each has three rows.
func createSmallTables(p *harness.Pipeline, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("t%03d", i))
	}
	execOnEach(p, names, `CREATE TABLE $ (id INT PRIMARY KEY, name VARCHAR(40), weight FLOAT,
		updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at));
		INSERT INTO $ VALUES (1, '$', 0.1, '2024-01-01'), (2, '', NULL, '2024-01-02'), (3, NULL, 1, '2024-01-03')`)
	return names
}

func execOnEach(p *harness.Pipeline, tables []string, statement string) {
	var all strings.Builder
	for _, name := range tables {
		all.WriteString(strings.ReplaceAll(statement, "$", name) + ";")
	}
	p.Exec(all.String())
}

// atADistance leads the pipeline through a proxy, and gives a function that holds a run to so many round trips.
func atADistance(t *testing.T, p *harness.Pipeline) func(what string, most int, run func()) {
	proxy := testserver.NewProxy(t, p.Server)
	// With little delay an answer could begin before the whole question has passed, and count twice.
	proxy.Shape(30*time.Millisecond, 0)
	p.Config["port"] = proxy.Port
	return func(what string, most int, run func()) {
		t.Helper()
		proxy.RoundTrips()
		run()
		count := proxy.RoundTrips()
		if t.Logf("%s: %d round trips", what, count); count > most {
			t.Errorf("that is over %d", most)
		}
	}
}

func TestSmallTablesTakeFewRoundTrips(t *testing.T) {
	t.Parallel()
	// The writers of other tests would cost questions.
	p := harness.New(t, testserver.Start(t, testserver.MySQL84))
	tables := createSmallTables(p, 200)
	within := atADistance(t, p)
	p.SetMethod(incremental)
	within("the first copy", 250, func() { p.Run() })
	within("no change", 60, func() { p.Run() })
	execOnEach(p, tables, "UPDATE $ SET name = 'new $', updated_at = '2024-02-01' WHERE id = 1")
	within("a change in each", 100, func() { p.Run().AssertSent("t199", 2, 0) })
	p.AssertEqualsSource(tables[0], tables[1:]...)

	// The loader's hints cost a look at each table's names.
	p.SetMethod(logBased)
	p.State, p.Config["target"] = nil, "target-pg"
	within("the first copy, with the log and hints", 250, func() {
		result := p.Command()
		if result.AssertSucceeded(); strings.Count(string(result.Stdout), `"type":"RECORD"`) != 3*len(tables) {
			t.Error("the copy is not whole")
		}
	})
}

func TestSmallTablesThatCannotBeReadTogether(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL57, testserver.MariaDB}, func(_ *testing.T, p *harness.Pipeline) {
		tables := createSmallTables(p, 4)
		p.SetMethod(incremental)
		p.Config["chunk_rows"] = 200
		p.Exec("INSERT INTO t001 SELECT n + 10, 'more than a page', n, '2024-01-01' FROM %s", harness.Numbers(450))
		p.Run().AssertSent("t001", 453, 0)
		for i, count := range []int{48, 49, 50, 450} {
			p.Exec("INSERT INTO %s SELECT n + 1000, 'new', n, '2024-03-01' + INTERVAL n SECOND FROM %s", tables[i], harness.Numbers(count))
		}
		p.Run()
		p.AssertEqualsSource(tables[0], tables[1:]...)

		p.Exec("ALTER TABLE t002 ADD body MEDIUMTEXT; UPDATE t002 SET body = REPEAT('x', 600000) ORDER BY id LIMIT 30")
		p.SetMethod(fullTable)
		p.Run()
		p.AssertEqualsSource(tables[0], tables[1:]...)
	})
}

// The small tables' pages are read first, and wait behind a table that the target is slow to take.
func TestPageThatWasReadAheadNeverFollowsANewerEvent(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createSmallTables(p, 3)
	p.Exec("ALTER TABLE t001 ADD body TEXT; INSERT INTO t001 (id, body) SELECT n + 10, REPEAT('x', 2000) FROM %s", harness.Numbers(1500))
	p.Exec("ANALYZE TABLE t001")
	p.SetMethod(logBased)
	p.Config["parallelism"], p.Config["chunk_rows"] = 1, 5
	process := p.Start()
	process.UntilRecords("t001", 1)
	p.Exec("UPDATE t002 SET name = 'newer' WHERE id = 1; DELETE FROM t002 WHERE id = 2")
	// The target stays slow until the log has been read.
	for process.Run.Counts("t002").Deletes == 0 && process.Run.Counts("t001").Records < 1503 {
		process.Next()
		time.Sleep(5 * time.Millisecond)
	}
	process.Wait().AssertSucceeded()
	p.Run()
	p.AssertEqualsSource("t000", "t001", "t002")
}

func TestLockedTableHoldsUpThoseReadWithItOnlyBriefly(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	tables := createSmallTables(p, 3)
	// A replication key would be asked for before any table is read.
	execOnEach(p, tables, "ALTER TABLE $ DROP updated_at")
	p.SetMethod(fullTable)
	locker := p.Server.Session(t)
	execIn(t, locker, "LOCK TABLES "+p.Database+".t001 WRITE")
	p.Config["state_interval_seconds"] = 0
	process := p.Start()
	process.UntilRecords("t000", 3)
	process.UntilRecords("t002", 3)
	execIn(t, locker, "UNLOCK TABLES")
	process.Wait().AssertSucceeded()
	p.AssertEqualsSource(tables[0], tables[1:]...)
}

func TestLockedTableWithAReplicationKeyHoldsUpOnlyItself(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, method string
		flavor       testserver.Flavor
		isFirst      bool
	}{{"a first copy", logBased, testserver.MariaDB, true}, {"a key query", incremental, testserver.MySQL84, false}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, testserver.Shared(t, c.flavor))
			tables := createSmallTables(p, 3)
			if p.SetMethod(c.method); !c.isFirst {
				p.Run()
			}
			execOnEach(p, tables, "UPDATE $ SET updated_at = '2024-02-01'")
			locker := p.Server.Session(t)
			execIn(t, locker, "LOCK TABLES "+p.Database+".t001 WRITE")
			p.Config["state_interval_seconds"] = 0
			process := p.Start()
			process.UntilRecords("t000", 3)
			process.UntilRecords("t002", 3)
			process.AwaitLog("the table is locked")
			execIn(t, locker, "UNLOCK TABLES")
			process.Wait().AssertSucceeded()
			p.AssertEqualsSource(tables[0], tables[1:]...)
			if key := p.Bookmark("t001").Text("replication_key_value"); !strings.HasPrefix(key, "2024-02-01") {
				t.Errorf("the locked table's key is %q", key)
			}
		})
	}
}

func TestLockedPartitionedTableHoldsUpOnlyItself(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB}, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE plain (id INT PRIMARY KEY); CREATE TABLE parted LIKE plain; INSERT INTO plain VALUES (1); INSERT INTO parted VALUES (1);
			ALTER TABLE parted PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (5), PARTITION high VALUES LESS THAN MAXVALUE)`)
		p.SetMethod(logBased)
		p.Run()
		p.Exec("INSERT INTO plain VALUES (2); INSERT INTO parted VALUES (2)")
		p.EditState("plain", harness.Bookmark{"resync": true})
		locker := p.Server.Session(t)
		execIn(t, locker, "LOCK TABLES "+p.Database+".parted WRITE")
		p.Run().AssertSent("plain", 2, 0)
		execIn(t, locker, "UNLOCK TABLES")
		p.AssertEqualsSource("plain", "parted")
	})
}

func TestProxyThatHangsUpOnStatementsSentTogether(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	tables := createSmallTables(p, 3)
	var hangUps atomic.Int64
	p.Config["port"], p.Config["ssl_mode"] = listenInTurn(t, p.Server, &hangUps), "DISABLED"
	// With session_sqls the first statements that are sent together are those on tables.
	for i, sessionSQLs := range [][]string{{}, {"SET @a = 1"}} {
		for _, method := range []string{fullTable, incremental, logBased} {
			p.Config["session_sqls"] = sessionSQLs
			p.SetMethod(method)
			execOnEach(p, tables, fmt.Sprintf("UPDATE $ SET name = '%s %d' WHERE id = 1", method, i))
			p.Run()
			if count := hangUps.Swap(0); count == 0 && method != logBased || count > 2 {
				t.Errorf("%s met %d hang-ups", method, count)
			}
			p.AssertEqualsSource(tables[0], tables[1:]...)
		}
	}
}

// listenInTurn gives the port of a proxy that hangs up when more follows a command that has an answer.
func listenInTurn(t *testing.T, server *testserver.Server, hangUps *atomic.Int64) int {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(server.Host)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		back, err := net.Dial("tcp", net.JoinHostPort(server.Host, strconv.Itoa(server.Port)))
		if err != nil {
			return
		}
		defer back.Close()
		go func() {
			_, _ = io.Copy(client, back)
			_ = client.Close()
		}()
		for from := bufio.NewReader(client); ; {
			const headerSize, closesStatement = 4, 0x19
			header, err := from.Peek(headerSize + 1)
			if err != nil {
				return
			}
			size := headerSize + int(binary.LittleEndian.Uint32(header)&0xffffff)
			if header[headerSize] != closesStatement && from.Buffered() > size {
				hangUps.Add(1)
				return
			}
			if _, err := io.CopyN(back, from, int64(size)); err != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestFilterAsksTheServerOnceForManyRows(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	p.Exec(`CREATE TABLE t (id INT PRIMARY KEY, city VARCHAR(20) COLLATE utf8mb4_general_ci, n INT); CREATE TABLE keyless LIKE t;
		ALTER TABLE keyless DROP PRIMARY KEY; INSERT INTO t SELECT n, IF(n %% 10, 'Zürich', 'tést'), 0 FROM %s`, harness.Numbers(1000))
	const where = "city <> 'test'"
	p.SetMethod(logBased)
	p.SetOption("t", "where", where)
	p.SetOption("keyless", "where", where)
	var questions atomic.Int64
	p.Config["port"] = testserver.Imitation{Rules: func() func(string) string {
		return func(sql string) string {
			if strings.Contains(sql, " IS TRUE") {
				questions.Add(1)
			}
			return sql
		}
	}}.Listen(t, p.Server)
	p.Run()
	for _, c := range []struct {
		writes string
		most   int64
	}{
		{"BEGIN NOT ATOMIC FOR i IN 1..1000 DO UPDATE t SET n = 1 WHERE id = i; END FOR; END", 2},
		{"UPDATE t SET city = IF(id % 7, CONCAT('Zürich ', id), 'TÈST'); INSERT INTO keyless SELECT * FROM t", 20},
	} {
		p.Exec(c.writes)
		questions.Store(0)
		if p.Run(); questions.Load() == 0 || questions.Load() > c.most {
			t.Errorf("%d queries after %s", questions.Load(), c.writes)
		}
		for _, name := range []string{"t", "keyless"} {
			source := p.Source(name)
			source.Where = where
			p.AssertEquals(source)
		}
	}
}
