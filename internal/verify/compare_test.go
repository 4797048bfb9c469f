package verify

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/fault"
)

func TestValuesCompareByMeaning(t *testing.T) {
	for _, c := range []struct {
		source, delivered string
		habits            habits
		same              bool
	}{
		{`1.50`, `1.5`, 0, true},
		{`100`, `1E+2`, 0, true},
		{`0.001`, `1e-3`, 0, true},
		{`-0`, `0.00`, 0, true},
		{`10`, `1`, 0, false},
		{`0.01`, `0.1`, 0, false},
		{`-1`, `1`, 0, false},
		{`1`, `"1"`, 0, false},
		{`1`, `true`, 0, false},
		{`18446744073709551615`, `18446744073709551614`, 0, false},
		{`0.12345678901234567891`, `0.12345678901234568`, roundsNumbers, true},
		{`0.12345678901234567891`, `0.12345678901234568`, 0, false},
		{`0.12345678901234567891`, `0.12345678901234578`, roundsNumbers, false},
		{`"é😀"`, `"\u00e9\ud83d\ude00"`, 0, true},
		{`"a"`, `"a "`, 0, false},
		{`"null"`, `null`, 0, false},
		{`""`, `null`, 0, false},
		{`""`, `null`, dropsEmptyText, true},
		{`null`, `""`, dropsEmptyText, false},
		{`"a\nb\u0001"`, `"a\\nb\\u0001"`, escapesControls, true},
		{`"a\nb"`, `"a\\nb"`, 0, false},
		{`"a\u0000"`, `"a\ufffd"`, replacesNUL, true},
		{`{"a":1.0,"b":[null,"x"]}`, `{"b": [null, "x"], "a": 1}`, 0, true},
		{`["a","b"]`, `["b","a"]`, 0, false},
		{`[[],1]`, `[[1]]`, 0, false},
		{`{"a":1,"b":[ ],"a":2}`, `{"b":[],"\u0061":2}`, 0, true},
		{`{"a":"b"}`, `{"ab":""}`, 0, false},
		{`[1]`, `[1,]`, 0, false},
		{`["say \"a\\b\""]`, `["say \u0022a\u005cb\u0022"]`, 0, true},
		{`{"a":""}`, `{"a":null}`, dropsEmptyText, false},
		{`[9007199254740993]`, `[9007199254740992]`, roundsFractions, false},
	} {
		expected := appendCanonical(nil, []byte(c.source), c.habits)
		found := appendCanonical(nil, []byte(c.delivered), c.habits&habitsOfReading)
		if slices.Equal(expected, found) != c.same {
			t.Errorf("%s and %s under habits %b: same should be %t", c.source, c.delivered, c.habits, c.same)
		}
	}
}

func TestSorterKeepsEveryDigestInOrderAcrossRuns(t *testing.T) {
	s := &sorter{budget: 4096}
	defer s.close()
	random := rand.New(rand.NewPCG(1, 1))
	want := map[identity][]string{}
	for i := range 20000 {
		id := identity{random.Uint32N(3), random.Uint64N(40), random.Uint64N(3)}
		text := fmt.Sprint(i, strings.Repeat("x", i%1000/999*10000))
		want[id] = append(want[id], text)
		if err := s.add(id, digest(text)); err != nil {
			t.Fatal(err)
		}
	}
	if len(s.ends) < 100 {
		t.Fatalf("only %d runs were written", len(s.ends))
	}
	c := s.sorted()
	for id, more := c.head(); more; id, more = c.head() {
		var got []string
		c.take(id, func(d digest) { got = append(got, string(d)) })
		if !slices.Equal(got, want[id]) {
			t.Fatalf("%v has %d digests, or their order, unlike the %d added", id, len(got), len(want[id]))
		}
		delete(want, id)
	}
	if len(want) > 0 || c.err != nil {
		t.Fatalf("%d identities were lost: %v", len(want), c.err)
	}
}

// against compares records of the columns id and v with a file of messages.
func against(t *testing.T, key []int, source []string, messages ...string) (*Result, error) {
	t.Helper()
	l := &layout{stream: "s", columns: []column{{name: "id"}, {name: "v"}}, key: key}
	stream := newTally(l)
	expected, found := &sorter{budget: sortBudget}, &sorter{budget: sortBudget}
	d := expecting(l)
	for _, record := range source {
		if err := d.load([]byte(record), &stamp{}); err != nil {
			t.Fatal(err)
		}
		if err := d.addTo(expected, stamp{}); err != nil {
			t.Fatal(err)
		}
	}
	if err := messageFile(write(t, strings.Join(messages, "\r\n"))).read(t.Context(), []*delivery{stream.delivery}, found); err != nil {
		return nil, err
	}
	err := compare([]*tally{stream}, expected.sorted(), found.sorted())
	stream.conclude()
	return stream.result, err
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMessagesAreReplayed(t *testing.T) {
	const one, other, two = `{"id":1,"v":"a"}`, `{"v": "b", "id": 1}`, `{"id":2,"v":null}`
	record := func(record string, version int) string {
		return fmt.Sprintf(`{"type":"RECORD","stream":"s","record":%s,"version":%d}`, record, version)
	}
	activate := func(version int) string {
		return fmt.Sprintf(`{"version": %d, "stream": "s", "type": "ACTIVATE_VERSION"}`, version)
	}
	batch := fmt.Sprintf(`{"type":"BATCH","stream":"s","manifest":["file://%s"]}`, filepath.ToSlash(write(t, two)))
	deletion := record(`{"id":1,"_sdc_deleted_at":"2024-01-02T03:04:05+00:00"}`, 1)
	keyed := []int{0}
	for _, c := range []struct {
		name             string
		key              []int
		source, messages []string
		want             string
	}{
		{"the last record wins", keyed, []string{one}, []string{"\ufeff" + record(other, 1), record(one, 1)}, "equal 0 0 0"},
		{"a stale record", keyed, []string{one}, []string{record(one, 1), record(other, 1)}, "different 0 0 1"},
		{"a delete", keyed, []string{one, two}, []string{record(one, 1), record(two, 1), deletion}, "different 1 0 0"},
		{"a row that came back", keyed, []string{one}, []string{deletion, record(one, 1)}, "equal 0 0 0"},
		{"an old version is retired", keyed, []string{one}, []string{record(two, 1), activate(1), record(one, 2), activate(2)}, "equal 0 0 0"},
		{"but only by an activation", keyed, []string{one}, []string{record(two, 1), activate(1), record(one, 2)}, "different 0 1 0"},
		{"a batch is read", keyed, []string{two}, []string{batch}, "equal 0 0 0"},
		{"and has no version", keyed, []string{two}, []string{batch, activate(5)}, "destination empty 1 0 0"},
		{"another stream", keyed, []string{one}, []string{`{"type":"RECORD","stream":"t","record":{}}`}, "destination missing 1 0 0"},
		{"nothing on either side", keyed, nil, []string{`{"type":"STATE","value":{}}`}, "equal 0 0 0"},
		{"twins are counted", nil, []string{one, one, two}, []string{record(one, 1), record(two, 1), record(two, 1), record(two, 1)}, "different 1 2 0"},
		{"twins of two copies", nil, []string{one}, []string{record(one, 1), activate(1), record(one, 2), activate(2)}, "equal 0 0 0"},
	} {
		r, err := against(t, c.key, c.source, c.messages...)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		if got := fmt.Sprintf("%s %d %d %d", r.Status, r.Missing.Rows, r.Extra.Rows, r.Different.Rows); got != c.want {
			t.Errorf("%s: status, missing, extra and different are %q, want %q", c.name, got, c.want)
		}
	}
}

func TestABrokenLineIsNamed(t *testing.T) {
	const whole = `{"type":"RECORD","stream":"s","record":{"id":1,"v":"a\"}"},"version":1}`
	broken := []string{`{"id":1}`, `[]`, whole + "x", `{"type":"RECORD","stream":"s"}`, `{"type":"BATCH","stream":"s"}`}
	for length := 1; length < len(whole); length++ {
		broken = append(broken, whole[:length])
	}
	for _, line := range broken {
		if _, err := against(t, []int{0}, nil, whole, line); !fault.IsInput(err) || !strings.Contains(err.Error(), "line 2 of") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
