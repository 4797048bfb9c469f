package tests

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// inFiles has the pipeline send batches, and gives their folder.
func inFiles(t *testing.T, p *harness.Pipeline, format, scope string) string {
	t.Helper()
	folder := t.TempDir()
	p.Config["batch_config"] = map[string]any{
		"encoding": map[string]any{"format": format}, "storage": map[string]any{"root": folder}, "scope": scope, "batch_size": 40,
	}
	p.ReadParquet()
	return folder
}

// batchFiles gives the paths that a run has announced, and fails if it sent a RECORD.
func batchFiles(t *testing.T, run *harness.Run) (paths []string) {
	t.Helper()
	for _, m := range run.Messages {
		if m.Type == oracle.TypeRecord {
			t.Fatalf("a RECORD was sent: %s", m.RawRecord)
		}
		for _, address := range m.Manifest {
			location, err := url.Parse(address)
			if err != nil {
				t.Fatal(err)
			}
			paths = append(paths, location.Path)
		}
	}
	return paths
}

func TestParquetHasExactTypes(t *testing.T) {
	t.Parallel()
	columns := []struct{ definition, value, inDuckDB, inPyArrow string }{
		{"SMALLINT", "-32768", "INTEGER", "int32"},
		{"INT UNSIGNED", "4294967295", "BIGINT", "int64"},
		{"BIGINT UNSIGNED", "18446744073709551615", "UBIGINT", "uint64"},
		{"BIT(1)", "1", "BOOLEAN", "bool"},
		{"DECIMAL(18,4)", "-99999999999999.9999", "DECIMAL(18,4)", "decimal128(18, 4)"},
		{"DECIMAL(38,10)", "-9999999999999999999999999999.9999999999", "DECIMAL(38,10)", "decimal128(38, 10)"},
		{"DECIMAL(65,30)", "12345678901234567890123456789012345.123456789012345678901234567891", "VARCHAR", "string"},
		{"FLOAT", "1.1", "FLOAT", "float"},
		{"DOUBLE", "0.1", "DOUBLE", "double"},
		{"DATE", "'1000-01-01'", "DATE", "date32[day]"},
		{"DATETIME(6)", "'9999-12-31 23:59:59.999999'", "TIMESTAMP", "timestamp[us]"},
		{"TIMESTAMP(3) NULL", "'2024-03-10 02:30:00.001'", "TIMESTAMP WITH TIME ZONE", "timestamp[us, tz=UTC]"},
		{"TIME", "'-838:59:59'", "VARCHAR", "string"},
		{"VARCHAR(9) CHARSET latin1", "'thé'", "VARCHAR", "string"},
		{"VARBINARY(9)", "x'00FF'", "BLOB", "binary"},
		{"JSON", `'{"a": [1, 2.5]}'`, "JSON", "extension<arrow.json>"},
	}
	p := onMySQL84(t)
	p.Destination = nil
	definitions, values := "id INT PRIMARY KEY", "1"
	for i, c := range columns {
		definitions, values = fmt.Sprintf("%s, c%d %s", definitions, i, c.definition), values+", "+c.value
	}
	p.Exec("CREATE TABLE t (%s); INSERT INTO t VALUES (%s); INSERT INTO t (id) VALUES (2)", definitions, values)
	for _, compression := range []string{"snappy", "zstd", "gzip", "none"} {
		p.State, p.Config["batch_config"] = nil, map[string]any{
			"encoding": map[string]any{"format": "parquet", "compression": compression}, "storage": map[string]any{"root": t.TempDir()},
		}
		path := batchFiles(t, p.Run())[0]
		byDuckDB, byPyArrow := harness.DuckDB(t, "FROM '"+path+"'"), harness.PyArrow(t, path)
		byDuckDB.AssertEquals(t, p.Source("t"))
		byPyArrow.AssertEquals(t, p.Source("t"))
		for i, c := range columns {
			if name := fmt.Sprint("c", i); byDuckDB.Types[name] != c.inDuckDB || byPyArrow.Types[name] != c.inPyArrow {
				t.Errorf("%s is %s and %s, want %s and %s", c.definition, byDuckDB.Types[name], byPyArrow.Types[name], c.inDuckDB, c.inPyArrow)
			}
		}
		used := harness.DuckDB(t, "SELECT DISTINCT lower(compression) AS name FROM parquet_metadata('"+path+"')").Records[0].Field("name")
		if want := strings.Replace(compression, "none", "uncompressed", 1); used != `"`+want+`"` {
			t.Errorf("the compression is %s, want %s", used, want)
		}
	}
}

func TestFirstCopyInParquetIsVersionedAndLaterChangesAreRecords(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 100)
	p.SetMethod(logBased)
	inFiles(t, p, "parquet", "first_copy")
	copied := p.Run()
	assertCounts(t, copied, "orders", harness.Counts{Records: 100, Schemas: 1, Batches: 3, Activations: 1})
	p.AssertEqualsSource("orders")
	p.Exec("UPDATE orders SET price = 0 WHERE id = 1")
	changed := p.Run()
	assertCounts(t, changed, "orders", harness.Counts{Records: 1, Schemas: 1})
	p.AssertEqualsSource("orders")

	messages := filepath.Join(t.TempDir(), "messages")
	if err := os.WriteFile(messages, append(copied.Stdout, changed.Stdout...), 0o600); err != nil {
		t.Fatal(err)
	}
	p.Command("verify", "--against", messages).AssertSucceeded()
}

func TestScopeAllSendsNoRecord(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"jsonl", "parquet"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			createOrders(p, 100)
			p.Exec("CREATE TABLE keyless SELECT id, item FROM orders; CREATE TABLE queried LIKE orders; INSERT INTO queried SELECT * FROM orders")
			p.SetMethod(logBased)
			p.SetOption("queried", "replication_method", incremental)
			p.SetOption("queried", "replication_key", "updated_at")
			p.Config["add_log_metadata"] = true
			inFiles(t, p, format, "all")
			for _, change := range []string{
				"DO 0",
				// The oracle refuses a file in which a key stands twice.
				`UPDATE orders SET price = price + 1; UPDATE orders SET price = 7 WHERE id > 97; DELETE FROM orders WHERE id IN (1, 99);
				INSERT INTO orders (id, item) VALUES (1, 'again'); INSERT INTO keyless VALUES (1, 'a'), (1, 'a'); UPDATE queried SET price = 1 WHERE id < 50`,
				"UPDATE orders SET item = 'old' WHERE id < 9; ALTER TABLE orders DROP price, ADD note TEXT; UPDATE orders SET note = 'new' WHERE id < 5",
				"SET binlog_row_image = MINIMAL; UPDATE orders SET note = 'x' WHERE id < 20; DELETE FROM orders WHERE id = 3; UPDATE orders SET id = 300 WHERE id = 4",
				"UPDATE orders SET note = 'y'; TRUNCATE orders; INSERT INTO orders (id, item) VALUES (5, 'after')",
			} {
				p.Exec(change)
				if len(batchFiles(t, p.Run())) == 0 {
					t.Errorf("no file after %s", change)
				}
				p.AssertEqualsSource("orders", "keyless", "queried")
			}
		})
	}
}

func TestFileThatCannotBeWrittenIsPassedByNoBookmark(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 10)
	p.SetMethod(logBased)
	folder := inFiles(t, p, "parquet", "all")
	p.Run()
	p.Exec("DELETE FROM orders WHERE id = 1")
	if err := os.RemoveAll(folder); err != nil || os.WriteFile(folder, nil, 0o600) != nil {
		t.Fatal("cannot put a file in the folder's place", err)
	}
	p.TryRun().AssertFailed(1, "batch_config.storage.root", "check the folder")
	if err := os.Remove(folder); err != nil {
		t.Fatal(err)
	}
	p.Run().AssertSent("orders", 1, 0) // The harness counts each row of a file as a record.
	p.AssertEqualsSource("orders")
}

func TestOptionsAndMergesHoldInParquet(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	const table = `(email VARCHAR(40) PRIMARY KEY, card BIGINT, born DATE, secret TEXT, token BINARY(16), seen DATETIME, flag CHAR(1), amount DECIMAL(5,2))`
	const row = `('secret%d@example.com', 4111111111111111, '1980-05-06', 'secret', UNHEX(MD5('x')), '2024-07-01 12:00:00', '1', 1.5)`
	p.Exec("CREATE TABLE a %s; CREATE TABLE b LIKE a; INSERT INTO a VALUES %s", table, fmt.Sprintf(row, 1))
	p.SetMethod(logBased)
	p.Config["streams"] = map[string]any{"*": map[string]any{"merge_into": "people", "columns": map[string]any{
		"email": map[string]any{"mask": "hash"}, "card": map[string]any{"mask": "last4"}, "born": map[string]any{"mask": "year"},
		"secret": map[string]any{"mask": "blank"}, "token": map[string]any{"as": "uuid"}, "seen": map[string]any{"time_zone": "Europe/Paris"},
		"flag": map[string]any{"as": "boolean"}, "amount": map[string]any{"as": "string"},
	}}}
	p.Config["date_as_datetime"] = false
	inJSON := harness.Attach(t, p.Server, p.Database)
	inJSON.Config = p.Settings()
	folder := inFiles(t, p, "parquet", "all")
	p.Config["batch_config"].(map[string]any)["encoding"] = map[string]any{"format": "parquet", "compression": "none"}
	for _, change := range []string{"DO 0", "INSERT INTO b VALUES " + fmt.Sprintf(row, 2) + ", " + fmt.Sprintf(row, 3) + "; DELETE FROM b LIMIT 1"} {
		p.Exec(change)
		batchFiles(t, p.Run())
		inJSON.Run()
	}
	got, want := p.Destination.Rows("people"), inJSON.Destination.Rows("people")
	if len(got) != 2 || len(want) != 2 {
		t.Fatalf("got %s, want %s", got, want)
	}
	for i := range want {
		for name := range want[i] {
			if got[i].Field(name) != want[i].Field(name) {
				t.Errorf("%s is %s in Parquet and %s in a record", name, got[i][name], want[i][name])
			}
		}
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	for _, path := range paths {
		if data, err := os.ReadFile(path); err != nil || strings.Contains(string(data), "@example.com") {
			t.Errorf("%s holds a clear value, %v", path, err)
		}
	}
}

func TestParquetLoadsThroughAnSDKTargetAsRecordsDo(t *testing.T) {
	t.Parallel()
	p, pg := onMySQL84(t), testserver.SharedPostgres(t)
	createOrders(p, 50)
	p.Exec(`ALTER TABLE orders ADD (bytes VARBINARY(9) DEFAULT x'00FF', ratio FLOAT DEFAULT 1.1, wide DECIMAL(50,2) DEFAULT 1e40, day DATE DEFAULT '2024-02-29');
		CREATE TABLE documents (id INT PRIMARY KEY, body JSON); INSERT INTO documents VALUES (1, '{"a": 1}');
		CREATE TABLE measures (id INT PRIMARY KEY, x DOUBLE); INSERT INTO measures VALUES (1, 0.30000000000000004), (2, 123456789012345678)`)
	p.SetMethod(logBased)
	p.Config["target"] = labsPostgres
	folder := filepath.Join(inFiles(t, p, "parquet", "all"), "my données")
	p.Config["batch_config"].(map[string]any)["storage"] = map[string]any{"root": folder}
	pg.Exec(t, "ALTER DATABASE "+pg.Database+" SET timezone = 'America/New_York'")
	r := p.Runner(append([]string{"env", "PGTZ=UTC"}, harness.TargetPostgres(t, pg).WithPyArrow()...)...)
	r.Run().AssertLogged("PGTZ=UTC", "files are JSONL", "column body", "column x")
	p.AssertLoaded(pg, "orders", "documents", "measures")

	p.Exec("DELETE FROM orders WHERE id = 1; UPDATE orders SET price = 0 WHERE id < 5; SET sql_log_bin = 0; DELETE FROM orders WHERE id = 9")
	p.EditState("orders", harness.Bookmark{"resync": true})
	r.Save(p.State)
	r.Run()
	p.AssertLoaded(pg, "orders")
	if paths, _ := filepath.Glob(filepath.Join(folder, "*orders*.parquet")); len(paths) < 4 {
		t.Errorf("the orders came in %q", paths)
	}
}

// A loader that kept the two spellings of a time apart would hold a row twice, once from a file and once from a record.
func TestTimesInParquetForALoaderHaveTheZoneOfRecords(t *testing.T) {
	t.Parallel()
	d := newDestination(t, onMySQL84(t), stockSink)
	d.Exec("CREATE TABLE t (day DATE, at DATETIME(6), v INT, PRIMARY KEY (day, at)); INSERT INTO t VALUES ('2024-02-29', '1969-12-31 23:59:59.5', 1)")
	inFiles(t, d.Pipeline, "parquet", "first_copy")
	r := d.Runner(d.target.WithPyArrow()...)
	r.Run()
	d.Exec("UPDATE t SET v = 2")
	r.Run()
	if got := fmt.Sprintf("%s", d.stock.Rows("SELECT day, at, v FROM t")); got != `[["2024-02-29T00:00:00+00:00" "1969-12-31T23:59:59.500000+00:00" 2]]` {
		t.Errorf("the destination has %s", got)
	}
}

func TestFilesInAFolderOfAnyNameCanBeRead(t *testing.T) {
	t.Parallel()
	d := newDestination(t, onMySQL84(t), ownLoader)
	d.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	folder := inFiles(t, d.Pipeline, "jsonl", "all")
	d.Config["target"] = nil // The oracle knows no hints.
	var messages []byte
	for i, name := range []string{"a b é", "100%", "a%20b", "why?", "#1"} {
		d.Config["batch_config"].(map[string]any)["storage"] = map[string]any{"root": filepath.Join(folder, name)}
		d.Exec("INSERT INTO t VALUES (%d)", i)
		messages = append(messages, d.Run().Stdout...)
	}
	d.target.Load(messages)
	d.assertEqual("t")
	d.Command("verify", "--against", harness.WriteFile(t, "messages", messages)).AssertSucceeded()
}

func TestColumnWithTheNameOfTheFilesVersionIsRefused(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE t (id INT PRIMARY KEY, _sdc_table_version INT); INSERT INTO t VALUES (1, 5)")
	for _, c := range [][3]string{{"jsonl", "all"}, {"parquet", "first_copy"}, {"jsonl", "first_copy", labsPostgres}} {
		if inFiles(t, p, c[0], c[1]); c[2] != "" {
			p.Config["target"] = c[2]
		}
		p.TryRun().AssertFailed(1, "_sdc_table_version", "deselect or rename it")
	}
	p.Exec("ALTER TABLE t RENAME COLUMN _sdc_table_version TO version")
	p.Run()
	p.AssertEqualsSource("t")
}

func TestKeylessCopyInFilesIsRightAfterAKillOnlyForANamedLoader(t *testing.T) {
	t.Parallel()
	const advice = "in the target twice; set target"
	p := onMySQL84(t)
	p.Exec("CREATE TABLE keyed (id INT PRIMARY KEY); CREATE TABLE keyless (v INT); INSERT INTO keyless VALUES (1), (1)")
	inFiles(t, p, "jsonl", "first_copy")
	if log := p.Command().Stderr; strings.Count(log, advice) != 1 {
		t.Errorf("the advice is not given once:\n%s", log)
	}
	p.Config["target"] = labsPostgres
	for range 2 {
		// A kill leaves the rows and no state.
		if p.State = nil; strings.Contains(p.Run().Stderr, advice) {
			t.Error("the advice is still given")
		}
	}
	p.AssertEqualsSource("keyless")
}
