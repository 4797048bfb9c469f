package split

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/convert"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/step"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The samples were written by the tap, with the secret "sample": the second of three parts when it had ended, and the merge of
// that alone. They are never regenerated: every later release must read them.
func sample(name string) *bookmarks.State {
	return must(bookmarks.Parse(must(os.ReadFile("../../bookmarks/testdata/v2-" + name + ".json"))))
}

func TestSampleOfAPartMergesIntoTheOther(t *testing.T) {
	if part := must(sample("part").Part()); part.Number != 2 || part.Count != 3 || part.SequenceKey == 0 || part.Server == "" {
		t.Errorf("the part reads as %+v", part)
	}
	merged := must(Merge([]File{{"2.json", sample("part")}}))
	for _, state := range []*bookmarks.State{merged, sample("merged")} {
		orders, people := must(state.Get("shop-orders")), must(state.Get("shop-people"))
		if want := []keyset.Range{{Last: keyset.Key{"4002"}}, {After: keyset.Key{"8001"}}}; !reflect.DeepEqual(orders.Copy.Ranges, want) {
			t.Errorf("the ranges read as %q", orders.Copy.Ranges)
		}
		if owed := orders.Memo.Owed; !orders.Memo.Split.IsMerged() || owed == nil || owed.From.Compare(orders.Position.Offset) >= 0 || len(owed.Definition.Columns) != 2 {
			t.Errorf("the memo reads as %+v", orders.Memo)
		}
		step.UnsealCopy(&rows.Shape{Secret: convert.NewSecret("sample")}).Apply(&people)
		if left := people.Copy.Ranges; len(left) != 2 || left[0].After != nil || left[0].Last == nil || left[1].After == nil || left[1].Last != nil {
			t.Errorf("the sealed ranges read as %q", left)
		}
		if must(state.Part()).IsSet() || bytes.Contains(state.Value(), []byte("example.com")) {
			t.Errorf("the state is %s", state.Value())
		}
	}
}

func TestMergeKeepsEveryPartsWarnings(t *testing.T) {
	first, second := sample("part"), sample("part")
	for _, name := range first.Names() {
		b := must(first.Get(name))
		part := b.Memo.Split.Part
		part.Number = 1
		step.TakeShare(part).Apply(&b)
		first.Put(name, &b)
	}
	b := must(second.Get("shop-orders"))
	b.Warn("a row was too large")
	second.Put("shop-orders", &b)
	if merged := must(Merge([]File{{"1.json", first}, {"2.json", second}})); len(must(merged.Get("shop-orders")).Warnings) != 1 {
		t.Errorf("the merge is %s", merged.Value())
	}
}

func TestSharesOfWhichOnlySomeAreSealedMergeIntoTheWholeTable(t *testing.T) {
	b, whole := must(sample("part").Get("shop-people")), []keyset.Range{{}}
	step.MergeShares([]memo.Share{b.Memo.Split.Shares[0], {Part: 3, Ranges: whole}}).Apply(&b)
	if !reflect.DeepEqual(b.Copy.Ranges, whole) || b.Memo.Columns.SealedRanges != "" {
		t.Errorf("the copy is %q, sealed as %q", b.Copy.Ranges, b.Memo.Columns.SealedRanges)
	}
}
