package source

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Clock is the source's time, and how far behind it a write that is not yet visible may be stamped.
type Clock struct {
	// Now is in UTC.
	Now time.Time
	// Local is the wall time in the server's global zone, labelled UTC.
	Local time.Time
	// OldestWriter is the age, rounded up, of the oldest transaction that has written or statement that may
	// be about to, or a replica's lag if that is more. It is 0 if there is none. The server refreshes its list
	// of transactions only every 100 ms, so a call that follows another more closely gets the same list, and
	// the list's age counts as a writer's.
	OldestWriter time.Duration
	// WritersKnown is false if the list of transactions could not be had, as without the PROCESS privilege.
	WritersKnown bool
	// Writers holds the ids of the transactions that have written.
	Writers []string
	// Read is when the clock was read, by our own.
	Read time.Time
}

// Current estimates the source's time by the time that has passed since the reading.
func (c Clock) Current() time.Time { return c.Now.Add(time.Since(c.Read)) }

// Zone gives how far the server's global zone lies east of UTC.
func (c Clock) Zone() time.Duration { return c.Local.Sub(c.Now) }

// Time gives a Clock without the writers. It never waits for the list of transactions.
func (c *Conn) Time(ctx context.Context) (Clock, error) {
	now, local, err := c.readTime(ctx)
	if err != nil {
		return Clock{}, fmt.Errorf("reading the server's time: %w", err)
	}
	return Clock{Now: now, Local: local, Read: time.Now()}, nil
}

// Clock reads the source's time and its open writes. It must not be called inside a transaction.
func (c *Conn) Clock(ctx context.Context) (Clock, error) {
	clock, err := c.Time(ctx)
	if err != nil {
		return Clock{}, err
	}
	open, err := c.writers.get(ctx, c, clock.Now)
	if err != nil {
		return Clock{}, fmt.Errorf("listing open transactions: %w", err)
	}
	lag, err := c.replicationLag(ctx)
	if err != nil {
		return Clock{}, fmt.Errorf("reading the replication lag: %w", err)
	}
	clock.OldestWriter, clock.WritersKnown, clock.Writers = lag, open.known, slices.Clone(open.ids)
	if !open.since.IsZero() {
		clock.OldestWriter = max(lag, clock.Now.Sub(open.since))
	}
	return clock, nil
}

// Querier runs a statement with a small result. A Conn and a Pool are each one.
type Querier interface {
	Query(ctx context.Context, sql string) ([]Row, error)
}

// ThreadsRunning gives the number of the server's threads that are not idle, or 0 if it does not say.
func ThreadsRunning(ctx context.Context, server Querier) (int, error) {
	rows, err := server.Query(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_running'")
	if err != nil {
		return 0, fmt.Errorf("reading Threads_running: %w", err)
	}
	if len(rows) == 0 {
		return 0, nil
	}
	return int(rows[0].Int(1)), nil
}

const timeSQL = "SELECT UTC_TIMESTAMP(6), CONVERT_TZ(UTC_TIMESTAMP(6), '+00:00', @@global.time_zone)"

func (c *Conn) readTime(ctx context.Context) (now, local time.Time, err error) {
	row, err := c.queryRow(ctx, timeSQL)
	if err != nil {
		return now, local, err
	}
	if now, err = time.Parse(time.DateTime, row.Text(0)); err != nil {
		return now, local, err
	}
	local, err = time.Parse(time.DateTime, row.Text(1))
	return now, local, err
}

// replicationLag is 0 on a primary, and where the lag cannot be seen.
func (c *Conn) replicationLag(ctx context.Context) (time.Duration, error) {
	sql, column := "SHOW SLAVE STATUS", "Seconds_Behind_Master"
	switch {
	case c.server.MariaDB:
		sql = "SHOW ALL SLAVES STATUS"
	case c.server.AtLeast(8, 0, 22):
		sql, column = "SHOW REPLICA STATUS", "Seconds_Behind_Source"
	}
	result, err := c.queryResult(ctx, sql)
	if err != nil && !isRefusal(err) {
		return 0, err
	}
	var lag time.Duration
	if at := slices.Index(result.names, column); at >= 0 {
		for _, channel := range result.rows {
			if seconds := channel.Int(at); seconds > 0 {
				lag = max(lag, time.Duration(seconds+1)*time.Second)
			}
		}
	}
	return lag, nil
}
