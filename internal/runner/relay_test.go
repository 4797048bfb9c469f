package runner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/profile"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/statefile"
)

// rig is a relay into a model target, which confirms its last state when it ends.
type rig struct {
	t     *testing.T
	relay *relay
	path  string
	// seen has a word for each message that the target got, and "end" for each process that ended.
	seen  []string
	state []byte
	// respell changes the state that the target prints.
	respell func([]byte) []byte
}

func newRig(t *testing.T, options Options) *rig {
	r := &rig{t: t, path: filepath.Join(t.TempDir(), "state.json"), respell: slices.Clone[[]byte]}
	file, err := statefile.Lock(t.Context(), r.path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(file.Close)
	r.relay = &relay{
		options: &options, confirmations: newConfirmations(file, stateValue(0, 0)), schemas: map[string][]byte{},
		start: func() (target, error) { return r, nil },
	}
	return r
}

func (r *rig) write(lines []byte) error {
	for line := range bytes.Lines(lines) {
		head := singer.Peek(line)
		if r.seen = append(r.seen, strings.ToLower(head.Type[:3])+head.Stream); head.Type == singer.TypeState {
			r.state = slices.Clone(singer.StateValue(line))
		}
	}
	return nil
}

func (r *rig) end() error {
	r.seen = append(r.seen, "end")
	return r.relay.confirmations.confirm(r.respell(r.state))
}

func (r *rig) abort() {}

// send writes the messages in pieces that end anywhere.
func (r *rig) send(messages ...string) {
	r.t.Helper()
	for piece := range slices.Chunk([]byte(strings.Join(messages, "")), 71) {
		if err := r.relay.write(piece); err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) assertSeen(want string) {
	r.t.Helper()
	if got := strings.Join(r.seen, " "); got != want {
		r.t.Errorf("the target saw\n%s, want\n%s", got, want)
	}
	r.seen = nil
}

func (r *rig) assertSaved(a, b int) {
	r.t.Helper()
	if got, _ := os.ReadFile(r.path); string(got) != string(stateValue(a, b))+"\n" {
		r.t.Errorf("saved %s, want %d and %d", got, a, b)
	}
}

func stateValue(a, b int) []byte {
	return fmt.Appendf(nil, `{"bookmarks":{"A":{"at":%d},"B":{"at":%d}},"kept":true}`, a, b)
}

func stateOf(a, b int) string       { return string(singer.StateLine(stateValue(a, b))) }
func schemaOf(stream string) string { return string((&singer.Schema{Stream: stream}).Line()) }

func recordOf(stream string, version int64) string {
	envelope := singer.NewEnvelope(stream, version, time.Now())
	return string(envelope.Head) + `{"id":1,"version":99}` + string(envelope.Tail)
}

func activationOf(stream string, version int64) string {
	var line bytes.Buffer
	writer := singer.NewWriter(&line)
	_ = cmp.Or(writer.ActivateVersion(stream, version), writer.Flush()) // A buffer takes all.
	return line.String()
}

func TestProcessEndsOnlyBeforeAMessageThatWouldOvertake(t *testing.T) {
	messages := []string{
		schemaOf("A"), schemaOf("B"), recordOf("A", 1), recordOf("A", 1), activationOf("A", 1), recordOf("B", 0), activationOf("B", 5), stateOf(1, 1),
		recordOf("A", 2), activationOf("A", 2), recordOf("B", 5), schemaOf("B"), recordOf("B", 5), stateOf(2, 2),
	}
	const start = "schA schB recA recA actA recB actB sta recA "
	for loader, want := range map[string]string{
		"":                            start + "sta end schA actA schB recB sta end schB recB sta end",
		"meltanolabs-target-postgres": start + "actA recB sta end schB recB sta end",
		"target-pg":                   start + "actA recB schB recB sta end",
	} {
		r := newRig(t, Options{Profile: profile.Named(loader)})
		r.send(messages...)
		if err := r.relay.close(); err != nil {
			t.Fatal(err)
		}
		r.assertSeen(want)
		r.assertSaved(2, 2)
	}
}

func TestFlushComesWithAStateOnceInAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{FlushInterval: time.Minute})
		r.send(schemaOf("A"), recordOf("A", 1), stateOf(1, 0))
		r.assertSeen("schA recA sta")
		if delivered := r.relay.confirmations.delivered(); delivered != 0 {
			t.Errorf("%d bytes count as delivered", delivered)
		}
		time.Sleep(time.Minute)
		r.send(stateOf(2, 0), stateOf(3, 0))
		r.assertSeen("sta end")
		r.assertSaved(3, 0)

		// After a quiet minute, a record does not wait for another.
		time.Sleep(time.Minute)
		r.send(stateOf(4, 0), recordOf("A", 1), stateOf(5, 0), recordOf("A", 1), stateOf(6, 0))
		r.assertSeen("schA recA sta end schA recA sta")
		r.assertSaved(5, 0)

		// A target that confirms by itself is left alone.
		for at := 7; at < 10; at++ {
			if err := r.relay.confirmations.confirm(r.state); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			r.send(recordOf("A", 1), stateOf(at, 0))
		}
		r.assertSeen("recA sta recA sta recA sta")
	})
}

func TestTargetThatFlushesByItselfAndStopsConfirmingFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Options{Profile: profile.Named("target-pg"), FlushInterval: time.Minute, Timeout: time.Hour})
		r.send(schemaOf("A"), recordOf("A", 1), stateOf(1, 0))
		time.Sleep(time.Hour + time.Second)
		if err := r.relay.write([]byte(stateOf(2, 0))); err == nil || !strings.Contains(err.Error(), "confirmed nothing for 1h0m1s") {
			t.Errorf("got %v", err)
		}
	})
}

func TestEachBookmarkIsConfirmedOnItsOwn(t *testing.T) {
	r := newRig(t, Options{})
	r.send(schemaOf("A"), recordOf("A", 1), stateOf(1, 1), recordOf("A", 1), stateOf(2, 2))
	for _, c := range []struct {
		printed string
		a, b    int
	}{
		{`{"bookmarks": {"A": {"at": 1}}}`, 1, 0},
		{`{"bookmarks": {"B": { "at": 2 }, "A": null}, "foreign": 1}`, 1, 2},
		{`{"bookmarks": {"A": {}}}`, 1, 2},
		{`{"kept": true}`, 1, 2},
		{`{"type": "STATE", "value": {"bookmarks": {"A": {"at": 2}}}}`, 2, 2},
	} {
		if err := r.relay.confirmations.confirm([]byte(c.printed)); err != nil {
			t.Fatal(err)
		}
		r.assertSaved(c.a, c.b)
	}
	for _, printed := range []string{`{"bookmarks": {"A": {"at": 1}}}`, `{"bookmarks": {"A": {"at": 3}}}`, `{"bookmarks": {"C": 1}}`, `{"bookmarks": []}`, `[]`, `7`, `{"type": "STATE"}`} {
		if r.relay.confirmations.confirm([]byte(printed)) == nil {
			t.Errorf("%s passed", printed)
		}
		r.assertSaved(2, 2)
	}
}

// A later process would confirm a state beyond them.
func TestRunDoesNotGoOnPastRecordsThatWereNotConfirmed(t *testing.T) {
	for loader, want := range map[string]error{"": errUnconfirmed, "target-duckdb": nil} {
		r := newRig(t, Options{Profile: profile.Named(loader), FlushInterval: time.Nanosecond})
		r.respell = func([]byte) []byte { return stateValue(0, 1) }
		if err := r.relay.write([]byte(schemaOf("A") + recordOf("A", 1) + stateOf(1, 1))); !errors.Is(err, want) {
			t.Errorf("%q: got %v", loader, err)
		}
	}
}

func TestBookmarkThatReturnsToItsFormIsConfirmed(t *testing.T) {
	r := newRig(t, Options{})
	r.send(schemaOf("A"), recordOf("A", 1), stateOf(1, 0), recordOf("A", 1), stateOf(0, 0))
	if err := r.relay.close(); err != nil {
		t.Error(err)
	}
}

func TestStreamsWhoseNamesNeedEscapesOrShareAStartStayApart(t *testing.T) {
	const odd = `A"\`
	r := newRig(t, Options{FlushInterval: time.Nanosecond})
	r.send(schemaOf("A"), schemaOf(odd), schemaOf("AA"), stateOf(1, 1))
	r.seen = nil
	if err := r.relay.write([]byte(recordOf("A", 1) + recordOf("A", 1) + recordOf(odd, 1) + recordOf("A", 1) + recordOf("AA", 1))); err != nil {
		t.Fatal(err)
	}
	r.assertSeen("schA recA recA sch" + odd + " rec" + odd + " recA schAA recAA")
}

func TestDigestIgnoresSpellingAndReceipts(t *testing.T) {
	same := digestOf([]byte(`{"a":"é","b":[1.50,18446744073709551615],"unconfirmed_hints":["x"]}`))
	if digestOf([]byte(`{"b": [1.5, 18446744073709551615], "a": "\u00e9", "unconfirmed_hints": []}`)) != same ||
		digestOf([]byte(`{"a":"é","b":[1.50,18446744073709551614]}`)) == same {
		t.Error("the digests do not follow the values")
	}
}
