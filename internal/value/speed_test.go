package value_test

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

func littleEndian(n uint64, size int) []byte { return binary.LittleEndian.AppendUint64(nil, n)[:size] }

// everyday is a column with one value, as a result and as the log hold it.
type everyday struct {
	sample
	sent, logged string
}

// order is a row of the table that the benchmarks copy.
func order() []everyday {
	same := func(s sample, cell []byte) everyday { return everyday{s, string(cell), string(cell)} }
	boolean := plainSample("tinyint", mysql.MYSQL_TYPE_TINY)
	boolean.column.Length = 1
	const moment = "\xe8\x07\x01\x02\x03\x04\x05\x40\xe2\x01\x00"
	return []everyday{
		same(plainSample("bigint", mysql.MYSQL_TYPE_LONGLONG), littleEndian(654321, 8)),
		same(plainSample("int", mysql.MYSQL_TYPE_LONG), littleEndian(67999, 4)),
		{stringSample(table.Column{Type: "enum", Charset: "utf8mb4", Labels: []string{"new", "paid", "shipped", "void"}}, mysql.MYSQL_TYPE_ENUM, 1), "paid", "\x02"},
		{decimalSample(12, 2), "2839.51", "\x80\x00\x00\x0b\x17\x33"},
		same(plainSample("double", mysql.MYSQL_TYPE_DOUBLE), littleEndian(math.Float64bits(708.0/7), 8)),
		same(boolean, []byte{1}),
		same(stringSample(table.Column{Type: "varchar", Length: 100, Charset: "utf8mb4"}, mysql.MYSQL_TYPE_VARCHAR, 400), []byte("user654321@example.com")),
		same(textSample("utf8mb4", utf8mb4ID), []byte(`Leave at the "side" door, café 481f6cc0511143ccdd7e2d1b1b94faf0`)),
		{plainSample("json", mysql.MYSQL_TYPE_JSON), `{"qty": 3, "sku": "S-1234"}`, ordersDocument},
		{plainSample("date", mysql.MYSQL_TYPE_DATE), moment[:4], "\x22\xd0\x0f"},
		{timeSample("datetime", mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_DATETIME, 6), moment, "\x99\xb2\x44\x31\x05\x01\xe2\x40"},
		{timeSample("timestamp", mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_TIMESTAMP, 6), moment, "\x65\x93\x7d\x25\x01\xe2\x40"},
	}
}

type encoding struct {
	name  string
	codec value.Codec
	cell  []byte
}

func encodings(t failer, columns []everyday) (selected, logged []encoding) {
	for _, c := range columns {
		selected = append(selected, encoding{c.column.Type, must(value.FromSelect(&c.column, c.field, defaults))(t), []byte(c.sent)})
		logged = append(logged, encoding{c.column.Type, must(value.FromLog(&c.column, c.stored, defaults))(t), []byte(c.logged)})
	}
	return selected, logged
}

func TestEverydayTypesDoNotAllocate(t *testing.T) {
	const uuid = "41414141-4141-4141-4141-414141414141"
	selected, logged := encodings(t, append(order(),
		everyday{textSample("latin1", 8), "caf\xe9", "caf\xe9"},
		everyday{stringSample(table.Column{Type: "char", Length: 2, Charset: "utf8mb4"}, mysql.MYSQL_TYPE_STRING, 8), "US", "US"},
		everyday{stringSample(table.Column{Type: "binary", Length: 2}, mysql.MYSQL_TYPE_STRING, 2), "\xab\x00", "\xab"},
		everyday{stringSample(table.Column{Type: "set", Charset: "utf8mb4", Labels: []string{"a", "b"}}, mysql.MYSQL_TYPE_SET, 1), "a,b", "\x03"},
		everyday{stringSample(table.Column{Type: "uuid"}, mysql.MYSQL_TYPE_STRING, 16), uuid, strings.Repeat("A", 16)},
		everyday{timeSample("time", mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIME, 0), "\x00\x00\x00\x00\x00\x08\x05\x00", "\x80\x81\x40"},
	))
	buffer := make([]byte, 0, 1024)
	for i := range selected {
		if a, b := read(t, selected[i].codec, selected[i].cell), read(t, logged[i].codec, logged[i].cell); a != b {
			t.Errorf("%s: SELECT gives %v, and the log %v", selected[i].name, a, b)
		}
		for _, e := range []encoding{selected[i], logged[i]} {
			if n := testing.AllocsPerRun(20, func() { _, _ = e.codec.JSON(buffer, e.cell); _, _ = e.codec.Token(buffer, e.cell) }); n > 0 {
				t.Errorf("%s allocates %v times for %q", e.name, n, e.cell)
			}
		}
	}
}

func BenchmarkOrder(b *testing.B) {
	selected, logged := encodings(b, order())
	b.Run("select", func(b *testing.B) { benchmarkRow(b, selected) })
	b.Run("log", func(b *testing.B) { benchmarkRow(b, logged) })
}

func BenchmarkColumn(b *testing.B) {
	selected, logged := encodings(b, order())
	for i := range selected {
		b.Run(selected[i].name+"/select", func(b *testing.B) { benchmarkRow(b, selected[i:i+1]) })
		b.Run(logged[i].name+"/log", func(b *testing.B) { benchmarkRow(b, logged[i:i+1]) })
	}
}

func benchmarkRow(b *testing.B, row []encoding) {
	b.ReportAllocs()
	buffer := make([]byte, 0, 1024)
	for b.Loop() {
		out := buffer
		for i := range row {
			var err error
			if out, err = row[i].codec.JSON(out, row[i].cell); err != nil {
				b.Fatal(err)
			}
		}
	}
}
