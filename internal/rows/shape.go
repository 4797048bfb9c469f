// Package rows turns a table's rows into a stream's records, from SELECT and from the log alike.
package rows

import (
	"encoding/json"
	"fmt"
	"slices"

	"tap-mysql/internal/convert"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// The fields that the tap adds to a record.
const (
	DeletedAt   = "_sdc_deleted_at"
	Operation   = "_sdc_operation"
	SequenceKey = "_sdc_sequence_key"
	// TableVersion is only in files, whose rows have no message around them.
	TableVersion = "_sdc_table_version"
)

// Shape says what a stream's records hold. It does not change once it is built.
type Shape struct {
	Table *table.Table
	// Columns are the emitted columns that the table has now, in its order.
	Columns []*table.Column
	// Departed are dropped columns that older log events still deliver.
	Departed []*table.Column
	// Noted are the columns that the cascade index needs. They alone are set after planning, before any row is read.
	Noted []Noted
	// Key holds the key properties. It is empty for an append-only stream.
	Key    keyset.Order
	Values spec.Values
	// Conversions holds the options of the declared columns that have any, by their names in lower case.
	Conversions map[string]*convert.Conversion
	// Private names the columns that are masked, or withheld for a mask's sake, under all the names that they have had.
	Private []string
	// Renamed gives, by its name in lower case, the name that a column had at the bookmark. It is kept only where there are options.
	Renamed map[string]string
	Secret  convert.Secret
	// Filter is nil when every row is wanted.
	Filter *filter.Filter
	// Member is set if the records go to a merged stream.
	Member spec.Member
	// ChecksNames has a Select fail unless the table still has its names afterwards. Where a rename costs no copy,
	// nothing else mends the rows that were read just after two columns swapped names.
	ChecksNames bool
	// LogMetadata declares the Operation and SequenceKey fields.
	LogMetadata bool
	// Notices counts the values that could not be written as they are stored.
	Notices *value.Notices
}

// Emits reports whether the named column of today's table is in the records.
func (s *Shape) Emits(name string) bool { return holds(s.Columns, name) }

// Declares reports whether the named column is in the SCHEMA.
func (s *Shape) Declares(name string) bool { return s.Emits(name) || holds(s.Departed, name) }

func holds(columns []*table.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c *table.Column) bool { return table.SameName(c.Name, name) })
}

// Options gives the options with which the named column is written.
func (s *Shape) Options(name string) value.Options {
	return value.Options{Values: s.Values, InKey: holds(s.Key, name), MySQL57: s.Table.OnMySQL57, Notices: s.Notices}
}

// Schema gives the stream's SCHEMA message.
func (s *Shape) Schema(stream string) (*singer.Schema, error) {
	schema := &singer.Schema{Stream: stream, Key: s.keyProperties()}
	for _, column := range slices.Concat(s.Columns, s.Departed) {
		property, err := s.Property(column)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", s.Table.Name, err)
		}
		encoded, err := json.Marshal(property)
		if err != nil {
			return nil, fmt.Errorf("column %s of %s: %w", column.Name, s.Table.Name, err)
		}
		schema.Properties = append(schema.Properties, singer.Property{Name: column.Name, Schema: encoded})
	}
	for _, added := range s.addedProperties() {
		if s.Declares(added.Name) {
			return nil, fmt.Errorf("column %s of %s has the name of a field that the tap adds; deselect or rename it", added.Name, s.Table.Name)
		}
		schema.Properties = append(schema.Properties, added)
	}
	return schema, nil
}

func (s *Shape) addedProperties() []singer.Property {
	added := s.markProperties()
	if len(s.Key) > 0 {
		added = append(added, singer.Property{Name: DeletedAt, Schema: []byte(`{"type":["null","string"],"format":"date-time"}`)})
	}
	if s.LogMetadata {
		text := []byte(`{"type":["null","string"]}`)
		added = append(added, singer.Property{Name: Operation, Schema: text}, singer.Property{Name: SequenceKey, Schema: text})
	}
	return added
}

// PagingIndex gives the index by which the table can be read in pages, or nil if it needs one pass.
func (s *Shape) PagingIndex() *table.Index {
	for i, index := range s.Table.Indexes {
		if !index.Unordered && s.Table.Identifies(index) {
			return &s.Table.Indexes[i]
		}
	}
	return nil
}
