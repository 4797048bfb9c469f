package scan

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
)

// RangeCursor pages through a range of a table's unique key, in the order of its index. A table that has no such index
// is one page.
type RangeCursor struct {
	shape *rows.Shape
	order keyset.Order
	index string
	// left is what has not been passed yet.
	left keyset.Range
}

// NewRangeCursor gives a cursor over a range. The zero range is the whole table.
func NewRangeCursor(shape *rows.Shape, r keyset.Range) *RangeCursor {
	c := &RangeCursor{shape: shape, left: r}
	if index := shape.PagingIndex(); index != nil {
		c.order, c.index = keyset.OrderOf(&shape.Table.Definition, index.Columns), index.Name
	}
	return c
}

// Next implements Cursor.
func (c *RangeCursor) Next(_ context.Context, rows int) (Page, error) {
	if c.order == nil {
		return Page{}, nil
	}
	leg, _ := c.order.FirstLeg(c.left)
	query, err := c.query(leg, rows)
	if err != nil {
		return Page{}, fmt.Errorf("the bookmark's copy_ranges do not fit the table: %w; run `tap-mysql state resync`", err)
	}
	return Page{Query: query}, nil
}

// Pass implements Cursor.
func (c *RangeCursor) Pass(_ context.Context, page *Page) (more bool, err error) {
	leg, isAll := c.order.FirstLeg(c.left)
	reached := page.Last
	if reached == nil && isAll {
		return false, nil
	} else if reached == nil {
		reached = leg.Last
	}
	if slices.Equal(reached, c.left.After) {
		return false, fmt.Errorf("the copy of %s does not get past %s; check the table with CHECK TABLE", c.shape.Table.Name, c.shape.Describe(c.order, reached))
	}
	c.left.After = reached
	return true, nil
}

func (c *RangeCursor) query(r keyset.Range, limit int) (rows.Query, error) {
	where, err := c.order.Within(r)
	return rows.Query{Where: where, OrderBy: c.order.AscendingWithin(r), Index: c.index, Limit: limit, Extra: c.order}, err
}

// findMiddle gives a key inside what is left, or nil if that is little. It halves dense integers, which costs the server
// nothing, and otherwise has the server count a few pages ahead. The last page had so many rows, after previous.
func (c *RangeCursor) findMiddle(ctx context.Context, from rows.Source, previous keyset.Key, pageRows int) (keyset.Key, error) {
	const pagesAhead, mostPagesWhenDense = 4, 100_000
	query, err := c.query(c.left, 1)
	if err != nil {
		return nil, err
	}
	if len(c.order) == 1 && c.order[0].IsInteger() && previous != nil {
		end, err := c.highest(ctx, from)
		if err != nil || end == nil {
			return nil, err
		}
		left, stride := difference(end, c.left.After), difference(c.left.After, previous)
		switch pages := new(big.Int).Quo(left, stride); {
		case pages.Cmp(big.NewInt(2)) < 0:
			return nil, nil
		case pages.Cmp(big.NewInt(mostPagesWhenDense)) < 0:
			return keyset.Key{difference(end, keyset.Key{left.Rsh(left, 1).String()}).String()}, nil
		}
	}
	query.Offset = pagesAhead * pageRows
	return c.shape.Probe(ctx, from, query)
}

// highest gives the last key of what is left, or nil. The key must be of one column.
func (c *RangeCursor) highest(ctx context.Context, from rows.Source) (keyset.Key, error) {
	query, err := c.query(c.left, 1)
	if err != nil {
		return nil, err
	}
	query.OrderBy += " DESC"
	return c.shape.Probe(ctx, from, query)
}

// difference subtracts keys of one integer column.
func difference(a, b keyset.Key) *big.Int {
	x, y := new(big.Int), new(big.Int)
	x.SetString(a[0], 10)
	y.SetString(b[0], 10)
	return x.Sub(x, y)
}
