package source

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/testserver"
)

type identity struct {
	certificate *x509.Certificate
	key         *rsa.PrivateKey
	certPEM     string
	keyPEM      string
}

// issue makes an authority if issuer is nil.
func issue(t *testing.T, issuer *identity, commonName string, names ...string) *identity {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, DNSNames: names, IsCA: issuer == nil, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if issuer == nil {
		issuer = &identity{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	check(t, err)
	certificate, err := x509.ParseCertificate(der)
	check(t, err)
	return &identity{
		certificate, key,
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}
}

func tlsFlags(t *testing.T, authority, server *identity) []string {
	dir := t.TempDir()
	return []string{
		"--ssl-ca=" + writeFile(t, filepath.Join(dir, "ca"), authority.certPEM),
		"--ssl-cert=" + writeFile(t, filepath.Join(dir, "cert"), server.certPEM),
		"--ssl-key=" + writeFile(t, filepath.Join(dir, "key"), server.keyPEM),
	}
}

func TestTLSModes(t *testing.T) {
	t.Parallel()
	authority, stranger := issue(t, nil, "authority"), issue(t, nil, "stranger")
	server, client, impostor := issue(t, authority, "server", "db.example"), issue(t, authority, "client"), issue(t, stranger, "impostor")
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca"), authority.certPEM)
	flags := append(tlsFlags(t, authority, server), "--require-secure-transport=ON", "--bind-address=::1")
	for _, flavor := range []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			s := testserver.Start(t, flavor, flags...)
			s.Host = "::1"
			certified := newUser(t, s, "certified")
			s.Exec(t, "ALTER USER certified REQUIRE X509")
			with := func(o Options, settings TLSOptions) Options { o.TLS = settings; return o }
			o := optionsFor(s)

			bracketed := o
			bracketed.Host = "[::1]"
			for _, good := range []Options{
				bracketed,
				with(o, TLSOptions{Mode: "required"}),
				with(o, TLSOptions{Mode: "VERIFY_CA", CA: ca}),
				with(o, TLSOptions{Mode: "VERIFY_CA", CA: strings.ReplaceAll(stranger.certPEM+authority.certPEM, "\n", `\n`)}),
				with(o, TLSOptions{Mode: "VERIFY_IDENTITY", CA: authority.certPEM, ServerName: "db.example"}),
				with(certified, TLSOptions{Mode: "VERIFY_CA", CA: ca, Cert: client.certPEM, Key: client.keyPEM}),
			} {
				if !usesTLS(t, dial(t, good)) {
					t.Errorf("mode %q did not use TLS", good.TLS.Mode)
				}
			}
			refused(t, with(o, TLSOptions{Mode: "DISABLED"}), "TLS")
			refused(t, with(o, TLSOptions{Mode: "VERIFY_CA", CA: stranger.certPEM}), "not trusted", "ssl_ca")
			refused(t, with(o, TLSOptions{Mode: "VERIFY_IDENTITY", ServerName: "db.example"}), "not trusted")
			refused(t, with(o, TLSOptions{Mode: "VERIFY_IDENTITY", CA: ca}), "db.example", "internal_hostname")
			refused(t, certified, "client certificate")
			refused(t, with(certified, TLSOptions{Cert: impostor.certPEM, Key: impostor.keyPEM}), "cert")
		})
	}
}

func TestTLSIsNeverWeakerThanAsked(t *testing.T) {
	t.Parallel()
	o := optionsFor(testserver.Shared(t, testserver.MariaDB))
	ca := issue(t, nil, "authority").certPEM
	for _, settings := range []TLSOptions{{Mode: "REQUIRED"}, {Mode: "VERIFY_CA", CA: ca}, {Mode: "VERIFY_IDENTITY"}} {
		o.TLS = settings
		refused(t, o, "does not offer TLS")
	}
}

func TestCertificateNames(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		common, alternative, name string
		matches                   bool
	}{
		{"db.example", "", "DB.example", true},
		{"*.example", "", "db.example", true},
		{"*.example", "", "db.other.example", false},
		{"db.example", "other.example", "db.example", false},
		{"project:instance", "", "project:region:instance", true},
		{"project:instance", "abc.sql.example", "project:region:instance", true},
		{"project:instance", "", "project:region:other", false},
		{"", "", "db.example", false},
	} {
		certificate := &x509.Certificate{Subject: pkix.Name{CommonName: c.common}, DNSNames: strings.Fields(c.alternative)}
		if err := verifyName(certificate, c.name); (err == nil) != c.matches {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if err := verifyName(&x509.Certificate{IPAddresses: []net.IP{net.IPv6loopback}}, "::1"); err != nil {
		t.Error(err)
	}
}

func TestBadTLSSettingsAreInputErrors(t *testing.T) {
	t.Parallel()
	one, other := issue(t, nil, "one"), issue(t, nil, "other")
	_, headless, _ := strings.Cut(one.keyPEM, "\n")
	for word, settings := range map[string]TLSOptions{
		"is unknown":        {Mode: "STRICT"},
		"ssl_ca is not set": {Mode: "VERIFY_CA"},
		"readable file":     {Mode: "VERIFY_CA", CA: filepath.Join(t.TempDir(), "none")},
		"no certificate":    {Mode: "VERIFY_CA", CA: one.keyPEM},
		"needs both":        {Cert: one.certPEM},
		"not a pair":        {Cert: other.certPEM, Key: one.keyPEM},
		"ssl_key is":        {Cert: one.certPEM, Key: headless},
	} {
		_, err := NewDialer(Options{TLS: settings})
		if !fault.IsInput(err) || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), headless[:20]) {
			t.Errorf("want %q, got %v", word, err)
		}
	}
}
