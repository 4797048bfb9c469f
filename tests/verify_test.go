package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// verifyResult is one stream's part of `verify --format json`.
type verifyResult struct {
	Stream, Status            string
	Compared, Pending         int
	Missing, Extra, Different verifyFinding
}

type verifyFinding struct {
	Rows    int
	Samples []struct {
		Key     json.RawMessage
		Columns []string
	}
}

// findings lists the samples as lines such as `different {"id":4} price`.
func (v *verifyResult) findings() []string {
	return slices.Concat(v.Missing.lines("missing"), v.Extra.lines("extra"), v.Different.lines("different"))
}

func (f verifyFinding) lines(word string) []string {
	var lines []string
	for _, sample := range f.Samples {
		key, _ := json.Marshal(sample.Key)
		lines = append(lines, strings.Join(append([]string{word, string(key)}, sample.Columns...), " "))
	}
	return lines
}

// assertVerdict verifies, and checks that a table has exactly these findings and that no other has any.
func assertVerdict(t *testing.T, p *harness.Pipeline, against, table string, findings ...string) verifyResult {
	t.Helper()
	result := p.Command("verify", "--against", against, "--format", "json")
	var report struct{ Streams []verifyResult }
	if err := json.Unmarshal(result.Stdout, &report); err != nil {
		t.Fatalf("%v in the report; stderr:\n%s", err, result.Stderr)
	}
	var found verifyResult
	for _, v := range report.Streams {
		if v.Stream == p.Stream(table) {
			found = v
		} else if v.Status != "equal" {
			t.Errorf("%s is %s: %q", v.Stream, v.Status, v.findings())
		}
	}
	if diff := cmp.Diff(findings, found.findings()); diff != "" || found.Stream == "" {
		t.Fatalf("-want +reported:\n%s\n%s", diff, result.Stdout)
	}
	if rows := found.Missing.Rows + found.Extra.Rows + found.Different.Rows; rows != len(findings) {
		t.Errorf("%d rows are counted for %d findings", rows, len(findings))
	}
	if len(findings) == 0 {
		result.AssertSucceeded()
	} else {
		result.AssertFailed(3, "differ")
	}
	return found
}

func repairMessages(t *testing.T, p *harness.Pipeline, against string, upserts, deletes int) []byte {
	t.Helper()
	result := p.Command("verify", "--against", against, "--repair")
	result.AssertFailed(3, "verify again")
	count := func(text string) int { return bytes.Count(result.Stdout, []byte(text)) }
	gotDeletes := count(`"_sdc_deleted_at":"`)
	if got := count(`"type":"RECORD"`); got != upserts+deletes || gotDeletes != deletes || count("\n") != got+count(`"type":"SCHEMA"`) {
		t.Fatalf("want only SCHEMA, %d upserts and %d deletes; got:\n%.3000s", upserts, deletes, result.Stdout)
	}
	return result.Stdout
}

func verifyPipeline(t *testing.T, setup string) *harness.Pipeline {
	t.Helper()
	p := harness.New(t, testserver.Shared(t, testserver.MySQL84))
	p.Exec(setup)
	p.SetMethod("LOG_BASED")
	return p
}

var postgresTargets = map[string]func(testing.TB, *testserver.Postgres) *harness.Target{
	"meltanolabs": harness.TargetPostgres, "pipelinewise": harness.PipelinewisePostgres,
}

// awkwardTables holds the names and values that the targets change on the way in.
const awkwardTables = `
	CREATE TABLE Awkward (
		Code VARCHAR(20) COLLATE utf8mb4_bin, at DATETIME(6), amount DECIMAL(30,10), huge BIGINT UNSIGNED,
		ratio FLOAT, precise DOUBLE, flag TINYINT(1), day DATE, span TIME(2), born YEAR, bits BIT(9), raw VARBINARY(9),
		size ENUM('s','m'), tags SET('a','b'), doc JSON, place POINT, body TEXT,
		a_name_of_sixty_three_characters_which_one_target_cuts_to_short INT, PRIMARY KEY (Code, at));
	INSERT INTO Awkward VALUES
		('a', '2024-01-02 03:04:05.120000', 12345678901234567890.0123456789, 9223372036854775807, 0.1, 1e300, 1, '0001-01-01',
		 '-838:59:59', 2024, 511, X'00FF', 'm', 'a,b', '{"z": [1.5, 1e100, null, 9007199254740993], "a": {"é": "x\\ny"}}', POINT(1.5, 2),
		 'quote " slash \\ line \n tab \t 😀, end', 1),
		('A', '2024-01-02 03:04:05', -0.5, 0, -16777216, 5e-324, 0, '9999-12-31', '00:00:00.25', 0, 0, '', 's', '', '[]', NULL, '', 2),
		('two\nlines', '1000-01-01', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '7', NULL, NULL, NULL)`

func TestVerifyFindsAndRepairsDamageInPostgres(t *testing.T) {
	t.Parallel()
	for name, newTarget := range postgresTargets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := verifyPipeline(t, awkwardTables+`;
				CREATE TABLE textless (id INT PRIMARY KEY, İsim INT, doc JSON);
				INSERT INTO textless VALUES (1, 2, JSON_ARRAY(12345678901234567890.123456789));
				CREATE TABLE customers (id INT PRIMARY KEY); INSERT INTO customers VALUES (1), (2);
				CREATE TABLE orders (id INT PRIMARY KEY, customer INT, price DECIMAL(12,4), given VARCHAR(9), family VARCHAR(9),
					placed DATETIME(6), doc JSON, FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE);
				INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)
					SELECT i, IF(i = 11, 2, 1), 1234.5678, 'Ann', IF(i = 5, '', 'Lee'), '2024-01-02 03:04:05', '{"a": [1, 2]}' FROM n`)
			pg := testserver.StartPostgres(t)
			target := newTarget(t, pg)
			messages := p.Run().Stdout
			if v := assertAbsent(t, p, pg.URL()); v != 4 {
				t.Fatalf("%d streams are reported as missing, want 4", v)
			}
			p.Exec("DELETE FROM orders WHERE id IN (19, 20); DELETE FROM customers WHERE id = 2; SET sql_log_bin = 0; UPDATE orders SET given = 'Bo' WHERE id = 12")
			target.Load(append(messages, p.Run().Stdout...))
			// A cascade and a write with the log turned off are all that the tap could not see.
			assertVerdict(t, p, pg.URL(), "orders", `extra {"id":11}`, `different {"id":12} given`)

			emptied := map[string]string{"meltanolabs": "NULL", "pipelinewise": "''"}[name] // The latter loads NULL itself.
			pg.Exec(t, `SET search_path = loaded;
				DELETE FROM orders WHERE id = 1;
				UPDATE orders SET _sdc_deleted_at = now() WHERE id = 2;
				INSERT INTO orders (id) VALUES (99);
				UPDATE orders SET _sdc_deleted_at = NULL WHERE id = 20;
				UPDATE orders SET price = 1234.5679 WHERE id = 4;
				UPDATE orders SET family = `+emptied+` WHERE id = 5;
				UPDATE orders SET given = family, family = given WHERE id = 6;
				UPDATE orders SET placed = placed + interval '1 microsecond' WHERE id = 7;
				UPDATE orders SET doc = '{"a": [2, 1]}' WHERE id = 8;
				UPDATE orders SET given = 'ann' WHERE id = 9`)
			assertVerdict(t, p, pg.URL(), "orders",
				`missing {"id":1}`, `missing {"id":2}`, `extra {"id":11}`, `extra {"id":20}`, `extra {"id":99}`,
				`different {"id":4} price`, `different {"id":5} family`, `different {"id":6} given family`, `different {"id":7} placed`,
				`different {"id":8} doc`, `different {"id":9} given`, `different {"id":12} given`)

			target.Load(repairMessages(t, p, pg.URL(), 9, 3))
			if v := assertVerdict(t, p, pg.URL(), "orders"); v.Compared != 17 || v.Pending != 0 {
				t.Errorf("after the repair: %+v", v)
			}
			if name == "meltanolabs" && pg.Value(t, "SELECT count(DISTINCT coalesce(_sdc_table_version, 0)) FROM loaded.orders") != "1" {
				t.Error("the repaired rows do not carry the stream's version")
			}
		})
	}
}

// assertAbsent gives the number of streams that are reported as missing from the destination.
func assertAbsent(t *testing.T, p *harness.Pipeline, against string) int {
	t.Helper()
	result := p.Command("verify", "--against", against)
	result.AssertFailed(3, "differ")
	return bytes.Count(result.Stdout, []byte("destination missing"))
}

func TestVerifyRestoresTheDeletesOfAPurgedLog(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MySQL84)
	p, pg := harness.New(t, server), testserver.StartPostgres(t)
	p.Exec(`CREATE TABLE orders (id INT PRIMARY KEY, n INT, changed TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6));
		INSERT INTO orders (id) VALUES (1), (2), (3), (4)`)
	p.SetMethod("LOG_BASED")
	messages := p.Run().Stdout
	p.Exec("DELETE FROM orders WHERE id IN (1, 3); UPDATE orders SET n = 1 WHERE id = 2")
	server.PurgeLogs(t)
	target := harness.TargetPostgres(t, pg)
	target.Load(append(messages, p.Run().Stdout...))
	p.AssertWarning("orders", "verify --repair")

	assertVerdict(t, p, pg.URL(), "orders", `extra {"id":1}`, `extra {"id":3}`)
	target.Load(repairMessages(t, p, pg.URL(), 0, 2))
	assertVerdict(t, p, pg.URL(), "orders")

	pg.Exec(t, "TRUNCATE loaded.orders")
	if v := assertVerdict(t, p, pg.URL(), "orders", `missing {"id":2}`, `missing {"id":4}`); v.Status != "destination empty" {
		t.Errorf("an empty table is reported as %q", v.Status)
	}
}

func TestVerifyTargetJSONL(t *testing.T) {
	t.Parallel()
	p := verifyPipeline(t, awkwardTables)
	target := harness.TargetJSONL(t)
	target.Load(p.Run().Stdout)
	assertVerdict(t, p, target.Dir(), "Awkward")

	p.Exec("SET sql_log_bin = 0; UPDATE Awkward SET amount = amount + 0.0000000001 WHERE Code = 'a'; DELETE FROM Awkward WHERE Code = 'A'")
	assertVerdict(t, p, target.Dir(), "Awkward",
		`extra {"Code":"A","at":"2024-01-02T03:04:05+00:00"}`, `different {"Code":"a","at":"2024-01-02T03:04:05.120000+00:00"} amount`)
	target.Config["do_timestamp_file"] = true
	target.Load(repairMessages(t, p, target.Dir(), 1, 1))
	assertVerdict(t, p, target.Dir(), "Awkward")
}

func TestVerifyHonoursSelectionFiltersAndBatches(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, []testserver.Flavor{testserver.MySQL57, testserver.MariaDB}, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE people (name VARCHAR(9) PRIMARY KEY, tenant INT, secret INT);
			INSERT INTO people VALUES ('ann', 1, 0), ('bo', 1, 0), ('cy', 2, 0), ('di', 1, 0);
			CREATE TABLE notes (n INT); INSERT INTO notes VALUES (1), (1), (2)`)
		p.Config["select"] = []string{"*", "!*-people.secret", "!*-people.tenant"}
		p.Config["batch_config"] = map[string]any{
			"encoding": map[string]any{"format": "jsonl", "compression": "gzip"}, "storage": map[string]any{"root": "file://" + t.TempDir()},
		}
		p.SetOption("people", "where", "tenant = 1")
		messages := p.Run().Stdout
		if !bytes.Contains(messages, []byte(`"type":"BATCH"`)) {
			t.Fatalf("the first copy is not in batches: %s", messages)
		}
		assertVerdict(t, p, harness.WriteFile(t, "out.jsonl", messages), "people")
		messages = slices.Concat(messages, p.Run().Stdout)
		p.State = nil
		file := harness.WriteFile(t, "out.jsonl", messages)
		assertVerdict(t, p, file, "people")

		// To the source "ANN" is the key "ann", and to a destination it is another.
		p.Exec("UPDATE people SET secret = 1; UPDATE people SET name = 'ANN' WHERE name = 'ann'; UPDATE people SET tenant = 3 - tenant WHERE name IN ('bo', 'cy')")
		assertVerdict(t, p, file, "people", `missing {"name":"cy"}`, `missing {"name":"ANN"}`, `extra {"name":"bo"}`, `extra {"name":"ann"}`)
		file = harness.WriteFile(t, "out.jsonl", slices.Concat(messages, repairMessages(t, p, file, 2, 2)))
		assertVerdict(t, p, file, "people")

		p.Exec("DELETE FROM notes WHERE n = 1 LIMIT 1; INSERT INTO notes VALUES (2)")
		assertVerdict(t, p, file, "notes", `missing {"n":2}`, `extra {"n":1}`)
		p.Command("verify", "--against", file, "--repair").AssertFailed(3, "state resync")
	})
}

func TestVerifyRaisesNoFalseAlarmUnderWrites(t *testing.T) {
	t.Parallel()
	p := verifyPipeline(t, `CREATE TABLE orders (id INT PRIMARY KEY, n INT);
		INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i, 0 FROM n`)
	file := harness.WriteFile(t, "out.jsonl", p.Run().Stdout)
	p.Exec("UPDATE orders SET n = 1 WHERE id = 2; DELETE FROM orders WHERE id = 3; UPDATE orders SET id = 0 WHERE id = 4")
	if v := assertVerdict(t, p, file, "orders"); v.Pending != 4 {
		t.Errorf("%d rows are pending, want 4", v.Pending)
	}

	p.Exec("SET sql_log_bin = 0; UPDATE orders SET n = 1 WHERE id = 1")
	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(done)
	writer.Go(func() {
		for id := 10; ; id++ {
			select {
			case <-done:
				return
			default:
			}
			write := fmt.Sprintf("USE %s; DELETE FROM orders WHERE id = %d; INSERT INTO orders VALUES (%d, 0)", p.Database, id, id+1000)
			if _, err := p.Server.DB.Exec(write); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 3 {
		assertVerdict(t, p, file, "orders", `different {"id":1} n`)
	}
	repairMessages(t, p, file, 1, 0)
}

func TestVerifyWithoutALogCountsPendingRowsByKey(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB, "--skip-log-bin"))
	p.Exec("CREATE TABLE orders (id INT PRIMARY KEY, n INT, revision INT); INSERT INTO orders VALUES (1, 0, 1), (2, 0, 2), (3, 0, 3), (4, 0, 4)")
	p.Select("orders", "INCREMENTAL", "revision")
	file := harness.WriteFile(t, "out.jsonl", p.Run().Stdout)
	p.Exec("UPDATE orders SET n = 1, revision = 5 WHERE id = 1; UPDATE orders SET n = 1 WHERE id = 2; DELETE FROM orders WHERE id = 3")
	if v := assertVerdict(t, p, file, "orders", `extra {"id":3}`, `different {"id":2} n`); v.Pending != 1 {
		t.Errorf("%d rows are pending, want 1", v.Pending)
	}
	report := string(p.Command("verify", "--against", file).Stdout)
	for _, phrase := range []string{"different  id=2 in n", "extra      id=3", "Not every change"} {
		if !strings.Contains(report, phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, report)
		}
	}
}

func TestVerifyRepairsManyRowsOfSeveralStreams(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	p.Exec(`CREATE TABLE a (id BINARY(3), part DECIMAL(6,2), n INT, PRIMARY KEY (id, part)); CREATE TABLE b LIKE a;
		INSERT INTO a SELECT UNHEX(HEX(seq DIV 2)), seq / 4, 0 FROM seq_1_to_1200; INSERT INTO b SELECT * FROM a`)
	p.SetMethod("LOG_BASED")
	p.Config["add_log_metadata"] = true
	messages := p.Run().Stdout
	p.Config["chunk_rows"] = 100 // Pages end inside one id, and with the table.
	p.Exec("SET sql_log_bin = 0; UPDATE a SET n = 1; DELETE FROM b WHERE part > 25")
	repair := repairMessages(t, p, harness.WriteFile(t, "out.jsonl", messages), 1200, 1100)
	assertVerdict(t, p, harness.WriteFile(t, "out.jsonl", slices.Concat(messages, repair)), "a")
	sequenceKey := regexp.MustCompile(`"_sdc_sequence_key":"\d+"`)
	sent, mended := sequenceKey.FindAllString(string(messages), -1), sequenceKey.FindAllString(string(repair), -1)
	if len(slices.Compact(mended)) != 2300 || slices.Min(mended) <= slices.Max(sent) || bytes.Count(repair, []byte(`"_sdc_operation":"delete"`)) != 1100 {
		t.Errorf("an append-only target cannot rank the repair:\n%.1000s", repair)
	}

	p.Exec("TRUNCATE b")
	p.Command("verify", "--against", harness.WriteFile(t, "out.jsonl", messages)).AssertFailed(1, p.Stream("b"), "sync it first")
}

func TestVerifyRefusesABadDestinationWithoutShowingItsPassword(t *testing.T) {
	t.Parallel()
	p, pg := verifyPipeline(t, "CREATE TABLE orders (id INT PRIMARY KEY)"), testserver.StartPostgres(t)
	pg.Exec(t, "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.orders (id int); CREATE TABLE b.orders (id int)")
	at := fmt.Sprintf("%s:%d", pg.Host, pg.Port)
	for _, c := range []struct {
		against  string
		exitCode int
		phrase   string
	}{
		{"postgres://nobody:hunter2@" + at + "/postgres", 1, "user or the password"},
		{"postgres://" + pg.User + "@" + at + "/hunter2", 1, "database does not exist"},
		{"postgres://" + pg.User + ":hunter2@" + at + "/postgres?sslmode=hunter2", 2, "cannot be read"},
		{"postgres://" + pg.User + ":hunter2@" + at + "/postgres", 2, "schema=NAME"},
		{"host=" + pg.Host + " password=hunter2", 2, "postgres://"},
		{t.TempDir() + "/nothing", 2, "does not exist"},
		{harness.WriteFile(t, "out.jsonl", `{"id": 1}`), 2, "line 1"},
	} {
		result := p.Command("verify", "--against", c.against)
		result.AssertFailed(c.exitCode, c.phrase)
		if strings.Contains(result.Stderr+string(result.Stdout), "hunter2") {
			t.Errorf("the password is shown: %s", result.Stderr)
		}
	}
	p.Command("verify").AssertFailed(2, "--against")
	assertVerdict(t, p, pg.URL()+"&schema=b", "orders")
}

func TestRepairKeepsARowWhoseKeyItCannotLookUp(t *testing.T) {
	t.Parallel()
	// The server describes both labels as "?", so a record does not tell which of them a row has.
	p := verifyPipeline(t, `CREATE TABLE moods (face ENUM('😀', '😎') COLLATE utf8mb4_bin PRIMARY KEY, n INT); INSERT INTO moods VALUES (1, 0), (2, 0)`)
	against := harness.WriteFile(t, "out.jsonl", p.Run().Stdout)
	p.Exec("SET sql_log_bin = 0; UPDATE moods SET n = 1 WHERE face = 2")
	result := p.Command("verify", "--against", against, "--repair")
	result.AssertFailed(3, "differ")
	if len(result.Stdout) > 0 || !strings.Contains(result.Stderr, "cannot mend 1") {
		t.Errorf("want no message, and a row that cannot be mended; got:\n%s\n%s", result.Stdout, result.Stderr)
	}
}

func TestVerifyReadsJSONAsStringInPostgres(t *testing.T) {
	t.Parallel()
	for name, newTarget := range postgresTargets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := verifyPipeline(t, `CREATE TABLE docs (id INT PRIMARY KEY, doc JSON);
				INSERT INTO docs VALUES (1, '"7"'), (2, '"text"'), (3, '""'), (4, 'null'), (5, NULL), (6, '{"b": [1.5], "a": "x"}')`)
			p.Config["json_as_string"] = true
			pg := testserver.StartPostgres(t)
			newTarget(t, pg).Load(p.Run().Stdout)
			p.Exec("SET sql_log_bin = 0; UPDATE docs SET doc = '7' WHERE id = 1")
			assertVerdict(t, p, pg.URL(), "docs", `different {"id":1} doc`)
		})
	}
}
