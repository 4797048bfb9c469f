package binlog

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// filters are the server's rules that keep tables out of its log.
type filters struct {
	logged   databaseFilter
	channels []channelFilter
	// unlogged is set on a replica that keeps what it applies out of its log.
	unlogged error
}

type databaseFilter struct{ only, except []string }

// channelFilter holds the rules by which a replica applies one source's changes.
type channelFilter struct {
	databases                    databaseFilter
	onlyTables, exceptTables     []string
	onlyPatterns, exceptPatterns []string
}

// In SHOW REPLICA STATUS the six lists of rules start at this column. MariaDB's SHOW ALL has two more before it.
const firstRuleColumn = 12

func newChannelFilter(rules source.Row) channelFilter {
	list := func(i int) []string { return splitList(rules.Text(i)) }
	return channelFilter{databaseFilter{list(0), list(1)}, list(2), list(3), list(4), list(5)}
}

func hasRules(rules source.Row) bool {
	return rules.Text(0)+rules.Text(1)+rules.Text(2)+rules.Text(3)+rules.Text(4)+rules.Text(5) != ""
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

func (l *Log) inspectReplication(ctx context.Context, logsUpdates bool) error {
	sql, first, setting, reset := "SHOW REPLICA STATUS", firstRuleColumn, "log_replica_updates", "RESET REPLICA ALL"
	if l.server.MariaDB || !l.server.AtLeast(8, 0, 26) {
		sql, setting, reset = "SHOW SLAVE STATUS", "log_slave_updates", "RESET SLAVE ALL"
	}
	if l.server.MariaDB {
		sql, first = "SHOW ALL SLAVES STATUS", firstRuleColumn+2
	}
	rows, err := l.query(ctx, sql)
	if isDenied(err) && l.server.MariaDB {
		first, reset = 0, reset+" and GRANT SLAVE MONITOR ON *.* TO "+l.settings.account
		rows, err = l.guessMariaDBChannel(ctx)
	}
	if err != nil {
		return fmt.Errorf("ask whether the server is a replica: %w", err)
	}
	// A guess shows the rules of only one channel.
	mayApplyAll := first == 0
	for _, row := range rows {
		l.filters.channels = append(l.filters.channels, newChannelFilter(row[first:]))
		mayApplyAll = mayApplyAll || !hasRules(row[first:])
	}
	if len(rows) == 0 || logsUpdates {
		return nil
	}
	l.filters.unlogged = &Unavailable{
		cause:  "the server is a replica that keeps replicated changes out of its binary log",
		remedy: "restart it with " + setting + "=ON, or connect to the primary; if it is a replica no more, run " + reset,
		hole:   setting + " was off",
	}
	if mayApplyAll {
		return l.filters.unlogged
	}
	return nil
}

// guessMariaDBChannel gives the rules of the default channel if the server replicates, or ever has. Since
// 10.5, REPLICATION CLIENT does not allow a direct question.
func (l *Log) guessMariaDBChannel(ctx context.Context) ([]source.Row, error) {
	return l.query(ctx, `SELECT @@replicate_do_db, @@replicate_ignore_db, @@replicate_do_table, @@replicate_ignore_table,
		@@replicate_wild_do_table, @@replicate_wild_ignore_table
		FROM information_schema.GLOBAL_STATUS
		WHERE VARIABLE_NAME = 'SLAVES_RUNNING' AND (VARIABLE_VALUE > 0 OR @@gtid_slave_pos <> '')`)
}

func (l *Log) sameName(a, b string) bool {
	return a == b || (l.server.FoldsNames && strings.EqualFold(a, b))
}

// Hides gives an error if the table can get changes that the server keeps out of the log.
func (l *Log) Hides(name table.Name) error {
	if rule := l.filters.logged.rejects(name.Database, l.sameName); rule != "" {
		return &Unavailable{
			cause:  fmt.Sprintf("the server's binlog_%s keeps changes to %s out of the binary log", rule, name),
			remedy: "change that setting and restart the server, or use another replication method",
			hole:   "binlog_" + rule + " kept the table out of the binary log",
		}
	}
	if l.Unreplicated(name) == "" {
		return l.filters.unlogged
	}
	return nil
}

// FiltersStatements reports whether the server leaves a statement out of the log by the database that its session uses,
// whichever table it names.
func (l *Log) FiltersStatements() bool {
	return len(l.filters.logged.only)+len(l.filters.logged.except) > 0
}

// Unreplicated names the setting by which a replica applies none of its sources' changes to the table, or gives "".
// Such a table is the server's own, or else a copy that is going stale.
func (l *Log) Unreplicated(name table.Name) (setting string) {
	// A table is at home on one channel, and the others may well reject it.
	for _, channel := range l.filters.channels {
		rule := channel.rejects(name, l.sameName)
		if rule == "" {
			return ""
		}
		setting = "replicate_" + rule
	}
	return setting
}

// rejects gives the end of the name of the setting that rejects the database, or "".
func (f databaseFilter) rejects(database string, same func(a, b string) bool) string {
	listed := func(entry string) bool { return same(entry, database) }
	switch {
	case len(f.only) > 0 && !slices.ContainsFunc(f.only, listed):
		return "do_db"
	case len(f.only) == 0 && slices.ContainsFunc(f.except, listed):
		return "ignore_db"
	}
	return ""
}

// rejects tries the rules in the server's order.
func (f *channelFilter) rejects(name table.Name, same func(a, b string) bool) string {
	if rule := f.databases.rejects(name.Database, same); rule != "" {
		return rule
	}
	listed := func(entry string) bool { return same(entry, name.String()) }
	matches := func(pattern string) bool { return like(pattern, name.String(), same("a", "A")) }
	switch {
	case slices.ContainsFunc(f.onlyTables, listed):
		return ""
	case slices.ContainsFunc(f.exceptTables, listed):
		return "ignore_table"
	case slices.ContainsFunc(f.onlyPatterns, matches):
		return ""
	case slices.ContainsFunc(f.exceptPatterns, matches):
		return "wild_ignore_table"
	case len(f.onlyTables) > 0:
		return "do_table"
	case len(f.onlyPatterns) > 0:
		return "wild_do_table"
	}
	return ""
}

// like matches as SQL's LIKE does.
func like(pattern, text string, foldCase bool) bool {
	expression := strings.NewReplacer(`\\%`, "%", `\\_`, "_", `\\\\`, `\\`, "%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern))
	if foldCase {
		expression = "(?i)" + expression
	}
	matched, err := regexp.MatchString("(?s)^"+expression+"$", text)
	return err == nil && matched
}
