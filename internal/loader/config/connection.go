package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mysql/internal/pgclient"
)

type connection struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	User     string `json:"user"`
	Password string `json:"password"`
	Database string `json:"database"`
	URL      string `json:"sqlalchemy_url"`

	TLS               bool   `json:"ssl_enable"`
	Mode              string `json:"ssl_mode"`
	Authority         string `json:"ssl_certificate_authority"`
	ClientCertificate bool   `json:"ssl_client_certificate_enable"`
	Certificate       string `json:"ssl_client_certificate"`
	PrivateKey        string `json:"ssl_client_private_key"`
}

func (c *connection) resolve() (*pgconn.Config, error) {
	resolve := c.fromParts
	if c.URL != "" {
		resolve = c.fromURL
	}
	config, err := resolve()
	if err == nil {
		config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], Name)
	}
	return config, err
}

func (c *connection) fromURL() (*pgconn.Config, error) {
	if address, ok := pgclient.Address(strings.TrimSpace(c.URL)); ok {
		if config, err := pgconn.ParseConfig(address); err == nil {
			return config, nil
		}
	}
	return nil, errors.New("sqlalchemy_url, or a file that it names, cannot be read; " +
		"write postgresql://user:password@host:port/database, and percent-encode any @, / or # in the password")
}

func (c *connection) fromParts() (*pgconn.Config, error) {
	if c.Host == "" || c.User == "" || c.Database == "" {
		return nil, errors.New("host, user and database are required; set all three, or set sqlalchemy_url")
	}
	parts := [][2]string{{"host", c.Host}, {"port", strconv.Itoa(c.Port)}, {"user", c.User}, {"password", c.Password}, {"dbname", c.Database}}
	if c.TLS {
		mode := c.Mode
		if mode == "require" && c.Authority != "" {
			mode = "verify-ca" // As libpq does.
		}
		parts = append(parts, [2]string{"sslmode", mode})
	}
	var keywords strings.Builder
	for _, part := range parts {
		if part[1] != "" {
			fmt.Fprintf(&keywords, "%s='%s' ", part[0], strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(part[1]))
		}
	}
	config, err := pgconn.ParseConfig(keywords.String())
	if err != nil {
		return nil, errors.New("the connection's settings cannot be read; check host, and the PG* variables and the files that they name")
	}
	attempts := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		attempts = append(attempts, fallback.TLSConfig)
	}
	for _, attempt := range attempts {
		if attempt != nil && err == nil {
			err = c.addCertificates(attempt)
		}
	}
	return config, err
}

func (c *connection) addCertificates(to *tls.Config) error {
	if c.TLS && c.Authority != "" {
		authority, err := readPEM("ssl_certificate_authority", c.Authority)
		if err != nil {
			return err
		}
		if to.RootCAs = x509.NewCertPool(); !to.RootCAs.AppendCertsFromPEM(authority) {
			return errors.New("ssl_certificate_authority holds no certificate; give one in PEM form")
		}
	}
	if !c.ClientCertificate {
		return nil
	}
	certificate, certificateErr := readPEM("ssl_client_certificate", cmp.Or(c.Certificate, "~/.postgresql/postgresql.crt"))
	key, keyErr := readPEM("ssl_client_private_key", cmp.Or(c.PrivateKey, "~/.postgresql/postgresql.key"))
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return fmt.Errorf("ssl_client_certificate and ssl_client_private_key cannot be used: %w; give a matching pair in PEM form, with no passphrase", err)
	}
	to.Certificates = []tls.Certificate{pair}
	return nil
}

// readPEM does not repeat a value that is no file, since it may be a damaged key.
func readPEM(setting, value string) ([]byte, error) {
	if strings.Contains(value, "-----BEGIN") {
		// A .env file often holds line ends as \n.
		return []byte(strings.ReplaceAll(value, `\n`, "\n")), nil
	}
	if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
		home, _ := os.UserHomeDir() // Without one, the read fails below.
		value = filepath.Join(home, rest)
	}
	data, err := os.ReadFile(value)
	if err != nil {
		return nil, fmt.Errorf("%s is neither PEM text nor a file that can be read (%w); correct the config", setting, errors.Unwrap(err))
	}
	return data, nil
}
