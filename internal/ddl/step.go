// Package ddl reads the SQL statements that a binary log holds and applies them to table definitions.
// It does no I/O.
package ddl

import "tap-mysql/internal/table"

// Kind is what a step does to its table.
type Kind int

// The kinds of step.
const (
	// Create makes Table.
	Create Kind = iota + 1
	// CreateLike makes Table with the definition of Other.
	CreateLike
	// Alter changes the columns of Table, and maybe its keys.
	Alter
	// Reindex changes indexes, defaults, comments, the engine or the partitioning. It leaves the columns as they are,
	// but may have the server compute some values anew.
	Reindex
	// Rename gives Table the name Other.
	Rename
	// Drop removes Table.
	Drop
	// DropDatabase removes every table of Table.Database.
	DropDatabase
	// Truncate removes rows from Table, or brings rows in, with no row events.
	Truncate
	// Write is a change of rows that was logged as text. Table is empty when a stored function made it.
	Write
	// CreateTrigger puts the trigger Name on Table.
	CreateTrigger
	// Unreadable may have changed Table in any way.
	Unreadable
)

func (k Kind) String() string {
	return [...]string{"None", "Create", "CreateLike", "Alter", "Reindex", "Rename", "Drop", "DropDatabase",
		"Truncate", "Write", "CreateTrigger", "Unreadable"}[k]
}

// Step is what one statement does to one table. A statement's steps take effect in order.
type Step struct {
	Kind         Kind
	Table, Other table.Name
	// Name is the trigger's name, for CreateTrigger.
	Name string
	// IfNotExists marks a Create or CreateLike that did nothing if the table was there.
	IfNotExists bool
	// AddsUniqueKey and ChangesPrimaryKey are set on Alter and Reindex steps. A new primary key sets both.
	AddsUniqueKey, ChangesPrimaryKey bool
	// AddsRule is set on those that add a CHECK or a partitioning, which old rows may break.
	AddsRule bool
	// OnlyRemoves is set on a Truncate that takes some rows away and brings none in.
	OnlyRemoves bool
	// BringsRows is set on one that may bring rows in.
	BringsRows bool
	// AddedKeys are the foreign keys that an ALTER adds and that cascade. DroppedKeys names the constraints that it drops.
	AddedKeys   []table.ForeignKey
	DroppedKeys []string
	Partitions  PartitionEdit

	// edits is what Apply works from.
	edits *edits
}

// GivesDefault reports whether the step gives the named column a default that is not NULL.
func (s *Step) GivesDefault(column string) bool {
	return s.edits != nil && s.edits.givesDefault(column)
}

// ChangesForeignKeys reports whether the step may change what cascades into its table.
func (s *Step) ChangesForeignKeys() bool { return len(s.AddedKeys)+len(s.DroppedKeys) > 0 }

// Effect is what a change means for the rows that were read before it.
type Effect int

// The effects of a change.
const (
	// AddedEmpty is a new column in which the old rows read NULL.
	AddedEmpty Effect = iota + 1
	// AddedFilled is a new column in which the old rows have values.
	AddedFilled
	// Dropped is a column that is gone.
	Dropped
	// Renamed is a column that was called Change.Was.
	Renamed
	// Rewritten is a column whose values, or whose JSON type, may differ.
	Rewritten
	// Widened is an integer column with a larger range and the same values.
	Widened
)

func (e Effect) String() string {
	return [...]string{"None", "AddedEmpty", "AddedFilled", "Dropped", "Renamed", "Rewritten", "Widened"}[e]
}

// Stale reports whether rows that were read before a change with this effect would now read differently.
func (e Effect) Stale() bool { return e == AddedFilled || e == Renamed || e == Rewritten }

// Change is a difference in one column that a reader of the table can notice.
type Change struct {
	Column, Was string
	Effect      Effect
	// Detail completes a sentence that begins with the column's name. It holds no value from the statement.
	Detail string

	// IsNew is true for a column that the table did not have, even if another had its name. Constant is its value in the
	// old rows, or nil if that is not known.
	IsNew    bool
	Constant *Constant
	// KeepsMeaning is true if a copy of the old rows would be right once it had the column's new name or wider type.
	KeepsMeaning bool
}
