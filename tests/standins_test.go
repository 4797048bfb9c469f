package tests

import (
	"os"
	"slices"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// oddKeys has rows whose keys would be the same if they were sent like other columns.
const oddKeys = `SET sql_mode = 'ALLOW_INVALID_DATES';
	CREATE TABLE days (k DATE PRIMARY KEY, v INT);
	INSERT INTO days VALUES ('0000-00-00', 1), ('2023-02-31', 2), ('2023-00-00', 3), ('0001-01-01', 4);
	CREATE TABLE times (k DATETIME(6), stamp TIMESTAMP DEFAULT 0, v INT, PRIMARY KEY (k, stamp));
	INSERT INTO times VALUES (0, 0, 1), ('0000-00-00 00:00:00.000001', 0, 2), (0, '2024-01-02', 3), ('2023-02-30 01:02:03', 0, 4);
	CREATE TABLE codes (k CHAR(1) COLLATE cp1250_bin PRIMARY KEY, v INT);
	INSERT INTO codes VALUES (X'81', 1), (X'83', 2), (X'88', 3), ('?', 4);
	CREATE TABLE halves (k VARCHAR(1) COLLATE ucs2_bin PRIMARY KEY, v INT);
	INSERT INTO halves VALUES (X'D800', 1), (X'D801', 2), (X'DC00', 3), (X'FFFD', 4)`

var oddKeyTables = []string{"days", "times", "codes", "halves"}

// TestOddKeysGetStandInsThatTargetsLoad also tries the Python targets with TAP_ALL_FLAVORS.
func TestOddKeysGetStandInsThatTargetsLoad(t *testing.T) {
	loaders := []string{ownLoader}
	if os.Getenv("TAP_ALL_FLAVORS") != "" {
		loaders = append(loaders, labsPostgres, wisePostgres)
	}
	onEachLoader(t, loaders, func(t *testing.T, d *destination) {
		sync := func(statements, want string) harness.Result {
			t.Helper()
			for _, table := range oddKeyTables {
				d.Exec("SET sql_mode = 'ALLOW_INVALID_DATES'; "+statements, table)
			}
			run := d.pipe()
			run.AssertSucceeded()
			for _, table := range oddKeyTables {
				if got := d.pg.Value(t, `SELECT string_agg(v::text, ' ' ORDER BY v) FROM `+d.schema+"."+table+` WHERE _sdc_deleted_at IS NULL`); got != want {
					t.Errorf("after %q, %s holds %s", statements, table, got)
				}
			}
			return run
		}
		d.Exec(oddKeys)
		d.Config["chunk_rows"] = 1
		sync("DO '%s'", "1 2 3 4").AssertLogged("were sent with stand-ins")
		sync("UPDATE %s SET v = 5 WHERE v = 1; DELETE FROM %[1]s WHERE v = 2", "3 4 5").AssertLogged("were sent with stand-ins")
		sync("SET binlog_row_image = MINIMAL; UPDATE %s SET v = 6 WHERE v = 3", "4 5 6")

		// The warning's remedy.
		d.Exec("UPDATE days SET k = '0001-01-01' + INTERVAL v YEAR WHERE v > 4")
		sync("DO '%s'", "4 5 6")
		d.assertEqual("days")
	})
}

func TestVerifyFindsTheRowBehindAStandIn(t *testing.T) {
	t.Parallel()
	p, pg := harness.New(t, testserver.Shared(t, testserver.MariaDB)), testserver.SharedPostgres(t)
	target := harness.TargetPG(t, pg)
	p.Exec(oddKeys)
	p.SetMethod(logBased)
	p.RunInto(target)
	against := []string{"verify", "--against", pg.URL()}
	for _, table := range oddKeyTables {
		p.Exec("UPDATE %s SET v = 7 WHERE v = 3", table)
	}
	p.Command(against...).AssertSucceeded() // Those rows only wait for the next run.
	p.RunInto(target)
	for _, table := range oddKeyTables {
		p.Exec("SET sql_log_bin = 0; UPDATE %s SET v = 5 WHERE v = 1; DELETE FROM %[1]s WHERE v = 2; SET sql_log_bin = 1", table)
	}
	target.Load(p.Command(slices.Concat(against, []string{"--repair"})...).Stdout)
	p.Command(against...).AssertSucceeded()
	for _, table := range oddKeyTables {
		if got := pg.Value(t, `SELECT sum(v) FROM `+harness.TargetSchema+"."+table+` WHERE _sdc_deleted_at IS NULL`); got != "16" {
			t.Errorf("the values of %s add up to %s", table, got)
		}
	}
}
