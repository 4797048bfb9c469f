package ddltest

import (
	"testing"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/table"
)

// Name is the name of the tables that Table gives.
var Name = table.Name{Database: "shop", Table: "t"}

// Steps reads a statement as a strict MySQL 8.4 does, with Name's database as the default.
func Steps(statement string) []ddl.Step {
	const strictTransTables = 1 << 21
	return ddl.Parse([]byte(statement), ddl.Context{
		Database: Name.Database, SQLMode: strictTransTables, Major: 8, Minor: 4, ExplicitTimestamps: true,
		DatabaseDefaults: func(string) (charset, collation string) { return "utf8mb4", "utf8mb4_0900_ai_ci" },
	})
}

// Table describes an InnoDB table with no server. Its first column is its primary key.
func Table(t testing.TB, columns string) *table.Table {
	t.Helper()
	definition, _ := apply(t, "CREATE TABLE t ("+columns+") ENGINE = InnoDB", nil)
	return describe(definition)
}

// Alter gives a Table after the clauses of an ALTER, and what they changed.
func Alter(t testing.TB, before *table.Table, clauses string) (*table.Table, []ddl.Change) {
	t.Helper()
	definition, changes := apply(t, "ALTER TABLE t "+clauses, &before.Definition)
	return describe(definition), changes
}

func apply(t testing.TB, statement string, before *table.Definition) (*table.Definition, []ddl.Change) {
	t.Helper()
	after, changes, err := Steps(statement)[0].Apply(before)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	return after, changes
}

func describe(definition *table.Definition) *table.Table {
	primary := table.Index{Name: table.PrimaryIndex, Columns: []string{definition.Columns[0].Name}, Unique: true}
	return &table.Table{Name: Name, Definition: *definition, Indexes: []table.Index{primary}, Engine: "InnoDB"}
}
