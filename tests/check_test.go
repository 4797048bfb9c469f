package tests

import (
	"regexp"
	"testing"

	"tap-mysql/tests/harness"
)

func TestCheckDescribesEachStream(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE parents (id INT PRIMARY KEY, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP, INDEX (at));
			CREATE TABLE children (id INT PRIMARY KEY, parent INT, seen DATETIME ON UPDATE CURRENT_TIMESTAMP,
				FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
			CREATE TABLE notes (body TEXT)`)
		p.SetMethod(logBased)
		result := p.Command("check")
		result.AssertSucceeded()
		assertPrinted(t, result, "connected to M", "ROW format", "GTIDs are on", "3 streams", "key: id", "at, indexed",
			"`children` ADD INDEX (`seen`);", "`notes` ADD PRIMARY KEY", "cascade", "next run LOG_BASED", "Ready to sync")

		p.Run()
		p.EditState("parents", harness.Bookmark{"replication_method": incremental})
		assertPrinted(t, p.Command("check"), "next run INCREMENTAL")

		p.Config["select"] = []string{"later-*"}
		assertPrinted(t, p.Command("check"), "a sync would send nothing")
	})
}

func TestCheckGivesStatementsThatFixTheGrants(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 2)
	p.Exec("CREATE USER %[1]s IDENTIFIED BY 'checked-secret'; GRANT INSERT ON %[1]s.* TO %[1]s", p.Database)
	p.Config["user"], p.Config["password"] = p.Database, "checked-secret"

	for _, method := range []string{fullTable, logBased} {
		p.SetMethod(method)
		result := p.Command("check")
		result.AssertFailed(1, "a sync would fail", p.Stream("orders"), "GRANT")
		grant := regexp.MustCompile("GRANT [A-Z, ]+ ON \\S+ TO \\S+['`]").FindString(result.LastLine())
		p.Exec(grant)
		p.Command("check").AssertSucceeded()
		p.Run()
	}
	p.AssertEqualsSource("orders")
}
