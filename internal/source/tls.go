package source

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	"tap-mysql/internal/fault"
)

// TLSOptions say how to secure the connection. CA, Cert and Key are each PEM text or the path of a PEM file.
type TLSOptions struct {
	// Mode is one of MySQL's five names. Empty means PREFERRED.
	Mode          string
	CA, Cert, Key string
	// ServerName is the name to expect in the server's certificate, if it is not the host's.
	ServerName string
}

type tlsMode string

const (
	tlsDisabled       tlsMode = "DISABLED"
	tlsPreferred      tlsMode = "PREFERRED"
	tlsRequired       tlsMode = "REQUIRED"
	tlsVerifyCA       tlsMode = "VERIFY_CA"
	tlsVerifyIdentity tlsMode = "VERIFY_IDENTITY"
)

// Config gives the settings for another client of MySQL's protocol, or nil for no TLS. isOptional is true under PREFERRED.
func (o TLSOptions) Config(host string) (config *tls.Config, isOptional bool, err error) {
	mode, config, err := o.load(host)
	return config, mode == tlsPreferred, err
}

func (o TLSOptions) load(host string) (tlsMode, *tls.Config, error) {
	mode := cmp.Or(tlsMode(strings.ToUpper(o.Mode)), tlsPreferred)
	switch mode {
	case tlsDisabled:
		return mode, nil, nil
	case tlsPreferred, tlsRequired, tlsVerifyCA, tlsVerifyIdentity:
	default:
		return "", nil, fault.Input("ssl_mode %q is unknown: use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", o.Mode)
	}
	name := cmp.Or(o.ServerName, host)
	config := &tls.Config{
		// MySQL's own builds before 5.7.28 know nothing later than TLS 1.1.
		MinVersion:   tls.VersionTLS10,
		CipherSuites: cipherSuites(),
		// Go's own check knows neither VERIFY_CA nor certificates that have only a common name, so
		// VerifyConnection takes its place in the modes that ask for one.
		InsecureSkipVerify: true,
	}
	if !strings.Contains(name, ":") {
		config.ServerName = name
	}
	if err := o.loadIdentity(config); err != nil {
		return "", nil, err
	}
	if mode == tlsPreferred || mode == tlsRequired {
		if o.CA != "" {
			slog.Warn(fmt.Sprintf("ssl_ca is not used, because ssl_mode %s does not check the server's certificate: set it to VERIFY_CA", mode))
		}
		return mode, config, nil
	}
	roots, err := o.loadRoots(mode)
	if err != nil {
		return "", nil, err
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verifyChain(state.PeerCertificates, roots); err != nil || mode == tlsVerifyCA {
			return err
		}
		return verifyName(state.PeerCertificates[0], name)
	}
	return mode, config, nil
}

// cipherSuites adds RSA key exchange to Go's defaults, since older builds of MySQL 5.7 share nothing else
// with Go. It is chosen only when there is nothing better.
func cipherSuites() []uint16 {
	suites := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return suites
}

func (o TLSOptions) loadIdentity(config *tls.Config) error {
	if o.Cert == "" && o.Key == "" {
		return nil
	}
	if o.Cert == "" || o.Key == "" {
		return fault.Input("only one of ssl_cert and ssl_key is set: a client certificate needs both")
	}
	cert, err := readPEM("ssl_cert", o.Cert)
	if err != nil {
		return err
	}
	key, err := readPEM("ssl_key", o.Key)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fault.Input("ssl_cert and ssl_key are not a pair (%v): give a PEM certificate and its unencrypted key", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return nil
}

// loadRoots gives nil for the system's authorities.
func (o TLSOptions) loadRoots(mode tlsMode) (*x509.CertPool, error) {
	if o.CA == "" && mode == tlsVerifyCA {
		// Anyone can get a certificate from a public authority, so without a name to check it proves nothing.
		return nil, fault.Input("ssl_mode is VERIFY_CA but ssl_ca is not set: set it, or use VERIFY_IDENTITY with the system's authorities")
	}
	if o.CA == "" {
		return nil, nil
	}
	text, err := readPEM("ssl_ca", o.CA)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fault.Input("ssl_ca holds no certificate: give PEM text or the path of a PEM file")
	}
	return roots, nil
}

// readPEM takes PEM text or a path. Its errors never quote the value, which may be a damaged key.
func readPEM(setting, value string) ([]byte, error) {
	if strings.Contains(value, "-----BEGIN") {
		// Environment variables and YAML often deliver line breaks escaped, or lines indented.
		lines := strings.Split(strings.NewReplacer(`\r`, "", `\n`, "\n").Replace(value), "\n")
		for i, line := range lines {
			lines[i] = strings.TrimSpace(line)
		}
		return []byte(strings.Join(lines, "\n") + "\n"), nil
	}
	text, err := os.ReadFile(value)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Input("%s is neither PEM text nor a readable file (%v): give the text from -----BEGIN on, or correct the path", setting, failed.Err)
	}
	return text, err
}

// TLSVersion names the protocol of the tap's own connection as servers do, or gives "". Behind a proxy the server would name the proxy's.
func (c *Conn) TLSVersion() string {
	if secure, ok := c.packets.conn.(*tls.Conn); ok {
		return strings.Replace(tls.VersionName(secure.ConnectionState().Version), " ", "v", 1)
	}
	return ""
}

// certificateError says why the server's certificate is not trusted.
type certificateError struct{ error }

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return certificateError{fmt.Errorf("the server's certificate is not trusted (%w): set ssl_ca to the authority that issued it, %q",
			err, chain[len(chain)-1].Issuer.CommonName)}
	}
	return nil
}

func verifyName(certificate *x509.Certificate, name string) error {
	if certificate.VerifyHostname(name) == nil {
		return nil
	}
	names := slices.Clone(certificate.DNSNames)
	for _, address := range certificate.IPAddresses {
		names = append(names, address.String())
	}
	common := certificate.Subject.CommonName
	// The common name counts where there is no other, and for Cloud SQL, which puts the instance there.
	if len(names) == 0 || strings.Contains(common, ":") {
		if strings.EqualFold(common, name) || strings.EqualFold(common, withoutRegion(name)) {
			return nil
		}
		if len(names) == 0 && strings.HasPrefix(common, "*.") && (&x509.Certificate{DNSNames: []string{common}}).VerifyHostname(name) == nil {
			return nil
		}
		names = append(names, common)
	}
	return certificateError{fmt.Errorf("the server's certificate is for %q, not %q: correct host, or set internal_hostname to the certificate's name",
		strings.Join(names, ", "), name)}
}

// withoutRegion turns Cloud SQL's project:region:instance into project:instance.
func withoutRegion(name string) string {
	if parts := strings.Split(name, ":"); len(parts) == 3 && !slices.Contains(parts, "") {
		return parts[0] + ":" + parts[2]
	}
	return name
}

// tlsComplaint finds crypto/tls's words in an error from go-mysql, which keeps only their text.
func tlsComplaint(err error) string {
	_, complaint, _ := strings.Cut(err.Error(), "tls: ")
	complaint, _, _ = strings.Cut(complaint, ": connection was bad")
	return complaint
}
