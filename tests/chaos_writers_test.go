package tests

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// chaosTable is a table whose keys are made from the numbers up to span. About half of them are in use.
type chaosTable struct {
	name, keyDefinition, options string
	// key holds a column and its value, in which # stands for the number.
	key       [][2]string
	span, pad int
}

var chaosTables = []chaosTable{
	{name: "counters", span: 300, keyDefinition: "id INT PRIMARY KEY", key: [][2]string{{"id", "# - 100"}}},
	{
		name: "pairs", span: 300, keyDefinition: "b INT, a INT, PRIMARY KEY (a, b)", options: "PARTITION BY HASH (b) PARTITIONS 3",
		key: [][2]string{{"a", "# DIV 7"}, {"b", "# MOD 7"}},
	},
	{
		// The collation takes some of these for equal, so a row's key can change in case or accent alone.
		name: "words", span: 400, keyDefinition: "word VARCHAR(9) COLLATE utf8mb4_unicode_ci PRIMARY KEY",
		key: [][2]string{{"word", "CONCAT(ELT(1 + # MOD 6, 'a', 'A', 'é', 'E', 'B', 'z'), # DIV 6)"}},
	},
	{
		name: "tags", span: 200, keyDefinition: "kind ENUM('z', 'm', 'a') NOT NULL, code BINARY(4) NOT NULL, UNIQUE (kind, code)",
		key: [][2]string{{"kind", "1 + # MOD 3"}, {"code", "UNHEX(LEFT(MD5(#), 8))"}},
	},
	// Chunks of this one are large enough for its range to be shared among the workers.
	{name: "wide", span: 200, pad: 56_000, keyDefinition: "id BIGINT PRIMARY KEY", key: [][2]string{{"id", "#"}}},
}

func (c chaosTable) create(p *harness.Pipeline) {
	p.Exec(`CREATE TABLE %s (v INT NOT NULL, %s, pad TEXT,
		updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6), KEY (updated_at)) %s`,
		c.name, c.keyDefinition, c.options)
	p.Exec("INSERT IGNORE INTO %s %s FROM %s WHERE n MOD 2 = 0", c.name, c.row("n", 0), harness.Numbers(c.span))
}

// row gives the column list and the SELECT that insert a number's row.
func (c chaosTable) row(number any, v int) string {
	return fmt.Sprintf("(%s, v, pad) SELECT %s, %d, REPEAT('x', %d)", c.format("%[1]s", ", ", number), c.format("%[2]s", ", ", number), v, c.pad)
}

// format joins a text for each key column, made from its name and its value for the number.
func (c chaosTable) format(layout, separator string, number any) string {
	var parts []string
	for _, column := range c.key {
		parts = append(parts, fmt.Sprintf(layout, column[0], strings.ReplaceAll(column[1], "#", fmt.Sprint(number))))
	}
	return strings.Join(parts, separator)
}

func randomWrite(random *rand.Rand) string {
	c, v := pick(random, chaosTables), random.IntN(1e9)
	if c.pad > 0 && random.IntN(8) > 0 {
		c = chaosTables[0] // Wide rows are slow to send, so they change less often.
	}
	where := c.format("%s = %s", " AND ", random.IntN(c.span))
	switch random.IntN(10) {
	case 0, 1:
		return fmt.Sprintf("INSERT INTO %s %s", c.name, c.row(random.IntN(c.span), v))
	case 2:
		return fmt.Sprintf("REPLACE INTO %s %s", c.name, c.row(random.IntN(c.span), v))
	case 3, 4, 5:
		return fmt.Sprintf("DELETE FROM %s WHERE %s", c.name, where)
	case 6, 7:
		return fmt.Sprintf("UPDATE %s SET %s WHERE %s", c.name, c.format("%s = %s", ", ", random.IntN(c.span)), where)
	case 8:
		return fmt.Sprintf("UPDATE %s SET v = v + 1 WHERE v MOD 37 = %d LIMIT 4", c.name, random.IntN(37))
	}
	return fmt.Sprintf("UPDATE %s SET v = %d WHERE %s", c.name, v, where)
}

// randomTransaction gives statements to be run in order, whether or not some of them are refused.
func randomTransaction(random *rand.Rand, flavor testserver.Flavor, xid string) []string {
	write := func() string { return randomWrite(random) }
	switch random.IntN(12) {
	case 0:
		return []string{"BEGIN", write(), write(), "ROLLBACK"}
	case 1:
		return []string{"BEGIN", write(), "SAVEPOINT s", write(), "ROLLBACK TO s", write(), "COMMIT"}
	case 2:
		outcome := pick(random, []string{"XA COMMIT ", "XA ROLLBACK "})
		return []string{"XA START " + xid, write(), write(), "XA END " + xid, "XA PREPARE " + xid, outcome + xid, "XA ROLLBACK " + xid}
	case 3:
		return []string{"SET binlog_row_image = " + pick(random, []string{"FULL", "MINIMAL", "NOBLOB"})}
	case 4:
		if flavor == testserver.MariaDB {
			return []string{fmt.Sprintf("SET GLOBAL log_bin_compress = %d, SESSION gtid_domain_id = %d", random.IntN(2), random.IntN(3))}
		}
		return []string{fmt.Sprintf("SET binlog_transaction_compression = %d", random.IntN(2))}
	case 5, 6, 7:
		return []string{"BEGIN", write(), write(), write(), write(), "COMMIT"}
	}
	return []string{write()}
}

// startWriters changes the tables from several sessions until stop is called.
func startWriters(t *testing.T, p *harness.Pipeline, seed uint64) (stop func()) {
	const sessions, pause = 3, 15 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for id := range uint64(sessions) {
		conn, random := p.Server.Session(t), rand.New(rand.NewPCG(seed, id))
		writers.Go(func() {
			defer conn.Close()
			for statements := []string{"USE " + p.Database, "SET innodb_lock_wait_timeout = 3"}; ctx.Err() == nil; time.Sleep(pause) {
				if err := runDespiteConflicts(conn, statements); err != nil {
					t.Error(err)
					return
				}
				statements = randomTransaction(random, p.Server.Flavor, fmt.Sprintf("'%s-%d'", p.Database, id))
			}
		})
	}
	return func() {
		cancel()
		writers.Wait()
	}
}

func runDespiteConflicts(conn *sql.Conn, statements []string) error {
	// The server sees no deadlock that runs through an ALTER's lock, so there the wait times out.
	const duplicateKey, timeout, deadlock, noSavepoint, unknownXID, wrongXAState, xaRolledBack, xaDeadlock = 1062, 1205, 1213, 1305, 1397, 1399, 1402, 1614
	expected := []uint16{duplicateKey, timeout, deadlock, noSavepoint, unknownXID, wrongXAState, xaRolledBack, xaDeadlock}
	for _, statement := range statements {
		_, err := conn.ExecContext(context.Background(), statement)
		if refusal, ok := errors.AsType[*mysql.MySQLError](err); err != nil && (!ok || !slices.Contains(expected, refusal.Number)) {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
