package targetpg

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A row alone is merged through arrays, and one without a key goes by COPY.
func TestTypesAndValues(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("9", 35) + "." + strings.Repeat("1", 30)
	cases := []struct{ schema, value, wantType, wantText string }{
		{integer, "-9223372036854775808", "bigint", "-9223372036854775808"},
		{integer, "18446744073709551615", "numeric", "18446744073709551615"},
		{integer, "2.0", "bigint", "2"},
		{integer, "1e3", "bigint", "1000"},
		{integer, "2.75", "numeric", "2.75"},
		{integer, `"12"`, "bigint", "12"},
		{int32s, "2147483647", "integer", "2147483647"},
		{int32s, "2147483648", "bigint", "2147483648"},
		{`{"type":"integer","minimum":0,"maximum":255}`, "255", "smallint", "255"},
		{number, long, "numeric", long},
		{number, "19.90", "numeric", "19.90"},
		{number, "-1.5e-7", "numeric", "-0.00000015"},
		{number, "NaN", "numeric", "NaN"},
		{typed(number, "decimal(65,30)"), "-" + long, "numeric(65,30)", "-" + long},
		{typed(number, "decimal(4,1) unsigned"), "1.25", "numeric", "1.25"},
		{typed(number, "decimal(2,2)"), "0.00", "numeric(2,2)", "0.00"},
		{typed(number, "double"), "5e-324", "double precision", "5e-324"},
		{typed(number, "double"), "-Infinity", "double precision", "-Infinity"},
		{typed(number, "double"), "1e400", "numeric", "1" + strings.Repeat("0", 400)},
		{typed(number, "double"), "1e-400", "numeric", "0." + strings.Repeat("0", 399) + "1"},
		{typed(number, "float(7,2)"), "1.1", "real", "1.1"},
		{`{"type":"string","format":"x-singer.decimal","precision":5,"scale":2}`, `"1.50"`, "numeric(5,2)", "1.50"},
		{`{"type":"string","format":"singer.decimal"}`, `"1E+2"`, "numeric", "100"},
		{typed(boolean, "tinyint(1)"), "true", "boolean", "true"},
		{text, `""`, "text", ""},
		{text, `"\\N\t\\.\n\ud83d\ude00'"`, "text", "\\N\t\\.\n😀'"},
		{`{"type":"string","maxLength":2}`, `"longer"`, "text", "longer"},
		{`{"type":["string","integer"]}`, "7", "text", "7"},
		{instant, `"0001-01-01T00:00:00.000001+00:00"`, "timestamp with time zone", "0001-01-01 00:00:00.000001+00"},
		{instant, `"2024-02-29 23:30:00.1000000-0130"`, "timestamp with time zone", "2024-03-01 01:00:00.1+00"},
		{typed(instant, "datetime(6)"), `"9999-12-31T23:59:59.999999+00:00"`, "timestamp without time zone", "9999-12-31 23:59:59.999999"},
		{typed(instant, "date"), `"1969-12-31T00:00:00+00:00"`, "date", "1969-12-31"},
		{typed(instant, "date"), `"1969-12-31T12:00:00+00:00"`, "timestamp with time zone", "1969-12-31 12:00:00+00"},
		{`{"type":"string","format":"date"}`, `"2024-01-02"`, "date", "2024-01-02"},
		{`{"anyOf":[{"type":"string","format":"date-time"},{"type":"null"}]}`, `"2024-01-02"`, "timestamp with time zone", "2024-01-02 00:00:00+00"},
		{`{"anyOf":[{"type":"string","format":"date-time"},{"type":["string","null"]}]}`, `"soon"`, "text", "soon"},
		{`{"type":"string","format":"time"}`, `"8:05:00.5"`, "time without time zone", "08:05:00.5"},
		{`{"type":"string","format":"time"}`, `"25:00:00"`, "interval", "25:00:00"},
		{`{"type":"string","format":"time"}`, `"1 day, 1:00:00"`, "text", "1 day, 1:00:00"},
		{typed(text, "time(6)"), `"-838:59:59.000001"`, "interval", "-838:59:59.000001"},
		{typed(text, "time"), `"a hash of it"`, "text", "a hash of it"},
		{`{"type":"string","format":"uuid"}`, `"123E4567-E89B-12D3-A456-426614174000"`, "uuid", "123e4567-e89b-12d3-a456-426614174000"},
		{binary, `"00FF"`, "text", "00FF"},
		{typed(binary, "varbinary(2)"), `"00FF"`, "bytea", `\x00ff`},
		{typed(binary, "blob"), `""`, "bytea", `\x`},
		{typed(text, "blob"), `"00FF"`, "text", "00FF"},
		{document, `{"a":[9007199254740993,0.10,"\\u0000"]}`, "jsonb", `{"a": [9007199254740993, 0.10, "\\u0000"]}`},
		{typed(document, "json"), `"7"`, "jsonb", `"7"`},
		{jsonText, `"null"`, "jsonb", `"null"`},
		{typed(jsonText, "json"), `"null"`, "jsonb", "null"},
		{typed(jsonText, "json"), `"[1.]"`, "jsonb", `"[1.]"`},
		{`{"type":["null","object"]}`, `"{\"a\": 1}"`, "jsonb", `{"a": 1}`},
		{`{"type":"string","contentMediaType":"application/json"}`, `"[1]"`, "jsonb", `[1]`},
		{`{}`, `"7"`, "jsonb", `"7"`},
		{`true`, `[1]`, "jsonb", `[1]`},
	}
	for _, key := range []string{"id", ""} {
		w, properties, fields := newWarehouse(t), []string{"id", integer}, `"id":1`
		for i, c := range cases {
			properties, fields = append(properties, fmt.Sprint("c", i), c.schema), fmt.Sprintf(`%s,"c%d":%s`, fields, i, c.value)
		}
		w.load(schemaOf(stream, key, properties...), record(fields), record(`"id":2`))
		for i, c := range cases {
			w.assert(fmt.Sprintf(`SELECT format_type(atttypid, atttypmod), c%[1]d::text, c%[1]d IS NULL FROM loaded.t, pg_attribute
				WHERE attrelid = 'loaded.t'::regclass AND attname = 'c%[1]d' ORDER BY id -- %[2]s`, i, c.schema),
				c.wantType+"|"+c.wantText+"|f", c.wantType+"||t")
		}
	}
}

// The server's own reading of the same text is the oracle for the binary forms.
func TestRandomNumbersAndTimesReadAsTheServerReadsThem(t *testing.T) {
	t.Parallel()
	w, random := newWarehouse(t), rand.New(rand.NewPCG(1, 0))
	digits := func(most int) string {
		all := make([]byte, 1+random.IntN(most))
		for i := range all {
			all[i] = "000123456789"[random.IntN(12)]
		}
		return string(all)
	}
	lines := []string{schema("n", number, "n_text", text, "at", instant, "at_text", text)}
	for id := range 5000 {
		n := []string{"", "-"}[random.IntN(2)] + []string{"0", "1" + digits(40)}[random.IntN(2)] +
			[]string{"", "." + digits(40)}[random.IntN(2)] + []string{"", "", "e" + digits(2), "E-" + digits(2)}[random.IntN(4)]
		at := time.UnixMicro(random.Int64N(315e15) - 62e15).In(time.FixedZone("", (random.IntN(1500)-750)*60)).Format(time.RFC3339Nano)
		lines = append(lines, record(fmt.Sprintf(`"id":%d,"n":%s,"n_text":"%[2]s","at":"%s","at_text":"%[3]s"`, id, n, at)))
	}
	w.load(lines...)
	w.assert("SELECT count(*) FROM loaded.t", "5000")
	w.assert("SELECT n_text, n, at_text, at FROM loaded.t WHERE n::text <> n_text::numeric::text OR at <> at_text::timestamptz LIMIT 5")
}

func TestColumnsAreWidenedAndNeverNarrowed(t *testing.T) {
	t.Parallel()
	cases := []struct{ from, first, to, second, wantType, wantFirst, wantSecond string }{
		{int32s, "7", typed(integer, "bigint"), "8", "bigint", "7", "8"},
		{int32s, "7", integer, "8", "integer", "7", "8"},
		{int32s, "7", number, "2.75", "numeric", "7", "2.75"},
		{int32s, "2147483647", typed(number, "decimal(4,2)"), "2.75", "numeric(12,2)", "2147483647.00", "2.75"},
		{int32s, "7", text, `"007"`, "text", "7", "007"},
		{integer, "9007199254740993", typed(number, "double"), "0.1", "numeric", "9007199254740993", "0.1"},
		{boolean, "true", int32s, "2", "integer", "1", "2"},
		{boolean, "true", text, `"yes"`, "text", "true", "yes"},
		{int32s, "2", boolean, "true", "integer", "2", "1"},
		{typed(number, "decimal(5,2)"), "999.99", typed(number, "decimal(6,4)"), "0.0001", "numeric(7,4)", "999.9900", "0.0001"},
		{typed(number, "decimal(5,2)"), "1.50", number, "2.5", "numeric(5,2)", "1.50", "2.50"},
		{typed(number, "float"), "1.1", typed(number, "double"), "0.30000000000000004", "double precision", "1.1", "0.30000000000000004"},
		{typed(number, "double"), "0.30000000000000004", number, "0.1", "double precision", "0.30000000000000004", "0.1"},
		{typed(number, "double"), "0.30000000000000004", number, "0.10000000000000000001", "numeric", "0.30000000000000004", "0.10000000000000000001"},
		{typed(instant, "date"), `"2024-01-02"`, typed(instant, "datetime"), `"2024-01-03"`, "timestamp without time zone", "2024-01-02 00:00:00", "2024-01-03 00:00:00"},
		{typed(instant, "date"), `"2024-01-02"`, instant, `"2024-01-03T00:00:00+00:00"`, "date", "2024-01-02", "2024-01-03"},
		{instant, `"2024-01-02T03:04:05.500000+00:00"`, text, `"2024-01-02"`, "text", "2024-01-02T03:04:05.500000+00:00", "2024-01-02"},
		{typed(text, "time"), `"01:00:00.500000"`, text, `"02:00:00"`, "interval", "01:00:00.5", "02:00:00"},
		{typed(text, "time"), `"01:00:00.500000"`, text, `"2:00:00"`, "text", "01:00:00.500000", "2:00:00"},
		{typed(binary, "blob"), `"CAFE"`, binary, `"00"`, "bytea", `\xcafe`, `\x00`},
		{typed(binary, "blob"), `"CAFE"`, text, `"beef"`, "text", "CAFE", "beef"},
		{binary, `"CAFE"`, typed(binary, "blob"), `"00"`, "text", "CAFE", "00"},
		{text, `"7"`, document, `7`, "jsonb", `"7"`, "7"},
		{document, `{}`, text, `"7"`, "jsonb", `{}`, `"7"`},
		{typed(jsonText, "json"), `"[1]"`, jsonText, `"[2]"`, "jsonb", `[1]`, `[2]`},
	}
	w := newWarehouse(t)
	// A widening must not depend on how the server prints values.
	w.exec(fmt.Sprintf("ALTER DATABASE %s SET extra_float_digits = 0; ALTER DATABASE %[1]s SET TimeZone = 'Asia/Kathmandu';"+
		"ALTER DATABASE %[1]s SET IntervalStyle = iso_8601", w.pg.Database))
	var before, after []string
	first, second := `"id":1`, `"id":2`
	for i, c := range cases {
		before, first = append(before, fmt.Sprint("c", i), c.from), fmt.Sprintf(`%s,"c%d":%s`, first, i, c.first)
		after, second = append(after, fmt.Sprint("c", i), c.to), fmt.Sprintf(`%s,"c%d":%s`, second, i, c.second)
	}
	w.load(schema(before...), record(first))
	w.load(schema(after...), record(second))
	w.exec("ALTER DATABASE " + w.pg.Database + " RESET ALL")
	for i, c := range cases {
		w.assert(fmt.Sprintf(`SELECT format_type(atttypid, atttypmod), c%d::text FROM loaded.t, pg_attribute
			WHERE attrelid = 'loaded.t'::regclass AND attname = 'c%[1]d' ORDER BY id -- %s, then %s`, i, c.from, c.to),
			c.wantType+"|"+c.wantFirst, c.wantType+"|"+c.wantSecond)
	}
}

func TestNarrowerSchemaLeavesOtherColumnsAlone(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.load(schema("a", text, "b", text), record(`"id":1,"a":"old","b":"kept"`), schema("a", text), record(`"id":1,"a":"new"`))
	w.assertLive("a, b", "new|kept")
}

func TestValuesThatPostgreSQLCannotHold(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ schema, value, setting, stored string }{
		{text, `"a\u0000b"`, "sanitize_null_text_characters", "a\uFFFDb"},
		{text, `"\ud83d!"`, "sanitize_null_text_characters", "\uFFFD!"},
		{document, `{"\u0000":["\\u0000","\udc00"]}`, "sanitize_null_text_characters", "{\"\uFFFD\": [\"\\\\u0000\", \"\uFFFD\"]}"},
		{typed(jsonText, "json"), `"[\"\\u0000\"]"`, "sanitize_null_text_characters", "[\"\uFFFD\"]"},
		{instant, `"2024-01-01T00:00:00.9999999Z"`, "truncate_nanoseconds", "2024-01-01 00:00:00.999999+00"},
	} {
		w := newWarehouse(t)
		messages := schema("v", c.schema) + record(`"id":1,"v":`+c.value)
		w.try(messages).AssertFailed(1, "line 2", "the field v holds", c.setting)
		w.Config[c.setting] = true
		w.load(messages).AssertLogged("WARNING shop-t: the field v holds")
		w.assertLive("v", c.stored)
		w.try(schemaOf("shop-keyed", "v", "v", c.schema), recordOf("shop-keyed", 0, `"v":`+c.value)).AssertFailed(1, "line 2", "the key property v")
	}
}

func TestValueThatContradictsItsSchemaFailsByName(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{integer, "secret"}, {boolean, "secret"}, {instant, "2023-02-29T00:00:00Z"}, {instant, "2024-01-01T00:00:00.0000001Z"},
		{`{"type":"string","format":"uuid"}`, "secret"}, {typed(binary, "blob"), "secret"},
	} {
		w := newWarehouse(t)
		messages := schema("v", c[0]) + record(`"id":1`) + record(`"id":2,"v":"`+c[1]+`"`)
		result := w.try(messages)
		if result.AssertFailed(1, "line 3, stream shop-t", "the field v holds"); strings.Contains(result.Stderr, c[1]) {
			t.Errorf("the error quotes the value: %s", result.LastLine())
		}
		w.exec(remedy(t, result))
		w.load(messages)
		w.assertLive("id, v", "1|", "2|"+c[1])
	}
}

func TestColumnsThatOthersMade(t *testing.T) {
	t.Parallel()
	const list = `{"type":["null","array"]}`
	w := newWarehouse(t)
	w.exec(`CREATE SCHEMA loaded; CREATE TABLE loaded.t (serial serial PRIMARY KEY, id int, short varchar(3), rounded timestamp(0), mine text DEFAULT 'x',
		tags text[], counts bigint[], documents jsonb[], hex bytea)`)
	declare := schema("short", text, "rounded", instant, "tags", list, "counts", list, "documents", list, "hex", `{"type":"string","contentEncoding":"base16"}`)
	result := w.try(declare)
	result.AssertFailed(1, "the column rounded", "cannot fill exactly")
	w.exec(remedy(t, result))

	w.load(declare, record(`"id":1,"short":"ééé","tags":["a,b",null,"\""],"counts":[],"documents":[{"a":1},[2]],"hex":"0xcafe"`), record(`"id":2`))
	w.assert("SELECT short, mine, tags, counts, documents, hex, pg_typeof(short) FROM loaded.t ORDER BY id",
		`ééé|x|{"a,b",NULL,"\""}|{}|{"{\"a\": 1}",[2]}|\xcafe|character varying`, "|x|||||character varying")

	w.load(declare, record(`"id":2,"short":"abc ","counts":[1.5]`))
	w.assert("SELECT short, counts, pg_typeof(counts) FROM loaded.t ORDER BY id", "ééé|[]|jsonb", "abc |[1.5]|jsonb")
}

func TestHexAsBytes(t *testing.T) {
	t.Parallel()
	w := newWarehouse(t)
	w.Config["interpret_content_encoding"] = true
	w.load(schema("v", `{"type":"string","contentEncoding":"base16"}`), record(`"id":1,"v":"CAFE"`))
	w.assertLive("v", `\xcafe`)
}

// A column must not come to hold documents in some rows and their text in others.
func TestJSONTextThatWasStoredAsStringsStaysSo(t *testing.T) {
	t.Parallel()
	w, hinted := newWarehouse(t), typed(jsonText, "json")
	w.load(schema("as_text", jsonText, "as_document", document, "unused", jsonText), record(`"id":1,"as_text":"[1]","as_document":[1]`))
	for range 2 {
		w.load(schema("as_text", hinted, "as_document", hinted, "unused", hinted), record(`"id":2,"as_text":"[2]","as_document":"[2]","unused":"[2]"`))
		w.assertLive("id, as_text, as_document, unused", `1|"[1]"|[1]|`, `2|"[2]"|[2]|[2]`)
	}
}
