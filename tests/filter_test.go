package tests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

const tenantFilter = "tenant IN ('café', 'b') AND (score IS NULL OR score BETWEEN 1 AND 5)"

func createTenants(p *harness.Pipeline) {
	p.Exec(`CREATE TABLE notes (
		id INT PRIMARY KEY, tenant VARCHAR(20) COLLATE utf8mb4_unicode_ci, score INT, body VARCHAR(40),
		updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6));
		INSERT INTO notes (id, tenant, score, body) VALUES
		(1, 'café', 1, 'in'), (2, 'CAFE', NULL, 'in'), (3, 'b', 5, 'in'), (4, 'thé', 1, 'secret'), (5, NULL, 1, 'secret'), (6, 'b', 6, 'secret')`)
	p.SetOption("notes", "where", tenantFilter)
	p.Config["select"] = []string{"*-notes", "!*-notes.tenant"}
}

func assertEqualsFiltered(p *harness.Pipeline, where string) {
	source := p.Source("notes")
	source.Where, source.Omit = where, []string{"tenant"}
	p.AssertEquals(source)
}

func assertNoSecret(t *testing.T, run *harness.Run) {
	t.Helper()
	if bytes.Contains(run.Stdout, []byte("secret")) {
		t.Errorf("a value from outside the filter was sent:\n%s", run.Stdout)
	}
}

func TestRowsEnterAndLeaveAFilterInTheLog(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, testserver.All, func(t *testing.T, p *harness.Pipeline) {
		createTenants(p)
		p.SetMethod(logBased)
		p.Run().AssertSent("notes", 3, 0)
		p.Exec(`UPDATE notes SET tenant = 'thé', body = 'secret' WHERE id = 1;
			UPDATE notes SET score = 2, body = 'in' WHERE id = 6;
			UPDATE notes SET score = 2 WHERE id = 4; DELETE FROM notes WHERE id IN (4, 5);
			ALTER TABLE notes MODIFY tenant VARCHAR(20) COLLATE utf8mb4_unicode_ci AFTER body;
			INSERT INTO notes (id, tenant, body) VALUES (7, 'Cafè', 'in'), (8, 'crème', 'secret');
			DELETE FROM notes WHERE id = 2`)
		run := p.Run()
		run.AssertSent("notes", 2, 2)
		assertNoSecret(t, run)
		assertEqualsFiltered(p, tenantFilter)
	})
}

func TestFilterHoldsInEachMethodTheSweepAndTheBridge(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createTenants(p)
	random := rand.New(rand.NewPCG(1, 2))
	for round, method := range []string{fullTable, incremental, logBased, incremental, incremental, logBased, fullTable, logBased} {
		for range 15 {
			tenant, score := []string{"'café'", "'CAFÉ '", "'b'", "'thé'", "NULL"}[random.IntN(5)], random.IntN(8)
			p.Exec(`REPLACE INTO notes (id, tenant, score, body) SELECT %d, tenant, score, IF(%s, 'in', 'secret')
				FROM (SELECT CONVERT(%s USING utf8mb4) COLLATE utf8mb4_unicode_ci AS tenant, %d AS score) v`, random.IntN(20), tenantFilter, tenant, score)
		}
		p.SetMethod(method)
		if round == 5 {
			p.EditState("notes", harness.Bookmark{"log_file": nil, "log_pos": nil, "gtid": nil})
		}
		assertNoSecret(t, p.Run())
		if method != incremental {
			assertEqualsFiltered(p, tenantFilter)
		}
	}
}

func TestChangedFilterRecopies(t *testing.T) {
	t.Parallel()
	for _, method := range []string{incremental, logBased} {
		p := onMySQL84(t)
		createTenants(p)
		p.SetMethod(method)
		p.Run()
		p.SetOption("notes", "where", fmt.Sprintf("  (%s)", tenantFilter))
		p.Run().AssertNoReload("notes", 3)
		p.SetOption("notes", "where", "id > 2")
		p.Run().AssertLogged("the row filter changed")
		assertEqualsFiltered(p, "id > 2")
	}
}

func TestFilterOnATableWithNoKey(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE notes (tenant VARCHAR(20), body VARCHAR(20))")
	p.SetOption("notes", "where", "tenant = 'café'")
	p.SetMethod(logBased)
	p.Run()
	p.Exec("INSERT INTO notes VALUES ('CAFÉ', 'in'), ('thé', 'secret')")
	run := p.Run()
	run.AssertSent("notes", 1, 0)
	run.AssertNoReload("notes", 1)
	assertNoSecret(t, run)
}

func TestFilterThatCannotBeGuaranteedIsRefusedBeforeAnyRow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createTenants(p)
	for where, reason := range map[string]string{"tenant = 7": "convert", "tenat = 'b'": "tenat", "body LIKE 'i%'": "body like"} {
		p.SetOption("notes", "where", where)
		run := p.TryRun()
		run.AssertFailed(2, reason)
		run.AssertSent("notes", 0, 0)
	}
}
