package verify

import (
	"context"
	"slices"

	"golang.org/x/time/rate"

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

// sourceReader reads the source over one connection, which it replaces when an error has closed it.
type sourceReader struct {
	dialer *source.Dialer
	conn   *source.Conn
	// pace is nil when there is no limit.
	pace *rate.Limiter
}

func newSourceReader(dialer *source.Dialer, rowsPerSecond int) *sourceReader {
	r := &sourceReader{dialer: dialer}
	if rowsPerSecond > 0 {
		r.pace = rate.NewLimiter(rate.Limit(rowsPerSecond), rowsPerSecond/10+1)
	}
	return r
}

func (r *sourceReader) connection(ctx context.Context) (conn *source.Conn, err error) {
	if r.conn == nil || r.conn.Closed() {
		r.conn, err = r.dialer.Dial(ctx)
	}
	return r.conn, err
}

func (r *sourceReader) close() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

// scan digests a stream's rows. One statement reads them all, so they are those of one moment.
func (r *sourceReader) scan(ctx context.Context, conn *source.Conn, shape *rows.Shape, d *digester, into *sorter, bar *progress.Stream) error {
	return shape.Select(ctx, conn, rows.Query{}, func(encoder *rows.Encoder, cells [][]byte) error {
		if r.pace != nil {
			if err := r.pace.Wait(ctx); err != nil {
				return err
			}
		}
		if _, err := d.loadRow(encoder, cells); err != nil {
			return err
		}
		bar.Add(1)
		return d.addTo(into, stamp{})
	})
}
