package source

import (
	"context"
	"fmt"
	"slices"
)

// Server holds the facts about a server that do not change during a session.
type Server struct {
	MariaDB             bool
	Version             string
	Major, Minor, Patch int
	ID                  uint32
	// Identity is server_uuid, or "mariadb-<server_id>".
	Identity string
	// Address is the host name and port that the server gives itself. It tells apart servers that share an
	// Identity, as the nodes of a Galera cluster often do, but may change at a restart.
	Address string
	// FoldsNames is true when the names of databases and tables ignore case.
	FoldsNames bool
	// Relative is empty for MySQL and MariaDB themselves.
	Relative Relative
}

// AtLeast reports whether the server's version is the given one or later.
func (s Server) AtLeast(major, minor, patch int) bool {
	return slices.Compare([]int{s.Major, s.Minor, s.Patch}, []int{major, minor, patch}) >= 0
}

const (
	// A server can be set to ignore the character set that the login names.
	setNames = "SET NAMES utf8mb4"
	// MariaDB skips comments meant for MySQL 5.7 and later, and MySQL skips those marked M.
	identifySQL = "SELECT VERSION(), @@server_id, @@lower_case_table_names, 0 /*M! + 1 */, @@hostname, @@port" +
		" /*!50700 , @@server_uuid */ LIMIT 1"
)

// identify asks the server itself, because a proxy's greeting names a version of its own.
func (c *Conn) identify(ctx context.Context) error {
	row, err := c.queryRow(ctx, identifySQL)
	if err != nil {
		return err
	}
	s := Server{Version: row.Text(0), ID: uint32(row.Int(1)), FoldsNames: row.Int(2) != 0, MariaDB: row.Int(3) == 1}
	s.Address = row.Text(4) + ":" + row.Text(5)
	_, _ = fmt.Sscanf(s.Version, "%d.%d.%d", &s.Major, &s.Minor, &s.Patch) // what is missing stays 0
	switch {
	case s.MariaDB:
		s.Identity = fmt.Sprintf("mariadb-%d", s.ID)
	case len(row) > 6:
		s.Identity = row.Text(6)
	default:
		return fmt.Errorf("the server's version is %s: the tap needs MySQL 5.7 or later, or MariaDB", s.Version)
	}
	c.server = s
	return nil
}

// startSession readies a connection that has just logged in.
func (d *Dialer) startSession(ctx context.Context, c *Conn, greeting string) error {
	defer c.forgetExpected()
	if len(d.options.SessionSQLs) == 0 {
		if err := c.expectOpening(ctx); err != nil {
			return err
		}
	}
	if err := c.Exec(ctx, setNames); err != nil {
		return err
	}
	if err := c.identify(ctx); err != nil {
		return err
	}
	if err := c.recognize(ctx, greeting); err != nil {
		return err
	}
	if len(d.options.SessionSQLs) > 0 {
		if err := d.runSessionSQLs(ctx, c); err != nil {
			return err
		}
		if err := c.endTransaction(ctx, "ROLLBACK"); err != nil {
			return err
		}
		if err := c.Exec(ctx, "UNLOCK TABLES"); err != nil && !isRefusal(err) {
			return err
		}
	}
	return c.applySettings(ctx)
}

// endTransaction commits or rolls back, whatever completion_type says. A relative has neither that nor the words for it.
func (c *Conn) endTransaction(ctx context.Context, verb string) error {
	if c.server.Relative == "" {
		verb += " AND NO CHAIN NO RELEASE"
	}
	return c.Exec(ctx, verb)
}

func (d *Dialer) runSessionSQLs(ctx context.Context, c *Conn) error {
	for i, sql := range d.options.SessionSQLs {
		err := c.Exec(ctx, sql)
		if err == nil {
			continue
		}
		if c.Closed() || ErrorCode(err) == 0 {
			return fmt.Errorf("statement %d of session_sqls: %w", i+1, err)
		}
		d.warnings.once(fmt.Sprintf("statement %d of session_sqls failed and is skipped: %v", i+1, err))
	}
	return nil
}
