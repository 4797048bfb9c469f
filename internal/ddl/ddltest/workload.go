// Package ddltest puts a table on a real server through a seeded history of everyday migrations and writes.
// It is for tests only, and shares no code with the package that reads such statements.
package ddltest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Key is the table's primary key, an integer column that is never renamed or dropped.
const Key = "id"

const (
	keys = 12
	// attempts is how many statements in a row the server may refuse.
	attempts = 50
)

// Workload is the history of one table. The same seed gives the same history on the same kind of server.
type Workload struct {
	conn   *source.Conn
	name   table.Name
	random *rand.Rand
	// live is the table as the server last described it.
	live  *table.Table
	names int
}

// Start creates the table in a database that exists. The workload changes the connection's default database,
// sql_mode and explicit_defaults_for_timestamp, and also uses the names X_away, _X_gho and _X_del for a table X.
func Start(ctx context.Context, conn *source.Conn, name table.Name, seed uint64, observe Observer) (*Workload, error) {
	w := &Workload{conn: conn, name: name, random: rand.New(rand.NewPCG(seed, 0))}
	if err := conn.Exec(ctx, "USE "+table.Quote(name.Database)); err != nil {
		return nil, err
	}
	return w, w.run(ctx, func() []string { return []string{w.createTable()} }, observe)
}

// Observer is told of each statement that the server accepted, before the session changes again. It may be nil.
type Observer func(statement string)

// Migrate runs one migration: mostly an ALTER TABLE, and sometimes a few statements, such as DROP and CREATE or
// an online schema change. The table exists afterwards.
func (w *Workload) Migrate(ctx context.Context, observe Observer) error {
	return w.run(ctx, w.plan, observe)
}

// Write runs n inserts, updates and deletes that fit the table as it is.
func (w *Workload) Write(ctx context.Context, n int) error {
	// Outside strict mode the server cuts each value to fit.
	if err := w.conn.Exec(ctx, "SET sql_mode = ''"); err != nil {
		return err
	}
	for range n {
		statement := w.dml()
		if err := w.conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// run draws plans until the server accepts the first statement of one. It refuses, say, a type that is too
// narrow for the rows, or syntax that its version lacks.
func (w *Workload) run(ctx context.Context, plan func() []string, observe Observer) (err error) {
	for range attempts {
		statements := plan()
		mode, explicit := w.pick("STRICT_TRANS_TABLES", "STRICT_TRANS_TABLES", ""), w.pick("ON", "ON", "OFF")
		if len(statements) > 1 {
			mode, explicit = "", "ON" // The later statements must not be refused.
		}
		if err = w.conn.Exec(ctx, "SET sql_mode = '"+mode+"', explicit_defaults_for_timestamp = "+explicit); err != nil {
			return err
		}
		var done int
		if done, err = w.execute(ctx, statements, observe); err == nil {
			return w.describe(ctx)
		} else if done > 0 || source.ErrorCode(err) == 0 {
			return err
		}
	}
	return err
}

func (w *Workload) execute(ctx context.Context, statements []string, observe Observer) (done int, err error) {
	for i, statement := range statements {
		if err := w.conn.Exec(ctx, statement); err != nil {
			return i, fmt.Errorf("%s: %w", statement, err)
		}
		if observe != nil {
			observe(statement)
		}
	}
	return len(statements), nil
}

func (w *Workload) describe(ctx context.Context) error {
	found, err := w.conn.Describe(ctx, []table.Name{w.name})
	if err != nil {
		return err
	}
	if w.live = found[w.name]; w.live == nil {
		return fmt.Errorf("%s is gone", w.name)
	}
	return nil
}

func (w *Workload) pick(choices ...string) string { return choices[w.random.IntN(len(choices))] }

func (w *Workload) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *Workload) shuffled(items []string) []string {
	items = slices.Clone(items)
	w.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func (w *Workload) freshName(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}
