package source

import (
	"context"
	"fmt"

	"tap-mysql/internal/table"
)

// HoldsRepeatedHour reports whether a TIMESTAMP column has a value near a moment at which the server's clock went
// back. It scans the table unless the server's zone is UTC or a fixed offset.
func (c *Conn) HoldsRepeatedHour(ctx context.Context, name table.Name, column string) (bool, error) {
	zone, err := c.queryRow(ctx, "SELECT IF(@@global.time_zone = 'SYSTEM', @@system_time_zone = 'UTC', @@global.time_zone RLIKE '^[-+]|UTC$')")
	if err != nil || zone.Int(0) == 1 {
		return false, err
	}
	local := func(hours int) string {
		return fmt.Sprintf("CONVERT_TZ(%s + INTERVAL %d HOUR, '+00:00', @@global.time_zone)", table.Quote(column), hours)
	}
	found, err := c.queryRow(ctx, "SELECT EXISTS (SELECT 1 FROM "+name.Quoted()+" WHERE "+local(2)+" < "+local(-2)+" + INTERVAL 4 HOUR)")
	return err == nil && found.Int(0) == 1, err
}
