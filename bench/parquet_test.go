//go:build linux

package bench

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// connectorX reads on two connections, as the tap does by default, and writes Snappy, as the tap does.
const connectorX = `
import sys, connectorx, pyarrow.parquet
table = connectorx.read_sql(sys.argv[1], "SELECT * FROM orders", return_type="arrow", partition_on="id", partition_num=2)
pyarrow.parquet.write_table(table, sys.argv[2] + "/orders.parquet", compression="snappy")`

// BenchmarkParquet times the orders into Parquet beside ConnectorX with pyarrow, and then ten times as many by the tap alone,
// since ConnectorX holds them all in memory. BENCH_ROWS sets the first number, in whole thousands.
func BenchmarkParquet(b *testing.B) {
	rows := million
	if n, err := strconv.Atoi(os.Getenv("BENCH_ROWS")); err == nil {
		rows = n
	}
	s, folder := newSource(b), filepath.Join(b.TempDir(), "out")
	inEmptyFolder := func(program string, args ...string) command {
		return func() *exec.Cmd {
			if os.RemoveAll(folder) != nil || os.Mkdir(folder, 0o700) != nil {
				b.Fatal("cannot empty", folder)
			}
			return exec.Command(program, args...)
		}
	}
	lake := s.tap("orders", fullTable, nil, noTLS)().Args
	batches := s.tap("orders", fullTable, nil, settings{"ssl_mode": "DISABLED", "batch_config": settings{
		"encoding": settings{"format": "parquet"}, "storage": settings{"root": folder}, "batch_size": 100_000,
	}})().Args
	url := fmt.Sprintf("mysql://%s:%s@%s:%d/bench", s.User, s.Password, s.Host, s.Port)
	names := []string{"`run --lake`", "BATCH, 100,000 rows in a file", "ConnectorX with pyarrow"}
	commands := []command{
		inEmptyFolder(lake[0], append(lake[1:], "run", "--state", filepath.Join(folder, "state.json"), "--lake", filepath.Join(folder, "lake"))...),
		inEmptyFolder(batches[0], batches[1:]...),
		inEmptyFolder(filepath.Join(testserver.Tool(b, "connectorx"), "python"), "-c", connectorX, url, folder),
	}

	s.fill(rows)
	took := timeInTurn(b, rounds, commands...)
	heading(fmt.Sprint(rows, " orders into Parquet, without TLS"), timedColumns("MB of files", "Against ConnectorX")...)
	for i, name := range names {
		timeOnce(b, commands[i](), nil)
		row(name, took[i], expectInParquet(b, folder, rows), ratio(took[i], took[2]))
	}

	s.exec("TRUNCATE orders")
	s.fill(10 * rows)
	heading(fmt.Sprint(10*rows, " orders"), timedColumns("MB of files")...)
	for i, name := range names[:2] {
		row(name, timeOnce(b, commands[i](), nil), expectInParquet(b, folder, 10*rows))
	}
}

// expectInParquet has DuckDB count the orders below a folder, and gives the size of their files.
func expectInParquet(b *testing.B, folder string, rows int) string {
	b.Helper()
	found := harness.DuckDB(b, "SELECT count(id) AS n FROM read_parquet('"+folder+"/**/*.parquet')").Records[0].Field("n")
	if found != strconv.Itoa(rows) {
		b.Fatalf("the files hold %s rows, not %d", found, rows)
	}
	var bytes int64
	err := filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err == nil && filepath.Ext(path) == ".parquet" {
			bytes += info.Size()
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	return strconv.FormatInt(bytes>>20, 10)
}
