package tests

import (
	"regexp"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// The services here are imitations, built from what their manuals say that a session sees.

// behind puts the pipeline behind a rule that remembers nothing.
func behind(t *testing.T, p *harness.Pipeline, rule func(sql string) string) {
	p.Config["port"] = testserver.Imitation{Rules: func() func(string) string { return rule }}.Listen(t, p.Server)
}

// withVariables answers SHOW GLOBAL VARIABLES as a server with these would. They come in pairs of name and value.
func withVariables(pairs ...string) func(string) string {
	return func(sql string) string {
		condition, isAsked := strings.CutPrefix(sql, "SHOW GLOBAL VARIABLES ")
		if !isAsked {
			return sql
		}
		all := "SELECT CONVERT(VARIABLE_NAME USING utf8mb4) AS Variable_name, VARIABLE_VALUE FROM performance_schema.global_variables"
		for i := 0; i < len(pairs); i += 2 {
			all += " UNION ALL SELECT '" + pairs[i] + "', '" + pairs[i+1] + "'"
		}
		// Of two rows with one name, the tap keeps the later.
		return "SELECT * FROM (" + all + ") variables " + condition
	}
}

func assertRetentionLine(t *testing.T, p *harness.Pipeline, mark string, phrases ...string) string {
	t.Helper()
	result := p.Command("check")
	result.AssertSucceeded()
	line := regexp.MustCompile(`(?m)^.*(log is kept|limit on the log|remove the log).*$`).FindString(string(result.Stdout))
	for _, phrase := range append(phrases, "  "+mark+" ") {
		if !strings.Contains(line, phrase) {
			t.Errorf("the line on retention lacks %q:\n%s", phrase, result.Stdout)
		}
	}
	return line
}

func TestCheckReadsAmazonsOwnRetention(t *testing.T) {
	t.Parallel()
	for service, variables := range map[string][]string{
		"Amazon RDS":    {"basedir", "/rdsdbbin/mysql-8.4.3.R1/"},
		"Amazon Aurora": {"basedir", "/rdsdbbin/oscar-8.0.mysql_aurora.3.08.0/", "aurora_version", "3.08.0"},
	} {
		p := onMySQL84(t)
		createOrders(p, 1)
		// The service's own objects lie in another database here, since the server is shared.
		own := p.Server.NewDatabase(t)
		relocate, answer := strings.NewReplacer("mysql.rds_", own+".rds_").Replace, withVariables(variables...)
		behind(t, p, func(sql string) string { return relocate(answer(sql)) })
		p.Exec(relocate(`CREATE TABLE mysql.rds_configuration (name VARCHAR(100), value VARCHAR(100), description TEXT);
			INSERT INTO mysql.rds_configuration (name, value) VALUES ('source delay', 0), ('binlog retention hours', NULL);
			CREATE PROCEDURE mysql.rds_show_configuration() SELECT * FROM mysql.rds_configuration;
			CREATE PROCEDURE mysql.rds_set_configuration(n TEXT, v INT) UPDATE mysql.rds_configuration SET value = v WHERE name = n`))
		p.Exec("CREATE USER %[1]s IDENTIFIED BY 'hosted-secret'; GRANT SELECT ON %[1]s.* TO %[1]s; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s", p.Database)
		p.Config["user"], p.Config["password"] = p.Database, "hosted-secret"
		follow := func(line string) { p.Server.Exec(t, relocate(regexp.MustCompile("(GRANT|CALL) .*;").FindString(line))) }

		assertPrinted(t, p.Command("check"), "run by "+service, "parameter group")
		follow(assertRetentionLine(t, p, "unknown", "GRANT SELECT ON mysql.rds_configuration"))
		follow(assertRetentionLine(t, p, "warning", "within minutes"))
		assertRetentionLine(t, p, "ok", "7d (binlog retention hours)")

		p.Exec(relocate("REVOKE SELECT ON mysql.rds_configuration FROM %[1]s; GRANT EXECUTE ON PROCEDURE mysql.rds_show_configuration TO %[1]s;"+
			"CALL mysql.rds_set_configuration('binlog retention hours', 24)"), p.Database)
		assertRetentionLine(t, p, "warning", "only 1d")
	}
}

func TestCheckJudgesRetentionByTheService(t *testing.T) {
	t.Parallel()
	const seconds = "binlog_expire_logs_seconds"
	p := onMySQL84(t)
	createOrders(p, 1)
	for _, c := range []struct {
		variables    []string
		mark, phrase string
	}{
		{[]string{seconds, "0"}, "ok", "no time limit"},
		{[]string{seconds, "3600"}, "warning", "SET GLOBAL binlog_expire_logs_seconds = 604800;"},
		{[]string{"aad_auth_only", "OFF", seconds, "0"}, "warning", "binlog_expire_logs_seconds=604800 in the server parameters"},
		{[]string{"version", "8.0.40-azure", seconds, "604800", "binlog_expire_logs_auto_purge", "OFF"}, "ok", "kept for 7d"},
		{[]string{"version", "8.0.37-google", seconds, "86400"}, "warning", "database flags, and the days of logs"},
		{[]string{"version_comment", "(Google)", seconds, "2592000"}, "unknown", "at most 30d"},
		{[]string{"cloudsql_iam_authentication", "OFF", seconds, "0"}, "unknown", "transactionLogRetentionDays"},
		{[]string{"implicit_primary_key", "ON"}, "unknown", "backup policy"},
	} {
		behind(t, p, withVariables(c.variables...))
		assertRetentionLine(t, p, c.mark, c.phrase)
	}
}

func TestUnusableLogIsRefusedInTheServicesWords(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 3)
	for want, variables := range map[string][]string{
		"connect to the writer":                               {"aurora_version", "3.08.0", "log_bin", "OFF"},
		"turn on automated backups":                           {"datadir", "/rdsdbdata/db/", "log_bin", "OFF"},
		"point-in-time recovery":                              {"version", "8.0.37-google", "log_bin", "OFF"},
		"binlog_format=ROW in the instance's parameter group": {"datadir", "/rdsdbdata/db/", "binlog_format", "MIXED"},
		"binlog_storage_engine is innodb":                     {"binlog_storage_engine", "innodb"},
	} {
		behind(t, p, withVariables(variables...))
		p.SetMethod(logBased)
		p.State = nil
		p.TryRun().AssertFailed(1, "LOG_BASED cannot run", want)
		p.SetMethod(fullTable)
		p.Run().AssertSent("orders", 3, 0)
	}
}

func TestAlibabasHiddenKeyCostsNoRecopy(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE t (v INT, hidden_row_id BIGINT DEFAULT 7); INSERT INTO t (v) VALUES (1), (2)")
	answer := withVariables("implicit_primary_key", "ON")
	behind(t, p, func(sql string) string {
		return strings.Replace(answer(sql), "information_schema.COLUMNS WHERE", "information_schema.COLUMNS WHERE COLUMN_NAME <> 'hidden_row_id' AND", 1)
	})
	p.SetMethod(logBased)
	p.Run()
	p.Exec("INSERT INTO t (v) VALUES (3)")
	p.Run().AssertSent("t", 1, 0)
	visible := p.Source("t")
	visible.Omit = []string{"hidden_row_id"}
	p.AssertEquals(visible)
}
