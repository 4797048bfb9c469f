package tap

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/internal/textfile"
)

// sqlalchemyURL is looser than net/url, as SQLAlchemy is: a password may hold "#", "/" or "?" unescaped.
var sqlalchemyURL = regexp.MustCompile(`^(?:mysql|mariadb)(?:\+\w+)?://` +
	`(?:([^:/]*)(?::([^@]*))?@)?` + `(\[[^/?@]+\]|[^/:?@]*)(?::(\d{1,5}))?` + `(?:/([^?@]*))?(?:\?(.*))?$`)

// absorbSQLAlchemy turns the connection settings of MeltanoLabs' tap-mysql into ours.
func (c *connectionConfig) absorbSQLAlchemy() error {
	options := map[string]string{}
	for name, value := range c.SQLAlchemyOptions {
		if value != nil {
			options[name] = fmt.Sprint(value)
		}
	}
	if c.SQLAlchemyURL != "" {
		query, err := c.absorbURL()
		if err != nil {
			return err
		}
		for name := range query {
			options[name] = query.Get(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := c.absorbOption(name, options[name]); err != nil {
			return err
		}
	}
	return nil
}

func (c *connectionConfig) absorbURL() (url.Values, error) {
	// The error quotes no part of the URL, which holds the password.
	malformed := errors.New("sqlalchemy_url is not of the form mysql://user:password@host:port/database; " +
		"correct it (write @ in a password as %40), or set host, port, user and password instead")
	parts := sqlalchemyURL.FindStringSubmatch(strings.TrimSpace(c.SQLAlchemyURL))
	if parts == nil {
		return nil, malformed
	}
	query, err := url.ParseQuery(parts[6])
	if err != nil {
		return nil, malformed
	}
	unescaped := func(text string) string {
		plain, _ := url.PathUnescape(text)
		return cmp.Or(plain, text)
	}
	port, _ := strconv.Atoi(parts[4])
	c.User, c.Password = cmp.Or(unescaped(parts[1]), c.User), cmp.Or(unescaped(parts[2]), c.Password)
	c.Host, c.Port = cmp.Or(parts[3], c.Host), cmp.Or(port, c.Port)
	c.Database = cmp.Or(unescaped(parts[5]), c.Database)
	return query, nil
}

func (c *connectionConfig) absorbOption(name, value string) error {
	texts := map[string]*string{"unix_socket": &c.Socket, "ssl_ca": &c.SSLCA, "ssl_cert": &c.SSLCert, "ssl_key": &c.SSLKey}
	flags := map[string]*bool{
		"ssl": &c.SSL, "ssl_verify_cert": &c.VerifyMode,
		"ssl_verify_identity": &c.CheckHostname, "ssl_check_hostname": &c.CheckHostname,
	}
	flag, isFlag := textfile.Boolean(value)
	switch {
	case texts[name] != nil:
		*texts[name] = value
	case flags[name] != nil && isFlag:
		*flags[name] = *flags[name] || flag
	case name == "ssl_disabled" && isFlag:
		if flag && c.SSLCA == "" {
			c.SSLMode = cmp.Or(c.SSLMode, "DISABLED")
		}
	case name == "ssl_mode" && slices.Contains(tlsModes, strings.ToUpper(value)):
		c.SSLMode = stricter(c.SSLMode, strings.ToUpper(value))
	case strings.HasPrefix(strings.ToLower(name), "ssl"), strings.HasPrefix(strings.ToLower(name), "tls"):
		return fmt.Errorf("the SQLAlchemy option %q cannot be honoured; remove it, and set ssl_mode and ssl_ca instead", name)
	case name != "charset": // Text is read in each column's own character set.
		slog.Warn(fmt.Sprintf("config: the SQLAlchemy option %q is ignored", name))
	}
	return nil
}
