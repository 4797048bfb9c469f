// Package baseline says what the source was like at one position of its log, and what the log's statements did to
// its tables before that. It is the only reader of DDL from the log.
package baseline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Source is one set of connections to the server, and what is known through them. After a lost connection the caller
// starts a new one. It is safe for concurrent use.
type Source struct {
	pool     *source.Pool
	serverID uint32

	mu sync.Mutex
	// server and clock are as they were last read.
	server source.Server
	clock  source.Clock
	// log is nil until it has been opened.
	log *binlog.Log
	// tables holds the latest description of each, by its name in the log.
	tables map[table.Name]*table.Table
	// routines is nil until a write is met that was logged as text.
	routines *routines
}

// NewSource gives a Source that has not connected yet. The caller closes it.
func NewSource(dialer *source.Dialer, serverID uint32) *Source {
	return &Source{pool: dialer.Pool(), serverID: serverID, tables: map[table.Name]*table.Table{}}
}

// Close ends the connections, except those of readers.
func (s *Source) Close() { s.pool.Close() }

// HasAnswered reports whether a connection has been made.
func (s *Source) HasAnswered() bool { return s.Server().Identity != "" }

// Server describes the server that writes the log, or if there is none, the one that answered last.
func (s *Source) Server() source.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.server
}

// Pool gives connections to any server that the host leads to.
func (s *Source) Pool() *source.Pool { return s.pool }

// LogPool gives connections to the server that writes the log. The rows of another may lag behind it.
func (s *Source) LogPool() *source.Pool { return s.pool.On(s.Server()) }

// Log gives the log, or nil if it has not been opened.
func (s *Source) Log() *binlog.Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log
}

// Clock gives the last reading of the server's clock.
func (s *Source) Clock() source.Clock {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clock
}

// ReadClock reads the server's clock.
func (s *Source) ReadClock(ctx context.Context) (source.Clock, error) {
	return source.Ask(ctx, s.pool, func(conn *source.Conn) (source.Clock, error) {
		clock, err := conn.Time(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.log == nil {
			s.server = conn.Server()
		}
		if err == nil {
			s.clock = clock
		}
		return clock, err
	})
}

// Identities is TryIdentities, but waits out source.ErrBehindDDL. To go on without the answer could miss a TRUNCATE for good.
func (s *Source) Identities(ctx context.Context, names []table.Name) (map[table.Name]table.Identity, error) {
	for isFirst := true; ; isFirst = false {
		identities, err := s.TryIdentities(ctx, names)
		if !errors.Is(err, source.ErrBehindDDL) {
			return identities, err
		}
		if isFirst {
			slog.Warn(fmt.Sprintf("%v, so the tap waits; if this lasts, find that statement with SHOW PROCESSLIST, "+
				"and end it or the transaction that it waits for", err))
		}
		if err := retry.Pause(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// TryIdentities gives those of the named tables that exist, under the names that were asked for.
func (s *Source) TryIdentities(ctx context.Context, names []table.Name) (map[table.Name]table.Identity, error) {
	return source.Ask(ctx, s.pool, func(conn *source.Conn) (map[table.Name]table.Identity, error) {
		folded, err := conn.Identities(ctx, names)
		identities := make(map[table.Name]table.Identity, len(folded))
		for _, name := range names {
			if identity, exists := folded[conn.Server().Fold(name)]; exists {
				identities[name] = identity
			}
		}
		return identities, err
	})
}

// observe opens the log if need be, and gives its visible end.
func (s *Source) observe(ctx context.Context) (position.Position, error) {
	if log := s.Log(); log != nil {
		return log.Observe(ctx)
	}
	log, err := binlog.Open(ctx, s.pool, s.serverID)
	if err != nil {
		return position.Position{}, err
	}
	end, err := log.Observe(ctx)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.log, s.server = log, log.Server()
	}
	return end, err
}

// HasLogMoved reports whether the error says that the log is no longer the one that was being read. Only a new Source
// can go on then.
func HasLogMoved(err error) bool {
	return errors.Is(err, binlog.ErrMoved) || errors.Is(err, source.ErrOtherServer) ||
		source.ErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG
}
