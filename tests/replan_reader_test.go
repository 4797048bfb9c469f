package tests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// The first plan has log to catch up on, and so opens the reader that the run keeps. That reader must then give the rows
// of a table that the first plan did not have.
func TestTableThatJoinsLaterGetsItsChangesUnderFollow(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(_ *testing.T, p *harness.Pipeline) {
		createOrders(p, 3)
		p.Exec(threeRows)
		p.Select("orders", logBased, "")
		p.Select("t", logBased, "")
		p.Exec("DROP TABLE t")
		p.Run()
		p.Exec("DELETE FROM orders WHERE id = 1")
		p.Config["state_interval_seconds"] = 0.1
		tap := p.Start("--follow")
		tap.AwaitLog("waiting for")
		p.Exec(threeRows)
		tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion })
		p.Exec("DELETE FROM t WHERE id = 1; UPDATE orders SET item = 'last' WHERE id = 2")
		untilItem(tap, "last")
		stopFollowing(tap)
		p.Run()
		p.AssertEqualsSource("orders", "t")
	})
}

// TestTablesComeAndGoUnderFollow empties, drops, renames, swaps and alters tables at random under one run, so that each
// leaves the run's reader and joins it again while the others go on. Some seeds have few connections to do that with.
func TestTablesComeAndGoUnderFollow(t *testing.T) {
	t.Parallel()
	first := numberFromEnv(t, "TAP_REPLAN_SEED", 1)
	for seed := first; seed < first+numberFromEnv(t, "TAP_REPLAN_SEEDS", 2); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			p := harness.New(t, testserver.Shared(t, bothProducts[seed%2]))
			signInWithoutProcess(t, p)
			if seed%4 > 1 {
				p.Exec("GRANT PROCESS ON *.* TO '%s'@'%%'", p.Database)
			}
			if seed%3 > 0 {
				p.Exec("ALTER USER '%s'@'%%' WITH MAX_USER_CONNECTIONS %d", p.Database, 2+seed%3)
			}
			churnUnderFollow(t, p, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

var churnedTables = []string{"a", "b", "c", "keyless"}

func createChurned(p *harness.Pipeline, name string) {
	key := "PRIMARY KEY"
	if name == "keyless" {
		key = ""
	}
	p.Exec("CREATE TABLE %s (id INT %s, v INT, u TIMESTAMP(6) NULL ON UPDATE NOW(6)); INSERT INTO %[1]s (id, v) SELECT n, 0 FROM %[3]s",
		name, key, harness.Numbers(20))
}

func churnUnderFollow(t *testing.T, p *harness.Pipeline, random *rand.Rand) {
	for _, name := range churnedTables {
		createChurned(p, name)
	}
	for _, name := range churnedTables {
		p.Select(name, logBased, "")
	}
	p.Config["chunk_rows"], p.Config["state_interval_seconds"], p.Config["max_rows_per_second"] = 7, 0.2, 300
	p.Exec("DROP TABLE c")
	p.Run()
	p.Exec("DELETE FROM a WHERE id = 1")
	tap := p.Start("--follow")
	tap.UntilState()
	createChurned(p, "c")
	for id := 100; id < 140; id++ {
		churnOnce(p, random, id)
		tap.ReadFor(time.Duration(random.IntN(60)) * time.Millisecond)
	}
	// A copy would hide a table that gets no more changes, so each gets one once all is calm.
	for id := 200; id < 202; id++ {
		for _, name := range churnedTables {
			p.Exec("INSERT INTO %s (id) VALUES (%d)", name, id)
		}
		tap.Until(func(m oracle.Message) bool {
			return m.Type == oracle.TypeState && !slices.ContainsFunc(churnedTables, func(name string) bool {
				isExcused := name == "keyless" && len(p.Bookmark(name).Warnings()) > 0
				return len(p.Destination.Rows(p.Stream(name))) == 0 || len(p.Differences(p.Source(name))) > 0 && !isExcused
			})
		})
	}
	assertNotLogged(t, stopFollowing(tap).Result, "the log does not hold")
	p.AssertEqualsSource("a", "b", "c")
}

func churnOnce(p *harness.Pipeline, random *rand.Rand, id int) {
	name, pause := pick(random, churnedTables), random.Float64()/3
	switch choice := random.IntN(20); {
	case choice == 0:
		p.Exec("TRUNCATE %s", name)
	case choice == 1:
		p.Exec("ALTER TABLE %s MODIFY v INT AFTER u; ALTER TABLE %[1]s MODIFY v INT AFTER id", name)
	case choice == 2:
		p.Exec("RENAME TABLE %s TO away; DO SLEEP(%f); RENAME TABLE away TO %[1]s", name, pause)
	case choice == 3:
		p.Exec("DROP TABLE %s; DO SLEEP(%f)", name, pause)
		createChurned(p, name)
	case choice == 4:
		p.Exec("OPTIMIZE TABLE %s", name)
	case choice == 5:
		p.Exec("RENAME TABLE a TO away, b TO a, away TO b")
	case choice == 6:
		p.Exec("XA START '%[1]s'; INSERT INTO %s (id) VALUES (%d); XA END '%[1]s'; XA PREPARE '%[1]s'; DO SLEEP(%[4]f); XA COMMIT '%[1]s'", p.Database, name, id, pause)
	case choice < 11 && name != "keyless":
		p.Exec("SET binlog_row_image = MINIMAL; UPDATE %s SET v = %d WHERE id %% 5 = %d", name, id, random.IntN(5))
	case choice < 14 && name != "keyless":
		p.Exec("DELETE FROM %s ORDER BY id LIMIT 2", name)
	default:
		p.Exec("INSERT INTO %s (id) VALUES (%d)", name, id)
	}
}
