package source

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/testserver"
)

type sshKey struct {
	private, public, fingerprint string
}

func newSSHKey(t *testing.T, key crypto.Signer, passphrase string) sshKey {
	t.Helper()
	if key == nil {
		_, key, _ = ed25519.GenerateKey(nil)
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	check(t, err)
	public, err := ssh.NewPublicKey(key.Public())
	check(t, err)
	return sshKey{string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(public)), ssh.FingerprintSHA256(public)}
}

// startSSHD gives options for a real sshd on loopback, which forwards only to the given server.
func startSSHD(t *testing.T, to *testserver.Server, login sshKey, hostKeys ...sshKey) SSHOptions {
	t.Helper()
	dir := t.TempDir()
	port, err := testserver.FreePort()
	check(t, err)
	address := fmt.Sprintf("127.0.0.1:%d", port)
	config := fmt.Sprintf("ListenAddress %s\nAuthorizedKeysFile %s\nPermitOpen %s:%d\n"+
		"PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxSessions 0\n",
		address, writeFile(t, filepath.Join(dir, "authorized"), login.public), to.Host, to.Port)
	for i, key := range hostKeys {
		config += "HostKey " + writeFile(t, filepath.Join(dir, fmt.Sprint("host", i)), key.private) + "\n"
	}
	if os.Geteuid() == 0 {
		// As root, sshd insists on this empty directory, which its service would have made.
		check(t, os.MkdirAll("/run/sshd", 0o755))
	}
	process, err := testserver.Spawn(exec.Command(filepath.Join(testserver.Tool(t, "sshd"), "sshd"),
		"-D", "-e", "-f", writeFile(t, filepath.Join(dir, "config"), config)))
	check(t, err)
	t.Cleanup(process.Kill)
	await(t, "sshd", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	me, err := user.Current()
	check(t, err)
	return SSHOptions{Host: "127.0.0.1", Port: port, User: me.Username, PrivateKey: login.private}
}

func TestTunnelChecksKeys(t *testing.T) {
	t.Parallel()
	s := testserver.Shared(t, testserver.MySQL84)
	login, stranger := newSSHKey(t, nil, ""), newSSHKey(t, nil, "")
	edwards, rsaKey := newSSHKey(t, nil, ""), newSSHKey(t, issue(t, nil, "host").key, "")
	bastion := startSSHD(t, s, login, edwards, rsaKey)
	through := func(change func(*SSHOptions)) Options {
		o, tunnel := optionsFor(s), bastion
		change(&tunnel)
		o.SSH = &tunnel
		return o
	}
	for _, pin := range []string{edwards.public, rsaKey.fingerprint, stranger.public + "[127.0.0.1]:22 " + rsaKey.public} {
		dial(t, through(func(o *SSHOptions) { o.HostKey = pin }))
	}
	if logged.count(edwards.fingerprint) != 0 {
		t.Error("a pinned key was warned of")
	}
	conn := dial(t, through(func(*SSHOptions) {}))
	if logged.count(edwards.fingerprint) != 1 {
		t.Error("no warning gave the fingerprint")
	}
	if n, err := countRows(t.Context(), conn, manyRows(5)); n != 100000 || err != nil || !usesTLS(t, conn) {
		t.Errorf("got %d rows, %v", n, err)
	}

	for _, pin := range []string{stranger.public, stranger.fingerprint} {
		if refused(t, through(func(o *SSHOptions) { o.HostKey = pin }), edwards.fingerprint, "host_key") {
			t.Error("a wrong host key counts as transient")
		}
	}
	refused(t, through(func(o *SSHOptions) { o.HostKey, o.PrivateKey = edwards.public, stranger.private }), "key was refused")
	elsewhere := through(func(o *SSHOptions) { o.HostKey = edwards.public })
	elsewhere.Port = bastion.Port
	refused(t, elsewhere, "does not forward")
}

func TestTunnelSurvivesABadNetwork(t *testing.T) {
	t.Parallel()
	s := testserver.Shared(t, testserver.MariaDB)
	bastion := startSSHD(t, s, newSSHKey(t, nil, "open sesame"), newSSHKey(t, nil, ""))
	proxy := testserver.NewProxy(t, &testserver.Server{Port: bastion.Port})
	bastion.Port, bastion.Passphrase = proxy.Port, "open sesame"
	o := optionsFor(s)
	o.SSH = &bastion
	dialer, err := NewDialer(o)
	check(t, err)
	defer dialer.Close()
	dialer.tunnel.keepalive = 500 * time.Millisecond
	connect := func() *Conn {
		conn, err := dialer.Dial(t.Context())
		check(t, err)
		t.Cleanup(conn.Close)
		return conn
	}

	conn := connect()
	proxy.Cut()
	if err := conn.Exec(t.Context(), "DO 1"); !IsTransient(err) {
		t.Errorf("a cut tunnel gave %v", err)
	}

	conn, other := connect(), connect()
	proxy.Silence(true)
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if err := other.Exec(brief, "DO 1"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an interrupted query gave %v", err)
	}
	if err := conn.Exec(t.Context(), "DO 1"); !IsTransient(err) || errors.Is(err, ErrSilent) {
		t.Errorf("unanswered keepalives gave %v", err)
	}
	proxy.Silence(false)
	check(t, connect().Exec(t.Context(), "DO 1"))
}

func TestBadSSHSettingsAreInputErrors(t *testing.T) {
	t.Parallel()
	plain, locked := newSSHKey(t, nil, ""), newSSHKey(t, nil, "right")
	for word, settings := range map[string]SSHOptions{
		"is encrypted":     {PrivateKey: locked.private},
		"does not unlock":  {PrivateKey: locked.private, Passphrase: "wrong"},
		"neither PEM":      {PrivateKey: plain.public},
		"cannot be read":   {PrivateKey: plain.private[:80]},
		"neither a public": {PrivateKey: plain.private, HostKey: "yes"},
	} {
		if _, err := NewDialer(Options{SSH: &settings}); !fault.IsInput(err) || !strings.Contains(err.Error(), word) {
			t.Errorf("want %q, got %v", word, err)
		}
	}
}
