package catalog

import (
	"slices"

	"tap-mysql/internal/convert"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// convert gives the stream's columns the types that their options lead to.
func (s *discoveredStream) convert(t *table.Table, values spec.Values, options convert.Discovery) {
	for i := range t.Columns {
		column, p := &t.Columns[i], &s.Schema.Properties[i]
		if options.HidesLabels && column.HasLabels() {
			at := slices.IndexFunc(s.Metadata, func(a annotation) bool { return slices.Equal(a.Breadcrumb, []string{"properties", column.Name}) })
			facts, _ := s.Metadata[at].Metadata.(columnFacts)
			facts.FullType = column.Type
			s.Metadata[at].Metadata = facts
		}
		if options.Conversion == nil || p.Property == nil {
			continue
		}
		if conversion := options.Conversion(t.Name, column, p.Inclusion == automatic); conversion != nil {
			// The column's own schema has been made, so this cannot fail.
			*p.Property, _ = conversion.Property(value.Options{Values: values, InKey: p.Inclusion == automatic})
		}
	}
}
