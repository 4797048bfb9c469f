package bookmarks

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
)

// The sample is never regenerated: every later release must read it.
func TestSampleWithDetailsOpensWhole(t *testing.T) {
	state := must(Parse(must(os.ReadFile("testdata/v1-details.json"))))
	b := must(state.Get("shop-orders"))
	d := b.Definition
	day, label := d.Column("day"), d.Column("label")
	if d.Partial || !d.InnoDB || !d.Column("id").AutoIncrement || d.Column("code").Zerofill != 4 || !d.Column("note").Invisible ||
		!day.Virtual || !day.Formula.BySession || label.Virtual || !label.Formula.ReadsDefaults || !slices.Equal(label.Formula.Inputs, []string{"code"}) {
		t.Errorf("the definition reads as %+v", d)
	}
	before, _ := parseObject(state.bookmarks["shop-orders"])
	if after, _ := parseObject(b.encode()); !bytes.Equal(before["definition"], after["definition"]) {
		t.Errorf("%s is written back as %s", before["definition"], after["definition"])
	}
}

func TestDetailsThatAreNotKnown(t *testing.T) {
	with := func(details string) string {
		return edited(filled(), `{"definition": [["latin1", "latin1_bin"`+details+`], ["id", "int"]]}`)
	}
	if b := must(read(with(""))); !b.Definition.Partial {
		t.Error("a definition without details passes for a whole one")
	}
	if b := must(read(with(`, "details later", "0 later=1 auto_increment"`))); b.Definition.Partial || !b.Definition.Columns[0].AutoIncrement {
		t.Errorf("with the traits of a later release, the definition reads as %+v", b.Definition)
	}
	for _, details := range []string{`"1 virtual"`, `"-1"`, `""`, `"0 formula= reads=7"`, `"0 zerofill=x"`} {
		if _, err := read(with(`, "details", ` + details)); err == nil || !strings.Contains(err.Error(), "definition is not as the tap wrote it") {
			t.Errorf("%s gives %v", details, err)
		}
	}
}
