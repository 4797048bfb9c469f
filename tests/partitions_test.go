package tests

import (
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// yearly gives, for each way to partition by year, the column's type, the partitioning, and the bound at a year.
var yearly = map[string][3]string{
	"by_days":    {"DATE", "RANGE (TO_DAYS(d))", "TO_DAYS('%d-01-01')"},
	"by_seconds": {"DATETIME", "RANGE (TO_SECONDS(d))", "TO_SECONDS('%d-01-01')"},
	"by_year":    {"DATETIME(6)", "RANGE (YEAR(d)) SUBPARTITION BY HASH (id) SUBPARTITIONS 2", "%d"},
	"by_unix":    {"TIMESTAMP DEFAULT '2030-01-01'", "RANGE (UNIX_TIMESTAMP(d))", "UNIX_TIMESTAMP('%d-01-01')"},
	"by_column":  {"DATETIME", "RANGE COLUMNS (d)", "'%d-01-01'"},
	"by_number":  {"BIGINT", "RANGE (d)", "%d0101000000"},
}

// onYearly runs statements on a table of each kind. In them {2020} is the partition for that year.
func onYearly(p *harness.Pipeline, statements string) {
	for table, kind := range yearly {
		words := []string{"{t}", table, "{type}", kind[0], "{by}", kind[1]}
		for year := 2020; year < 2030; year++ {
			words = append(words, fmt.Sprintf("{%d}", year), fmt.Sprintf("PARTITION p%d VALUES LESS THAN ("+kind[2]+")", year, year+1))
		}
		p.Exec("SET time_zone = '+00:00'; %s", strings.NewReplacer(words...).Replace(statements))
	}
}

func TestRemovingAnEmptyPartitionCostsNoRecopy(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, cascadeFlavors(testserver.MariaDB), func(t *testing.T, p *harness.Pipeline) {
		onYearly(p, `CREATE TABLE {t} (id INT, d {type}, v INT, PRIMARY KEY (id, d)) PARTITION BY {by}
			({2020}, {2021}, {2022}, {2023}, {2024}, {2025}, {2026}, PARTITION rest VALUES LESS THAN (MAXVALUE));
			INSERT INTO {t} VALUES (1, 20210101000000, 0), (2, 20260101000000, 0)`)
		p.SetMethod(logBased)
		p.Run()
		for _, step := range []struct {
			statements string
			isCopied   bool
		}{
			{`INSERT INTO {t} VALUES (3, 20210101000000, 0), (4, 20211231235959, 0); SET binlog_row_image = MINIMAL; UPDATE {t} SET v = 1;
				SET binlog_row_image = FULL; ALTER TABLE {t} REORGANIZE PARTITION rest INTO ({2027}, PARTITION rest VALUES LESS THAN (MAXVALUE));
				ALTER TABLE {t} TRUNCATE PARTITION p2022, P2023; ALTER TABLE {t} DROP PARTITION p2020; DELETE FROM {t} WHERE d < 20220101000000`, false},
			// The first was emptied before the last run.
			{"ALTER TABLE {t} DROP PARTITION `p2021`", false},
			{"INSERT INTO {t} VALUES (5, 20221231235959, 0); ALTER TABLE {t} TRUNCATE PARTITION p2022", true},
			{"ALTER TABLE {t} DROP PARTITION p2022; INSERT INTO {t} VALUES (6, 20200101000000, 0); ALTER TABLE {t} DROP PARTITION p2023", true},
			{"INSERT INTO {t} VALUES (8, 20260101000000, 0); INSERT INTO {t} VALUES (9, 20240101000000, 0); ALTER TABLE {t} TRUNCATE PARTITION p2024", true},
			{"UPDATE {t} SET d = 20250101000000; ALTER TABLE {t} TRUNCATE PARTITION p2025; INSERT INTO {t} VALUES (7, 20260101000000, 0)", true},
			{"ALTER TABLE {t} DROP PARTITION p2024, p2026", true},
		} {
			before := p.State
			onYearly(p, step.statements)
			p.Run()
			for table := range yearly {
				p.AssertEqualsSource(table)
				p.AssertNoWarnings(table)
				if isCopied := p.Bookmark(table).Text("version") != before.Bookmark(p.Stream(table)).Text("version"); isCopied != step.isCopied {
					t.Errorf("%s: %s: copied is %t", table, step.statements, isCopied)
				}
			}
		}
	})
}

func TestOnlyPartitionsThatAreSureToBeEmptyPass(t *testing.T) {
	t.Parallel()
	const ranges = "PARTITION BY RANGE (v) (PARTITION p0 VALUES LESS THAN (5), PARTITION p1 VALUES LESS THAN (20), PARTITION p2 VALUES LESS THAN (30))"
	const hashed, empty = "PARTITION BY HASH (v) PARTITIONS 2", "; ALTER TABLE {t} TRUNCATE PARTITION p0"
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	cases := map[string]struct {
		layout, statements string
		isWarned           bool
	}{
		"quiet":      {hashed, "DO 0" + empty, false},
		"history":    {"WITH SYSTEM VERSIONING PARTITION BY SYSTEM_TIME (PARTITION p0 HISTORY, PARTITION pn CURRENT)", "UPDATE {t} SET v = 7" + empty, false},
		"later":      {ranges, "INSERT INTO {t} VALUES (2, 9); INSERT INTO {t} VALUES (3, 2)" + empty, true},
		"hashed":     {hashed, "INSERT INTO {t} VALUES (2, 2)" + empty, true},
		"rehashed":   {hashed, "ALTER TABLE {t} ADD PARTITION PARTITIONS 1" + empty, true},
		"unplaced":   {ranges, "INSERT INTO {t} VALUES (2, NULL)" + empty, true},
		"by_default": {ranges, "SET binlog_row_image = MINIMAL; INSERT INTO {t} (id) VALUES (2); SET binlog_row_image = FULL" + empty, true},
		"prepared":   {ranges, "XA START '{x}'; INSERT INTO {t} VALUES (2, 2); XA END '{x}'; XA PREPARE '{x}'; XA COMMIT '{x}'" + empty, true},
		"renamed":    {ranges, "ALTER TABLE {t} REORGANIZE PARTITION p0, p1 INTO (PARTITION p0 VALUES LESS THAN (20))" + empty, true},
		"laid_out":   {ranges, "ALTER TABLE {t} PARTITION BY HASH (v) PARTITIONS 3" + empty, true},
		"every":      {ranges, "ALTER TABLE {t} TRUNCATE PARTITION ALL", true},
	}
	for table, c := range cases {
		p.Exec("CREATE TABLE %s (id INT, v INT DEFAULT 1) %s; INSERT INTO %[1]s VALUES (1, 9)", table, c.layout)
	}
	p.SetMethod(logBased)
	p.Config["on_truncate"] = "warn"
	p.Run()
	for table, c := range cases {
		p.Exec("%s", strings.NewReplacer("{t}", table, "{x}", p.Database).Replace(c.statements))
	}
	p.Run()
	for table, c := range cases {
		if warnings := p.Bookmark(table).Warnings(); strings.Contains(fmt.Sprint(warnings), "emptied") != c.isWarned {
			t.Errorf("%s has the warnings %q", table, warnings)
		}
	}
}

func TestPartitionsRotateUnderFollow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (0), PARTITION kept VALUES LESS THAN (10))")
	p.SetMethod(logBased)
	p.Config["state_interval_seconds"] = 0.05
	process := p.Start("--follow")
	await := func(partition string) {
		t.Helper()
		process.Until(func(oracle.Message) bool {
			return strings.Contains(p.Bookmark("t").Text("empty_partitions"), partition) && len(p.Differences(p.Source("t"))) == 0
		})
	}
	await("p0")
	version := p.Bookmark("t").Text("version")
	for day := 1; day <= 3; day++ {
		p.Exec("ALTER TABLE t ADD PARTITION (PARTITION p%d VALUES LESS THAN (%[1]d00)); ALTER TABLE t DROP PARTITION p%d; INSERT INTO t VALUES (%[1]d)", day, day-1)
		await(fmt.Sprint("p", day))
	}
	process.Kill()
	if p.AssertNoWarnings("t"); p.Bookmark("t").Text("version") != version {
		t.Error("the table was copied again")
	}
}
