// Package scan reads tables with SELECT: whole, for a copy, or from a value of the replication key.
package scan

import (
	"context"
	"math"
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/throttle"
)

// Page is one query of a reading, and once it has been read, what it gave.
type Page struct {
	Query       rows.Query
	Rows, Bytes int
	// Last holds the query's Extra columns of the last row, if the query reached its limit.
	Last keyset.Key
}

// Cursor divides a reading into pages.
type Cursor interface {
	// Next gives the page that comes next, of about so many rows.
	Next(ctx context.Context, rows int) (Page, error)
	// Pass moves past a page that has been delivered, and reports whether another follows.
	Pass(ctx context.Context, page *Page) (more bool, err error)
}

// Deliver takes one page's rows somewhere, by calling read with a visitor for them. It gives their size in bytes.
type Deliver func(read func(rows.Visitor) error) (bytes int, err error)

// Pager reads a table page by page, within the limits on the source's load.
type Pager struct {
	Source   rows.Source
	Shape    *rows.Shape
	Run      *spec.Run
	Throttle *throttle.Throttle
}

// Read delivers every page of the cursor.
func (p Pager) Read(ctx context.Context, cursor Cursor, deliver Deliver) error {
	meter, last := p.Throttle.Meter(), p.guessPage()
	for {
		if err := p.Throttle.AwaitCalm(ctx, p.Source); err != nil {
			return err
		}
		page, err := cursor.Next(ctx, p.nextRows(last))
		if err != nil {
			return err
		}
		page.Bytes, err = deliver(func(visit rows.Visitor) error { return p.readPage(ctx, &page, meter, visit) })
		if err != nil {
			return err
		}
		// Only between two queries does the wait hold up neither the log nor an ALTER, so even a whole table is paid for afterwards.
		if err := meter.Wait(ctx); err != nil {
			return err
		}
		if more, err := cursor.Pass(ctx, &page); !more || err != nil {
			return err
		}
		last = page
	}
}

func (p Pager) readPage(ctx context.Context, page *Page, meter *throttle.Meter, visit rows.Visitor) error {
	return p.Shape.Select(ctx, p.Source, page.Query, func(encoder *rows.Encoder, cells [][]byte) (err error) {
		if page.Rows++; page.Rows == page.Query.Limit {
			if page.Last, err = encoder.Extra(cells); err != nil {
				return err
			}
		}
		meter.Count()
		return visit(encoder, cells)
	})
}

// nextRows sizes the next page by bytes, since the time that a page takes depends on the target.
func (p Pager) nextRows(last Page) int {
	const firstRows, pageBytes = 1000, 8 << 20
	limit := firstRows
	if estimate := p.Shape.Table.EstimatedRows; last.Rows > 0 {
		limit = min(pageBytes/max(last.Bytes/last.Rows, 1)+1, 8*last.Rows+firstRows)
	} else if estimate <= 2*firstRows {
		// A small table takes one query, even if the estimate is low.
		limit = max(limit, 2*int(estimate))
	}
	return min(limit, orUnlimited(p.Run.ChunkRows), orUnlimited(p.Run.MaxRowsPerSecond))
}

// guessPage stands in for the last page before there is one. It keeps the first small where rows may be huge.
func (p Pager) guessPage() Page {
	huge := []string{"mediumblob", "longblob", "mediumtext", "longtext"}
	if slices.ContainsFunc(p.Shape.Columns, func(column *table.Column) bool { return slices.Contains(huge, column.Type) }) {
		return Page{Rows: 1, Bytes: 256 << 10}
	}
	return Page{}
}

func orUnlimited(limit int) int {
	if limit == 0 {
		return math.MaxInt
	}
	return limit
}
