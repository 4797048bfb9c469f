package tests

import (
	"regexp"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestLimitOnPreparedStatements(t *testing.T) {
	t.Parallel()
	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor)
			t.Run("none is allowed", func(t *testing.T) { checkWithoutPreparedStatements(t, harness.New(t, server)) })
			t.Run("the log alone needs none", func(t *testing.T) { checkLogWithoutPreparedStatements(t, harness.New(t, server)) })
			t.Run("another client holds them", func(t *testing.T) { checkWaitForPreparedStatement(t, harness.New(t, server)) })
		})
	}
}

func checkWithoutPreparedStatements(t *testing.T, p *harness.Pipeline) {
	createOrders(p, 3)
	p.SetMethod(logBased)
	against := harness.WriteFile(t, "messages.jsonl", p.Run().Stdout)
	for _, args := range [][]string{{}, {"check"}, {"verify", "--against", against}} {
		p.State = nil
		p.Exec("SET GLOBAL max_prepared_stmt_count = 0")
		result := p.Command(args...)
		result.AssertFailed(1, "max_prepared_stmt_count is 0", "FLOAT")
		remedy := regexp.MustCompile(`SET GLOBAL [^;]+`).FindString(result.LastLine())
		if remedy == "" {
			t.Fatalf("%q gave no remedy: %s", args, result.LastLine())
		}
		p.Exec(remedy)
		p.Command(args...).AssertSucceeded()
	}
}

func checkLogWithoutPreparedStatements(t *testing.T, p *harness.Pipeline) {
	p.Exec("SET GLOBAL max_prepared_stmt_count = DEFAULT; CREATE TABLE t (id INT PRIMARY KEY)")
	p.SetMethod(logBased)
	p.Run()
	p.Exec("SET GLOBAL max_prepared_stmt_count = 0; INSERT INTO t VALUES (1)")
	result := p.Command("check")
	result.AssertSucceeded()
	assertPrinted(t, result, "a copy would fail", "SET GLOBAL max_prepared_stmt_count")
	p.Run().AssertSent("t", 1, 0)
}

func checkWaitForPreparedStatement(t *testing.T, p *harness.Pipeline) {
	createOrders(p, 3)
	p.Exec("SET GLOBAL max_prepared_stmt_count = 1")
	other := p.Server.Session(t)
	execIn(t, other, "PREPARE held FROM 'SELECT 1'")
	tap := p.Start()
	tap.AwaitLog("waiting, because every prepared statement that the server allows is in use")
	execIn(t, other, "DEALLOCATE PREPARE held")
	run := tap.Wait()
	run.AssertSucceeded()
	run.AssertSent("orders", 3, 0)
	p.AssertEqualsSource("orders")
}
