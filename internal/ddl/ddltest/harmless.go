package ddltest

import (
	"context"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// MigrateHarmlessly runs one migration after which every row reads as it did, in all the columns that remain.
func (w *Workload) MigrateHarmlessly(ctx context.Context, observe Observer) error {
	return w.run(ctx, func() []string {
		if w.oneIn(10) {
			return w.onlineChange(w.name.Quoted())
		}
		return []string{"ALTER TABLE " + w.name.Quoted() + " " + w.harmlessClause()}
	}, observe)
}

func (w *Workload) harmlessClause() string {
	column := w.anyColumn()
	switch roll := w.random.IntN(10); {
	case roll < 3 && len(w.live.Columns) < mostColumns:
		return "ADD " + w.freshName("c") + " " + w.anyType() + " NULL" + w.place()
	case roll < 5 && len(w.live.Columns) > fewestColumns:
		return "DROP " + table.Quote(column.Name)
	case roll < 9 && !column.Generated:
		return "MODIFY " + table.Quote(column.Name) + " " + w.roomierType(column) + " NULL" + w.place()
	default:
		return "DEFAULT " + w.pick(encodings...)
	}
}

// roomierType gives a type that holds every value of the column, which may be the one that it has.
func (w *Workload) roomierType(column *table.Column) string {
	own := w.live.ColumnTypes[w.live.Find(column.Name)]
	switch {
	case column.Type == "json":
		return "JSON"
	case column.IsInteger() && column.Type != "bigint" && column.Length != 1:
		return w.pick(own, "BIGINT")
	case column.IsText():
		return w.pick(own+" CHARACTER SET "+column.Charset, "LONGTEXT CHARACTER SET utf8mb4")
	case column.Labels != nil:
		return labelledType(column.Type, slices.Concat([]string{w.freshName("label")}, column.Labels)) + " CHARACTER SET utf8mb4"
	case column.Type == "varbinary" || strings.HasSuffix(column.Type, "blob"):
		return w.pick(own, "LONGBLOB")
	case column.Type == "time" || column.Type == "datetime" || column.Type == "timestamp":
		return w.pick(own, column.Type+"(6)")
	default:
		return own
	}
}
