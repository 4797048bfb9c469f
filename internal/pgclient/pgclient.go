// Package pgclient connects to PostgreSQL, with errors that name the remedy and never the password.
package pgclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const connectTimeout = 30 * time.Second

// scheme also takes the SQLAlchemy spelling that the targets' own settings use.
var scheme = regexp.MustCompile(`(?i)^postgres(ql)?(\+\w+)?://`)

// Address gives a URL as pgconn reads it, and reports whether it is one of PostgreSQL.
func Address(url string) (address string, ok bool) {
	prefix := scheme.FindString(url)
	return "postgres://" + url[len(prefix):], prefix != ""
}

// Quote gives a name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// NoPrivilege is the State of an error for want of a grant.
const NoPrivilege = "42501"

// State gives the SQLSTATE of the server's error, and "" for any other.
func State(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Connect opens a session in UTF-8. Its errors send the reader to place, which is where the address was given.
func Connect(ctx context.Context, config *pgconn.Config, place string) (*pgconn.PgConn, error) {
	config = config.Copy()
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("cannot connect to PostgreSQL: %s", advice(err, place))
}

// advice quotes no part of the error, because a URL that was split in the wrong place puts pieces
// of the password into the names of the host and the database.
func advice(err error, place string) string {
	var refusal *pgconn.PgError
	switch {
	case errors.As(err, &refusal) && strings.HasPrefix(refusal.Code, "28"):
		return "it refused the user or the password; check them in " + place + " or PGPASSWORD, and check pg_hba.conf"
	case refusal != nil && refusal.Code == "3D000":
		return "the database does not exist; check its name in " + place
	case refusal != nil && refusal.Code == "42704":
		return "it does not know a parameter; check what follows the ? in " + place
	case refusal != nil && refusal.Code == "53300":
		return "it has no free connection; close some, or raise the limit of the server or the user"
	case refusal != nil:
		return "it refused the connection with SQLSTATE " + refusal.Code + "; see the server's log"
	case errors.As(err, new(*net.DNSError)):
		return "the host name is not known; check it in " + place
	case pgconn.Timeout(err) || os.IsTimeout(err):
		return "it did not answer in time; check the host and port in " + place
	case errors.As(err, new(*net.OpError)):
		return "nothing accepts connections there; check the host and port in " + place
	default:
		return "the handshake failed; check the port, sslmode and certificates in " + place
	}
}
