package harness

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMergeFollowsMeltano(t *testing.T) {
	parse := func(text string) State { return ParseState(t, []byte(text)) }
	const stored = `{"kept":1, "nulled":{"a":1}, "list":[1,2], "object":{"a":1}, "empty":null}`
	before := parse(stored)

	got, err := before.Merge(parse(`{"nulled":null, "list":[3], "object":{"b":2}, "empty":{}, "new":{"c":3}}`))
	if err != nil {
		t.Fatal(err)
	}
	want := parse(`{"kept":1, "nulled":null, "list":[3], "object":{"a":1,"b":2}, "empty":null, "new":{"c":3}}`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if !cmp.Equal(before, parse(stored)) {
		t.Errorf("Merge changed its receiver: %v", before)
	}
	if _, err := before.Merge(parse(`{"empty":{"a":1}}`)); err == nil {
		t.Error("an object over a null was accepted")
	}
}
