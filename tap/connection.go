package tap

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"tap-mysql/internal/login"
	"tap-mysql/internal/source"
)

const awsIAM = "aws_iam"

// tlsModes run from the weakest to the strictest.
var tlsModes = []string{"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"}

type connectionConfig struct {
	Host        string   `json:"host"`
	Port        int      `json:"port"`
	User        string   `json:"user"`
	Password    string   `json:"password"`
	Socket      string   `json:"socket"`
	Database    string   `json:"database"`
	SessionSQLs []string `json:"session_sqls"`

	PasswordCommand []string `json:"password_command"`
	Auth            string   `json:"auth"`

	SSL              bool   `json:"ssl"`
	SSLMode          string `json:"ssl_mode"`
	SSLCA            string `json:"ssl_ca"`
	SSLCert          string `json:"ssl_cert"`
	SSLKey           string `json:"ssl_key"`
	InternalHostname string `json:"internal_hostname"`
	VerifyMode       bool   `json:"verify_mode"`
	CheckHostname    bool   `json:"check_hostname"`

	Tunnel tunnelConfig `json:"ssh_tunnel"`

	SQLAlchemyURL     string         `json:"sqlalchemy_url"`
	SQLAlchemyOptions map[string]any `json:"sqlalchemy_options"`
}

type tunnelConfig struct {
	Enable     bool   `json:"enable"`
	Host       string `json:"host"`
	Port       int    `json:"port"`
	Username   string `json:"username"`
	PrivateKey string `json:"private_key"`
	Passphrase string `json:"private_key_password"`
	HostKey    string `json:"host_key"`
}

func (c connectionConfig) options() (source.Options, error) {
	if err := c.absorbSQLAlchemy(); err != nil {
		return source.Options{}, err
	}
	if c.Host == "" && c.Socket == "" {
		return source.Options{}, errors.New("host is missing; set host, or socket for a Unix socket")
	}
	if c.User == "" {
		return source.Options{}, errors.New("user is missing; set it to the MySQL account to log in as")
	}
	mode, modeErr := c.tlsMode()
	tunnel, tunnelErr := c.Tunnel.options()
	passwords, passwordsErr := c.passwords()
	return source.Options{
		Host: c.Host, Port: c.Port, Socket: c.Socket,
		User: c.User, Password: c.Password, Passwords: passwords, Database: c.Database,
		TLS:         source.TLSOptions{Mode: mode, CA: c.SSLCA, Cert: c.SSLCert, Key: c.SSLKey, ServerName: c.InternalHostname},
		SSH:         tunnel,
		SessionSQLs: c.SessionSQLs,
	}, cmp.Or(modeErr, tunnelErr, passwordsErr)
}

// passwords gives nil for a fixed password.
func (c *connectionConfig) passwords() (source.Passwords, error) {
	switch hasCommand := len(c.PasswordCommand) > 0; {
	case c.Auth == awsIAM && (hasCommand || c.Password != ""):
		return nil, errors.New("auth is aws_iam, which makes its own passwords; remove password and password_command")
	case c.Auth == awsIAM && c.Socket != "":
		return nil, errors.New("auth is aws_iam, whose tokens name a host and port; remove socket")
	case c.Auth == awsIAM && login.RDSRegion(c.InternalHostname) != "":
		// The token must name the endpoint itself, not an alias or the near end of a tunnel.
		return login.NewRDS(c.InternalHostname, c.Port, c.User)
	case c.Auth == awsIAM:
		return login.NewRDS(c.Host, c.Port, c.User)
	case hasCommand && c.Password != "":
		return nil, errors.New("both password and password_command are set; remove one of them")
	case hasCommand:
		return login.NewCommand(c.PasswordCommand)
	}
	return nil, nil //nolint:nilnil // A fixed password is no error.
}

// tlsMode is never weaker than any setting asks.
func (c *connectionConfig) tlsMode() (string, error) {
	floor, askedBy := c.tlsFloor()
	mode := c.SSLMode
	switch {
	case mode == "":
		mode = stricter(floor, c.impliedTLSMode())
	case stricter(mode, floor) != mode:
		return "", fmt.Errorf("%s asks for %s, but ssl_mode is %s; remove one of them", askedBy, floor, mode)
	}
	if c.InternalHostname != "" && mode != "VERIFY_IDENTITY" {
		slog.Warn("config: internal_hostname is not checked under ssl_mode " + mode + "; set ssl_mode to VERIFY_IDENTITY")
	}
	return mode, nil
}

func (c *connectionConfig) tlsFloor() (mode, askedBy string) {
	switch {
	case c.CheckHostname:
		return "VERIFY_IDENTITY", "check_hostname"
	case c.VerifyMode && c.SSLCA == "":
		// A certificate from a public authority proves nothing without its name.
		return "VERIFY_IDENTITY", "verify_mode without ssl_ca"
	case c.VerifyMode:
		return "VERIFY_CA", "verify_mode"
	case c.SSL:
		return "REQUIRED", "ssl"
	case c.Auth == awsIAM:
		return "REQUIRED", "auth aws_iam"
	}
	return "DISABLED", ""
}

func (c *connectionConfig) impliedTLSMode() string {
	switch {
	case c.SSLCA != "" && c.InternalHostname != "":
		return "VERIFY_IDENTITY"
	case c.SSLCA != "":
		return "VERIFY_CA"
	}
	return "PREFERRED"
}

func stricter(a, b string) string {
	return tlsModes[max(slices.Index(tlsModes, a), slices.Index(tlsModes, b))]
}

func (t tunnelConfig) options() (*source.SSHOptions, error) {
	switch {
	case !t.Enable && t.Host != "":
		slog.Warn("config: ssh_tunnel has a host but is not used; set ssh_tunnel.enable to true to use it")
	case t.Enable && (t.Host == "" || t.PrivateKey == ""):
		return nil, errors.New("ssh_tunnel is enabled but incomplete; set ssh_tunnel.host and ssh_tunnel.private_key")
	case t.Enable:
		return &source.SSHOptions{
			Host: t.Host, Port: t.Port, User: t.Username, PrivateKey: t.PrivateKey, Passphrase: t.Passphrase, HostKey: t.HostKey,
		}, nil
	}
	return nil, nil //nolint:nilnil // No tunnel is no error.
}
