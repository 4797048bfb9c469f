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

// Cascades gives the foreign keys through which other rows change those of the named tables.
func (c *Conn) Cascades(ctx context.Context, names []table.Name) ([]table.ForeignKey, error) {
	read := c.cascadesByRules
	if c.server.MariaDB {
		read = c.cascadesByDefinitions
	}
	keys, err := read(ctx, tableScope(c.server, names))
	keys = slices.DeleteFunc(keys, func(key table.ForeignKey) bool { return !key.ChangesRows() })
	slices.SortFunc(keys, func(a, b table.ForeignKey) int {
		return cmp.Or(compareNames(a.Child, b.Child), cmp.Compare(a.Name, b.Name))
	})
	return keys, err
}

func (c *Conn) cascadesByRules(ctx context.Context, within scope) (keys []table.ForeignKey, err error) {
	var children []table.Name
	err = c.eachRow(ctx, within, "REFERENTIAL_CONSTRAINTS",
		"CONSTRAINT_NAME, UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME, DELETE_RULE, UPDATE_RULE", func(child table.Name, row Row) {
			key := c.newForeignKey(child, row)
			if key.OnDelete, key.OnUpdate = actionOf(row.Text(3)), actionOf(row.Text(4)); key.ChangesRows() {
				keys, children = append(keys, key), append(children, child)
			}
		})
	if err != nil {
		return nil, err
	}
	listed, err := c.foreignKeyColumns(ctx, tableScope(c.server, children))
	for i := range keys {
		key := &keys[i]
		if at := slices.IndexFunc(listed[key.Child], func(other table.ForeignKey) bool { return other.Name == key.Name }); at >= 0 {
			key.Columns, key.ParentColumns = listed[key.Child][at].Columns, listed[key.Child][at].ParentColumns
		}
	}
	return keys, err
}

// cascadesByDefinitions is for MariaDB, which shows no REFERENTIAL_CONSTRAINTS to a user with only SELECT.
func (c *Conn) cascadesByDefinitions(ctx context.Context, within scope) (keys []table.ForeignKey, err error) {
	listed, err := c.foreignKeyColumns(ctx, within)
	if err != nil {
		return nil, err
	}
	for child := range listed {
		definition, err := c.showCreateTable(ctx, child)
		if err != nil {
			return nil, err
		}
		for _, key := range listed[child] {
			_, clause, isShown := strings.Cut(definition, "\n  CONSTRAINT "+table.Quote(key.Name)+" FOREIGN KEY ")
			rules, _, _ := strings.Cut(quotedName.ReplaceAllString(clause, ""), "\n")
			_, onDelete, _ := strings.Cut(rules, "ON DELETE ")
			_, onUpdate, _ := strings.Cut(rules, "ON UPDATE ")
			if key.OnDelete, key.OnUpdate = actionOf(onDelete), actionOf(onUpdate); !isShown {
				key.OnDelete, key.OnUpdate = table.Cascade, table.Cascade // A key whose rules cannot be seen may cascade.
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

var quotedName = regexp.MustCompile("`[^`]*`")

func actionOf(rule string) table.Action {
	for _, action := range []table.Action{table.Cascade, table.SetNull} {
		if strings.HasPrefix(rule, string(action)) {
			return action
		}
	}
	return ""
}

// newForeignKey reads a row that starts with the key's name, and its parent's database and name.
func (c *Conn) newForeignKey(child table.Name, row Row) table.ForeignKey {
	return table.ForeignKey{Name: row.Text(0), Child: c.server.Fold(child), Parent: c.server.Fold(table.Name{Database: row.Text(1), Table: row.Text(2)})}
}

// foreignKeyColumns gives each table's foreign keys without their actions.
func (c *Conn) foreignKeyColumns(ctx context.Context, within scope) (map[table.Name][]table.ForeignKey, error) {
	parts := map[table.Name][]Row{}
	err := c.eachRow(ctx, within, "KEY_COLUMN_USAGE",
		"CONSTRAINT_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, ORDINAL_POSITION, COLUMN_NAME, REFERENCED_COLUMN_NAME",
		func(child table.Name, row Row) {
			if !row.IsNull(2) {
				parts[child] = append(parts[child], row)
			}
		})
	listed := make(map[table.Name][]table.ForeignKey, len(parts))
	for child, rows := range parts {
		slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(a.Text(0), b.Text(0)), cmp.Compare(a.Int(3), b.Int(3))) })
		var keys []table.ForeignKey
		for _, row := range rows {
			if len(keys) == 0 || keys[len(keys)-1].Name != row.Text(0) {
				keys = append(keys, c.newForeignKey(child, row))
			}
			key := &keys[len(keys)-1]
			key.Columns, key.ParentColumns = append(key.Columns, row.Text(4)), append(key.ParentColumns, row.Text(5))
		}
		listed[c.server.Fold(child)] = keys
	}
	return listed, err
}

// LogsCascades reports whether foreign keys are enforced above InnoDB, where the log sees their work.
func (c *Conn) LogsCascades(ctx context.Context) (bool, error) {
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

// IsForbidden reports whether the user may not read a table, which then need not exist.
func (c *Conn) IsForbidden(ctx context.Context, name table.Name) (bool, error) {
	err := c.Exec(ctx, "SELECT 1 FROM "+name.Quoted()+" LIMIT 0")
	if isRefusal(err) {
		return isDenied(err), nil
	}
	return false, err
}
