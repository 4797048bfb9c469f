package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"tap-mysql/internal/pgclient"
)

// target-pg says in a table of its own, in each schema, which stream a table holds and which field a column.
const (
	loaderTables = "_target_pg_tables"
	loaderFormat = 1
)

type loaderLayout struct {
	Stream  string
	Columns []struct {
		Name, Field string
		Aside       bool
		JSONText    bool `json:"json_text"`
	}
}

// readLayouts gives target-pg's tables their layouts, and lists them by stream.
func (p *postgres) readLayouts(ctx context.Context, tables map[string][]*pgTable) (map[string][]*pgTable, error) {
	loaded := map[string][]*pgTable{}
	for _, own := range tables[loaderTables] {
		if p.schema != "" && !strings.EqualFold(own.schema, clipped(p.schema)) {
			continue
		}
		err := p.query(ctx, "SELECT name, format, layout FROM "+pgclient.Quote(own.schema)+"."+loaderTables, func(cells [][]byte) error {
			layout := new(loaderLayout)
			if format, _ := strconv.Atoi(string(cells[1])); format > loaderFormat || json.Unmarshal(cells[2], layout) != nil {
				return fmt.Errorf("the row for %s is of a newer target-pg; upgrade the tap", cells[0])
			}
			for _, t := range tables[string(cells[0])] {
				if t.schema == own.schema {
					t.layout, loaded[layout.Stream] = layout, append(loaded[layout.Stream], t)
				}
			}
			return nil
		})
		// The schema may be another team's. If it is not, its tables are looked for by name.
		if err != nil && pgclient.State(err) != pgclient.NoPrivilege {
			return nil, fmt.Errorf("reading %s in PostgreSQL: %w", own, err)
		}
	}
	return loaded, nil
}

// loadedColumn finds a field's column in a table of target-pg, which alters no value unless it is told to.
func (t *pgTable) loadedColumn(c *column, inKey bool) (pgColumn, habits) {
	for _, stored := range t.layout.Columns {
		if stored.Field != c.name || stored.Aside {
			continue
		}
		switch found := t.column(stored.Name); {
		case found.dataType == "double precision":
			return found, roundsNumbers
		case stored.JSONText, c.kind == textKind && !inKey && strings.HasPrefix(found.dataType, "numeric"):
			// The second is a decimal as a string, whose column may have a larger scale.
			return found, parsesText | replacesNUL
		default:
			return found, replacesNUL
		}
	}
	return pgColumn{}, 0
}
