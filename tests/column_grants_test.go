package tests

import (
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// useAccount has the tap log in with the grants of a replica and these.
func useAccount(p *harness.Pipeline, grants ...string) {
	p.Exec("CREATE USER %[1]s IDENTIFIED BY 'granted-secret'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s", p.Database)
	for _, grant := range grants {
		p.Exec("GRANT %s TO %s", grant, p.Database)
	}
	p.Config["user"], p.Config["password"] = p.Database, "granted-secret"
}

func TestTheLogServesAnAccountWithColumnGrants(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB}, func(t *testing.T, p *harness.Pipeline) {
		const text = " VARCHAR(20) DEFAULT 'SECRET'"
		p.Exec("CREATE TABLE t (a" + text + ", id INT PRIMARY KEY, b" + text + ", name VARCHAR(20), c" + text + ", city VARCHAR(20), d" + text + ")")
		p.Exec("INSERT INTO t (id, name, city) VALUES (1, 'Ada', 'Rome')")
		useAccount(p, "SELECT (id, name, city) ON t")
		p.SetMethod(logBased)
		granted, id := []string{"id", "name", "city"}, 1
		source := func() oracle.Source {
			source := p.Source("t")
			for _, row := range p.Server.Rows(t, "SHOW COLUMNS FROM "+p.Database+".t") {
				if !strings.Contains(" "+strings.Join(granted, " ")+" ", " "+row[0]+" ") {
					source.Omit = append(source.Omit, row[0])
				}
			}
			return source
		}
		write := func() {
			id += 2
			p.Exec("INSERT INTO t (id, name) VALUES (%d, 'new'), (%d, 'gone'); DELETE FROM t WHERE name = 'gone'; UPDATE t SET name = 'n%[1]d' WHERE id = 1", id, id+1)
		}
		sync := func() *harness.Run {
			t.Helper()
			run := p.Run()
			if strings.Contains(string(run.Stdout)+run.Stderr, "SECRET") {
				t.Fatalf("a value that is not granted was printed:\n%s", run.Stdout)
			}
			p.AssertEquals(source())
			p.AssertNoWarnings("t")
			return run
		}
		sync()
		for _, clause := range []string{
			"COMMENT 'plain'", "ADD e" + text, "ADD f" + text + " FIRST", "ADD g" + text + " AFTER id, ADD h" + text + " AFTER g",
			"CHANGE b b2 VARCHAR(30) DEFAULT 'SECRET'", "MODIFY city VARCHAR(30) AFTER id", "DROP c", "MODIFY d" + text + " AFTER a",
		} {
			write()
			p.Exec("ALTER TABLE t " + clause)
			write()
			sync().AssertNoReload("t", 6)
		}

		// The rows between these two cannot be read, since nothing tells where the dropped columns were.
		p.Exec("ALTER TABLE t DROP f")
		write()
		p.Exec("ALTER TABLE t DROP g")
		sync()

		p.Exec("UPDATE t SET city = 'SECRET'; REVOKE SELECT (city) ON t FROM %s", p.Database)
		granted = []string{"id", "name"}
		if run := p.Run(); strings.Contains(string(run.Stdout), "SECRET") {
			t.Fatalf("a revoked column was sent:\n%s", run.Stdout)
		}
		p.Exec("UPDATE t SET e = 'open'; GRANT SELECT (e) ON t TO %s", p.Database)
		granted = append(granted, "e")
		sync()
	})
}
