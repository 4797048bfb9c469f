package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

// manyRows gives 10^digits rows of an id, a text and a time, without a table.
func manyRows(digits int) string {
	var from, sum []string
	for i := range digits {
		from = append(from, fmt.Sprintf("(SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION"+
			" SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9) d%d", i))
		sum = append(sum, fmt.Sprintf("d%d.n * 1%s", i, strings.Repeat("0", i)))
	}
	return "SELECT " + strings.Join(sum, " + ") + ", REPEAT('x', 100), NOW(6) FROM " + strings.Join(from, ", ")
}

func anyFields([]table.Field) error { return nil }

func countRows(ctx context.Context, conn *Conn, sql string) (n int, err error) {
	err = conn.Stream(ctx, sql, anyFields, func([][]byte) error { n++; return nil })
	return n, err
}

func streamAll(t *testing.T, conn *Conn, sql string) (rows [][][]byte) {
	t.Helper()
	check(t, conn.Stream(t.Context(), sql, anyFields, func(cells [][]byte) error {
		row := make([][]byte, len(cells))
		for i, cell := range cells {
			row[i] = bytes.Clone(cell)
		}
		rows = append(rows, row)
		return nil
	}))
	return rows
}

func TestServerFacts(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		conn := dial(t, optionsFor(s))
		got := conn.Server()
		identity := "SELECT CONCAT('mariadb-', @@server_id)"
		if s.Flavor != testserver.MariaDB {
			identity = "SELECT @@server_uuid"
		}
		if got.MariaDB != (s.Flavor == testserver.MariaDB) || got.Identity != s.Value(t, identity) || got.FoldsNames ||
			fmt.Sprint(got.ID) != s.Value(t, "SELECT @@server_id") ||
			!strings.HasPrefix(s.Value(t, "SELECT VERSION()"), fmt.Sprintf("%d.%d.%d", got.Major, got.Minor, got.Patch)) {
			t.Errorf("got %+v", got)
		}
		if running, err := ThreadsRunning(t.Context(), conn); running < 1 || err != nil {
			t.Errorf("ThreadsRunning = %d, %v", running, err)
		}
	})
}

func TestStreamGivesRawCellsAndQueryGivesUTF8(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		db := s.NewDatabase(t)
		s.Exec(t, "USE "+db+`; CREATE TABLE t (id TINYINT PRIMARY KEY, y YEAR, m MEDIUMINT, u BIGINT UNSIGNED, f FLOAT,
			d DECIMAL(5,2), day DATE, l VARCHAR(9) CHARSET latin1, e VARCHAR(9), b BLOB);
			INSERT INTO t VALUES (1, 2024, -2, 18446744073709551615, 16777216, 1.5, '2024-01-02', 'é', '', REPEAT('z', 300));
			INSERT INTO t (id) VALUES (2)`)
		conn := dial(t, optionsFor(s))
		want := [][][]byte{
			{
				{1}, {0xe8, 7}, {0xfe, 0xff, 0xff, 0xff}, bytes.Repeat([]byte{0xff}, 8), {0, 0, 0x80, 0x4b},
				[]byte("1.50"), {0xe8, 7, 1, 2}, {0xe9}, {}, bytes.Repeat([]byte("z"), 300),
			},
			{{2}, nil, nil, nil, nil, nil, nil, nil, nil, nil},
		}
		for range 2 {
			if diff := cmp.Diff(want, streamAll(t, conn, "SELECT * FROM "+db+".t ORDER BY id")); diff != "" {
				t.Error(diff)
			}
			if row := queryRow(t, conn, "SELECT l, e, NULL, m FROM "+db+".t WHERE id = 1"); row.Text(0) != "é" || row.IsNull(1) || !row.IsNull(2) || row.Int(3) != -2 {
				t.Errorf("Query gave %v", row)
			}
		}
		check(t, conn.Stream(t.Context(), "SELECT u, d, l FROM "+db+".t LIMIT 0", func(f []table.Field) error {
			if f[0].Type != mysql.MYSQL_TYPE_LONGLONG || !f[0].Unsigned || f[1].Scale != 2 || f[1].Unsigned || f[2].Collation != 8 {
				t.Errorf("fields are %+v", f)
			}
			return nil
		}, nil))
		if open := queryRow(t, conn, "SHOW SESSION STATUS LIKE 'Com_stmt_close'").Int(1); open != 3 {
			t.Errorf("%d of 3 statements were closed", open)
		}
	})
}

func TestPacketsAroundTheFrameLimit(t *testing.T) {
	t.Parallel()
	conn := dial(t, optionsFor(testserver.Shared(t, testserver.MariaDB)))
	// A row of one value has six bytes before it.
	for _, size := range []int{fullFrame - 7, fullFrame - 6, fullFrame - 5, 2*fullFrame + 9} {
		want := strings.Repeat("0123456", size/7+1)[:size]
		rows := streamAll(t, conn, fmt.Sprintf("SELECT LEFT(REPEAT(_binary '0123456', %d), %d)", size/7+1, size))
		if len(rows) != 1 || string(rows[0][0]) != want {
			t.Errorf("a value of %d bytes was damaged", size)
		}
	}
	const around = len("\x03SELECT LENGTH('')")
	for _, size := range []int{fullFrame - around, fullFrame} {
		if got := queryRow(t, conn, "SELECT LENGTH('"+strings.Repeat("x", size)+"')").Int(0); got != int64(size) {
			t.Errorf("sent %d bytes, and %d arrived", size, got)
		}
	}
	if size := len(conn.packets.buffer); size != bufferSize {
		t.Errorf("the buffer still has %d bytes", size)
	}
}

func TestStreamDoesNotAllocatePerRow(t *testing.T) {
	conn := dial(t, optionsFor(testserver.Shared(t, testserver.MariaDB)))
	allocations := testing.AllocsPerRun(1, func() {
		if n, err := countRows(t.Context(), conn, manyRows(5)); n != 100000 || err != nil {
			t.Errorf("got %d rows, %v", n, err)
		}
	})
	if allocations > 10000 {
		t.Errorf("%v allocations for 100,000 rows", allocations)
	}
}

func TestWhichErrorsEndTheConnection(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		conn := dial(t, optionsFor(s))
		for sql, code := range map[string]int{
			"SELECT * FROM mysql.nothing":                            mysql.ER_NO_SUCH_TABLE,
			"SELECT (SELECT 1 UNION SELECT 2) FROM mysql.user":       mysql.ER_SUBQUERY_NO_1_ROW,
			"SELECT 1; SELECT 'a second statement is not permitted'": mysql.ER_PARSE_ERROR,
		} {
			_, streamErr := countRows(t.Context(), conn, sql)
			for _, err := range []error{streamErr, conn.Exec(t.Context(), sql)} {
				if ErrorCode(err) != code || IsTransient(err) || conn.Closed() {
					t.Errorf("%s: %v, closed %v", sql, err, conn.Closed())
				}
			}
		}
		// A callback may well return the error of another connection's statement.
		theirs := conn.Exec(t.Context(), "nonsense")
		err := conn.Stream(t.Context(), manyRows(2), anyFields, func([][]byte) error { return theirs })
		if !errors.Is(err, theirs) || !conn.Closed() || !IsTransient(conn.Exec(t.Context(), "DO 1")) {
			t.Errorf("after a callback's error: %v, closed %v", err, conn.Closed())
		}

		conn = dial(t, optionsFor(s))
		id := queryRow(t, conn, "SELECT CONNECTION_ID()").Text(0)
		err = conn.Stream(t.Context(), manyRows(7), func([]table.Field) error { s.Exec(t, "KILL "+id); return nil },
			func([][]byte) error { return nil })
		if !IsTransient(err) || !conn.Closed() {
			t.Errorf("after KILL: %v, closed %v", err, conn.Closed())
		}
	})
}

func TestBadNetwork(t *testing.T) {
	t.Parallel()
	for _, flavor := range []testserver.Flavor{testserver.MySQL84 /* with TLS */, testserver.MariaDB} {
		s := testserver.Shared(t, flavor)
		proxy := testserver.NewProxy(t, s)
		o := optionsFor(s)
		o.Port = proxy.Port
		brief := func() context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			t.Cleanup(cancel)
			return ctx
		}

		conn, other := dial(t, o), dial(t, o)
		proxy.Silence(true)
		check(t, conn.Command([]byte{mysql.COM_PING}))
		if _, err := conn.ReadPacket(t.Context(), 30*time.Millisecond); !errors.Is(err, ErrSilent) || !IsTransient(err) {
			t.Errorf("silence gave %v", err)
		}
		if _, err := conn.ReadPacket(brief(), 0); !errors.Is(err, context.DeadlineExceeded) || IsTransient(err) {
			t.Errorf("the end of the context gave %v", err)
		}
		if _, err := other.Query(brief(), "SELECT 1"); !errors.Is(err, context.DeadlineExceeded) || !other.Closed() {
			t.Errorf("an interrupted query gave %v, closed %v", err, other.Closed())
		}
		dialer, err := NewDialer(o)
		check(t, err)
		if _, err := dialer.Dial(brief()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an interrupted login gave %v", err)
		}
		proxy.Silence(false)
		if packet, err := conn.ReadPacket(t.Context(), 0); err != nil || packet[0] != okHeader {
			t.Errorf("the read did not resume: %x, %v", packet, err)
		}

		err = conn.Stream(t.Context(), manyRows(7), func([]table.Field) error { proxy.Cut(); return nil }, func([][]byte) error { return nil })
		if !IsTransient(err) || !conn.Closed() {
			t.Errorf("a cut stream gave %v", err)
		}
	}
}

func TestLiteralReadsBackInAnyMode(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		conn := dial(t, optionsFor(s))
		texts := rapid.StringOf(rapid.RuneFrom([]rune("a'\"\\\x00\n\x1a%_?é😀\ufffd ;-#/*`")))
		for _, mode := range []string{"", "NO_BACKSLASH_ESCAPES,ANSI"} {
			check(t, conn.Exec(t.Context(), "SET sql_mode = "+Literal(mode)))
			for seed := range 100 {
				if text := texts.Example(seed); queryRow(t, conn, "SELECT "+Literal(text)).Text(0) != text {
					t.Errorf("%q did not read back in mode %q", text, mode)
				}
			}
		}
	})
}

func TestSessionSQLsCannotChangeValues(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		o := optionsFor(s)
		o.Database = s.NewDatabase(t)
		s.Exec(t, "USE "+o.Database+`; CREATE TABLE t (c CHAR(5), at TIMESTAMP NULL); CREATE TABLE other (n INT);
			INSERT INTO t VALUES ('é', '2024-01-02 03:04:05'); CREATE PROCEDURE twice() BEGIN SELECT 1; SELECT 2; END`)
		failure := "failure in " + o.Database
		o.SessionSQLs = []string{
			"SET @kept = 7", "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = " + Literal(failure), "CALL twice()", "SELECT 1",
			"SET time_zone = '+09:00', sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,ANSI', sql_select_limit = 0, max_join_size = 1, timestamp = 1000",
			"SET autocommit = 0, completion_type = 'CHAIN'", "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
			"START TRANSACTION WITH CONSISTENT SNAPSHOT", "LOCK TABLES other READ", "SET NAMES latin1",
		}
		dialer, err := NewDialer(o)
		check(t, err)
		for i := range 2 {
			conn, err := dialer.Dial(t.Context())
			check(t, err)
			defer conn.Close()
			row := queryRow(t, conn, "SELECT c, at, @kept, YEAR(NOW()) > 2000 FROM t WHERE c = 'é'")
			if row.Text(0) != "é" || row.Text(1) != "2024-01-02 03:04:05" || row.Int(2) != 7 || row.Int(3) != 1 {
				t.Errorf("got %v", row)
			}
			before := queryRow(t, conn, "SELECT COUNT(*) FROM other").Int(0)
			s.Exec(t, "INSERT INTO "+o.Database+".other VALUES (?)", i)
			if after := queryRow(t, conn, "SELECT COUNT(*) FROM other").Int(0); after != before+1 {
				t.Error("the session reads from an old snapshot")
			}
		}
		if n := logged.count(failure); n != 1 {
			t.Errorf("%d warnings of the failed statement, want 1", n)
		}
	})
}

func TestLocalFilesAreNeverSent(t *testing.T) {
	t.Parallel()
	s := testserver.Shared(t, testserver.MariaDB) // local_infile is on by default
	db := s.NewDatabase(t)
	s.Exec(t, "CREATE TABLE "+db+".t (line TEXT)")
	path := writeFile(t, filepath.Join(t.TempDir(), "private"), "private\n")
	err := dial(t, optionsFor(s)).Exec(t.Context(), "LOAD DATA LOCAL INFILE "+Literal(path)+" INTO TABLE "+db+".t")
	if err == nil || s.Value(t, "SELECT COUNT(*) FROM "+db+".t") != "0" {
		t.Errorf("the file was loaded: %v", err)
	}
}

func TestDamagedRowsAreRefused(t *testing.T) {
	t.Parallel()
	row := []byte{0, 0, 1, 2, 3, 4, 0xfc, 2, 0, 'a', 'b'}
	widths, cells := []int{4, 0}, make([][]byte, 2)
	if !splitRow(row, widths, cells) || string(cells[1]) != "ab" {
		t.Fatalf("a whole row gave %q", cells)
	}
	for size := range row {
		if splitRow(row[:size], widths, cells) {
			t.Errorf("a row cut to %d bytes was accepted", size)
		}
	}
	if splitRow(append(row, 0), widths, cells) || splitRow(append(row[:6:6], bytes.Repeat([]byte{0xfe}, 9)...), widths, cells) {
		t.Error("a spare byte or an enormous length was accepted")
	}
}

func BenchmarkStreamMillionRows(b *testing.B) {
	for _, mode := range []string{"DISABLED", "REQUIRED"} {
		b.Run(mode, func(b *testing.B) {
			o := optionsFor(testserver.Shared(b, testserver.MySQL84))
			o.TLS.Mode = mode
			conn := dial(b, o)
			b.ReportAllocs()
			for b.Loop() {
				_, err := countRows(b.Context(), conn, manyRows(6))
				check(b, err)
			}
		})
	}
}
