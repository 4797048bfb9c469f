package testserver

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// What an Imitation's rules see and may give besides SQL.
const (
	// Dump stands for the command that asks for the binary log.
	Dump = "COM_BINLOG_DUMP"
	// HangUp closes the connection.
	HangUp = "HANG UP"
)

// Imitation stands in front of a real server, as a proxy or a hosted service does. It takes the login itself, in
// clear text over TLS, and then passes each statement through its rules.
type Imitation struct {
	// Rules, if it is set, is called for each connection. Its result gives what to run in place of each statement.
	Rules func() func(sql string) string
	// Admit, if it is set, judges a password, and the connection then has the server's own account.
	Admit func(user, password string) bool
}

// Refusal gives a statement that fails with this error.
func Refusal(code int, message string) string {
	return fmt.Sprintf("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = %d, MESSAGE_TEXT = '%.120s'", code, strings.ReplaceAll(message, "'", "`"))
}

// Listen gives the loopback port on which the imitation serves until the test ends.
func (m Imitation) Listen(t testing.TB, s *Server) int {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		t.Fatal(err)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.serve(conn, secure, s)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func (m Imitation) serve(plain net.Conn, secure *tls.Config, s *Server) {
	defer plain.Close()
	front := tls.Server(plain, secure)
	user, password, err := takeLogin(plain, front)
	if err != nil {
		return
	}
	if m.Admit != nil && m.Admit(user, password) {
		user, password = s.User, s.Password
	}
	const lastOfLogin = 5
	back, err := client.Connect(address(s.Port), user, password, "", func(c *client.Conn) error {
		c.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES | mysql.CLIENT_DEPRECATE_EOF)
		return errors.Join(c.SetCollation("utf8mb4_general_ci"), c.SetCapability(mysql.CLIENT_MULTI_RESULTS))
	})
	if err != nil {
		_ = writePacket(front, lastOfLogin, []byte("\xff\x15\x04#28000Access denied for user "+user))
		return
	}
	defer back.Close()
	_ = writePacket(front, lastOfLogin, []byte{mysql.OK_HEADER, 0, 0, 2, 0, 0, 0})
	go func() {
		_, _ = io.Copy(front, back.Conn.Conn)
		_ = plain.Close()
	}()
	rule := func(sql string) string { return sql }
	if m.Rules != nil {
		rule = m.Rules()
	}
	for command, err := readPacket(front); err == nil; command, err = readPacket(front) {
		if command = rewrite(command, rule); command == nil || writePacket(back.Conn.Conn, 0, command) != nil {
			return
		}
	}
}

// rewrite gives nil to hang up.
func rewrite(command []byte, rule func(string) string) []byte {
	kind, asked := command[0], string(command[1:])
	switch kind {
	case mysql.COM_BINLOG_DUMP:
		asked = Dump
	case mysql.COM_QUERY, mysql.COM_STMT_PREPARE:
	default:
		return command
	}
	switch sql := rule(asked); {
	case sql == asked:
		return command
	case sql == HangUp:
		return nil
	case strings.HasPrefix(sql, "SIGNAL"):
		return append([]byte{mysql.COM_QUERY}, sql...)
	default:
		return append([]byte{kind}, sql...)
	}
}

func takeLogin(plain net.Conn, secure *tls.Conn) (user, password string, err error) {
	const offered = mysql.CLIENT_LONG_PASSWORD | mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_SSL | mysql.CLIENT_SECURE_CONNECTION |
		mysql.CLIENT_TRANSACTIONS | mysql.CLIENT_MULTI_RESULTS | mysql.CLIENT_PLUGIN_AUTH
	capabilities := binary.LittleEndian.AppendUint32(nil, offered)
	// The version, an id and half of the salt; the capabilities around a character set and a status; the rest of the salt.
	greeting := fmt.Appendf(nil, "\x0a8.0.11\x00\x01\x00\x00\x00saltsalt\x00%s\x2d\x02\x00%s\x15%ssaltsaltsalt\x00%s\x00",
		capabilities[:2], capabilities[2:], make([]byte, 10), mysql.AUTH_NATIVE_PASSWORD)
	if err := writePacket(plain, 0, greeting); err != nil {
		return "", "", err
	}
	if _, err := readPacket(plain); err != nil {
		return "", "", err
	}
	answer, err := readPacket(secure)
	if err != nil {
		return "", "", err
	}
	const userAt = 32
	name, _, _ := bytes.Cut(answer[userAt:], []byte{0})
	if err := writePacket(secure, 3, []byte("\xfe"+mysql.AUTH_CLEAR_PASSWORD+"\x00")); err != nil {
		return "", "", err
	}
	answer, err = readPacket(secure)
	return string(name), strings.TrimSuffix(string(answer), "\x00"), err
}

func readPacket(from io.Reader) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	packet := make([]byte, binary.LittleEndian.Uint32(header[:])&uint32(mysql.MaxPayloadLen))
	_, err := io.ReadFull(from, packet)
	return packet, err
}

func writePacket(to io.Writer, sequence byte, packet []byte) error {
	_, err := to.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(packet))|uint32(sequence)<<24), packet...))
	return err
}
