//go:build linux

package bench

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// createSmallTables makes t0000 and so on, each with a row.
func (s source) createSmallTables(count int) {
	for i := range count {
		s.exec(fmt.Sprintf(`CREATE TABLE t%04d (id INT PRIMARY KEY, name VARCHAR(40), amount DECIMAL(10,2),
			updated_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at));
			INSERT INTO t%04[1]d VALUES (1, 'a', 1, '2024-01-01')`, i))
	}
}

// released gives the same command for release 0.1.0.
func (s source) released(ours command) command {
	program := harness.ReleaseBinary(s.b)
	return func() *exec.Cmd { return exec.Command(program, ours().Args[1:]...) }
}

// BenchmarkDistance counts the round trips of small tables on a server that is 30 ms away.
func BenchmarkDistance(b *testing.B) {
	const tables = 200
	s := newSource(b)
	s.createSmallTables(tables)
	proxy := testserver.NewProxy(b, s.Server)
	proxy.Shape(30*time.Millisecond, 0)
	far := settings{"port": proxy.Port}
	heading("200 small tables, 30 ms away", timedColumns("Round trips", "Seconds of 0.1.0", "Round trips of 0.1.0")...)
	measure := func(name string, tap command, rows int) []byte {
		took, _ := expectRows(b, tap, rows)
		trips := proxy.RoundTrips()
		// Both releases go on from this state.
		before, printed := expectRows(b, s.released(tap), rows)
		row(name, took, fmt.Sprint(trips), fmt.Sprintf("%.2f", before.seconds), fmt.Sprint(proxy.RoundTrips()))
		return printed.state
	}
	measure("First copy, "+logBased, s.tap("t????", logBased, nil, far), tables)
	state := measure("First copy, "+incremental, s.tap("t????", incremental, nil, far), tables)
	measure("No change, "+incremental, s.tap("t????", incremental, state, far), tables)
	for i := range tables {
		s.exec(fmt.Sprintf("INSERT INTO t%04d VALUES (2, 'b', 2, '2024-01-02')", i))
	}
	measure("A new row in each, "+incremental, s.tap("t????", incremental, state, far), 2*tables)
}
