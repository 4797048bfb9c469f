package binlog

import (
	"os"
	"runtime"
	"testing"

	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

// tally reads to the end of the log. It gives the ids as runs, and the most memory that the reader's batch took.
func (f *fixture) tally(r *Reader) (runs [][2]int, held int) {
	f.Helper()
	f.each(r, func(event *Event) {
		held = max(held, cap(r.batch.bytes))
		f.eachRow(event, func(_, after *Image) {
			if n := id(after); len(runs) > 0 && runs[len(runs)-1][1] == n-1 {
				runs[len(runs)-1][1] = n
			} else {
				runs = append(runs, [2]int{n, n})
			}
		})
	})
	return runs, held
}

func TestTransactionsLargerThanTheBatch(t *testing.T) {
	// Each row is logged with 100 kB and stored in a few bytes.
	const rows = "INSERT INTO t (id) SELECT id FROM seq WHERE id "
	onShared(t, oneOfEach, func(f *fixture) {
		f.fill(300)
		f.exec("ALTER TABLE t DROP v, ADD v LONGTEXT AS (REPEAT('x', 100000 + id)) VIRTUAL; CREATE TABLE plain (id INT) ENGINE=MyISAM")
		type large struct {
			name, sql string
			want      [][2]int
			replays   bool
		}
		cases := []large{
			{"plain", rows + "<= 250", [][2]int{{1, 250}}, f.server.Flavor != testserver.MySQL84},
			{"a late savepoint", "BEGIN; INSERT INTO plain VALUES (1);" + rows + "<= 200; SAVEPOINT s;" + rows + "BETWEEN 201 AND 250;" +
				"ROLLBACK TO s;" + rows + "> 290; COMMIT", [][2]int{{1, 200}, {291, 300}}, true},
			{"XA", "XA START 'big';" + rows + "<= 200; XA END 'big'; XA PREPARE 'big'; XA COMMIT 'big'", [][2]int{{1, 200}}, true},
		}
		if f.server.Flavor == testserver.MySQL84 {
			cases = append(cases, large{"compressed", "SET binlog_transaction_compression = ON;" + rows + "<= 300", [][2]int{{1, 300}}, true})
		}
		r := f.read(f.observe())
		for _, c := range cases {
			f.exec("TRUNCATE t")
			f.exec("%s", c.sql)
			r.replay = replay{}
			runs, held := f.tally(r)
			f.equal(c.name, runs, c.want)
			f.equal(c.name+" is read twice", r.replay.tx.events > 0, c.replays)
			f.same(c.name, r.Position(), f.observe())
			if held > batchLimit+batchLimit/8 {
				f.Errorf("%s: the batch grew to %d bytes", c.name, held)
			}
		}

		boundaries := 0
		unwanted, err := f.log.Scan(f.ctx, f.observe(), func(table.Name) bool { return false })
		f.check(err)
		defer unwanted.Close()
		f.exec("DELETE FROM t WHERE id <= 50; DELETE FROM t WHERE id <= 100")
		f.each(unwanted, func(*Event) { boundaries++ })
		f.equal("boundaries in 10 MB of skipped log", boundaries, 2)

		resumed := f.observe()
		f.exec(rows + "= 1")
		f.equal("deep in a file", f.storyFrom(f.locate(resumed, Usable)), "+1 |")
		f.rotate()
	})
}

func TestSmallTransactionsAllocateNothing(t *testing.T) {
	const count = 2000
	onShared(t, oneOfEach, func(f *fixture) {
		f.exec("CREATE PROCEDURE many() BEGIN DECLARE i INT DEFAULT 0; WHILE i < %d DO INSERT INTO t VALUES (i, 'x'); SET i = i + 1; END WHILE; END", count)
		r := f.read(f.observe())
		f.exec("CALL many()")
		var before, after runtime.MemStats
		until := f.end()
		runtime.ReadMemStats(&before)
		rows := countRows(f, r, until)
		runtime.ReadMemStats(&after)
		f.equal("rows", rows, count)
		// Each read from the network allocates a little.
		if made := after.Mallocs - before.Mallocs; made > count/4 {
			f.Errorf("%d transactions made %d allocations", count, made)
		}
	})
}

func countRows(tb testing.TB, r *Reader, until position.Offset) (rows int) {
	var before, after Image
	for ctx := tb.Context(); ; {
		event, err := r.Next(ctx, until)
		for more := event != nil && event.Kind == RowsEvent; more && err == nil; {
			if more, err = event.Rows.Next(&before, &after); more {
				rows++
			}
		}
		if err != nil {
			tb.Fatal(err)
		}
		if event == nil {
			return rows
		}
	}
}

// TestOffsetsPastFourGiB writes 5 GB of log and as much again in temporary files, so it runs only on request.
func TestOffsetsPastFourGiB(t *testing.T) {
	if os.Getenv("TAP_MYSQL_TEST_LARGE") == "" {
		t.Skip("set TAP_MYSQL_TEST_LARGE=1 to run")
	}
	onPrivate(t, []testserver.Flavor{testserver.MySQL84, testserver.MariaDB}, func(f *fixture) {
		const count = 4400
		f.fill(count)
		f.exec("ALTER TABLE t DROP v, ADD v LONGTEXT AS (REPEAT('x', 1000000 + id)) VIRTUAL")
		r := f.read(f.observe())
		f.exec("INSERT INTO t (id) SELECT id FROM seq")
		f.exec("INSERT INTO t (id) VALUES (0)")
		var far position.Position
		rows := 0
		f.each(r, func(event *Event) {
			f.eachRow(event, func(_, _ *Image) { rows++ })
			if event.Kind == BoundaryEvent && far.IsZero() {
				far = r.Position()
			}
		})
		f.equal("rows", rows, count+1)
		if far.Pos < 1<<32 {
			f.Fatalf("the transaction ends at %v", far)
		}
		f.equal("the rest", f.storyFrom(f.locate(far, Usable)), "+0 |")
	})
}

// BenchmarkRead reads a million rows of about 150 bytes, written in transactions of 1,000.
func BenchmarkRead(b *testing.B) {
	server := testserver.Shared(b, testserver.MySQL84)
	f := newFixture(b, server)
	f.fill(1000)
	f.exec("ALTER TABLE t ADD a INT DEFAULT 1, ADD b DATETIME DEFAULT NOW(), ADD c DECIMAL(10, 2) DEFAULT 1, ADD d BIGINT DEFAULT 1")
	from := f.observe()
	for i := range 1000 {
		f.exec("INSERT INTO t (id, v) SELECT id + %d, REPEAT('x', 120) FROM seq", i*1000)
	}
	until := f.end()
	for name, wanted := range map[string]bool{"wanted": true, "skipped": false} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(until.Pos - from.Pos))
			for b.Loop() {
				r, err := f.log.Read(f.ctx, from, func(table.Name) bool { return wanted })
				f.check(err)
				countRows(b, r, until)
				r.Close()
			}
		})
	}
}
