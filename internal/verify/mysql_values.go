package verify

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
)

// mysqlColumn has no name if the table lacks it.
type mysqlColumn struct {
	name, dataType string
	// isHex is true if it holds as bytes what a record holds in hex.
	isHex bool
	// isJSONText is true if records hold its documents as strings, which a target may store either way.
	isJSONText bool
}

func (c mysqlColumn) holdsBytes() bool {
	return strings.HasSuffix(c.dataType, "binary") || strings.HasSuffix(c.dataType, "blob")
}

// habits are only those of a type that keeps the value and spells it otherwise. A column that rounds or cuts makes a difference.
func (c mysqlColumn) habits(k kind, isKey bool) habits {
	switch {
	case c.isJSONText, c.dataType == "json" && k == textKind:
		return parsesText
	case c.dataType == "json":
		return roundsFractions
	case c.dataType == "decimal" && k == textKind && !isKey:
		return parsesText
	}
	return 0
}

func (c mysqlColumn) expression() string {
	switch name := table.Quote(c.name); {
	case c.name == "":
		return "NULL"
	case c.isHex:
		return "HEX(" + name + ")"
	case c.dataType == "float":
		return name + " + 0e0" // As text, a FLOAT has only six digits.
	case c.dataType == "bit":
		return name + " + 0"
	default:
		return name
	}
}

// appendTo gives appendCell the value as PostgreSQL would print it.
func (c mysqlColumn) appendTo(dst, cell []byte, of *column) []byte {
	dataType := ""
	switch c.dataType {
	case "json":
		if dataType = "jsonb"; c.isJSONText && bytes.HasPrefix(cell, []byte(`"`)) && json.Valid(unquote(cell)) {
			cell = bytes.TrimSpace(unquote(cell))
		}
	case "float":
		dataType = "real"
	case "date":
		dataType = "date"
	case "datetime", "timestamp":
		dataType, cell = "timestamp", trimFraction(cell)
	case "time":
		dataType, cell = "interval", trimFraction(cell)
	}
	return appendCell(dst, cell, of, dataType)
}

func trimFraction(cell []byte) []byte {
	if bytes.IndexByte(cell, '.') < 0 {
		return cell
	}
	return bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
}

// readTable reads a stream's table once, for all of its members if it is merged.
func (m *mysqlServer) readTable(ctx context.Context, group []*delivery, into *sorter) error {
	const name, database, tableName = 0, 1, 2
	t, isMerged := m.tables[group[0]].table, group[0].member.IsSet()
	all := []mysqlColumn{{}, {}, {}}
	if isMerged {
		all = []mysqlColumn{t.column(singer.SourceName), t.column(singer.SourceDatabase), t.column(singer.SourceTable)}
	}
	if isMerged && (all[database].name == "" || all[tableName].name == "") {
		for _, d := range group {
			d.problem = fault.Input("the table %s does not hold a merged stream; sync first, or end the URL in --against with the right database", t.name)
		}
		return nil
	}
	s, places := newSorting(group), map[*part][]int{}
	defer s.noteStrangers()
	for _, p := range s.parts {
		for _, c := range m.tables[p.delivery].columns {
			if !slices.Contains(all, c) {
				all = append(all, c)
			}
			places[p] = append(places[p], slices.Index(all, c))
		}
	}
	return m.query(ctx, t.selectLiving(all), func(cells []sql.RawBytes) error {
		p := s.parts[0]
		if isMerged {
			if p = s.partMarked(singer.Member{Name: string(cells[name]), Database: string(cells[database]), Table: string(cells[tableName])}); p == nil {
				return nil
			}
		}
		for i, at := range places[p] {
			p.digester.values[i] = all[at].appendTo(p.digester.values[i][:0], cells[at], &p.columns[i])
		}
		p.bar.Add(1)
		return p.digester.addTo(into, stamp{})
	})
}

// selectLiving reads columns from the rows that are not marked as deleted.
func (t *mysqlTable) selectLiving(columns []mysqlColumn) string {
	expressions := make([]string, len(columns))
	for i, c := range columns {
		expressions[i] = c.expression()
	}
	statement := "SELECT " + strings.Join(expressions, ", ") + " FROM " + t.name.Quoted()
	if deleted := t.column(rows.DeletedAt); deleted.name != "" {
		statement += " WHERE " + table.Quote(deleted.name) + " IS NULL"
	}
	return statement
}
