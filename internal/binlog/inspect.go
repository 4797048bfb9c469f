package binlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/hosted"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Unavailable is the error of a server whose log cannot show its changes to this user.
type Unavailable struct { //nolint:errname // It reads as the state of the log.
	cause, remedy string
	lacksGrants   bool
	// hole says, in the past tense, how the server is keeping changes out of the log.
	hole string
}

func (u *Unavailable) Error() string { return u.cause + ": " + u.remedy }

// LacksGrants reports whether the log is being written as it should be, and only this user may not read it.
func (u *Unavailable) LacksGrants() bool { return u.lacksGrants }

// Hole says how the server was keeping changes out of the log, or gives "" if it logs them in some form.
func (u *Unavailable) Hole() string { return u.hole }

func unavailable(cause, remedy string) error { return &Unavailable{cause: cause, remedy: remedy} }

// settings are read once, when the log is opened.
type settings struct {
	account            string
	gtids              bool
	orderedCommits     bool
	explicitTimestamps bool
	maxFileSize        uint64
	durability         Durability
	cluster            Cluster
	// node is a Position's Node.
	node       string
	collations map[uint64]collation
	// clock is the source's time, read just before our own clock showed clockRead.
	clock, clockRead time.Time
}

type collation struct{ name, charset string }

func (l *Log) variables(ctx context.Context, names ...string) (map[string]string, error) {
	return l.queryNamed(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "','")+"')")
}

func (l *Log) inspect(ctx context.Context) error {
	if relative := l.server.Relative; relative != "" {
		return unavailable(fmt.Sprintf("the server is %s, which has no binary log of all its tables to send", relative), "use FULL_TABLE or INCREMENTAL")
	}
	values, err := l.variables(ctx, append(hosted.Clues(), "binlog_storage_engine", "log_bin", "binlog_format", "gtid_mode", "log_slave_updates", "log_replica_updates",
		"binlog_order_commits", "explicit_defaults_for_timestamp", "max_binlog_size", "sync_binlog", "innodb_flush_log_at_trx_commit",
		"wsrep_on", "wsrep_provider", "wsrep_gtid_mode", "wsrep_gtid_domain_id", "gtid_domain_id")...)
	if err != nil {
		return fmt.Errorf("read the binary log's settings: %w", err)
	}
	l.service = hosted.Identify(values)
	if err := l.checkSettings(values); err != nil {
		return err
	}
	if err := l.readSettings(ctx, values); err != nil {
		return fmt.Errorf("read the binary log's settings: %w", err)
	}
	if err := l.checkGrants(ctx); err != nil {
		return err
	}
	return l.inspectReplication(ctx, values["log_slave_updates"] == "ON" || values["log_replica_updates"] == "ON")
}

func (l *Log) checkSettings(values map[string]string) error {
	switch format := values["binlog_format"]; {
	case values["log_bin"] != "ON":
		return &Unavailable{hole: "the binary log was off", cause: "the binary log is off", remedy: l.service.TurnLogOn()}
	case values["binlog_storage_engine"] != "":
		return unavailable("binlog_storage_engine is "+values["binlog_storage_engine"]+", and the tap reads only a log that is kept in files",
			"start the server without that option, or use FULL_TABLE or INCREMENTAL")
	case format != "ROW" && format != "":
		return unavailable("binlog_format is "+format+", so the binary log does not hold the changed rows",
			l.service.Remedy("run SET GLOBAL binlog_format = 'ROW', put it in the server's option file too", "binlog_format=ROW")+
				", and reconnect the writers")
	case l.server.ID == 0:
		return unavailable("server_id is 0, so the server refuses to send its binary log", "run SET GLOBAL server_id = 1")
	}
	return nil
}

func (l *Log) readSettings(ctx context.Context, values map[string]string) error {
	row, err := l.queryRow(ctx, "SELECT CURRENT_USER(), FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000000)")
	if err != nil {
		return err
	}
	l.settings = settings{
		clockRead:          time.Now(),
		clock:              time.UnixMicro(row.Int(1)).UTC(),
		account:            quoteAccount(row.Text(0)),
		gtids:              l.server.MariaDB || values["gtid_mode"] == "ON",
		orderedCommits:     values["binlog_order_commits"] == "ON",
		explicitTimestamps: values["explicit_defaults_for_timestamp"] == "ON",
		maxFileSize:        number(values["max_binlog_size"]),
		durability:         durabilityOf(values),
		collations:         map[uint64]collation{},
	}
	if l.server.MariaDB {
		l.settings.cluster = clusterOf(values)
		l.settings.node = nodeOf(l.server.Address, l.settings.cluster)
	}
	sql := "SELECT ID, COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATIONS"
	if l.server.MariaDB && l.server.AtLeast(10, 10, 1) {
		sql = "SELECT ID, FULL_COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	rows, err := l.query(ctx, sql)
	for _, row := range rows {
		l.settings.collations[uint64(row.Int(0))] = collation{table.ModernName(row.Text(1)), table.ModernName(row.Text(2))}
	}
	return err
}

func quoteAccount(account string) string {
	at := strings.LastIndexByte(account, '@')
	if at < 0 {
		return source.Literal(account)
	}
	return source.Literal(account[:at]) + "@" + source.Literal(account[at+1:])
}

// number reads a count that the server printed. What is missing reads as 0.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// checkGrants tries both things that need a privilege, since roles make SHOW GRANTS hard to judge.
func (l *Log) checkGrants(ctx context.Context) error {
	status, err := l.status(ctx)
	if err == nil {
		l.lastEnd = endOf(status)
		l.order.opened = l.lastEnd.File
		l.filters.logged = databaseFilter{only: splitList(status.Text(2)), except: splitList(status.Text(3))}
		err = l.tryDump(ctx)
	}
	if isDenied(err) {
		return &Unavailable{
			cause: "the user may not read the binary log", lacksGrants: true,
			remedy: "run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + l.settings.account,
		}
	}
	if errors.Is(err, errHungUp) || isRejection(err) {
		return unavailable(fmt.Sprintf("the server, or a proxy in front of it, answers queries but does not send the binary log (%v)", err),
			"connect to the server itself, or use FULL_TABLE or INCREMENTAL")
	}
	return err
}

// tryDump tries a few times, since a connection can be lost by chance just as it asks for the log.
func (l *Log) tryDump(ctx context.Context) (err error) {
	for range 3 {
		if _, err = l.readHead(ctx, l.lastEnd.At(firstEvent)); !errors.Is(err, errHungUp) {
			break
		}
	}
	return err
}

// isRejection reports whether a request was turned down as such, and not for the state of the log or of the account.
func isRejection(err error) bool {
	code := source.ErrorCode(err)
	return source.IsRefusal(err) && code != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG && code != mysql.ER_USER_LIMIT_REACHED
}

func isDenied(err error) bool {
	code := source.ErrorCode(err)
	return code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR || code == mysql.ER_ACCESS_DENIED_ERROR
}

// HasGTIDs reports whether the server gives every transaction a GTID.
func (l *Log) HasGTIDs() bool { return l.settings.gtids }

// Service names who runs the server, if that shows.
func (l *Log) Service() hosted.Service { return l.service }

// Retention says how long the server keeps a log file.
func (l *Log) Retention(ctx context.Context) (hosted.Retention, error) {
	values, err := l.variables(ctx, hosted.RetentionVariables()...)
	if err != nil {
		return hosted.Retention{}, fmt.Errorf("read the binary log's retention: %w", err)
	}
	return l.service.Retention(ctx, l.pool, values, l.settings.account)
}
