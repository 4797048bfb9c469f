package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// untilRow reads up to a record with the given JSON in a column.
func untilRow(tap *harness.Process, column, value string) {
	tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeRecord && m.Record.Field(column) == value })
}

func TestSchemaChangeInTheMiddleOfACopy(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"default":    "ALTER TABLE orders ADD weight INT DEFAULT 5 FIRST",
		"nullable":   "ALTER TABLE orders ADD weight INT FIRST; UPDATE orders SET weight = 1 WHERE id IN (1, 1499)",
		"dropped":    "ALTER TABLE orders DROP price",
		"used again": "ALTER TABLE orders DROP price, ADD price DECIMAL(8,2) AFTER item",
		"retyped":    "ALTER TABLE orders MODIFY price INT",
		"key order":  "ALTER TABLE orders MODIFY id VARCHAR(9)",
	} {
		for _, method := range allMethods {
			t.Run(name+" under "+method, func(t *testing.T) {
				t.Parallel()
				p := onMySQL84(t)
				createOrders(p, 1500)
				p.SetMethod(method)
				p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 20, 0
				tap := p.Start()
				tap.UntilRecords("orders", 100) // The tap now waits for the pipe to be read.
				p.Exec(change)
				run := tap.Wait()
				run.AssertSucceeded()
				if schemas := run.Counts("orders").Schemas; schemas != 1 {
					t.Errorf("the run sent %d SCHEMA messages", schemas)
				}

				version := p.Bookmark("orders").Text("version")
				p.Run()
				p.AssertEqualsSource("orders")
				p.AssertNoWarnings("orders")
				if harmless := name == "nullable" || name == "dropped"; harmless && method != fullTable && p.Bookmark("orders").Text("version") != version {
					t.Error("the table was copied again")
				}
			})
		}
	}
}

func TestSchemaChangesUnderFollow(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		followOrders(p, 20)
		p.Config["state_interval_seconds"] = 0
		tap := p.Start("--follow")
		tap.UntilState()
		for i, step := range []struct {
			change   string
			recopies bool
		}{
			{"ALTER TABLE orders ADD colour VARCHAR(9) FIRST", false},
			{"ALTER TABLE orders ADD weight INT DEFAULT 5", true},
			{"ALTER TABLE orders DROP price", false},
			{"ALTER TABLE orders MODIFY item TEXT NOT NULL, MODIFY id BIGINT", false},
			{"ALTER TABLE orders ADD price INT", true},
			{"TRUNCATE orders", true},
			{"SET sql_log_bin = 0; ALTER TABLE orders ADD hidden VARCHAR(3) DEFAULT 'x'", true},
			{"RENAME TABLE orders TO away; DO SLEEP(1); CREATE TABLE orders LIKE away", true},
		} {
			version := p.Bookmark("orders").Text("version")
			p.Exec("UPDATE orders SET item = 'before %d' WHERE id = 1; %s", i, step.change)
			p.Exec("INSERT INTO orders (id, item) VALUES (%d, 'after')", 100+i)
			untilRow(tap, "id", fmt.Sprint(100+i))
			for tap.UntilState(); p.Bookmark("orders")["copy_ranges"] != nil; {
				tap.UntilState()
			}
			p.AssertEqualsSource("orders")
			if recopied := p.Bookmark("orders").Text("version") != version; recopied != step.recopies {
				t.Fatalf("%s: recopied is %v:\n%s", step.change, recopied, tap.Stderr())
			}
		}
		p.AssertNoWarnings("orders")
	})
}

// The target may hold rows from elsewhere, and ACTIVATE_VERSION would retire them.
func TestFollowWithoutACopyEndsAtASecondSchema(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 5)
	p.SetMethod(logBased)
	p.Config["initial_copy"] = false
	tap := p.Start("--follow")
	tap.UntilState()
	p.Exec("UPDATE orders SET price = 0 WHERE id = 1; ALTER TABLE orders ADD colour VARCHAR(9); UPDATE orders SET colour = 'red'")
	run := tap.Wait()
	run.AssertFailed(1, "run the tap again")
	run.AssertNoReload("orders", 1)
	p.Run().AssertSent("orders", 5, 0)
	p.AssertEqualsSource("orders")
}

// MeltanoLabs' target keeps the rows of an old SCHEMA waiting while it loads full batches of the new one.
func TestOlderRowsNeverOverwriteNewerOnesInPostgres(t *testing.T) {
	t.Parallel()
	pg := testserver.StartPostgres(t)
	for name, newTarget := range postgresTargets {
		for _, follow := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, follow %v", name, follow), func(t *testing.T) {
				t.Parallel()
				p, target := onMySQL84(t), newTarget(t, pg)
				schema := strings.ToLower(p.Database)
				target.Config["default_target_schema"], target.Config["batch_size_rows"] = schema, 10
				createOrders(p, 25)
				p.SetMethod(logBased)
				const change = "ALTER TABLE orders ADD colour VARCHAR(9); UPDATE orders SET item = 'newer', colour = 'red' ORDER BY id DESC"
				if follow {
					tap := p.Start("--follow")
					tap.UntilRecords("orders", 25)
					p.Exec("UPDATE orders SET item = 'older' WHERE id > 22; " + change)
					tap.UntilRecords("orders", 25+3+25)
					tap.Signal(os.Interrupt)
					target.Load(tap.Wait().Stdout)
				} else {
					p.Config["max_rows_per_second"] = 10
					tap := p.Start()
					tap.UntilRecords("orders", 1)
					p.Exec("UPDATE orders SET item = 'older' WHERE id > 22; " + change)
					first := tap.Wait()
					first.AssertSucceeded()
					p.State, p.Config["max_rows_per_second"] = target.Load(first.Stdout), nil
					target.Load(p.Run().Stdout)
				}
				if got := pg.Value(t, `SELECT count(*) FROM "`+schema+`".orders WHERE item = 'newer' AND colour = 'red' AND _sdc_deleted_at IS NULL`); got != "25" {
					t.Errorf("%s of 25 rows are the newer ones", got)
				}
			})
		}
	}
}
