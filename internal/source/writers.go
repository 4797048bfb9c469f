package source

import (
	"context"
	"crypto/rand"
	random "math/rand/v2"
	"regexp"
	"time"
)

const (
	// trxCacheRest is how long information_schema.INNODB_TRX must go unread, by anyone, to be refreshed.
	trxCacheRest     = 105 * time.Millisecond
	trxCacheAttempts = 5
)

// openWrites is what was being written at one moment.
type openWrites struct {
	known bool
	ids   []string
	// since is the earliest time that an uncommitted row can have from the server's clock, or zero.
	since time.Time
}

func (w *openWrites) include(start time.Time) {
	if w.since.IsZero() || start.Before(w.since) {
		w.since = start
	}
}

// writerWatch shares a recent list among a Dialer's connections, which would otherwise keep each other from
// getting a fresh one.
type writerWatch struct {
	// turn is a lock that a context can give up on.
	turn     chan struct{}
	last     openWrites
	server   string
	listedAt time.Time // by the server's clock
	readAt   time.Time // by ours
}

func (w *writerWatch) get(ctx context.Context, c *Conn, now time.Time) (openWrites, error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return openWrites{}, ctx.Err()
	}
	if w.server == c.server.Identity && time.Since(w.readAt) < trxCacheRest {
		open := w.last
		if open.known {
			open.include(w.listedAt)
		}
		return open, nil
	}
	open, err := c.listWriters(ctx, now)
	if err == nil {
		w.last, w.server, w.listedAt, w.readAt = open, c.server.Identity, now, time.Now()
	}
	return open, err
}

// listWriters looks at statements before transactions, the order in which a write passes through them.
func (c *Conn) listWriters(ctx context.Context, now time.Time) (openWrites, error) {
	var open openWrites
	if c.server.Relative != "" {
		return open, nil // It would tell of one of its many servers at most.
	}
	err := c.addRunningStatements(ctx, &open, now)
	for attempt := 1; err == nil; attempt++ {
		if err = c.addTransactions(ctx, &open); err != nil || open.known || attempt == trxCacheAttempts {
			break
		}
		select {
		case <-time.After(trxCacheRest + random.N(time.Duration(attempt)*trxCacheRest/2)):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if isRefusal(err) {
		return openWrites{}, nil
	}
	return open, err
}

var writesNoRows = regexp.MustCompile(`(?is)^(?:[\s(]|/\*[^!].*?\*/)*(?:select|show|explain|set|do|alter|create|drop|rename|optimize|analyze|check|checksum|flush|lock|begin|start|commit|rollback)\b`)

// addRunningStatements covers a statement that has its NOW() but has not written yet, as when it waits for a lock.
func (c *Conn) addRunningStatements(ctx context.Context, open *openWrites, now time.Time) error {
	rows, err := c.Query(ctx, "SELECT TIME, LEFT(INFO, 1000) FROM information_schema.PROCESSLIST"+
		" WHERE INFO IS NOT NULL AND ID <> CONNECTION_ID()")
	for _, row := range rows {
		if !writesNoRows.MatchString(row.Text(1)) {
			// TIME counts whole seconds, which MariaDB rounds down.
			open.include(now.Add(-time.Duration(max(row.Int(0), 0)+1) * time.Second))
		}
	}
	return err
}

// addTransactions sets open.known if the server's list is fresh. The proof is that it holds the very query
// that reads it, for which that query runs in a transaction.
func (c *Conn) addTransactions(ctx context.Context, open *openWrites) error {
	if err := c.Exec(ctx, "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT"); err != nil {
		return err
	}
	rows, err := c.Query(ctx, "SELECT LOCATE('"+rand.Text()+"', trx_query) > 0, trx_id, CONVERT_TZ(trx_started, 'SYSTEM', '+00:00')"+
		" FROM information_schema.INNODB_TRX WHERE trx_rows_modified > 0 OR trx_mysql_thread_id = CONNECTION_ID() AND trx_query IS NOT NULL")
	if !c.Closed() {
		if err := c.endTransaction(ctx, "COMMIT"); err != nil {
			return c.abandon(err)
		}
	}
	fresh := *open
	for _, row := range rows {
		if row.Int(0) == 1 {
			fresh.known = true
			continue
		}
		started, err := time.Parse(time.DateTime, row.Text(2))
		if err != nil {
			return err
		}
		// The first statement took its NOW() just before the transaction began, perhaps in the second before.
		fresh.include(started.Add(-time.Second))
		fresh.ids = append(fresh.ids, row.Text(1))
	}
	if fresh.known {
		*open = fresh
	}
	return err
}
