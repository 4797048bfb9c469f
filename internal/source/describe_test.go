package source

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

// readerOf runs statements in a new database, and connects as a user who has only SELECT on it.
func readerOf(t *testing.T, s *testserver.Server, statements string) (*Conn, string) {
	t.Helper()
	db := s.NewDatabase(t)
	s.Exec(t, "USE "+db+"; "+statements)
	return dial(t, newUser(t, s, db, "SELECT ON "+db+".*")), db
}

func in(database string, tables ...string) (names []table.Name) {
	for _, name := range tables {
		names = append(names, table.Name{Database: database, Table: name})
	}
	return names
}

func describe(t testing.TB, conn *Conn, database, name string) *table.Table {
	t.Helper()
	names := in(database, name)
	found, err := conn.Describe(t.Context(), names)
	check(t, err)
	if found[names[0]] == nil {
		t.Fatalf("%s is missing", name)
	}
	return found[names[0]]
}

func expect[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestColumns(t *testing.T) {
	type declared struct {
		sql    string
		column table.Column
	}
	const latin, swedish = "latin1", "latin1_swedish_ci"
	// Bookmarks hold the digest, so it is the same on every server and in every release.
	successor := &table.Formula{Digest: "39e23e0c2e0d1ca6", Inputs: []string{"c0"}}
	everywhere := []declared{
		{"TINYINT(1)", table.Column{Type: "tinyint", Length: 1}},
		{"TINYINT(1) UNSIGNED", table.Column{Type: "tinyint", Unsigned: true}},
		{"INT(5) ZEROFILL", table.Column{Type: "int", Unsigned: true, Zerofill: 5}},
		{"DECIMAL", table.Column{Type: "decimal", Length: 10}},
		{"DECIMAL(65,30) UNSIGNED", table.Column{Type: "decimal", Length: 65, Scale: 30, Unsigned: true}},
		{"FLOAT", table.Column{Type: "float"}},
		{"DOUBLE(7,3)", table.Column{Type: "double", Length: 7, Scale: 3}},
		{"BIT(9)", table.Column{Type: "bit", Length: 9}},
		{"YEAR", table.Column{Type: "year"}},
		{"TIME(3)", table.Column{Type: "time", Scale: 3}},
		{"DATETIME(6) DEFAULT NOW(6) ON UPDATE NOW(6)", table.Column{Type: "datetime", Scale: 6, OnUpdateNow: true}},
		{"CHAR(3) CHARSET utf8", table.Column{Type: "char", Length: 3, Charset: "utf8mb3", Collation: "utf8mb3_general_ci"}},
		{"VARCHAR(300)", table.Column{Type: "varchar", Length: 300, Charset: latin, Collation: swedish}},
		{"VARCHAR(4) CHARSET binary", table.Column{Type: "varbinary", Length: 4}},
		{"LONGTEXT", table.Column{Type: "longtext", Charset: latin, Collation: swedish}},
		{"BLOB", table.Column{Type: "blob"}},
		{"GEOMETRYCOLLECTION", table.Column{Type: "geometrycollection"}},
		{"INT AS (c0 + 1) VIRTUAL", table.Column{Type: "int", Generated: true, Virtual: true, Formula: successor}},
		{"INT AS (c0 + 1) STORED", table.Column{Type: "int", Generated: true, Formula: successor}},
		{`ENUM('', 'it''s', 'a\\b', 'x,y)', 'é unsigned', 'l\n\r\tm', '\\n', '"', 'z\Z')`, table.Column{
			Type: "enum", Charset: latin, Collation: swedish,
			Labels: []string{"", "it's", `a\b`, "x,y)", "é unsigned", "l\n\r\tm", `\n`, `"`, "z\x1a"},
		}},
		{"SET('x', 'b') CHARSET binary", table.Column{Type: "set", Charset: "binary", Collation: "binary", Labels: []string{"x", "b"}}},
	}
	json, invisible := declared{"JSON", table.Column{Type: "json"}}, declared{"INT INVISIBLE", table.Column{Type: "int", Invisible: true}}
	particular := map[testserver.Flavor][]declared{
		testserver.MySQL57: {json},
		testserver.MySQL80: {json, invisible},
		testserver.MySQL84: {json, invisible, {"INT DEFAULT (1 + 1)", table.Column{Type: "int"}}},
		testserver.MySQL96: {json, invisible, {"VECTOR(3)", table.Column{Type: "vector", Length: 3}}},
		testserver.MariaDB: {
			invisible,
			{"JSON", table.Column{Type: "json", Charset: "utf8mb4", Collation: "utf8mb4_bin"}},
			{"UUID", table.Column{Type: "uuid"}},
			{"INET6", table.Column{Type: "inet6"}},
			{"VARCHAR(9) COMPRESSED", table.Column{Type: "varchar", Length: 9, Charset: latin, Collation: swedish}},
			{"CHAR(1) COLLATE utf8mb4_uca1400_ai_ci", table.Column{Type: "char", Length: 1, Charset: "utf8mb4", Collation: "utf8mb4_uca1400_ai_ci"}},
		},
	}
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		var parts []string
		want := table.Definition{Charset: latin, Collation: swedish, InnoDB: true}
		for i, d := range slices.Concat(everywhere, particular[s.Flavor]) {
			d.column.Name, d.column.Nullable = fmt.Sprint("c", i), true
			parts, want.Columns = append(parts, d.column.Name+" "+d.sql), append(want.Columns, d.column)
		}
		conn, db := readerOf(t, s, "CREATE TABLE t ("+strings.Join(parts, ", ")+") CHARSET latin1; ALTER DATABASE DEFAULT CHARSET utf8")
		got := describe(t, conn, db, "t")
		expect(t, want, got.Definition)
		expect(t, "decimal(65,30) unsigned", got.ColumnTypes[4])
		expect(t, "InnoDB", got.Engine)
		expect(t, got, describe(t, dial(t, newUser(t, s, db+"t", "SELECT ON "+db+".t")), db, "t"))

		charset, collation, err := conn.DatabaseDefaults(t.Context(), db)
		check(t, err)
		expect(t, "utf8mb3 utf8mb3_general_ci", charset+" "+collation)
	})
}

func TestLabelsAreWhatSelectGives(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		conn, db := readerOf(t, s, `CREATE TABLE t (a ENUM('n\0o'), b ENUM('é') CHARSET binary, c ENUM('表') CHARSET sjis); INSERT INTO t VALUES (1, 1, 1)`)
		row := queryRow(t, conn, "SELECT * FROM "+db+".t")
		for i, column := range describe(t, conn, db, "t").Columns {
			expect(t, []string{row.Text(i)}, column.Labels)
		}
	})
}

func TestIndexes(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		extra := map[testserver.Flavor]string{
			testserver.MySQL57: "",
			testserver.MariaDB: ", KEY unseen (a) IGNORED",
		}
		more, special := extra[s.Flavor]
		if !special {
			more = ", KEY unseen (a) INVISIBLE, UNIQUE functional (b, (a + 1))"
		}
		conn, db := readerOf(t, s, `CREATE TABLE t (a INT, b INT, s VARCHAR(50), p POINT NOT NULL, PRIMARY KEY (b, a),
			UNIQUE Cut (s(5)), KEY down (a DESC, b DESC), KEY mixed (a, b DESC), FULLTEXT (s), SPATIAL (p)`+more+`);
			CREATE TABLE hashed (a INT PRIMARY KEY) ENGINE MEMORY; INSERT INTO hashed VALUES (1), (2)`)
		want := []table.Index{
			{Name: "PRIMARY", Columns: []string{"b", "a"}, Unique: true},
			{Name: "Cut", Columns: []string{"s"}, Unique: true, Unordered: true},
			{Name: "down", Columns: []string{"a", "b"}},
			{Name: "mixed", Columns: []string{"a", "b"}, Unordered: s.Flavor != testserver.MySQL57},
		}
		if more != "" {
			want = append(want, table.Index{Name: "unseen", Columns: []string{"a"}, Unordered: true})
		}
		expect(t, want, describe(t, conn, db, "t").Indexes)
		hashed := describe(t, conn, db, "hashed")
		expect(t, []table.Index{{Name: "PRIMARY", Columns: []string{"a"}, Unique: true, Unordered: true}}, hashed.Indexes)
		expect(t, 2, hashed.EstimatedRows)
	})
}

func TestGeneratedPrimaryKeyIsSeenWhenTheServerHidesIt(t *testing.T) {
	t.Parallel()
	s := testserver.Shared(t, testserver.MySQL84)
	db := s.NewDatabase(t)
	s.Exec(t, "SET sql_generate_invisible_primary_key = ON; CREATE TABLE "+db+".t (a INT)")
	o := optionsFor(s)
	o.SessionSQLs = []string{"SET show_gipk_in_create_table_and_information_schema = OFF"}
	expect(t, []table.Index{{Name: "PRIMARY", Columns: []string{"my_row_id"}, Unique: true}}, describe(t, dial(t, o), db, "t").Indexes)
}

func TestMariaDBTables(t *testing.T) {
	t.Parallel()
	conn, db := readerOf(t, testserver.Shared(t, testserver.MariaDB), `CREATE SEQUENCE counter;
		CREATE TABLE explicit (id INT PRIMARY KEY, s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING;
		CREATE TABLE implicit (id INT PRIMARY KEY) WITH SYSTEM VERSIONING;
		CREATE TABLE plain (id INT PRIMARY KEY, body TEXT, UNIQUE (body))`)
	tables, err := conn.Discover(t.Context(), []string{db})
	check(t, err)
	expect(t, in(db, "explicit", "implicit", "plain"), namesOf(tables))
	for _, found := range tables {
		expect(t, &table.Index{Name: "PRIMARY", Columns: []string{"id"}, Unique: true}, found.Key())
	}
	expect(t, table.Index{Name: "body", Columns: []string{"body"}, Unique: true, Unordered: true}, tables[2].Indexes[1])
	expect(t, []string{"e", table.HiddenRowEnd, ""}, []string{tables[0].RowEnd, tables[1].RowEnd, tables[2].RowEnd})
}

func namesOf(tables []*table.Table) (names []table.Name) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

func TestOddNamesAndBrokenViews(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		odd := []string{"Case", "a%_", "a.b/c", "case", "càse", "q`'\"\\ 表"}
		statements := "CREATE TABLE gone (a INT); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone; CREATE VIEW view AS SELECT 1 AS one"
		for _, name := range odd {
			statements += fmt.Sprintf("; CREATE TABLE %[1]s (%[1]s JSON)", table.Quote(name))
		}
		conn, db := readerOf(t, s, statements)
		for _, databases := range [][]string{nil, {db, db + "_none", "😀"}} {
			tables, err := conn.Discover(t.Context(), databases)
			check(t, err)
			expect(t, in(db, append(odd, "view")...), namesOf(tables))
		}
		if logged.count(db+".broken cannot be read") != 1 || logged.count(db+"_none") != 1 {
			t.Error("want one warning each of the broken view and the missing database")
		}

		all, err := conn.Describe(t.Context(), slices.Concat(in(db, odd...), in(db, "CASE", "case ", "😀", "", "gone", "broken"), in("none", "case")))
		check(t, err)
		expect(t, len(odd), len(all))
		for _, name := range in(db, odd...) {
			alone := describe(t, conn, db, name.Table)
			expect(t, alone, all[name])
			expect(t, name.Table+" json", alone.Columns[0].Name+" "+alone.Columns[0].Type)
		}
		expect(t, true, describe(t, conn, db, "view").IsView)
	})
}

// Online schema changes end with such a swap.
func TestTableIsWholeDuringSwaps(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		conn, db := readerOf(t, s, "CREATE TABLE t (id INT PRIMARY KEY, j JSON); CREATE TABLE ghost LIKE t; CREATE TABLE other LIKE t")
		want := describe(t, conn, db, "t")
		session := s.Session(t)
		var swapping sync.WaitGroup
		var done atomic.Bool
		defer swapping.Wait()
		swapping.Go(func() {
			defer done.Store(true)
			for range 200 {
				run(t, session, "USE "+db+"; RENAME TABLE t TO old, ghost TO t, old TO ghost")
			}
		})
		for !done.Load() && !t.Failed() {
			// For several names, MySQL 5.7 and MariaDB list a directory.
			found, err := conn.Describe(t.Context(), in(db, "t", "other"))
			check(t, err)
			expect(t, want, found[want.Name])
		}
	})
}

func TestServerThatFoldsNames(t *testing.T) {
	t.Parallel()
	s := testserver.Start(t, testserver.MariaDB, "--lower-case-table-names=1")
	s.Exec(t, "CREATE DATABASE Shop; CREATE TABLE Shop.Orders (id INT PRIMARY KEY)")
	conn := dial(t, optionsFor(s))
	expect(t, true, conn.Server().FoldsNames)
	expect(t, table.Name{Database: "shop", Table: "orders"}, describe(t, conn, "SHOP", "ORDERS").Name)
	tables, err := conn.Discover(t.Context(), []string{"SHOP"})
	check(t, err)
	expect(t, in("shop", "orders"), namesOf(tables))
}

func TestColumnGrants(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		db := s.NewDatabase(t)
		s.Exec(t, "USE "+db+"; CREATE TABLE part (a INT, b INT, PRIMARY KEY (a, b)); CREATE TABLE whole (a INT, j INT); CREATE TABLE secret (a INT)")
		conn := dial(t, newUser(t, s, db, "SELECT (a) ON "+db+".part", "SELECT (a, j) ON "+db+".whole"))
		names := in(db, "part", "whole", "secret")
		found, err := conn.Describe(t.Context(), names)
		check(t, err)
		if part := found[names[0]]; len(found) != 2 || len(part.Columns) != 1 || part.Key() != nil {
			t.Errorf("got %d tables, and %+v", len(found), part)
		}
		expect(t, []bool{true, false}, []bool{found[names[0]].IsOpen, found[names[1]].IsOpen})
		expect(t, 1, logged.count("only some columns of "+db))
	})
}

func TestCascades(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		elsewhere := s.NewDatabase(t)
		s.Exec(t, "CREATE TABLE "+elsewhere+".far (id INT PRIMARY KEY)")
		conn, db := readerOf(t, s, `CREATE TABLE parent (id INT PRIMARY KEY);
			CREATE TABLE child (p INT, q INT, r INT, CONSTRAINT a FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE,
				CONSTRAINT b FOREIGN KEY (q) REFERENCES `+elsewhere+`.far (id) ON DELETE NO ACTION ON UPDATE SET NULL,
				CONSTRAINT c FOREIGN KEY (r) REFERENCES parent (id) ON DELETE RESTRICT);
			CREATE TABLE unasked (p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
			INSERT INTO parent VALUES (1); INSERT INTO child (p) VALUES (1); DELETE FROM parent`)
		names := in(db, "child", "parent")
		want := []table.ForeignKey{
			{Name: "a", Child: names[0], Parent: names[1], Columns: []string{"p"}, ParentColumns: []string{"id"}, OnDelete: table.Cascade},
			{Name: "b", Child: names[0], Parent: in(elsewhere, "far")[0], Columns: []string{"q"}, ParentColumns: []string{"id"}, OnUpdate: table.SetNull},
		}
		isLogged, err := conn.LogsCascades(t.Context())
		check(t, err)
		expect(t, childWrites(t, s, db+".child") == 2, isLogged)
		expect(t, s.Flavor == testserver.MySQL96, isLogged)
		for _, conn := range []*Conn{conn, dial(t, newUser(t, s, db+"c", "SELECT ON "+db+".child"))} {
			got, err := conn.Cascades(t.Context(), names)
			check(t, err)
			expect(t, want, got)
		}
	})
}

// childWrites counts the log's table maps for a table that are followed by rows.
func childWrites(t *testing.T, s *testserver.Server, name string) (writes int) {
	var id string
	for _, event := range s.Rows(t, "SHOW BINLOG EVENTS") {
		info := event[5]
		if prefix, isMap := strings.CutSuffix(info, " ("+name+")"); isMap {
			id = prefix
		} else if strings.Contains(event[2], "_rows") && id != "" && strings.HasPrefix(info+" ", id+" ") {
			writes++
		}
	}
	return writes
}

func TestIndirectWrites(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		reader, db := readerOf(t, s, `CREATE TABLE base (n INT); CREATE TABLE `+"`au dit`"+` (n INT); CREATE TABLE total (n INT); CREATE TABLE calls (n INT);
			CREATE VIEW front AS SELECT n FROM base; CREATE PROCEDURE work() DO 1;
			CREATE TRIGGER a AFTER INSERT ON base FOR EACH ROW INSERT INTO `+"`au dit`"+` (n) VALUES (NEW.n);
			CREATE TRIGGER b AFTER INSERT ON `+"`au dit`"+` FOR EACH ROW UPDATE total x SET x.n = x.n + 1;
			CREATE TRIGGER c AFTER INSERT ON calls FOR EACH ROW CALL work`)
		trusted := dial(t, newUser(t, s, db+"t", "SELECT, TRIGGER, SHOW VIEW ON "+db+".*"))
		for _, c := range []struct {
			conn    *Conn
			written string
			reached []table.Name
			known   bool
		}{
			{dial(t, optionsFor(s)), "front", in(db, "au dit", "base", "total"), true},
			{trusted, "base", in(db, "au dit", "total"), true},
			{trusted, "total", nil, true},
			{trusted, "calls", nil, false},
			{trusted, "dropped", nil, false},
			{reader, "base", nil, false},
			{reader, "front", nil, false},
		} {
			reached, known, err := c.conn.IndirectWrites(t.Context(), in(db, c.written)[0])
			if err != nil || known != c.known || !slices.Equal(reached, c.reached) {
				t.Errorf("%s: got %v, %v, %v, want %v, %v", c.written, reached, known, err, c.reached, c.known)
			}
		}
	})
}

func BenchmarkDescribe(b *testing.B) {
	for _, flavor := range testserver.All {
		b.Run(string(flavor), func(b *testing.B) {
			s := testserver.Start(b, flavor, "--innodb-file-per-table=OFF")
			db := s.NewDatabase(b)
			var names []table.Name
			for i := range 2000 {
				names = append(names, in(db, fmt.Sprint("t", i))...)
				s.Exec(b, "CREATE TABLE "+names[i].Quoted()+" (id INT PRIMARY KEY, a VARCHAR(20), b JSON, c DATETIME, d DECIMAL(9,2), KEY (c))")
			}
			conn := dial(b, newUser(b, s, db, "SELECT ON *.*"))
			for _, count := range []int{2000, 10, 1} {
				b.Run(fmt.Sprint(count), func(b *testing.B) {
					for b.Loop() {
						_, err := conn.Describe(b.Context(), names[:count])
						check(b, err)
					}
				})
			}
		})
	}
}
