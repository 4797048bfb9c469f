package source

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/internal/table"
)

// keyHints is what a table's columns say about its indexes.
type keyHints struct {
	// key has the columns of the primary key, or of the unique index that the server uses in its place.
	key []string
}

// columnFacts has the default only for the sake of an expression that calls DEFAULT().
const columnFacts = "ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, COLLATION_NAME, EXTRA, COLUMN_KEY, " +
	"GENERATION_EXPRESSION, COLUMN_DEFAULT"

// readColumns fills in the tables' columns.
func (c *Conn) readColumns(ctx context.Context, within scope, found tableSet) (map[*table.Table]keyHints, error) {
	grouped, err := c.rowsByTable(ctx, within, found, "COLUMNS", columnFacts)
	hints := make(map[*table.Table]keyHints, len(grouped))
	for t, rows := range grouped {
		var hint keyHints
		var position int64
		for _, row := range rows {
			extra := strings.ToLower(row.Text(6))
			column := table.Column{
				Name:          row.Text(1),
				Nullable:      row.Text(4) == "YES",
				Generated:     strings.Contains(extra, "virtual") || strings.Contains(extra, "stored") || strings.Contains(extra, "persistent"),
				Virtual:       strings.Contains(extra, "virtual"),
				AutoIncrement: strings.Contains(extra, "auto_increment"),
				Invisible:     strings.Contains(extra, "invisible"),
				OnUpdateNow:   strings.Contains(extra, "on update"),
			}
			column.Skipped, position = int(row.Int(0)-position-1), row.Int(0)
			setType(&column, row.Text(2), row.Text(3), row.Text(5))
			t.Columns, t.ColumnTypes = append(t.Columns, column), append(t.ColumnTypes, row.Text(3))
			t.Positions = append(t.Positions, row.Int(0))
			if row.Text(7) == "PRI" {
				hint.key = append(hint.key, column.Name)
			}
			if c.server.MariaDB && row.Text(8) == "ROW END" {
				t.RowEnd = column.Name
			}
		}
		hints[t] = hint
		c.setFormulas(t, rows)
	}
	return hints, err
}

// setType reads a bare type such as "decimal" and its full form, such as "decimal(10,2) unsigned".
func setType(column *table.Column, bare, full, collation string) {
	column.Type = strings.ToLower(bare)
	_, arguments, _ := strings.Cut(full, "(")
	if column.HasLabels() {
		column.Labels = parseLabels(arguments)
		column.Charset, column.Collation = parseCollation(cmp.Or(collation, "binary"))
		return
	}
	if column.IsText() {
		column.Charset, column.Collation = parseCollation(collation)
	}
	arguments, _, _ = strings.Cut(arguments, ")")
	first, second, _ := strings.Cut(arguments, ",")
	length, _ := strconv.Atoi(first)
	scale, _ := strconv.Atoi(second)
	column.Unsigned = strings.Contains(full, " unsigned")

	switch column.Type {
	case "char", "varchar", "binary", "varbinary", "bit", "vector", "decimal", "float", "double":
		column.Length, column.Scale = length, scale
	case "time", "datetime", "timestamp":
		column.Scale = length
	case "tinyint":
		if length == 1 && !column.Unsigned {
			column.Length = 1
		}
	case "geomcollection":
		column.Type = "geometrycollection"
	}
	if strings.Contains(full, " zerofill") {
		column.Zerofill = column.ZerofillWidth(length)
	}
}

// parseLabels reads a list such as 'a','b'). MySQL 8 writes a binary label that is not UTF-8 as x'ff'. Each
// stray byte becomes U+FFFD, as it does in a bookmark, so that a saved definition equals the live one.
func parseLabels(list string) []string {
	var labels []string
	for {
		rest, isHex := strings.CutPrefix(list, "x")
		if !strings.HasPrefix(rest, "'") {
			return labels
		}
		label, rest := cutQuoted(rest)
		if raw, err := hex.DecodeString(label); isHex && err == nil {
			label = string([]rune(string(raw)))
		}
		labels, list = append(labels, label), strings.TrimPrefix(rest, ",")
	}
}

// cutQuoted takes a string or a quoted identifier off the front of text, as the server prints them.
func cutQuoted(text string) (content, rest string) {
	var out strings.Builder
	quote := text[0]
	for i := 1; i < len(text); i++ {
		char, hasNext := text[i], i+1 < len(text)
		switch {
		case char == quote && hasNext && text[i+1] == quote:
			i++
		case char == quote:
			return out.String(), text[i+1:]
		case char == '\\' && hasNext && quote != '`':
			i++
			char = text[i]
			if at := strings.IndexByte("0nrZ", char); at >= 0 {
				char = "\x00\n\r\x1a"[at]
			}
		}
		out.WriteByte(char)
	}
	return out.String(), ""
}

// markJSONColumns finds MariaDB's JSON, which is a LONGTEXT with a check.
func (c *Conn) markJSONColumns(ctx context.Context, found tableSet) error {
	if !c.server.MariaDB || !c.server.AtLeast(10, 3, 10) {
		return nil
	}
	var candidates []table.Name
	for _, t := range found {
		if !t.IsView && slices.ContainsFunc(t.Columns, func(column table.Column) bool { return column.Type == "longtext" }) {
			candidates = append(candidates, t.Name)
		}
	}
	checks := map[table.Name]string{}
	err := c.eachRow(ctx, tableScope(c.server, candidates), "CHECK_CONSTRAINTS", "CHECK_CLAUSE", func(name table.Name, row Row) {
		checks[c.server.Fold(name)] += " CHECK (" + row.Text(0) + ")"
	})
	if err != nil {
		return err
	}
	for _, name := range candidates {
		t, text := found[c.server.Fold(name)], checks[c.server.Fold(name)]
		// A grant on the table alone does not show its checks in information_schema.
		if text == "" && slices.ContainsFunc(t.Columns, isStoredLikeJSON) {
			if text, err = c.showCreateTable(ctx, name); err != nil {
				return err
			}
		}
		for i, column := range t.Columns {
			if column.Type == "longtext" && strings.Contains(text, " CHECK (json_valid("+table.Quote(column.Name)+"))") {
				t.Columns[i].Type = "json"
			}
		}
	}
	return nil
}

func isStoredLikeJSON(column table.Column) bool {
	return column.Type == "longtext" && column.Collation == "utf8mb4_bin"
}

// showCreateTable gives "" if the table is gone, or the user has grants only on its columns.
func (c *Conn) showCreateTable(ctx context.Context, name table.Name) (string, error) {
	row, err := c.queryRow(ctx, "SHOW CREATE TABLE "+name.Quoted())
	if isRefusal(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("reading the definition of %s: %w", name, err)
	}
	return row.Text(1), nil
}
