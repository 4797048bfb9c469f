package lake

import (
	"context"
	"fmt"
	"path"
	"strings"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/parquet"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/store"
	"tap-mysql/internal/typed"
)

// Reader reads a lake, with no lock.
type Reader struct{ store *store.Store }

// NewReader gives ErrNoLake for any other place.
func NewReader(ctx context.Context, s *store.Store) (*Reader, error) {
	if _, err := readMarker(ctx, s); err != nil {
		return nil, err
	}
	return &Reader{s}, nil
}

// Place gives the path or the URL of a stream's folder.
func (r *Reader) Place(stream string) string { return r.store.Place(folderOf(stream)) }

// Change is one row of a file.
type Change struct {
	Layout *typed.Layout
	// Row is valid until the next change.
	Row                  []byte
	Operation            emit.Operation
	SequenceKey, Version int64
}

// Each visits a stream's changes, in no order. It reports whether the lake has the stream.
func (r *Reader) Each(ctx context.Context, stream string, visit func(*Change) error) (isFound bool, err error) {
	// A file is written after its layout, so the files are listed first.
	objects, err := r.store.List(ctx, folderOf(stream))
	if err != nil {
		return false, err
	}
	t, err := readTable(ctx, r.store, stream)
	if err != nil {
		return false, err
	}
	for _, object := range objects {
		folder, name := path.Split(object.Name)
		id, _, _ := strings.Cut(name, "-")
		if layout := t.layouts[id]; layout != nil && folder == t.folder+"/" && path.Ext(name) == ".parquet" {
			if err := r.readFile(ctx, object.Name, layout, visit); err != nil {
				return false, err
			}
		}
	}
	return len(t.layouts) > 0, nil
}

func (r *Reader) readFile(ctx context.Context, name string, layout *typed.Layout, visit func(*Change) error) error {
	file, err := r.store.Fetch(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	var visitErr error
	reader, err := parquet.NewReader(file, file.Size(), layout)
	if err == nil {
		c := &Change{Layout: layout}
		err = reader.Each(func(row []byte) error {
			if c.load(row); ctx.Err() != nil {
				visitErr = ctx.Err()
			} else {
				visitErr = visit(c)
			}
			return visitErr
		})
	}
	if err != nil && visitErr == nil {
		return fmt.Errorf("cannot read %s: %w; restore the file, or remove it and run `tap-mysql state resync`", r.store.Place(name), err)
	}
	return visitErr
}

func (c *Change) load(row []byte) {
	c.Row = row
	for i := range c.Layout.Columns {
		var field []byte
		switch field, row = typed.CutField(row); c.Layout.Columns[i].Name {
		case rows.Operation:
			c.Operation = emit.Operation(field)
		case rows.SequenceKey:
			c.SequenceKey = typed.Int(field)
		case rows.TableVersion:
			c.Version = typed.Int(field)
		}
	}
}
