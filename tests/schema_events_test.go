package tests

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// assertRecopies runs the tap, and checks whether it copied the table orders again.
func assertRecopies(t *testing.T, p *harness.Pipeline, want bool, phrases ...string) {
	t.Helper()
	version := p.Bookmark("orders").Text("version")
	run := p.Run()
	if got := p.Bookmark("orders").Text("version") != version; got != want {
		t.Errorf("recopied is %v:\n%s", got, run.Stderr)
	}
	run.AssertLogged(phrases...)
}

func underLogAndKey(t *testing.T, test func(t *testing.T, p *harness.Pipeline)) {
	for _, method := range []string{logBased, incremental} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			createOrders(p, 20)
			p.SetMethod(method)
			test(t, p)
		})
	}
}

func TestSettingsThatLeaveRowsStale(t *testing.T) {
	t.Parallel()
	underLogAndKey(t, func(t *testing.T, p *harness.Pipeline) {
		p.Select("orders", "", "")
		p.Metadata("orders", "price")["selected"] = false
		p.Run()

		p.Config["decimal_as_string"], p.Config["tinyint1_as_boolean"] = true, false
		assertRecopies(t, p, false) // Neither option touches a column that is sent.
		p.Metadata("orders", "price")["selected"] = true
		assertRecopies(t, p, true, "column price is newly selected")
		p.AssertEqualsSource("orders")
		p.Config["decimal_as_string"] = false
		assertRecopies(t, p, true, "a value option changed how column price is written")
		p.Metadata("orders")["table-key-properties"] = []string{"id", "item"}
		assertRecopies(t, p, true, "the key properties changed from (id) to (id, item)")
		p.AssertEqualsSource("orders")

		p.Metadata("orders", "price")["selected"] = false
		assertRecopies(t, p, false)
		p.Exec("ALTER TABLE orders ADD weight INT DEFAULT 5")
		assertRecopies(t, p, false, "--refresh-catalog")
		p.Config["include_new_columns"] = true
		assertRecopies(t, p, true, "column weight is newly selected")
	})
}

func TestColumnNameUsedAgainRunsLater(t *testing.T) {
	t.Parallel()
	underLogAndKey(t, func(t *testing.T, p *harness.Pipeline) {
		p.Run()
		p.Exec("ALTER TABLE orders DROP price")
		assertRecopies(t, p, false)
		p.Exec("ALTER TABLE orders ADD price INT")
		assertRecopies(t, p, true, "may have the name of one that was dropped")
		p.AssertEqualsSource("orders")
	})
}

func TestColumnNameUsedAgainJustBeforeASwitch(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	followOrders(p, 20)
	p.Exec("ALTER TABLE orders DROP price, ADD price DECIMAL(8,2) AFTER item")
	p.SetMethod(incremental)
	assertRecopies(t, p, true, "column price was replaced")
	p.AssertEqualsSource("orders")
}

func TestCollationUnderARowFilter(t *testing.T) {
	t.Parallel()
	underLogAndKey(t, func(t *testing.T, p *harness.Pipeline) {
		p.Exec("ALTER TABLE orders MODIFY item VARCHAR(40) NOT NULL COLLATE utf8mb4_bin; UPDATE orders SET item = IF(id < 5, 'tea', 'TEA') WHERE id < 9")
		source := p.Source("orders")
		source.Where = "item = 'tea'"
		p.SetOption("orders", "where", source.Where)
		p.Run()
		p.Exec("ALTER TABLE orders MODIFY item VARCHAR(40) NOT NULL COLLATE utf8mb4_general_ci")
		assertRecopies(t, p, true, "another collation")
		p.AssertEquals(source)
	})
}

func TestLargeTableIsNotRecopiedUnasked(t *testing.T) {
	t.Parallel()
	underLogAndKey(t, func(t *testing.T, p *harness.Pipeline) {
		p.Config["max_auto_recopy_rows"] = 5
		p.Exec("ANALYZE TABLE orders")
		p.Run()
		p.Exec("ALTER TABLE orders ADD weight INT DEFAULT 5; ANALYZE TABLE orders")
		for range 2 {
			assertRecopies(t, p, false, "standing warning")
			p.AssertWarning("orders", "column weight", "max_auto_recopy_rows", "state resync")
		}
		p.EditState("orders", harness.Bookmark{"resync": true})
		assertRecopies(t, p, true)
		p.AssertEqualsSource("orders")
		p.AssertNoWarnings("orders")
	})
}

func TestFailedStreamGoesOnAfterAResync(t *testing.T) {
	t.Parallel()
	underLogAndKey(t, func(_ *testing.T, p *harness.Pipeline) {
		p.Config["on_schema_change"] = "fail"
		p.Run()
		p.Exec("ALTER TABLE orders ADD weight INT DEFAULT 5")
		p.TryRun().AssertFailed(1, "column weight", "on_schema_change is fail", "state resync")
		p.EditState("orders", harness.Bookmark{"resync": true})
		p.Run()
		p.AssertEqualsSource("orders")
	})
}

func TestRecopyFirstDeliversTheLoggedDeletes(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Destination.IgnoreActivateVersion = true
	followOrders(p, 20)
	p.Exec("DELETE FROM orders WHERE id = 1; ALTER TABLE orders ADD weight INT DEFAULT 5 FIRST; DELETE FROM orders WHERE id = 2")
	p.Run().AssertSent("orders", 18, 2)
	p.AssertEqualsSource("orders")
}

func TestWithheldColumnIsSentOnceCleared(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"renamed": "ALTER TABLE orders RENAME COLUMN item TO label",
		"swapped": "ALTER TABLE orders CHANGE item label VARCHAR(40) NOT NULL, CHANGE label item DECIMAL(8,2)",
	} {
		for _, logged := range []int{0, 1} {
			t.Run(fmt.Sprintf("%s with sql_log_bin %d", name, logged), func(t *testing.T) {
				t.Parallel()
				p := onMySQL84(t)
				createOrders(p, 3)
				if name == "swapped" {
					p.Exec("ALTER TABLE orders RENAME COLUMN price TO label")
				}
				p.Config["select"] = []string{p.Stream("orders"), "!" + p.Stream("orders") + ".item"}
				p.SetMethod(logBased)
				p.Run()
				p.Exec("SET sql_log_bin = %d; %s; SET sql_log_bin = 1; UPDATE orders SET id = id + 10", logged, change)
				run := p.Run()
				run.AssertLogged("column label is left out", "withheld_columns")
				if bytes.Contains(run.Stdout, []byte("thé")) {
					t.Errorf("the excluded column was sent:\n%s", run.Stdout)
				}
				p.EditState("orders", harness.Bookmark{"withheld_columns": []string{}})
				assertRecopies(t, p, true, "column label is newly selected")
				source := p.Source("orders")
				source.Omit = []string{"item"}
				p.AssertEquals(source)
			})
		}
	}
}

func TestCreateInsertDropRepeatedQuickly(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		createOrders(p, 5)
		p.Exec("CREATE TABLE scratch (id INT PRIMARY KEY)")
		p.Select("orders", logBased, "")
		p.Select("scratch", logBased, "")
		p.Config["include_new_columns"] = true
		p.Run()
		version := p.Bookmark("orders").Text("version")

		churned := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 60 && err == nil; i++ {
				_, err = p.Server.DB.Exec(fmt.Sprintf(`DROP TABLE %[1]s.scratch;
					CREATE TABLE %[1]s.unselected (c%[2]d TEXT); INSERT INTO %[1]s.unselected VALUES ('x'); DROP TABLE %[1]s.unselected;
					CREATE TABLE %[1]s.scratch (c%[2]d %[3]s, id INT PRIMARY KEY); INSERT INTO %[1]s.scratch VALUES (%[2]d, %[2]d);
					UPDATE %[1]s.orders SET price = %[2]d; DO SLEEP(0.02)`, p.Database, i, []string{"INT", "TEXT", "DECIMAL(9,2)"}[i%3]))
			}
			churned <- err
		}()
		for len(churned) == 0 {
			p.Run()
		}
		if err := <-churned; err != nil {
			t.Fatal(err)
		}
		p.Run()
		p.AssertEqualsSource("orders", "scratch")
		if p.Bookmark("orders").Text("version") != version {
			t.Error("the table that only had writes was copied again")
		}
	})
}

func TestDatabaseDroppedAndCreated(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	followOrders(p, 20)
	p.Exec("DROP DATABASE %s; CREATE DATABASE %[1]s CHARACTER SET latin1", p.Database)
	createOrders(p, 3)
	assertRecopies(t, p, true, "dropped or renamed")
	p.AssertEqualsSource("orders")
}

func TestStatementsOnAServerThatFoldsNames(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB, "--lower-case-table-names=1"))
	followOrders(p, 5)
	p.Exec("ALTER TABLE %s.Orders ADD colour VARCHAR(9) FIRST; INSERT INTO ORDERS (id, colour, item) VALUES (9, 'red', 'x')", strings.ToUpper(p.Database))
	assertRecopies(t, p, false)
	p.AssertEqualsSource("orders")
	p.Exec("TRUNCATE oRDERS")
	assertRecopies(t, p, true)
	p.AssertEqualsSource("orders")
}

func TestNamesThatDifferInCaseAreOtherTables(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 5)
	p.Select("orders", logBased, "")
	p.Run()
	p.Exec("CREATE TABLE ORDERS (id INT); ALTER TABLE ORDERS ADD weight INT DEFAULT 5; TRUNCATE ORDERS")
	assertRecopies(t, p, false)
}

// MySQL 5.7 logs a DROP that removed only some of its tables under all their names, with the error.
func TestStatementLoggedWithAnError(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MySQL57))
	createOrders(p, 5)
	p.Exec("CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES orders (id)); CREATE TABLE other (id INT)")
	p.Select("orders", logBased, "")
	p.Run()
	if _, err := p.Server.DB.Exec(fmt.Sprintf("DROP TABLE %s.other, %[1]s.orders", p.Database)); err == nil {
		t.Fatal("the parent of a foreign key was dropped")
	}
	p.Exec("UPDATE orders SET price = 0 WHERE id = 1")
	assertRecopies(t, p, true, "logged with an error")
	p.AssertEqualsSource("orders")
}
