package position

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	one = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	two = "4f22fa47-71ca-11e1-9e33-c80aa9429563"
)

func TestOffsetsGoBySeriesAndFileNumber(t *testing.T) {
	rising := []Offset{{}, {"z.000010", 4, -2}, {"a.000009", 4, -1}, {"b.000009", 4, 0}, {"b.000009", 1 << 33, 0}, {"b.999999", 4, 0}, {"b.1000000", 4, 0}}
	for i, earlier := range rising {
		for _, later := range rising[i+1:] {
			if earlier.Compare(later) >= 0 || later.Compare(earlier) <= 0 {
				t.Errorf("%v does not come before %v", earlier, later)
			}
		}
	}
}

func TestSetsAreWrittenInOneForm(t *testing.T) {
	for text, want := range map[string]string{
		" ":                                      "",
		two + ":7,\n" + one + ":4-5:1-3:9":       one + ":1-5:9," + two + ":7",
		one + ":1,\\n" + two + ":2":              one + ":1," + two + ":2",
		one + ":B:3:a:1-2," + one + ":5":         one + ":5:a:1-2:b:3",
		one + ":x:1," + two + ":x:2":             one + ":x:1," + two + ":x:2",
		"3E11FA47-71CA-11E1-9E33-C80AA9429562:1": one + ":1",
		"7-2-1, 0-1-63,0-2-60":                   "0-1-63,7-2-1",
	} {
		if set, err := ParseGTIDSet(text); err != nil || set.String() != want {
			t.Errorf("%q reads as %q, %v; want %q", text, set, err, want)
		}
	}
}

func TestMalformedSetsAreRefused(t *testing.T) {
	for _, text := range []string{
		"x", one, one + ":", one + ":0", one + ":5-4", one + ":tag", one + ":1-99999999999999999999",
		"0-1", "4294967296-1-1", "0-1-2," + one + ":1",
	} {
		if set, err := ParseGTIDSet(text); err == nil {
			t.Errorf("%q reads as %q", text, set)
		}
	}
}

func TestMariaDBSetsCompareByDomain(t *testing.T) {
	have, _ := ParseGTIDSet("0-1-10,1-2-5")
	for text, want := range map[string]bool{
		"": true, "0-1-10": true, "0-3-9,1-2-5": true, "0-2-10": false, "0-1-11": false, "2-1-1": false, one + ":1": false,
	} {
		if other, _ := ParseGTIDSet(text); have.Contains(other) != want {
			t.Errorf("%v contains %q: want %v", have, text, want)
		}
	}
}

func TestSetsAgreeWithPlainMaps(t *testing.T) {
	sources := []Source{{}, {Tag: "t"}, {UUID: [16]byte{1}}}
	draw := func(t *rapid.T) (GTIDSet, map[GTID]bool) {
		var b Builder
		members := map[GTID]bool{}
		for range rapid.IntRange(0, 12).Draw(t, "ranges") {
			source := rapid.SampledFrom(sources).Draw(t, "source")
			first := rapid.Uint64Range(1, 12).Draw(t, "first")
			last := first + rapid.Uint64Range(0, 4).Draw(t, "more")
			b.AddRange(source, first, last)
			for n := first; n <= last; n++ {
				members[GTID{Source: source, Number: n}] = true
			}
		}
		return b.Set(), members
	}
	rapid.Check(t, func(t *rapid.T) {
		a, inA := draw(t)
		b, inB := draw(t)
		union, rest := a.Union(b), a.Without(b)
		contains, intersects := true, false
		for _, source := range sources {
			for n := range uint64(18) {
				g := GTID{Source: source, Number: n}
				if a.Has(g) != inA[g] || union.Has(g) != (inA[g] || inB[g]) || rest.Has(g) != (inA[g] && !inB[g]) {
					t.Fatalf("%v: a=%v b=%v union=%v rest=%v", g, a, b, union, rest)
				}
				contains = contains && (inA[g] || !inB[g])
				intersects = intersects || (inA[g] && inB[g])
			}
		}
		again, err := ParseGTIDSet(a.String())
		if !union.Equal(b.Union(a)) || a.Contains(b) != contains || a.Intersects(b) != intersects || err != nil || !again.Equal(a) {
			t.Fatalf("a=%v b=%v again=%v err=%v", a, b, again, err)
		}
	})
}

func BenchmarkFallingRanges(b *testing.B) {
	const count = 200_000
	var odd, even, domains strings.Builder
	for n := count; n > 0; n-- {
		fmt.Fprintf(&odd, ":%d", 4*n+2)
		fmt.Fprintf(&even, ":%d", 4*n)
		fmt.Fprintf(&domains, "%d-1-1,", n)
	}
	for b.Loop() {
		x, _ := ParseGTIDSet(one + odd.String())
		y, _ := ParseGTIDSet(one + even.String())
		heads, _ := ParseGTIDSet(domains.String())
		if !x.Union(y).Without(y).Equal(x) || len(heads.Union(heads).Heads()) != count {
			b.Fatal("the sets are wrong")
		}
	}
}
