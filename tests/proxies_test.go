package tests

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"vitess.io/vitess/go/vt/sqlparser"
	"vitess.io/vitess/go/vt/sysvars"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

const commentQuestion = "select @@version_comment limit 1"

// assertWorksWithoutLog runs check, discovery and the two methods that need no log. It gives what check printed.
func assertWorksWithoutLog(t *testing.T, p *harness.Pipeline, rules func() func(string) string) harness.Result {
	t.Helper()
	createOrders(p, 30)
	p.Exec(`CREATE TABLE odd (f FLOAT, name VARCHAR(9) CHARSET latin1, at TIMESTAMP NULL); INSERT INTO odd VALUES (1.2345678, 'é', '2024-01-01 10:00')`)
	p.Config["port"] = testserver.Imitation{Rules: rules}.Listen(t, p.Server)
	p.Config["chunk_rows"], p.Config["session_sqls"] = 20, []string{"SET time_zone = '+09:00'"}
	report := p.Command("check")
	report.AssertSucceeded()
	assertPrinted(t, p.Command("--discover"), p.Stream("orders"))
	for i, method := range []string{fullTable, incremental, incremental} {
		p.SetMethod(method)
		p.Exec("UPDATE orders SET item = 'run %d' WHERE id = 7", i)
		run := p.Run()
		p.AssertEqualsSource("orders", "odd")
		p.AssertNoWarnings("orders")
		if i == 2 {
			run.AssertNoReload("orders", 2)
		}
		if got := run.Records("odd")[0].Field("f"); got != "1.2345678" || strings.Contains(run.Stderr, "lost the source") {
			t.Errorf("the FLOAT is %s, or a connection was lost:\n%s", got, run.Stderr)
		}
	}
	return report
}

func assertLogIsRefused(p *harness.Pipeline, phrases ...string) {
	p.SetMethod(logBased)
	p.TryRun().AssertFailed(1, append(phrases, "LOG_BASED cannot run", "FULL_TABLE or INCREMENTAL")...)
}

func TestProxyThatSendsNoLog(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ asked, answer string }{
		{testserver.Dump, testserver.HangUp},
		{testserver.Dump, testserver.Refusal(1047, "Unknown command")},
		{"SHOW BINARY LOG STATUS", testserver.Refusal(1235, "not supported")},
	} {
		p := onMySQL84(t)
		report := assertWorksWithoutLog(t, p, func() func(string) string {
			return func(sql string) string { return strings.Replace(sql, c.asked, c.answer, 1) }
		})
		assertPrinted(t, report, "LOG_BASED cannot be used")
		assertLogIsRefused(p, "a proxy in front of it", "connect to the server itself")
	}
}

// pinning is ProxySQL with a rule that routes some SELECTs to a replica. A SET that it cannot follow ties the
// session to the primary, and those SELECTs then fail.
func pinning(comment string, routed, unknown *regexp.Regexp) func() func(string) string {
	return func() func(string) string {
		isPinned := false
		return func(sql string) string {
			isPinned = isPinned || strings.HasPrefix(sql, "SET") && unknown.MatchString(sql)
			switch {
			case sql == commentQuestion:
				return "SELECT '" + comment + "'"
			case isPinned && routed.MatchString(sql):
				return testserver.Refusal(9006, "ProxySQL Error: connection is locked to hostgroup 10 but trying to reach hostgroup 20")
			}
			return sql
		}
	}
}

func TestProxyThatPinsASessionOnSet(t *testing.T) {
	t.Parallel()
	unknown := "information_schema_stats_expiry|show_gipk|net_write_timeout|system_versioning_asof"
	harness.OnEach(t, bothProducts, func(t *testing.T, on *harness.Pipeline) {
		for _, rules := range []func() func(string) string{
			pinning("(ProxySQL)", regexp.MustCompile("^SELECT .*`orders`"), regexp.MustCompile(unknown)),
			pinning("another proxy", regexp.MustCompile("^SELECT"), regexp.MustCompile(unknown+"|max_sort_length|, ")),
		} {
			assertPrinted(t, assertWorksWithoutLog(t, harness.New(t, on.Server), rules), "not taken here", "net_write_timeout")
		}
		on.Config["port"] = testserver.Imitation{Rules: pinning("", regexp.MustCompile("^SELECT"), regexp.MustCompile("@own"))}.Listen(t, on.Server)
		on.Config["session_sqls"] = []string{"SET @own = 1"}
		on.TryRun().AssertFailed(1, "a statement of session_sqls ties the session")
	})
}

func TestOnlyASettingThatMattersBlocksAConnection(t *testing.T) {
	t.Parallel()
	refusing := func(pattern string) func(string) string {
		refused := regexp.MustCompile("^SET .*(" + pattern + ")")
		return func(sql string) string {
			if refused.MatchString(sql) {
				return testserver.Refusal(1193, "Unknown system variable")
			}
			return sql
		}
	}
	p := onMySQL84(t)
	assertWorksWithoutLog(t, p, func() func(string) string {
		return refusing("timestamp|sql_[sbaq]|max_|timeout|information_schema|show_gipk|ISOLATION|character_set_results")
	})

	behind(t, p, refusing("time_zone"))
	p.TryRun().AssertFailed(1, "without SET time_zone", "connect to the server itself")
	behind(t, p, refusing("sql_select_limit = 1844"))
	p.Config["session_sqls"] = []string{"SET sql_select_limit = 5"}
	p.TryRun().AssertFailed(1, "sql_select_limit would cut tables short")
}

// vitess does what vtgate 24 was seen to do, with Vitess's own parser and list of settings.
func vitess(t *testing.T) func(string) string {
	parser, isOLAP := sqlparser.NewTestParser(), false
	keyspace := regexp.MustCompile(`^SELECT (TABLE|CONSTRAINT)_SCHEMA(, .* WHERE .*_SCHEMA (=|IN))`)
	return func(sql string) string {
		statement, err := parser.Parse(sql)
		if sql == testserver.Dump || err != nil {
			return testserver.Refusal(1105, "syntax error")
		}
		if set, isSet := statement.(*sqlparser.Set); isSet {
			for _, assignment := range set.Exprs {
				if _, isKnown := sysvars.AllSystemVariables[assignment.Var.Name.Lowered()]; !isKnown || strings.Contains(sql, "= 1844") {
					return testserver.Refusal(1193, "VT05006: unknown system variable")
				}
			}
			isOLAP = isOLAP || strings.Contains(sql, "workload = 'olap'")
			return strings.NewReplacer("workload = ", "@workload = ", "character_set_results = ", "@ignored = ").Replace(sql)
		}
		switch parts := keyspace.FindStringSubmatch(sql); {
		case sql == commentQuestion:
			return "SELECT 'Version: 24.0.4 (Git revision 0 branch main)'"
		case strings.Contains(sql, "information_schema.SCHEMATA"):
			return "SELECT 'vt_shard_0'"
		case parts != nil && parts[3] == "IN":
			return sql + " AND FALSE"
		case parts != nil:
			return strings.Replace(sql, parts[1]+"_SCHEMA", "'vt_shard_0'", 1)
		case strings.Contains(sql, "`odd`") && !isOLAP:
			t.Errorf("over 10,000 rows would fail: %s", sql)
		}
		// Values pass through as text.
		return strings.Replace(sql, "SELECT `f`, ", "SELECT CAST(CAST(`f` AS CHAR) AS FLOAT), ", 1)
	}
}

func TestVitess(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	other := harness.New(t, p.Server)
	createOrders(other, 2)
	p.Config["filter_dbs"], p.Config["is_vitess"] = []string{p.Database, other.Database}, true
	assertPrinted(t, assertWorksWithoutLog(t, p, func() func(string) string { return vitess(t) }), "connected to Vitess", "3 streams")
	p.AssertEquals(other.Source("orders"))
	assertLogIsRefused(p, "the server is Vitess")
}

func TestTiDB(t *testing.T) {
	t.Parallel()
	lacking := regexp.MustCompile(`INNODB_|NO CHAIN|READ ONLY|show_gipk|information_schema_stats_expiry|REPLICA STATUS|SLAVE STATUS|` + testserver.Dump)
	p := onMySQL84(t)
	report := assertWorksWithoutLog(t, p, func() func(string) string {
		return func(sql string) string {
			if lacking.MatchString(sql) {
				return testserver.Refusal(1235, fmt.Sprintf("TiDB does not support %.40s", sql))
			}
			return strings.Replace(sql, "VERSION()", "'8.0.11-TiDB-v8.5.0'", 1)
		}
	})
	assertPrinted(t, report, "connected to TiDB")
	assertLogIsRefused(p, "the server is TiDB")
}
