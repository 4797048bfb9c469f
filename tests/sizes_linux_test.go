package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestHugeValueTakesFourTimesItsSize(t *testing.T) {
	t.Parallel()
	const size = 64 << 20
	type value struct{ column, expression string }
	blob := value{"LONGBLOB", fmt.Sprintf("REPEAT(UNHEX(MD5(id)), %d)", size/16)}
	document := value{"JSON", fmt.Sprintf("JSON_OBJECT('text', REPEAT(MD5(id), %d))", size/32)}
	// Only MySQL 8 tells beforehand that a transaction commits. Elsewhere a large one is read twice.
	cases := map[testserver.Flavor][]value{testserver.MySQL84: {document}, testserver.MariaDB: {blob}}
	if os.Getenv("TAP_FULL_SIZE") != "" {
		all := []value{blob, document, {"LONGTEXT", fmt.Sprintf(`REPEAT('a "quoted" café', %d)`, size/16)}}
		cases = map[testserver.Flavor][]value{testserver.MySQL84: all, testserver.MySQL57: all, testserver.MariaDB: all}
	}
	for flavor, values := range cases {
		server := testserver.Start(t, flavor, "--max-allowed-packet=1G")
		for _, v := range values {
			p := harness.New(t, server)
			p.Config["max_record_bytes"] = 1 << 30
			p.Exec("CREATE TABLE t (id INT PRIMARY KEY, body %s, note TEXT)", v.column)
			p.SetMethod(logBased)
			p.Run()
			p.Exec("INSERT INTO t SELECT id, %s, 'after' FROM (SELECT 1 AS id UNION SELECT 2) ids", v.expression)
			measure := func(path string, state harness.State, records int) {
				peak := peakMemory(t, p, state, records)
				if t.Logf("%s, %s from %s: %d MB", flavor, v.column, path, peak>>20); peak > 4*size {
					t.Error("that is over four times its size")
				}
			}
			measure("the log", p.State, 2)
			measure("a copy", harness.State{}, 2)
			// An update holds the value twice, which leaves no room for hex.
			if v != blob {
				p.Exec("UPDATE t SET note = 'changed' WHERE id = 1")
				measure("an update", p.State, 3)
			}
			p.Exec("DROP TABLE t")
			server.ResetLog(t)
		}
		server.Stop(t)
	}
}

func TestLargeStateIsPrintedOnlyWhenItHasNews(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	// The columns' names make a STATE of over 200 kB, for which an idle run waits half a minute.
	var columns strings.Builder
	for i := range 400 {
		fmt.Fprintf(&columns, ", c%060d TINYINT", i)
	}
	for i := range 8 {
		p.Exec("CREATE TABLE wide%d (id INT PRIMARY KEY%s)", i, &columns)
	}
	p.Exec("CREATE TABLE unselected (n INT); CREATE TABLE keyless (n INT)")
	p.Config["select"], p.Config["state_interval_seconds"], p.Config["parallelism"] = []string{"*", "!*-unselected"}, 0.05, 1
	p.SetMethod(logBased)
	createOrders(p, 3)
	p.Run()

	process := p.Start("--follow")
	process.UntilState()
	process.ReadFor(300 * time.Millisecond)
	began, before := time.Now(), len(process.Run.States)
	for i := range 10 {
		p.Exec("INSERT INTO unselected VALUES (1); UPDATE orders SET item = 'n%d' WHERE id = 1", i)
		untilItem(process, fmt.Sprint("n", i))
		process.ReadFor(100 * time.Millisecond)
	}
	// One may be the STATE that ends the start, and one notes that the key has a value.
	if printed, most := len(process.Run.States)-before, 2+int(time.Since(began)/(25*time.Second)); printed > most {
		t.Errorf("%d STATEs were printed while the bookmarks only moved along", printed)
	}

	// Rows of a table with no key would be appended twice by a run from an older STATE.
	p.Exec("INSERT INTO keyless VALUES (1)")
	process.UntilRecords("keyless", 1)
	began = time.Now()
	if process.UntilState(); time.Since(began) > 20*time.Second {
		t.Errorf("the STATE after a row with no key came only after %s", time.Since(began))
	}
	stopFollowing(process)
	p.Run().AssertSent("orders", 0, 0)
	p.AssertEqualsSource("orders", "keyless")
}
