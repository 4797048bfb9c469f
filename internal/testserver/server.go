// Package testserver runs throwaway MySQL and MariaDB servers on loopback, for tests only.
package testserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	user     = "tester"
	password = "throwaway-Pa55word"
	// patience bounds every wait. It is long because it only matters when something is broken.
	patience = 2 * time.Minute
)

// Server is a running server. Its User has every privilege, over TCP and the socket alike.
type Server struct {
	Flavor   Flavor
	Host     string
	Port     int
	Socket   string
	User     string
	Password string
	// Dir is the data directory. It holds the binary logs and, on MySQL, the generated certificates.
	Dir string
	// DB takes several statements at once. It keeps no idle connection, so USE and SET last for one
	// call and cannot leak into another test; Session is for more than that.
	DB *sql.DB

	tool    Flavor
	bin     string
	scratch string
	id      int
	flags   []string
	process *Process
}

// Start runs a private server with its own UUID and server id until the test ends. The flags
// override the defaults: log on, ROW format, GTIDs on, utf8mb4, UTC.
func Start(t testing.TB, f Flavor, flags ...string) *Server {
	t.Helper()
	s, err := start(f, flags)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.destroy)
	return s
}

// Stop shuts the server down cleanly and keeps its data.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	if err := s.shutDown(); err != nil {
		t.Fatal(err)
	}
}

// Restart stops the server if it runs, and starts it on the same port and data. The flags follow
// those given to Start, and last until the next Restart.
func (s *Server) Restart(t testing.TB, flags ...string) {
	t.Helper()
	s.Stop(t)
	if err := s.launch(flags); err != nil {
		t.Fatal(err)
	}
}

func start(f Flavor, flags []string) (*Server, error) {
	s, err := newServer(f)
	if err != nil {
		return nil, err
	}
	s.flags = flags
	if err := s.boot(); err != nil {
		s.destroy()
		return nil, err
	}
	return s, nil
}

func newServer(f Flavor) (*Server, error) {
	tool := f
	if f == MariaDB118 || f == MariaDB && os.Getenv("TAP_NEWER_MARIADB") != "" {
		f, tool = MariaDB, MariaDB118
	}
	home, err := installTool(string(tool))
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	scratch, err := ScratchDir()
	if err != nil {
		return nil, err
	}
	return &Server{
		Flavor: f, Host: loopback, Port: port, User: user, Password: password,
		Socket: filepath.Join(scratch, "socket"), Dir: filepath.Join(scratch, "data"),
		tool: tool, bin: filepath.Join(home, "bin"), scratch: scratch, id: 1 + rand.IntN(1<<30),
	}, nil
}

func (s *Server) boot() error {
	template, err := s.template()
	if err != nil {
		return err
	}
	if err := errors.Join(os.CopyFS(s.Dir, os.DirFS(template)), s.open()); err != nil {
		return err
	}
	for {
		err := s.launch(nil)
		// Another test process can take the port between the choice and the bind.
		if err == nil || !strings.Contains(err.Error(), "Bind on TCP/IP port") {
			return err
		}
		if s.Port, err = FreePort(); err != nil {
			return err
		}
	}
}

// open connects by the socket, which cannot lead to anyone else's server.
func (s *Server) open() error {
	config := mysql.NewConfig()
	config.Net, config.Addr = "unix", s.Socket
	config.User, config.Passwd = s.User, s.Password
	config.MultiStatements = true
	config.MaxAllowedPacket = 1 << 30
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	s.DB = sql.OpenDB(connector)
	s.DB.SetMaxIdleConns(0)
	return nil
}

func (s *Server) launch(flags []string) error {
	log, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	defer log.Close()
	own := []string{
		"--port=" + strconv.Itoa(s.Port),
		"--server-id=" + strconv.Itoa(s.id),
		"--socket=" + s.Socket,
		"--pid-file=" + filepath.Join(s.scratch, "pid"),
		"--tmpdir=" + s.scratch,
	}
	if s.Flavor == MySQL57 {
		// This build does not find the texts of its errors by itself.
		own = append(own, "--lc-messages-dir="+filepath.Join(s.bin, "..", "share", "mysql"))
	}
	cmd := exec.Command(s.Flavor.daemon(s.bin),
		slices.Concat(s.Flavor.storageFlags(s.Dir), s.Flavor.serviceFlags(), own, s.flags, flags)...)
	cmd.Env = append(os.Environ(), "TZ=UTC")
	cmd.Stdout, cmd.Stderr = log, log
	process, err := Spawn(cmd)
	if err != nil {
		return err
	}
	s.process = process
	return s.awaitReady()
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		err := s.DB.PingContext(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-s.process.Exited():
			return s.withLog("exited while starting")
		case <-ctx.Done():
			return s.withLog("does not answer: " + err.Error())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) shutDown() error {
	s.process.Signal(syscall.SIGTERM)
	select {
	case <-s.process.Exited():
		return nil
	case <-time.After(patience):
		return s.withLog("does not shut down")
	}
}

func (s *Server) destroy() {
	if s.process != nil {
		s.process.Kill()
	}
	if s.DB != nil {
		_ = s.DB.Close()
	}
	_ = os.RemoveAll(s.scratch)
}

func (s *Server) logPath() string { return filepath.Join(s.scratch, "log") }

func (s *Server) withLog(problem string) error {
	log, _ := os.ReadFile(s.logPath())
	return fmt.Errorf("%s %s; its log:\n%s", s.Flavor, problem, log)
}
