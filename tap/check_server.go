package tap

import (
	"context"
	"errors"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/source"
	"tap-mysql/streams"
)

// A log kept for less than a long weekend is likely to be outrun by an outage.
const advisedRetention = 3 * 24 * time.Hour

type checkup struct {
	report
	conn *source.Conn
	job  streams.Job
	// account is the logged-in account, quoted for GRANT.
	account string
	// suggestions counts the missing tables for which a near name has been looked for.
	suggestions int
}

func (c *checkup) server(ctx context.Context) error {
	c.section("Server")
	if err := c.connection(ctx); err != nil {
		return err
	}
	pool := c.job.Dialer.Pool()
	defer pool.Close()
	log, err := binlog.Open(ctx, pool, c.job.Run.ServerID)
	if unavailable, ok := errors.AsType[*binlog.Unavailable](err); ok {
		// It becomes a problem below, for each stream that needs the log.
		c.warn("LOG_BASED cannot be used: %v", unavailable)
		return nil
	}
	if err != nil {
		return err
	}
	c.note("the binary log is on, in ROW format, and the account may read it")
	if err := c.retention(ctx, log); err != nil {
		return err
	}
	c.durability(log.Durability())
	c.replicationFilters(log)
	if cluster := log.Cluster(); cluster.IsMember {
		c.galera(cluster)
		return nil
	}
	return c.gtids(ctx)
}

func (c *checkup) durability(lax binlog.Durability) {
	if lax.String() == "" {
		c.note("sync_binlog and innodb_flush_log_at_trx_commit keep the log and InnoDB's tables alike through a crash")
		return
	}
	c.warn("with %s, a crash can leave the log and the tables apart, and the tap then leaves a standing warning; to prevent that: "+
		"SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1; and put both in the server's option file", lax)
}

func (c *checkup) replicationFilters(log *binlog.Log) {
	for _, s := range c.job.Streams {
		if setting := log.Unreplicated(s.Table); setting != "" {
			c.warn("the server is a replica whose %s keeps its source's changes from %s, so only this server's own are synced; "+
				"if the table is written on the primary, change that filter or connect to the primary", setting, s.Table)
		}
	}
}

func (c *checkup) galera(cluster binlog.Cluster) {
	switch {
	case !cluster.SharesGTIDs:
		c.warn("wsrep_gtid_mode is OFF, so a move to another Galera node is a log gap; to avoid that, start every node with " +
			"wsrep_gtid_mode=ON and one wsrep_gtid_domain_id that differs from its gtid_domain_id")
	case cluster.MixesDomains():
		c.warn("wsrep_gtid_domain_id equals gtid_domain_id, so a move to another Galera node is often a log gap; " +
			"to avoid that, give every node a gtid_domain_id of its own")
	default:
		c.note("wsrep_gtid_mode is on, so a stream can continue on another Galera node")
	}
}

func (c *checkup) connection(ctx context.Context) error {
	user, err := firstRow(ctx, c.conn, "SELECT CURRENT_USER()")
	if err != nil {
		return err
	}
	c.account = quoteAccount(user.Text(0))
	tls, err := c.conn.Query(ctx, "SHOW SESSION STATUS LIKE 'Ssl_version'")
	if err != nil {
		return err
	}
	product, transport := "MySQL", "without TLS"
	if c.conn.Server().MariaDB {
		product = "MariaDB"
	}
	if len(tls) > 0 && tls[0].Text(1) != "" {
		transport = "over " + tls[0].Text(1)
	}
	c.note("connected to %s %s as %s, %s", product, c.conn.Server().Version, c.account, transport)
	return nil
}

func (c *checkup) retention(ctx context.Context, log *binlog.Log) error {
	kept, setting, err := log.Retention(ctx)
	switch {
	case err != nil:
		return err
	case kept == 0:
		c.note("%s sets no time limit on the log", setting)
	case kept < advisedRetention:
		c.warn("the log is kept for only %s (%s), and a longer pause between syncs is a log gap; to keep it for a week: %s",
			roughly(kept), setting, weekOfRetention(setting))
	default:
		c.note("the log is kept for %s (%s)", roughly(kept), setting)
	}
	return nil
}

func weekOfRetention(setting string) string {
	switch setting {
	case "binlog_expire_logs_seconds":
		return "SET GLOBAL binlog_expire_logs_seconds = 604800;"
	case "expire_logs_days":
		return "SET GLOBAL expire_logs_days = 7;"
	}
	return "CALL mysql.rds_set_configuration('binlog retention hours', 168);"
}

func (c *checkup) gtids(ctx context.Context) error {
	mode := "ON" // MariaDB always has them.
	if !c.conn.Server().MariaDB {
		row, err := firstRow(ctx, c.conn, "SELECT @@GLOBAL.gtid_mode")
		if err != nil {
			return err
		}
		mode = row.Text(0)
	}
	if mode == "ON" {
		c.note("GTIDs are on, so a stream can continue on a replica after a failover")
	} else {
		c.warn("gtid_mode is %s, so a failover is a log gap; to avoid that, start the server with "+
			"gtid_mode=ON and enforce_gtid_consistency=ON", mode)
	}
	return nil
}
