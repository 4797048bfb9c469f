package source

import (
	"context"
	"time"
)

// Link is a connection that is dialed when it is needed, and again after an abandoned query has closed it.
// It serves one goroutine.
type Link struct {
	dialer *Dialer
	open   *Conn
}

// Link gives a Link that has not dialed yet.
func (d *Dialer) Link() Link { return Link{dialer: d} }

// Conn gives the open connection, or a new one.
func (l *Link) Conn(ctx context.Context) (*Conn, error) {
	if l.open != nil && !l.open.Closed() {
		return l.open, nil
	}
	conn, err := l.dialer.Dial(ctx)
	if err != nil {
		return nil, err
	}
	l.open = conn
	return conn, nil
}

// HangUp closes the connection, if there is one. The Link can still be used.
func (l *Link) HangUp() {
	if l.open != nil {
		l.open.Close()
		l.open = nil
	}
}

// Pause waits before the server is asked again, or until ctx ends.
func Pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
