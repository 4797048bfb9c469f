package value_test

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// sample is a column with its descriptions in the log and in a result.
type sample struct {
	column table.Column
	stored table.Stored
	field  table.Field
}

const utf8mb4ID, binaryID = 45, 63

func textSample(charset string, collation uint16) sample {
	return sample{
		table.Column{Type: "text", Charset: charset},
		table.Stored{Type: mysql.MYSQL_TYPE_BLOB, Length: 2},
		table.Field{Type: mysql.MYSQL_TYPE_BLOB, Collation: collation},
	}
}

func plainSample(name string, code byte) sample {
	return sample{table.Column{Type: name}, table.Stored{Type: code}, table.Field{Type: code, Collation: binaryID}}
}

func timeSample(name string, stored, sent byte, scale int) sample {
	return sample{table.Column{Type: name, Scale: scale}, table.Stored{Type: stored, Scale: scale}, table.Field{Type: sent}}
}

func decimalSample(digits, scale int) sample {
	return sample{
		table.Column{Type: "decimal", Length: digits, Scale: scale},
		table.Stored{Type: mysql.MYSQL_TYPE_NEWDECIMAL, Length: digits, Scale: scale},
		table.Field{Type: mysql.MYSQL_TYPE_NEWDECIMAL},
	}
}

func stringSample(column table.Column, code byte, size int) sample {
	collation := uint16(binaryID)
	if column.Charset != "" {
		collation = utf8mb4ID
	}
	return sample{column, table.Stored{Type: code, Length: size}, table.Field{Type: mysql.MYSQL_TYPE_STRING, Collation: collation}}
}

func samples() []sample {
	all := []sample{
		plainSample("tinyint", mysql.MYSQL_TYPE_TINY), plainSample("mediumint", mysql.MYSQL_TYPE_INT24),
		plainSample("bigint", mysql.MYSQL_TYPE_LONGLONG), plainSample("year", mysql.MYSQL_TYPE_YEAR),
		plainSample("float", mysql.MYSQL_TYPE_FLOAT), plainSample("double", mysql.MYSQL_TYPE_DOUBLE),
		plainSample("date", mysql.MYSQL_TYPE_DATE), plainSample("time", mysql.MYSQL_TYPE_TIME),
		plainSample("datetime", mysql.MYSQL_TYPE_DATETIME), plainSample("timestamp", mysql.MYSQL_TYPE_TIMESTAMP),
		plainSample("json", mysql.MYSQL_TYPE_JSON), plainSample("geometry", mysql.MYSQL_TYPE_GEOMETRY),
		plainSample("vector", mysql.MYSQL_TYPE_VECTOR),
		decimalSample(12, 2), decimalSample(65, 30), decimalSample(3, 3), decimalSample(9, 0),
		textSample("utf8mb4", utf8mb4ID), textSample("latin1", 8), textSample("utf16", 54), textSample("ucs2", 35),
		textSample("utf32", 60), textSample("cp932", 95), textSample("ujis", 12), textSample("gb18030", 248),
		stringSample(table.Column{Type: "bit", Length: 9}, mysql.MYSQL_TYPE_BIT, 9),
		stringSample(table.Column{Type: "binary", Length: 4}, mysql.MYSQL_TYPE_STRING, 4),
		stringSample(table.Column{Type: "uuid"}, mysql.MYSQL_TYPE_STRING, 16),
		stringSample(table.Column{Type: "inet4"}, mysql.MYSQL_TYPE_STRING, 4),
		stringSample(table.Column{Type: "inet6"}, mysql.MYSQL_TYPE_STRING, 16),
		stringSample(table.Column{Type: "blob"}, table.TypeBlobCompressed, 2),
		stringSample(table.Column{Type: "json", Charset: "utf8mb4"}, mysql.MYSQL_TYPE_BLOB, 4),
		stringSample(table.Column{Type: "enum", Charset: "utf8mb4", Labels: []string{"a", `"`, "?"}}, mysql.MYSQL_TYPE_ENUM, 1),
		stringSample(table.Column{Type: "set", Charset: "utf8mb4", Labels: []string{"a", "é"}}, mysql.MYSQL_TYPE_SET, 1),
	}
	for i := range all {
		if all[i].column.Type == "bit" {
			all[i].field.Type = mysql.MYSQL_TYPE_BIT
		}
	}
	for scale := range 7 {
		all = append(all,
			timeSample("time", mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIME, scale),
			timeSample("datetime", mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_DATETIME, scale),
			timeSample("timestamp", mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_TIMESTAMP, scale))
	}
	return all
}

// ordersDocument is {"qty": 3, "sku": "S-1234"} in MySQL's binary form.
const ordersDocument = "\x00\x02\x00\x1f\x00\x12\x00\x03\x00\x15\x00\x03\x00\x05\x03\x00\x0c\x18\x00qtysku\x06S-1234"

func deflated(text string) string {
	var out bytes.Buffer
	writer, _ := flate.NewWriter(&out, flate.BestSpeed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return out.String()
}

func addCells(f *testing.F) {
	for _, cell := range []string{
		"", "\x01", "\x01\x01", "\x7f\xff\xff", "\x22\xd0\x0f", "\x65\x93\x7d\x25", "\x99\xb2\x44\x31\x05\x01\xe2\x40", "\x80\x00\x00\x07\x00\x63",
		"\xe8\x07\x01\x02\x03\x04\x05\x40\xe2\x01\x00", "\x01\x22\x00\x00\x00\x16\x3b\x3b", "-0012.50", "1:a", "a,é", `{"a": [1e5, "\n"]}`,
		ordersDocument, "\x0f\xf6\x04\x03\x02\x81\x32", "\x0f\x0c\x08\x40\xe2\x01\x05\x31\x44\xb2\x19", "\x0b\x00\x00\x00\x00\x00\x00\xf8\x3f",
		"\x02\x01\x00\x07\x00\x02\x00\x00", // an array that holds itself
		"\xe6\x10\x00\x00\x01\x07\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01" + strings.Repeat("\x40", 16),
		"\x00\x00\x00\x00\x01\x03\x00\x00\x00\xff\xff\xff\xff", "\x89\x03" + deflated("abc"), "\x8c\xff\xff\xff\xff" + deflated("abc"),
	} {
		f.Add([]byte(cell))
	}
}

// FuzzCells gives the same bytes to every decoder.
func FuzzCells(f *testing.F) {
	addCells(f)
	type decoder struct {
		sample
		value.Codec
	}
	var decoders []decoder
	for _, s := range samples() {
		decoders = append(decoders,
			decoder{s, must(value.FromLog(&s.column, s.stored, defaults))(f)},
			decoder{s, must(value.FromSelect(&s.column, s.field, defaults))(f)})
	}
	f.Fuzz(func(t *testing.T, cell []byte) {
		original := bytes.Clone(cell)
		for _, d := range decoders {
			growth := 24
			if d.stored.Type == table.TypeBlobCompressed {
				growth = 2 * 1032 // hex, of the most that deflate can shrink
			}
			text, err := d.JSON(nil, cell)
			if err == nil && !isOneLineOfJSON(text) || err != nil && !errors.Is(err, value.ErrMismatch) && !errors.Is(err, value.ErrAskServer) {
				t.Errorf("%s gives %q, %v", d.column.Type, text, err)
			}
			if len(text) > 100+growth*len(cell) {
				t.Errorf("%s gives %d bytes for %d", d.column.Type, len(text), len(cell))
			}
			if token, err := d.Token(nil, cell); err == nil && (!utf8.Valid(token) || bytes.ContainsAny(token, "\x00\n")) {
				t.Errorf("%s gives the token %q", d.column.Type, token)
			}
		}
		if !bytes.Equal(cell, original) {
			t.Error("the cell was changed")
		}
	})
}

// FuzzTextTokens expects the literal of a text's token to hold the text's own bytes.
func FuzzTextTokens(f *testing.F) {
	addCells(f)
	f.Add([]byte("\xed\x40\x81\x30\x81\x30\x90\x30\x81\x30\x8f\xb0\xa1"))
	f.Fuzz(func(t *testing.T, cell []byte) {
		for _, s := range samples() {
			if s.column.IsText() {
				token := must(must(value.FromLog(&s.column, s.stored, defaults))(t).Token(nil, cell))(t)
				got, want := must(value.Literal(&s.column, string(token)))(t), fmt.Sprintf("_%s X'%X'", s.column.Charset, cell)
				if got != want {
					t.Errorf("the token %q gives %s, want %s", token, got, want)
				}
			}
		}
	})
}

var harmlessLiteral = regexp.MustCompile(`^(-?[0-9.]+(e[-+][0-9]+)?|(_\w+ )?X'[0-9A-F]*'|(TIME)?'[-0-9a-f:. ]+')$`)

// FuzzLiterals expects nothing in a state file to reach SQL but as a constant.
func FuzzLiterals(f *testing.F) {
	for _, token := range []string{"1", "-1.5e3", "1 OR 1", "2024-01-02'--", `"2024-01-02T03:04:05+02:00"`, "0x27", "::1%'", `\`, "1e999", "NaN", `"-1 day, 22:30:00"`} {
		f.Add(token)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range samples() {
			if literal, err := value.Literal(&s.column, text); err == nil && !harmlessLiteral.MatchString(literal) {
				t.Errorf("%s: %q gives the literal %s", s.column.Type, text, literal)
			}
			if token, err := value.TokenOf(&s.column, []byte(text)); err == nil {
				must(value.Literal(&s.column, token))(t)
			}
			value.TokenText(&s.column, []byte(text))
		}
	})
}

// FuzzAgainstGoMySQL compares the numbers and times that are accepted with go-mysql's reading of them.
func FuzzAgainstGoMySQL(f *testing.F) {
	addCells(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, s := range samples() {
			size, _, _ := s.stored.Width()
			if size == 0 || len(s.column.Labels) > 0 || size > len(data) {
				continue
			}
			token, err := must(value.FromLog(&s.column, s.stored, defaults))(t).Token(nil, data[:size])
			if err != nil {
				continue
			}
			if want := goMySQL(s.stored, data[:size]); !sameValue(s, string(token), want) {
				t.Errorf("%+v %X gives %s, and go-mysql %v", s.stored, data[:size], token, want)
			}
		}
	})
}

// FuzzBinaryJSONAgainstGoMySQL compares documents with go-mysql's reading. It prints decimals, times and other
// opaque values in its own way, so those are left to the cases, which the servers judge.
func FuzzBinaryJSONAgainstGoMySQL(f *testing.F) {
	const opaque, longest = 0x0F, 255
	addCells(f)
	f.Add([]byte("\x03\x02\x00\x00\x00\x1a\x00\x00\x00\x07\xfe\xff\xff\xff\x0a\x12\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff"))
	s := plainSample("json", mysql.MYSQL_TYPE_JSON)
	codec := must(value.FromLog(&s.column, s.stored, defaults))(f)
	f.Fuzz(func(t *testing.T, cell []byte) {
		got, err := codec.JSON(nil, cell)
		if err != nil || len(cell) == 0 || len(cell) > longest || bytes.IndexByte(cell, opaque) >= 0 || bytes.ContainsRune(got, utf8.RuneError) {
			return
		}
		want := goMySQL(s.stored, append([]byte{byte(len(cell))}, cell...))
		var ours, theirs any
		if err := errors.Join(json.Unmarshal(got, &ours), json.Unmarshal([]byte(want), &theirs)); err != nil || !reflect.DeepEqual(ours, theirs) {
			t.Errorf("%X gives %s, and go-mysql %s", cell, got, want)
		}
	})
}

func goMySQL(stored table.Stored, cell []byte) string {
	meta := uint16(stored.Scale)
	switch stored.Type {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		meta |= uint16(stored.Length) << 8
	case mysql.MYSQL_TYPE_BIT:
		meta = uint16(stored.Length/8<<8 | stored.Length%8)
	case mysql.MYSQL_TYPE_JSON:
		meta = 1
	}
	event := replication.RowsEvent{
		Table:       &replication.TableMapEvent{ColumnCount: 1, ColumnType: []byte{stored.Type}, ColumnMeta: []uint16{meta}},
		ColumnCount: 1, ColumnBitmap1: []byte{1},
	}
	if err := event.DecodeData(0, append([]byte{0}, cell...)); err != nil {
		return err.Error()
	}
	return fmt.Sprint(event.Rows[0][0])
}

func sameValue(s sample, token, theirs string) bool {
	switch s.column.Type {
	case "float", "double":
		a, _ := strconv.ParseFloat(token, 64)
		b, _ := strconv.ParseFloat(theirs, 64)
		return a == b
	case "decimal":
		return token == theirs || strings.Trim(token+theirs, "-0.") == ""
	case "time", "datetime", "timestamp":
		return sameTime(s, token, theirs)
	}
	return token == theirs
}

func sameTime(s sample, token, theirs string) bool {
	ours, fraction, _ := strings.Cut(token, ".")
	theirs, theirFraction, _ := strings.Cut(theirs, ".")
	switch {
	case strings.Trim(fraction[s.column.Scale:], "0") != "": // no server stores digits beyond the scale
		return true
	case s.stored.Type == mysql.MYSQL_TYPE_TIME && token[0] == '-': // go-mysql reads the old TIME without its sign
		return true
	case s.column.Type != "time" && (strings.HasPrefix(theirs, "0000-00-00") || strings.HasPrefix(ours, "0000-00-00")): // it drops their time
		return ours[:10] == theirs[:10] || ours == "1970-01-01 00:00:00"
	case s.column.Type == "timestamp": // it prints local time
		moment, _ := time.Parse(time.DateTime, ours)
		ours = moment.Local().Format(time.DateTime)
	case s.column.Type == "datetime" && token[:4] >= "1970": // it moves a day that is not on the calendar to one that is
		if _, err := time.Parse(time.DateTime, ours); err != nil {
			return true
		}
	}
	return ours == theirs && fraction == (theirFraction + "000000")[:6]
}

// FuzzJSONText compares the compacting of MariaDB's JSON with encoding/json.
func FuzzJSONText(f *testing.F) {
	for _, text := range []string{`{"a" : [1, -0.5e+3, true, null, {}], "é": "\u00e9\n"}`, "[1,]", "01", `"\x"`, " 1 ", "[\"\n\"]", `{"a"}`} {
		f.Add([]byte(text))
	}
	s := stringSample(table.Column{Type: "json", Charset: "utf8mb4"}, mysql.MYSQL_TYPE_BLOB, 4)
	codec := must(value.FromLog(&s.column, s.stored, defaults))(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		got := must(codec.JSON(nil, text))(t)
		if !utf8.Valid(text) || len(text) == 0 || len(text) > 400 {
			return
		}
		var compact bytes.Buffer
		var quoted string
		if json.Compact(&compact, text) == nil {
			if !bytes.Equal(got, compact.Bytes()) {
				t.Errorf("got %s, want %s", got, &compact)
			}
		} else if !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' }) && (json.Unmarshal(got, &quoted) != nil || quoted != string(text)) {
			t.Errorf("got %s, want the text as a string", got)
		}
	})
}

// FuzzFloats expects each finite number to read back as itself.
func FuzzFloats(f *testing.F) {
	for _, number := range []float64{0.1, 1e21, 1e-7, 16777217, math.MaxFloat64, math.SmallestNonzeroFloat64} {
		f.Add(math.Float64bits(number))
	}
	s := plainSample("double", mysql.MYSQL_TYPE_DOUBLE)
	codec := must(value.FromLog(&s.column, s.stored, defaults))(f)
	f.Fuzz(func(t *testing.T, bits uint64) {
		number := math.Float64frombits(bits)
		want, wantErr := json.Marshal(number)
		got, err := codec.JSON(nil, littleEndian(bits, 8))
		if (err != nil) != (wantErr != nil) || number != 0 && !bytes.Equal(got, want) {
			t.Errorf("got %s, %v; want %s, %v", got, err, want, wantErr)
		}
	})
}
