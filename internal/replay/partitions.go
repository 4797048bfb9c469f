package replay

import (
	"context"
	"errors"
	"maps"
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/partition"
	"tap-mysql/internal/source"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// FindEmptyPartitions asks about the partitioned tables of an intake, once they all stand at its baseline.
func (d *Dispatcher) FindEmptyPartitions(ctx context.Context) error {
	tables := slices.DeleteFunc(slices.Clone(d.tables), func(t *Table) bool {
		return !t.isActive() || t.stage != live || !t.work.Shape.Table.IsPartitioned || t.feed.Bookmark().Position.Offset != t.base.Start().Offset
	})
	if len(tables) == 0 {
		return nil
	}
	found, err := findMoreEmpty(ctx, d.options.Source.LogPool(), tables)
	if source.IsRefusal(err) || err == nil && len(found) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	start := tables[0].base.Start()
	since, err := d.options.Source.JournalSince(ctx, namesOf(slices.Collect(maps.Keys(found))), start)
	for t, empty := range found {
		if err == nil && len(since[t.name]) == 0 {
			t.empty = empty
			t.feed.Apply(step.NoteEmptyPartitions(empty.At(start)))
		}
	}
	return err
}

// findMoreEmpty leaves out the tables of which it learns nothing new, and those that are locked, since the whole intake waits for it.
func findMoreEmpty(ctx context.Context, pool *source.Pool, tables []*Table) (map[*Table]partition.Empty, error) {
	partitionings, err := source.Ask(ctx, pool, func(conn *source.Conn) (map[table.Name]source.Partitioning, error) {
		return conn.Partitionings(ctx, namesOf(tables))
	})
	found := map[*Table]partition.Empty{}
	for i := 0; err == nil && i < len(tables); i++ {
		var empty partition.Empty
		t := tables[i]
		empty, err = source.Ask(ctx, pool, func(conn *source.Conn) (partition.Empty, error) {
			return source.Briefly(ctx, func(ctx context.Context) (partition.Empty, error) {
				return partition.Find(ctx, conn, t.work.Shape.Table, partitionings[t.name])
			})
		})
		if errors.Is(err, source.ErrHeldUp) {
			err = nil
		} else if !t.empty.Covers(&empty) {
			found[t] = empty
		}
	}
	return found, err
}

func namesOf(tables []*Table) (names []table.Name) {
	for _, t := range tables {
		names = append(names, t.work.Stream.Table)
	}
	return names
}

// followPartitions reports whether a step on the table needs no further answer, since it removes only empty partitions.
func (t *Table) followPartitions(s *ddl.Step, event *binlog.Event) (isAnswered bool, err error) {
	switch {
	case !s.Touches(t.name) || s.IfNotExists:
		return false, nil
	case event.Statement.ErrorCode != 0:
		t.empty.Forget()
		return false, nil
	}
	after := t.empty
	keepsRows := after.TakeStep(s)
	if keepsRows && t.stage == live && t.feed.Bookmark().Copy == nil {
		return false, fault.ErrTableChanged // The new plan finds out which partitions are empty now.
	}
	if t.empty = after; !keepsRows {
		return false, nil
	}
	if t.history.changedAt = event.Start; t.stage == live {
		t.feed.Apply(step.Identify(table.Identity{}))
	}
	return s.Kind == ddl.Truncate, nil
}
