package drift

import (
	"fmt"
	"strings"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/table"
)

// CrashRisk names what lets a crash set a table apart from what was delivered of it, or gives "".
func CrashRisk(t *table.Table, durability binlog.Durability) string {
	if !t.IsView && !strings.EqualFold(t.Engine, "InnoDB") {
		return "the " + t.Engine + " engine"
	}
	return durability.String()
}

// UncleanStop gives the standing warning for a crash, given what happened and the CrashRisk.
func UncleanStop(what, risk string) string {
	return fmt.Sprintf("%s; with %s, an unclean stop can cost the table changes that were delivered, or the log changes that were not; %s",
		what, risk, Remedy)
}
