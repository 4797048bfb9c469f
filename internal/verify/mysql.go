package verify

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/source"
)

// mysqlServer reads the tables of a destination that speaks MySQL's protocol. It asks only what the relatives of MySQL
// answer too, in plain queries.
type mysqlServer struct {
	job  *Job
	db   *sql.DB
	conn *sql.Conn
	// database is empty unless the URL names one.
	database string
	tables   map[*delivery]*mysqlMatch
}

func isMySQLURL(against string) bool {
	return regexp.MustCompile(`^(?i)(mysql|mariadb)(\+\w+)?://`).MatchString(strings.TrimSpace(against))
}

// parseMySQLURL quotes no part of the URL in its errors, since a slip can put the password anywhere.
func parseMySQLURL(against string) (*mysql.Config, error) {
	address, err := url.Parse(strings.TrimSpace(against))
	if err != nil || address.User.Username() == "" || address.Fragment != "" || strings.Contains(address.Path+address.RawQuery, "@") {
		return nil, fault.Input("the MySQL URL in --against cannot be read; " +
			"write mysql://user:password@host:port/database, and percent-encode any @, / or # in the password")
	}
	config, options := mysql.NewConfig(), address.Query()
	password, _ := address.User.Password()
	config.User, config.Passwd, config.DBName = address.User.Username(), cmp.Or(password, os.Getenv("MYSQL_PWD")), strings.TrimPrefix(address.Path, "/")
	host := cmp.Or(address.Hostname(), "localhost")
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(address.Port(), "3306"))
	config.Timeout, config.Logger = 20*time.Second, &mysql.NopLogger{}
	secure := source.TLSOptions{Mode: options.Get("ssl_mode"), CA: options.Get("ssl_ca"), Cert: options.Get("ssl_cert"), Key: options.Get("ssl_key")}
	for _, known := range []string{"ssl_mode", "ssl_ca", "ssl_cert", "ssl_key", "charset"} {
		options.Del(known)
	}
	if len(options) > 0 {
		return nil, fault.Input("the MySQL URL in --against has an unknown option; it takes ssl_mode, ssl_ca, ssl_cert and ssl_key")
	}
	if secure.Mode == "" && secure.CA != "" {
		secure.Mode = "VERIFY_CA"
	}
	if config.TLS, config.AllowFallbackToPlaintext, err = secure.Config(host); err != nil {
		return nil, fmt.Errorf("in --against, %w", err)
	}
	config.AllowCleartextPasswords = config.TLS != nil && !config.AllowFallbackToPlaintext
	return config, nil
}

func openMySQL(ctx context.Context, job *Job) (*mysqlServer, error) {
	config, err := parseMySQLURL(job.Against)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fault.Input("the MySQL URL in --against cannot be used: %v", err)
	}
	m := &mysqlServer{job: job, db: sql.OpenDB(connector), database: config.DBName, tables: map[*delivery]*mysqlMatch{}}
	if err = m.connect(ctx, config.Timeout); err != nil {
		m.close()
		return nil, fmt.Errorf("cannot connect to the destination: %s; check the URL in --against", err.Error())
	}
	return m, nil
}

func (m *mysqlServer) connect(ctx context.Context, patience time.Duration) (err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if m.conn, err = m.db.Conn(limited); err != nil {
		return err
	}
	if _, err := m.conn.ExecContext(limited, "SET time_zone = '+00:00'"); err != nil {
		return err
	}
	// No one server knows all of these.
	for _, setting := range []string{
		"NAMES utf8mb4", "sql_mode = ''", "sql_select_limit = 18446744073709551615", "max_execution_time = 0", "max_statement_time = 0", "workload = 'olap'",
	} {
		if _, err := m.conn.ExecContext(limited, "SET "+setting); err != nil && !isMySQLRefusal(err) {
			return err
		}
	}
	return nil
}

func isMySQLRefusal(err error) bool { return errors.As(err, new(*mysql.MySQLError)) }

func (m *mysqlServer) close() {
	if m.conn != nil {
		_ = m.conn.Close()
	}
	_ = m.db.Close()
}

// query streams the rows of one statement as text, with nil for NULL.
func (m *mysqlServer) query(ctx context.Context, statement string, visit func(cells []sql.RawBytes) error) error {
	result, err := m.conn.QueryContext(ctx, statement)
	if err != nil {
		return err
	}
	defer result.Close()
	names, err := result.Columns()
	cells, targets := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for err == nil && result.Next() {
		if err = result.Scan(targets...); err == nil {
			err = visit(cells)
		}
	}
	return cmp.Or(err, result.Err())
}

func (m *mysqlServer) read(ctx context.Context, streams []*delivery, into *sorter) error {
	for _, group := range byStream(streams) {
		if m.tables[group[0]] == nil {
			continue
		}
		err := m.readTable(ctx, group, into)
		if err != nil && !isMySQLRefusal(err) {
			return fmt.Errorf("reading %s in the destination: %w", group[0].place, err)
		}
		for _, d := range group {
			if err != nil {
				d.problem = fmt.Errorf("cannot read %s in the destination: %w; check that the user may SELECT all of it", d.place, err)
			}
		}
	}
	return nil
}
