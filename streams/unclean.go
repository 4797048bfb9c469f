package streams

import (
	"fmt"
	"strings"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/table"
)

// takeUncleanStop warns of a crash that may have cost the log or the tables transactions that the other has.
func (f *follower) takeUncleanStop(event *binlog.Event) error {
	if cause := crashRisk(f.shape.Table, f.tail.log.Durability()); cause != "" && !f.hasHad(event) && !f.sweep.predates(event) {
		warning := uncleanStopWarning(event, cause)
		f.warn(warning, warning)
	}
	return nil
}

// crashRisk names what lets a crash set a table apart from what was delivered of it, or gives "".
func crashRisk(t *table.Table, durability binlog.Durability) string {
	if !isInnoDB(t) {
		return "the " + t.Engine + " engine"
	}
	return durability.String()
}

func isInnoDB(t *table.Table) bool { return t.IsView || strings.EqualFold(t.Engine, "InnoDB") }

func uncleanStopWarning(event *binlog.Event, cause string) string {
	return fmt.Sprintf("%s; with %s, an unclean stop can cost the table changes that were delivered, or the log changes that were not; %s",
		event.Reason, cause, repairRemedy)
}
