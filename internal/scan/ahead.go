package scan

import (
	"context"
	"slices"
	"sync"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// A SELECT costs two round trips, which for a small table is nearly all its time. So the first pages of many tasks are
// read together, before their turns. That only ever spares a query: where it fails, the task reads its page as usual.

const (
	// smallTable is the estimate of rows up to which a table may be read whole on the chance that this is all there is to do.
	smallTable = 1000
	// fewChanges is how many rows a key query is expected to give at most.
	fewChanges = 50
	// rowsAhead is about how many rows are read together.
	rowsAhead = 10_000
)

// early is a task's first page. A nil one is never read.
type early struct {
	feed  *emit.Feed
	shape *rows.Shape
	from  *source.Pool
	// page gives the query. If that has no limit it is read with one, and counts only if it did not reach it.
	page     func(context.Context, *worker) (Page, error)
	expected int

	isTried bool
	// mostRows is the size up to which a result is the whole page.
	mostRows int
	// result is that of sql, and nil once it has been used. names is the answer to the shape's NamesSQL after it.
	sql    string
	result *source.Held
	names  []source.Row
	// releases is the feed's count from before the query.
	releases uint64
}

// newEarly gives nil for rows that an index of cascades must hear of as they are read.
func newEarly(feed *emit.Feed, shape *rows.Shape, from Source, expected int, page func(context.Context, *worker) (Page, error)) *early {
	pool, isPool := from.(*source.Pool)
	if !isPool || len(shape.Noted) > 0 {
		return nil
	}
	return &early{feed: feed, shape: shape, from: pool, page: page, expected: expected}
}

func isSmall(t *table.Table) bool { return !t.IsView && t.EstimatedRows <= smallTable }

func (e *early) isRead() bool { return e != nil && e.result != nil }

// before gives a source that answers from the page if it can.
func (e *early) before(server rows.Source) rows.Source {
	if !e.isRead() {
		return server
	}
	return &earlySource{early: e, server: server}
}

type earlySource struct {
	early  *early
	server rows.Source
	// names is set while the last rows came from the page.
	names []source.Row
}

// Stream is called within the feed's chunk. If the log has sent nothing for the feed since before the page was read, it is
// as if that chunk had begun then, and the ordering rule holds.
func (s *earlySource) Stream(ctx context.Context, sql string, start func([]table.Field) error, visit func([][]byte) error) error {
	e, result := s.early, s.early.result
	if e.result, s.names = nil, nil; result == nil || sql != e.sql || e.feed.Releases() != e.releases {
		return s.server.Stream(ctx, sql, start, visit)
	}
	s.names = e.names
	return result.Stream(start, visit)
}

func (s *earlySource) Query(ctx context.Context, sql string) ([]source.Row, error) {
	if s.names != nil && sql == s.early.shape.NamesSQL() {
		return s.names, nil
	}
	return s.server.Query(ctx, sql)
}

// readAhead holds the pages that have not been tried, in the order of their tasks.
type readAhead struct {
	mu      sync.Mutex
	waiting []*early
}

// newReadAhead reads nothing where the load on the source is limited, since the limits apply between two queries.
func (p *Pool) newReadAhead(tasks []Task) *readAhead {
	r := &readAhead{}
	for _, task := range tasks {
		if task.early != nil && p.run.MaxRowsPerSecond == 0 && p.run.MaxThreadsRunning == 0 {
			r.waiting = append(r.waiting, task.early)
		}
	}
	return r
}

// reach returns when the page has been tried.
func (r *readAhead) reach(ctx context.Context, k *worker, wanted *early) {
	if wanted == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for !wanted.isTried && len(r.waiting) > 0 {
		if pages, queries := r.takeFlight(ctx, k); len(pages) > 1 && k.pool.turns.Acquire(ctx, 1) == nil {
			readTogether(ctx, pages, queries)
			k.pool.turns.Release(1)
		}
	}
}

// takeFlight gives the next pages that can be read together, and their queries.
func (r *readAhead) takeFlight(ctx context.Context, k *worker) (pages []*early, queries []string) {
	var flight source.Flight
	for expected := 0; len(r.waiting) > 0 && expected < rowsAhead; r.waiting = r.waiting[1:] {
		e := r.waiting[0]
		sql, err := e.prepare(ctx, k)
		if err == nil && (len(pages) > 0 && !e.from.IsLike(pages[0].from) || !flight.Takes(sql)) {
			break
		}
		if e.isTried = true; err == nil {
			pages, queries, expected = append(pages, e), append(queries, sql), expected+e.expected
		}
	}
	return pages, queries
}

// prepare gives the query to send.
func (e *early) prepare(ctx context.Context, k *worker) (sql string, err error) {
	if err := e.feed.Stopped(); err != nil {
		return "", err
	}
	page, err := e.page(ctx, k)
	if err == nil {
		e.sql, err = e.shape.SelectSQL(page.Query)
	}
	if e.releases, e.mostRows = e.feed.Releases(), page.Query.Limit; err != nil || e.mostRows > 0 {
		return e.sql, err
	}
	e.mostRows = min(e.expected, orUnlimited(k.pool.run.ChunkRows))
	page.Query.Limit = e.mostRows + 1
	return e.shape.SelectSQL(page.Query)
}

func readTogether(ctx context.Context, pages []*early, queries []string) {
	from := pages[0].from
	for i, result := range from.StreamEach(ctx, queries) {
		if result != nil && result.Rows() <= pages[i].mostRows {
			pages[i].result = result
		}
	}
	pages = slices.DeleteFunc(pages, func(e *early) bool { return e.result == nil || !e.shape.ChecksNames })
	queries = queries[:0]
	for _, e := range pages {
		queries = append(queries, e.shape.NamesSQL())
	}
	// Without an answer the task asks for itself.
	answers, _ := from.QueryEach(ctx, queries)
	for i, answer := range answers {
		pages[i].names = answer.Rows
	}
}
