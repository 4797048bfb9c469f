// Package pgtable keeps one stream's table in PostgreSQL: its name, its columns and its rows.
package pgtable

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mysql/internal/pgclient"
)

// Settings is the part of the config that decides what the tables hold.
type Settings struct {
	// Schema takes every stream's table, unless it is empty.
	Schema string
	// Tables gives the tables that were asked for by name, by stream. An empty schema is the usual one.
	Tables map[string]Name
	// FormerSchemas are where another target would have put the tables.
	FormerSchemas []string

	HardDelete          bool
	RecordMetadata      bool
	SanitizeText        bool
	TruncateNanoseconds bool
	HexAsBytes          bool
	LockTimeout         time.Duration
}

// Database is the destination of one run.
type Database struct {
	config   *pgconn.Config
	settings Settings
	started  time.Time
	// id names this loader in its claims.
	id string
	// streams gives the stream of each table in use.
	streams map[Name]string
	// prepared holds the schemas that are known to have the loader's own tables.
	prepared sync.Map
}

// NewDatabase does not connect.
func NewDatabase(config *pgconn.Config, settings Settings) *Database {
	return &Database{
		config: config, settings: settings, started: time.Now(),
		id: strconv.Itoa(1 + rand.IntN(math.MaxInt32)), streams: map[Name]string{},
	}
}

// Conn is a session. It serves one goroutine.
type Conn struct {
	pg *pgconn.PgConn
	// prepared gives the names of the recurring statements, by their text.
	prepared map[string]string
}

// sessionSettings fixes how a widening spells values, and makes sure that a commit outlasts a crash of the server.
// The keepalives free the claims of a loader whose machine has gone.
const sessionSettings = `SELECT set_config(name, value, false) FROM (VALUES
	('lock_timeout', $1), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'),
	('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
	('default_transaction_isolation', 'read committed'), ('jit', 'off'), ('idle_session_timeout', '0'),
	('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')
	) AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL`

// Connect opens a session. The loader's claims hold for as long as one is open.
func (db *Database) Connect(ctx context.Context) (*Conn, error) {
	pg, err := pgclient.Connect(ctx, db.config, "the config")
	if err != nil {
		return nil, err
	}
	c := &Conn{pg, map[string]string{}}
	// This ends a killed loader's last statement early. A server before 14, or on Windows, refuses it.
	_ = c.exec(ctx, "SET client_connection_check_interval = 1000")
	_, err = c.queryAll(ctx,
		sql(sessionSettings, strconv.FormatInt(max(db.settings.LockTimeout.Milliseconds(), 1), 10)),
		sql("SELECT pg_advisory_lock_shared($1::integer, $2::integer)", loaderLocks, db.id))
	if err != nil {
		c.Close()
		return nil, c.explain(err)
	}
	return c, nil
}

// Close ends the session.
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx) // Whatever mattered has been committed.
}

// statement is SQL with its parameters as text.
type statement struct {
	text   string
	args   [][]byte
	recurs bool
}

func sql(text string, args ...string) statement {
	s := statement{text: text}
	for _, arg := range args {
		s.args = append(s.args, append([]byte{}, arg...))
	}
	return s
}

// recurring is sql for a statement that every table needs. Planning those anew is most of a quiet table's cost.
func recurring(text string, args ...string) statement {
	s := sql(text, args...)
	s.recurs = true
	return s
}

// maxPrepared bounds the server's memory, since each schema has statements of its own.
const maxPrepared = 100

// queryAll runs statements in one round trip, and gives the rows of each.
func (c *Conn) queryAll(ctx context.Context, statements ...statement) ([]*pgconn.Result, error) {
	var batch pgconn.Batch
	for _, s := range statements {
		if s.recurs && c.prepared[s.text] == "" && len(c.prepared) < maxPrepared {
			name := "recurring_" + strconv.Itoa(len(c.prepared))
			if _, err := c.pg.Prepare(ctx, name, s.text, nil); err != nil {
				return nil, err
			}
			c.prepared[s.text] = name
		}
		if name := c.prepared[s.text]; name != "" {
			batch.ExecPrepared(name, s.args, nil, nil)
		} else {
			batch.ExecParams(s.text, s.args, nil, nil, nil)
		}
	}
	return c.pg.ExecBatch(ctx, &batch).ReadAll()
}

// value gives the first cell of a query's result, or "" for NULL or no row.
func (c *Conn) value(ctx context.Context, text string, args ...string) (string, error) {
	results, err := c.queryAll(ctx, sql(text, args...))
	if err != nil {
		return "", err
	}
	return firstCell(results[0]), nil
}

func firstCell(result *pgconn.Result) string {
	if len(result.Rows) == 0 || len(result.Rows[0]) == 0 {
		return ""
	}
	return string(result.Rows[0][0])
}

func (c *Conn) exec(ctx context.Context, text string, args ...string) error {
	_, err := c.queryAll(ctx, sql(text, args...))
	return err
}

// finish commits the open transaction, or after an error rolls it back.
func (c *Conn) finish(ctx context.Context, err error) error {
	if err == nil {
		return c.exec(ctx, "COMMIT")
	}
	if !c.pg.IsClosed() {
		_ = c.exec(ctx, "ROLLBACK") // The first error is the one to tell.
	}
	return err
}

// SQLSTATE codes.
const (
	featureNotSupported = "0A000"
	uniqueViolation     = "23505"
	readOnly            = "25006"
	undefinedTable      = "42P01"
	diskFull            = "53100"
	lockNotAvailable    = "55P03"
)

// isRowsFault reports whether the server refused a value, a constraint or a row's size.
func isRowsFault(err error) bool {
	code := pgclient.State(err)
	return strings.HasPrefix(code, "22") || strings.HasPrefix(code, "23") || strings.HasPrefix(code, "54")
}

// explain adds the remedy to an error of the server or the connection. It leaves out details that quote rows.
func (c *Conn) explain(err error) error {
	const again = "run again with the last saved state"
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case c.pg.IsClosed():
		return fmt.Errorf("the connection to PostgreSQL was lost (%w); %s", err, again)
	case !isRefusal:
		return err
	}
	message, remedy := refusal.Message, "see the server's log, then "+again
	switch code := refusal.Code; {
	case code == diskFull:
		remedy = "free some space on PostgreSQL's disk, then " + again
	case code == featureNotSupported && refusal.Detail != "":
		message, remedy = message+": "+refusal.Detail, "drop that, "+again+", and then create it anew"
	case code == lockNotAvailable:
		remedy = "end the session that holds the table, or raise lock_timeout_seconds, then " + again
	case code == pgclient.NoPrivilege:
		remedy = "grant it to the loader's user, or make that user the owner, then " + again
	case code == readOnly:
		remedy = "point the config at a primary that takes writes"
	case code == undefinedTable:
		remedy = "if the table was dropped, have the tap copy the stream again"
	case isRowsFault(err):
		remedy = "correct the row at its source or leave the column out, or lift the table's constraint"
	}
	return fmt.Errorf("PostgreSQL refused: %s (SQLSTATE %s); %s", message, refusal.Code, remedy)
}
