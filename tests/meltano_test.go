package tests

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/tests/harness"
)

// The project's own meltano.yml, with the method in the catalog and a switch by editing Meltano's state.
func TestMeltanoIntoJSONL(t *testing.T) {
	t.Parallel()
	p, target := onMySQL84(t), harness.TargetJSONL(t)
	createOrders(p, 50)
	meltano := p.Meltano(target)
	meltano.Extras["metadata"] = map[string]any{
		p.Stream("orders"): map[string]any{"replication-method": incremental, "replication-key": "updated_at"},
	}
	meltano.Run()
	if count := len(target.JSONLRecords(p.Stream("orders"))); count != 50 {
		t.Fatalf("the first run wrote %d records", count)
	}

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
