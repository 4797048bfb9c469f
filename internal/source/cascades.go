package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

// Cascade is a foreign key through which a write to Parent changes rows of Child.
type Cascade struct {
	Child, Parent table.Name
	Constraint    string
}

// UnloggedCascades gives the cascades into the named tables whose changes leave no events in the log.
func (c *Conn) UnloggedCascades(ctx context.Context, names []table.Name) ([]Cascade, error) {
	if logged, err := c.logsCascades(ctx); logged || err != nil {
		return nil, err
	}
	var cascades []Cascade
	err := c.eachRow(ctx, tableScope(c.server, names), "REFERENTIAL_CONSTRAINTS",
		"CONSTRAINT_NAME, UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME, UPDATE_RULE, DELETE_RULE", func(child table.Name, row Row) {
			if changesChild(row.Text(3)) || changesChild(row.Text(4)) {
				cascades = append(cascades, Cascade{child, table.Name{Database: row.Text(1), Table: row.Text(2)}, row.Text(0)})
			}
		})
	slices.SortFunc(cascades, func(a, b Cascade) int {
		return cmp.Or(compareNames(a.Child, b.Child), cmp.Compare(a.Constraint, b.Constraint))
	})
	return cascades, err
}

func changesChild(rule string) bool { return rule == "CASCADE" || rule == "SET NULL" }

// logsCascades reports whether foreign keys are enforced above InnoDB, where the log sees their work.
func (c *Conn) logsCascades(ctx context.Context) (bool, error) {
	if c.server.MariaDB || !c.server.AtLeast(9, 6, 0) {
		return false, nil
	}
	row, err := c.queryRow(ctx, "SELECT @@global.innodb_native_foreign_keys")
	if ErrorCode(err) == mysql.ER_UNKNOWN_SYSTEM_VARIABLE {
		return true, nil // the switch back to InnoDB's own is due to be removed
	}
	if err != nil {
		return false, fmt.Errorf("reading innodb_native_foreign_keys: %w", err)
	}
	return row.Int(0) == 0, nil
}
