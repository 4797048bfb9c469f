package source

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Answer is the outcome of one of several queries.
type Answer struct {
	Rows []Row
	// Err is the server's refusal of that query.
	Err error
}

// Flight counts statements that are sent together. So many fit in the sockets' buffers, so the write ends even if the server
// waits for us to read.
type Flight struct{ statements, bytes int }

// Takes adds a statement if there is room for it, as there always is for the first.
func (f *Flight) Takes(sql string) bool {
	const mostStatements, mostBytes = 250, 48 << 10
	if f.statements > 0 && (f.statements == mostStatements || f.bytes+len(sql) > mostBytes) {
		return false
	}
	f.statements, f.bytes = f.statements+1, f.bytes+len(sql)
	return true
}

func commands(kind byte, statements []string) [][]byte {
	all := make([][]byte, len(statements))
	for i, sql := range statements {
		all[i] = append([]byte{kind}, sql...)
	}
	return all
}

// QueryEach runs queries that have small results, without waiting for one answer before it asks the next
// question. Each is a statement of its own, so none holds a table's lock while another waits.
func (p *Pool) QueryEach(ctx context.Context, queries []string) ([]Answer, error) {
	var all []Answer
	for len(all) < len(queries) {
		var flight Flight
		some := queries[len(all):]
		if full := slices.IndexFunc(some, func(sql string) bool { return !flight.Takes(sql) }); full >= 0 {
			some = some[:full]
		}
		answers, err := Ask(ctx, p, func(conn *Conn) ([]Answer, error) {
			ahead := len(some)
			if p.dialer.manners.refusesPipelining.Load() {
				ahead = 1
			}
			answers, err := conn.queryEach(ctx, some, ahead)
			if err != nil && ahead > 1 && ctx.Err() == nil {
				// Some proxies hang up on a client that speaks out of turn.
				p.dialer.manners.refusesPipelining.Store(true)
			}
			return answers, err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, answers...)
	}
	return all, nil
}

func (c *Conn) queryEach(ctx context.Context, queries []string, ahead int) (answers []Answer, err error) {
	if err := c.useRawResults(ctx, false); err != nil {
		return nil, err
	}
	for some := range slices.Chunk(queries, ahead) {
		outcomes, err := c.runTogether(ctx, some)
		if err != nil {
			return nil, err
		}
		for _, o := range outcomes {
			answers = append(answers, Answer{o.result.rows, o.err})
		}
	}
	return answers, nil
}

// outcome is what the server made of a statement.
type outcome struct {
	sql    string
	result textResult
	err    error
}

// runTogether fails only if the connection is lost.
func (c *Conn) runTogether(ctx context.Context, statements []string) (outcomes []outcome, err error) {
	if err := c.send(ctx, commands(mysql.COM_QUERY, statements)...); err != nil {
		return nil, c.abandon(err)
	}
	for _, sql := range statements {
		c.packets.sequence = 1
		result, _, err := c.readTextResult(ctx)
		if err = c.settle(err); c.Closed() {
			return nil, err
		}
		outcomes = append(outcomes, outcome{sql, result, err})
	}
	return outcomes, nil
}

// expect runs in one round trip the queries that the caller is about to ask one by one, if that is known to work. Each then
// gets its outcome at once, for as long as they are asked in this order. The caller ends with forgetExpected.
func (c *Conn) expect(ctx context.Context, queries ...string) (err error) {
	var flight Flight
	if !c.pipelines() || slices.ContainsFunc(queries, func(sql string) bool { return !flight.Takes(sql) }) {
		return nil
	}
	if err = c.useRawResults(ctx, false); err == nil {
		c.expected, err = c.runTogether(ctx, queries)
	}
	return err
}

func (c *Conn) forgetExpected() { c.expected = nil }

// CommandAfter runs a statement and then sends a raw command, in one round trip if that is known to work.
func (c *Conn) CommandAfter(ctx context.Context, sql string, payload []byte) error {
	if !c.pipelines() {
		if err := c.Exec(ctx, sql); err != nil {
			return err
		}
		return c.Command(payload)
	}
	if err := c.send(ctx, append(commands(mysql.COM_QUERY, []string{sql}), payload)...); err != nil {
		return err
	}
	if _, _, err := c.readTextResult(ctx); err != nil {
		return c.abandon(err)
	}
	c.packets.sequence = 1
	return nil
}

func (c *Conn) pipelines() bool {
	return c.manners.takesPipelining.Load() && !c.manners.refusesPipelining.Load() && c.server.Relative == ""
}

// errOutOfTurn says that a connection is spoilt, and that the next will wait for each answer.
var errOutOfTurn = errors.New("statements that were sent together were not answered")

// expectOpening is expect for the statements with which the last session began. They are quick, so they also show whether a
// proxy hangs up on a client that speaks out of turn, or does not hear it.
func (c *Conn) expectOpening(ctx context.Context) (err error) {
	const patience = 10 * time.Second
	m := c.manners
	var opening []string
	if m.change(func() { opening = m.opening }); opening == nil || m.refusesPipelining.Load() {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if c.expected, err = c.runTogether(limited, opening); err == nil {
		m.takesPipelining.Store(true)
	} else if ctx.Err() == nil {
		m.refusesPipelining.Store(true)
		return errOutOfTurn
	}
	return err
}
