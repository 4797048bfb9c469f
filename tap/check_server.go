package tap

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/hosted"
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
	service hosted.Service
	// connections is how many the account may have, or 0 for any number.
	connections int64
	// suggestions counts the missing tables for which a near name has been looked for.
	suggestions int
}

func (c *checkup) server(ctx context.Context) error {
	c.section("Server")
	if err := c.connection(ctx); err != nil {
		return err
	}
	if err := c.readConnectionLimit(ctx); err != nil {
		return err
	}
	return c.makeWay(ctx, func() error { return c.log(ctx) })
}

func (c *checkup) log(ctx context.Context) error {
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
	if c.service = log.Service(); c.service != "" {
		c.note("the server is run by %s", c.service)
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
	c.gtids(log)
	return nil
}

func (c *checkup) durability(lax binlog.Durability) {
	if lax.String() == "" {
		c.note("sync_binlog and innodb_flush_log_at_trx_commit keep the log and InnoDB's tables alike through a crash")
		return
	}
	c.warn("with %s, a crash can leave the log and the tables apart, and the tap then leaves a standing warning; to prevent that: %s", lax,
		c.service.Remedy("SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1; and put both in the server's option file",
			"sync_binlog=1", "innodb_flush_log_at_trx_commit=1"))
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
	product, transport := "MySQL", "without TLS"
	if c.conn.Server().MariaDB {
		product = "MariaDB"
	}
	if relative := c.conn.Server().Relative; relative != "" {
		product = string(relative) + " as " + product
	}
	if version := c.conn.TLSVersion(); version != "" {
		transport = "over " + version
	}
	c.note("connected to %s %s as %s, %s", product, c.conn.Server().Version, c.account, transport)
	if skipped := c.conn.SkippedSettings(); len(skipped) > 0 {
		c.note("the tap does without the session settings that are not taken here: %s", strings.Join(skipped, ", "))
	}
	return nil
}

func (c *checkup) retention(ctx context.Context, log *binlog.Log) error {
	const gap = "a longer pause between syncs is a log gap; to keep it for a week"
	switch kept, err := log.Retention(ctx); {
	case err != nil:
		return err
	case kept.Span == hosted.Unknown:
		c.unknown("the account cannot see how long the log is kept (%s), and it may be minutes; %s", kept.Setting, kept.ToFindOut)
	case kept.Span == hosted.Unlimited:
		c.note("%s sets no time limit on the log", kept.Setting)
	case kept.Span == hosted.Fleeting:
		c.warn("%s is not set, so the service may remove the log within minutes, and %s: %s", kept.Setting, gap, kept.ForAWeek)
	case kept.Time < advisedRetention:
		c.warn("the log is kept for only %s (%s), and %s: %s", roughly(kept.Time), kept.Setting, gap, kept.ForAWeek)
	case kept.Span == hosted.AtMost:
		c.unknown("the log is kept for at most %s (%s); %s", roughly(kept.Time), kept.Setting, kept.ToFindOut)
	default:
		c.note("the log is kept for %s (%s)", roughly(kept.Time), kept.Setting)
	}
	return nil
}

// unknown records what could not be judged. It counts as a warning.
func (c *checkup) unknown(format string, args ...any) {
	c.Warnings++
	c.line("unknown", fmt.Sprintf(format, args...))
}

func (c *checkup) gtids(log *binlog.Log) {
	if log.HasGTIDs() {
		c.note("GTIDs are on, so a stream can continue on a replica after a failover")
		return
	}
	c.warn("gtid_mode is not ON, so a failover is a log gap; to avoid that, %s",
		c.service.Remedy("start the server with gtid_mode=ON and enforce_gtid_consistency=ON", "gtid_mode=ON", "enforce_gtid_consistency=ON"))
}
