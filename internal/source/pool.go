package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tap-mysql/internal/table"
)

// ErrOtherServer is wrapped by the error of a connection that a load balancer or a failover led to another server.
var ErrOtherServer = errors.New("connections lead to more than one server")

const (
	// longestIdle is how long a spare connection is kept.
	longestIdle = 30 * time.Second
	// limitPatience is how long the server may refuse a connection while none of the pool's is about to come
	// back. A dump that was closed counts against the account until its next heartbeat.
	limitPatience = 10 * time.Second
)

// Pool lends connections for one piece of work at a time, and dials when it has none to spare. Where the server
// allows no further connection, a borrower waits for another to finish, so none may ask for a second while it
// holds one. It is safe for concurrent use.
type Pool struct {
	dialer *Dialer
	// server is the one that every connection must lead to, or nil for any.
	server *Server
	stock  *stock
}

// stock is what a Pool shares with those that On gives.
type stock struct {
	mu   sync.Mutex
	idle []idleConn
	lent int
	// returned is closed, and replaced, each time that a connection comes back.
	returned chan struct{}
	losses   int
	closed   bool
}

type idleConn struct {
	conn  *Conn
	since time.Time
}

// Pool gives a Pool that has not dialed yet. The caller closes it.
func (d *Dialer) Pool() *Pool { return &Pool{dialer: d, stock: &stock{returned: make(chan struct{})}} }

// On gives the same pool, lending only connections to this server.
func (p *Pool) On(server Server) *Pool {
	return &Pool{dialer: p.dialer, server: &server, stock: p.stock}
}

// IsLike reports whether two pools lend the same connections.
func (p *Pool) IsLike(other *Pool) bool {
	return p.stock == other.stock && (p.server == other.server || p.server != nil && other.server != nil && *p.server == *other.server)
}

// Close ends the idle connections, and the others as they come back.
func (p *Pool) Close() {
	p.stock.mu.Lock()
	defer p.stock.mu.Unlock()
	p.stock.closed = true
	p.stock.closeIdle()
}

// Losses counts the times that a connection turned out to be lost, as after a restart of the server.
func (p *Pool) Losses() int {
	p.stock.mu.Lock()
	defer p.stock.mu.Unlock()
	return p.stock.losses
}

// Use lends a connection to do, which is called again if that connection had been lost while it was idle.
func (p *Pool) Use(ctx context.Context, do func(*Conn) error) error {
	return p.use(ctx, do, func() bool { return true })
}

// Ask is Use for work that gives an answer.
func Ask[T any](ctx context.Context, p *Pool, question func(*Conn) (T, error)) (answer T, err error) {
	err = p.Use(ctx, func(conn *Conn) (err error) {
		answer, err = question(conn)
		return err
	})
	return answer, err
}

// Query is Conn.Query on any connection.
func (p *Pool) Query(ctx context.Context, sql string) ([]Row, error) {
	return Ask(ctx, p, func(conn *Conn) ([]Row, error) { return conn.Query(ctx, sql) })
}

// Stream is Conn.Stream on any connection.
func (p *Pool) Stream(ctx context.Context, sql string, start func([]table.Field) error, visit func(cells [][]byte) error) error {
	hasBegun := false
	begin := func(fields []table.Field) error {
		hasBegun = true
		return start(fields)
	}
	return p.use(ctx, func(conn *Conn) error { return conn.Stream(ctx, sql, begin, visit) }, func() bool { return !hasBegun })
}

// Describe gives one table or view, or nil if it does not exist or the user cannot see it.
func (p *Pool) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	return Ask(ctx, p, func(conn *Conn) (*table.Table, error) {
		tables, err := conn.Describe(ctx, []table.Name{name})
		return tables[name], err
	})
}

// NextAutoIncrement is Conn.NextAutoIncrement on any connection.
func (p *Pool) NextAutoIncrement(ctx context.Context, name table.Name, column string) (string, error) {
	return Ask(ctx, p, func(conn *Conn) (string, error) { return conn.NextAutoIncrement(ctx, name, column) })
}

// Take gives a connection for good. The caller closes it.
func (p *Pool) Take(ctx context.Context) (*Conn, error) {
	// The last idle connection is left for the queries that are sure to follow.
	conn, _, err := p.borrow(ctx, 1)
	if err == nil {
		p.stock.giveBack(nil)
	}
	return conn, err
}

func (p *Pool) use(ctx context.Context, do func(*Conn) error, mayRepeat func() bool) error {
	for {
		conn, wasIdle, err := p.borrow(ctx, 0)
		if err != nil {
			return err
		}
		err = p.lend(conn, do)
		if !conn.Closed() || !IsTransient(err) {
			return err
		}
		p.stock.noteLoss()
		if !wasIdle || !mayRepeat() || errors.Is(err, ErrSilent) {
			return err
		}
	}
}

func (p *Pool) lend(conn *Conn, do func(*Conn) error) error {
	defer func() {
		// Only a panic leaves a statement unfinished.
		if !conn.idle.Load() {
			conn.Close()
		}
		p.stock.giveBack(conn)
	}()
	return do(conn)
}

// borrow takes an idle connection if more than so many are to spare, and else dials.
func (p *Pool) borrow(ctx context.Context, spare int) (conn *Conn, wasIdle bool, err error) {
	var refusedSince time.Time
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		conn, returned := p.stock.takeIdle(p.server, spare)
		if conn != nil {
			return conn, true, nil
		}
		if conn, err = p.dial(ctx); !isAtConnectionLimit(err) {
			return conn, false, err
		}
		if refusedSince.IsZero() || p.stock.hasLent() {
			refusedSince = time.Now()
		} else if time.Since(refusedSince) > limitPatience {
			return nil, false, err
		}
		if spare > 0 {
			spare = 0
			continue
		}
		select {
		case <-returned:
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

func (p *Pool) dial(ctx context.Context) (*Conn, error) {
	conn, err := p.dialer.Dial(ctx)
	if err != nil {
		return nil, err
	}
	if other := conn.server; !leadsTo(conn, p.server) {
		conn.Close()
		return nil, fmt.Errorf("%w: both server %s (%s) and server %s (%s) answer; point host at one server, and run again",
			ErrOtherServer, p.server.Identity, p.server.Address, other.Identity, other.Address)
	}
	p.stock.mu.Lock()
	defer p.stock.mu.Unlock()
	p.stock.lent++
	return conn, nil
}

// leadsTo also tells apart servers that share an identity.
func leadsTo(conn *Conn, server *Server) bool {
	return server == nil || conn.server.Identity == server.Identity && conn.server.Address == server.Address
}

// takeIdle gives the connection that was used last, or else a channel that is closed when one comes back.
func (s *stock) takeIdle(server *Server, spare int) (*Conn, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, idle := range slices.Backward(s.idle) {
		if len(s.idle) > spare && leadsTo(idle.conn, server) {
			s.idle = slices.Delete(s.idle, i, i+1)
			s.lent++
			return idle.conn, nil
		}
	}
	return nil, s.returned
}

// giveBack ends a loan. The connection is nil if the borrower keeps it.
func (s *stock) giveBack(conn *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent--
	if conn != nil && !conn.Closed() {
		s.idle = append(s.idle, idleConn{conn, time.Now()})
	}
	for len(s.idle) > 0 && (s.closed || time.Since(s.idle[0].since) > longestIdle) {
		s.idle[0].conn.Close()
		s.idle = s.idle[1:]
	}
	close(s.returned)
	s.returned = make(chan struct{})
}

func (s *stock) hasLent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lent > 0
}

// noteLoss gives up the idle connections too, since whatever ended one has most likely ended all.
func (s *stock) noteLoss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.losses++
	s.closeIdle()
}

func (s *stock) closeIdle() {
	for _, idle := range s.idle {
		idle.conn.Close()
	}
	s.idle = nil
}
