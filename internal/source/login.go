package source

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

const connectionsNeeded = "the tap needs one connection, and LOG_BASED up to three"

var (
	errNotMySQL  = errors.New("what answers there is not a MySQL server: check host and port")
	errCleartext = errors.New("the server asks for the password in clear text, which the tap sends only over TLS: " +
		"enable TLS on the server and set ssl_mode to VERIFY_IDENTITY, VERIFY_CA or REQUIRED")
)

// login authenticates, and gives the stream to speak on: the transport itself, or TLS over it. It also gives the
// version that the greeting names.
func (d *Dialer) login(ctx context.Context, transport net.Conn, password string) (stream net.Conn, version string, err error) {
	_ = transport.SetDeadline(time.Now().Add(connectTimeout))
	stop := context.AfterFunc(ctx, func() { _ = transport.Close() })
	defer stop()

	watched := &loginConn{Conn: transport, reader: bufio.NewReaderSize(transport, 64<<10)}
	config, err := d.chooseTLS(watched)
	if err != nil {
		return nil, "", d.explainLogin(err, watched, false)
	}
	watched.screening = config == nil
	stream, err = d.authenticate(ctx, watched, config, password)
	if err != nil {
		return nil, "", d.explainLogin(err, watched, config != nil)
	}
	if secure, ok := stream.(*tls.Conn); ok && secure.ConnectionState().Version < tls.VersionTLS12 {
		d.warnings.once(fmt.Sprintf("the server offers only %s, which is obsolete: enable TLS 1.2 there, or upgrade it",
			tls.VersionName(secure.ConnectionState().Version)))
	}
	watched.screening, watched.finished = false, true
	return stream, watched.version, nil
}

// chooseTLS looks at the server's greeting, and gives nil for a plain connection.
func (d *Dialer) chooseTLS(conn *loginConn) (*tls.Config, error) {
	greeting, err := conn.peekPacket()
	if err != nil {
		return nil, err
	}
	if greeting[0] == errorHeader {
		return nil, parseServerError(greeting)
	}
	// After the version come a connection id, half of the salt, a filler and the capabilities.
	const capabilitiesAt = 4 + 8 + 1
	version, rest, _ := bytes.Cut(greeting, []byte{0})
	conn.version = string(version)
	if greeting[0] != mysql.ClassicProtocolVersion || len(rest) < capabilitiesAt+2 {
		return nil, errNotMySQL
	}
	offered := uint32(binary.LittleEndian.Uint16(rest[capabilitiesAt:]))&mysql.CLIENT_SSL != 0
	switch {
	case d.mode == tlsDisabled:
		return nil, nil
	case d.mode == tlsPreferred && (!offered || d.network == "unix" && len(d.tls.Certificates) == 0):
		return nil, nil
	case !offered:
		return nil, fmt.Errorf("ssl_mode is %s but the server does not offer TLS: enable it there, or set ssl_mode to PREFERRED", d.mode)
	}
	return d.tls, nil
}

func (d *Dialer) authenticate(ctx context.Context, conn net.Conn, config *tls.Config, password string) (stream net.Conn, err error) {
	defer func() {
		// go-mysql indexes into the server's packets unchecked.
		if recover() != nil {
			err = errProtocol
		}
	}()
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	session, err := client.ConnectWithDialer(ctx, d.network, d.address, d.options.User, password, d.options.Database, dial,
		func(c *client.Conn) error {
			c.BufferSize = 4096
			c.SetTLSConfig(config)
			c.SetAttributes(map[string]string{"program_name": "tap-mysql"})
			// Without these, every server frames commands and results alike.
			c.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES | mysql.CLIENT_DEPRECATE_EOF)
			// go-mysql's default collation exists only in MySQL 8.
			return errors.Join(c.SetCollation("utf8mb4_general_ci"), c.SetCapability(mysql.CLIENT_MULTI_RESULTS))
		})
	if err != nil {
		return nil, err
	}
	return session.Conn.Conn, nil
}

// explainLogin gives the cause of a failed login and its remedy.
func (d *Dialer) explainLogin(err error, conn *loginConn, secure bool) error {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		err = &serverError{int(refusal.Code), refusal.Message}
	}
	if untrusted, ok := errors.AsType[certificateError](err); ok {
		return untrusted
	}
	switch {
	case ErrorCode(err) != 0:
		return d.withRemedy(err)
	case unknownPlugin(err) != "":
		return fmt.Errorf("the account logs in by the %s plugin, which the tap does not have: run ALTER USER %s@'HOST' IDENTIFIED BY 'PASSWORD', "+
			"or make the tap an account of its own", unknownPlugin(err), Literal(d.options.User))
	case errors.Is(conn.failure, errCleartext), errors.Is(conn.failure, errNotMySQL):
		return conn.failure
	case errors.Is(conn.failure, os.ErrDeadlineExceeded):
		return fmt.Errorf("%w for %s during the login: check that host and port lead to a MySQL server", ErrSilent, connectTimeout)
	case secure && tlsComplaint(err) != "":
		return fmt.Errorf("TLS failed (%s): check ssl_cert and ssl_key, and the server's tls_version and ssl_cipher", tlsComplaint(err))
	case conn.failure != nil:
		return fmt.Errorf("during the login, %w: check host and port, any ssl_cert, and the server's error log", lost(conn.failure))
	}
	return err
}

// unknownPlugin finds a plugin's name in an error from go-mysql, which keeps only its text.
func unknownPlugin(err error) string {
	_, rest, _ := strings.Cut(err.Error(), "auth plugin '")
	name, _, _ := strings.Cut(rest, "'")
	return name
}

// withRemedy adds what to do about the server's refusal of a session.
func (d *Dialer) withRemedy(err error) error {
	var remedy string
	switch ErrorCode(err) {
	case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_NO_PASSWORD_ERROR:
		remedy = "check user and password, and whether the account requires TLS or a client certificate"
		if d.options.Passwords != nil {
			remedy = d.options.Passwords.Advice()
		}
	case mysql.ER_PLUGIN_IS_NOT_LOADED:
		// The server answers so for some users that do not exist, too.
		remedy = "check user, and that the account's authentication plugin is enabled on the server"
	case mysql.ER_BAD_DB_ERROR:
		remedy = "correct the database setting, or leave it out"
	case mysql.ER_DBACCESS_DENIED_ERROR:
		remedy = "correct the database setting, or grant the user SELECT on that database"
	case mysql.ER_HOST_NOT_PRIVILEGED:
		remedy = "create the account for the host that the tap connects from"
	case mysql.ER_HOST_IS_BLOCKED:
		remedy = "clear the server's host cache"
	case mysql.ER_MUST_CHANGE_PASSWORD, mysql.ER_MUST_CHANGE_PASSWORD_LOGIN:
		remedy = "set a new password with ALTER USER"
	case mysql.ER_CON_COUNT_ERROR, mysql.ER_TOO_MANY_USER_CONNECTIONS:
		remedy = "end other sessions, or raise the limit with SET GLOBAL; " + connectionsNeeded
	case mysql.ER_USER_LIMIT_REACHED:
		remedy = "end the account's other sessions, or raise its limit with ALTER USER; " + connectionsNeeded
	case codeSecureTransportRequired:
		remedy = "turn TLS on by setting ssl_mode to REQUIRED or stronger"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, remedy)
}

// loginConn stands between go-mysql and the transport. It lets the greeting be seen before TLS is chosen,
// keeps the cause of a failure, which go-mysql flattens to text, and holds back a request for a clear-text
// password, which go-mysql would obey.
type loginConn struct {
	net.Conn
	reader *bufio.Reader
	// screening is true during a login without TLS.
	screening bool
	// screened counts the unread bytes of the packet that was last let through.
	screened int
	failure  error
	finished bool
	version  string
}

func (c *loginConn) Read(p []byte) (int, error) {
	if !c.screening {
		n, err := c.reader.Read(p)
		return n, c.note(err)
	}
	if c.screened == 0 {
		packet, err := c.peekPacket()
		if err != nil {
			return 0, err
		}
		if packet[0] == endHeader && bytes.HasPrefix(packet[1:], []byte(mysql.AUTH_CLEAR_PASSWORD)) {
			return 0, c.note(errCleartext)
		}
		c.screened = headerSize + len(packet)
	}
	n, err := c.reader.Read(p[:min(len(p), c.screened)])
	c.screened -= n
	return n, err
}

// peekPacket gives the next packet without consuming it.
func (c *loginConn) peekPacket() ([]byte, error) {
	header, err := c.reader.Peek(headerSize)
	if err != nil {
		return nil, c.note(err)
	}
	size := int(binary.LittleEndian.Uint32(header) & fullFrame)
	if size == 0 || headerSize+size > c.reader.Size() {
		return nil, c.note(errNotMySQL)
	}
	packet, err := c.reader.Peek(headerSize + size)
	if err != nil {
		return nil, c.note(err)
	}
	return packet[headerSize:], nil
}

func (c *loginConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.note(err)
}

func (c *loginConn) note(err error) error {
	if err != nil && !c.finished {
		c.failure = err
	}
	return err
}
