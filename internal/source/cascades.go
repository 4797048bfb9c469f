package source

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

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
	read := c.cascadesByRules
	if c.server.MariaDB {
		read = c.cascadesByDefinitions
	}
	cascades, err := read(ctx, tableScope(c.server, names))
	slices.SortFunc(cascades, func(a, b Cascade) int {
		return cmp.Or(compareNames(a.Child, b.Child), cmp.Compare(a.Constraint, b.Constraint))
	})
	return cascades, err
}

func (c *Conn) cascadesByRules(ctx context.Context, within scope) (cascades []Cascade, err error) {
	err = c.eachRow(ctx, within, "REFERENTIAL_CONSTRAINTS",
		"CONSTRAINT_NAME, UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME, UPDATE_RULE, DELETE_RULE", func(child table.Name, row Row) {
			if changesChild.MatchString(row.Text(3)) || changesChild.MatchString(row.Text(4)) {
				cascades = append(cascades, Cascade{child, table.Name{Database: row.Text(1), Table: row.Text(2)}, row.Text(0)})
			}
		})
	return cascades, err
}

// cascadesByDefinitions is for MariaDB, which shows no REFERENTIAL_CONSTRAINTS to a user with only SELECT.
func (c *Conn) cascadesByDefinitions(ctx context.Context, within scope) (cascades []Cascade, err error) {
	keys := map[table.Name][]Cascade{}
	err = c.eachRow(ctx, within, "KEY_COLUMN_USAGE",
		"CONSTRAINT_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, ORDINAL_POSITION", func(child table.Name, row Row) {
			if !row.IsNull(2) && row.Int(3) == 1 {
				keys[child] = append(keys[child], Cascade{child, table.Name{Database: row.Text(1), Table: row.Text(2)}, row.Text(0)})
			}
		})
	if err != nil {
		return nil, err
	}
	for child, foreignKeys := range keys {
		definition, err := c.showCreateTable(ctx, child)
		if err != nil {
			return nil, err
		}
		for _, key := range foreignKeys {
			_, clause, shown := strings.Cut(definition, "\n  CONSTRAINT "+table.Quote(key.Constraint)+" FOREIGN KEY ")
			rules, _, _ := strings.Cut(quotedName.ReplaceAllString(clause, ""), "\n")
			// A key whose rules cannot be seen may cascade.
			if !shown || changesChild.MatchString(rules) {
				cascades = append(cascades, key)
			}
		}
	}
	return cascades, nil
}

var (
	changesChild = regexp.MustCompile("CASCADE|SET NULL")
	quotedName   = regexp.MustCompile("`[^`]*`")
)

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
