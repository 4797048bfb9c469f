package source

import (
	"context"
	"time"

	"tap-mysql/internal/table"
)

// AlteredAt gives, to the second, when each of the named tables was created or last had its columns altered.
// A table for which the server does not say is absent. Names are folded if the server folds them.
func (c *Conn) AlteredAt(ctx context.Context, names []table.Name) (map[table.Name]time.Time, error) {
	altered := map[table.Name]time.Time{}
	err := c.eachRow(ctx, tableScope(c.server, names), "TABLES", "FLOOR(UNIX_TIMESTAMP(CREATE_TIME))", func(name table.Name, row Row) {
		if !row.IsNull(0) {
			altered[c.server.key(name)] = time.Unix(row.Int(0), 0)
		}
	})
	return altered, err
}
