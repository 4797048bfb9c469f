package scan

import (
	"context"
	"math/big"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/throttle"
)

// Divider cuts a range of a table's paging key into pieces for so many readers.
type Divider struct {
	Source   rows.Source
	Shape    *rows.Shape
	Throttle *throttle.Throttle
	Readers  int
}

// fewRows is the size up to which a range is not worth dividing.
const fewRows = 10_000

// Divide gives pieces of about equal size, in order, to be dealt out in turn. A small range stays whole. Together they
// hold every key of the range, also those that no row has yet.
func (d Divider) Divide(ctx context.Context, whole keyset.Range) ([]keyset.Range, error) {
	c := NewRangeCursor(d.Shape, whole)
	far, err := d.keyAt(ctx, c, whole, fewRows)
	var cuts []keyset.Key
	if err == nil && far != nil {
		cuts, err = d.cutDense(ctx, c)
	}
	if err == nil && far != nil && cuts == nil {
		cuts, err = d.walk(ctx, c)
	}
	var pieces []keyset.Range
	for _, cut := range cuts {
		pieces, whole.After = append(pieces, keyset.Range{After: whole.After, Last: cut}), cut
	}
	return append(pieces, whole), err
}

// keyAt gives the key that follows so many others in a range, or nil.
func (d Divider) keyAt(ctx context.Context, c *RangeCursor, r keyset.Range, offset int) (keyset.Key, error) {
	if err := d.Throttle.AwaitCalm(ctx, d.Source); err != nil {
		return nil, err
	}
	query, err := c.query(r, 1)
	if err != nil {
		return nil, err
	}
	query.Offset = offset
	return d.Shape.Probe(ctx, d.Source, query)
}

// cutDense cuts integers at equal steps, which costs the server nothing. Each reader gets several stripes, so that holes are shared
// too. It gives nil for another key, or if fewer than half of the numbers are in use.
func (d Divider) cutDense(ctx context.Context, c *RangeCursor) ([]keyset.Key, error) {
	const mostStripes = 8
	if len(c.order) > 1 || !c.order[0].IsInteger() {
		return nil, nil
	}
	lowest, err := d.keyAt(ctx, c, c.left, 0)
	if err != nil || lowest == nil {
		return nil, err
	}
	highest, err := c.highest(ctx, d.Source)
	if err != nil || highest == nil {
		return nil, err
	}
	span := difference(highest, lowest)
	if !span.IsInt64() || span.Int64() < fewRows || span.Int64()/2 > d.Shape.Table.EstimatedRows {
		return nil, nil
	}
	readers := int64(d.Readers)
	pieces := readers * min(max(span.Int64()/readers/fewRows, 1), mostStripes)
	cuts := make([]keyset.Key, pieces-1)
	for i := range cuts {
		below := big.NewInt(span.Int64() / pieces * (pieces - 1 - int64(i)))
		cuts[i] = keyset.Key{difference(highest, keyset.Key{below.String()}).String()}
	}
	return cuts, nil
}

// walk has the server count its way through the range. The strides grow with the count, since its estimate may be far too low.
func (d Divider) walk(ctx context.Context, c *RangeCursor) (cuts []keyset.Key, err error) {
	const stridesPerReader, shortest, longest = 16, 200, 1_000_000
	type stop struct {
		key  keyset.Key
		rows int
	}
	var stops []stop
	for rest, count := c.left, 0; ; {
		stride := min(max(count/(stridesPerReader*d.Readers), shortest), longest)
		if rest.After, err = d.keyAt(ctx, c, rest, stride-1); err != nil {
			return nil, err
		} else if rest.After == nil {
			break
		}
		count += stride
		stops = append(stops, stop{rest.After, count})
	}
	for _, s := range stops {
		if total := stops[len(stops)-1].rows; len(cuts) < d.Readers-1 && s.rows*d.Readers >= total*(len(cuts)+1) {
			cuts = append(cuts, s.key)
		}
	}
	return cuts, nil
}
