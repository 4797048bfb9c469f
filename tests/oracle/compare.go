package oracle

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Source names a table or view, and the stream that should equal it.
type Source struct {
	DB       *sql.DB
	Database string
	Table    string
	Stream   string
	// Where is an optional row filter in SQL.
	Where string
	// Omit lists columns that are not compared, such as those left out of the selection.
	Omit []string
	// Marks, for a member of a merged stream, are the fields by which its rows are told from the others.
	Marks map[string]string
}

func (s Source) owns(record Record) bool {
	for field, value := range s.Marks {
		var held string
		if json.Unmarshal(record[field], &held) != nil || held != value {
			return false
		}
	}
	return true
}

// Difference is a row on which the two sides disagree.
type Difference struct {
	// Kind is "missing" from the destination, "extra" in it, or "wrong".
	Kind string
	// Key is the key's JSON values, joined by commas. Without a key it is the whole row.
	Key string
	// Detail names a wrong row's columns, with both values.
	Detail string
}

func (d Difference) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s row %.300s %s", d.Kind, d.Key, d.Detail))
}

// separator joins a row's canonical values, none of which can hold a raw NUL.
const separator = "\x00"

// Compare returns the differences between a stream and its source as it is now. A column that a
// row lacks counts as null, and a column that the source no longer has is ignored.
func (d *Destination) Compare(ctx context.Context, source Source) ([]Difference, error) {
	t := d.tables[source.Stream]
	if t == nil {
		t = &table{schema: &schema{}}
	}
	conn, err := source.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = ''"); err != nil {
		return nil, err
	}
	columns, err := source.columns(ctx, conn, t.schema)
	if err != nil {
		return nil, err
	}
	// balance is how many more times the source holds a row than the destination does.
	balance, err := source.countRows(ctx, conn, columns)
	if err != nil {
		return nil, err
	}
	values := make([]string, len(columns))
	for _, r := range t.rows {
		record := r.fields()
		if !source.owns(record) {
			continue
		}
		for i, c := range columns {
			values[i] = c.canonical(record.Field(c.name))
		}
		balance[strings.Join(values, separator)]--
	}
	maps.DeleteFunc(balance, func(_ string, count int) bool { return count == 0 })
	return explain(balance, columns, t.key), nil
}

func (s Source) columns(ctx context.Context, conn *sql.Conn, declared *schema) ([]column, error) {
	var columns []column
	// Unlike information_schema, SHOW matches the table's name as the server does.
	err := query(ctx, conn, "SHOW COLUMNS FROM "+s.quotedName(), func(cells []sql.NullString) {
		name, columnType := cells[0].String, cells[1].String
		if !slices.Contains(s.Omit, name) {
			dataType, _, _ := strings.Cut(strings.ReplaceAll(columnType, "(", " "), " ")
			columns = append(columns, newColumn(name, dataType, columnType, declared.Properties[name]))
		}
	})
	return columns, err
}

func (s Source) countRows(ctx context.Context, conn *sql.Conn, columns []column) (map[string]int, error) {
	expressions := make([]string, len(columns))
	for i, c := range columns {
		expressions[i] = fmt.Sprintf(c.expression, quoteName(c.name))
	}
	statement := "SELECT " + strings.Join(expressions, ", ") + " FROM " + s.quotedName()
	if s.Where != "" {
		statement += " WHERE " + s.Where
	}
	counts := map[string]int{}
	values := make([]string, len(columns))
	err := query(ctx, conn, statement, func(cells []sql.NullString) {
		for i, c := range columns {
			values[i] = "null"
			if cells[i].Valid {
				values[i] = c.canonical(c.expected(cells[i].String))
			}
		}
		counts[strings.Join(values, separator)]++
	})
	return counts, err
}

func (s Source) quotedName() string { return quoteName(s.Database) + "." + quoteName(s.Table) }

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func query(ctx context.Context, conn *sql.Conn, statement string, visit func([]sql.NullString)) error {
	rows, err := conn.QueryContext(ctx, statement)
	if err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		visit(cells)
	}
	return rows.Err()
}

// explain pairs the unmatched rows of the two sides by key.
func explain(balance map[string]int, columns []column, key []string) []Difference {
	type sides struct{ source, destination [][]string }
	byKey := map[string]sides{}
	for joined, count := range balance {
		values := strings.Split(joined, separator)
		identity := keyOf(values, columns, key)
		pair := byKey[identity]
		pair.source = append(pair.source, slices.Repeat([][]string{values}, max(count, 0))...)
		pair.destination = append(pair.destination, slices.Repeat([][]string{values}, max(-count, 0))...)
		byKey[identity] = pair
	}
	var differences []Difference
	for _, identity := range slices.Sorted(maps.Keys(byKey)) {
		pair := byKey[identity]
		for i := range max(len(pair.source), len(pair.destination)) {
			difference := Difference{Kind: "wrong", Key: identity}
			switch {
			case i >= len(pair.destination):
				difference.Kind = "missing"
			case i >= len(pair.source):
				difference.Kind = "extra"
			default:
				difference.Detail = describeColumns(columns, pair.source[i], pair.destination[i])
			}
			differences = append(differences, difference)
		}
	}
	return differences
}

func keyOf(values []string, columns []column, key []string) string {
	var parts []string
	for _, name := range key {
		if i := slices.IndexFunc(columns, func(c column) bool { return c.name == name }); i >= 0 {
			parts = append(parts, values[i])
		}
	}
	if parts == nil {
		parts = values
	}
	return strings.Join(parts, ",")
}

func describeColumns(columns []column, source, destination []string) string {
	var parts []string
	for i, c := range columns {
		if source[i] != destination[i] {
			parts = append(parts, fmt.Sprintf("%s is %.200s, want %.200s", c.name, destination[i], source[i]))
		}
	}
	return strings.Join(parts, "; ")
}
