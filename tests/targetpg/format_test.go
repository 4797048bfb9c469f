package targetpg

import (
	"os"
	"testing"

	"tap-mysql/internal/singer"
)

// The sample is a database as format 1 left it. Every later release must go on from it, so it never changes.
func TestDatabaseOfFormat1(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/format-1.sql")
	must(t, err)
	w := newWarehouse(t)
	w.exec(string(sample))
	w.Config["add_record_metadata"] = false

	w.load(columns(5, 10), schema("a", text, "b", text), recordOf(stream, 5, `"id":2,"a":"by id","b":"set aside"`))
	w.load(columns(5, 30, singer.ChangedColumn{Name: "c", ID: "a", Was: "b"}, singer.ChangedColumn{Name: "a", ID: "a#2"}),
		schema("c", text, "a", integer, "xmin", jsonText), recordOf(stream, 5, `"id":3,"c":"new","xmin":"[3]"`))
	w.assert("SELECT * FROM loaded.t ORDER BY id", `1|A|B||5|7|[1]`, `2|by id|set aside||5|7|`, `3|new|||5|7|[3]`)
	w.try(schemaOf("other-t", "id", "id", integer)).AssertFailed(1, "holds the stream shop-t")

	w.exec("UPDATE loaded._target_pg_tables SET format = format + 1")
	w.try(schema()).AssertFailed(1, "a newer release", "upgrade target-pg")
}
