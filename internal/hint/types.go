package hint

import (
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
)

// AddSourceTypes gives each column's property the type that the column has in the source, unless its values are converted.
func AddSourceTypes(schema *singer.Schema, shape *rows.Shape) {
	live := shape.Table
	for i, property := range schema.Properties {
		switch at := live.Find(property.Name); {
		case at < 0 || at >= len(live.ColumnTypes):
		case shape.Conversion(property.Name).MakesJSON():
			schema.Properties[i] = property.WithSourceType("json")
		case !shape.Conversion(property.Name).KeepsType():
		case live.Columns[at].Type == "json", live.Columns[at].HasLabels():
			// MariaDB prints JSON as LONGTEXT, and labels are values, which may be masked.
			schema.Properties[i] = property.WithSourceType(live.Columns[at].Type)
		default:
			schema.Properties[i] = property.WithSourceType(live.ColumnTypes[at])
		}
	}
}
