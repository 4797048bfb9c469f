package partition

import (
	"math"
	"testing"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

func TestOnlyKnownExpressionsPlaceARow(t *testing.T) {
	columns := []table.Column{{Name: "d", Type: "date"}, {Name: "at", Type: "timestamp"}, {Name: "n", Type: "bigint"}, {Name: "s", Type: "varchar"}}
	const anywhere = math.MaxInt64
	for _, c := range []struct {
		method, expression, bound string
		last                      int64
	}{
		{"RANGE", "to_days(`d`)", "739251", 739250},
		{"RANGE", " YEAR( D )", "2024", 2023},
		{"RANGE", "floor(unix_timestamp(`at`))", "100", 99},
		{"RANGE COLUMNS", "`n`", "-5", -6},
		{"RANGE COLUMNS", "`d`", "'1970-01-01'", -1},
		{"RANGE COLUMNS", "`d`", "'1970-01-01 12:00:00'", anywhere},
		{"RANGE COLUMNS", "`d`", "'0000-00-00'", anywhere},
		{"RANGE COLUMNS", "`d`,`n`", "'2024-01-01',5", anywhere},
		{"RANGE COLUMNS", "`s`", "5", anywhere},
		{"RANGE", "`n`", "18446744073709551615", anywhere},
		{"RANGE", "to_days(`d`) MOD 7", "3", anywhere},
		{"RANGE", "-`n`", "3", anywhere},
		{"RANGE", "month(`d`)", "3", anywhere},
		{"RANGE", "year(`at`)", "3", anywhere},
		{"LIST", "`n`", "3", anywhere},
	} {
		laid := layOut(&table.Table{Definition: table.Definition{Columns: columns}},
			source.Partitioning{Method: c.method, Expression: c.expression, Partitions: []source.Partition{{Name: "p", Bound: c.bound}}})
		if p := laid.Partitions[0]; p.First != math.MinInt64 || p.Last != c.last || (laid.Column == "") != (c.last == anywhere) {
			t.Errorf("%+v is laid out as %+v", c, laid)
		}
	}
}
