// Package source connects to a MySQL or MariaDB server, runs SQL on it and describes its tables.
// Connections for SQL and for the log are made in the same way.
package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/fault"
)

// connectTimeout limits each step of connecting: the tunnel, the socket and the login.
const connectTimeout = 20 * time.Second

// Options say how to reach the server and log in.
type Options struct {
	Host string
	Port int
	// Socket is the path of a Unix socket. It wins over Host and Port.
	Socket   string
	User     string
	Password string
	// Passwords, if it is set, takes the place of Password.
	Passwords Passwords
	Database  string
	TLS       TLSOptions
	SSH       *SSHOptions
	// SessionSQLs run on each new connection, before the settings that the tap depends on.
	SessionSQLs []string
}

// Passwords gives a password for each new connection.
type Passwords interface {
	Password(ctx context.Context) (string, error)
	// Advice says what to check when the server refuses one.
	Advice() string
}

// Dialer makes connections to one server. It is safe for concurrent use.
type Dialer struct {
	options          Options
	network, address string
	mode             tlsMode
	tls              *tls.Config
	tunnel           *tunnel
	warnings         warnings
	writers          writerWatch
	manners          manners
	hasLoggedIn      atomic.Bool
}

// warnings logs each text once, however many connections come upon its cause.
type warnings struct{ given sync.Map }

func (w *warnings) once(text string) {
	if _, repeated := w.given.LoadOrStore(text, true); !repeated {
		slog.Warn(text)
	}
}

// NewDialer checks the options and reads the keys and certificates that they name. It does not connect.
func NewDialer(o Options) (*Dialer, error) {
	if strings.ContainsRune(o.User+o.Database, 0) {
		return nil, fault.Input("user or database holds a NUL character: remove it")
	}
	host := bareHost(cmp.Or(o.Host, "localhost"))
	d := &Dialer{options: o, network: "tcp", address: net.JoinHostPort(host, strconv.Itoa(cmp.Or(o.Port, 3306)))}
	d.writers.turn = make(chan struct{}, 1)
	if o.Socket != "" {
		d.network, d.address = "unix", o.Socket
	}
	var err error
	if d.mode, d.tls, err = o.TLS.load(host); err != nil {
		return nil, err
	}
	if o.SSH != nil {
		if d.tunnel, err = newTunnel(*o.SSH); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// bareHost takes the brackets off an IPv6 address.
func bareHost(host string) string { return strings.Trim(strings.TrimSpace(host), "[]") }

// Dial opens a session in UTC, with autocommit, READ COMMITTED and sql_mode ALLOW_INVALID_DATES.
func (d *Dialer) Dial(ctx context.Context) (*Conn, error) {
	conn, err := d.connect(ctx)
	// Each time there is one thing fewer to try.
	for errors.Is(err, errPinned) || errors.Is(err, errOutOfTurn) {
		conn, err = d.connect(ctx)
	}
	if ctx.Err() != nil && err != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", d.address, err)
	}
	return conn, nil
}

// Close ends the SSH tunnel, if there is one, and with it the connections that run through it.
func (d *Dialer) Close() {
	if d.tunnel != nil {
		d.tunnel.close()
	}
}

func (d *Dialer) connect(ctx context.Context) (*Conn, error) {
	// The server gives a client only a few seconds to log in, so the password comes first.
	password, err := d.password(ctx)
	if err != nil {
		return nil, err
	}
	transport, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	stream, greeting, err := d.login(ctx, transport, password)
	if err != nil {
		_ = transport.Close()
		return nil, d.ifRotating(err)
	}
	d.hasLoggedIn.Store(true)
	conn := &Conn{packets: newPackets(stream), transport: transport, warnings: &d.warnings, writers: &d.writers, manners: &d.manners}
	if err := d.startSession(ctx, conn, greeting); err != nil {
		return nil, conn.abandon(d.withRemedy(err))
	}
	return conn, nil
}

func (d *Dialer) password(ctx context.Context) (string, error) {
	if d.options.Passwords == nil {
		return d.options.Password, nil
	}
	password, err := d.options.Passwords.Password(ctx)
	if err != nil {
		return "", transientError{err}
	}
	return password, nil
}

// ifRotating lets a refused password be tried again if earlier ones from the same place were good: the server and the
// store of secrets do not change at the same moment.
func (d *Dialer) ifRotating(err error) error {
	if d.options.Passwords != nil && d.hasLoggedIn.Load() && ErrorCode(err) == mysql.ER_ACCESS_DENIED_ERROR {
		// Only the text is kept, or the error would pass for a missing grant.
		return transientError{errors.New(err.Error())}
	}
	return err
}

func (d *Dialer) open(ctx context.Context) (net.Conn, error) {
	if d.tunnel != nil {
		return d.tunnel.dial(ctx, d.network, d.address)
	}
	conn, err := dialDirect(ctx, d.network, d.address)
	switch {
	case err == nil:
		return conn, nil
	case d.network == "unix":
		return nil, fmt.Errorf("%w: check socket, and that the server is running", err)
	}
	return nil, fmt.Errorf("%w: check host and port, and that the server is running and no firewall is in the way", err)
}

func dialDirect(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout:         connectTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 20 * time.Second, Interval: 10 * time.Second, Count: 4},
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err == nil {
		return conn, nil
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err // the caller names the address
	}
	// The cause is kept as text: a timeout here would otherwise pass for the end of the caller's context.
	return nil, transientError{errors.New(strings.TrimPrefix(err.Error(), "connect: "))}
}
