package streams

import (
	"context"
	"slices"
	"time"

	"tap-mysql/internal/source"
)

// longestWait is how long --follow waits for the log before it sees to anything else.
const longestWait = time.Second

// follow reads the log until the run is stopped, or a stream needs another pass.
func (t *tail) follow(ctx context.Context) error {
	if err := t.connect(ctx); err != nil || t.reader == nil && len(t.missing) == 0 {
		return err
	}
	if err := t.ledger.print(); err != nil {
		return err
	}
	for looked := time.Now(); t.isSteady(); {
		if err := t.awaitChanges(ctx); err != nil {
			return err
		}
		t.retry.reset()
		if err := t.report(ctx); err != nil {
			return err
		}
		if time.Since(looked) < longestWait {
			continue
		}
		if isBack, err := t.findMissing(ctx); isBack || err != nil {
			return err
		}
		looked = time.Now()
	}
	return nil
}

// awaitChanges waits a short while for the log to grow, and sends what it gained.
func (t *tail) awaitChanges(ctx context.Context) error {
	const untilVisible = 5 * time.Millisecond
	if t.reader == nil {
		return source.Pause(ctx, longestWait)
	}
	if err := t.reader.Wait(ctx, longestWait); err != nil {
		return t.abandon(ctx, err)
	}
	before := t.reached
	if err := t.catchUp(ctx); err != nil || t.reached != before {
		return err
	}
	return source.Pause(ctx, untilVisible)
}

// report prints a STATE if one is due.
func (t *tail) report(ctx context.Context) error {
	if !t.ledger.due() {
		return nil
	}
	if err := t.moveKeys(ctx); err != nil {
		return err
	}
	for _, f := range t.followers {
		if f.tellAdvice(); !f.isStopped() {
			f.restarts = 0
		}
	}
	return t.ledger.print()
}

// findMissing reports whether a table that the pass did not find has been made since.
func (t *tail) findMissing(ctx context.Context) (bool, error) {
	if len(t.missing) == 0 {
		return false, nil
	}
	conn, err := t.Conn(ctx)
	if err != nil {
		return false, err
	}
	found, err := conn.Describe(ctx, t.missing)
	return len(found) > 0, err
}

// isSteady reports whether every stream is being followed, done with, or waiting for its table.
func (t *tail) isSteady() bool {
	planned := len(t.works)+len(t.missing) == len(t.unfinished())
	return planned && !slices.ContainsFunc(t.works, func(w *work) bool { return w.isStopped() || w.plan.Interim })
}
