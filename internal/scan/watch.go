package scan

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"tap-mysql/internal/repkey"
	"tap-mysql/internal/rows"
)

// Snapshot brackets the moment at which a query sees its table.
type Snapshot interface {
	// Before is called before the query is sent.
	Before(ctx context.Context) error
	// After is called once its first row, or its end, has come.
	After(ctx context.Context) error
}

func readAtSnapshot(ctx context.Context, snapshot Snapshot, read func(rows.Visitor) error, visit rows.Visitor) error {
	if err := snapshot.Before(ctx); err != nil {
		return err
	}
	// After needs a connection, and where the account has none to spare it must wait for the query's own.
	var after errgroup.Group
	hasBegun := false
	begin := func() {
		if !hasBegun {
			hasBegun = true
			after.Go(func() error { return snapshot.After(ctx) })
		}
	}
	err := read(func(encoder *rows.Encoder, cells [][]byte) error {
		begin()
		return visit(encoder, cells)
	})
	if err != nil {
		return errors.Join(err, after.Wait())
	}
	begin()
	return after.Wait()
}

// watchKey shows each row's Watched column to highest.
func watchKey(highest *repkey.Highest, visit rows.Visitor) rows.Visitor {
	var scratch []byte
	return func(encoder *rows.Encoder, cells [][]byte) error {
		if token, err := encoder.Watched().Token(scratch[:0], cells); err == nil && token != nil {
			scratch = token
			highest.Note(token)
		}
		return visit(encoder, cells)
	}
}
