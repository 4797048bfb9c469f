package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value/typecase"
	"tap-mysql/tests/harness"
)

func mysqlURL(s *testserver.Server, database string) string {
	return fmt.Sprintf("mysql://%s:%s@%s:%d/%s", s.User, s.Password, s.Host, s.Port, database)
}

func TestVerifyFindsDamageInMySQL(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, loaded *harness.Pipeline) {
		p := verifyPipeline(t, "CREATE TABLE OrderItems (id INT PRIMARY KEY, price DECIMAL(12,4), `given name` VARCHAR(9), placedAt DATETIME(6), doc JSON, "+
			"paid TINYINT(1), weight FLOAT, day DATE); INSERT INTO OrderItems SELECT n, 1234.5678, IF(n = 5, '', 'Ann'), '2024-01-02 03:04:05', "+
			`'{"a": [1, 2.5]}', 1, 1.2345678, '2024-01-02' FROM `+harness.Numbers(12))
		against := mysqlURL(loaded.Server, loaded.Database)
		assertAbsent(t, p, against)

		// Names and types are as a target on the Meltano SDK makes them.
		loaded.Exec(`CREATE TABLE order_items (id BIGINT PRIMARY KEY, price DECIMAL(20,8), given_name TEXT, placed_at TIMESTAMP(6) NULL, doc TEXT,
				paid BOOL, weight FLOAT, day DATETIME, sdc_deleted_at_ DATETIME);
			SET time_zone = '+09:00';
			INSERT INTO order_items SELECT n, 1234.5678, IF(n = 5, '', 'Ann'), '2024-01-02 12:04:05', '{"a":[1,2.50]}', 1, 1.2345678, '2024-01-02', NULL FROM ` +
			harness.Numbers(12))
		assertVerdict(t, p, against, "OrderItems")
		loaded.Exec(`DELETE FROM order_items WHERE id = 1; UPDATE order_items SET sdc_deleted_at_ = NOW() WHERE id = 2;
			INSERT INTO order_items (id) VALUES (99);
			UPDATE order_items SET price = 1234.56781 WHERE id = 4; UPDATE order_items SET given_name = NULL WHERE id = 5;
			UPDATE order_items SET given_name = 'ann' WHERE id = 6; UPDATE order_items SET placed_at = placed_at + INTERVAL 1 MICROSECOND WHERE id = 7;
			UPDATE order_items SET doc = '{"a": [2.5, 1]}' WHERE id = 8; UPDATE order_items SET weight = 1.23457, paid = 0 WHERE id = 9`)
		assertVerdict(t, p, against, "OrderItems", `missing {"id":1}`, `missing {"id":2}`, `extra {"id":99}`,
			`different {"id":4} price`, `different {"id":5} given name`, `different {"id":6} given name`, `different {"id":7} placedAt`,
			`different {"id":8} doc`, `different {"id":9} paid weight`)
		repairMessages(t, p, against, 8, 1)
	})
}

// The destination has the source's own types.
func TestVerifyReadsEachTypeInMySQL(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	mirror := harness.New(t, p.Server)
	isPlain := func(c typecase.Case) bool {
		return hasDefaultOptions(c) && !strings.HasPrefix(c.Place, "spatial") && !strings.Contains(c.Type, "ZEROFILL")
	}
	for cases := range slices.Chunk(loadCases(t, p.Server.Flavor, isPlain), 20) {
		// No target would hold a value that its record does not: an impossible date, a true of 2, a broken character.
		for i, c := range cases {
			cases[i].Values = slices.DeleteFunc(c.Values, func(v typecase.Value) bool {
				return v.JSON == "null" || v.JSON == "true" && v.SQL != "1" || strings.Contains(v.JSON, "\uFFFD") ||
					c.Type == "JSON" && strings.Contains(v.SQL, "890.123")
			})
		}
		for _, into := range []*harness.Pipeline{p, mirror} {
			table := typeTable{caseColumn(cases[0]), cases}
			table.create(into)
			table.fill(into)
		}
	}
	result := p.Command("verify", "--against", mysqlURL(p.Server, mirror.Database))
	if result.ExitCode != 0 {
		t.Errorf("%s\n%s", result.Stdout, result.LastLine())
	}
}

func TestVerifyReadsJSONAsStringInMySQL(t *testing.T) {
	t.Parallel()
	p := verifyPipeline(t, `CREATE TABLE docs (id INT PRIMARY KEY, plain JSON, parsed JSON, quoted JSON);
		INSERT INTO docs SELECT n, '{"b": [1.5]}', '{"b": [1.5]}', '{"b": [1.5]}' FROM `+harness.Numbers(2))
	p.Config["json_as_string"] = true
	loaded := harness.New(t, p.Server)
	loaded.Exec(`CREATE TABLE docs (id INT, plain TEXT, parsed JSON, quoted JSON);
		INSERT INTO docs VALUES (1, '{"b":[1.5]}', '{"b":[1.5]}', JSON_QUOTE('{"b":[1.5]}')), (2, '{"b":[1]}', '{"b":[1]}', JSON_QUOTE('{"b":[1]}'))`)
	assertVerdict(t, p, mysqlURL(p.Server, loaded.Database), "docs", `different {"id":2} plain parsed quoted`)
}

func TestVerifyReadsAMergedStreamInMySQL(t *testing.T) {
	t.Parallel()
	p := verifyPipeline(t, "CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1), (2)")
	p.SetOption("*", "merge_into", "both")
	loaded := harness.New(t, p.Server)
	loaded.Exec("CREATE TABLE `both` (_sdc_source_database TEXT, _sdc_source_table TEXT, id INT, v INT);"+
		"INSERT INTO `both` VALUES ('%[1]s', 'a', 1, 1), ('%[1]s', 'b', 1, NULL), ('%[1]s', 'gone', 2, NULL)", p.Database)
	result := p.Command("verify", "--against", mysqlURL(p.Server, loaded.Database))
	result.AssertFailed(3, "in 1 row")
	assertPrinted(t, result, "missing    id=2", p.Database+".gone")
}

func TestVerifyRefusesAMySQLURLThatCannotServe(t *testing.T) {
	t.Parallel()
	p := verifyPipeline(t, threeRows)
	own, empty := mysqlURL(p.Server, ""), mysqlURL(p.Server, p.Server.NewDatabase(t))
	for against, want := range map[string]string{
		own:              "the source's own table",
		own + p.Database: "the source's own table",
		strings.Replace(own, p.Server.Password, "hidden#word", 1): "percent-encode",
		strings.Replace(own, p.Server.Password, "1/hidden", 1):    "percent-encode",
		strings.Replace(own, p.Server.Password, "hidden", 1):      "Access denied",
		own + "nowhere":                     "Unknown database",
		empty + "?tls=hidden":               "unknown option",
		empty + "?ssl_mode=VERIFY_IDENTITY": "not trusted",
	} {
		result := p.Command("verify", "--against", against)
		if output := result.Stderr + string(result.Stdout); result.ExitCode == 0 || !strings.Contains(result.LastLine(), want) || strings.Contains(output, "hidden") {
			t.Errorf("want %q and no password, got:\n%s", want, output)
		}
	}
	p.Env = []string{"MYSQL_PWD=" + p.Server.Password}
	assertAbsent(t, p, strings.Replace(strings.Replace(empty, ":"+p.Server.Password, "", 1), "mysql:", "mysql+pymysql:", 1)+"?charset=utf8mb4")
}
