package testserver

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
)

var databaseCount atomic.Int64

// Exec runs one or more statements in a session of their own. With args it takes only one.
func (s *Server) Exec(t testing.TB, statements string, args ...any) {
	t.Helper()
	if _, err := s.DB.ExecContext(context.Background(), statements, args...); err != nil {
		t.Fatalf("%s: %v\nin: %.2000s", s.Flavor, err, statements)
	}
}

// RunScript runs a file through the server's command-line client, which understands DELIMITER.
func (s *Server) RunScript(t testing.TB, path string) {
	t.Helper()
	script, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer script.Close()
	if err := s.runClient(script); err != nil {
		t.Fatal(err)
	}
}

func (s *Server) runClient(script io.Reader, args ...string) error {
	program := "mysql"
	if s.Flavor == MariaDB {
		program = "mariadb"
	}
	login := []string{"--no-defaults", "--default-character-set=utf8mb4", "--socket=" + s.Socket, "--user=" + s.User}
	client := exec.Command(filepath.Join(s.bin, program), append(login, args...)...)
	client.Env = append(os.Environ(), "MYSQL_PWD="+s.Password)
	client.Stdin = script
	return run(client)
}

// Value returns the first column of a query's first row as text, and "" for NULL.
func (s *Server) Value(t testing.TB, query string) string {
	t.Helper()
	rows := s.Rows(t, query)
	if len(rows) == 0 {
		t.Fatalf("%s: no row from: %s", s.Flavor, query)
	}
	return rows[0][0]
}

// Rows returns a query's result as text, with "" for NULL.
func (s *Server) Rows(t testing.TB, query string) [][]string {
	t.Helper()
	rows, err := s.textRows(query)
	if err != nil {
		t.Fatalf("%s: %v\nin: %.2000s", s.Flavor, err, query)
	}
	return rows
}

func (s *Server) textRows(query string) ([][]string, error) {
	rows, err := s.DB.QueryContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// NewDatabase creates an empty database that lasts as long as the server, and returns its name,
// which needs no quoting and is never a prefix of another.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("db%05d", databaseCount.Add(1))
	s.Exec(t, "CREATE DATABASE "+name)
	return name
}

// Session returns one connection, for transactions and session settings. It ends with the test.
func (s *Server) Session(t testing.TB) *sql.Conn {
	t.Helper()
	conn, err := s.DB.Conn(context.Background())
	if err != nil {
		t.Fatalf("%s: %v", s.Flavor, err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
