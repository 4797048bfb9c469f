package source

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// The first byte of a reply says what it is.
const (
	okHeader        = 0x00
	localFileHeader = 0xfb
	endHeader       = 0xfe
	errorHeader     = 0xff
)

// TCP keepalive finds a dead peer within a minute. These limits are for a live one that never answers, and
// leave time for a sort or a scan that finds nothing.
const (
	querySilence  = 15 * time.Minute
	streamSilence = time.Hour
	writeSilence  = time.Minute
)

// Conn is one session on the server. Only Close and Closed may be called while another call is running.
type Conn struct {
	packets *packets
	// transport lies under any TLS. Closing it never blocks.
	transport net.Conn
	server    Server
	closed    atomic.Bool
	// idle is true between statements, when the server would read a goodbye.
	idle atomic.Bool
	// rawResults is true while character_set_results is NULL.
	rawResults bool
	// expected holds the outcomes of statements that have been run before they were asked for.
	expected []outcome
	// These are shared with the Dialer's other connections.
	warnings *warnings
	writers  *writerWatch
	manners  *manners
}

// Server describes the server at the other end.
func (c *Conn) Server() Server { return c.server }

// Closed reports whether the connection was closed, by Close or by a failure.
func (c *Conn) Closed() bool { return c.closed.Load() }

// Close ends the session. It may be called more than once.
func (c *Conn) Close() {
	if c.closed.Swap(true) {
		return
	}
	if c.idle.Load() {
		// Without a goodbye the server logs an aborted connection.
		_ = c.transport.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		_, _ = c.packets.conn.Write([]byte{1, 0, 0, 0, mysql.COM_QUIT})
	}
	_ = c.transport.Close()
}

// Command sends a raw command, whose replies ReadPacket gives.
func (c *Conn) Command(payload []byte) error {
	return c.send(context.Background(), payload)
}

// ForetellSizes gives a way to tell the size of a packet of over 16 MB from its start, which saves memory.
func (c *Conn) ForetellSizes(sizeOf func(start []byte) int) { c.packets.sizeOf = sizeOf }

// ReadPacket gives the next packet, which is never empty and is valid until the next call. An error packet
// becomes an error. After ErrSilent or the end of ctx the connection stays open and nothing is lost, so the
// call can be repeated. A silence of 0 is no limit.
func (c *Conn) ReadPacket(ctx context.Context, silence time.Duration) ([]byte, error) {
	if c.Closed() {
		return nil, errClosed
	}
	packet, err := c.packets.read(ctx, silence)
	switch {
	case err != nil && (errors.Is(err, ErrSilent) || errors.Is(err, ctx.Err())):
		return nil, err
	case err != nil:
		return nil, c.abandon(err)
	case len(packet) == 0:
		return nil, c.abandon(fmt.Errorf("%w: a packet is empty", errProtocol))
	case packet[0] == errorHeader && len(packet) < fullFrame:
		err = parseServerError(packet)
		if endsSession(err) {
			return nil, c.abandon(err)
		}
		return nil, err
	}
	return packet, nil
}

// send writes commands in one piece.
func (c *Conn) send(ctx context.Context, commands ...[]byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.Closed() {
		return errClosed
	}
	c.idle.Store(false)
	c.forgetExpected()
	if err := c.packets.write(ctx, writeSilence, commands...); err != nil {
		return c.abandon(err)
	}
	return nil
}

// settle ends a statement. Only success or the server's own error leaves the session fit for the next one.
func (c *Conn) settle(err error) error {
	if _, fromServer := err.(*serverError); err != nil && !fromServer { //nolint:errorlint // A wrapped one is a callback's.
		return c.abandon(err)
	}
	c.idle.Store(true)
	return err
}

func (c *Conn) abandon(cause error) error {
	c.Close()
	return cause
}
