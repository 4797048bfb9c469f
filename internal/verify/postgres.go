package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/pgclient"
)

// postgres reads the tables of a PostgreSQL database, in transactions that cannot write.
type postgres struct {
	conn *pgconn.PgConn
	// schema is empty unless the URL names one.
	schema string
	tables map[*delivery]*match
}

func postgresAddress(against string) (address string, ok bool) { return pgclient.Address(against) }

func openPostgres(ctx context.Context, address string) (*postgres, error) {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, fault.Input("the PostgreSQL URL in --against, or a file that it names, cannot be read; " +
			"write postgres://user:password@host:port/database, and percent-encode any @, / or # in the password")
	}
	p := &postgres{schema: config.RuntimeParams["schema"], tables: map[*delivery]*match{}}
	delete(config.RuntimeParams, "schema")
	if p.conn, err = pgclient.Connect(ctx, config, "--against"); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *postgres) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = p.conn.Close(ctx)
}

// beginReading fixes how values are printed. With row_security off, a policy that would hide rows is an error.
const beginReading = `BEGIN READ ONLY; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL TimeZone = 'UTC';
	SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = 0; SET LOCAL row_security = off`

// query streams the rows of one statement as text, with nil for NULL.
func (p *postgres) query(ctx context.Context, sql string, visit func(cells [][]byte) error) error {
	if err := p.conn.Exec(ctx, beginReading).Close(); err != nil {
		return err
	}
	result := p.conn.ExecParams(ctx, sql, nil, nil, nil, nil)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			return err
		}
	}
	_, err := result.Close()
	if ended := p.conn.Exec(ctx, "ROLLBACK").Close(); err == nil {
		err = ended
	}
	return err
}

func (p *postgres) read(ctx context.Context, streams []*delivery, into *sorter) error {
	for _, group := range byStream(streams) {
		var err error
		d := group[0]
		switch m := p.tables[d]; {
		case m == nil:
		case d.member.IsSet():
			err = p.readMembers(ctx, group, into)
		default:
			err = p.readTable(ctx, d, m, into)
		}
		if errors.As(err, new(*pgconn.PgError)) && !p.conn.IsClosed() {
			for _, d := range group {
				d.problem = fmt.Errorf("cannot read %s in PostgreSQL: %w; check that the user may SELECT all of it", d.place, err)
			}
		} else if err != nil {
			return fmt.Errorf("reading %s in PostgreSQL: %w", d.place, err)
		}
	}
	return nil
}

func (p *postgres) readTable(ctx context.Context, d *delivery, m *match, into *sorter) error {
	rows := finding(d.layout)
	return p.query(ctx, m.selectSQL(), func(cells [][]byte) error {
		for i, cell := range cells {
			rows.values[i] = appendCell(rows.values[i][:0], cell, &d.columns[i], m.columns[i].dataType)
		}
		d.bar.Add(1)
		return rows.addTo(into, stamp{})
	})
}
