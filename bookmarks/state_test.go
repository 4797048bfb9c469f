package bookmarks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/position"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func positionAt(offset uint64) position.Position {
	return position.Position{
		Offset: position.Offset{File: "binlog.000012", Pos: offset}, GTID: must(position.ParseGTIDSet(fmt.Sprint(uuid, ":1-", offset))),
		Server: uuid, Fingerprint: "0123abcd", Time: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC),
	}
}

func withEvidence(p position.Position) position.Position {
	p.Node, p.Witnesses = "1d572bf6", uuid+":7/dd09f50a/37774f9b/c5c5"
	return p
}

// filled gives a bookmark in which every stored field is set.
func filled() Bookmark {
	definition := &table.Definition{Charset: "utf8mb4", Collation: "utf8mb4_bin", InnoDB: true, IsOpen: true, RowEnd: "id", Columns: []table.Column{
		{Name: "id", Type: "bigint"},
		{
			Name: `"odd" name`, Type: "enum", Length: 3, Scale: 2, Charset: "latin1", Collation: "latin1_bin",
			Labels: []string{"a b", "", "<é>"}, Unsigned: true, Nullable: true, Generated: true, OnUpdateNow: true,
			Skipped: 2, Zerofill: 4, Virtual: true, AutoIncrement: true, Invisible: true,
			Formula: &table.Formula{Digest: "0123", Inputs: []string{"id"}, BySession: true, Volatile: true, ReadsDefaults: true, HasLooseText: true},
		},
	}}
	return Bookmark{
		Method: logs, CatalogMethod: keyed, SyncedMethod: full, SyncedAt: positionAt(1).Time, Resync: true, Recopy: "a reason",
		Warnings: []string{"a warning"}, Version: 1798177547373, Unversioned: true,
		Key:      Key{Column: "name", Value: []byte(`"é & <b>"`), Known: true},
		Position: withEvidence(positionAt(1 << 33)), Definition: definition, Gaps: 1, Shadow: positionAt(200),
		Delivered: Delivered{
			Known: true, Key: []string{"id"}, Values: spec.Values{Tinyint1AsBoolean: true, DateAsDatetime: true, DecimalAsString: true, JSONAsString: true},
			Table: "shop.orders", Where: "id > 1", Omitted: []string{"a"}, Retired: []string{"b"}, Withheld: []string{"c"},
		},
		Copy:     &Copy{Key: []string{"id"}, Ranges: []keyset.Range{{After: keyset.Key{"4"}, Last: keyset.Key{"9"}}, {After: keyset.Key{"12"}}}},
		Bridging: true, Mark: &Mark{Position: withEvidence(positionAt(100)), KeyValue: []byte(`"a"`), Definition: definition},
		Memo: memo.Memo{
			IsKeyTyped: true, Floor: &memo.Floor{From: positionAt(150), Value: []byte(`"b"`)}, IsGone: true, Overlap: positionAt(300),
			Identity: table.Identity{Server: "a 8.4.2", InnoDB: "1071", Created: time.Unix(1_700_000_000, 0).UTC(),
				Counts: table.StatementCounts{Since: time.Unix(1_600_000_000, 0).UTC(), Truncates: 1, Replacements: 2, Optimizes: 3}},
			QueryBegan: time.Unix(1_700_000_100, 0).UTC(),
			Columns: memo.Columns{
				Sent: []memo.Sent{{Column: "mail", Options: "mask=hash"}}, Patterns: []string{"shop-*"}, Inherited: []string{"shop-users"},
				Links: []memo.Link{{Column: "mail", Kind: memo.Renamed, Origin: "email"}}, HasLeft: true, SealedRanges: "1:AAAA",
			},
			Member: spec.Member{Stream: "orders", SourceName: "eu", Table: table.Name{Database: "a.b", Table: "c"}}, Unconfirmed: []string{"51b0e7c2a94d3f16"},
			Destination: memo.Destination{
				HeldKinds: []memo.HeldKind{{Column: "price", Kind: profile.Kind{Family: profile.Decimal, Size: 9, Scale: 2}}},
				IsAltered: true, IsCopyBatched: true, LastCopyAt: time.Unix(1_700_000_000, 0).UTC(), LastCopyReason: "first run",
			},
			Cascades: memo.Cascades{
				Keys: []table.ForeignKey{{
					Name: "k", Child: table.Name{Database: "a", Table: "b"}, Parent: table.Name{Database: "c", Table: "d"},
					Columns: []string{"e", "f"}, ParentColumns: []string{"g", "h"}, OnDelete: table.SetNull, OnUpdate: table.Cascade,
				}, {Name: "unseen"}},
				Heads: []memo.Head{{Table: table.Name{Database: "c", Table: "d"}, Definition: definition}},
			},
			EmptyPartitions: memo.EmptyPartitions{At: "here", Column: "day", Function: "year", Partitions: []memo.Partition{{Name: "p", First: -1 << 63, Last: 2023}}},
			CascadeIndex: memo.CascadeIndex{
				ID: "4OQHQAX5YPJA", Written: 9, Settled: 8, Pointers: "56b4a15b", Parts: []uint32{1, 2}, Pending: []uint32{3}, Since: positionAt(400), IsCopyLater: true,
			},
			Split: memo.Split{
				Part:   spec.Part{Split: "abc", Number: 2, Count: 3, SequenceKey: 1 << 60, Server: uuid},
				Shares: []memo.Share{{Part: 1, Ranges: []keyset.Range{{Last: keyset.Key{"4"}}, {After: keyset.Key{"9"}}}}, {Part: 3, Ranges: []keyset.Range{{}}, Sealed: "1:BBBB"}},
			},
			Owed:     &memo.Owed{From: positionAt(50), Definition: definition},
			Revision: 7, ColumnIDs: memo.ColumnIDs{Added: 1, ByName: map[string]string{"title": "name", "name": "name#1"}},
		},
	}
}

func diff(want, got Bookmark) string {
	return cmp.Diff(want, got, cmp.Transformer("text", position.GTIDSet.String))
}

// read gives the bookmark that is written as JSON.
func read(written string) (Bookmark, error) {
	return must(Parse([]byte(`{"bookmarks": {"s": ` + written + `}}`))).Get("s")
}

// edited gives the bookmark as JSON, with some keys changed.
func edited(b Bookmark, changes string) string {
	keys, _ := parseObject(b.encode())
	changed, _ := parseObject([]byte(changes))
	maps.Copy(keys, changed)
	return string(marshal(keys))
}

func TestEveryFieldIsStored(t *testing.T) {
	b := filled()
	notStored := []string{"Edits", "Peer", "Lost", "Partial", "IsTimeDoubtful", "Receipts", "LogTime"} // The samples have partial definitions.
	for _, part := range []any{b, b.Key, b.Delivered, b.Delivered.Values, b.Memo, b.Memo.Destination, *b.Memo.Floor, b.Memo.Identity, *b.Copy, *b.Mark, b.Position, *b.Definition, b.Definition.Columns[1],
		*b.Definition.Columns[1].Formula} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if value.IsZero() && !slices.Contains(notStored, field.Name) {
				t.Errorf("the test does not set %T.%s", part, field.Name)
			}
		}
	}
	for _, want := range []Bookmark{b, {Warnings: []string{}}} {
		if d := diff(want, must(read(string(want.encode())))); d != "" {
			t.Error(d)
		}
	}
}

func TestStoredFormSurvivesAMerge(t *testing.T) {
	whole, empty := filled(), Bookmark{}
	if a, b := keysOf(whole.encode()), keysOf(empty.encode()); !slices.Equal(a, b) {
		t.Errorf("a merge would bring back keys: %v against %v", a, b)
	}
	keys, _ := parseObject(whole.encode())
	for key, raw := range keys {
		if raw[0] == '{' {
			t.Errorf("%s holds an object", key)
		}
	}
	// A Python target writes other escapes, and a merge brings back a peer's keys.
	rewritten := edited(whole, `{"replication_key_value": "\u00e9 \u0026 \u003cb>", "last_pk_fetched": {"id": 1}}`)
	if b := must(read(rewritten)); b.Edits != (Edits{}) || b.Peer != nil {
		t.Errorf("a rewritten bookmark reads as %+v, %+v", b.Edits, b.Peer)
	}
}

func TestSampleOfAMemberOpensWhole(t *testing.T) {
	state := must(Parse(must(os.ReadFile(filepath.Join("testdata", "v2-member.json")))))
	name := state.Names()[0]
	b, database := must(state.Get(name)), strings.TrimSuffix(name, "-orders")
	want := spec.Member{Stream: "orders", SourceName: "eu", Table: table.Name{Database: database, Table: "orders"}}
	if b.Memo.Member != want || state.SentAs(name) != "orders" || len(b.Memo.Unconfirmed) != 1 || b.Edits != (Edits{}) {
		t.Errorf("it reads as %+v", b)
	}
}

func TestSampleWithHintsOpensWhole(t *testing.T) {
	state := must(Parse(must(os.ReadFile(filepath.Join("testdata", "v2-hints.json")))))
	if ids := must(state.Get("shop-orders")).Memo.ColumnIDs; ids.Of("title") != "item" || ids.Of("tax") != "tax#1" || ids.Of("id") != "id" {
		t.Errorf("the ids read as %+v", ids)
	}
}

// The samples were written by the tap. They are never regenerated: every later release must read them.
func TestEverySampleIsWrittenBackAsItWas(t *testing.T) {
	paths := must(filepath.Glob(filepath.Join("testdata", "v*.json")))
	if len(paths) == 0 {
		t.Fatal("there is no sample")
	}
	for _, path := range paths {
		state := must(Parse(must(os.ReadFile(path))))
		for _, name := range state.Names() {
			b := must(state.Get(name))
			before, _ := parseObject(state.bookmarks[name])
			after, _ := parseObject(b.encode())
			for key, raw := range before {
				if !bytes.Equal(raw, after[key]) {
					t.Errorf("%s: %s was %s, and is written back as %s", path, key, raw, after[key])
				}
			}
		}
	}
}

func TestSamplesOfFormatVersion1OpenWhole(t *testing.T) {
	for name, want := range map[string]struct{ plan, work string }{
		"finished":        {"read log", ""},
		"unfinished-copy": {"finish log", "past id = 40"},
		"mark":            {"query", ""},
		"bridge":          {"read log", "bridging"},
		"evidence":        {"query", ""},
	} {
		sample := must(os.ReadFile(filepath.Join("testdata", "v1-"+name+".json")))
		state := must(Parse(sample))
		b := must(state.Get("shop-orders"))
		plan := Decide(&b, Facts{Standing: Usable, CopyResumable: true})
		if work := must(state.Summary("shop-orders")).Copy; inWords(plan) != want.plan || work != want.work || b.Edits != (Edits{}) {
			t.Errorf("%s: plan %q, work %q and edits %+v, want %+v", name, inWords(plan), work, b.Edits, want)
		}
	}
}

func TestEditsAreHonoured(t *testing.T) {
	typed := func(b *Bookmark, at position.Position) {
		b.Position, b.Shadow, b.Definition, b.Edits.Position = at, position.Position{}, nil, true
	}
	saved, other := filled().Position, positionAt(57)
	for changes, change := range map[string]func(*Bookmark){
		`{"replication_method": " incremental"}`: func(b *Bookmark) { b.Method = keyed },
		`{"resync": "false", "warnings": []}`:    func(b *Bookmark) { b.Resync, b.Warnings = false, []string{} },
		`{"log_pos": "8589934592", "note": 1}`:   func(*Bookmark) {},

		`{"log_pos": 57}`:                     func(b *Bookmark) { typed(b, position.Position{Offset: other.Offset}) },
		`{"gtid": "` + uuid + `:1-57"}`:       func(b *Bookmark) { typed(b, position.Position{GTID: other.GTID}) },
		`{"gtid": null}`:                      func(b *Bookmark) { typed(b, position.Position{Offset: saved.Offset}) },
		`{"log_file": null, "log_pos": null}`: func(b *Bookmark) { typed(b, position.Position{GTID: saved.GTID}) },
		`{"log_pos": 57, "gtid": "` + uuid + `:1-57"}`: func(b *Bookmark) {
			typed(b, position.Position{Offset: other.Offset, GTID: other.GTID})
		},
		`{"log_file": null, "log_pos": null, "gtid": ""}`: func(b *Bookmark) {
			b.Position, b.Shadow, b.Edits.Position = position.Position{}, position.Position{}, true
		},

		`{"replication_key_value": "b"}`:  func(b *Bookmark) { b.Key.Value, b.Edits.KeyValue = []byte(`"b"`), true },
		`{"replication_key_value": null}`: func(b *Bookmark) { b.Key, b.Edits.KeyValue = Key{Column: "name"}, true },
		`{"replication_key": "id"}`: func(b *Bookmark) {
			b.Key, b.Mark.KeyValue, b.Edits.KeyColumn = Key{Column: "id"}, nil, true
		},
		`{"replication_key": "id", "replication_key_value": 5}`: func(b *Bookmark) {
			b.Key, b.Mark.KeyValue = Key{Column: "id", Value: []byte("5"), Known: true}, []byte("5")
			b.Edits = Edits{KeyColumn: true, KeyValue: true}
		},
		`{"digests": null}`: func(b *Bookmark) { typed(b, position.Position{Offset: saved.Offset, GTID: saved.GTID}) },
	} {
		want := filled()
		change(&want)
		if d := diff(want, must(read(edited(filled(), changes)))); d != "" {
			t.Errorf("%s: %s", changes, d)
		}
	}
}

func TestBadBookmarksAreRefused(t *testing.T) {
	for written, want := range map[string]string{
		`[]`:                                    "not a JSON object",
		`{"state_version": 3, "log_pos": {}}`:   "upgrade tap-mysql",
		`{"replication_method": "CDC"}`:         "use FULL_TABLE, INCREMENTAL or LOG_BASED",
		`{"replication-method": "LOG_BASED"}`:   `write "replication_method" instead`,
		`{"Resync": true}`:                      `write "resync" instead`,
		`{"resync": true, "resync": false}`:     `"resync" twice`,
		`{"resync": "please"}`:                  "write true or false",
		`{"warnings": ""}`:                      "write an array",
		`{"log_file": "binlog.000001"}`:         "set both",
		`{"log_file": "b.1", "log_pos": -4}`:    "log_pos holds a value of the wrong kind; write a whole number",
		`{"log_file": 12, "log_pos": 4}`:        "write text in quotes",
		`{"gtid": "latest"}`:                    "gtid cannot be read",
		`{"synced_at": "noon"}`:                 "synced_at is not as the tap wrote it",
		`{"definition": [["a"]]}`:               "definition is not as the tap wrote it",
		`{"mark_position": ["binlog.000001"]}`:  "mark_position is not as the tap wrote it",
		`{"copy_ranges": [[["1", "2"], null]]}`: "copy_ranges is not as the tap wrote it",
		`{"last_pk_fetched": 4000}`:             "last_pk_fetched holds a value of the wrong kind; write an object",
	} {
		if _, err := read(written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", written, err, want)
		}
	}
}

func TestPeersBookmarks(t *testing.T) {
	const offset = `"version": 1741000000000, "log_file": "binlog.000012", "log_pos": 4567`
	const cursor = `"max_pk_values": {"id": 9000}, "last_pk_fetched": {"id": 4000}`
	for written, want := range map[string]struct {
		method     spec.Method
		plan, gtid string
		isPeer     bool
	}{
		`{}`:                                    {full, "copy", "", false},
		`{"initial_full_table_complete": true}`: {full, "copy", "", true},
		`{` + cursor + `}`:                      {full, "finish", "", true},
		`{"version": 1741000000000}`:            {logs, "copy log", "", true},
		`{` + offset + `}`:                      {logs, "read log", "", true},
		`{` + offset + `, ` + cursor + `}`:      {logs, "finish log", "", true},
		`{` + offset + `, "max_pk_values": {}, "last_pk_fetched": null}`: {logs, "read log", "", true},

		// One transaction names where the peer had begun to read, so the set ends before it.
		`{` + offset + `, "gtid": "` + uuid + `:1-57"}`: {logs, "read log", uuid + ":1-57", true},
		`{` + offset + `, "gtid": "` + uuid + `:63"}`:   {logs, "read log", uuid + ":1-62", true},
		`{` + offset + `, "gtid": "` + uuid + `:1"}`:    {logs, "read log", "", true},
		`{` + offset + `, "gtid": "0-1-63"}`:            {logs, "read log", "0-1-63", true},

		`{"replication_key": "at", "replication_key_value": "2025-03-04T05:06:07+00:00", "version": 1741000000000}`: {keyed, "query", "", true},
		`{"replication_key": "id", "replication_key_value": 42, "starting_replication_value": 7}`:                   {keyed, "query", "", false},
		`{"replication_key": "id", "replication_key_value": 42}`:                                                    {logs, "bridge log", "", false},
	} {
		b := must(read(written))
		b.ChooseMethod(want.method)
		facts := Facts{CopyResumable: true, InitialCopy: true, OnLogGap: spec.Bridge}
		if !b.Position.IsZero() {
			facts.Standing = Usable
		}
		if plan := inWords(Decide(&b, facts)); plan != want.plan || b.Position.GTID.String() != want.gtid || (b.Peer != nil) != want.isPeer {
			t.Errorf("%s: plan %q, GTID set %q and peer %v, want %+v", written, plan, b.Position.GTID, b.Peer, want)
		}
	}
}

func TestStateKeepsItsEnvelopeAndWhatItDoesNotOwn(t *testing.T) {
	const inner = `{"currently_syncing": "a", "extra": [1.50], "bookmarks": {"a": {"version": 18446744073709551615.0, "x": {}}, "b": {"version": 7}}}`
	const want = `{"currently_syncing":null,"extra":[1.50],"bookmarks":{"a":{"version":18446744073709551615.0,"x":{}},` +
		`"b":{"catalog_replication_method":null,"replication_method":"LOG_BASED","resync":true,"version":7}}}`
	for given, printed := range map[string]string{
		inner: want,
		`{"type": "STATE", "value": ` + inner + `}`: want,
		`{"singer_state": ` + inner + `}`:           `{"singer_state":` + want + `}`,
	} {
		state := must(Parse([]byte(given)))
		var got bytes.Buffer
		for _, err := range []error{state.Switch("b", logs), state.Resync("b"), json.Compact(&got, state.Document())} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if got.String() != printed {
			t.Errorf("%s became %s", given, &got)
		}
	}
}

func TestOtherDocumentsDoNotPassForAnEmptyState(t *testing.T) {
	for _, given := range []string{`[]`, `{"bookmarks": []}`, `{"bookmark": {}}`, `{"streams": []}`, `{"host": "db"}`, `{"completed": {}}`, `{"log_file": "b.1"}`} {
		if _, err := Parse([]byte(given)); err == nil {
			t.Errorf("%s was accepted", given)
		}
	}
	for _, given := range []string{``, `{}`, `null`, `{"singer_state": {}}`, `{"bookmarks": null}`, `{"currently_syncing": null}`} {
		if names := must(Parse([]byte(given))).Names(); len(names) > 0 {
			t.Errorf("%s has %v", given, names)
		}
	}
}

func TestWarningsAreBoundedAndKeepTheOldestAndNewest(t *testing.T) {
	var b Bookmark
	for i := range 60 {
		b.Warn(fmt.Sprint(i / 2))
	}
	if got := strings.Join(b.Warnings, " "); got != "0 1 2 3 4 5 6 7 8 29" {
		t.Errorf("the warnings are %s", got)
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page := must(os.ReadFile(filepath.Join("..", "docs", "state.md")))
	for _, key := range keysOf(new(Bookmark).encode()) {
		if !bytes.Contains(page, []byte("`"+key+"`")) {
			t.Errorf("docs/state.md does not describe %s", key)
		}
	}
}
