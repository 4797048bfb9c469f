package targetpg

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/singer"
)

func columns(version, revision int64, changed ...singer.ChangedColumn) string {
	return string((&singer.Columns{Stream: stream, Version: version, Revision: revision, Changed: changed}).Line())
}

// renamed is a column that the run has found under a new name, and whose id is the old one.
func renamed(from, to string) singer.ChangedColumn {
	return singer.ChangedColumn{Name: to, ID: from, Was: from}
}

func added(name, id, constant string) singer.ChangedColumn {
	return singer.ChangedColumn{Name: name, ID: id, Default: json.RawMessage(constant)}
}

// relyingOn gives a STATE whose bookmark lists the receipts of hints.
func relyingOn(t *testing.T, hints ...string) string {
	t.Helper()
	var receipts []string
	for _, hint := range hints {
		var message struct{ Receipt json.RawMessage }
		must(t, json.Unmarshal([]byte(hint), &message))
		receipts = append(receipts, string(message.Receipt))
	}
	return fmt.Sprintf(`{"type":"STATE","value":{"bookmarks":{"a":{"%s":[%s]}}}}`+"\n", singer.UnconfirmedHints, strings.Join(receipts, ","))
}

func isConfirmed(stdout []byte) bool {
	return strings.HasSuffix(string(stdout), `{"bookmarks":{"a":{"unconfirmed_hints":[]}}}`+"\n")
}

var firstLoad = columns(1, 10) + schema("a", text, "b", text) + recordOf(stream, 1, `"id":1,"a":"A","b":"B"`)

func TestRenamesAndSwapsMoveNoRow(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]string{"after hints": firstLoad, "after none": strings.SplitN(firstLoad, "\n", 2)[1]} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.load(first)
			w.exec("CREATE VIEW report AS SELECT a FROM loaded.t")
			const place = "SELECT pg_relation_filenode('loaded.t'), min(ctid) FROM loaded.t"
			before := strings.Join(w.pg.Rows(t, place)[0], "|")

			swap := columns(1, 20, renamed("a", "b"), renamed("b", "a"))
			for range 2 {
				if result := w.load(swap, schema("a", text, "b", text), relyingOn(t, swap)); !isConfirmed(result.Stdout) {
					t.Errorf("printed %s", result.Stdout)
				}
				w.assertLive("a, b", "B|A")
			}

			w.load(columns(1, 30, singer.ChangedColumn{Name: "b", ID: "a"}, singer.ChangedColumn{Name: "A", ID: "b", Was: "a"}, renamed("id", "key")),
				schemaOf(stream, "key", "key", integer, "A", text, "b", text), recordOf(stream, 1, `"key":2,"A":"x"`), recordOf(stream, 1, `"key":2,"A":"y"`))
			w.assertLive(`key, "A", b`, "1|B|A", "2|y|")
			w.assert(place, before)
			w.assert("SELECT a FROM report WHERE a IS NOT NULL", "A")
		})
	}
}

func TestNewColumnsGetTheirConstant(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(firstLoad)
	file := w.pg.Value(t, "SELECT pg_relation_filenode('loaded.t')")
	w.load(columns(1, 20, added("quote", "quote", `"'); \\ $1 \"é\""`), added("empty", "empty", `""`), added("none", "none", "null"),
		added("big", "big", "18446744073709551615"), added("day", "day", `"2024-01-02T00:00:00+00:00"`), added("bytes", "bytes", `"00FF"`),
		added("doc", "doc", `"null"`), added("flag", "flag", "false")),
		schema("quote", text, "empty", text, "none", text, "big", integer, "day", typed(instant, "date"), "bytes", typed(binary, "blob"),
			"doc", typed(jsonText, "json"), "flag", boolean),
		recordOf(stream, 1, `"id":2`),
		recordOf(stream, 1, `"id":3,"quote":null,"empty":null,"big":null,"day":null,"bytes":null,"doc":null,"flag":null`))
	const constants = `'); \ $1 "é"|t||18446744073709551615|2024-01-02|\x00ff|null|f`
	w.assertLive("id, quote, empty = '', \"none\", big, day, bytes, doc, flag", "1|"+constants, "2|"+constants, "3||||||||")
	w.assert("SELECT pg_relation_filenode('loaded.t'), (SELECT count(*) FROM pg_attrdef)", file+"|0")
}

func TestOlderSchemaChangesNothingAndItsRecordsGetTheConstant(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(firstLoad, columns(1, 20, renamed("a", "b"), renamed("b", "c"), added("a", "a#2", "7")),
		schema("a", integer, "b", text, "c", text), recordOf(stream, 1, `"id":1,"a":8,"b":"A","c":"B"`))
	const shape = "id bigint, b text, c text, a bigint"
	w.assertColumns(shape)

	w.load(firstLoad, recordOf(stream, 1, `"id":2,"a":"x","b":"y"`))
	w.assertColumns(shape)
	w.assertLive("id, a, b, c", "1|7|A|B", "2|7|x|y")

	// With no revision, a SCHEMA that lacks the column may only be narrower.
	w.load(schema("a", integer), recordOf(stream, 1, `"id":1,"a":9`), schema("b", text), recordOf(stream, 1, `"id":1,"b":"z"`), recordOf(stream, 1, `"id":3`))
	w.assertLive("id, a, b", "1|9|z", "2|7|x", "3|7|")

	// Nor does a higher revision tell, since a tap that reads its log again gives one to an old shape.
	w.load(columns(1, 30, singer.ChangedColumn{Name: "b", ID: "a"}), schema("b", text), recordOf(stream, 1, `"id":1`), recordOf(stream, 1, `"id":4`))
	w.assertLive("id, a", "1|9", "2|7", "3|7", "4|7")
}

func TestNameThatIsUsedAgainGetsANewColumn(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(firstLoad, columns(1, 20, added("a", "a#2", "null")), schema("a", integer, "b", text)).AssertLogged("kept as a__old")
	w.assertLive("a, a__old, b", "|A|B")
	w.load(columns(1, 30, singer.ChangedColumn{Name: "a", ID: "b", Was: "b"}), schema("a", text))
	w.assertColumns("id bigint, a__old text, a text, a__old_2 bigint")
	w.assertLive("a", "B")
}

func TestIdentitiesEndWithTheirVersion(t *testing.T) {
	t.Parallel()
	swapped := func(version, revision int64) string {
		return columns(version, revision, renamed("a", "b"), renamed("b", "a"))
	}
	declare := schema("a", text, "b", text)
	for name, copied := range map[string]string{
		"by a hint":        columns(2, 20) + declare,
		"by a record":      declare + recordOf(stream, 2, `"id":1,"a":"B","b":"A"`),
		"by an activation": declare + activate(2) + recordOf(stream, 0, `"id":1,"a":"B","b":"A"`),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWarehouse(t)
			w.load(firstLoad, swapped(1, 20), declare, copied)

			// The tap goes back to the first version, and the source has not been altered since.
			if hint := swapped(1, 20); !isConfirmed(w.load(hint, declare, relyingOn(t, hint)).Stdout) {
				t.Error("a hint of a known revision is not confirmed")
			}
			w.assertLive("a, b", "B|A")

			hint := swapped(1, 30)
			result := w.load(hint, declare, relyingOn(t, hint))
			if result.AssertLogged("the state is not confirmed"); isConfirmed(result.Stdout) {
				t.Error("a hint that could not be placed is confirmed")
			}

			w.load(columns(2, 20), declare)
			w.assertLive("a, b", "B|A")
			w.load(swapped(2, 40), declare)
			w.assertLive("a, b", "A|B")
		})
	}
}

func TestTableWhoseLayoutIsLostKeepsItsColumns(t *testing.T) {
	t.Parallel()
	w, declare := newWarehouse(t), schema("a", text, "b", text, "c", text)
	w.load(firstLoad, columns(1, 20, renamed("a", "b"), renamed("b", "a"), added("c", "c", `"x"`)), declare, recordOf(stream, 1, `"id":1,"a":"B","b":"A","c":"C"`))
	w.exec("UPDATE loaded._target_pg_tables SET layout = '[]'")
	w.try(declare).AssertFailed(1, "is damaged; delete it")
	w.exec("DELETE FROM loaded._target_pg_tables")
	w.load(columns(1, 20, singer.ChangedColumn{Name: "b", ID: "a"}, singer.ChangedColumn{Name: "a", ID: "b"}), declare)
	w.assertLive("a, b, c", "B|A|C")

	// A table that is taken over may have been copied again since the state.
	w.exec("DELETE FROM loaded._target_pg_tables; UPDATE loaded.t SET _sdc_table_version = 2")
	if hint := columns(1, 30, renamed("a", "b"), renamed("b", "a")); isConfirmed(w.load(hint, declare, relyingOn(t, hint)).Stdout) {
		t.Error("a hint that could not be placed is confirmed")
	}
	w.assertLive("a, b", "B|A")
}

func TestOnlyHintsThatArrivedAreConfirmed(t *testing.T) {
	t.Parallel()
	w, hint := newWarehouse(t), columns(1, 20, renamed("a", "c"))
	w.load(firstLoad)
	for name, messages := range map[string]string{
		"a mapper skipped it":         schema("c", text),
		"a mapper renamed the stream": hint + schemaOf("shop-renamed", "id", "id", integer, "c", text),
	} {
		if isConfirmed(w.load(messages, relyingOn(t, hint)).Stdout) {
			t.Errorf("confirmed although %s", name)
		}
	}
	w.try(hint, schema("d", text)).AssertFailed(1, "line 2", `names "c"`)
	w.try(schema("c", text), hint, record(`"id":1`)).AssertFailed(1, "line 3", "between a COLUMNS message and its SCHEMA")
	w.try(hint, schema("a", text, "c", text)).AssertFailed(1, "line 2", "the same id")

	receipt := (&singer.Columns{Stream: stream, Version: 1, Revision: 20, Changed: []singer.ChangedColumn{renamed("a", "c")}}).Receipt()
	const value = `{"x": 1.50, "unconfirmed_hints": ["%[1]s"], "bookmarks": {"a": {"unconfirmed_hints": %[2]s, "big": 18446744073709551615}, "b": null, "c": {"unconfirmed_hints": null}}}`
	result := w.load(hint, schema("c", text), `{"type":"STATE","value":`+fmt.Sprintf(value, receipt, `[ "`+receipt+`", "other" ]`)+"}\n")
	if got, want := string(result.Stdout), fmt.Sprintf(value, receipt, `["other"]`)+"\n"; got != want {
		t.Errorf("printed\n%swant\n%s", got, want)
	}
	w.assertLive("c", "A")
}

func mergedSchema(key string, properties ...string) string {
	return schemaOf(stream, key, append([]string{singer.SourceName, text, singer.SourceDatabase, text, singer.SourceTable, text, "id", integer}, properties...)...)
}

const mergedKey = "_sdc_source_name,_sdc_source_database,_sdc_source_table,id"

func memberRecord(m singer.Member, version int64, fields string) string {
	return recordOf(stream, version, fmt.Sprintf(`"_sdc_source_name":%q,"_sdc_source_database":%q,"_sdc_source_table":%q,%s`, m.Name, m.Database, m.Table, fields))
}

func activateMember(m singer.Member, version int64) string {
	return string((&singer.MemberActivation{Stream: stream, Member: m, Version: version}).Line())
}

var members = []singer.Member{{Name: "eu", Database: "o'a", Table: "t"}, {Name: "us", Database: "o'a", Table: "t"}, {Name: "eu", Database: "O'A", Table: "t"}, {Name: "eu", Database: "o'a", Table: "u"}}

func TestOneMembersRowsAreRetired(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		key  string
		hard bool
	}{{mergedKey, false}, {mergedKey, true}, {"", false}} {
		w, lines := newWarehouse(t), []string{mergedSchema(c.key)}
		w.Config["hard_delete"] = c.hard
		for i, m := range members {
			lines = append(lines, memberRecord(m, 1, fmt.Sprint(`"id":`, i)))
		}
		hint := activateMember(members[0], 5)
		w.load(append(lines, memberRecord(members[0], 0, `"id":8`), memberRecord(members[0], 5, `"id":9`))...)
		for range 2 {
			if result := w.load(mergedSchema(c.key), hint, activateMember(members[1], 1), relyingOn(t, hint)); !isConfirmed(result.Stdout) {
				t.Errorf("printed %s", result.Stdout)
			}
			w.assertLive("id", "1", "2", "3", "9")
		}

		w.try(mergedSchema(c.key), activate(9)).AssertFailed(1, "line 2", "would retire them all")
		w.try(mergedSchema(c.key), activateMember(singer.Member{Database: "o'a", Table: "t"}, 9)).AssertFailed(1, "line 2", "_sdc_source fields")
		w.try(columns(1, 1), mergedSchema(c.key)).AssertFailed(1, "line 2", "a merged stream takes no COLUMNS")
		w.Config["activate_version"] = false
		if hint := activateMember(members[0], 9); isConfirmed(w.load(mergedSchema(c.key), activate(9), hint, relyingOn(t, hint)).Stdout) {
			t.Error("an activation that was passed over is confirmed")
		}
		w.assertLive("id", "1", "2", "3", "9")
	}
}

func TestJobsOnSeveralServersFillOneTable(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	eu, us := w.start(), w.start()
	eu.Send(mergedSchema(mergedKey, "v", int32s), memberRecord(members[0], 1, `"id":1,"v":1`))
	us.Send(mergedSchema(mergedKey, "v", int32s), memberRecord(members[1], 7, `"id":1,"v":2`))
	awaitState(eu, 1)
	awaitState(us, 1)

	us.Send(mergedSchema(mergedKey, "v", number, "new", text), memberRecord(members[1], 7, `"id":2,"v":2.5,"new":"x"`), activateMember(members[1], 7))
	awaitState(us, 2)
	eu.Send(memberRecord(members[0], 1, `"id":2,"v":3`), activateMember(members[0], 1))
	awaitState(eu, 2)
	w.assertLive("_sdc_source_name, id, v, new", "eu|1|1|", "eu|2|3|", "us|1|2|", "us|2|2.5|x")

	w.Config["lock_timeout_seconds"] = 0.2
	for _, message := range []string{memberRecord(members[0], 1, `"id":3`), activateMember(members[0], 9)} {
		w.try(mergedSchema(mergedKey), message).AssertFailed(1, "line 2", `another loader is writing to loaded.t, the member ["eu","o'a","t"]`)
	}
	delete(w.Config, "lock_timeout_seconds")
	w.try(schemaOf(stream, "_sdc_source_database,_sdc_source_table,id", singer.SourceDatabase, text, singer.SourceTable, text, "id", integer)).
		AssertFailed(1, "could overwrite those of other sources")
	w.assert("SELECT count(*) FROM loaded.t WHERE _sdc_deleted_at IS NULL", "4")
}

func TestColumnOfAnUnknownIdIsNewOnlyIfItWasAdded(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(firstLoad, columns(1, 20, renamed("a", "c")), schema("c", text), columns(1, 30), schema("c", text))
	w.assertLive("c", "A")
}
