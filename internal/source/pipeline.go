package source

import (
	"context"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Answer is the outcome of one of several queries.
type Answer struct {
	Rows []Row
	// Err is the server's refusal of that query.
	Err error
}

// QueryEach runs queries that have small results, without waiting for one answer before it asks the next
// question. Each is a statement of its own, so none holds a table's lock while another waits.
func (p *Pool) QueryEach(ctx context.Context, queries []string) ([]Answer, error) {
	// The answers to so many fit in the socket's buffer, so the server never waits for us while we write.
	const atOnce = 100
	var all []Answer
	for some := range slices.Chunk(queries, atOnce) {
		answers, err := Ask(ctx, p, func(conn *Conn) ([]Answer, error) {
			ahead := len(some)
			if p.dialer.refusesPipelining.Load() {
				ahead = 1
			}
			answers, err := conn.queryEach(ctx, some, ahead)
			if err != nil && ahead > 1 && ctx.Err() == nil {
				// Some proxies hang up on a client that speaks out of turn.
				p.dialer.refusesPipelining.Store(true)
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
		for _, sql := range some {
			if err := c.send(ctx, append([]byte{mysql.COM_QUERY}, sql...)); err != nil {
				return nil, c.abandon(err)
			}
		}
		for range some {
			c.packets.sequence = 1
			result, _, err := c.readTextResult(ctx)
			if c.settle(err); c.Closed() {
				return nil, err
			}
			answers = append(answers, Answer{result.rows, err})
		}
	}
	return answers, nil
}
