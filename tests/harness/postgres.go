package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/oracle"
)

// Loaded names the rows of a PostgreSQL table that should equal a source.
type Loaded struct {
	Postgres *testserver.Postgres
	// Schema is empty for TargetSchema.
	Schema, Table string
	// Where is an optional filter in PostgreSQL's SQL, such as one for a member of a merged stream.
	Where string
	// Columns gives the name of a source column's counterpart, where that differs.
	Columns map[string]string
}

// Differences compares the rows that are not marked as deleted with a source, through the oracle. It shares no
// code with the loader or with verify. A column that only PostgreSQL has is ignored, and JSON's null counts as NULL.
func (l Loaded) Differences(t testing.TB, source oracle.Source) []oracle.Difference {
	t.Helper()
	table := quotePostgres(cmp.Or(l.Schema, TargetSchema)) + "." + quotePostgres(l.Table)
	heldTypes := map[string]string{}
	for _, row := range l.Postgres.Rows(t, "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attnum > 0 AND attrelid = '"+
		strings.ReplaceAll(table, "'", "''")+"'::regclass") {
		heldTypes[row[0]] = row[1]
	}
	var (
		columns     []loadedColumn
		expressions []string
	)
	for _, c := range sourceColumns(t, source) {
		name := cmp.Or(l.Columns[c.name], c.name)
		if c.heldType = heldTypes[name]; c.heldType == "" {
			return []oracle.Difference{{Kind: "missing", Key: "all", Detail: "the table has no column " + name}}
		}
		columns, expressions = append(columns, c), append(expressions, c.expression(quotePostgres(name)))
	}
	held := l.Postgres.Rows(t, fmt.Sprintf("SET TimeZone = 'UTC'; SET extra_float_digits = 3; SELECT %s FROM %s WHERE _sdc_deleted_at IS NULL AND (%s)",
		strings.Join(expressions, ", "), table, cmp.Or(l.Where, "true")))
	return compareHeld(t, source, columns, held)
}

// compareHeld takes each cell as JSON, or empty for NULL.
func compareHeld(t testing.TB, source oracle.Source, columns []loadedColumn, held [][]string) []oracle.Difference {
	t.Helper()
	key, properties := []string{}, map[string]map[string][]string{}
	for _, c := range columns {
		if properties[c.name] = map[string][]string{"type": c.jsonTypes()}; c.inKey {
			key = append(key, c.name)
		}
	}
	destination := &oracle.Destination{SkipValidation: true}
	apply := func(m oracle.Message) {
		m.Stream = source.Stream
		_, err := destination.Apply(m)
		check(t, err)
	}
	apply(oracle.Message{Type: oracle.TypeSchema, Schema: encode(t, map[string]any{"properties": properties}), KeyProperties: key})
	for _, cells := range held {
		record := oracle.Record{}
		for i, c := range columns {
			record[c.name] = json.RawMessage(c.asSent(cmp.Or(cells[i], "null")))
		}
		apply(oracle.Message{Type: oracle.TypeRecord, Record: record, RawRecord: encode(t, record)})
	}
	differences, err := destination.Compare(t.Context(), source)
	check(t, err)
	if twice := len(held) - len(destination.Rows(source.Stream)); twice > 0 {
		differences = append(differences, oracle.Difference{Kind: "extra", Key: "any", Detail: fmt.Sprint(twice, " rows repeat a key")})
	}
	return differences
}

// AssertEquals stops the test unless the rows equal a source.
func (l Loaded) AssertEquals(t testing.TB, source oracle.Source) {
	t.Helper()
	if differences := l.Differences(t, source); len(differences) > 0 {
		t.Fatalf("%s differs from its source in %d rows: %.4000s", l.Table, len(differences), fmt.Sprint(differences[:min(10, len(differences))]))
	}
}

// AssertLoaded stops the test unless tables of TargetSchema equal the pipeline's tables of the same names.
func (p *Pipeline) AssertLoaded(pg *testserver.Postgres, tables ...string) {
	p.t.Helper()
	for _, table := range tables {
		Loaded{Postgres: pg, Table: table}.AssertEquals(p.t, p.Source(table))
	}
}

func quotePostgres(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// loadedColumn is a column with its type on both sides.
type loadedColumn struct {
	name, dataType, columnType, heldType string
	scale                                int
	inKey                                bool
}

func sourceColumns(t testing.TB, source oracle.Source) (columns []loadedColumn) {
	t.Helper()
	rows, err := source.DB.QueryContext(t.Context(), `SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, COALESCE(NUMERIC_SCALE, 0), COLUMN_KEY = 'PRI'
		FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`, source.Database, source.Table)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		var c loadedColumn
		check(t, rows.Scan(&c.name, &c.dataType, &c.columnType, &c.scale, &c.inKey))
		if !slices.Contains(source.Omit, c.name) {
			columns = append(columns, c)
		}
	}
	check(t, rows.Err())
	if len(columns) == 0 {
		t.Fatalf("the source has no table %s.%s", source.Database, source.Table)
	}
	return columns
}

// expression has PostgreSQL write the column as JSON.
func (c loadedColumn) expression(name string) string {
	switch {
	case c.heldType == "date" || strings.HasPrefix(c.heldType, "timestamp"):
		name = fmt.Sprintf(`replace(to_char(%s::timestamp, 'YYYY-MM-DD"T"HH24:MI:SS.US+00:00'), '.000000', '')`, name)
	case c.heldType == "interval":
		name = fmt.Sprintf(`CASE WHEN %[1]s < '0' THEN '-' ELSE '' END || replace(to_char(greatest(%[1]s, -%[1]s), 'HH24:MI:SS.US'), '.000000', '')`, name)
	case c.heldType == "bytea":
		name = "upper(encode(" + name + ", 'hex'))"
	}
	return "to_json(" + name + ")"
}

// jsonTypes tells the oracle how to read the source.
func (c loadedColumn) jsonTypes() []string {
	switch c.heldType {
	case "boolean":
		return []string{"boolean"}
	case "jsonb":
		return []string{"object", "array"}
	}
	return []string{"null"}
}

// asSent undoes what a column that is wider than its source does to the spelling of a number.
func (c loadedColumn) asSent(value string) string {
	numeric := strings.HasSuffix(c.dataType, "int") && c.dataType != "point" && c.dataType != "multipoint" ||
		slices.Contains([]string{"decimal", "float", "double", "year", "bit"}, c.dataType)
	if !numeric || value == "null" || c.heldType == "boolean" {
		return value
	}
	value = strings.NewReplacer(`"`, "", "true", "1", "false", "0").Replace(value)
	if c.heldType == "real" {
		single, _ := strconv.ParseFloat(value, 32)
		return strconv.FormatFloat(single, 'g', -1, 32)
	}
	if c.dataType == "float" || c.dataType == "double" {
		return value
	}
	whole, fraction, _ := strings.Cut(value, ".")
	fraction = strings.TrimRight(fraction, "0")
	fraction += strings.Repeat("0", max(c.scale-len(fraction), 0))
	return strings.TrimSuffix(whole+"."+fraction, ".")
}
