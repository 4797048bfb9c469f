package scan

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/throttle"
)

// Task is reading that one worker does for one feed.
type Task struct {
	feed *emit.Feed
	run  func(context.Context, *worker) error
	// early is nil unless its first page may be read ahead.
	early *early
}

// Pool runs tasks, and holds all of them together to the run's parallelism and throttle.
type Pool struct {
	run      *spec.Run
	output   *emit.Output
	throttle *throttle.Throttle
	// turns has one for each chunk that may be read at once. Workers get them in the order in which they ask, so a
	// long copy does not starve one that starts later.
	turns *semaphore.Weighted
	// atSafePoint is called whenever a bookmark has moved.
	atSafePoint func() error
}

// NewPool gives a pool that calls atSafePoint, from any goroutine, whenever a bookmark has moved.
func NewPool(run *spec.Run, output *emit.Output, atSafePoint func() error) *Pool {
	return &Pool{
		run: run, output: output, throttle: throttle.New(*run), atSafePoint: atSafePoint,
		turns: semaphore.NewWeighted(int64(max(run.Parallelism, 1))),
	}
}

// Run does the tasks in order, and may be called again before it has returned. It calls finished once for each feed, when
// the last of its tasks has ended. A task's error stops its feed, and is returned only if it concerns all.
func (p *Pool) Run(ctx context.Context, tasks []Task, finished func(*emit.Feed)) error {
	q := newQueue(tasks, max(p.run.Parallelism, 1))
	ahead := p.newReadAhead(tasks)
	workers, ctx := errgroup.WithContext(ctx)
	for range q.workers {
		k := &worker{pool: p, queue: q, ahead: ahead, buffer: p.output.Buffer()}
		workers.Go(func() error { return k.serve(ctx, finished) })
	}
	return workers.Wait()
}

// worker runs one task after another.
type worker struct {
	pool   *Pool
	queue  *queue
	ahead  *readAhead
	buffer *emit.Buffer
}

func (k *worker) serve(ctx context.Context, finished func(*emit.Feed)) error {
	for {
		task, ok := k.queue.take()
		if !ok {
			return nil
		}
		err := ctx.Err()
		if err == nil && task.feed.Stopped() == nil {
			err = task.feed.Stop(k.do(ctx, task))
		}
		if isLast := k.queue.finish(task, err == nil); err != nil {
			return err
		} else if isLast {
			finished(task.feed)
		}
	}
}

// do turns a panic into the feed's failure, so that the others keep their bookmarks.
func (k *worker) do(ctx context.Context, task Task) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Debug(string(debug.Stack()))
			err = fmt.Errorf("internal error: %v; run again with --log-level debug and report the output", cause)
		}
	}()
	k.ahead.reach(ctx, k, task.early)
	return task.run(ctx, k)
}

func (k *worker) pager(from rows.Source, shape *rows.Shape) Pager {
	return Pager{Source: from, Shape: shape, Run: k.pool.run, Throttle: k.pool.throttle}
}

// chunk sends one page as a chunk of the feed, when it is this worker's turn.
func (k *worker) chunk(ctx context.Context, feed *emit.Feed, shape *rows.Shape, format emit.Format, read func(*emit.Writer) error) (int, error) {
	if err := k.pool.turns.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer k.pool.turns.Release(1)
	return k.buffer.Chunk(ctx, feed, shape, format, read)
}

// queue hands out tasks. A running task may add more.
type queue struct {
	workers int

	mu      sync.Mutex
	changed sync.Cond
	waiting []Task
	running int
	// unfinished counts each feed's tasks that have not ended well.
	unfinished map[*emit.Feed]int
}

func newQueue(tasks []Task, workers int) *queue {
	q := &queue{workers: workers, unfinished: map[*emit.Feed]int{}}
	q.changed.L = &q.mu
	for _, task := range tasks {
		q.add(task)
	}
	return q
}

func (q *queue) add(task Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, task)
	q.unfinished[task.feed]++
	q.changed.Signal()
}

// take waits for a task, and gives false once none is left or can come.
func (q *queue) take() (Task, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && q.running > 0 {
		q.changed.Wait()
	}
	if len(q.waiting) == 0 {
		return Task{}, false
	}
	next := q.waiting[0]
	q.waiting = q.waiting[1:]
	q.running++
	return next, true
}

// finish reports whether the task was its feed's last. One that was cut short leaves its feed unfinished for good.
func (q *queue) finish(task Task, hasEnded bool) (isLast bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	q.changed.Broadcast()
	if hasEnded {
		q.unfinished[task.feed]--
	}
	return q.unfinished[task.feed] == 0
}

// hasIdleWorker reports whether a new task would start at once.
func (q *queue) hasIdleWorker() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running+len(q.waiting) < q.workers
}
