package hint

import (
	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
)

// AddSourceTypes gives each column's property the type that the column has in the source.
func AddSourceTypes(schema *singer.Schema, live *table.Table) {
	for i, property := range schema.Properties {
		switch at := live.Find(property.Name); {
		case at < 0 || at >= len(live.ColumnTypes):
		case live.Columns[at].Type == "json", live.Columns[at].HasLabels():
			// MariaDB prints JSON as LONGTEXT, and labels are values, which may be masked.
			schema.Properties[i] = property.WithSourceType(live.Columns[at].Type)
		default:
			schema.Properties[i] = property.WithSourceType(live.ColumnTypes[at])
		}
	}
}
