package scan

import (
	"context"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
)

// ReadWhole visits every row of a table within the run's limits, and sends nothing. In one pass it sees them at one moment.
func (p *Pool) ReadWhole(ctx context.Context, from rows.Source, shape *rows.Shape, inOnePass bool, visit rows.Visitor) error {
	const bytesPerRow = 100 // It makes pages of some 80,000 rows.
	cursor := NewRangeCursor(shape, keyset.Range{})
	if inOnePass {
		cursor.order = nil
	}
	pager := Pager{Source: from, Shape: shape, Run: p.run, Throttle: p.throttle}
	return pager.Read(ctx, cursor, func(read func(rows.Visitor) error) (bytes int, err error) {
		err = read(func(encoder *rows.Encoder, cells [][]byte) error {
			bytes += bytesPerRow
			return visit(encoder, cells)
		})
		return bytes, err
	})
}
