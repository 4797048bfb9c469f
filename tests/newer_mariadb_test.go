package tests

import (
	"regexp"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func onMariaDB118(t *testing.T) *harness.Pipeline {
	return harness.New(t, testserver.Shared(t, testserver.MariaDB118))
}

func TestMariaDB118UnderEachMethod(t *testing.T) {
	t.Parallel()
	p := onMariaDB118(t)
	createOrders(p, 30)
	for _, method := range allMethods {
		p.SetMethod(method)
		p.Exec("UPDATE orders SET item = '%s' WHERE id < 4", method)
		p.Run()
		p.AssertEqualsSource("orders")
	}
	p.Exec("DELETE FROM orders WHERE id = 5; ALTER TABLE orders MODIFY item VARCHAR(80) NOT NULL; INSERT INTO orders (id, item) VALUES (31, 'ß')")
	p.Run().AssertSent("orders", 1, 1)
	p.AssertEqualsSource("orders")
	assertPrinted(t, p.Command("check"), "MariaDB 11.8", "Ready to sync")
}

func TestMariaDB118LeavesVirtualColumnsOutOfAnUpdate(t *testing.T) {
	t.Parallel()
	p := onMariaDB118(t)
	tables := []string{"keyed", "mended", "trimmed"}
	onEach := func(statement string) {
		for _, name := range tables {
			p.Exec(statement, name)
		}
	}
	onEach("CREATE TABLE %[1]s (id INT NOT NULL, v INT, twice INT AS (v * 2)); INSERT INTO %[1]s (id, v) VALUES (1, 1), (2, 2)")
	p.Exec("ALTER TABLE keyed ADD PRIMARY KEY (id)")
	p.SetMethod(logBased)
	p.Run()
	onEach("UPDATE %s SET v = 5 WHERE id = 1")
	run := p.Run()
	run.AssertSent("keyed", 1, 0)
	run.AssertLogged("leaves virtual column twice out", "add a primary key, or leave the column out")
	p.AssertEqualsSource("keyed", "mended", "trimmed")

	p.Exec("ALTER TABLE mended ADD PRIMARY KEY (id)")
	p.Config["select"] = []string{p.Stream("*"), "!" + p.Stream("trimmed") + ".twice"}
	p.Run()
	onEach("UPDATE %s SET v = 6 WHERE id = 1")
	run = p.Run()
	for _, name := range tables {
		run.AssertSent(name, 1, 0)
	}
	p.AssertEqualsSource("keyed", "mended")
}

func TestParsecLoginIsRefusedWithItsRemedy(t *testing.T) {
	t.Parallel()
	p := onMariaDB118(t)
	createOrders(p, 1)
	p.Exec("INSTALL SONAME 'auth_parsec'; CREATE USER %[1]s IDENTIFIED VIA parsec USING PASSWORD('far-away'); GRANT SELECT ON %[1]s.* TO %[1]s", p.Database)
	p.Config["user"], p.Config["password"] = p.Database, "far-away"
	refused := p.TryRun()
	refused.AssertFailed(1, "the parsec plugin")
	p.Exec(strings.NewReplacer("HOST", "%", "PASSWORD", "far-away").Replace(regexp.MustCompile("ALTER USER [^,]*").FindString(refused.LastLine())))
	p.Run()
	p.AssertEqualsSource("orders")
}
