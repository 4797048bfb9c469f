package replay

import (
	"context"
	"errors"
	"slices"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

var errChangedWholesale = errors.New("the table was altered, emptied or written by a statement after its bookmark; sync it first")

// ChangedKeys gives the key, as it is sent, of every row that the log shows changing after a position, perhaps more than once.
func ChangedKeys(ctx context.Context, source *baseline.Source, shape *rows.Shape, from position.Position, visit func(keyset.Key) error) error {
	end, err := source.Log().End(ctx)
	if err != nil {
		return err
	}
	name := source.Server().Fold(shape.Table.Name)
	var tableMap *binlog.TableMap
	var decoder *rows.Decoder
	var changes rows.ChangeReader
	span := baseline.Span{From: from, Until: end, Want: func(other table.Name) bool { return other == name }}
	return source.Scan(ctx, span, func(event *binlog.Event, steps []ddl.Step) (err error) {
		switch {
		case from.GTID.Has(event.GTID):
			return nil
		case event.Kind == binlog.LostEvent, slices.ContainsFunc(steps, func(s ddl.Step) bool { return s.Touches(name) && s.ChangesRowsOrShape() }):
			return errChangedWholesale
		case event.Kind != binlog.RowsEvent:
			return nil
		case event.Rows.Map != tableMap:
			tableMap = event.Rows.Map
			if decoder, err = shape.Decoder(&shape.Table.Definition, tableMap); err != nil {
				return errChangedWholesale
			}
		}
		return changes.Each(event, decoder, func(c *rows.Change) error { return visitKeys(c, visit) })
	})
}

func visitKeys(c *rows.Change, visit func(keyset.Key) error) error {
	if !c.IsIdentified() {
		return errChangedWholesale
	}
	for _, side := range []struct {
		image   *binlog.Image
		verdict filter.Verdict
	}{{c.Before, c.Was}, {c.After, c.Is}} {
		if side.verdict == filter.Out {
			continue
		}
		key, err := c.Decoder.SentKey(side.image.Cells)
		if err == nil {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
