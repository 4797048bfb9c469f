package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres is a running PostgreSQL, for use as a destination. It accepts any password.
type Postgres struct {
	Host     string
	Port     int
	User     string
	Password string
	Database string
	// Dir is the data directory.
	Dir string

	process *Process
}

// StartPostgres runs a private PostgreSQL until the test ends. Each setting is NAME=value.
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	p, err := startPostgres(settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.destroy)
	return p
}

var sharedPostgres struct {
	once      sync.Once
	server    *Postgres
	err       error
	databases atomic.Int64
}

// SharedPostgres returns a new, empty database on this process's one PostgreSQL.
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	s := &sharedPostgres
	s.once.Do(func() { s.server, s.err = startPostgres(nil) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	p := *s.server
	p.Database = fmt.Sprint("test_", s.databases.Add(1))
	s.server.Exec(t, "CREATE DATABASE "+p.Database+" TEMPLATE template0")
	t.Cleanup(func() { s.server.Exec(t, "DROP DATABASE "+p.Database+" WITH (FORCE)") })
	return &p
}

func stopSharedPostgres() {
	if sharedPostgres.server != nil {
		sharedPostgres.server.destroy()
	}
}

func startPostgres(settings []string) (*Postgres, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	scratch, err := ScratchDir()
	if err != nil {
		return nil, err
	}
	p := &Postgres{Host: loopback, Port: port, User: user, Password: password, Database: "postgres", Dir: filepath.Join(scratch, "data")}
	if err := p.launch(scratch, settings); err != nil {
		text, _ := os.ReadFile(filepath.Join(scratch, "log"))
		p.destroy()
		return nil, fmt.Errorf("PostgreSQL does not answer: %w; its log:\n%s", err, text)
	}
	return p, nil
}

func (p *Postgres) launch(scratch string, settings []string) error {
	tool, err := installTool("postgres")
	if err != nil {
		return err
	}
	bin, err := filepath.EvalSymlinks(filepath.Join(tool, "bin"))
	if err != nil {
		return err
	}
	initdb := exec.Command(filepath.Join(bin, "initdb"), "-D", "data", "--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C", "--username="+user)
	daemon := exec.Command(filepath.Join(bin, "postgres"), "-D", "data", "-h", loopback, "-p", strconv.Itoa(p.Port), "-k", scratch, "-F")
	for _, setting := range append([]string{"timezone=UTC"}, settings...) {
		daemon.Args = append(daemon.Args, "-c", setting)
	}
	initdb.Dir, daemon.Dir = scratch, scratch
	if err := errors.Join(dropRoot(initdb, scratch), dropRoot(daemon, scratch)); err != nil {
		return err
	}
	if err := run(initdb); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(scratch, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	daemon.Stderr = log
	process, err := Spawn(daemon)
	if err != nil {
		return err
	}
	p.process = process
	return p.awaitReady(process)
}

func (p *Postgres) destroy() {
	if p.process != nil {
		p.process.Signal(syscall.SIGQUIT) // Unlike SIGKILL, this ends its children and frees its shared memory.
		<-p.process.Exited()
	}
	_ = os.RemoveAll(filepath.Dir(p.Dir))
}

// WriteFile puts a file in the data directory that only the server may read, as it demands of a private key.
func (p *Postgres) WriteFile(t testing.TB, name string, content []byte) {
	t.Helper()
	p.Exec(t, fmt.Sprintf("SELECT lo_from_bytea(1, '\\x%x'); SELECT lo_export(1, '%s'); SELECT lo_unlink(1)", content, name))
	if err := os.Chmod(filepath.Join(p.Dir, name), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (p *Postgres) awaitReady(process *Process) error {
	for deadline := time.Now().Add(patience); ; {
		_, err := p.query("SELECT 1")
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-process.Exited():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// URL returns a postgres:// address with the login.
func (p *Postgres) URL() string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", p.User, p.Password, address(p.Port), p.Database)
}

// Exec runs one or more statements.
func (p *Postgres) Exec(t testing.TB, statements string) {
	t.Helper()
	p.Rows(t, statements)
}

// Rows returns the last statement's result as text, with "" for NULL.
func (p *Postgres) Rows(t testing.TB, statements string) [][]string {
	t.Helper()
	result, err := p.query(statements)
	if err != nil {
		t.Fatalf("PostgreSQL: %v\nin: %.2000s", err, statements)
	}
	rows := make([][]string, len(result))
	for i, cells := range result {
		for _, cell := range cells {
			rows[i] = append(rows[i], string(cell))
		}
	}
	return rows
}

// Value returns the first column of a query's first row as text, and "" for NULL.
func (p *Postgres) Value(t testing.TB, query string) string {
	t.Helper()
	rows := p.Rows(t, query)
	if len(rows) == 0 {
		t.Fatalf("PostgreSQL: no row from: %s", query)
	}
	return rows[0][0]
}

func (p *Postgres) query(statements string) ([][][]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.URL())
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, statements).ReadAll()
	if err != nil || len(results) == 0 {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}
