package binlog

import (
	"encoding/binary"
	"math"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

// MariaDB logs the past versions of a system-versioned table's rows among the current ones. An update also inserts the old
// version, and a delete is an update of the row's end.

var periodType = table.Stored{Type: mysql.MYSQL_TYPE_TIMESTAMP2, Scale: 6}

// RowEnd is the place of the column that tells until when a row was current. The zero value is for a table that has none.
type RowEnd struct {
	at    int
	isSet bool
}

// RowEnd finds that column in a map that fits the definition.
func (m *TableMap) RowEnd(definition *table.Definition) RowEnd {
	if at := definition.Find(definition.RowEnd); at >= 0 {
		return RowEnd{definition.Place(at), true}
	}
	// Undeclared, it follows all other columns but the hashes of long unique keys.
	at := len(m.Columns) - 1
	for at >= 0 && m.Columns[at].Type == mysql.MYSQL_TYPE_LONGLONG {
		at--
	}
	isHidden := definition.RowEnd != "" || !definition.IsOpen && at > len(definition.Columns)
	return RowEnd{at, isHidden && at >= 0 && m.Columns[at] == periodType}
}

// Current gives the images of a change as far as they are of current rows, and nil for the others.
func (r RowEnd) Current(before, after *Image) (_, _ *Image) {
	if !r.isSet {
		return before, after
	}
	if before != nil && r.hasPassed(before) {
		if before = nil; after != nil && after.Absent[r.at] {
			return nil, nil
		}
	}
	if after != nil && r.hasPassed(after) {
		after = nil
	}
	return before, after
}

// hasPassed knows a current row by the last moment that a TIMESTAMP can hold, which MariaDB 11.5 moved from 2038 to 2106.
func (r RowEnd) hasPassed(image *Image) bool {
	const size, lastMicrosecond = 7, "\x0f\x42\x3f"
	cell := image.Cells[r.at]
	return len(cell) == size && (binary.BigEndian.Uint32(cell)&math.MaxInt32 != math.MaxInt32 || string(cell[4:]) != lastMicrosecond)
}
