package lake

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/typed"
)

// query writes a stream's SQL for DuckDB. Each layout is read apart and cast, since DuckDB's own union of files would round a
// value to suit a type that the column no longer has.
type query struct {
	// folder is a path or a URL.
	folder  string
	view    *typed.Layout
	layouts map[string]*typed.Layout
}

func (q query) current() string {
	var names []string
	for _, column := range q.view.Columns {
		if !slices.Contains(ofChange, column.Name) {
			names = append(names, identifier(column.Name))
		}
	}
	return fmt.Sprintf("-- The table as it is now. tap-mysql rewrites this file when the columns change.\n%s\nSELECT %s\nFROM kept WHERE _sdc_operation <> 'delete'\n",
		q.kept(), strings.Join(names, ", "))
}

// compaction keeps the activations, and the key of each delete. Its files then give the same table with any of the old ones
// beside them.
func (q query) compaction() string {
	var values []string
	for _, column := range q.view.Columns {
		name := identifier(column.Name)
		if !slices.Contains(ofChange, column.Name) && !slices.Contains(q.view.Key, column.Name) {
			name = fmt.Sprintf("CASE WHEN _sdc_operation <> 'delete' THEN %s END AS %[1]s", name)
		}
		values = append(values, name)
	}
	return fmt.Sprintf("-- Rewrites the stream's files into a few large ones under _compacted. See \"Compacting\" in the manual's page on lakes.\n"+
		"COPY (\n%s\nSELECT %s\nFROM kept\nUNION ALL SELECT * FROM activations\n) TO %s\n"+
		"(FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES '256MB', FILENAME_PATTERN '%s-compacted-{uuid}', OVERWRITE);\n",
		q.kept(), strings.Join(values, ",\n  "), literal(q.folder+"/_compacted"), idOf(q.view))
}

// kept gives the WITH clause whose last table has the last change of each key, unless that is retired.
func (q query) kept() string {
	var selects []string
	for _, id := range slices.Sorted(maps.Keys(q.layouts)) {
		selects = append(selects, q.selectOf(id))
	}
	var key []string
	for _, name := range q.view.Key {
		key = append(key, identifier(name))
	}
	var sameMember strings.Builder
	lastOfKey := ""
	if len(key) > 0 {
		lastOfKey = fmt.Sprintf("\n  QUALIFY row_number() OVER (PARTITION BY %s ORDER BY _sdc_sequence_key DESC) = 1", strings.Join(key, ", "))
	}
	for _, mark := range marks {
		if isMerged(q.view) && q.view.Find(mark) >= 0 {
			fmt.Fprintf(&sameMember, "\n      AND a.%s IS NOT DISTINCT FROM l.%[1]s", mark)
		}
	}
	return fmt.Sprintf(`WITH changes AS NOT MATERIALIZED (
  %s
), activations AS (
  SELECT * FROM changes WHERE _sdc_operation = 'activate'
), latest AS (
  SELECT * FROM changes WHERE _sdc_operation <> 'activate'%s
), kept AS (
  SELECT * FROM latest AS l WHERE NOT EXISTS (
    SELECT 1 FROM activations AS a
    WHERE a._sdc_table_version > l._sdc_table_version AND a._sdc_sequence_key > l._sdc_sequence_key%s)
)`, strings.Join(selects, "\n  UNION ALL\n  "), lastOfKey, &sameMember)
}

func (q query) selectOf(id string) string {
	layout, values := q.layouts[id], make([]string, len(q.view.Columns))
	for i, column := range q.view.Columns {
		name := identifier(column.Name)
		switch at := layout.Find(column.Name); {
		case at < 0:
			values[i] = fmt.Sprintf("CAST(NULL AS %s) AS %s", sqlType(column.Type), name)
		case layout.Columns[at].Name == column.Name && layout.Columns[at].Type == column.Type:
			values[i] = name
		default:
			values[i] = cast(identifier(layout.Columns[at].Name), layout.Columns[at].Type, column.Type) + " AS " + name
		}
	}
	pattern := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(q.folder) + "/" + id + "-*.parquet"
	return fmt.Sprintf("SELECT %s\n  FROM read_parquet(%s, hive_partitioning = false)", strings.Join(values, ", "), literal(pattern))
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
