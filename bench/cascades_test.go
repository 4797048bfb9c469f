//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// BenchmarkCascades gives ten million orders a foreign key to 100,000 customers. BENCH_ROWS asks for fewer orders.
func BenchmarkCascades(b *testing.B) {
	rows := 10 * million
	if os.Getenv("BENCH_ROWS") != "" {
		rows = loaderRows(b)
	}
	s, folder := newSource(b), filepath.Join(b.TempDir(), "index")
	s.fill(rows)
	s.exec(`CREATE TABLE customers (id INT PRIMARY KEY) SELECT DISTINCT customer_id AS id FROM orders; SET foreign_key_checks = 0;
		ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE ON UPDATE CASCADE; SET foreign_key_checks = 1`)
	withIndex := settings{"cascade_index": folder}
	plain, indexed := s.tap("orders", logBased, nil, nil), s.tap("orders", logBased, nil, withIndex)
	afresh := func() *exec.Cmd {
		s.check(os.RemoveAll(folder))
		return indexed()
	}
	bytesPerRow := func() string {
		file, err := os.Stat(filepath.Join(folder, "cascades.db"))
		s.check(err)
		return fmt.Sprintf("%.1f", float64(file.Size())/float64(rows))
	}
	took := timeInTurn(b, 3, plain, afresh)
	heading(fmt.Sprint("The first copy of ", rows, " orders"), timedColumns("Times the plain copy", "Index bytes for each row")...)
	row("Without an index", took[0], ratio(took[0], took[0]), "")
	row("With `cascade_index`", took[1], ratio(took[1], took[0]), bytesPerRow())

	number := func(query string, column int) int {
		n, err := strconv.Atoi(s.Rows(b, query)[0][column])
		s.check(err)
		return n
	}
	_, printed := expectRows(b, afresh, rows)
	heading("The runs after it", timedColumns("Rows sent", "Rows read on the source", "Index bytes for each row")...)
	for _, step := range []struct {
		name, statement string
		customer        int
	}{
		{"No change; the index is compacted", "DO %d", -1},
		{"No change", "DO %d", -1},
		{"A customer is deleted", "DELETE FROM customers WHERE id = %d", 7919},
		{"A customer gets another key", "UPDATE customers SET id = -2 WHERE id = %d", 2 * 7919},
	} {
		const rowsRead = "SHOW GLOBAL STATUS LIKE 'Innodb_rows_read'"
		reached := number(fmt.Sprint("SELECT COUNT(*) FROM bench.orders WHERE customer_id = ", step.customer), 0)
		s.exec(fmt.Sprintf(step.statement, step.customer))
		before := number(rowsRead, 1)
		var run timing
		run, printed = expectRows(b, s.tap("orders", logBased, printed.state, withIndex), reached)
		row(step.name, run, fmt.Sprint(reached), fmt.Sprint(number(rowsRead, 1)-before), bytesPerRow())
	}
}
