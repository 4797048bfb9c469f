package tests

import (
	"database/sql"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

func TestReplicationKeyOfEachType(t *testing.T) {
	t.Parallel()
	// Four rising values, and the state's text for the third.
	for columnType, c := range map[string]struct {
		values [4]string
		saved  string
	}{
		"INT":                          {[4]string{"-10", "-9", "9", "10"}, "9"},
		"BIGINT UNSIGNED":              {[4]string{"1", "9007199254740993", "18446744073709551614", "18446744073709551615"}, "18446744073709551614"},
		"DECIMAL(30,10)":               {[4]string{"-1.5", "0", "12345678901234567890.0000000001", "12345678901234567890.0000000002"}, "12345678901234567890.0000000001"},
		"DOUBLE":                       {[4]string{"-1e300", "0.1", "0.30000000000000004", "1e21"}, "0.30000000000000004"},
		"DATE":                         {[4]string{"'1000-01-01'", "'2023-12-31'", "'2024-01-01'", "'2024-02-29'"}, "2024-01-01T00:00:00+00:00"},
		"DATETIME(3)":                  {[4]string{"'1969-01-01'", "'2024-01-01'", "'2024-01-01 00:00:00.001'", "'2024-01-01 00:00:00.002'"}, "2024-01-01T00:00:00.001000+00:00"},
		"TIMESTAMP NULL":               {[4]string{"'1970-01-02'", "'2024-01-01'", "'2024-01-01 00:00:01'", "'2024-01-01 00:00:02'"}, "2024-01-01T00:00:01+00:00"},
		"TIME":                         {[4]string{"'-100:00:00'", "'-09:00:00'", "'99:00:00'", "'100:00:00'"}, "99:00:00.000000"},
		"VARCHAR(20)":                  {[4]string{"'a'", "'B'", `'c''s \\ é'`, "'D'"}, `c's \ é`},
		"CHAR(8) CHARACTER SET latin1": {[4]string{"'0'", "'0x1'", "'0x41'", "'é'"}, "0x41"},
		"VARBINARY(4)":                 {[4]string{"0x00", "0x0001", "0xFE", "0xFF"}, "FE"},
	} {
		t.Run(columnType, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			signInWithoutProcess(t, p)
			p.Exec("CREATE TABLE orders (id INT PRIMARY KEY, k %s, KEY (k)); INSERT INTO orders VALUES (1, %s), (2, %s)", columnType, c.values[0], c.values[1])
			p.SetMethod(logBased)
			p.SetOption("orders", "replication_key", "k")
			p.Run()
			p.Exec("INSERT INTO orders VALUES (3, %s)", c.values[2])
			assertGoesOn(t, p, 1, 0)
			if saved := p.Bookmark("orders").Text("replication_key_value"); saved != c.saved {
				t.Errorf("the log moved the key to %s, want %s", saved, c.saved)
			}
			p.Exec("INSERT INTO orders VALUES (4, %s)", c.values[3])
			switchOrdersTo(p, incremental)
			assertGoesOn(t, p, 2, 0)
			assertGoesOn(t, p, 1, 0)
			p.AssertEqualsSource("orders")
		})
	}
}

func TestChangedReplicationKey(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	p.SetOption("orders", "replication_key", "id")
	assertCopies(t, p, "the replication key changed from updated_at to id")
	assertGoesOn(t, p, 1, 0, "id >= 100")

	// The log needs no key, so there a change costs nothing, and the new key is ready after one run.
	switchOrdersTo(p, logBased)
	p.SetOption("orders", "replication_key", "price")
	assertGoesOn(t, p, 0, 0)
	switchOrdersTo(p, incremental)
	assertGoesOn(t, p, 1, 0, "price >= 25.00")
}

func TestTimeAheadOfTheClockDoesNotMoveTheKey(t *testing.T) {
	t.Parallel()
	for _, method := range allMethods {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			p := syncedOrdersOn84(t, method)
			p.Exec("INSERT INTO orders VALUES (101, 'early', 1, NOW() + INTERVAL 1 DAY)")
			p.Run()
			p.Exec("UPDATE orders SET item = 'now' WHERE id = 1")
			switchOrdersTo(p, incremental)
			assertGoesOn(t, p, 3, 0)
			p.AssertEqualsSource("orders")
		})
	}
}

// openWrite runs a statement in a transaction that stays open until commit is called.
func openWrite(t *testing.T, p *harness.Pipeline, statement string) (commit func()) {
	t.Helper()
	session := p.Server.Session(t)
	execIn(t, session, "USE "+p.Database+"; BEGIN; "+statement)
	return func() { execIn(t, session, "COMMIT") }
}

func execIn(t *testing.T, session *sql.Conn, statements string) {
	t.Helper()
	if _, err := session.ExecContext(t.Context(), statements); err != nil {
		t.Fatalf("%s: %v", statements, err)
	}
}

func TestLateCommitIsNotLostWhereWritersCanBeSeen(t *testing.T) {
	t.Parallel()
	// Other taps that list open transactions would keep the server's list from being refreshed.
	server := testserver.Start(t, testserver.MySQL84)
	for _, key := range []string{"updated_at", "id"} {
		for _, method := range allMethods {
			t.Run(key+" under "+method, func(t *testing.T) {
				p := harness.New(t, server)
				createOrders(p, 100)
				p.SetMethod(method)
				p.SetOption("orders", "replication_key", key)
				p.Run()
				commit := openWrite(t, p, "INSERT INTO orders (id, item) VALUES (101, 'late')")
				p.Exec("INSERT INTO orders (id, item) VALUES (102, 'prompt')")
				p.Run()
				commit()
				switchOrdersTo(p, incremental)
				p.Run()
				p.AssertEqualsSource("orders")
			})
		}
	}
}

func TestLateCommitIsFoundByLookbackOrBySweep(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, incremental)
	commit := openWrite(t, p, "INSERT INTO orders (id, item) VALUES (101, 'late')")
	p.Exec("INSERT INTO orders (id, item) VALUES (102, 'prompt')")
	p.Run()
	commit()
	assertGoesOn(t, p, 1, 0)
	if differences := p.Differences(p.Source("orders")); len(differences) != 1 {
		t.Fatalf("a user who cannot see writers should miss the late row, but the differences are %v", differences)
	}
	state, destination := p.State.Clone(), p.Destination.Clone()

	p.Config["lookback_seconds"] = 3600
	assertGoesOn(t, p, 2, 0, "less 1h")
	p.AssertEqualsSource("orders")
	if before, now := state.Bookmark(p.Stream("orders")), p.Bookmark("orders"); before.Text("replication_key_value") != now.Text("replication_key_value") {
		t.Errorf("the lookback moved the key from %v to %v", before["replication_key_value"], now["replication_key_value"])
	}

	p.State, p.Destination = state, destination
	switchOrdersTo(p, logBased)
	assertGoesOn(t, p, 1, 0)
	p.AssertEqualsSource("orders")
}
