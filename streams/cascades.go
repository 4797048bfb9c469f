package streams

import (
	"context"
	"fmt"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

func (p *pass) warnOfCascades(ctx context.Context) error {
	var names []table.Name
	for _, w := range p.active() {
		if w.planned.Method == spec.LogBased {
			names = append(names, w.Table)
		}
	}
	cascades, err := p.cascadeWarnings(ctx, names)
	for _, w := range p.active() {
		for _, warning := range cascades[p.logName(w.Table)] {
			w.tell(warning)
		}
	}
	return err
}

func (v *survey) cascadeWarnings(ctx context.Context, names []table.Name) (map[table.Name][]string, error) {
	warnings := map[table.Name][]string{}
	if len(names) == 0 {
		return warnings, nil
	}
	conn, err := v.Conn(ctx)
	if err != nil {
		return nil, err
	}
	cascades, err := conn.UnloggedCascades(ctx, names)
	for _, c := range cascades {
		child := v.logName(c.Child)
		warnings[child] = append(warnings[child], fmt.Sprintf("foreign key %s cascades from %s to %s, and this server does not log "+
			"the rows that a cascade changes; run `tap-mysql verify --repair` from time to time, or use FULL_TABLE", c.Constraint, c.Parent, c.Child))
	}
	return warnings, err
}
