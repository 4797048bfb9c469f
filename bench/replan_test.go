//go:build linux

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// BenchmarkReplan times a row that is written just after an ALTER, under --follow, while another table is being copied.
func BenchmarkReplan(b *testing.B) {
	const samples = 11
	s := newSource(b)
	s.fill(100_000)
	s.exec("CREATE TABLE notes (id INT PRIMARY KEY)")
	p := harness.Attach(b, s.Server, "bench")
	p.Config = settings{"select": []string{"bench-orders", "bench-notes"}, "default_replication_method": logBased, "max_rows_per_second": 1000}
	tap := p.Start("--follow")
	tap.UntilRecords("orders", 2000)
	delays := make([]time.Duration, samples)
	for i := range delays {
		column := fmt.Sprint("c", i)
		s.exec(fmt.Sprintf("ALTER TABLE notes ADD %s INT; INSERT INTO notes (id, %[1]s) VALUES (%d, 1)", column, i))
		began := time.Now()
		tap.Until(func(m oracle.Message) bool { return m.Record.Field(column) == "1" })
		delays[i] = time.Since(began)
		tap.UntilRecords("orders", 2000+500*(i+1))
	}
	if tap.Kill(); p.Bookmark("orders")["copy_ranges"] == nil {
		b.Fatal("the copy ended too soon")
	}
	slices.Sort(delays)
	heading("From a write after an ALTER until its record, in seconds", "Median", "Longest")
	fmt.Printf("| %.2f | %.2f |\n", delays[samples/2].Seconds(), delays[samples-1].Seconds())
}
