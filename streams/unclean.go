package streams

import (
	"fmt"

	"tap-mysql/internal/binlog"
)

// takeUncleanStop warns of a crash that may have cost the log or the tables transactions that the other has.
func (f *follower) takeUncleanStop(event *binlog.Event) error {
	if !f.hasHad(event) && !f.sweep.predates(event) {
		warning := fmt.Sprintf("%s; %s", event.Reason, repairRemedy)
		f.warn(warning, warning)
	}
	return nil
}
