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

// PartlyGranted gives those of the named tables of which the user may read only some columns. Describe shows
// no others, so its definition of such a table does not say where a value lies in the log's rows.
func (c *Conn) PartlyGranted(ctx context.Context, names []table.Name) ([]table.Name, error) {
	all, err := c.readGrants(ctx)
	if err != nil {
		return nil, err
	}
	onColumns := slices.DeleteFunc(all, func(g grant) bool { return !strings.Contains(g.privileges, "(") })
	var partial []table.Name
	for _, name := range names {
		if !slices.ContainsFunc(onColumns, func(g grant) bool { return strings.Contains(strings.ToLower(g.object), name.Folded().Quoted()) }) {
			continue
		}
		switch err := c.Exec(ctx, "SELECT * FROM "+name.Quoted()+" LIMIT 0"); {
		case isDenied(err):
			partial = append(partial, name)
		case err != nil && !isRefusal(err):
			return nil, fmt.Errorf("checking the grants on %s: %w", name, err)
		}
	}
	return partial, nil
}

func (c *Conn) warnOfPartialGrants(ctx context.Context, found tableSet) error {
	names := make([]table.Name, 0, len(found))
	for _, t := range found {
		names = append(names, t.Name)
	}
	partial, err := c.PartlyGranted(ctx, names)
	for _, name := range partial {
		c.warnings.once(fmt.Sprintf("the user may read only some columns of %s, and a key that needs the others is not used: "+
			"to sync all of it, or from the log, GRANT SELECT ON %s", name, name.Quoted()))
	}
	return err
}
