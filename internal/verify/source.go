package verify

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/time/rate"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/value"
)

func layoutOf(number int, stream *Stream) (*layout, error) {
	l := &layout{number: uint32(number), stream: stream.Name, copiedWhole: stream.Method == spec.FullTable}
	for _, c := range stream.Shape.Columns {
		property, err := value.Schema(c, stream.Shape.Options(c.Name))
		if err != nil {
			return l, err
		}
		l.columns = append(l.columns, column{name: c.Name, kind: kindOf(property)})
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

// loadRow makes a row of the source the current one. The record is valid until the next call.
func (d *digester) loadRow(encoder *rows.Encoder, cells [][]byte) (record []byte, err error) {
	if d.record, err = encoder.Append(d.record[:0], cells); err != nil {
		return nil, err
	}
	d.record = append(d.record, '}')
	return d.record, d.load(d.record, &stamp{})
}

// sourceReader reads the source over one connection, within the limits on its load.
type sourceReader struct {
	source.Link
	// pace is nil when there is no limit.
	pace *rate.Limiter
	// pageRows is 0 when a table is read by one statement.
	pageRows  int
	awaitCalm func(context.Context, *source.Conn) error
}

// A statement holds its snapshot and keeps DDL waiting, so a read that is slowed or paused goes in pages.
const pacedPageRows = 10_000

func newSourceReader(dialer *source.Dialer, load Load) *sourceReader {
	r := &sourceReader{Link: dialer.Link(), awaitCalm: load.AwaitCalm, pageRows: load.ChunkRows}
	if load.MaxRowsPerSecond > 0 {
		r.pace = rate.NewLimiter(rate.Limit(load.MaxRowsPerSecond), load.MaxRowsPerSecond/10+1)
	}
	if load.MaxRowsPerSecond > 0 || load.MaxThreadsRunning > 0 {
		r.pageRows = min(cmp.Or(load.ChunkRows, pacedPageRows), pacedPageRows)
	}
	return r
}

// each visits a stream's rows within the limits on the source's load.
func (r *sourceReader) each(ctx context.Context, conn *source.Conn, shape *rows.Shape, visit rows.Visitor) error {
	var page rows.Query
	if index := shape.PagingIndex(); index != nil && r.pageRows > 0 {
		order := keyset.OrderOf(&shape.Table.Definition, index.Columns)
		page = rows.Query{Index: index.Name, OrderBy: order.Ascending(), Limit: r.pageRows, Extra: order}
	}
	for {
		last, err := r.readPage(ctx, conn, shape, page, visit)
		if err != nil || last == nil {
			return err
		}
		if page.Where, err = page.Extra.Within(keyset.Range{After: last}); err != nil {
			return err
		}
	}
}

// readPage gives the last key of a full page, and nil at the end of the table.
func (r *sourceReader) readPage(ctx context.Context, conn *source.Conn, shape *rows.Shape, page rows.Query, visit rows.Visitor) (last keyset.Key, err error) {
	if err := r.awaitCalm(ctx, conn); err != nil {
		return nil, err
	}
	count := 0
	err = shape.Select(ctx, conn, page, func(encoder *rows.Encoder, cells [][]byte) (err error) {
		if count++; count == page.Limit {
			last, err = encoder.Extra(cells)
		}
		if err == nil && r.pace != nil {
			err = r.pace.Wait(ctx)
		}
		if err != nil {
			return err
		}
		return visit(encoder, cells)
	})
	return last, err
}

// scan digests a stream's rows.
func (r *sourceReader) scan(ctx context.Context, conn *source.Conn, shape *rows.Shape, d *digester, into *sorter, bar *progress.Stream) error {
	return r.each(ctx, conn, shape, func(encoder *rows.Encoder, cells [][]byte) error {
		if _, err := d.loadRow(encoder, cells); err != nil {
			return err
		}
		bar.Add(1)
		return d.addTo(into, stamp{})
	})
}
