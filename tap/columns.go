package tap

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"tap-mysql/catalog"
	"tap-mysql/internal/convert"
	"tap-mysql/internal/masks"
	"tap-mysql/internal/settings"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// readColumns takes the columns' options out of values that have been checked. They are matched against names later than a
// stream's other options, when it is known what has been renamed.
func (c *config) readColumns(values settings.Values) error {
	var streams map[string]struct {
		Columns map[string]spec.ColumnOptions `json:"columns"`
	}
	data, err := json.Marshal(values["streams"])
	if err == nil {
		err = json.Unmarshal(data, &streams)
	}
	if err != nil {
		return err
	}
	byStream := map[string]map[string]spec.ColumnOptions{}
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		columns := streams[stream].Columns
		if len(columns) == 0 {
			continue
		}
		if byStream[stream] = columns; c.Streams[stream] == (catalog.Options{}) {
			delete(c.Streams, stream)
		}
		for _, column := range slices.Sorted(maps.Keys(columns)) {
			if _, err := convert.LoadZone(columns[column].TimeZone); err != nil {
				return fmt.Errorf("in streams.%.200s.columns.%.200s, %w", stream, column, err)
			}
		}
	}
	if len(byStream) > 0 {
		c.columns = &spec.Columns{ByStream: byStream, Secret: c.MaskSecret, NameFormat: c.NameFormat}
	}
	return nil
}

// discovery gives what the columns' options change in a catalog. It has no state, and so follows no rename.
func (t *Tap) discovery() convert.Discovery {
	rules := masks.NewRules(t.run.Columns)
	return convert.Discovery{HidesLabels: rules.HasMask(), Conversion: func(owner table.Name, column *table.Column, inKey bool) *convert.Conversion {
		// An option that does not fit is an error of the sync.
		conversion, _ := rules.ColumnsOf(rules.StreamNames(owner)).Conversion(column, inKey)
		return conversion
	}}
}
