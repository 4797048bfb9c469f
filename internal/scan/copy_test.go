package scan

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/ddl/ddltest"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// memoryTable answers the queries of a copy from a sorted list of ids, each with a body.
type memoryTable struct {
	table *table.Table
	ids   []int64
	// queriesLeft counts down to the query that fails.
	queriesLeft atomic.Int64
}

var (
	errCut         = errors.New("cut")
	body           = bytes.Repeat([]byte("x"), 11_000)
	boundPattern   = regexp.MustCompile("`id` (>|<=) (-?\\d+)")
	limitPattern   = regexp.MustCompile(`LIMIT (\d+), (\d+)$`)
	idAndBodyTypes = []table.Field{{Type: mysql.MYSQL_TYPE_LONGLONG}, {Type: mysql.MYSQL_TYPE_BLOB, Collation: 255}}
)

func (m *memoryTable) Stream(_ context.Context, sql string, start func([]table.Field) error, visit func([][]byte) error) error {
	time.Sleep(time.Millisecond) // On the test's clock, this lets the other workers run.
	if m.queriesLeft.Add(-1) < 0 {
		return errCut
	}
	ids := slices.Clone(m.ids)
	for _, bound := range boundPattern.FindAllStringSubmatch(sql, -1) {
		edge, _ := strconv.ParseInt(bound[2], 10, 64)
		ids = slices.DeleteFunc(ids, func(id int64) bool { return id > edge != (bound[1] == ">") })
	}
	if strings.Contains(sql, " DESC") {
		slices.Reverse(ids)
	}
	window := limitPattern.FindStringSubmatch(sql)
	offset, _ := strconv.Atoi(window[1])
	limit, _ := strconv.Atoi(window[2])
	columns := 1 + strings.Count(sql, "`body`")
	err := start(idAndBodyTypes[:columns])
	for i := offset; err == nil && i < min(offset+limit, len(ids)); i++ {
		err = visit([][]byte{binary.LittleEndian.AppendUint64(nil, uint64(ids[i])), body}[:columns])
	}
	return err
}

func (m *memoryTable) Describe(context.Context, table.Name) (*table.Table, error) {
	return m.table, nil
}

func (m *memoryTable) Query(context.Context, string) ([]source.Row, error) {
	return nil, errors.ErrUnsupported
}

func (m *memoryTable) NextAutoIncrement(context.Context, table.Name, string) (string, error) {
	return "", errors.ErrUnsupported
}

// tally counts the records of each id, and the activations.
type tally struct {
	unread      []byte
	sent        map[int64]int
	activations int
}

func (c *tally) Write(data []byte) (int, error) {
	c.unread = append(c.unread, data...)
	for {
		line, rest, isWhole := bytes.Cut(c.unread, []byte("\n"))
		if !isWhole {
			return len(data), nil
		}
		c.unread = rest
		var m struct{ Record *struct{ ID int64 } }
		if err := json.Unmarshal(bytes.Replace(line, body, nil, 1), &m); err != nil {
			return 0, err
		} else if m.Record == nil {
			c.activations++
		} else {
			c.sent[m.Record.ID]++
		}
	}
}

// copyOnce goes on with the bookmark's copy until it ends or a query fails. It gives the most ranges that there were at once.
func copyOnce(t *testing.T, from *memoryTable, work *plan.Work, b *bookmarks.Bookmark, to *tally) (mostRanges int) {
	run := spec.Run{Parallelism: 4, ChunkRows: 100, MaxRecordBytes: 1 << 20, ActivateVersion: true}
	output := emit.New(to, nil, run)
	feed := output.Stream("s").Feed(spec.Stream{}, *b, nil)
	var most atomic.Int64
	pool := NewPool(&run, output, func() error {
		if unfinished := feed.Bookmark().Copy; unfinished != nil {
			most.Store(max(most.Load(), int64(len(unfinished.Ranges))))
		}
		return nil
	})
	if err := errors.Join(pool.Run(t.Context(), (&Copy{Work: work, Feed: feed, Source: from}).Tasks(), func(*emit.Feed) {}), output.Flush()); err != nil {
		t.Fatal(err)
	}
	if cause := feed.Stopped(); cause != nil && !errors.Is(cause, errCut) {
		t.Fatal(cause)
	}
	*b = feed.Bookmark()
	return int(most.Load())
}

func TestCopyIsDividedAndResumedWithEachRowOnce(t *testing.T) {
	for name, idOf := range map[string]func(int64) int64{
		"dense":  func(n int64) int64 { return n - 700 },
		"sparse": func(n int64) int64 { return n + n/1490<<60 },
	} {
		for _, queriesPerRun := range []int64{5, 9, 1000} {
			t.Run(fmt.Sprint(name, queriesPerRun), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { testCopy(t, idOf, queriesPerRun) })
			})
		}
	}
}

func testCopy(t *testing.T, idOf func(int64) int64, queriesPerRun int64) {
	live := ddltest.Table(t, "id BIGINT NOT NULL, body TEXT")
	from, to := &memoryTable{table: live}, &tally{sent: map[int64]int{}}
	for n := range int64(1500) {
		from.ids = append(from.ids, idOf(n))
	}
	id := &live.Columns[0]
	work := &plan.Work{Stream: &spec.Stream{}, Shape: &rows.Shape{Table: live, Columns: []*table.Column{id, &live.Columns[1]}, Key: keyset.Order{id}}}
	var b bookmarks.Bookmark
	step.BeginCopy(work.Judge(), position.Position{}, time.Now(), false).Apply(&b)

	mostRanges := 0
	for runs := 0; b.Copy != nil; runs++ {
		if to.activations > 0 || runs > 30 {
			t.Fatalf("after %d runs and %d activations, the ranges %v are left", runs, to.activations, b.Copy.Ranges)
		}
		from.queriesLeft.Store(queriesPerRun)
		mostRanges = max(mostRanges, copyOnce(t, from, work, &b, to))
	}
	if at := slices.IndexFunc(from.ids, func(id int64) bool { return to.sent[id] == 0 }); at >= 0 {
		t.Errorf("row %d was not sent", from.ids[at])
	}
	// Only the last page of a range may be sent again, since its range stays in the bookmark until the copy is whole.
	records := 0
	for _, times := range to.sent {
		records += times
	}
	if records > len(from.ids)+100 || to.activations != 1 || mostRanges < 2 {
		t.Errorf("%d records, %d activations, and at most %d ranges", records, to.activations, mostRanges)
	}
}
