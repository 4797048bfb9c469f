package baseline

import (
	"context"
	"fmt"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// CascadeWarnings says, by each table's name in the log, which foreign keys change its rows without a trace there.
func (b *Baseline) CascadeWarnings(ctx context.Context, names []table.Name) (map[table.Name][]string, error) {
	warnings := map[table.Name][]string{}
	if len(names) == 0 {
		return warnings, nil
	}
	cascades, err := source.Ask(ctx, b.source.pool, func(conn *source.Conn) ([]source.Cascade, error) { return conn.UnloggedCascades(ctx, names) })
	for _, c := range cascades {
		child := b.LogName(c.Child)
		warnings[child] = append(warnings[child], fmt.Sprintf("foreign key %s cascades from %s to %s, and this server does not log "+
			"the rows that a cascade changes; run `tap-mysql verify --repair` from time to time, or use FULL_TABLE", c.Constraint, c.Parent, c.Child))
	}
	return warnings, err
}
