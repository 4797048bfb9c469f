package replay

import (
	"slices"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/table"
)

// losses follows whether rows may have left the table with no delete, which matters where a copy retires nothing.
type losses struct {
	// staleColumns has the problems that left each row under its key.
	staleColumns []string
	// hasLived is true once the log has shown that the table was there.
	hasLived bool
	// isPossible is true after any other problem, and isSeen after one that met a table which was there.
	isPossible, isSeen bool
}

func (l *losses) noteProblem() { l.isPossible, l.isSeen = true, l.isSeen || l.hasLived }

// noteStep follows a step. A DROP shows nothing, since dumps drop each table before they make it.
func (l *losses) noteStep(s *ddl.Step, name table.Name) {
	if s.Touches(name) && s.Kind != ddl.Drop && s.Kind != ddl.DropDatabase {
		l.isSeen = l.isSeen || s.Kind == ddl.Truncate
		l.hasLived = true
	}
}

// Losses says what the log up to the baseline has shown of a feed whose copy is due.
func (d *Dispatcher) Losses(feed *emit.Feed) plan.Losses {
	switch t := d.byFeed[feed]; {
	case t == nil:
	case t.losses.isSeen:
		return plan.LossesSeen
	case t.stage == deletesOnly && !t.losses.isPossible && slices.Contains(t.losses.staleColumns, feed.Bookmark().Recopy):
		return plan.NoLosses
	}
	return plan.LossesUnknown
}
