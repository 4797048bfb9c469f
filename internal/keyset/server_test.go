package keyset_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// keyTypes holds values that a client would sort or round otherwise than the server.
var keyTypes = map[string]string{
	"BIGINT UNSIGNED":                       "0, 9007199254740992, 9007199254740993, 18446744073709551614, 18446744073709551615",
	"DECIMAL(30,10)":                        "-1, 0, 12345678901234567890.0000000001, 12345678901234567890.0000000002",
	"FLOAT":                                 "-0.1, 0.1, 0.3, 16777216, 16777218",
	"DOUBLE":                                "-1e300, 0.1, 0.3, 0.30000000000000004",
	"BIT(9)":                                "0, 1, 48, 255, 256",
	"BIT(64)":                               "0, 1, 9223372036854775808, 18446744073709551615",
	"YEAR":                                  "0, 1901, 2000, 2155",
	"DATE":                                  "'0000-00-00', '2024-00-10', '2024-02-29', '9999-12-31'",
	"DATETIME(6)":                           "'1000-01-01', '2024-01-01 00:00:00.000001', '2024-01-01 00:00:00.000002'",
	"TIMESTAMP(3) DEFAULT '2000-01-01'":     "'1970-01-01 00:00:01', '2024-01-01 00:00:00.001', '2024-01-01 00:00:00.002'",
	"TIME(2)":                               "'-838:59:59', '-00:00:00.5', '00:00:00', '9:00:00', '100:00:00'",
	"ENUM('z', '3', 'a', '')":               "'not a label', 1, 2, 3, 4",
	"SET('z', 'm', 'a')":                    "0, 1, 2, 5, 7",
	"BINARY(3)":                             "X'', X'0001', X'27', X'5C', X'FF'",
	"VARBINARY(3)":                          "X'', X'00', X'0000', X'20', X'FF'",
	"VARCHAR(4) COLLATE utf8mb4_unicode_ci": `'', 'a', 'B', 'é', 'Z', '''', '\\', '0x41', '😀'`,
	"CHAR(4) COLLATE latin1_german2_ci":     "'a', 'ä', 'af', 'ß', 'Z'",
	"VARCHAR(4) COLLATE utf16_bin":          "'a', 'B', 'é', '😀'",
}

// TestPagesTileTheTableAndUseItsIndex pages by a key whose first column has each type.
func TestPagesTileTheTableAndUseItsIndex(t *testing.T) {
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Shared(t, flavor)
			for columnType, values := range keyTypes {
				t.Run(columnType, func(t *testing.T) { newPager(t, server, columnType, values).check() })
			}
			if flavor == testserver.MariaDB {
				newPager(t, server, "UUID", "'00000002-0000-1000-8000-000000000001', '00000001-0000-1000-8000-000000000002', UUID()").check()
				newPager(t, server, "INET6", "'::1', '::ffff:1.2.3.4', 'a::', '10::'").check()
			}
		})
	}
}

const rowsPerValue, pageRows = 50, 7

type pager struct {
	*testing.T
	conn  *source.Conn
	name  table.Name
	order keyset.Order
}

func newPager(t *testing.T, server *testserver.Server, columnType, values string) pager {
	p := pager{T: t, name: table.Name{Database: server.NewDatabase(t), Table: "t"}}
	var rows []string
	for literal := range strings.SplitSeq(values, ", ") {
		for n := range rowsPerValue {
			rows = append(rows, fmt.Sprintf("(%s, %d)", literal, n))
		}
	}
	server.Exec(t, fmt.Sprintf("SET sql_mode = ''; CREATE TABLE %[1]s (k %s, n INT, PRIMARY KEY (k, n)); INSERT INTO %[1]s VALUES %[3]s; ANALYZE TABLE %[1]s",
		p.name.Quoted(), columnType, strings.Join(rows, ", ")))
	dialer, err := source.NewDialer(source.Options{Socket: server.Socket, User: server.User, Password: server.Password})
	p.must(err)
	t.Cleanup(dialer.Close)
	p.conn, err = dialer.Dial(t.Context())
	p.must(err)
	t.Cleanup(p.conn.Close)
	tables, err := p.conn.Describe(t.Context(), []table.Name{p.name})
	p.must(err)
	p.order = keyset.OrderOf(&tables[p.name].Definition, []string{"k", "n"})
	return p
}

func (p pager) check() {
	all := p.read(nil, p.order.Ascending(), 1<<30)
	middle, before := all[len(all)/2+3], p.rowsExamined()
	var paged []keyset.Key
	for _, r := range []keyset.Range{{Last: middle}, {After: middle}} {
		for len(paged) <= len(all) {
			leg, isAll := p.order.FirstLeg(r)
			where, err := p.order.Within(leg)
			p.must(err)
			page := p.read(where, p.order.AscendingWithin(leg), pageRows)
			if paged = append(paged, page...); len(page) == pageRows {
				r.After = page[pageRows-1]
			} else if r.After = leg.Last; isAll {
				break
			}
		}
	}
	if !slices.EqualFunc(paged, all, slices.Equal) {
		p.Errorf("the pages hold %d rows, which are not the table's %d", len(paged), len(all))
	}
	if examined := p.rowsExamined() - before; examined > 2*int64(len(all)) {
		p.Errorf("the server examined %d rows to page through %d", examined, len(all))
	}
	p.checkLookups(all)
}

func (p pager) checkLookups(all []keyset.Key) {
	for i := 0; i < len(all); i += rowsPerValue {
		// A key of one column is looked up in another way.
		among, err := p.order[:1].Among([]keyset.Key{all[i][:1], all[0][:1]})
		p.must(err)
		if found := p.read([]string{among, "n = 0"}, p.order.Ascending(), len(all)); len(found) != min(i+1, 2) {
			p.Errorf("%s found %q", among, found)
		}
	}
	var some []keyset.Key
	for i := 0; i < len(all); i += rowsPerValue - 1 {
		some = append(some, all[i])
	}
	among, err := p.order.Among(some)
	p.must(err)
	if found := p.read([]string{among}, p.order.Ascending(), len(all)); !slices.EqualFunc(found, some, slices.Equal) {
		p.Errorf("asked for %q and found %q", some, found)
	}
}

func (p pager) read(where []string, orderBy string, limit int) (keys []keyset.Key) {
	query := fmt.Sprintf("SELECT %s, n FROM %s FORCE INDEX (PRIMARY) WHERE %s ORDER BY %s LIMIT %d",
		value.Expression(p.order[0]), p.name.Quoted(), strings.Join(append(where, "TRUE"), " AND "), orderBy, limit)
	codecs := make([]value.Codec, len(p.order))
	p.must(p.conn.Stream(p.Context(), query, func(fields []table.Field) (err error) {
		for i, column := range p.order {
			codecs[i], err = value.FromSelect(column, fields[i], value.Options{InKey: true})
			p.must(err)
		}
		return nil
	}, func(cells [][]byte) error {
		var key keyset.Key
		for i, cell := range cells {
			token, err := codecs[i].Token(nil, cell)
			p.must(err)
			key = append(key, string(token))
		}
		keys = append(keys, key)
		return nil
	}))
	return keys
}

func (p pager) rowsExamined() int64 {
	rows, err := p.conn.Query(p.Context(), "SHOW SESSION STATUS LIKE 'Handler_read_next'")
	p.must(err)
	return rows[0].Int(1)
}

func (p pager) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}
