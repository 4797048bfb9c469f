package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func batchConfig(t *testing.T, compression string) map[string]any {
	t.Helper()
	return map[string]any{
		"encoding":   map[string]any{"format": "jsonl", "compression": compression},
		"storage":    map[string]any{"root": "file://" + t.TempDir(), "prefix": "test-"},
		"batch_size": 40,
	}
}

func assertCounts(t *testing.T, run *harness.Run, table string, want harness.Counts) {
	t.Helper()
	if got := run.Counts(table); got != want {
		t.Errorf("%s got %+v, want %+v", table, got, want)
	}
}

func TestFirstCopyIsSentInBatches(t *testing.T) {
	t.Parallel()
	for _, compression := range []string{"gzip", "none"} {
		p := onMySQL84(t)
		createOrders(p, 100)
		p.Exec("CREATE TABLE keyless SELECT id, item FROM orders")
		p.Config["batch_config"] = batchConfig(t, compression)
		run := p.Run()
		for _, table := range []string{"orders", "keyless"} {
			assertCounts(t, run, table, harness.Counts{Records: 100, Schemas: 1, Batches: 3})
		}
		p.AssertEqualsSource("orders", "keyless")

		// A later copy has rows to retire, which needs versions.
		p.Exec("DELETE FROM orders WHERE id = 1")
		assertCounts(t, p.Run(), "orders", harness.Counts{Records: 99, Schemas: 1, Activations: 1})
		p.AssertEqualsSource("orders", "keyless")

		p.Config["activate_version"] = false
		assertCounts(t, p.Run(), "orders", harness.Counts{Records: 99, Schemas: 1, Batches: 3})
	}
}

func TestBatchedCopyResumesWithoutRetiringItsRows(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 100)
	p.SetMethod(logBased)
	p.Config["batch_config"], p.Config["state_interval_seconds"] = batchConfig(t, "none"), 0
	p.State = p.Run().States[0]
	p.Config["batch_config"] = nil
	assertCounts(t, p.Run(), "orders", harness.Counts{Records: 60, Schemas: 1})
	p.AssertEqualsSource("orders")
}

func TestBatchedCopyForANamedTargetResumesInFilesAndIsActivated(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 100)
	p.SetMethod(logBased)
	p.Config["batch_config"], p.Config["state_interval_seconds"], p.Config["target"] = batchConfig(t, "none"), 0, labsPostgres
	p.State = p.Run().States[0]
	assertCounts(t, p.Run(), "orders", harness.Counts{Records: 60, Schemas: 1, Batches: 2, Activations: 1})
	p.AssertEqualsSource("orders")
}

func TestBatchesThenChangesLoadIntoPostgres(t *testing.T) {
	t.Parallel()
	p, pg := onMySQL84(t), testserver.StartPostgres(t)
	target := harness.TargetPostgres(t, pg)
	createOrders(p, 100)
	p.SetMethod(logBased)
	p.Config["batch_config"] = batchConfig(t, "gzip")
	target.Load(p.Run().Stdout)
	p.Exec("DELETE FROM orders WHERE id = 1; UPDATE orders SET price = 1000 WHERE id = 2")
	target.Load(p.Run().Stdout)
	got := pg.Value(t, "SELECT count(*) || ' ' || sum(price) FROM "+harness.TargetSchema+".orders WHERE _sdc_deleted_at IS NULL")
	if want := p.Server.Value(t, "SELECT CONCAT(COUNT(*), ' ', SUM(price)) FROM "+p.Database+".orders"); got != want {
		t.Errorf("PostgreSQL has the count and sum %s, want %s", got, want)
	}
}
