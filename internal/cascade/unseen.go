package cascade

import (
	"context"
	"slices"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// The keys of a table that becomes a parent before the baseline are taken from the live table. If it has lost some in
// between, nothing tells what they referred to, and so whether they cascaded.

// checkNewParents answers the tables that a statement has made parents, if they lose keys before the baseline.
func (s *statement) checkNewParents(ctx context.Context, c *Child, names []table.Name) error {
	return s.checkLaterSteps(ctx, c, names, func(step *ddl.Step) bool {
		return len(step.DroppedKeys) > 0 || slices.Contains([]ddl.Kind{ddl.Drop, ddl.DropDatabase, ddl.Rename, ddl.Unreadable}, step.Kind)
	})
}

// checkNewcomer is the same for a table that has come under a known name. Its keys are taken to be those of the last one.
func (s *statement) checkNewcomer(ctx context.Context, c *Child, name table.Name) error {
	isUnknown := func(dropped string) bool {
		return !slices.ContainsFunc(c.known, func(key table.ForeignKey) bool {
			return key.Child == name && table.HasName([]string{key.Name}, dropped)
		})
	}
	return s.checkLaterSteps(ctx, c, []table.Name{name}, func(step *ddl.Step) bool { return slices.ContainsFunc(step.DroppedKeys, isUnknown) })
}

func (s *statement) checkLaterSteps(ctx context.Context, c *Child, names []table.Name, losesKeys func(*ddl.Step) bool) error {
	if c.ancestry.IsLogged {
		return nil
	}
	for _, name := range names {
		entries, err := c.entriesOf(ctx, name, position.Position{Offset: s.event.Start})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(entries, func(e baseline.Entry) bool {
			return e.Start != s.event.Start && e.Step.Touches(name) && losesKeys(&e.Step)
		}) {
			c.spoil(func(*part) bool { return true })
			return c.reader.Answer("changes may have cascaded to "+c.name.String()+" through foreign keys of "+name.String()+
				", which were gone before the tap could see them", s.event.Time)
		}
	}
	return nil
}

// entriesOf gives any table's journal up to the baseline, which itself has those of the live parents.
func (c *Child) entriesOf(ctx context.Context, name table.Name, from position.Position) ([]baseline.Entry, error) {
	if c.liveTable(name) != nil {
		return c.base.Entries(ctx, name, from)
	}
	journal, err := c.base.JournalOf(ctx, []table.Name{name}, from)
	return journal[name], err
}
