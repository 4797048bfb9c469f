package ddl

import (
	"errors"
	"strings"
	"testing"

	"tap-mysql/internal/table"
)

func TestOpenDefinitions(t *testing.T) {
	// A dash is a column that is left out.
	for _, c := range []struct{ before, clauses, after string }{
		{"id p", "ADD x INT, DROP y, MODIFY z INT AFTER w, RENAME COLUMN v TO u", "id p"},
		{"id p", "ADD x INT AFTER id, ADD y INT AFTER x, ADD z INT AFTER p", "id - - p"},
		{"id p", "MODIFY x INT FIRST", "- id p"},
		{"id p", "CHANGE id key_id BIGINT, ADD x INT AFTER key_id", "key_id - p"},
		{"id p", "MODIFY id INT AFTER x", "diverged"},
		{"- id - p", "DROP id", "- - p"},
		{"- id - p", "MODIFY p INT FIRST", "p - id"},
		{"- id - p", "MODIFY x BIGINT, ADD y INT, ADD z INT AFTER y", "- id - p"},
		{"- id - p", "DROP x", "unknown"},
		{"- id - p", "ADD x INT AFTER y", "unknown"},
		{"- id - p", "MODIFY x INT AFTER p", "unknown"},
		{"- id - p", "ADD COLUMN IF NOT EXISTS x INT FIRST", "unknown"},
		{"- id - p", "DROP x, MODIFY p TINYINT", "diverged"},
	} {
		before, skipped := &table.Definition{IsOpen: true}, 0
		for name := range strings.FieldsSeq(c.before) {
			if skipped++; name != "-" {
				before.Columns, skipped = append(before.Columns, table.Column{Name: name, Type: "int", Skipped: skipped - 1}), 0
			}
		}
		after, _, err := Parse([]byte("ALTER TABLE t "+c.clauses), Context{Database: "db", MariaDB: true})[0].Apply(before)
		got := "diverged"
		if errors.Is(err, ErrPlacesUnknown) {
			got = "unknown"
		} else if err == nil {
			got = ""
			for _, column := range after.Columns {
				got += strings.Repeat("- ", column.Skipped) + column.Name + " "
			}
		}
		if got = strings.TrimSpace(got); got != c.after {
			t.Errorf("%s, then %s: got %s, want %s (%v)", c.before, c.clauses, got, c.after, err)
		}
	}
}
