package tests

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// switchThroughMeltano loads 50 orders under INCREMENTAL, deletes one and changes another, switches
// to LOG_BASED by editing Meltano's state, and runs again.
func switchThroughMeltano(t *testing.T, p *harness.Pipeline, target *harness.Target, afterFirstRun func()) {
	t.Helper()
	createOrders(p, 50)
	meltano := p.Meltano(target)
	meltano.Extras["metadata"] = map[string]any{
		p.Stream("orders"): map[string]any{"replication-method": incremental, "replication-key": "updated_at"},
	}
	meltano.Run()
	afterFirstRun()

	p.Exec("DELETE FROM orders WHERE id = 7; UPDATE orders SET item = 'changed' WHERE id = 8")
	state := meltano.State()
	bookmark := state.Bookmark(p.Stream("orders"))
	if bookmark.Text("replication_method") != incremental {
		t.Fatalf("Meltano saved %v", state)
	}
	bookmark["replication_method"] = logBased
	meltano.SetState(state)
	meltano.Run()

	after := meltano.State().Bookmark(p.Stream("orders"))
	if after.Text("replication_method") != logBased || after.Text("version") != bookmark.Text("version") {
		t.Errorf("the bookmark went from %v to %v", bookmark, after)
	}
}

func TestMeltanoIntoJSONL(t *testing.T) {
	t.Parallel()
	p, target := onMySQL84(t), harness.TargetJSONL(t)
	switchThroughMeltano(t, p, target, func() {
		if count := len(target.JSONLRecords(p.Stream("orders"))); count != 50 {
			t.Fatalf("the first run wrote %d records", count)
		}
	})

	got := map[string]string{}
	for _, record := range target.JSONLRecords(p.Stream("orders"))[50:] {
		got[record.Field("id")] = record.Field("item")
		if record.IsDelete() {
			got[record.Field("id")] = "deleted"
		}
	}
	delete(got, "50") // The row at the key's boundary may come again.
	if diff := cmp.Diff(map[string]string{"7": "deleted", "8": `"changed"`}, got); diff != "" {
		t.Errorf("the second run (-want +got):\n%s", diff)
	}
}

func TestMeltanoIntoPostgres(t *testing.T) {
	t.Parallel()
	p, pg := onMySQL84(t), testserver.StartPostgres(t)
	const loaded = harness.TargetSchema + ".orders"
	assertEqual := func() {
		t.Helper()
		want := p.Server.Rows(t, "SELECT id, item, price, updated_at FROM "+p.Database+".orders ORDER BY id")
		got := pg.Rows(t, "SELECT id, item, price, to_char(updated_at, 'YYYY-MM-DD HH24:MI:SS.US') FROM "+loaded+
			" WHERE _sdc_deleted_at IS NULL ORDER BY id")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("-MySQL +PostgreSQL:\n%s", diff)
		}
	}
	var firstLoad string
	switchThroughMeltano(t, p, harness.TargetPostgres(t, pg), func() {
		assertEqual()
		firstLoad = pg.Value(t, "SELECT MAX(_sdc_batched_at) FROM "+loaded)
	})

	assertEqual()
	rewritten := pg.Value(t, "SELECT string_agg(id::text, ',' ORDER BY id) FROM "+loaded+
		" WHERE id <> 50 AND _sdc_batched_at > '"+firstLoad+"'")
	if rewritten != "7,8" {
		t.Errorf("the second run wrote rows %s, want 7,8", rewritten)
	}
}
