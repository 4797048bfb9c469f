package value_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value"
	"tap-mysql/internal/value/typecase"
)

// expectJSON compares the JSON of each row, without its id.
func expectJSON(t *testing.T, rows [][]reading, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows {
		var cells []string
		for _, cell := range row[1:] {
			cells = append(cells, cell.JSON)
		}
		got = append(got, strings.Join(cells, " "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%.2000s\nwant\n%.2000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTimeZonesDoNotShiftValues(t *testing.T) {
	// New York in 2024: 02:00 to 03:00 is skipped on 10 March, and 01:00 to 02:00 comes twice on 3 November.
	const zone = `INSERT INTO mysql.time_zone VALUES (9001, 'N');
		INSERT INTO mysql.time_zone_name VALUES ('Test/New_York', 9001);
		INSERT INTO mysql.time_zone_transition_type VALUES (9001, 0, -18000, 0, 'EST'), (9001, 1, -14400, 1, 'EDT');
		INSERT INTO mysql.time_zone_transition VALUES (9001, 1710054000, 1), (9001, 1730613600, 0);`
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor, "--default-time-zone=+05:45")
			server.Exec(t, zone)
			f := newFixture(t, server)
			created := f.create(t, "instant TIMESTAMP(6) NULL, wall DATETIME, KEY (instant)", `SET time_zone = 'Test/New_York';
				INSERT INTO @t (instant, wall) VALUES ('2024-03-10 03:00:00', '2024-03-10 02:30:00');
				INSERT INTO @t (instant, wall) VALUES ('2024-11-03 01:30:00', '2024-11-03 01:30:00');
				SET time_zone = '-05:00';
				INSERT INTO @t (instant, wall) VALUES ('2024-11-03 01:30:00', '2024-11-03 01:30:00')`)
			rows := f.bothWays(t, created, defaults)
			expectJSON(t, rows,
				`"2024-03-10T07:00:00+00:00" "2024-03-10T02:30:00+00:00"`,
				`"2024-11-03T05:30:00+00:00" "2024-11-03T01:30:00+00:00"`,
				`"2024-11-03T06:30:00+00:00" "2024-11-03T01:30:00+00:00"`)
			f.checkLiterals(t, created, 1, rows)
		})
	}
}

func TestOtherStorageOfMariaDB(t *testing.T) {
	f := newFixture(t, testserver.Start(t, testserver.MariaDB, "--mysql56-temporal-format=OFF", "--column-compression-zlib-wrap=ON"))
	for _, c := range must(typecase.Load("testdata"))(t) {
		if strings.Contains(c.Type, "TIME") && strings.Contains(c.Type, "(0)") || strings.Contains(c.Type, "COMPRESSED") {
			t.Run(c.Place, func(t *testing.T) { f.checkCase(t, c) })
		}
	}
	t.Run("unchecked JSON", func(t *testing.T) {
		created := f.create(t, "v JSON", `SET check_constraint_checks = OFF; INSERT INTO @t (v) VALUES ('{"a":\n'), (''), ('1 2')`)
		expectJSON(t, f.bothWays(t, created, defaults), `"{\"a\":\n"`, "null", `"1 2"`)
	})
	t.Run("YEAR(2)", func(t *testing.T) {
		created := f.create(t, "v YEAR(2), KEY (v)", `INSERT INTO @t (v) VALUES (1901), (1970), (1999), (2000), (2024), (2155), (3000)`)
		rows := f.bothWays(t, created, defaults)
		expectJSON(t, rows, "1901", "1970", "1999", "2000", "2024", "2155", "0")
	})
}

func TestEnumOfTwoBytes(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *fixture) {
		// Before MySQL 8 a table's description must fit in 64 kB. The servers compare each label with every
		// other, which makes the true limit of 65,535 too slow to test here.
		labels := make([]string, 3000)
		for i := range labels {
			labels[i] = fmt.Sprintf("'l%d'", i+1)
		}
		created := f.create(t, "v ENUM("+strings.Join(labels, ",")+") CHARSET ascii COLLATE ascii_bin, KEY (v)",
			"INSERT INTO @t (v) VALUES (1), (255), (256), (3000)")
		rows := f.bothWays(t, created, defaults)
		expectJSON(t, rows, `"l1"`, `"l255"`, `"l256"`, `"l3000"`)
		f.checkLiterals(t, created, 1, rows)
	})
}

func TestLargeValues(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *fixture) {
		// Past 64 kB, binary JSON has wider offsets and holds 32-bit integers in its entries.
		long := strings.Repeat("é", 40000)
		document := `{"a":[-70000,70000,-1,true,"` + long + `"],"b":-70000,"c":{"d":1.5}}`
		created := f.create(t, "j JSON, t MEDIUMTEXT CHARSET latin1", "INSERT INTO @t (j, t) VALUES ('"+document+"', '"+long+"')")
		expectJSON(t, f.bothWays(t, created, defaults), document+` "`+long+`"`)
	})
}

func TestValuesThatTheServerFillsIn(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *fixture) {
		created := f.create(t, "j JSON NOT NULL, e ENUM('a','b') NOT NULL, d DATE NOT NULL", "SET @unused = 0 /*M! , check_constraint_checks = OFF */; INSERT INTO @t () VALUES ()")
		expectJSON(t, f.bothWays(t, created, defaults), `null "a" null`)
	})
}

func TestOpaqueValuesInJSON(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *fixture) {
		if f.Flavor == testserver.MariaDB {
			return // its JSON is text
		}
		from := f.create(t, "a BIT(9), b BLOB, c YEAR, d TIMESTAMP(3) NULL, e DATE, f FLOAT, g TIME(6), h BINARY(2), i ENUM('x'), j DECIMAL(30,10), k VARBINARY(4)",
			`INSERT INTO @t VALUES (1, 257, 'blob', 2024, '2024-01-02 03:04:05.678', '2023-02-31', 1.1, '-838:59:59', 'a', 'x', -0.5, 'ab'),
				(2, 0, '', 0, 0, 0, 0, '838:59:59', '', 'x', 0, '')`)
		created := f.create(t, "v JSON", `INSERT INTO @t (v) SELECT JSON_ARRAY(a, b, c, d, e, f, g, h, i, j, k, TIME'-838:59:59', X'CAFE',
			CAST('ab' AS BINARY), CONCAT(k, k)) FROM `+from.Name.Table)
		if got := f.bothWays(t, created, defaults)[0][1].JSON; !strings.Contains(got, `"base64:type252:YmxvYg==",`) {
			t.Errorf("got %s", got)
		}
	})
}

func TestViewsOfExpressions(t *testing.T) {
	cases := [][2]string{
		{"i + 1", "8"}, {"-i", "-7"}, {"i / 2", "3.5000"}, {"i DIV 2", "3"}, {"i > 0", "1"}, {"FLOOR(d)", "1"}, {"ROUND(d, 1)", "1.5"},
		{"~i", "18446744073709551608"}, {"IF(i, d, i)", "1.50"}, {"f * 2", "3"}, {"COALESCE(f, f)", "1.5"},
		{"NULL", "null"}, {"'é'", `"é"`}, {"CONCAT(s, i)", `"é7"`}, {"CONVERT(s USING utf16)", `"é"`}, {"COALESCE(e, e)", `"b"`},
		{"UNHEX('AB')", `"AB"`}, {"DATE(t)", `"2024-01-02T00:00:00+00:00"`}, {"TIME(t)", `"03:04:05"`}, {"YEAR(t)", "2024"},
		{"t + INTERVAL 1 DAY", `"2024-01-03T03:04:05+00:00"`}, {"COALESCE(DATE(t), t)", `"2024-01-02T00:00:00+00:00"`},
		{"POINT(i, i)", `{"type":"Point","coordinates":[7,7]}`}, {"JSON_UNQUOTE('\"x\"')", `"x"`}, {"b", "258"}, {"b + 0", "258"},
		{"SUM(i)", "7"}, {"COUNT(*)", "1"}, {"AVG(d)", "1.500000"}, {"MAX(t)", `"2024-01-02T03:04:05+00:00"`}, {"MAX(e)", `"b"`},
		{"MAX(y)", "2024"}, {"GROUP_CONCAT(s)", `"é"`}, {"MAX(b)", "258"},
		{"CAST(COALESCE(b, b) AS UNSIGNED)", "258"}, {"COALESCE(y, y)", "2024"}, {"(SELECT y)", "2024"},
	}
	onEachServer(t, func(t *testing.T, f *fixture) {
		base := f.create(t, "i INT, d DECIMAL(5,2), f FLOAT, s VARCHAR(5) CHARSET latin1, e ENUM('a','b'), t DATETIME, y YEAR, b BIT(10)",
			"INSERT INTO @t VALUES (1, 7, 1.5, 1.5, 'é', 'b', '2024-01-02 03:04:05', 2024, 258)").Name.Table
		for i, c := range cases {
			t.Run(c[0], func(t *testing.T) {
				name := fmt.Sprint("v", i)
				f.write(t, fmt.Sprintf("CREATE VIEW %s AS SELECT id, %s AS v FROM %s", name, c[0], base))
				for _, clauses := range []string{"", "ORDER BY v, RAND()"} {
					expectJSON(t, f.selected(t, f.describe(t, name), defaults, clauses), c[1])
				}
			})
		}
	})
}

// MariaDB declares these as BIT and sends digits. On MySQL they are refused, as TestMismatches shows.
func TestViewsOfBitsOnMariaDB(t *testing.T) {
	f := newFixture(t, testserver.Shared(t, testserver.MariaDB))
	base := f.create(t, "a BIT(1), b BIT(8)", "INSERT INTO @t VALUES (1, 0, 1)").Name.Table
	f.write(t, "CREATE VIEW v AS SELECT id, COALESCE(a, a) a, (SELECT b) b FROM "+base)
	expectJSON(t, f.selected(t, f.describe(t, "v"), defaults, ""), "false 1")
}

func TestLiteralsUseTheIndex(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *fixture) {
		types := []string{"BIGINT UNSIGNED", "DECIMAL(30,4)", "DOUBLE", "VARCHAR(20) CHARSET latin1 COLLATE latin1_german2_ci",
			"CHAR(20) CHARSET utf16", "VARCHAR(20) COLLATE utf8mb4_bin", "VARBINARY(20)", "DATE", "DATETIME", "TIMESTAMP(3) NULL", "TIME"}
		for _, name := range types {
			created := f.create(t, "v "+name+", KEY (v)", "INSERT INTO @t (v) VALUES (20240102030405), (20240103030406), (20240104030407)")
			column := &created.Columns[1]
			literal := must(value.Literal(column, f.selected(t, created, defaults, "ORDER BY id")[1][1].Token))(t)
			plan := f.query(t, fmt.Sprintf("EXPLAIN FORMAT=TRADITIONAL SELECT * FROM %s FORCE INDEX (v) WHERE %s > %s", created.Name.Quoted(), table.Quote("v"), literal))
			if access := plan[0].Text(3) + " " + plan[0].Text(4); !strings.Contains(access, "range") {
				t.Errorf("%s > %s is read by %q, want a range", name, literal, access)
			}
		}
	})
}
