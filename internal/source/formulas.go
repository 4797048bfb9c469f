package source

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/table"
)

// setFormulas takes the rows that readColumns selects.
func (c *Conn) setFormulas(t *table.Table, rows []Row) {
	defaultOf := func(column string) string { return rows[t.Find(column)].Text(9) }
	for i := range t.Columns {
		if column := &t.Columns[i]; column.Generated {
			expression := rows[i].Text(8)
			if !c.server.MariaDB && c.server.Major >= 8 {
				expression = restoreExpression(expression)
			}
			column.Formula = ddl.ReadFormula(expression, column, &t.Definition, defaultOf)
		}
	}
}

// restoreExpression undoes what MySQL 8 does to an expression: it escapes it once more, and takes its bytes for characters.
func restoreExpression(shown string) string {
	text, _ := cutQuoted("'" + shown + "'")
	raw, err := charmap.ISO8859_1.NewEncoder().String(text)
	if err != nil || !utf8.ValidString(raw) {
		return text
	}
	return raw
}

// markEarlyVirtuals finds MariaDB's tables with virtual columns and a BEFORE UPDATE trigger. An UPDATE of several
// tables computes those columns before the trigger runs, and logs them so. Only the TRIGGER privilege shows a trigger.
func (c *Conn) markEarlyVirtuals(ctx context.Context, found tableSet) error {
	var databases, tables []string
	for _, t := range found {
		if c.server.MariaDB && slices.ContainsFunc(t.Columns, func(column table.Column) bool { return column.Virtual }) {
			databases, tables = append(databases, t.Name.Database), append(tables, t.Name.Table)
		}
	}
	if len(tables) == 0 {
		return nil
	}
	rows, err := c.Query(ctx, "SELECT EVENT_OBJECT_SCHEMA, EVENT_OBJECT_TABLE FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA"+
		oneOf(databases)+" AND EVENT_OBJECT_TABLE"+oneOf(tables)+" AND ACTION_TIMING = 'BEFORE' AND EVENT_MANIPULATION LIKE '%UPDATE%'")
	if err != nil {
		return fmt.Errorf("reading information_schema.TRIGGERS: %w", err)
	}
	for _, row := range rows {
		if t := found[c.server.Fold(table.Name{Database: row.Text(0), Table: row.Text(1)})]; t != nil {
			t.LogsVirtualsEarly = true
		}
	}
	return nil
}
