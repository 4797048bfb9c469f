package source

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/room"
	"tap-mysql/internal/table"
)

// Stream runs a SELECT as a prepared statement, so that numbers arrive exactly. It calls start once and
// then visit for each row.
//
// A cell is nil for NULL, a little-endian number of its type's width, or the bytes that follow the value's
// length. Text is in the column's own character set. Cells are valid only during the call.
//
// An error from start or visit is returned as it is, and closes the connection.
func (c *Conn) Stream(ctx context.Context, sql string, start func([]table.Field) error, visit func(cells [][]byte) error) error {
	id, err := c.prepare(ctx, sql)
	if err != nil {
		return err
	}
	if err = c.settle(c.execute(ctx, id, start, visit)); c.Closed() {
		return err
	}
	// The rows are all delivered, so a failure here only concerns the next statement, which will report it.
	_ = c.settle(c.Command(closeCommand(id)))
	return err
}

func executeCommand(id uint32) []byte {
	const noCursor, iterations = 0, 1
	command := binary.LittleEndian.AppendUint32([]byte{mysql.COM_STMT_EXECUTE}, id)
	return binary.LittleEndian.AppendUint32(append(command, noCursor), iterations)
}

func closeCommand(id uint32) []byte {
	return binary.LittleEndian.AppendUint32([]byte{mysql.COM_STMT_CLOSE}, id)
}

func (c *Conn) execute(ctx context.Context, id uint32, start func([]table.Field) error, visit func([][]byte) error) error {
	if err := c.send(ctx, executeCommand(id)); err != nil {
		return c.abandon(err)
	}
	return c.readRows(ctx, start, visit)
}

func (c *Conn) readRows(ctx context.Context, start func([]table.Field) error, visit func([][]byte) error) error {
	head, err := c.readResultHead(ctx, streamSilence)
	if err != nil {
		return err
	}
	if len(head.fields) == 0 {
		return fmt.Errorf("%w: a SELECT gave no result", errProtocol)
	}
	widths := make([]int, len(head.fields))
	for i, field := range head.fields {
		widths[i] = fixedWidth(field.Type)
	}
	if err := start(head.fields); err != nil {
		return c.abandon(err)
	}
	return c.visitRows(ctx, widths, visit)
}

func (c *Conn) visitRows(ctx context.Context, widths []int, visit func([][]byte) error) error {
	cells := make([][]byte, len(widths))
	for {
		packet, err := c.ReadPacket(ctx, streamSilence)
		if err != nil || isEnd(packet) {
			return err
		}
		if !splitRow(packet, widths, cells) {
			return fmt.Errorf("%w: a row does not fit its columns", errProtocol)
		}
		if err := visit(cells); err != nil {
			return c.abandon(err)
		}
		if len(packet) >= room.Large {
			clear(cells)
		}
	}
}

// fixedWidth gives the size of a type's values, or 0 if each comes with its length.
func fixedWidth(fieldType byte) int {
	switch fieldType {
	case mysql.MYSQL_TYPE_TINY:
		return 1
	case mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_YEAR:
		return 2
	case mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_FLOAT:
		return 4
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE:
		return 8
	}
	return 0
}

// splitRow points cells at the values of a row in the binary protocol.
func splitRow(packet []byte, widths []int, cells [][]byte) bool {
	// The bitmap of NULLs follows the header byte and leaves its first two bits unused.
	const firstBit = 8 + 2
	at := (firstBit + len(widths) + 7) / 8
	if len(packet) < at || packet[0] != okHeader {
		return false
	}
	for i, size := range widths {
		if bit := uint(firstBit + i); packet[bit/8]&(1<<(bit%8)) != 0 {
			cells[i] = nil
			continue
		}
		if size == 0 && at < len(packet) && packet[at] < 0xfb {
			size, at = int(packet[at]), at+1 // Most lengths take one byte, and are not worth a call.
		} else if size == 0 {
			length, rest, ok := cutNumber(packet[at:])
			if !ok || length > uint64(len(rest)) {
				return false
			}
			size, at = int(length), len(packet)-len(rest)
		}
		end := at + size
		if end > len(packet) {
			return false
		}
		cells[i], at = packet[at:end:end], end
	}
	return at == len(packet)
}
