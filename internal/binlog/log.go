// Package binlog reads the binary log of MySQL and MariaDB, and gives the changes of committed transactions.
//
// It is built in layers. A dump is one connection's raw events, with their offsets. A feed opens
// compressed transactions. A cursor groups events into transactions and knows the position between them.
// A Reader holds each transaction's rows back until it has seen the commit. Log answers questions about
// positions, mostly by walking a cursor of its own.
package binlog

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"tap-mysql/internal/hosted"
	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
)

// ErrMoved is wrapped by the errors that mean the log is no longer the one that was being read: it was
// purged or reset. Open the log again and locate the position anew.
var ErrMoved = errors.New("the binary log changed while it was read")

// Log is one server's binary log. It is safe for concurrent use; each of its Readers is not.
type Log struct {
	// pool leads to the log's own server.
	pool     *source.Pool
	server   source.Server
	serverID uint32
	settings settings
	service  hosted.Service
	filters  filters
	order    fileOrder

	// losses is the pool's count when the caches were last good.
	losses    atomic.Int64
	hasDumped atomic.Bool

	endMu   sync.Mutex
	lastEnd position.Offset
	// resets counts the times that the log's end was seen to go backwards.
	resets atomic.Int64

	// observeMu is held while the visible end is looked for.
	observeMu sync.Mutex
	observed  position.Position
	visible   atomic.Pointer[sighting]
	warnStuck sync.Once

	// These spare thousands of streams a connection each, until something suggests that the log has changed.
	located cache[locateKey, Location]
	heads   cache[string, *fileHead]
	starts  cache[string, position.Position]
	times   cache[int64, position.Position]
	stops   cache[string, []Event]
	started cache[struct{}, time.Time]

	skipped skippedStops
}

func (l *Log) forget() {
	l.located.Clear()
	l.heads.Clear()
	l.starts.Clear()
	l.times.Clear()
	l.stops.Clear()
	l.started.Clear()
}

// cache keeps answers that were given without an error.
type cache[K comparable, V any] struct{ sync.Map }

func (c *cache[K, V]) get(key K, find func() (V, error)) (V, error) {
	stored, _ := c.Load(key)
	if answer, ok := stored.(V); ok {
		return answer, nil
	}
	answer, err := find()
	if err == nil {
		c.Store(key, answer)
	}
	return answer, err
}

// Open connects and checks that the log can show every change. If it cannot, the error is an *Unavailable.
// The main dump presents itself as a replica with serverID, or with a random one for 0.
func Open(ctx context.Context, pool *source.Pool, serverID uint32) (*Log, error) {
	server, err := source.Ask(ctx, pool, func(conn *source.Conn) (source.Server, error) { return conn.Server(), nil })
	if err != nil {
		return nil, err
	}
	l := &Log{pool: pool.On(server), server: server, serverID: serverID}
	for l.serverID == 0 {
		// People number their servers from the bottom.
		l.serverID = 1<<31 | rand.Uint32() //nolint:gosec // It only has to differ from other replicas' ids.
	}
	if err := l.inspect(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// Server describes the server that writes the log.
func (l *Log) Server() source.Server { return l.server }

// OrdersCommits reports whether transactions become visible in the log's order.
func (l *Log) OrdersCommits() bool { return l.server.MariaDB || l.settings.orderedCommits }

func (l *Log) query(ctx context.Context, sql string) ([]source.Row, error) {
	return l.ask(ctx, func(conn *source.Conn) ([]source.Row, error) { return conn.Query(ctx, sql) })
}

// ask forgets what it knows of the log when a connection has been lost, since the server may have been restarted.
func (l *Log) ask(ctx context.Context, question func(*source.Conn) ([]source.Row, error)) ([]source.Row, error) {
	rows, err := source.Ask(ctx, l.pool, question)
	if losses := int64(l.pool.Losses()); l.losses.Swap(losses) != losses {
		l.forget()
	}
	return rows, err
}

// queryRow gives the first row of a statement that always has one.
func (l *Log) queryRow(ctx context.Context, sql string) (source.Row, error) {
	rows, err := l.query(ctx, sql)
	return firstRow(sql, rows, err)
}

func firstRow(sql string, rows []source.Row, err error) (source.Row, error) {
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("the server gave no row for: %s", sql)
	}
	return rows[0], nil
}

// queryNamed gives the result of a SHOW VARIABLES or SHOW STATUS.
func (l *Log) queryNamed(ctx context.Context, sql string) (map[string]string, error) {
	rows, err := l.query(ctx, sql)
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		values[row.Text(0)] = row.Text(1)
	}
	return values, err
}

// status is asked all the time and answers at once, so it is what notices a connection that has gone silent.
func (l *Log) status(ctx context.Context) (source.Row, error) {
	statement := "SHOW MASTER STATUS"
	if !l.server.MariaDB && l.server.AtLeast(8, 2, 0) {
		statement = "SHOW BINARY LOG STATUS"
	}
	rows, err := l.ask(ctx, func(conn *source.Conn) ([]source.Row, error) {
		limited, cancel := context.WithTimeout(ctx, silenceLimit)
		defer cancel()
		rows, err := conn.Query(limited, statement)
		if err != nil && limited.Err() != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w for %s: check the network and the server's load", source.ErrSilent, silenceLimit)
		}
		return rows, err
	})
	return firstRow(statement, rows, err)
}

// End gives the end of the log, which may lie past transactions that a SELECT cannot see yet.
func (l *Log) End(ctx context.Context) (position.Offset, error) {
	l.endMu.Lock()
	defer l.endMu.Unlock()
	row, err := l.status(ctx)
	if err != nil {
		return position.Offset{}, fmt.Errorf("ask for the end of the binary log: %w", err)
	}
	end := endOf(row)
	if baseName(end.File) != baseName(l.lastEnd.File) {
		return position.Offset{}, renamed(end.File)
	}
	if end.Compare(l.lastEnd) < 0 {
		l.resets.Add(1)
		l.order.reset()
		l.forget()
	}
	l.lastEnd = end
	return end, nil
}

func endOf(status source.Row) position.Offset {
	return position.Offset{File: status.Text(0), Pos: uint64(status.Int(1))}
}

// now gives the time on the source, erring early.
func (l *Log) now() time.Time { return l.settings.clock.Add(time.Since(l.settings.clockRead)) }
