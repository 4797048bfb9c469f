package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// ErrSilent is wrapped by the error of a call that heard nothing from the server for too long.
var ErrSilent = errors.New("the server was silent")

var (
	errProtocol = errors.New("the server's reply does not follow the MySQL protocol")
	errClosed   = transientError{errors.New("the connection to the server is closed")}
)

// Error numbers that go-mysql has no name for.
const (
	codeMariaDBConnectionKilled = 1927
	codeSecureTransportRequired = 3159
	codeClientInactive          = 4031
)

// serverError is an error that the server sent.
type serverError struct {
	code    int
	message string
}

func (e *serverError) Error() string {
	return fmt.Sprintf("%s (error %d)", strings.Join(strings.Fields(e.message), " "), e.code)
}

func parseServerError(packet []byte) error {
	if len(packet) < 3 {
		return errProtocol
	}
	message := packet[3:]
	if len(message) >= 6 && message[0] == '#' {
		message = message[6:] // the SQLSTATE
	}
	return &serverError{int(binary.LittleEndian.Uint16(packet[1:])), strings.ToValidUTF8(string(message), "?")}
}

// transientError marks a failure of the network.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func lost(cause error) error {
	// io.EOF is left out of the chain so that no caller can take it for a regular end.
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		cause = errors.New("the other side closed it")
	}
	return transientError{fmt.Errorf("the connection to the server was lost: %w", cause)}
}

// ErrorCode gives the number of the server's error in err, or 0.
func ErrorCode(err error) int {
	if sent, ok := errors.AsType[*serverError](err); ok {
		return sent.code
	}
	return 0
}

// IsTransient reports whether the same work may succeed on a new connection.
func IsTransient(err error) bool {
	if errors.Is(err, ErrSilent) || errors.As(err, new(transientError)) || endsSession(err) || isAtConnectionLimit(err) {
		return true
	}
	switch ErrorCode(err) {
	case mysql.ER_QUERY_INTERRUPTED, mysql.ER_FILSORT_ABORT, mysql.ER_LOCK_DEADLOCK, mysql.ER_LOCK_WAIT_TIMEOUT,
		mysql.ER_CANT_CREATE_THREAD,
		mysql.ER_TABLE_DEF_CHANGED, mysql.ER_NEED_REPREPARE:
		return true
	}
	return false
}

// isAtConnectionLimit reports whether a login failed because the server or the account has all the connections that it may.
func isAtConnectionLimit(err error) bool {
	switch ErrorCode(err) {
	case mysql.ER_CON_COUNT_ERROR, mysql.ER_TOO_MANY_USER_CONNECTIONS:
		return true
	case mysql.ER_USER_LIMIT_REACHED:
		// The limits for each hour have the same number.
		return strings.Contains(err.Error(), "max_user_connections")
	}
	return false
}

// endsSession reports whether the server hangs up after sending this error.
func endsSession(err error) bool {
	switch ErrorCode(err) {
	case mysql.ER_SERVER_SHUTDOWN, mysql.ER_ABORTING_CONNECTION, mysql.ER_NEW_ABORTING_CONNECTION,
		mysql.ER_NET_READ_ERROR, mysql.ER_NET_READ_INTERRUPTED, mysql.ER_NET_ERROR_ON_WRITE,
		mysql.ER_NET_WRITE_INTERRUPTED, codeMariaDBConnectionKilled:
		return true
	case codeClientInactive:
		// MariaDB gives this number to another error.
		return strings.Contains(err.Error(), "wait_timeout")
	}
	return false
}

// isRefusal reports whether the server turned a statement down, and would do so again.
func isRefusal(err error) bool { return ErrorCode(err) != 0 && !IsTransient(err) }

// IsRefusal is isRefusal for other packages.
func IsRefusal(err error) bool { return isRefusal(err) }

// isDenied reports whether the user lacks a privilege.
func isDenied(err error) bool {
	switch ErrorCode(err) {
	case mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR,
		mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR:
		return true
	}
	return false
}
