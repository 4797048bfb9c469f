package source

import (
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

func TestFormulas(t *testing.T) {
	const inputs = "i INT, `größe` VARCHAR(20), c CHAR(2), j JSON, d DATE, dt DATETIME(3), ts TIMESTAMP NULL, t TIME, " +
		"due DATETIME DEFAULT NOW(), local DATE AS (DATE(ts)) VIRTUAL, kept DATE AS (DATE(ts)) STORED"
	// Each definition has its inputs, and how its value varies.
	everywhere := map[string]string{
		"INT AS (i * 2 + 1.5)": "i steady",
		"TEXT AS (CONCAT(UPPER(`größe`), ' `i`, now() \\'', i))":  "größe,i steady",
		"TEXT AS (JSON_UNQUOTE(JSON_EXTRACT(j, '$.a')))":          "j steady",
		"INT AS (CASE WHEN i IN (1, 2) THEN i DIV 2 ELSE -i END)": "i steady",
		"INT AS (YEAR(d) + WEEK(d, 3))":                           "d steady",
		"DATE AS (DATE(dt) + INTERVAL i DAY)":                     "dt,i steady",
		"TEXT AS (DATE_FORMAT(d, '%Y-%m'))":                       "d steady",
		"INT AS (IF(ts IS NULL, 1, NULL))":                        "ts steady",
		"INT AS (YEAR(kept))":                                     "kept steady",
		"INT AS (YEAR(local))":                                    "local by session",
		"INT AS (HOUR(ts))":                                       "ts by session",
		"TIMESTAMP(3) AS (dt)":                                    "dt by session",
		"DATETIME AS (FROM_UNIXTIME(i))":                          "i by session",
		"TEXT AS (DATE_FORMAT(d, '%M'))":                          "d by session",
		"TEXT AS (DAYNAME(d))":                                    "d by session",
		"DOUBLE AS (i / 3)":                                       "i by session",
		"INT AS (LENGTH(c))":                                      "c by session",
		"DATE AS (CAST(`größe` AS DATE))":                         "größe by session",
		"DATETIME AS (dt)":                                        "dt by session",
		"DATETIME AS (CAST(t AS DATETIME))":                       "t volatile",
	}
	onMariaDB := map[string]string{
		"BIGINT AS (UNIX_TIMESTAMP(ts))": "ts steady",
		"BIGINT AS (UNIX_TIMESTAMP(dt))": "dt by session",
		"INT AS (WEEK(d))":               "d by session",
		"INT AS (i + @x)":                "i by session",
		"INT AS (DATEDIFF(NOW(), d))":    "d volatile",
		"DATETIME AS (DEFAULT(due))":     "due volatile",
	}
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		parts, wants := []string{inputs}, map[string][2]string{}
		for _, cases := range []map[string]string{everywhere, onMariaDB} {
			for definition, want := range cases {
				if everywhere[definition] != "" || s.Flavor == testserver.MariaDB {
					name := fmt.Sprint("g", len(parts))
					parts, wants[name] = append(parts, name+" "+definition), [2]string{definition, want}
				}
			}
		}
		conn, db := readerOf(t, s, "CREATE TABLE t ("+strings.Join(parts, ", ")+")")
		live := describe(t, conn, db, "t")
		for name, want := range wants {
			column, varies := live.Column(name), "steady"
			if live.Computes(column, func(f *table.Formula) bool { return f.Volatile }) {
				varies = "volatile"
			} else if live.MayLogAnotherValue(column) {
				varies = "by session"
			}
			if got := strings.Join(column.Formula.Inputs, ",") + " " + varies; got != want[1] {
				t.Errorf("%s: got %s, want %s", want[0], got, want[1])
			}
		}
	})
}
