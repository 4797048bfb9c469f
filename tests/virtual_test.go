package tests

import (
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// At 03:00 in this zone it is still the day before in UTC.
const inTokyo = "SET time_zone = '+09:00'; "

func TestVirtualColumnsHaveOneValue(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		tables := map[string]string{
			"zoned":    "d DATE AS (DATE(ts)), weekday INT AS (WEEKDAY(d)), began DATETIME AS (FROM_UNIXTIME(v))",
			"filtered": "d DATE AS (DATE(ts))",
			"hidden":   "d DATE AS (DATE(ts))",
			"steady":   "d DATE AS (DATE(ts)) STORED, weekday INT AS (WEEKDAY(d)), twice INT AS (v * 2), live INT AS (ts IS NULL)",
		}
		onEach := func(statements string) {
			for name := range tables {
				p.Exec(inTokyo + strings.NewReplacer("{t}", name, "{columns}", tables[name]).Replace(statements))
			}
		}
		onEach("CREATE TABLE {t} (id INT PRIMARY KEY, v INT, ts TIMESTAMP NULL, {columns}); INSERT INTO {t} (id, ts) VALUES (1, '2024-01-02 03:00')")
		p.SetMethod(logBased)
		p.Config["select"] = []string{p.Stream("*"), "!" + p.Stream("hidden") + ".d"}
		filtered, hidden := p.Source("filtered"), p.Source("hidden")
		filtered.Where, hidden.Omit = "d = '2024-01-01'", []string{"d"}
		p.SetOption("filtered", "where", filtered.Where)
		sync := func() *harness.Run {
			t.Helper()
			run := p.Run()
			p.AssertEqualsSource("zoned", "steady")
			p.AssertEquals(filtered)
			p.AssertEquals(hidden)
			return run
		}
		sync()

		onEach(`INSERT INTO {t} (id, v, ts) VALUES (2, 0, '2024-01-02 03:00'), (3, 0, '2024-01-01 03:00');
			UPDATE {t} SET v = 7 WHERE id = 2; UPDATE {t} SET ts = '2024-01-03 03:00' WHERE id = 1`)
		run := sync()
		// A row that is read by its key is sent once, however often it changed.
		run.AssertSent("zoned", 3, 0)
		run.AssertSent("steady", 4, 0)
		run.AssertSent("hidden", 4, 0)

		// Each of these fills its row images in a way of its own.
		onEach(`CREATE TRIGGER {t}_bump BEFORE UPDATE ON {t} FOR EACH ROW SET NEW.v = NEW.v + 1;
			REPLACE INTO {t} (id, v, ts) VALUES (1, 1, '2024-01-02 03:00');
			INSERT INTO {t} (id, v, ts) SELECT id + 10, v, ts FROM {t};
			UPDATE {t} a JOIN {t} b ON b.id = a.id + 10 SET a.v = b.v + 5;
			SET binlog_row_image = MINIMAL; UPDATE {t} SET v = 40 WHERE id = 12; DELETE FROM {t} WHERE id = 11`)
		run = sync()
		for name := range tables {
			run.AssertNoReload(name, 12)
			p.AssertNoWarnings(name)
		}
	})
}

func TestSessionColumnWithoutAKeyIsWarnedOf(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MySQL84))
	p.Exec("CREATE TABLE visits (id INT, ts TIMESTAMP NULL, d DATE AS (DATE(ts)))")
	p.SetMethod(logBased)
	p.Run()
	p.AssertNoWarnings("visits")
	p.Exec(inTokyo + "INSERT INTO visits (id, ts) VALUES (1, '2024-01-02 03:00')")
	p.Run().AssertSent("visits", 1, 0)
	p.AssertWarning("visits", "virtual column d", "add a primary key")

	p.Exec("ALTER TABLE visits ADD PRIMARY KEY (id)")
	p.EditState("visits", harness.Bookmark{"resync": true})
	p.Run()
	p.Exec(inTokyo + "INSERT INTO visits (id, ts) VALUES (2, '2024-01-02 03:00')")
	p.Run()
	p.AssertEqualsSource("visits")
	p.AssertNoWarnings("visits")
}

func TestVolatileColumnIsWarnedOf(t *testing.T) {
	t.Parallel()
	const advice = "virtual column age changes with no write"
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	p.Exec("CREATE TABLE people (id INT PRIMARY KEY, born DATE, age INT AS (TIMESTAMPDIFF(YEAR, born, NOW())))")
	p.SetMethod(logBased)
	if log := p.Run().Stderr; !strings.Contains(log, advice) {
		t.Errorf("no warning in:\n%s", log)
	}
	p.Config["select"] = []string{p.Stream("people"), "!" + p.Stream("people") + ".age"}
	if log := p.Run().Stderr; strings.Contains(log, advice) {
		t.Errorf("a warning about a column that is left out:\n%s", log)
	}
}
