//go:build linux

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// BenchmarkShapes looks for a cliff in logs and tables of other shapes.
func BenchmarkShapes(b *testing.B) {
	s := newSource(b)
	heading("Other shapes", timedColumns("Rows", "Rows a second", "Against mysqldump", "Against 0.1.0")...)
	measure := func(name, table, method string, state []byte, rows int) {
		tap := s.tap(table, method, state, nil)
		expectRows(b, tap, rows)
		expectRows(b, s.released(tap), rows)
		took := timeInTurn(b, rounds, tap, s.mysqldump(table), s.released(tap))
		row(name, took[0], fmt.Sprint(rows), fmt.Sprintf("%.0f", float64(rows)/took[0].seconds), ratio(took[0], took[1]), ratio(took[0], took[2]))
	}
	s.fill(million / 5)

	s.exec(`CREATE TABLE singles LIKE orders;
		CREATE PROCEDURE one_by_one(n INT) WHILE n > 0 DO INSERT INTO singles SELECT * FROM orders WHERE id = n; SET n = n - 1; END WHILE`)
	start := s.bookmark("singles", 0)
	s.exec("CALL one_by_one(200000)")
	measure("Single-row transactions, from the log", "singles", logBased, start, million/5)

	start = s.bookmark("orders", million/5)
	s.exec(strings.Repeat("UPDATE orders SET amount = amount + 1;", 5))
	measure("Five updates of each row, from the log", "orders", logBased, start, million)

	var columns, values []string
	for i := range 199 {
		kind := [][2]string{{"INT", "customer_id"}, {"VARCHAR(40)", "email"}, {"DECIMAL(12,2)", "amount"}, {"DATETIME(6)", "created_at"}}[i%4]
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, kind[0])), append(values, kind[1])
	}
	s.exec("CREATE TABLE wide (id INT PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
	start = s.bookmark("wide", 0)
	s.exec("INSERT INTO wide SELECT id, " + strings.Join(values, ", ") + " FROM orders WHERE id <= 50000")
	measure("200 columns, copied", "wide", fullTable, nil, 50_000)
	measure("200 columns, from the log", "wide", logBased, start, 50_000)

	s.exec(`CREATE TABLE named (tenant VARCHAR(20), name VARCHAR(64), PRIMARY KEY (tenant, name))
		SELECT CONCAT('tenant-', id % 50) AS tenant, SHA2(CONCAT(id, '-', n), 256) AS name, amount, note, created_at FROM orders, digits WHERE n < 5`)
	measure("A composite text key, copied", "named", fullTable, nil, million)
}

// BenchmarkManyTables times the fixed costs of a run.
func BenchmarkManyTables(b *testing.B) {
	const tables = 2000
	s := newSource(b)
	s.createSmallTables(tables)
	heading("2,000 tables", timedColumns("Bytes of STATE", "Against 0.1.0")...)
	discover := s.singer(harness.Binary(b), nil, "--config", harness.WriteFile(b, "config.json", s.login()), "--discover")
	measure := func(name string, tap command, stateBytes string) {
		took := timeInTurn(b, rounds, tap, s.released(tap))
		row(name, took[0], stateBytes, ratio(took[0], took[1]))
	}
	measure("Discovery", discover, "")
	all, one := s.bookmark("t????", tables), s.bookmark("t0000", 1)
	for _, run := range []struct {
		name string
		tap  command
		rows int
	}{
		{"First run", s.tap("t????", logBased, nil, nil), tables},
		{"No changes, " + logBased, s.tap("t????", logBased, all, nil), 0},
		{"No changes, " + incremental, s.tap("t????", incremental, all, nil), tables},
		{"One of the tables, no changes", s.tap("t0000", logBased, one, nil), 0},
	} {
		_, printed := expectRows(b, run.tap, run.rows)
		expectRows(b, s.released(run.tap), run.rows)
		measure(run.name, run.tap, fmt.Sprint(printed.stateBytes))
	}
}

// BenchmarkParallelism copies through a link whose latency and bandwidth, not the cores, set the pace.
func BenchmarkParallelism(b *testing.B) {
	const rows = 400_000
	s := newSource(b)
	s.fill(rows)
	s.exec(`CREATE TABLE skewed LIKE orders; INSERT INTO skewed SELECT * FROM orders;
		UPDATE skewed SET id = id * id * 50000000 WHERE id > 390000 ORDER BY id DESC`)
	proxy := testserver.NewProxy(b, s.Server)
	proxy.Shape(5*time.Millisecond, 5<<20)
	heading("400,000 orders through a proxy with 5 ms of latency and 5 MiB/s for each connection", timedColumns("Speed-up")...)
	for _, table := range []string{"orders", "skewed"} {
		var alone timing
		for _, workers := range []int{1, 2, 4, 8} {
			took, _ := expectRows(b, s.tap(table, fullTable, nil, settings{"port": proxy.Port, "parallelism": workers}), rows)
			if workers == 1 {
				alone = took
			}
			row(fmt.Sprintf("%s, parallelism %d", table, workers), took, ratio(alone, took))
		}
	}
}

// BenchmarkMeltano loads PostgreSQL through `meltano run`, with records and with BATCH.
func BenchmarkMeltano(b *testing.B) {
	const rows = 100_000
	s := newSource(b)
	s.fill(rows)
	heading("100,000 orders by `meltano run` into target-postgres", "", "Seconds")
	for _, mode := range []struct {
		name  string
		batch settings
	}{{"Records", nil}, {"BATCH", settings{"storage": settings{"root": "file://" + b.TempDir()}}}} {
		pg := testserver.StartPostgres(b)
		p := harness.Attach(b, s.Server, "bench")
		if mode.batch != nil {
			p.Config["batch_config"] = mode.batch
		}
		meltano := p.Meltano(harness.TargetPostgres(b, pg))
		meltano.Extras = settings{"select": []string{"bench-orders.*"}}
		began := time.Now()
		meltano.Run()
		took := time.Since(began)
		if loaded := pg.Value(b, "SELECT count(*) FROM "+harness.TargetSchema+".orders"); loaded != fmt.Sprint(rows) {
			b.Fatalf("PostgreSQL holds %s rows, not %d", loaded, rows)
		}
		fmt.Printf("| %s | %.1f |\n", mode.name, took.Seconds())
	}
}
