package verify

import (
	"context"
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/scan"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/value"
)

func layoutOf(number int, stream *Stream) (*layout, error) {
	l := &layout{number: uint32(number), stream: stream.Name, member: stream.Member, copiedWhole: stream.Method == spec.FullTable}
	if stream.Problem != nil {
		return l, stream.Problem
	}
	l.options = stream.Shape.Values
	for _, c := range stream.Shape.Columns {
		property, err := stream.Shape.Property(c)
		if err != nil {
			return l, err
		}
		l.columns = append(l.columns, column{name: c.Name, kind: kindOf(property), isMasked: stream.Shape.IsPrivate(c.Name)})
	}
	for _, name := range stream.Shape.Key.Names() {
		l.key = append(l.key, slices.IndexFunc(l.columns, func(c column) bool { return c.name == name }))
	}
	return l, nil
}

func kindOf(property value.Property) kind {
	has := func(name string) bool { return slices.Contains(property.Type, name) }
	switch {
	case has("object") || has("array"):
		return documentKind
	case has("integer") || has("number"):
		return numberKind
	case has("boolean"):
		return booleanKind
	case property.Format == "date-time":
		return instantKind
	default:
		return textKind
	}
}

// loadRow makes a row of the source the current one.
func (d *digester) loadRow(encoder *rows.Encoder, cells [][]byte) (err error) {
	if d.record, err = encoder.Append(d.record[:0], cells); err != nil {
		return err
	}
	d.record = append(d.record, '}')
	return d.load(d.record, &stamp{})
}

func (v *verifier) pager(shape *rows.Shape) scan.Pager {
	return scan.Pager{Source: v.Source, Shape: shape, Run: &v.Run, Throttle: v.throttle}
}

// digestSource digests a stream's rows.
func (v *verifier) digestSource(ctx context.Context, shape *rows.Shape, d *digester, bar *progress.Stream) error {
	return v.pager(shape).Read(ctx, scan.NewRangeCursor(shape, keyset.Range{}), func(read func(rows.Visitor) error) (bytes int, err error) {
		err = read(func(encoder *rows.Encoder, cells [][]byte) error {
			if err := d.loadRow(encoder, cells); err != nil {
				return err
			}
			bar.Add(1)
			bytes += len(d.record)
			return d.addTo(&v.expected, stamp{})
		})
		return bytes, err
	})
}
