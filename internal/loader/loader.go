// Package loader is target-pg: it loads Singer messages into PostgreSQL, and prints each state once all before
// it is committed.
//
// One goroutine reads the input and sorts it into a queue of tasks for each stream. Workers, each with a
// connection, take the streams in turn and carry out their tasks in order.
package loader

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"tap-mysql/internal/loader/config"
	"tap-mysql/internal/loader/pgtable"
	"tap-mysql/internal/process"
	"tap-mysql/internal/progress"
)

// Job is one run of the loader.
type Job struct {
	Config *config.Config
	In     io.Reader
	// Out takes the states.
	Out io.Writer
	// Progress may be nil. Its bars are drawn only under ShowCopies.
	Progress   *progress.Reporter
	ShowCopies bool
	// Hurry is closed once nothing should wait for more input.
	Hurry <-chan struct{}
}

// Run loads the input to its end. After an error it may leave a goroutine blocked on the input.
func Run(ctx context.Context, job Job) error {
	began := time.Now()
	db := pgtable.NewDatabase(job.Config.Connection, job.Config.Tables)
	first, err := db.Connect(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A batch waits for a quarter of the interval and one tick, which leaves half of it for the commit.
	q := newQueue(job.Config.FlushInterval / 4)
	context.AfterFunc(ctx, q.abandon)
	go q.tick(ctx, job.Hurry)

	in := &input{job: &job, db: db, queue: q, streams: map[string]*stream{}}
	go func() { q.close(process.Guard(in.read)) }()
	var running sync.WaitGroup
	start := func(work func() error) {
		running.Go(func() {
			if err := process.Guard(work); err != nil {
				cancel(err)
			}
		})
	}
	start(func() error { return printStates(q, job.Out) })
	for i := range job.Config.Parallelism {
		w := &worker{db: db, queue: q}
		if i == 0 {
			w.conn = first
		}
		start(func() error { return w.run(ctx) })
	}
	running.Wait()
	return conclude(q, context.Cause(ctx), time.Since(began))
}

// conclude puts a worker's error first, since it is of an earlier line than the input's.
func conclude(q *queue, err error, took time.Duration) error {
	streams, inputErr := q.outcome()
	if err == nil {
		err = inputErr
	}
	var records, tables int64
	for _, s := range streams {
		s.progress.Finish(err)
		if records += s.loaded; s.loaded > 0 {
			tables++
		}
	}
	if err == nil {
		slog.Info(fmt.Sprintf("loaded %s into %s in %s", counted(records, "record"), counted(tables, "table"), took.Round(time.Millisecond)))
	}
	return err
}

func counted(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// worker carries out tasks on one connection, which it opens at the first.
type worker struct {
	db    *pgtable.Database
	queue *queue
	conn  *pgtable.Conn
}

func (w *worker) run(ctx context.Context) error {
	defer func() {
		if w.conn != nil {
			w.conn.Close()
		}
	}()
	for {
		t, next := w.queue.take(w.conn != nil)
		if t == nil {
			return nil
		}
		confirmed, err := w.carryOut(ctx, t, next)
		if err != nil {
			return t.locate(err)
		}
		w.queue.finish(t, confirmed)
	}
}

func (w *worker) carryOut(ctx context.Context, t *task, next *pgtable.Batch) (confirmed bool, err error) {
	if w.conn == nil {
		if w.conn, err = w.db.Connect(ctx); err != nil {
			return false, fmt.Errorf("%w; with a parallelism of 1 the loader needs no second connection", err)
		}
	}
	s := t.stream
	switch {
	case t.schema != nil:
		return s.table.Declare(ctx, w.conn, t.schema)
	case t.activation != nil:
		return true, s.table.Activate(ctx, w.conn, t.activation.version, t.activation.member)
	}
	if err = s.table.Load(ctx, w.conn, t.batch, next); err == nil {
		s.loaded += int64(t.batch.Len())
		s.progress.Add(t.batch.Len())
	}
	return true, err
}

// locate says where in the input a task failed.
func (t *task) locate(err error) error {
	records, ofRecords := errors.AsType[*pgtable.RecordError](err)
	switch {
	case !ofRecords:
		return fmt.Errorf("line %d, stream %s: %w", t.line, t.stream.name, err)
	case t.batch.File != "":
		return fmt.Errorf("line %d, stream %s: %s of %s: %w", t.line, t.stream.name, records.Lines(), t.batch.File, records.Err)
	}
	return fmt.Errorf("%s, stream %s: %w", records.Lines(), t.stream.name, records.Err)
}
