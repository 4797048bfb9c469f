package verify

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"tap-mysql/internal/pgclient"
	"tap-mysql/internal/rows"
)

// selectSQL reads the stream's columns from the rows that are not marked as deleted.
func (m *match) selectSQL() string {
	expressions := make([]string, len(m.columns))
	for i, c := range m.columns {
		switch name := pgclient.Quote(c.name); {
		case c.name == "":
			expressions[i] = "NULL"
		case c.dataType == "bytea":
			expressions[i] = "upper(encode(" + name + ", 'hex'))"
		case strings.HasSuffix(c.dataType, "[]"):
			expressions[i] = "to_jsonb(" + name + ")"
		default:
			expressions[i] = name
		}
	}
	sql := "SELECT " + strings.Join(expressions, ", ") + " FROM " + pgclient.Quote(m.table.schema) + "." + pgclient.Quote(m.table.name)
	if m.table.column(rows.DeletedAt).name != "" {
		sql += " WHERE " + rows.DeletedAt + " IS NULL"
	}
	return sql
}

// appendCell turns PostgreSQL's text back into the JSON that the tap would have sent for it. A value that
// the tap could not have sent becomes a string, and so a difference.
func appendCell(dst, cell []byte, c *column, dataType string) []byte {
	switch k := c.kind; {
	case cell == nil:
		return dst
	case dataType == "jsonb":
		return append(dst, cell...)
	case k == booleanKind && (string(cell) == "t" || string(cell) == "true" || string(cell) == "1"):
		return append(dst, "true"...)
	case k == booleanKind && (string(cell) == "f" || string(cell) == "false" || string(cell) == "0"):
		return append(dst, "false"...)
	case k == instantKind && (dataType == "date" || strings.HasPrefix(dataType, "timestamp")):
		return appendInstant(dst, cell)
	case k == textKind && strings.HasPrefix(dataType, "timestamp"):
		// A DATE without date_as_datetime, in a column from before that setting.
		return appendQuoted(dst, bytes.TrimSuffix(bytes.TrimSuffix(cell, []byte("+00")), []byte(" 00:00:00")))
	case dataType == "interval":
		return appendDuration(dst, cell)
	case dataType == "real" && isNumber(cell):
		// PostgreSQL prints some floats with a digit more than they need.
		single, _ := strconv.ParseFloat(string(cell), 32)
		return strconv.AppendFloat(dst, single, 'g', -1, 32)
	case (k == numberKind || k == textKind && c.habits&parsesText != 0) && isNumber(cell), k == documentKind && json.Valid(cell):
		return append(dst, cell...)
	default:
		return appendQuoted(dst, cell)
	}
}

// appendDuration gives a fraction its six digits.
func appendDuration(dst, cell []byte) []byte {
	const zeros = "000000"
	if _, fraction, found := bytes.Cut(cell, []byte(".")); found {
		cell = append(bytes.Clone(cell), zeros[min(len(fraction), len(zeros)):]...)
	}
	return appendQuoted(dst, cell)
}

func isNumber(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	return len(digits) > 0 && '0' <= digits[0] && digits[0] <= '9' && json.Valid(text)
}

func appendInstant(dst, cell []byte) []byte {
	const layout = "2006-01-02T00:00:00.000000"
	const dateEnd, secondsEnd = 10, 19
	text := bytes.TrimSuffix(cell, []byte("+00"))
	if len(text) < dateEnd || len(text) > len(layout) || text[4] != '-' || text[len(text)-1] > '9' {
		return appendQuoted(dst, cell)
	}
	var whole [len(layout)]byte
	copy(whole[:], layout)
	copy(whole[:], text)
	whole[dateEnd] = 'T'
	end := secondsEnd
	if len(text) > secondsEnd {
		end = len(layout)
	}
	return append(append(append(dst, '"'), whole[:end]...), `+00:00"`...)
}
