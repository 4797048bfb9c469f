package source

import (
	"context"
	"fmt"

	"tap-mysql/internal/table"
)

// HoldsRepeatedHour reports whether a TIMESTAMP column has a value near a moment at which the clocks of a zone went
// back, by default the server's. It scans the table unless the zone is UTC or a fixed offset.
func (c *Conn) HoldsRepeatedHour(ctx context.Context, name table.Name, column, zone string) (bool, error) {
	if zone = Literal(zone); zone == Literal("") {
		zone = "@@global.time_zone"
	}
	isFixed, err := c.queryRow(ctx, fmt.Sprintf("SELECT IF(%s = 'SYSTEM', @@system_time_zone = 'UTC', %[1]s RLIKE '^[-+]|UTC$')", zone))
	if err != nil || isFixed.Int(0) == 1 {
		return false, err
	}
	local := func(hours int) string {
		return fmt.Sprintf("CONVERT_TZ(%s + INTERVAL %d HOUR, '+00:00', %s)", table.Quote(column), hours, zone)
	}
	found, err := c.queryRow(ctx, "SELECT EXISTS (SELECT 1 FROM "+name.Quoted()+" WHERE "+local(2)+" < "+local(-2)+" + INTERVAL 4 HOUR)")
	return err == nil && found.Int(0) == 1, err
}
