package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// grant is a line of SHOW GRANTS, which unlike information_schema includes what the active roles give.
type grant struct {
	revoked bool
	// privileges is a list such as "SELECT (`id`), TRIGGER", and object is such as "`shop`.*".
	privileges, object string
}

type grants []grant

func (c *Conn) readGrants(ctx context.Context) (grants, error) {
	rows, err := c.Query(ctx, "SHOW GRANTS")
	if err != nil && !isRefusal(err) {
		return nil, fmt.Errorf("reading the user's grants: %w", err)
	}
	// A server that runs without grant tables refuses the question, and hides nothing.
	var all grants
	for _, row := range rows {
		verb, rest, _ := strings.Cut(row.Text(0), " ")
		if privileges, object, ok := strings.Cut(rest, " ON "); ok {
			all = append(all, grant{revoked: verb == "REVOKE", privileges: privileges, object: object})
		}
	}
	return all, nil
}

func (g grant) lists(privilege string) bool {
	return g.privileges == "ALL PRIVILEGES" || slices.Contains(strings.Split(g.privileges, ", "), privilege)
}

// cover reports whether the privilege is surely held on the whole of a database, or with "", of the server.
func (all grants) cover(privilege, database string) bool {
	held := false
	for _, g := range all {
		onDatabase := strings.HasPrefix(strings.ReplaceAll(g.object, `\_`, "_"), table.Quote(database)+".* ")
		switch {
		case !g.lists(privilege):
		case g.revoked && (onDatabase || database == ""):
			return false
		case !g.revoked && (onDatabase || strings.HasPrefix(g.object, "*.* ")):
			held = true
		}
	}
	return held
}

// markPartlyGranted opens the definitions of the tables of which the user may read only some columns. The server lists no
// others, but numbers these among all.
func (c *Conn) markPartlyGranted(ctx context.Context, found tableSet) error {
	all, err := c.readGrants(ctx)
	if err != nil {
		return err
	}
	onColumns := slices.DeleteFunc(all, func(g grant) bool { return !strings.Contains(g.privileges, "(") })
	for _, t := range found {
		if slices.ContainsFunc(onColumns, func(g grant) bool { return strings.Contains(strings.ToLower(g.object), t.Name.Folded().Quoted()) }) {
			err := c.Exec(ctx, "SELECT * FROM "+t.Name.Quoted()+" LIMIT 0")
			if err != nil && !isRefusal(err) {
				return fmt.Errorf("checking the grants on %s: %w", t.Name, err)
			}
			// The star leaves out invisible columns.
			t.IsOpen = isDenied(err) || slices.ContainsFunc(t.Columns, func(column table.Column) bool { return column.Skipped > 0 })
		}
		for i := 0; i < len(t.Columns) && !t.IsOpen; i++ {
			t.Columns[i].Skipped = 0
		}
		if t.IsOpen && !t.IsView && t.Key() == nil {
			c.warnings.once(fmt.Sprintf("the user may read only some columns of %s, and they hold no key; "+
				"if the table has one, GRANT SELECT on its columns too", t.Name))
		}
	}
	return nil
}
