package filter_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/filter"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// specimen is a column's type, and the literals that both fill it and are compared with it.
type specimen struct {
	definition string
	literals   []string
}

func specimens(flavor testserver.Flavor) []specimen {
	numbers := strings.Fields(`0 -0 1 -1 2 007 127 128 -128 -129 255 256 1.5 -1.5 1.50 .25 0.1 99999.99 100000 1e2 TRUE 16777216 2024 1901
		9007199254740992 9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808
		18446744073709551615 18446744073709551616 -9223372036854775809`)
	times := []string{
		"'2024-01-02'", "'2024-01-02 00:00:00'", "'2024-01-02T03:04:05'", "'2024-01-02 03:04:05.5'", "'2024-01-02 03:04:05.000001'",
		"'0000-00-00'", "'2024-00-10'", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07'", "'9999-12-31'", "'0001-01-01'", "DATE'2024-01-03'",
	}
	durations := strings.Fields(`'00:00:00' '-00:00:00' '-00:00:00.5' '9:05:00' '09:05:00' '10:00:00' '100:00:00' '-838:59:59' '838:59:59' '-01:00:00' '00:00:00.25'`)
	texts := []string{
		"''", "' '", "'a'", "'A'", "'a '", "'a  b'", "' a'", `'a\t'`, `'a\0'`, "'ab'", "'b'", "'Z'", "'_'", "'a-b'", "'a_b'", "'['", "'{'", "'`'",
		"'á'", "'ä'", "'ß'", "'ss'", "'€'", "'😀'", "'😁'", "'0x61'", "'0'", "'1'", "'it''s'", `'\\'`, "'ch'", "'i'", "'I'", "'y'", "'ü'", "'?'",
	}
	var all []specimen
	add := func(literals []string, definitions ...string) {
		for _, definition := range definitions {
			all = append(all, specimen{definition, literals})
		}
	}
	add(numbers, "TINYINT", "TINYINT(1)", "INT UNSIGNED ZEROFILL", "BIGINT", "BIGINT UNSIGNED", "DECIMAL(7,2)", "DECIMAL(30,5)",
		"FLOAT", "DOUBLE", "YEAR", "BIT(1)", "BIT(9)", "BIT(64)")
	add(times, "DATE", "DATE NOT NULL", "DATETIME", "DATETIME(6)", "TIMESTAMP(1) NULL")
	add(durations, "TIME", "TIME(2)")
	add(append([]string{"X'61'", "0x6100", "X'FF'"}, texts...), "BINARY(2)", "VARBINARY(8)")
	add(texts, "ENUM('b','a','1','ä','')", "ENUM('a','A','😀') COLLATE utf8mb4_bin", "SET('a','b')")
	collations := []string{
		"utf8mb4_bin", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci", "utf8mb4_turkish_ci", "utf8mb4_czech_ci",
		"utf8_general_ci", "latin1_swedish_ci", "latin1_bin", "latin1_general_ci", "latin1_general_cs", "ascii_general_ci", "ascii_bin", "utf16_general_ci",
	}
	switch flavor {
	case testserver.MariaDB:
		collations = append(collations, "utf8mb4_uca1400_ai_ci", "utf8mb4_uca1400_as_cs", "utf8mb4_uca1400_nopad_as_ci", "utf8mb4_nopad_bin", "utf8mb4_general_nopad_ci")
		add([]string{"'123e4567-e89b-12d3-a456-426655440000'", "'123E4567-E89B-12D3-A456-426655440000'", "'00000000-0000-0000-0000-000000000001'"}, "UUID")
	case testserver.MySQL57:
	default:
		collations = append(collations, "utf8mb4_0900_ai_ci", "utf8mb4_0900_as_ci", "utf8mb4_0900_as_cs", "utf8mb4_0900_bin")
	}
	for _, collation := range collations {
		add(texts, "VARCHAR(4) COLLATE "+collation, "CHAR(4) COLLATE "+collation)
	}
	return all
}

// TestMatchAgreesWithTheServer draws filters, and holds each verdict against the rows that SQL selects.
// Every column has an indexed twin, since the server compares in other ways when it looks a value up.
// FILTER_SEED draws other filters, and many more.
func TestMatchAgreesWithTheServer(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("FILTER_SEED"), 10, 64)
	draws := 36
	if seed != 0 {
		draws = 600
	}
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Shared(t, flavor)
			conn, database := connect(t, server), server.NewDatabase(t)
			verdicts := map[filter.Verdict]int{}
			for i, s := range specimens(flavor) {
				trial := &trial{t: t, conn: conn, specimen: s, random: rand.New(rand.NewPCG(seed, uint64(i)))}
				trial.fill(server, table.Name{Database: database, Table: fmt.Sprint("t", i)})
				for draw := 0; draw < draws && trial.check(trial.condition(draw%3), verdicts); {
					draw++
				}
			}
			if in, out, asked := verdicts[filter.In], verdicts[filter.Out], verdicts[filter.AskServer]; min(in, out, asked) == 0 || in+out < asked {
				t.Errorf("in %d, out %d, asked %d: most rows should be settled without the server", in, out, asked)
			}
		})
	}
}

func connect(t *testing.T, server *testserver.Server) *source.Conn {
	t.Helper()
	dialer, err := source.NewDialer(source.Options{Host: server.Host, Port: server.Port, User: server.User, Password: server.Password})
	if err != nil {
		t.Fatal(err)
	}
	conn, err := dialer.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

type trial struct {
	specimen
	t      *testing.T
	conn   *source.Conn
	random *rand.Rand
	table  *table.Table
	// tokens holds the rows in the order of their ids, which count from 0.
	tokens [][][]byte
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (r *trial) fill(server *testserver.Server, name table.Name) {
	stored := append([]string{"NULL"}, r.literals...)
	var rows []string
	for id, literal := range slices.Concat(stored, stored) {
		rows = append(rows, fmt.Sprintf("(%d, %s, %s)", id, literal, pick(r.random, stored...)))
	}
	server.Exec(r.t, fmt.Sprintf(`SET sql_mode = '';
		CREATE TABLE %[1]s (id INT PRIMARY KEY, plain %[2]s, indexed %[2]s, KEY (indexed)) CHARSET utf8mb4;
		INSERT IGNORE INTO %[1]s VALUES %[3]s`, name.Quoted(), r.definition, strings.Join(rows, ", ")))
	tables, err := r.conn.Describe(r.t.Context(), []table.Name{name})
	if err != nil {
		r.t.Fatal(err)
	}
	r.table = tables[name]
	if err := r.readTokens(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *trial) readTokens() error {
	var expressions []string
	for i := range r.table.Columns {
		expressions = append(expressions, value.Expression(&r.table.Columns[i]))
	}
	codecs := make([]value.Codec, len(expressions))
	start := func(fields []table.Field) (err error) {
		for i := 0; i < len(fields) && err == nil; i++ {
			codecs[i], err = value.FromSelect(&r.table.Columns[i], fields[i], value.Options{})
		}
		return err
	}
	query := "SELECT " + strings.Join(expressions, ", ") + " FROM " + r.table.Name.Quoted() + " ORDER BY id"
	return r.conn.Stream(r.t.Context(), query, start, func(cells [][]byte) (err error) {
		row := make([][]byte, len(cells))
		for i := 0; i < len(cells) && err == nil; i++ {
			if cells[i] != nil {
				row[i], err = codecs[i].Token([]byte{}, cells[i])
			}
		}
		r.tokens = append(r.tokens, row)
		return err
	})
}

func (r *trial) condition(depth int) string {
	if depth > 0 {
		return fmt.Sprintf("%s(%s %s %s)", pick(r.random, "", "NOT "), r.condition(depth-1), pick(r.random, "AND", "OR"), r.condition(r.random.IntN(depth)))
	}
	for {
		column, not := pick(r.random, "plain", "indexed"), pick(r.random, "", "NOT")
		operator := pick(r.random, "=", "=", "<>", "<", "<=", ">", ">=", "<=>")
		a, b := pick(r.random, r.literals...), pick(r.random, r.literals...)
		where := pick(r.random,
			fmt.Sprintf("%s %s %s", column, operator, a),
			fmt.Sprintf("%s %s %s", a, operator, column),
			fmt.Sprintf("plain %s indexed", operator),
			fmt.Sprintf("%s %s IN (%s, %s)", column, not, a, pick(r.random, b, b, "NULL")),
			fmt.Sprintf("%s %s BETWEEN %s AND %s", column, not, a, b),
			fmt.Sprintf("%s IS %s NULL", column, not))
		if _, _, err := bind(where, &r.table.Definition); err == nil {
			return where
		}
	}
}

func (r *trial) selected(condition, hint string) []int {
	rows, err := r.conn.Query(r.t.Context(), "SELECT id FROM "+r.table.Name.Quoted()+hint+" WHERE "+condition)
	if err != nil {
		r.t.Fatalf("%s: %s: %v", r.definition, condition, err)
	}
	var ids []int
	for _, row := range rows {
		ids = append(ids, int(row.Int(0)))
	}
	slices.SortFunc(ids, cmp.Compare)
	return ids
}

func (r *trial) check(where string, verdicts map[filter.Verdict]int) bool {
	f, bound, err := bind(where, &r.table.Definition)
	if err != nil {
		r.t.Fatal(err)
	}
	scanned := r.selected(bound.SQL(), " IGNORE INDEX (indexed)")
	if lookedUp := r.selected(bound.SQL(), " FORCE INDEX (indexed)"); !slices.Equal(scanned, lookedUp) {
		r.t.Errorf("%s: %s: a scan finds %v, the index %v", r.definition, where, scanned, lookedUp)
		return false
	}
	var doubts []doubt
	for id, row := range r.tokens {
		var tokens [][]byte
		for _, name := range f.Columns() {
			tokens = append(tokens, row[r.table.Find(name)])
		}
		verdict := bound.Match(tokens)
		verdicts[verdict]++
		if want := slices.Contains(scanned, id); verdict == filter.AskServer {
			doubts = append(doubts, doubt{tokens, want})
		} else if (verdict == filter.In) != want {
			r.t.Errorf("%s: %s: the server says %t of %q", r.definition, where, want, row)
			return false
		}
	}
	return r.checkQuestions(f, bound, doubts)
}

// doubt is a row that Match leaves to the server.
type doubt struct {
	tokens [][]byte
	passes bool
}

// checkQuestions holds the answers about a sample of rows, given as literals, against the scan of the table.
func (r *trial) checkQuestions(f *filter.Filter, bound *filter.Bound, doubts []doubt) bool {
	const sampleSize = 12
	r.random.Shuffle(len(doubts), func(i, j int) { doubts[i], doubts[j] = doubts[j], doubts[i] })
	doubts = doubts[:min(len(doubts), sampleSize)]
	var columns []*table.Column
	for _, name := range f.Columns() {
		columns = append(columns, r.table.Column(name))
	}
	query := "SELECT 0"
	for _, d := range doubts {
		question, err := bound.Question(columns, d.tokens)
		if err != nil {
			r.t.Fatalf("%s: %s: %q: %v", r.definition, f, d.tokens, err)
		}
		query += ", " + question + " IS TRUE"
	}
	answers, err := r.conn.Query(r.t.Context(), query)
	if err != nil {
		r.t.Fatalf("%s: %s: %v", r.definition, query, err)
	}
	for i, d := range doubts {
		if (answers[0].Int(i+1) == 1) != d.passes {
			r.t.Errorf("%s: %s: a scan says %t of %q, and the question on literals does not", r.definition, f, d.passes, d.tokens)
			return false
		}
	}
	return true
}
