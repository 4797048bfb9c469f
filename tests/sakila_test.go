package tests

import (
	"os"
	"path/filepath"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

var sakilaTables = []string{
	"actor", "address", "category", "city", "country", "customer", "film", "film_actor",
	"film_category", "film_text", "inventory", "language", "payment", "rental", "staff", "store",
}

// MySQL's sample database is not part of this repository, so this test runs only where a copy is.
func TestSakilaArrivesWhole(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("TAP_SAKILA_DIR")
	schema, _ := filepath.Glob(filepath.Join(dir, "sakila*schema.sql"))
	data, _ := filepath.Glob(filepath.Join(dir, "sakila*data.sql"))
	if len(schema) != 1 || len(data) != 1 {
		if os.Getenv("TAP_SAKILA_DIR") != "" {
			t.Fatalf("%s should hold one sakila*schema.sql and one sakila*data.sql", dir)
		}
		t.Skip("set TAP_SAKILA_DIR to a folder with sakila's schema and data files")
	}

	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor)
			server.RunScript(t, schema[0])
			// This pipeline starts on empty tables, so that every row reaches it through the log.
			fromLog := harness.Attach(t, server, "sakila")
			fromLog.SetMethod(logBased)
			useIndex(t, fromLog)
			fromLog.Run()
			server.RunScript(t, data[0])
			if rentals := server.Value(t, "SELECT COUNT(*) FROM sakila.rental"); rentals != "16044" {
				t.Fatalf("loaded %s rentals", rentals)
			}
			run := fromLog.Run()
			run.AssertSent("rental", 16044, 0)
			run.AssertNoReload("rental", 16044)
			fromLog.AssertEqualsSource(sakilaTables[0], sakilaTables[1:]...)

			for _, method := range allMethods {
				t.Run(method, func(t *testing.T) {
					p := harness.Attach(t, server, "sakila")
					p.SetMethod(method)
					p.Run()
					p.AssertEqualsSource(sakilaTables[0], sakilaTables[1:]...)
					if got := p.Bookmark("rental").Text("replication_method"); got != method {
						t.Errorf("rental ran under %s", got)
					}
				})
			}
			checkSakilaCascades(t, fromLog)
		})
	}
}

// Sakila's keys cascade on update, and a payment loses its rental when that is deleted.
func checkSakilaCascades(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	p.Exec(`UPDATE actor SET actor_id = 999 WHERE actor_id = 1; UPDATE film SET film_id = 5000 WHERE film_id = 1;
		UPDATE category SET category_id = 99 WHERE category_id = 1; UPDATE customer SET customer_id = 9000 WHERE customer_id = 1;
		UPDATE country SET country_id = 900 WHERE country_id = 44; UPDATE language SET language_id = 9 WHERE language_id = 1;
		UPDATE store SET store_id = 7 WHERE store_id = 1; UPDATE rental SET rental_id = 90000 WHERE rental_id = 76;
		DELETE FROM rental WHERE customer_id = 2`)
	run := p.Run()
	for _, table := range sakilaTables {
		p.AssertEqualsSource(table)
		p.AssertNoWarnings(table)
		run.AssertNoReload(table, 3000)
	}
	run.AssertSent("payment", 32+27, 0)
}
