package value_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

func TestTokenOf(t *testing.T) {
	const refused = "refused"
	enum := table.Column{Type: "enum", Charset: "utf8mb4", Labels: []string{"new", "3", "a?", "?", "?"}}
	cases := []struct {
		column table.Column
		tokens map[string]string
	}{
		{table.Column{Type: "bigint", Unsigned: true}, map[string]string{
			"18446744073709551615": "18446744073709551615", `"42"`: "42", "4.0e1": "40", "-1": "-1", "true": "1",
			"1.5": refused, "18446744073709551616": refused, `"1 OR 1"`: refused, "null": refused, "[1]": refused, "": refused}},
		{table.Column{Type: "year"}, map[string]string{"2024": "2024", "0": "0", "24": refused}},
		{table.Column{Type: "decimal", Length: 5, Scale: 2}, map[string]string{
			"1.5": "1.50", `"-0"`: "0.00", "1E+2": "100.00", "0.001": "0.001", "1e999": refused, `"1/2"`: refused}},
		{table.Column{Type: "float"}, map[string]string{"1.100000023841858": "1.1", "1e39": refused, `"NaN"`: refused}},
		{table.Column{Type: "date"}, map[string]string{
			`"2024-01-02T00:00:00+00:00"`: "2024-01-02", `"2024-01-02T00:00:00+09:00"`: "2024-01-02", `"2023-02-31"`: "2023-02-31",
			`"2024-13-01"`: refused, "20240102": refused}},
		{table.Column{Type: "timestamp"}, map[string]string{
			`"2024-01-02T03:04:05.000000Z"`: "2024-01-02 03:04:05.000000", `"2024-01-01T01:04:05.5+02:00"`: "2023-12-31 23:04:05.500000",
			`"2024-01-02 03:04:05.1234567-0530"`: "2024-01-02 08:34:05.123456", `"2024-01-02"`: "2024-01-02 00:00:00.000000",
			`"0000-00-00 00:00:00"`: "0000-00-00 00:00:00.000000", `"9999-12-31T23:00:00-02:00"`: refused, `"yesterday"`: refused}},
		{table.Column{Type: "time"}, map[string]string{
			`"8:05:00"`: "08:05:00.000000", `"1 day, 1:00:00"`: "25:00:00.000000", `"-1 day, 22:30:00"`: "-01:30:00.000000",
			`"1970-01-01T08:05:00.000000Z"`: "08:05:00.000000", `"839:00:00"`: refused, `"2024-01-02T00:00:00Z"`: refused}},
		{table.Column{Type: "varchar", Charset: "latin1"}, map[string]string{
			`"é"`: "é", `"0xé"`: "0x3078E9", `"a\n"`: "0x610A", "12": "12", `"日"`: refused}},
		{table.Column{Type: "char", Charset: "utf8mb3"}, map[string]string{`"a "`: "a", `"😀"`: refused}},
		{table.Column{Type: "binary", Length: 3}, map[string]string{`"ab"`: "0xAB0000", `"0xABCDEF"`: "0xABCDEF", `"abc"`: refused}},
		{enum, map[string]string{`"new"`: "1", `"3"`: "2", "3": "3", `"1"`: "1", `"a😀"`: "3", `""`: "0", `"😀"`: refused, `"old"`: refused, "6": refused}},
		{table.Column{Type: "set", Charset: "ascii", Labels: []string{"a", "b", "c"}}, map[string]string{`"c,a"`: "5", `"a,d"`: refused}},
		{table.Column{Type: "uuid"}, map[string]string{`"123E4567E89B12D3A456426655440000"`: "123e4567-e89b-12d3-a456-426655440000", `"12"`: refused}},
		{table.Column{Type: "json"}, map[string]string{"1": refused}},
	}
	for _, c := range cases {
		for text, want := range c.tokens {
			got, err := value.TokenOf(&c.column, []byte(text))
			if fault.IsInput(err) {
				got = refused
			}
			if got != want {
				t.Errorf("%s: TokenOf(%s) = %q, %v; want %q", c.column.Type, text, got, err, want)
			}
		}
	}
}

func TestTokenText(t *testing.T) {
	labels := []string{"a", "b", "c"}
	for _, c := range []struct {
		column      table.Column
		token, want string
	}{
		{table.Column{Type: "enum", Labels: labels}, "3", "c"},
		{table.Column{Type: "enum", Labels: labels}, "0", ""},
		{table.Column{Type: "set", Labels: labels}, "5", "a,c"},
		{table.Column{Type: "text", Charset: "latin1"}, "0xE90A", "é\n"},
		{table.Column{Type: "blob"}, "0xE90A", "0xE90A"},
	} {
		if got := value.TokenText(&c.column, []byte(c.token)); string(got) != c.want {
			t.Errorf("%s: TokenText(%s) = %q, want %q", c.column.Type, c.token, got, c.want)
		}
	}
}

func TestLossesAreCountedAndKeptApartInKeys(t *testing.T) {
	boolean := plainSample("tinyint", mysql.MYSQL_TYPE_TINY)
	boolean.column.Length = 1
	const refused = ""
	for _, c := range []struct {
		sample
		cell, plain, inKey string
		// counts are of dates, booleans and text.
		counts [3]int64
	}{
		{boolean, "\x01", "true", "1", [3]int64{}},
		{boolean, "\xff", "true", "-1", [3]int64{0, 1, 0}},
		{plainSample("date", mysql.MYSQL_TYPE_DATE), "\x00\x00\x00", "null", `"0001-01-02T00:00:00+00:00"`, [3]int64{1, 0, 0}},
		{textSample("utf8mb4", utf8mb4ID), "a\xff", "\"a\uFFFD\"", "\"a\U000F00FF\"", [3]int64{0, 0, 1}},
		{textSample("cp1250", 26), "\x81", `"?"`, "\"\U000F0081\"", [3]int64{0, 0, 1}},
		{textSample("cp932", 95), "\xed\x40", `"纊"`, "\"\U000FED40\"", [3]int64{}},
		{textSample("gb18030", 248), "\xfe\x39\xfe\x39", `"?"`, refused, [3]int64{0, 0, 1}},
		{textSample("cp932", 95), "\xfa\x5c", `"纊"`, `"纊"`, [3]int64{}},
		{plainSample("json", mysql.MYSQL_TYPE_JSON), "", "null", refused, [3]int64{}},
		{plainSample("geometry", mysql.MYSQL_TYPE_GEOMETRY), "", "null", refused, [3]int64{}},
		{stringSample(table.Column{Type: "json", Charset: "utf8mb4"}, mysql.MYSQL_TYPE_BLOB, 4), "{", `"{"`, refused, [3]int64{0, 0, 1}},
		{stringSample(table.Column{Type: "enum", Charset: "ascii", Labels: []string{""}}, mysql.MYSQL_TYPE_ENUM, 1), "\x00", `""`, refused, [3]int64{}},
	} {
		c.column.Name = "v"
		o := value.Options{Values: defaults.Values, Notices: new(value.Notices)}
		got := read(t, must(value.FromLog(&c.column, c.stored, o))(t), []byte(c.cell)).JSON
		counts := [3]int64{o.Notices.InvalidDates.Load(), o.Notices.OddBooleans.Load(), o.Notices.InvalidText.Load()}
		if got != c.plain || counts != c.counts {
			t.Errorf("%s %X gives %s and counts %v, want %s and %v", c.column.Type, c.cell, got, counts, c.plain, c.counts)
		}
		o.InKey = true
		text, err := must(value.FromLog(&c.column, c.stored, o))(t).JSON(nil, []byte(c.cell))
		if strings.HasPrefix(fmt.Sprint(err), "key column `v` holds") {
			text = []byte(refused)
		}
		if string(text) != c.inKey || err == nil && c.inKey == refused {
			t.Errorf("%s %X in a key gives %s, %v; want %q", c.column.Type, c.cell, text, err, c.inKey)
		}
	}
}

func TestMismatches(t *testing.T) {
	varchar := table.Column{Type: "varchar", Length: 10, Charset: "utf8mb4"}
	for _, c := range []sample{
		{table.Column{Type: "int"}, table.Stored{Type: mysql.MYSQL_TYPE_LONGLONG}, table.Field{Type: mysql.MYSQL_TYPE_VAR_STRING}},
		{table.Column{Type: "bigint", Unsigned: true}, table.Stored{Type: mysql.MYSQL_TYPE_BIT}, table.Field{Type: mysql.MYSQL_TYPE_BIT}},
		{table.Column{Type: "decimal", Length: 5, Scale: 2}, decimalSample(5, 3).stored, table.Field{Type: mysql.MYSQL_TYPE_DOUBLE}},
		{table.Column{Type: "date"}, table.Stored{Type: mysql.MYSQL_TYPE_TIME}, table.Field{Type: mysql.MYSQL_TYPE_DATETIME}},
		{table.Column{Type: "datetime"}, table.Stored{Type: mysql.MYSQL_TYPE_TIMESTAMP2}, table.Field{Type: mysql.MYSQL_TYPE_LONG}},
		{table.Column{Type: "time"}, table.Stored{Type: mysql.MYSQL_TYPE_TIME2, Scale: 3}, table.Field{Type: mysql.MYSQL_TYPE_DATE}},
		{varchar, table.Stored{Type: mysql.MYSQL_TYPE_VARCHAR, Length: 10}, table.Field{Type: mysql.MYSQL_TYPE_VAR_STRING, Collation: binaryID}},
		{table.Column{Type: "blob"}, table.Stored{Type: mysql.MYSQL_TYPE_BLOB, Length: 3}, table.Field{Type: mysql.MYSQL_TYPE_BLOB, Collation: utf8mb4ID}},
		{table.Column{Type: "json"}, table.Stored{Type: mysql.MYSQL_TYPE_BLOB, Length: 4}, table.Field{Type: mysql.MYSQL_TYPE_LONG}},
	} {
		_, logErr := value.FromLog(&c.column, c.stored, defaults)
		_, selectErr := value.FromSelect(&c.column, c.field, defaults)
		if !errors.Is(logErr, value.ErrMismatch) || !errors.Is(selectErr, value.ErrMismatch) {
			t.Errorf("%s: got %v and %v", c.column.Type, logErr, selectErr)
		}
	}
	widened := must(value.FromSelect(&table.Column{Type: "tinyint"}, table.Field{Type: mysql.MYSQL_TYPE_LONG}, defaults))(t)
	if text, err := widened.JSON(nil, littleEndian(128, 4)); !errors.Is(err, value.ErrMismatch) {
		t.Errorf("a number beyond the schema gives %s, %v", text, err)
	}
}

// A view may declare a DECIMAL and send an integer, or fewer digits than its scale.
func TestDecimalsKeepTheirScale(t *testing.T) {
	column := decimalSample(5, 2).column
	for cell, code := range map[string]byte{"-7": mysql.MYSQL_TYPE_NEWDECIMAL, "-7.0": mysql.MYSQL_TYPE_NEWDECIMAL, "\xf9": mysql.MYSQL_TYPE_TINY} {
		if got := read(t, must(value.FromSelect(&column, table.Field{Type: code}, defaults))(t), []byte(cell)); got.JSON != "-7.00" {
			t.Errorf("%q gives %s", cell, got.JSON)
		}
	}
}

func TestUnsupportedColumnsAreRefusedByName(t *testing.T) {
	for name, column := range map[string]table.Column{"xmltype": {Type: "xmltype"}, "ebcdic": {Type: "text", Charset: "ebcdic"}} {
		if _, err := value.Schema(&column, defaults); !fault.IsInput(err) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLastLabelOfTheLargestEnum(t *testing.T) {
	column := table.Column{Type: "enum", Charset: "ascii"}
	for i := range 65535 {
		column.Labels = append(column.Labels, fmt.Sprint("l", i+1))
	}
	selected, logged := encodings(t, []everyday{{stringSample(column, mysql.MYSQL_TYPE_ENUM, 2), "l65535", "\xff\xff"}})
	for _, e := range append(selected, logged...) {
		if got := read(t, e.codec, e.cell); got != (reading{JSON: `"l65535"`, Token: "65535"}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestDecode(t *testing.T) {
	if got, err := value.Decode("latin1", []byte("\x80\x81")); string(got) != "€\u0081" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, name := range []string{"utf8", "binary", "sjis", "ebcdic"} {
		if got, err := value.Decode(name, []byte("\x81")); err == nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
