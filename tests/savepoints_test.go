package tests

import (
	"fmt"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// withSavepoints gives a synced pipeline whose table u has a trigger with a savepoint a of its own. After a write to
// the table plain, MariaDB logs the rows that a transaction rolls back.
func withSavepoints(t *testing.T) *harness.Pipeline {
	t.Helper()
	p := syncedOrders(t, testserver.Shared(t, testserver.MariaDB), logBased)
	p.Config["select"] = []string{p.Stream("orders")}
	p.Exec(`CREATE TABLE plain (id INT) ENGINE = MyISAM; CREATE TABLE u (id INT);
		CREATE TRIGGER own AFTER INSERT ON u FOR EACH ROW SAVEPOINT a`)
	return p
}

func TestSavepointsAreNamedAsTheServerNamesThem(t *testing.T) {
	t.Parallel()
	p := withSavepoints(t)
	for i, names := range [][3]string{{"`é`", "other", "E"}, {"`straße`", "other", "STRASE"}, {"b", "`b `", "B"}, {"`x``y`", "xy", "`X``Y`"}} {
		p.Exec(`BEGIN; INSERT INTO plain VALUES (1); DELETE FROM orders WHERE id = %d; SAVEPOINT %s; DELETE FROM orders WHERE id = 50;
			SAVEPOINT %s; DELETE FROM orders WHERE id = 51; ROLLBACK TO %s; COMMIT`, i+1, names[0], names[1], names[2])
		t.Run(fmt.Sprint(names), func(t *testing.T) { assertGoesOn(t, p, 0, 1) })
	}
	assertRightWithoutWarning(p)
}
