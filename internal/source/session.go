package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
}

// AtLeast reports whether the server's version is the given one or later.
func (s Server) AtLeast(major, minor, patch int) bool {
	return slices.Compare([]int{s.Major, s.Minor, s.Patch}, []int{major, minor, patch}) >= 0
}

// identify asks the server itself, because a proxy's greeting names a version of its own.
func (c *Conn) identify(ctx context.Context) error {
	// MariaDB skips comments meant for MySQL 5.7 and later, and MySQL skips those marked M.
	row, err := c.queryRow(ctx, "SELECT VERSION(), @@server_id, @@lower_case_table_names, 0 /*M! + 1 */, @@hostname, @@port"+
		" /*!50700 , @@server_uuid */ LIMIT 1")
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

// settings gives the statement that fixes whatever could alter a value, hide a row or cut a read short.
func settings(s Server) string {
	list := []string{
		"NAMES utf8mb4",
		"time_zone = '+00:00'",
		// A key may hold February 30, and paging has to compare with it.
		"sql_mode = 'ALLOW_INVALID_DATES'",
		"autocommit = 1",
		"timestamp = DEFAULT",
		"sql_select_limit = 18446744073709551615",
		"sql_big_selects = 1",
		"sql_auto_is_null = 0",
		"sql_quote_show_create = 1",
		// A sort looks no further into a value than this, and must see the whole of any key.
		"max_sort_length = 8192",
		// A target may stop reading for hours while it loads.
		"net_write_timeout = 86400",
		"wait_timeout = 86400",
	}
	if s.MariaDB {
		list = append(list, "max_statement_time = 0")
	} else {
		list = append(list, "max_execution_time = 0")
	}
	if s.MariaDB && s.AtLeast(10, 3, 4) {
		list = append(list, "system_versioning_asof = DEFAULT")
	}
	if !s.MariaDB && s.AtLeast(8, 0, 3) {
		// Otherwise row estimates are up to a day old, and reading them writes to the server's cache of them.
		list = append(list, "information_schema_stats_expiry = 0")
	}
	if !s.MariaDB && s.AtLeast(8, 0, 30) {
		list = append(list, "show_gipk_in_create_table_and_information_schema = ON")
	}
	return "SET " + strings.Join(list, ", ")
}

// startSession readies a connection that has just logged in.
func (d *Dialer) startSession(ctx context.Context, c *Conn) error {
	// A server can be set to ignore the character set that the login names.
	if err := c.Exec(ctx, "SET NAMES utf8mb4"); err != nil {
		return err
	}
	if err := c.identify(ctx); err != nil {
		return err
	}
	var statements []string
	if len(d.options.SessionSQLs) > 0 {
		if err := d.runSessionSQLs(ctx, c); err != nil {
			return err
		}
		statements = []string{"ROLLBACK AND NO CHAIN NO RELEASE", "UNLOCK TABLES"}
	}
	for _, sql := range append(statements, settings(c.server), "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED") {
		if err := c.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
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
