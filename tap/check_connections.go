package tap

import (
	"context"
	"fmt"
	"slices"

	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/streams"
)

// The log is read on one connection while another asks questions. A table that changes meanwhile needs a second reader.
const fewestForLog, enoughForLog = 2, 3

func (c *checkup) readConnectionLimit(ctx context.Context) error {
	// MySQL shows the account's own limit here, or else the server's for each account.
	rows, err := c.conn.Query(ctx, "SELECT @@max_user_connections")
	if len(rows) > 0 {
		c.connections = max(rows[0].Int(0), 0)
	}
	if source.IsRefusal(err) {
		return nil
	}
	return err
}

// makeWay gives up the checkup's own connection during work that makes others, if the account has too few for both.
func (c *checkup) makeWay(ctx context.Context, work func() error) error {
	if c.connections == 0 || c.connections > enoughForLog {
		return work()
	}
	c.conn.Close()
	if err := work(); err != nil {
		return err
	}
	conn, err := c.job.Dialer.Pool().Take(ctx)
	if err == nil {
		c.conn = conn
	}
	return err
}

func (c *checkup) connectionLimit(outlooks []streams.Outlook) {
	readsLog := slices.ContainsFunc(outlooks, func(o streams.Outlook) bool { return o.Method == spec.LogBased })
	if c.connections == 0 || c.connections >= enoughForLog || !readsLog {
		return
	}
	remedy := fmt.Sprintf("ALTER USER %s WITH MAX_USER_CONNECTIONS %d;", c.account, enoughForLog)
	if c.connections < fewestForLog {
		c.problem(fmt.Errorf("the account may have only one connection, and LOG_BASED needs more; run %s", remedy))
	} else {
		c.warn("the account may have only two connections, and LOG_BASED needs a third for some changes of a table; to allow it: %s", remedy)
	}
}
