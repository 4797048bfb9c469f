package source

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
)

func usesTLS(t *testing.T, conn *Conn) bool {
	t.Helper()
	return queryRow(t, conn, "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Text(1) != ""
}

func TestRefusalsNameCauseAndRemedy(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		for _, mode := range []string{"DISABLED", "PREFERRED"} {
			o := optionsFor(s)
			o.TLS.Mode, o.Password = mode, "not-the-password"
			if refused(t, o, "error 1045", "check user and password") {
				t.Error("a wrong password counts as transient")
			}
		}
		o := optionsFor(s)
		o.Database = "nowhere"
		refused(t, o, "error 1049", "database setting")
	})
}

func TestNoServerThere(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	o := Options{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, Password: "secret"}
	go func() {
		for _, greeting := range []string{"220 ready for mail\r\n", ""} {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Write([]byte(greeting))
				_ = conn.Close()
			}
		}
	}()
	refused(t, o, "not a MySQL server", "host and port")
	hangUpIsTransient := refused(t, o, "during the login")
	check(t, listener.Close())
	if !hangUpIsTransient || !refused(t, o, "refused", "host and port") {
		t.Error("a server that is restarting does not count as transient")
	}
	o.Socket = filepath.Join(t.TempDir(), "none")
	refused(t, o, o.Socket, "check socket")
}

func TestColdPasswordCacheOnEveryTransport(t *testing.T) {
	onEveryFlavor(t, func(t *testing.T, s *testserver.Server) {
		// A new account is not in caching_sha2_password's cache.
		plain, preferred, socket := newUser(t, s, "cold1"), newUser(t, s, "cold2"), newUser(t, s, "cold3")
		plain.TLS.Mode, socket.Socket = "DISABLED", s.Socket
		offersTLS := s.Flavor != testserver.MariaDB && s.Flavor != testserver.MySQL57
		for range 2 {
			if usesTLS(t, dial(t, plain)) || usesTLS(t, dial(t, socket)) || usesTLS(t, dial(t, preferred)) != offersTLS {
				t.Error("TLS is not as asked")
			}
		}
	})
}

func TestAuthenticationPlugins(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("token/", 200)
	for _, c := range []struct {
		flavor          testserver.Flavor
		user, install   string
		identified, key string
	}{
		{testserver.MariaDB, "edwards", "INSTALL SONAME 'auth_ed25519'", "VIA ed25519 USING PASSWORD('pw')", "pw"},
		{testserver.MariaDB, "lengthy", "", "BY '" + long + "'", long},
		{testserver.MySQL80, "native", "", "WITH mysql_native_password BY 'pw'", "pw"},
		{testserver.MySQL84, "sha", "", "WITH sha256_password BY 'pw'", "pw"},
		{testserver.MySQL84, "blank", "", "BY ''", ""},
	} {
		s := testserver.Shared(t, c.flavor)
		if c.install != "" {
			s.Exec(t, c.install)
		}
		s.Exec(t, "CREATE USER "+c.user+" IDENTIFIED "+c.identified)
		for _, mode := range []string{"DISABLED", "PREFERRED"} {
			o := Options{Host: s.Host, Port: s.Port, User: c.user, Password: c.key, TLS: TLSOptions{Mode: mode}}
			if _, err := tryDial(t, o); err != nil {
				t.Errorf("%s on %s, %s: %v", c.user, c.flavor, mode, err)
			}
		}
	}
}

func TestClearTextTokenGoesOnlyOverTLS(t *testing.T) {
	t.Parallel()
	// Only MySQL 5.7 comes with a plugin that asks for clear text, as IAM authentication does.
	plugins := filepath.Join(testserver.Tool(t, string(testserver.MySQL57)), "..", "lib", "plugin")
	authority := issue(t, nil, "authority")
	s := testserver.Start(t, testserver.MySQL57, append(tlsFlags(t, authority, issue(t, authority, "server")), "--plugin-dir="+plugins)...)
	o := optionsFor(s)
	o.User, o.Password = "iam", strings.Repeat("token/", 200)
	s.Exec(t, "INSTALL PLUGIN cleartext_plugin_server SONAME 'auth_test_plugin.so'; CREATE USER iam IDENTIFIED WITH cleartext_plugin_server AS "+Literal(o.Password))
	if !usesTLS(t, dial(t, o)) {
		t.Error("the token was sent without TLS")
	}
	o.TLS.Mode = "DISABLED"
	refused(t, o, "clear text", "ssl_mode")
}
