package tests

import (
	"context"
	"slices"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestParallelRangesCoverTheTableAndResume(t *testing.T) {
	t.Parallel()
	const rows = 3000
	for name, key := range map[string]struct{ columns, names, values string }{
		"dense":     {"id INT", "id", "n - 1000"},
		"sparse":    {"id BIGINT UNSIGNED", "id", "IF(n < 2990, n, 18446744073709551615 - n * n)"},
		"composite": {"tenant VARCHAR(9), id INT", "tenant, id", "IF(n % 100 = 0, 'Small', 'large'), n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			p.Exec("CREATE TABLE wide (%s, body TEXT, PRIMARY KEY (%s)); INSERT INTO wide SELECT %s, REPEAT('x', 5000) FROM %s",
				key.columns, key.names, key.values, harness.Numbers(rows))
			p.Config["parallelism"], p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 4, 220, 0
			process := p.Start()
			process.UntilState()
			for ranges := 0; ranges < 2; {
				list, _ := process.UntilState().Bookmark(p.Stream("wide"))["copy_ranges"].([]any)
				ranges = len(list)
			}
			process.UntilState() // The last one may have held only the division.
			process.Kill()
			if resent := p.Run().Counts("wide").Records; resent > rows-2*220 {
				t.Errorf("the resumed copy sent %d of %d rows", resent, rows)
			}
			p.AssertEqualsSource("wide")
			p.Run().AssertSent("wide", rows, 0)
		})
	}
}

func TestMaxRowsPerSecondBoundsAChunk(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 250)
	p.Config["max_rows_per_second"], p.Config["state_interval_seconds"] = 100, 0
	if states := len(p.Run().States); states < 3 {
		t.Errorf("250 rows came in %d chunks", states)
	}
	p.AssertEqualsSource("orders")
}

func TestMaxThreadsRunningPausesCopyAndVerify(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB))
	createOrders(p, 10)
	delivered := harness.WriteFile(t, "out.jsonl", p.Run().Stdout)
	p.Config["max_threads_running"] = 2
	holder := p.Server.Session(t)
	if _, err := holder.ExecContext(context.Background(), "DO GET_LOCK('busy', 0)"); err != nil {
		t.Fatal(err)
	}
	waited := make(chan error)
	for range 3 {
		go func() {
			_, err := p.Server.DB.ExecContext(context.Background(), "DO GET_LOCK('busy', 600), RELEASE_LOCK('busy')")
			waited <- err
		}()
	}
	for p.Server.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE = 'User lock'") != "3" {
		continue
	}
	process := p.Start()
	process.AwaitLog("paused while the source is busy")
	// With nothing to repair, stdout stays empty.
	verification := p.Start("verify", "--against", delivered, "--repair")
	verification.AwaitLog("paused while the source is busy")
	_, err := holder.ExecContext(context.Background(), "DO RELEASE_LOCK('busy')")
	if errs := []error{err, <-waited, <-waited, <-waited}; slices.ContainsFunc(errs, func(err error) bool { return err != nil }) {
		t.Fatal(errs)
	}
	verification.Wait().AssertSucceeded()
	process.Wait().AssertSucceeded()
	p.AssertEqualsSource("orders")
}
