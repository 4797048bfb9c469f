package step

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
	"tap-mysql/internal/table"
)

// The sample was written by the tap, with the secret "sample". It is never regenerated: every later release must read it.
func TestSampleWithMasksOpensWhole(t *testing.T) {
	sample, err := os.ReadFile("../../bookmarks/testdata/v2-masks.json")
	if err != nil {
		t.Fatal(err)
	}
	state, err := bookmarks.Parse(sample)
	if err != nil {
		t.Fatal(err)
	}
	b, err := state.Get("shop-people")
	if err != nil {
		t.Fatal(err)
	}
	secret, noted := convert.NewSecret("sample"), b.Memo.Columns
	wantLinks := []memo.Link{{Column: "pan", Kind: memo.Renamed, Origin: "card"}, {Column: "size", Kind: memo.Generated, Origin: "email"}}
	if noted.Sent[0] != (memo.Sent{Column: "email", Options: "mask=hash secret=" + secret.Check()}) || !reflect.DeepEqual(noted.Links, wantLinks) ||
		!reflect.DeepEqual(noted.Inherited, []string{"shop-users"}) {
		t.Errorf("the options read as %+v", noted)
	}
	live := &table.Definition{Columns: []table.Column{{Labels: []string{"two", "one"}}}}
	if b.Definition = b.Definition.WithLabelsShown(live); !reflect.DeepEqual(b.Definition.Column("faith").Labels, []string{"one", "two"}) {
		t.Errorf("the labels read as %q", b.Definition.Column("faith").Labels)
	}
	UnsealCopy(&rows.Shape{Secret: secret}).Apply(&b)
	if want := []keyset.Range{{After: keyset.Key{"user3@example.com"}}}; !reflect.DeepEqual(b.Copy.Ranges, want) {
		t.Errorf("the ranges read as %q", b.Copy.Ranges)
	}

	b.Memo.Columns.Private = []string{"email", "faith"}
	if state.Put("shop-people", &b); bytes.Contains(state.Value(), []byte("user3")) || bytes.Contains(state.Value(), []byte(`"two"`)) {
		t.Errorf("it is written back as %s", state.Value())
	}
}
