package tests

import (
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

const declaredPeriod = "s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)"

func TestSystemVersionedTablesSendTheirCurrentRows(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	tables := map[string]string{
		"hidden":   "(id INT PRIMARY KEY, v INT, last TIMESTAMP(6) NULL) WITH SYSTEM VERSIONING",
		"declared": "(id INT PRIMARY KEY, " + declaredPeriod + ", v INT) WITH SYSTEM VERSIONING",
		"hashed":   "(id INT PRIMARY KEY, v INT, body TEXT, UNIQUE (body)) WITH SYSTEM VERSIONING",
		"partly":   "(id INT PRIMARY KEY, v INT WITHOUT SYSTEM VERSIONING, w INT) WITH SYSTEM VERSIONING",
		"parted":   "(id INT PRIMARY KEY, v INT) WITH SYSTEM VERSIONING PARTITION BY SYSTEM_TIME (PARTITION past HISTORY, PARTITION now CURRENT)",
	}
	onEach := func(statements string) {
		for name, body := range tables {
			p.Exec(strings.NewReplacer("{t}", name, "{body}", body).Replace(statements))
		}
	}
	onEach("CREATE TABLE {t} {body}; INSERT INTO {t} (id, v) SELECT seq, 0 FROM seq_1_to_20; UPDATE {t} SET v = 1 WHERE id < 3")
	p.SetMethod(logBased)
	p.Run()
	for _, step := range []struct {
		statements       string
		records, deletes int
	}{
		{"UPDATE {t} SET v = 2 WHERE id = 1; DELETE FROM {t} WHERE id = 2; UPDATE {t} SET id = 30 WHERE id = 3", 2, 2},
		{"INSERT INTO {t} (id, v) VALUES (2, 5); DELETE HISTORY FROM {t}", 1, 0},
		{"SET binlog_row_image = MINIMAL; UPDATE {t} SET v = 3 WHERE id = 4; DELETE FROM {t} WHERE id = 5", 1, 1},
		{"UPDATE {t} SET v = 4 WHERE id = 6; SET system_versioning_alter_history = KEEP; ALTER TABLE {t} ADD later BIGINT; " +
			"UPDATE {t} SET id = 31, later = 1 WHERE id = 7; DELETE FROM {t} WHERE id = 8", 2, 2},
	} {
		onEach(step.statements)
		run := p.Run()
		for name := range tables {
			run.AssertSent(name, step.records, step.deletes)
			p.AssertEqualsSource(name)
			p.AssertNoWarnings(name)
		}
	}

	onEach("REPLACE INTO {t} (id, v) VALUES (9, 9); INSERT INTO {t} (id) VALUES (10) ON DUPLICATE KEY UPDATE v = 10")
	p.Exec("CREATE OR REPLACE TABLE hashed (id INT PRIMARY KEY, v INT); INSERT INTO hashed VALUES (1, 1); ALTER TABLE hashed ADD SYSTEM VERSIONING")
	p.Run()
	onEach("UPDATE {t} SET v = 11; DELETE FROM {t} WHERE id = 1")
	run := p.Run()
	for name := range tables {
		run.AssertNoReload(name, 20)
		p.AssertEqualsSource(name)
	}
}

func TestVersioningByTransactionIsRefusedUnderTheLog(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY, %s) WITH SYSTEM VERSIONING", strings.ReplaceAll(declaredPeriod, "TIMESTAMP(6)", "BIGINT UNSIGNED"))
	p.SetMethod(logBased)
	if run := p.TryRun(); run.ExitCode == 0 || !strings.Contains(run.Stderr, "use FULL_TABLE") {
		t.Errorf("exit code %d: %s", run.ExitCode, run.Stderr)
	}
	p.SetMethod(fullTable)
	p.Run()
}
