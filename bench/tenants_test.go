//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
)

// BenchmarkTenants compares 1,000 databases of 1,000 orders, merged into one stream, with one table of a million.
func BenchmarkTenants(b *testing.B) {
	const tenants = 1000
	s := newSource(b)
	s.fill(million)
	for i := range tenants {
		s.exec(fmt.Sprintf(`CREATE DATABASE tenant_%d; CREATE TABLE tenant_%[1]d.orders LIKE orders;
			INSERT INTO tenant_%[1]d.orders SELECT * FROM orders WHERE id BETWEEN %d AND %d`, i, 1000*i+1, 1000*i+1000))
	}
	proxy := testserver.NewProxy(b, s.Server)
	proxy.Shape(time.Millisecond, 1<<30)
	merged := func(method string, state []byte, port int) command {
		return s.tap("", method, state, settings{
			"port": port, "filter_dbs": "tenant_*", "select": []string{"*"},
			"streams": settings{"*": settings{"merge_into": "orders", "replication_key": "updated_at"}},
		})
	}
	heading("1,000 members of 1,000 orders", timedColumns("One table's seconds", "One table's CPU seconds", "Against one table")...)
	var state []byte
	for _, run := range []struct {
		name, method string
		port         int
	}{
		{fullTable, fullTable, s.Port}, {incremental, incremental, s.Port}, {logBased, logBased, s.Port},
		{logBased + ", with 1 ms of latency", logBased, proxy.Port},
	} {
		members := merged(run.method, nil, run.port)
		_, printed := expectRows(b, members, million)
		state = printed.state
		took := timeInTurn(b, rounds, members, s.tap("orders", run.method, nil, settings{"port": run.port}))
		row("First run, "+run.name, took[0], fmt.Sprintf("%.2f", took[1].seconds), fmt.Sprintf("%.2f", took[1].cpuSeconds), ratio(took[0], took[1]))
	}
	idle := merged(logBased, state, s.Port)
	expectRows(b, idle, 0)
	row("No changes, "+logBased, timeInTurn(b, rounds, idle)[0], "", "", "")
}
