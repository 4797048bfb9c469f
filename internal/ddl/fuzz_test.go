package ddl_test

import (
	"testing"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/table"
)

func FuzzParse(f *testing.F) {
	for _, e := range readExamples(f, "steps.txt") {
		f.Add(e.input, e.context.SQLMode, e.context.MariaDB)
	}
	for _, statement := range readScript(f, "rules.sql") {
		f.Add(statement, uint64(0), false)
	}
	before := &table.Definition{Charset: "latin1", Collation: "latin1_bin", Columns: []table.Column{
		{Name: "id", Type: "int"},
		{Name: "a", Type: "text", Charset: "latin1", Collation: "latin1_bin", Nullable: true},
	}}
	f.Fuzz(func(t *testing.T, text string, mode uint64, mariaDB bool) {
		for _, step := range ddl.Parse([]byte(text), ddl.Context{Database: "db", SQLMode: mode, MariaDB: mariaDB}) {
			if step.Table == (table.Name{}) && step.Kind != ddl.Write {
				t.Errorf("%s names no table", step.Kind)
			}
			after, _, err := step.Apply(before)
			if err != nil {
				continue
			}
			for i, column := range after.Columns {
				if column.Name == "" || column.Type == "" || after.Find(column.Name) != i {
					t.Errorf("column %d is not well formed: %+v", i, column)
				}
			}
		}
	})
}
