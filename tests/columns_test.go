package tests

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// columnOptions holds the options of each column, such as "mask=hash as=text".
type columnOptions map[string]string

func setColumns(p *harness.Pipeline, table string, given columnOptions) {
	columns := map[string]any{}
	for column, words := range given {
		options := map[string]any{}
		for word := range strings.FieldsSeq(words) {
			name, value, _ := strings.Cut(word, "=")
			options[name] = value
		}
		columns[column] = options
	}
	p.SetOption(table, "columns", columns)
}

// assertSends compares a table's stream with what the server makes of a SELECT list. The hashes are the server's own.
func assertSends(p *harness.Pipeline, table, list string) {
	p.Exec("CREATE OR REPLACE VIEW expected AS SELECT %s FROM %s", list, table)
	source := p.Source("expected")
	source.Stream = p.Stream(table)
	p.AssertEquals(source)
}

const (
	pagesTable = `CREATE TABLE pages (
		id BINARY(16) PRIMARY KEY, title VARBINARY(99), touched BINARY(16), raw BLOB, email VARCHAR(40) CHARSET latin1, card CHAR(19),
		born DATE, note TEXT, price DECIMAL(8,2), count VARCHAR(9), flag TINYINT(1), active ENUM('N','Y'), attrs TEXT, doc JSON,
		seen DATETIME(3), updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6))`
	insertPages = `INSERT INTO pages (id, title, touched, raw, email, card, born, note, price, count, flag, active, attrs, doc, seen)
		SELECT UNHEX(LEFT(SHA2(n, 256), 32)), CONCAT('Main_Page "é" ', n), '20240102030405', UNHEX('FF00'), IF(n %% 3, CONCAT('Zoë\\', n, '@example.com'), NULL),
			CONCAT('4111-', n), '1984-06-07' + INTERVAL n YEAR, 'private', n / 4, CONCAT('00', n), n, 1 + n %% 2, CONCAT('{"a": [', n, ']}'),
			JSON_ARRAY(n), '2024-01-15 00:30:00.250' + INTERVAL n %% 2 * 6 MONTH FROM %s WHERE n > %d`
	// Berlin is one hour ahead in January, and two in July.
	pagesSent = `LOWER(INSERT(INSERT(INSERT(INSERT(HEX(id), 21, 0, '-'), 17, 0, '-'), 13, 0, '-'), 9, 0, '-')) id,
		CONVERT(title USING utf8mb4) title, CONVERT(LEFT(touched, 14) USING utf8mb4) touched, TO_BASE64(raw) raw,
		SHA2(CONVERT(email USING utf8mb4), 256) email, LPAD(RIGHT(card, 4), CHAR_LENGTH(card), '*') card, MAKEDATE(YEAR(born), 1) born,
		NULLIF(note, note) note, CAST(price AS CHAR) price, CAST(count AS SIGNED) count, flag + 0 flag,
		CONCAT('[', JSON_EXTRACT(doc, '$[0]'), ']') doc, seen - INTERVAL IF(MONTH(seen) = 1, 1, 2) HOUR seen, updated_at`
)

var pagesOptions = columnOptions{
	"*": "as=text time_zone=Europe/Berlin", "ID": "as=uuid", "raw": "as=base64", "email": "mask=hash", "card": "mask=last4", "born": "mask=year",
	"note": "mask=blank", "price": "as=string", "count": "as=integer", "flag": "as=integer", "active": "as=boolean", "attrs": "as=json", "doc": "as=string",
}

func addPages(p *harness.Pipeline, after, upTo int) {
	p.Exec(insertPages, harness.Numbers(upTo), after)
}

func TestColumnOptionsHoldOnEveryPath(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, testserver.All, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(pagesTable)
		addPages(p, 0, 4)
		setColumns(p, "pages", pagesOptions)
		p.Config["batch_config"] = map[string]any{"storage": map[string]any{"root": t.TempDir()}}
		for step, method := range []string{logBased, logBased, incremental, logBased, fullTable} {
			p.SetMethod(method)
			run := p.Run()
			if step == 1 {
				run.AssertSent("pages", 3, 1)
			}
			p.Exec("CREATE OR REPLACE VIEW expected AS SELECT %s FROM pages", pagesSent)
			source := p.Source("expected")
			source.Stream, source.Omit = p.Stream("pages"), []string{"active", "attrs"}
			if method != incremental {
				p.AssertEquals(source)
			}
			addPages(p, 4+2*step, 6+2*step)
			p.Exec("DELETE FROM pages WHERE flag = %d; UPDATE pages SET email = 'new' WHERE flag = %d", step+1, step+2)
		}
		for _, row := range p.Destination.Rows(p.Stream("pages")) {
			n := row.Field("flag")
			if want := fmt.Sprint(strings.ContainsAny(n[len(n)-1:], "13579")); row.Field("active") != want || string(row["attrs"]) != `{"a":[`+n+`]}` {
				t.Errorf("row %s has active %s and attrs %s", n, row["active"], row["attrs"])
			}
		}
	})
}

func TestConvertedColumnsLoadAndVerifyInPostgres(t *testing.T) {
	t.Parallel()
	pg := testserver.SharedPostgres(t)
	p := onMySQL84(t)
	p.Exec(pagesTable)
	addPages(p, 0, 4)
	setColumns(p, "pages", pagesOptions)
	p.SetMethod(logBased)
	p.Config["target"] = "target-pg"
	target := harness.TargetPG(t, pg)
	p.RunInto(target)
	p.Exec("DELETE FROM pages WHERE flag = 1; ALTER TABLE pages CHANGE email mail VARCHAR(40) CHARSET latin1")
	if run := p.RunInto(target); strings.Contains(run.Stderr, "copy the table") {
		t.Errorf("a rename cost a copy:\n%s", run.Stderr)
	}
	assertVerdict(t, p, pg.URL(), "pages")
	schema := pg.Value(t, "SELECT table_schema FROM information_schema.columns WHERE table_name = 'pages' AND column_name = 'touched'")
	got := pg.Value(t, "SELECT concat_ws(' ', title, mail, card, active, attrs->'a') FROM "+schema+".pages WHERE flag = 2")
	if want := `Main_Page "é" 2 ` + p.Server.Value(t, `SELECT SHA2('Zoë\\2@example.com', 256)`) + " **11-2 f [2]"; got != want {
		t.Errorf("PostgreSQL holds %s, want %s", got, want)
	}

	// The loader must not carry clear values over to a masked name.
	p.Exec("ALTER TABLE pages CHANGE title email VARBINARY(99)")
	p.RunInto(target).AssertLogged("the mask of column email")
	assertVerdict(t, p, pg.URL(), "pages")
}

func TestValueThatDoesNotFitFailsItsStreamUntilItIsCorrected(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE pages (id INT PRIMARY KEY, title VARBINARY(9)); INSERT INTO pages VALUES (1, 'a')")
	setColumns(p, "pages", columnOptions{"title": "as=text"})
	p.SetMethod(logBased)
	p.Run()
	p.Exec("INSERT INTO pages VALUES (7, X'FF'), (8, X'FE')")
	p.TryRun().AssertFailed(1, "column title", "at id=7", "not UTF-8", "correct the row")
	p.Exec("UPDATE pages SET title = 'b' WHERE id = 7; DELETE FROM pages WHERE id = 8")
	p.Run()
	assertSends(p, "pages", "id, CONVERT(title USING utf8mb4) title")
}

func TestCheckAndDiscoveryShowTheOptions(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MySQL84)
	p.Exec("ALTER TABLE users ADD domain VARCHAR(60) AS (RIGHT(email, 20)), ADD faith ENUM('%s'), ADD seen DATETIME", marker)
	setColumns(p, "users", columnOptions{"email": "mask=hash", "faith": "mask=blank", "seen": "time_zone=Asia/Tokyo", "*_at": "as=text"})
	p.Config["mask_secret"] = marker
	check := p.Command("check")
	check.AssertSucceeded()
	check.AssertLogged(`"*_at" under the columns`)
	for _, line := range []string{
		"email: mask hash (HMAC-SHA-256 with mask_secret)", "domain: withheld", "faith: mask blank", "seen: time_zone Asia/Tokyo", "not masked: id, name, seen",
	} {
		if !bytes.Contains(check.Stdout, []byte("column   "+line+"\n")) {
			t.Errorf("check lacks %q:\n%s", line, check.Stdout)
		}
	}
	discovery := p.Command("--discover")
	if !bytes.Contains(discovery.Stdout, []byte(`"maxLength": 64`)) {
		t.Errorf("the catalog lacks the type of a hash:\n%s", discovery.Stdout)
	}
	assertNoMarker(t, check, discovery)
}
