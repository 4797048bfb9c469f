package source

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

// resultHead is what precedes a result's rows. It has no fields for a statement that gives none.
type resultHead struct {
	fields []table.Field
	names  []string
	more   bool
}

func (c *Conn) readResultHead(ctx context.Context, silence time.Duration) (resultHead, error) {
	packet, err := c.ReadPacket(ctx, silence)
	if err != nil {
		return resultHead{}, err
	}
	switch packet[0] {
	case okHeader:
		_, rest, _ := cutNumber(packet[1:]) // affected rows
		_, rest, _ = cutNumber(rest)        // last insert id
		return resultHead{more: hasMoreResults(rest)}, nil
	case localFileHeader:
		return resultHead{}, fmt.Errorf("%w: it asked for a local file, which the tap never sends", errProtocol)
	}
	count, rest, ok := cutNumber(packet)
	if !ok || len(rest) > 0 {
		return resultHead{}, fmt.Errorf("%w: a result has no column count", errProtocol)
	}
	head, err := c.readFields(ctx, silence)
	if err == nil && uint64(len(head.fields)) != count {
		err = fmt.Errorf("%w: a result describes %d of its %d columns", errProtocol, len(head.fields), count)
	}
	return head, err
}

func (c *Conn) readFields(ctx context.Context, silence time.Duration) (head resultHead, err error) {
	for {
		packet, err := c.ReadPacket(ctx, silence)
		if err != nil || isEnd(packet) {
			return head, err
		}
		field, name, ok := parseField(packet)
		if !ok {
			return head, fmt.Errorf("%w: a column's description is cut short", errProtocol)
		}
		head.fields, head.names = append(head.fields, field), append(head.names, name)
	}
}

func parseField(packet []byte) (field table.Field, name string, ok bool) {
	// Catalog, database, table, original table, name, original name, and the attributes.
	var parts [7][]byte
	for i := range parts {
		if parts[i], packet, ok = cutValue(packet); !ok {
			return field, "", false
		}
	}
	attributes := parts[6]
	if len(attributes) < 10 {
		return field, "", false
	}
	return table.Field{
		Collation: binary.LittleEndian.Uint16(attributes),
		Type:      attributes[6],
		Unsigned:  binary.LittleEndian.Uint16(attributes[7:])&mysql.UNSIGNED_FLAG != 0,
		Scale:     attributes[9],
	}, string(parts[4]), true
}

func isEnd(packet []byte) bool { return packet[0] == endHeader && len(packet) == 5 }

func hasMoreResults(status []byte) bool {
	return len(status) >= 2 && binary.LittleEndian.Uint16(status)&mysql.SERVER_MORE_RESULTS_EXISTS != 0
}

// cutNumber takes a length-encoded integer off the front of data.
func cutNumber(data []byte) (n uint64, rest []byte, ok bool) {
	switch {
	case len(data) >= 1 && data[0] < 0xfb:
		return uint64(data[0]), data[1:], true
	case len(data) >= 3 && data[0] == 0xfc:
		return uint64(binary.LittleEndian.Uint16(data[1:])), data[3:], true
	case len(data) >= 4 && data[0] == 0xfd:
		return uint64(binary.LittleEndian.Uint32(data) >> 8), data[4:], true
	case len(data) >= 9 && data[0] == 0xfe:
		return binary.LittleEndian.Uint64(data[1:]), data[9:], true
	}
	return 0, nil, false
}

// cutValue takes a length and that many bytes off the front of data.
func cutValue(data []byte) (value, rest []byte, ok bool) {
	size, rest, ok := cutNumber(data)
	if !ok || size > uint64(len(rest)) {
		return nil, nil, false
	}
	return rest[:size:size], rest[size:], true
}
