package tests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// ghost replays the statements with which gh-ost migrates the table orders. The real tool copies the table's
// writes from the log; here the test says when.
type ghost struct{ *harness.Pipeline }

const ghostColumns = "id, item, price, updated_at"

func startGhost(p *harness.Pipeline, alteration string) ghost {
	p.Exec(`drop /* gh-ost */ table if exists _orders_ghc;
		create /* gh-ost */ table _orders_ghc (id bigint unsigned auto_increment, last_update timestamp not null DEFAULT CURRENT_TIMESTAMP
			ON UPDATE CURRENT_TIMESTAMP, hint varchar(64) charset ascii not null, value varchar(4096) charset ascii not null,
			primary key(id), unique key hint_uidx(hint)) auto_increment=256 comment='gh-ost changelog';
		create /* gh-ost */ table _orders_gho like orders;
		alter /* gh-ost */ table _orders_gho %s;
		insert /* gh-ost */ into _orders_ghc (id, hint, value) values (2, 'state', 'GhostTableMigrated')`, alteration)
	return ghost{p}
}

func (g ghost) copyRows(first, last int) {
	g.Exec(`insert /* gh-ost */ ignore into _orders_gho (%s)
		(select %[1]s from orders force index (PRIMARY) where id >= %d and id <= %d lock in share mode)`, ghostColumns, first, last)
}

// write changes one row of the table, and then of the shadow.
func (g ghost) write(id int, statement string) {
	g.Exec(statement, id)
	g.Exec(`delete /* gh-ost */ from _orders_gho where id = %d;
		replace /* gh-ost */ into _orders_gho (%s) select %[2]s from orders where id = %[1]d`, id, ghostColumns)
}

func (g ghost) cutOver() {
	g.Exec(`create /* gh-ost */ table _orders_del (id int auto_increment primary key) comment='ghost-cut-over-sentry';
		drop /* gh-ost */ table if exists _orders_del;
		rename /* gh-ost */ table orders to _orders_del, _orders_gho to orders;
		drop /* gh-ost */ table if exists _orders_ghc`)
}

func followOrders(p *harness.Pipeline, count int) {
	createOrders(p, count)
	p.SetMethod(logBased)
	p.Run()
}

func assertOnlyOrdersDiscovered(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	result := p.Command("--discover")
	result.AssertSucceeded()
	if streams := bytes.Count(result.Stdout, []byte(`"tap_stream_id"`)); streams != 1 {
		t.Errorf("%d streams were discovered:\n%s", streams, result.Stdout)
	}
}

func TestGhostMigrationAcrossRuns(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		followOrders(p, 100)
		g := startGhost(p, "ADD colour VARCHAR(9) AFTER id, MODIFY item TEXT NOT NULL")
		g.copyRows(1, 50)
		g.write(5, "UPDATE orders SET price = 0 WHERE id = %d")
		g.write(60, "DELETE FROM orders WHERE id = %d")
		p.Run().AssertSent("orders", 1, 1)
		assertOnlyOrdersDiscovered(t, p)

		g.copyRows(51, 100)
		g.write(101, "INSERT INTO orders (id, item) VALUES (%d, 'during')")
		p.Run().AssertSent("orders", 1, 0)

		g.cutOver()
		p.Exec("INSERT INTO orders (id, colour, item) VALUES (102, 'red', 'after')")
		p.Run().AssertNoReload("orders", 3)
		p.AssertEqualsSource("orders")
		p.AssertNoWarnings("orders")
		assertOnlyOrdersDiscovered(t, p)
		if len(p.State["bookmarks"].(map[string]any)) != 1 || p.Bookmark("orders")["shadow_position"] != nil {
			t.Errorf("the state still tells of the migration: %v", p.State)
		}
	})
}

func TestShadowWhoseLogIsGoneCostsARecopy(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MySQL84)
	p := harness.New(t, server)
	followOrders(p, 20)
	g := startGhost(p, "ADD colour VARCHAR(9)")
	g.copyRows(1, 20)
	server.Exec(t, "FLUSH BINARY LOGS")
	g.write(5, "UPDATE orders SET price = 0 WHERE id = %d")
	p.Run().AssertSent("orders", 1, 0)
	for first := p.Bookmark("orders").Text("log_file"); server.Rows(t, "SHOW BINARY LOGS")[0][0] != first; {
		server.Exec(t, "PURGE BINARY LOGS TO '"+first+"'") // It passes over a file that a reader has not yet left.
	}

	g.cutOver()
	run := p.Run()
	run.AssertLogged("cannot read the log from where that was created")
	run.AssertSent("orders", 20, 0)
	p.AssertEqualsSource("orders")
}

func TestRowsLostBetweenDualPrimaries(t *testing.T) {
	t.Parallel()
	a, b := testserver.Start(t, testserver.MySQL84), testserver.Start(t, testserver.MySQL84)
	a.ReplicateFrom(t, b)
	b.ReplicateFrom(t, a)
	// A writes to one table during its migration, and to the other before the migration has reached it.
	during, before := harness.New(t, a), harness.New(t, a)
	followOrders(during, 12)
	followOrders(before, 12)
	b.AwaitReplication(t, a)
	b.Exec(t, "STOP REPLICA")

	for _, p := range []*harness.Pipeline{during, before} {
		// None of these writes reaches B before its swap, and so none reaches A's shadow.
		write := func() {
			p.Exec(`INSERT INTO orders (id, item) VALUES (13, 'lost, then written again'), (14, 'lost'), (15, 'lost');
				UPDATE orders SET price = 1 WHERE id IN (1, 15); DELETE FROM orders WHERE id = 2`)
			p.Run().AssertSent("orders", 5, 1)
		}
		if p == before {
			write()
		}
		g := startGhost(harness.Attach(t, b, p.Database), "ADD colour VARCHAR(9) AFTER id")
		g.copyRows(1, 12)
		a.AwaitReplication(t, b)
		if p == during {
			write()
		}
		g.cutOver()
		a.AwaitReplication(t, b)
		p.Exec("INSERT INTO orders (id, colour, item) VALUES (13, 'red', 'second')")

		p.Run().AssertNoReload("orders", 4)
		p.AssertEqualsSource("orders")
		p.AssertWarning("orders", "the source lost rows of "+p.Database+".orders", "(id=13; id=14; id=15)")
		if kept := a.Value(t, "SELECT COUNT(*) FROM "+p.Database+".orders WHERE id IN (14, 15)"); kept != "0" {
			t.Errorf("%s of the rows were not lost", kept)
		}
	}
}

// pausingPlugin has pt-online-schema-change wait for a line before it copies the rows, and again before the swap.
const pausingPlugin = `package pt_online_schema_change_plugin;
sub new { bless {}, shift }
sub pause { local $| = 1; print "\npaused\n"; <STDIN> }
sub after_create_triggers { pause() }
sub before_swap_tables { pause() }
1;`

// migrateWithPercona runs pt-online-schema-change on the table orders, and calls paused at each of its pauses.
func migrateWithPercona(t *testing.T, p *harness.Pipeline, paused func(), options ...string) {
	t.Helper()
	server := p.Server
	cmd := exec.CommandContext(t.Context(), filepath.Join(testserver.Tool(t, "percona-toolkit"), "pt-online-schema-change"), append(options,
		"--execute", "--no-version-check", "--recursion-method=none", "--chunk-size=40", "--no-check-alter", "--no-check-unique-key-change",
		"--max-load=Threads_running=1000", "--critical-load=Threads_running=1000", "--plugin="+harness.WriteFile(t, "plugin.pl", pausingPlugin),
		fmt.Sprintf("h=%s,P=%d,u=%s,p=%s,D=%s,t=orders", server.Host, server.Port, server.User, server.Password, p.Database))...)
	var problems bytes.Buffer
	cmd.Stderr = &problems
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	pauses, printed := 0, ""
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if printed += lines.Text() + "\n"; lines.Text() == "paused" {
			pauses++
			paused()
			fmt.Fprintln(input)
		}
	}
	if err := cmd.Wait(); err != nil || pauses != 2 {
		t.Fatalf("pt-online-schema-change paused %d times and ended with %v:\n%s%s", pauses, err, printed, &problems)
	}
}

func TestPerconaMigrationAcrossRuns(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		followOrders(p, 200)
		for i, migration := range []struct {
			alter    string
			recopies bool
		}{
			{"ADD colour VARCHAR(9) AFTER id, MODIFY item VARCHAR(300) NOT NULL", false},
			{"ADD weight INT NOT NULL DEFAULT 5", true},
			{"ADD UNIQUE (item)", true},
		} {
			id, version := 10*i, p.Bookmark("orders").Text("version")
			migrateWithPercona(t, p, func() {
				id += 2
				p.Exec(`INSERT INTO orders (id, item) VALUES (1000 + %d, 'twin'); UPDATE orders SET price = 0 WHERE id = %[1]d;
					DELETE FROM orders WHERE id = %[1]d + 1`, id)
				p.Run().AssertSent("orders", 2, 1)
				p.AssertEqualsSource("orders")
				if i == 0 {
					assertOnlyOrdersDiscovered(t, p)
				}
			}, "--alter="+migration.alter)
			p.Exec("UPDATE orders SET price = %d WHERE id = 100", i)
			run := p.Run()
			if recopied := p.Bookmark("orders").Text("version") != version; recopied != migration.recopies {
				t.Errorf("%s: recopied is %v:\n%s", migration.alter, recopied, run.Stderr)
			}
			p.AssertEqualsSource("orders")
			p.AssertNoWarnings("orders")
		}
	})
}

// The tool offers this swap, a DROP and then a RENAME, only before MySQL 8.
func TestPerconaDropSwap(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MySQL57))
	followOrders(p, 100)
	p.Exec("CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES orders (id))")
	migrateWithPercona(t, p, func() { p.Exec("UPDATE orders SET price = price + 1 WHERE id = 1") },
		"--alter=ADD colour VARCHAR(9) FIRST", "--alter-foreign-keys-method=drop_swap")
	p.Exec("UPDATE orders SET colour = 'red' WHERE id = 2")
	assertRecopies(t, p, false)
	p.AssertEqualsSource("orders")
}

func TestPerconaMigrationUnderFollow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	followOrders(p, 200)
	version := p.Bookmark("orders").Text("version")
	p.Config["state_interval_seconds"] = 0
	tap := p.Start("--follow")

	migrated, written := make(chan struct{}), make(chan error)
	go func() { written <- writeUntil(migrated, p) }()
	migrateWithPercona(t, p, func() { tap.UntilRecords("orders", tap.Run.Counts("orders").Records+5) }, "--alter=ADD colour VARCHAR(9) FIRST")
	close(migrated)
	if err := <-written; err != nil {
		t.Fatal(err)
	}

	p.Exec("INSERT INTO orders (id, colour, item) VALUES (0, 'red', 'last')")
	untilRow(tap, "item", `"last"`)
	p.AssertEqualsSource("orders")
	p.AssertNoWarnings("orders")
	if got := p.Bookmark("orders").Text("version"); got != version {
		t.Errorf("the table was copied again:\n%s", tap.Stderr())
	}
}

// writeUntil changes random orders, and gives the first error that is not a deadlock with the migration.
func writeUntil(stop <-chan struct{}, p *harness.Pipeline) error {
	random := rand.New(rand.NewPCG(1, 1))
	for {
		statement := "REPLACE INTO %s.orders (id, item) VALUES (%d, UUID())"
		if random.IntN(4) == 0 {
			statement = "DELETE FROM %s.orders WHERE id = %d"
		}
		if _, err := p.Server.DB.Exec(fmt.Sprintf(statement, p.Database, 1+random.IntN(250))); err != nil && !strings.Contains(err.Error(), "Deadlock") {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(5 * time.Millisecond):
		}
	}
}
