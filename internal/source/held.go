package source

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

const (
	// heldLimit is the most memory for the results of one StreamEach.
	heldLimit = 16 << 20
	// heldPatience is how long StreamEach waits for one answer. A locked table must not hold up the others for long.
	heldPatience = 5 * time.Second
)

var errTooMuchToHold = errors.New("the results are too large to hold")

// Held is a SELECT's whole result.
type Held struct {
	fields []table.Field
	cells  [][]byte
}

// Rows counts its rows.
func (h *Held) Rows() int { return len(h.cells) / len(h.fields) }

// Stream gives the result as Conn.Stream would have.
func (h *Held) Stream(start func([]table.Field) error, visit func(cells [][]byte) error) error {
	if err := start(h.fields); err != nil {
		return err
	}
	for cells := range slices.Chunk(h.cells, len(h.fields)) {
		if err := visit(cells); err != nil {
			return err
		}
	}
	return nil
}

// StreamEach runs SELECTs with small results in two round trips. Each is a statement of its own, and nothing waits for the
// caller, so no table stays locked. A result is nil if it could not be had in this way, for whatever reason: Stream then
// gives either the rows or the reason. The queries must fit in one flight.
func (p *Pool) StreamEach(ctx context.Context, queries []string) []*Held {
	results := make([]*Held, len(queries))
	_ = p.Use(ctx, func(conn *Conn) error {
		if conn.manners.refusesPipelining.Load() {
			return nil
		}
		limited, cancel := context.WithCancel(ctx)
		defer cancel()
		patience := time.AfterFunc(heldPatience, cancel)
		defer patience.Stop()
		held, err := conn.streamEach(limited, queries, func() { patience.Reset(heldPatience) })
		if err == nil {
			// Only once every question has had an answer is it sure which is whose.
			results = held
			return nil
		}
		if limited.Err() == nil && !errors.Is(err, errTooMuchToHold) {
			conn.manners.refusesPipelining.Store(true)
		}
		return conn.abandon(err)
	})
	return results
}

func (c *Conn) streamEach(ctx context.Context, queries []string, noteAnswer func()) ([]*Held, error) {
	if err := c.useRawResults(ctx, true); err != nil {
		return nil, err
	}
	if err := c.send(ctx, commands(mysql.COM_STMT_PREPARE, queries)...); err != nil {
		return nil, err
	}
	var prepared []int
	var executions [][]byte
	for i := range queries {
		c.packets.sequence = 1
		id, err := c.readPrepared(ctx)
		if noteAnswer(); err == nil {
			prepared, executions = append(prepared, i), append(executions, executeCommand(id), closeCommand(id))
		} else if err = c.settle(err); c.Closed() {
			return nil, err
		}
	}
	if err := c.send(ctx, executions...); err != nil {
		return nil, err
	}
	results, left := make([]*Held, len(queries)), heldLimit
	for _, i := range prepared {
		c.packets.sequence = 1
		held, err := c.readHeld(ctx, &left)
		if noteAnswer(); err == nil {
			results[i] = held
		} else if err = c.settle(err); c.Closed() {
			return nil, err
		}
	}
	return results, c.settle(nil)
}

// readHeld takes the result's memory off what is left.
func (c *Conn) readHeld(ctx context.Context, left *int) (*Held, error) {
	const bytesPerCell = 32
	held := &Held{}
	start := func(fields []table.Field) error {
		held.fields = fields
		return nil
	}
	return held, c.readRows(ctx, start, func(cells [][]byte) error {
		for _, cell := range cells {
			if *left -= bytesPerCell + len(cell); *left < 0 {
				return errTooMuchToHold
			}
			held.cells = append(held.cells, bytes.Clone(cell))
		}
		return nil
	})
}
