package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
)

// fileList has the end of each of the log's files, oldest first. It is never empty.
type fileList []position.Offset

func (l *Log) files(ctx context.Context) (fileList, error) {
	rows, err := l.query(ctx, "SHOW BINARY LOGS")
	if err == nil && len(rows) == 0 {
		err = errors.New("the server lists none")
	}
	if err != nil {
		return nil, fmt.Errorf("list the binary log's files: %w", err)
	}
	// The size of an encrypted file includes a header that offsets do not count.
	const encryptedColumn, encryptionHeader = 2, 512
	files := make(fileList, 0, len(rows))
	for _, row := range rows {
		size := uint64(row.Int(1))
		if len(row) > encryptedColumn && row.Text(encryptedColumn) == "Yes" {
			size -= min(size, encryptionHeader)
		}
		if size == 0 {
			// The file was deleted behind the server's back, and no dump gets past the hole.
			files = files[:0]
			continue
		}
		files = append(files, position.Offset{File: row.Text(0), Pos: size})
	}
	if len(files) == 0 {
		return nil, errors.New("the server's current binary log file is missing from its disk: run FLUSH BINARY LOGS")
	}
	return files, l.order.learn(files)
}

// listedEvent is an event as SHOW BINLOG EVENTS describes it.
type listedEvent struct {
	start      uint64
	end        uint32
	kind, info string
}

// listEvents describes a few events of one file without the cost of a dump.
func (l *Log) listEvents(ctx context.Context, from position.Offset, limit int) ([]listedEvent, error) {
	rows, err := l.query(ctx, fmt.Sprintf("SHOW BINLOG EVENTS IN %s FROM %d LIMIT %d", source.Literal(from.File), from.Pos, limit))
	events := make([]listedEvent, len(rows))
	for i, row := range rows {
		events[i] = listedEvent{start: uint64(row.Int(1)), kind: row.Text(2), end: uint32(row.Int(4)), info: row.Text(5)}
	}
	return events, err
}

func (f fileList) end() position.Offset { return f[len(f)-1] }

// index gives a file's place in the list, or -1.
func (f fileList) index(file string) int {
	return slices.IndexFunc(f, func(end position.Offset) bool { return end.File == file })
}

func earlier(a, b position.Offset) position.Offset {
	if a.Compare(b) <= 0 {
		return a
	}
	return b
}

// newestFile gives the index of the last file whose head passes a test that, once failed, fails for all
// later files. It is -1 if the oldest fails. The search starts at the end, where the answer usually is.
func (l *Log) newestFile(ctx context.Context, files fileList, passes func(*fileHead) bool) (int, error) {
	passed, failed := -1, len(files)
	for stride := 1; failed-passed > 1; stride *= 2 {
		at := max(failed-stride, (passed+failed)/2)
		head, err := l.head(ctx, files[at])
		if err != nil {
			return 0, err
		}
		if passes(head) {
			passed = at
		} else {
			failed = at
		}
	}
	return passed, nil
}

// settle reads a file from its start, and gives the last boundary at or before an offset that the file reaches.
// It also reports whether an event begins or ends at that offset.
func (l *Log) settle(ctx context.Context, at position.Offset) (p position.Position, onEvent bool, err error) {
	purged, err := l.purgedSet(ctx)
	if err != nil {
		return p, false, err
	}
	c := l.newCursor(at.At(firstEvent), sideID)
	defer c.close()
	if err := c.walkFromHead(ctx, at, purged, nil); err != nil {
		return p, false, err
	}
	return c.position(), c.at == at || at.Pos <= firstEvent || at.Pos == c.head.marks[0].end, nil
}

// purgedSet gives MySQL's gtid_purged. It may hold more than a file's list of earlier transactions does.
func (l *Log) purgedSet(ctx context.Context) (position.GTIDSet, error) {
	if l.server.MariaDB {
		return position.GTIDSet{}, nil
	}
	return l.querySet(ctx, "gtid_purged")
}

// executedSet gives the transactions that MySQL has committed, or that MariaDB has logged.
func (l *Log) executedSet(ctx context.Context) (position.GTIDSet, error) {
	if l.server.MariaDB {
		return l.querySet(ctx, "gtid_binlog_pos")
	}
	return l.querySet(ctx, "gtid_executed")
}

func (l *Log) querySet(ctx context.Context, variable string) (position.GTIDSet, error) {
	row, err := l.queryRow(ctx, "SELECT @@GLOBAL."+variable)
	if err != nil {
		return position.GTIDSet{}, fmt.Errorf("read %s: %w", variable, err)
	}
	return position.ParseGTIDSet(row.Text(0))
}

// Since gives the start of the newest file that is known to have begun by t. If none is, it gives that of the
// oldest file, and reaches is false.
func (l *Log) Since(ctx context.Context, t time.Time) (from position.Position, reaches bool, err error) {
	files, err := l.files(ctx)
	if err != nil {
		return from, false, err
	}
	// A file's time is rounded down to the second, and one that a Galera donor starts has none.
	at, err := l.newestFile(ctx, files, func(head *fileHead) bool { return head.created.Unix() > 0 && !head.created.Add(time.Second).After(t) })
	if err != nil {
		return from, false, err
	}
	reaches = at >= 0
	// A file is dated by the start of the statement that filled the one before, which may have committed after t.
	if at > 0 && files[at-1].Pos >= l.settings.maxFileSize {
		at--
	}
	file := files[max(at, 0)]
	from, err = l.starts.get(file.File, func() (position.Position, error) {
		start, _, err := l.settle(ctx, file.At(firstEvent))
		return start, err
	})
	return from, reaches, err
}
