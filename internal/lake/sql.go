package lake

import (
	"fmt"
	"strings"

	"tap-mysql/internal/typed"
)

// valuesAs gives the select list that turns a layout's columns into others.
func valuesAs(layout *typed.Layout, columns []typed.Column) string {
	values := make([]string, len(columns))
	for i, column := range columns {
		name := identifier(column.Name)
		switch at := layout.Find(column.Name); {
		case at < 0:
			values[i] = nullAs(column)
		case layout.Columns[at].Name == column.Name && layout.Columns[at].Type == column.Type:
			values[i] = name
		default:
			values[i] = cast(identifier(layout.Columns[at].Name), layout.Columns[at].Type, column.Type) + " AS " + name
		}
	}
	return strings.Join(values, ", ")
}

func nullAs(column typed.Column) string {
	return fmt.Sprintf("CAST(NULL AS %s) AS %s", sqlType(column.Type), identifier(column.Name))
}

// cast gives NULL for a value that the new type does not hold. The table is copied again after such a change. No cast
// depends on the session's time zone.
func cast(value string, from, to typed.Type) string {
	switch {
	case from == to:
		return value
	case from.Kind == typed.Timestamp:
		value = "make_timestamp(epoch_us(" + value + "))"
	case from.Kind == typed.Bytes && to.Kind == typed.Text:
		value = "hex(" + value + ")"
	case from.Kind == typed.Decimal && from.Precision == from.Scale && sqlType(to) == "VARCHAR":
		// DuckDB spells such a decimal as .5, where the tap writes 0.5.
		return `regexp_replace(CAST(` + value + ` AS VARCHAR), '0?[.]', '0.')`
	case to.Kind == typed.Timestamp:
		return "TRY_CAST(CAST(TRY_CAST(" + value + " AS TIMESTAMP) AS VARCHAR) || '+00' AS TIMESTAMPTZ)"
	}
	return "TRY_CAST(" + value + " AS " + sqlType(to) + ")"
}

var sqlTypes = map[typed.Kind]string{
	typed.Boolean: "BOOLEAN", typed.Int32: "INTEGER", typed.Int64: "BIGINT", typed.Uint64: "UBIGINT", typed.Float: "FLOAT", typed.Double: "DOUBLE",
	typed.Digits: "VARCHAR", typed.Date: "DATE", typed.Datetime: "TIMESTAMP", typed.Timestamp: "TIMESTAMPTZ",
	typed.Text: "VARCHAR", typed.JSON: "JSON", typed.Bytes: "BLOB",
}

func sqlType(t typed.Type) string {
	if t.Kind == typed.Decimal {
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	}
	return sqlTypes[t.Kind]
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func list(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = identifier(name)
	}
	return strings.Join(quoted, ", ")
}
