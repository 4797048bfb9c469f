package source

import (
	"bytes"
	"log"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
)

// logged collects what the default logger is given, by all tests together.
var logged lockedBuffer

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) count(text string) int {
	b.Lock()
	defer b.Unlock()
	return strings.Count(b.text.String(), text)
}

func TestMain(m *testing.M) {
	log.SetOutput(&logged)
	testserver.Main(m)
}

func onEveryFlavor(t *testing.T, test func(*testing.T, *testserver.Server)) {
	t.Parallel()
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, testserver.Shared(t, flavor))
		})
	}
}

func optionsFor(s *testserver.Server) Options {
	return Options{Host: s.Host, Port: s.Port, User: s.User, Password: s.Password}
}

// newUser creates an account with the given grants, such as "SELECT ON shop.*".
func newUser(t testing.TB, s *testserver.Server, name string, grants ...string) Options {
	t.Helper()
	o := optionsFor(s)
	o.User = name
	s.Exec(t, "CREATE USER "+name+" IDENTIFIED BY "+Literal(o.Password))
	for _, grant := range grants {
		s.Exec(t, "GRANT "+grant+" TO "+name)
	}
	return o
}

func tryDial(t testing.TB, o Options) (*Conn, error) {
	dialer, err := NewDialer(o)
	if err != nil {
		return nil, err
	}
	t.Cleanup(dialer.Close)
	conn, err := dialer.Dial(t.Context())
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

func dial(t testing.TB, o Options) *Conn {
	t.Helper()
	conn, err := tryDial(t, o)
	check(t, err)
	return conn
}

// refused checks that connecting fails with one line that has the given words and no secret.
func refused(t *testing.T, o Options, words ...string) (transient bool) {
	t.Helper()
	_, err := tryDial(t, o)
	if err == nil {
		t.Fatalf("connected, want an error with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
	if strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), o.Password) {
		t.Errorf("error %q has a line break or the password", err)
	}
	return IsTransient(err)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func queryRow(t testing.TB, conn *Conn, sql string) Row {
	t.Helper()
	row, err := conn.queryRow(t.Context(), sql)
	check(t, err)
	return row
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
