package tests

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// Each round rewrites every row, and is several jobs long. Some rounds hold a change that no job can send.
func TestLogEncodedOnSeveralCoresKeepsItsOrder(t *testing.T) {
	t.Parallel()
	const rows, rounds = 300, 8
	for _, odd := range []string{
		"DO 0",
		"UPDATE a SET note = REPEAT('x', 9000) WHERE id = 150; UPDATE a SET note = REPEAT('y', 500) WHERE id = 150",
		"SET binlog_row_image = MINIMAL; UPDATE a SET other = 1 WHERE id = 7; SET binlog_row_image = FULL",
	} {
		p := onMySQL84(t)
		p.Env, p.Config["max_record_bytes"] = []string{"GOMAXPROCS=4"}, 5000
		// A row that is read again is of the last round, and is sent at the next STATE.
		p.Config["state_interval_seconds"] = 3600
		p.SetMethod(logBased)
		p.SetOption("b", "where", "other = 0")
		p.Exec(`CREATE TABLE a (id INT PRIMARY KEY, round INT, other INT, note TEXT, updated_at TIMESTAMP NOT NULL ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at));
			INSERT INTO a SELECT n, 0, 0, REPEAT('y', 500), '2024-01-01' FROM %s; CREATE TABLE b LIKE a; INSERT INTO b SELECT * FROM a`, harness.Numbers(rows))
		p.Run()
		for round := 1; round <= rounds; round++ {
			p.Exec(`UPDATE a SET round = %[1]d, updated_at = '2024-02-%02[1]d'; UPDATE b SET round = %[1]d, other = (id + %[1]d) %% 5 = 0;
				UPDATE b SET id = id + 1000 WHERE id = %[1]d; DELETE FROM b WHERE id = 20 + %[1]d`, round)
			if round == rounds/2 {
				p.Exec(odd)
			}
		}
		run := p.Run()
		p.AssertEqualsSource("a")
		filtered := p.Source("b")
		filtered.Where = "other = 0"
		p.AssertEquals(filtered)
		if key := p.Bookmark("a").Text("replication_key_value"); key < fmt.Sprintf("2024-02-%02d", rounds) {
			t.Errorf("the key stayed at %s", key)
		}
		if sent := run.Counts("a").Records; sent < rows*rounds || sent > rows*rounds+2 {
			t.Errorf("after %s, %d records were sent", odd, sent)
		}
		assertRoundsRise(t, run.Messages)
	}
}

func assertRoundsRise(t *testing.T, messages []oracle.Message) {
	t.Helper()
	last := 0
	for _, m := range messages {
		if m.Type != oracle.TypeRecord || !strings.HasSuffix(m.Stream, "-a") {
			continue
		}
		round, err := strconv.Atoi(m.Record.Field("round"))
		if err != nil || round < last {
			t.Fatalf("a record of round %d follows one of round %d (%v)", round, last, err)
		}
		last = round
	}
}
