package source

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/retry"
)

const (
	// defaultStatementLimit is the server's default for max_prepared_stmt_count.
	defaultStatementLimit = 16382
	// statementPatience is how long other sessions may hold every prepared statement before a call fails.
	statementPatience = 10 * time.Second
)

// prepare gives a prepared statement's id. The server limits how many all sessions hold together, so it
// waits for one to come free.
func (c *Conn) prepare(ctx context.Context, sql string) (uint32, error) {
	deadline := time.Now().Add(statementPatience)
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		if err := c.useRawResults(ctx, true); err != nil {
			return 0, err
		}
		if err := c.send(ctx, append([]byte{mysql.COM_STMT_PREPARE}, sql...)); err != nil {
			return 0, err
		}
		id, refusal := c.readPrepared(ctx)
		if refusal == nil {
			return id, nil
		}
		if refusal = c.settle(refusal); ErrorCode(refusal) != mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED {
			return 0, refusal
		}
		limit, err := c.queryRow(ctx, "SELECT @@GLOBAL.max_prepared_stmt_count")
		if err != nil {
			return 0, err
		}
		shortage := &shortageError{limit: limit.Int(0), refusal: refusal}
		if shortage.limit == 0 {
			return 0, shortage
		}
		if time.Now().After(deadline) {
			return 0, transientError{shortage}
		}
		c.warnings.once("waiting, because " + shortage.Error())
		if err := retry.Pause(ctx, delay); err != nil {
			return 0, err
		}
	}
}

// shortageError is the server's refusal to prepare one more statement, with its remedy.
type shortageError struct {
	limit   int64
	refusal error
}

func (s *shortageError) Unwrap() error { return s.refusal }

func (s *shortageError) Error() string {
	const spare = 1000
	cause := "the server allows no prepared statement (max_prepared_stmt_count is 0)"
	if s.limit > 0 {
		cause = fmt.Sprintf("every prepared statement that the server allows is in use (max_prepared_stmt_count is %d)", s.limit)
	}
	return fmt.Sprintf("%s, and the tap needs one to read FLOAT values exactly; run SET GLOBAL max_prepared_stmt_count = %d; "+
		"and keep that value in the server's configuration or parameter group", cause, max(defaultStatementLimit, s.limit+spare))
}

func (c *Conn) readPrepared(ctx context.Context) (id uint32, err error) {
	packet, err := c.ReadPacket(ctx, streamSilence)
	if err != nil {
		return 0, err
	}
	if packet[0] != okHeader || len(packet) < 9 {
		return 0, fmt.Errorf("%w: a statement was neither prepared nor refused", errProtocol)
	}
	id = binary.LittleEndian.Uint32(packet[1:])
	columns, parameters := binary.LittleEndian.Uint16(packet[5:]), binary.LittleEndian.Uint16(packet[7:])
	if columns == 0 || parameters > 0 {
		return 0, fmt.Errorf("cannot stream a statement with %d columns and %d parameters", columns, parameters)
	}
	// The table may change before the statement runs, so only the result's own fields count.
	_, err = c.readFields(ctx, streamSilence)
	return id, err
}
