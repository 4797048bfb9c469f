package ddltest

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

var (
	integerTypes = []string{
		"TINYINT", "TINYINT(1)", "BOOLEAN", "SMALLINT", "MEDIUMINT", "INT", "int(11)", "INTEGER", "BIGINT", "bigint(20)",
		"TINYINT UNSIGNED", "SMALLINT UNSIGNED", "INT UNSIGNED", "BIGINT UNSIGNED", "INT(6) ZEROFILL",
	}
	fractionTypes = []string{
		"DECIMAL", "DECIMAL(8,2)", "NUMERIC(12,2)", "DEC(12,4)", "DECIMAL(30,4)", "DECIMAL(8,2) UNSIGNED",
		"FLOAT", "FLOAT(30)", "FLOAT(7,2)", "FLOAT(9,2)", "DOUBLE", "DOUBLE PRECISION", "REAL", "DOUBLE(12,3)",
	}
	textTypes = []string{
		"CHAR", "CHAR(8)", "CHAR(40)", "VARCHAR(8)", "VARCHAR(40)", "varchar(255)", "CHARACTER VARYING(100)",
		"TINYTEXT", "TEXT", "TEXT(100)", "MEDIUMTEXT", "LONGTEXT",
	}
	binaryTypes = []string{"BINARY(4)", "BINARY(16)", "VARBINARY(4)", "VARBINARY(64)", "TINYBLOB", "BLOB", "BLOB(70000)", "LONGBLOB"}
	timeTypes   = []string{"DATE", "DATETIME", "DATETIME(3)", "datetime(6)", "TIMESTAMP", "TIMESTAMP(6)"}
	otherTypes  = []string{"TIME", "TIME(3)", "YEAR", "BIT", "BIT(9)", "BIT(64)", "JSON", "NVARCHAR(20)"}
	mariaTypes  = []string{"UUID", "INET4", "INET6"}
	// The labels are ASCII because CONVERT TO garbles others on the server itself.
	labels    = []string{"new", "paid", "sent", "it's", "on hold", "x"}
	encodings = []string{
		"CHARACTER SET utf8mb4", "CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci", "CHARACTER SET utf8", "CHARSET latin1",
		"CHARACTER SET latin1 COLLATE latin1_bin", "CHARACTER SET cp1250",
	}
)

// anyType gives a type from any family.
func (w *Workload) anyType() string {
	families := [][]string{integerTypes, integerTypes, fractionTypes, textTypes, textTypes, binaryTypes, timeTypes, otherTypes}
	if w.conn.Server().MariaDB {
		families = append(families, mariaTypes)
	}
	if w.oneIn(8) {
		return labelledType(w.pick("ENUM", "SET"), w.shuffled(labels)[:2+w.random.IntN(3)])
	}
	return w.typeFrom(families[w.random.IntN(len(families))])
}

func (w *Workload) typeFrom(family []string) string {
	chosen := w.pick(family...)
	if slices.Contains(textTypes, chosen) && w.oneIn(3) {
		chosen += " " + w.pick(append([]string{"BINARY", "COLLATE utf8mb4_bin", "CHARACTER SET ascii"}, encodings...)...)
	}
	return chosen
}

// relatedType gives a type that a migration might turn the column into.
func (w *Workload) relatedType(column *table.Column) string {
	switch {
	case w.oneIn(12):
		return w.typeFrom(textTypes)
	case column.IsInteger():
		return w.typeFrom(integerTypes)
	case column.IsText():
		return w.typeFrom(textTypes)
	case column.IsPointInTime():
		return w.typeFrom(timeTypes)
	case column.Labels != nil:
		return labelledType(column.Type, w.editedLabels(column.Labels))
	case isBinary(column):
		return w.typeFrom(binaryTypes)
	case slices.Contains([]string{"decimal", "float", "double"}, column.Type):
		return w.typeFrom(fractionTypes)
	case column.Type == "time":
		return w.pick("TIME", "TIME(3)", "TIME(6)")
	case column.Type == "bit":
		return w.pick("BIT", "BIT(9)", "BIT(64)")
	default:
		return w.pick(column.Type, "LONGTEXT")
	}
}

func (w *Workload) editedLabels(old []string) []string {
	switch w.random.IntN(4) {
	case 0:
		return w.shuffled(old)
	case 1:
		return old[min(1, len(old)-1):]
	default:
		return slices.Insert(slices.Clone(old), len(old)-w.random.IntN(2), w.freshName("label"))
	}
}

func labelledType(kind string, labels []string) string {
	quoted := make([]string, len(labels))
	for i, label := range labels {
		quoted[i] = quote(label)
	}
	return kind + "(" + strings.Join(quoted, ", ") + ")"
}

// withAttributes makes a whole definition of a type.
func (w *Workload) withAttributes(typeText string) string {
	kind, _, _ := strings.Cut(strings.ToUpper(typeText), " ")
	fallback := ""
	switch {
	case slices.Contains(integerTypes, typeText), slices.Contains(fractionTypes, typeText):
		fallback = w.pick("0", "1", "'1'")
	case strings.Contains(kind, "CHAR"):
		fallback = w.pick("''", "'x'")
	case kind == "DATETIME", kind == "TIMESTAMP":
		fallback = w.pick("CURRENT_TIMESTAMP", "NOW() ON UPDATE NOW()", "'2020-01-02 03:04:05'")
	}
	choices := []string{"", "", " NULL", " NULL DEFAULT NULL", " COMMENT 'a, (b'"}
	if !strings.Contains(kind, "DATE") && kind != "JSON" && !strings.HasPrefix(kind, "TIMESTAMP") {
		choices = append(choices, " NOT NULL") // The others would be filled with values that are not valid.
	}
	if fallback != "" {
		choices = append(choices, " NOT NULL DEFAULT "+fallback, " DEFAULT "+fallback)
	}
	return typeText + w.pick(choices...)
}

// value gives a literal for the column, often one that a careless change of type would damage.
func (w *Workload) value(column *table.Column) string {
	switch {
	case column.Nullable && w.oneIn(5):
		return "NULL"
	case column.IsInteger():
		return w.pick("0", "1", "-1", "100", "-30000", "8000000", "4000000000", "9223372036854775807")
	case column.IsText():
		return quote(w.pick("", "plain", "spaces  ", "café", "日本語", "smile 😀", "it's", strings.Repeat("é", 200)))
	case column.IsPointInTime():
		return fmt.Sprintf("'20%02d-03-04 05:06:07%s'", w.random.IntN(30), w.pick("", ".5", ".123456"))
	case column.Type == "enum":
		return quote(w.pick(column.Labels...))
	case column.Type == "set":
		return quote(w.pick(column.Labels...) + "," + w.pick(column.Labels...))
	case isBinary(column):
		return w.pick("x''", "x'00'", "x'AB00'", "x'4120'", "x'0102030405060708'")
	}
	if choices, ok := valuesByType[column.Type]; ok {
		return w.pick(choices...)
	}
	return w.pick("0", "1.5", "-2.25", "1234.5678", "0.1")
}

var valuesByType = map[string][]string{
	"time":  {"'08:05:00'", "'-100:00:00.5'", "'12:00:00.123456'"},
	"year":  {"1999", "2024"},
	"bit":   {"0", "1", "300"},
	"json":  {`'{"a": [1, 2.5, null]}'`, `'"café"'`, "'7'"},
	"uuid":  {"'123e4567-e89b-12d3-a456-426614174000'"},
	"inet4": {"'192.0.2.1'", "'192.0.2.0'"},
	"inet6": {"'2001:db8::1'", "'2001:db8::'"},
}

func isBinary(column *table.Column) bool {
	return strings.HasSuffix(column.Type, "binary") || strings.HasSuffix(column.Type, "blob")
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
