package rows

import (
	"fmt"

	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
)

// Mark is a field that has one value in all the records of a member.
type Mark struct{ Name, Value string }

// Marks gives the fields that tell a member's records from those of the others, and none for a table that is not merged.
func Marks(m spec.Member) []Mark {
	marks := []Mark{{singer.SourceName, m.SourceName}, {singer.SourceDatabase, m.Table.Database}, {singer.SourceTable, m.Table.Table}}
	switch {
	case !m.IsSet():
		return nil
	case m.SourceName == "":
		return marks[1:]
	}
	return marks
}

// MarksJSON gives the marks as members of a record, each after a comma.
func MarksJSON(m spec.Member) (fields []byte) {
	for _, mark := range Marks(m) {
		fields = fmt.Appendf(fields, `,"%s":%s`, mark.Name, singer.Quote(mark.Value))
	}
	return fields
}

func (s *Shape) markProperties() (properties []singer.Property) {
	for _, mark := range Marks(s.Member) {
		properties = append(properties, singer.Property{Name: mark.Name, Schema: []byte(`{"type":["string"]}`)})
	}
	return properties
}

// keyProperties has the marks lead the key. Alone they would leave one row of each member, so without a key they are none.
func (s *Shape) keyProperties() (names []string) {
	if len(s.Key) > 0 {
		for _, mark := range Marks(s.Member) {
			names = append(names, mark.Name)
		}
	}
	return append(names, s.Key.Names()...)
}
