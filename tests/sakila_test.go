package tests

import (
	"cmp"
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
	dir := cmp.Or(os.Getenv("TAP_SAKILA_DIR"), filepath.Join(harness.Root(t), "..", "shared", "data", "sakila"))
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
		})
	}
}
