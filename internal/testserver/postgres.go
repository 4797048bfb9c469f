package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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
}

// StartPostgres runs a private PostgreSQL until the test ends.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	bin, err := filepath.EvalSymlinks(Tool(t, "postgres"))
	must(err)
	port, err := FreePort()
	must(err)
	scratch, err := ScratchDir()
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, program), append(args, "-D", "data")...)
		cmd.Dir = scratch
		must(dropRoot(cmd, scratch))
		return cmd
	}

	must(run(command("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C", "--username="+user)))
	log, err := os.Create(filepath.Join(scratch, "log"))
	must(err)
	defer log.Close()
	daemon := command("postgres", "-h", loopback, "-p", strconv.Itoa(port), "-k", scratch, "-F", "-c", "timezone=UTC")
	daemon.Stderr = log
	process, err := Spawn(daemon)
	must(err)
	t.Cleanup(func() {
		process.Signal(syscall.SIGQUIT) // Unlike SIGKILL, this ends its children and frees its shared memory.
		<-process.Exited()
	})

	p := &Postgres{Host: loopback, Port: port, User: user, Password: password, Database: "postgres"}
	if err := p.awaitReady(process); err != nil {
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("PostgreSQL does not answer: %v; its log:\n%s", err, text)
	}
	return p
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
