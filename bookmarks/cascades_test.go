package bookmarks

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tap-mysql/internal/table"
)

func TestSampleWithCascadesOpensWhole(t *testing.T) {
	state := must(Parse(must(os.ReadFile(filepath.Join("testdata", "v1-cascades.json")))))
	b := must(state.Get("sample-comments"))
	keys, heads := b.Memo.Cascades.Keys, b.Memo.Cascades.Heads
	if len(keys) != 3 || keys[1].OnDelete != table.SetNull || keys[1].OnUpdate != table.Cascade || !slices.Equal(keys[1].ParentColumns, []string{"name"}) ||
		len(heads) != 4 || !heads[0].Definition.IsOpen || len(b.Memo.CascadeIndex.Parts) != 2 {
		t.Errorf("it reads as %+v", b.Memo)
	}
}
