package binlog

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/source"
)

const resyncRemedy = "to go on past it, run `tap-mysql state resync`"

// damageError is something in the log that no later run will be able to read either.
type damageError string

func (d damageError) Error() string { return string(d) }

const (
	errMalformed damageError = "the event is malformed"
	errChecksum  damageError = "an event fails its checksum, so the file or the network has damaged it"
)

// isUnreadable reports whether the error comes from what a file holds or lacks. The server gives one code for a
// file that is damaged and for one that has just been purged.
func isUnreadable(err error) bool {
	return errors.As(err, new(damageError)) || source.ErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG
}

// unreadableError gives the way past a part of the log.
type unreadableError struct {
	cause error
	// inHead is true if no position in the file can be had, so that the server must start another.
	inHead bool
}

func (u *unreadableError) Unwrap() error { return u.cause }

func (u *unreadableError) Error() string {
	if u.inHead {
		return fmt.Sprintf("%v; to go on past it, run FLUSH BINARY LOGS on the server, and then `tap-mysql state resync`", u.cause)
	}
	return fmt.Sprintf("%v; %s", u.cause, resyncRemedy)
}

func withRemedy(err error) error {
	if isUnreadable(err) {
		return &unreadableError{cause: err}
	}
	return err
}
