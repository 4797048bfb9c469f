package binlog

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
)

// commitPatience is how long commits in progress are waited for, before the visible end is put before them.
const commitPatience = 250 * time.Millisecond

// poll asks until the answer is yes or patience runs out, and gives the last answer.
func poll(ctx context.Context, patience time.Duration, ask func() (bool, error)) (bool, error) {
	for began := time.Now(); ; {
		done, err := ask()
		waited := time.Since(began)
		if done || err != nil || waited >= patience {
			return done, err
		}
		if err := retry.Pause(ctx, min(waited/4, pollInterval)); err != nil {
			return false, err
		}
	}
}

func (l *Log) noteStuck(visible, end position.Offset) {
	if visible.Compare(end) >= 0 {
		return
	}
	l.warnStuck.Do(func() {
		slog.Warn(fmt.Sprintf("the binary log reaches %s, but the transactions after %s may not have finished committing "+
			"and will be read when they have; if this lasts, check whether the server is waiting for a semi-synchronous replica",
			end, visible))
	})
}

// inFlight describes MySQL's transactions that may be logged and not yet committed. Each owns its GTID, or
// is counted as anonymous, from before it is logged until after it is visible.
type inFlight struct {
	owned     position.GTIDSet
	anonymous int
}

var ownerPattern = regexp.MustCompile(`#\d+`)

func (l *Log) inFlight(ctx context.Context) (inFlight, error) {
	row, err := l.queryRow(ctx, "SELECT @@GLOBAL.gtid_owned, @@GLOBAL.gtid_mode")
	if err != nil {
		return inFlight{}, err
	}
	owned, err := position.ParseGTIDSet(ownerPattern.ReplaceAllString(row.Text(0), ""))
	if err != nil || row.Text(1) == "ON" {
		return inFlight{owned: owned}, err
	}
	row, err = l.queryRow(ctx, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
	if err != nil {
		return inFlight{}, err
	}
	return inFlight{owned, int(row.Int(1))}, nil
}

// visibleOnMySQL gives the visible end, from the one that was last known, if any, and the log's end of a moment ago.
func (l *Log) visibleOnMySQL(ctx context.Context, known, end position.Offset) (position.Offset, error) {
	// pending narrows to what may be both before end and invisible. Neither of its parts can grow.
	pending, err := l.inFlight(ctx)
	if err != nil || (pending.owned.IsEmpty() && pending.anonymous == 0) {
		return end, err
	}
	watch := anonymousWatch{log: l, reached: end}
	settled, err := poll(ctx, commitPatience, func() (bool, error) {
		later, err := l.End(ctx)
		if err != nil {
			return false, err
		}
		now, err := l.inFlight(ctx)
		if err != nil {
			return false, err
		}
		pending.owned = pending.owned.Without(pending.owned.Without(now.owned))
		if pending.anonymous = min(pending.anonymous, now.anonymous); pending.anonymous > 0 {
			pending.anonymous, err = watch.narrow(ctx, pending.anonymous, now.anonymous, later)
		}
		return pending.owned.IsEmpty() && pending.anonymous == 0, err
	})
	if settled || err != nil {
		return end, err
	}
	// The server finishes every commit in a file before it starts the next.
	if known.File != end.File {
		known = end.At(firstEvent)
	}
	visible, err := l.stepBack(ctx, known, end, pending)
	if err == nil {
		l.noteStuck(visible, end)
	}
	return visible, err
}

// stepBack gives the boundary before the first transaction between two others that may be pending.
func (l *Log) stepBack(ctx context.Context, from, end position.Offset, pending inFlight) (position.Offset, error) {
	// Commits that keep the log's order leave only the last transactions invisible.
	var last []position.Offset
	visible, err := l.walk(ctx, from, end, func(tx *transaction) bool {
		if tx.gtid.IsZero() && pending.anonymous > 0 {
			if last = append(last, tx.start); len(last) > pending.anonymous {
				last = last[1:]
			}
			return l.settings.orderedCommits
		}
		return !pending.owned.Has(tx.gtid)
	})
	if len(last) > 0 {
		visible = earlier(visible, last[0])
	}
	return visible, err
}

// anonymousWatch finds out that the transactions without GTIDs before some offset have committed, on a server
// so busy that there are always others in flight.
type anonymousWatch struct {
	log   *Log
	asked int
	// newer counts such transactions between that offset and reached.
	newer   int
	reached position.Offset
	// suspects are the statements that may have been committing at every look.
	suspects map[string]bool
}

// narrow gives a lower bound than pending if it can. The server had inFlight transactions after its log reached later.
func (w *anonymousWatch) narrow(ctx context.Context, pending, inFlight int, later position.Offset) (int, error) {
	// Most servers soon have a moment with none, which is cheaper to wait for.
	const cheapTries = 3
	if w.asked++; w.asked <= cheapTries {
		return pending, nil
	}
	if !w.log.settings.orderedCommits {
		return w.narrowByThreads(ctx, pending), nil
	}
	var err error
	w.reached, err = w.log.walk(ctx, w.reached, later, func(tx *transaction) bool {
		if tx.gtid.IsZero() {
			w.newer++
		}
		return w.newer < inFlight
	})
	if w.reached != later {
		return 0, err
	}
	// While an older transaction is invisible, so are all the newer ones.
	return min(pending, max(inFlight-w.newer, 0)), err
}

// busyThreads lists the statements that may be committing, and this one, whose absence shows that the table is not kept.
const busyThreads = `SELECT CONCAT_WS('.', THREAD_ID,
	(SELECT MAX(EVENT_ID) FROM performance_schema.events_statements_current s WHERE s.THREAD_ID = t.THREAD_ID)),
	PROCESSLIST_ID <=> CONNECTION_ID() FROM performance_schema.threads t
	WHERE PROCESSLIST_ID = CONNECTION_ID() OR (TYPE = 'FOREGROUND'
	AND PROCESSLIST_COMMAND NOT IN ('Sleep', 'Daemon', 'Binlog Dump', 'Binlog Dump GTID')
	AND COALESCE(PROCESSLIST_STATE, '') NOT REGEXP
	'^(executing|sending|updat|user |creating sort|altering|copy to|waiting (on|for (table|master|source|an event|.* to send))|.* has read all)')`

// narrowByThreads serves where commits are not ordered. It needs SELECT on performance_schema.
func (w *anonymousWatch) narrowByThreads(ctx context.Context, pending int) int {
	rows, err := w.log.query(ctx, busyThreads)
	if err != nil || len(rows) == 0 {
		return pending
	}
	still := map[string]bool{}
	for _, row := range rows {
		if statement := row.Text(0); row.Int(1) == 0 && (w.suspects == nil || w.suspects[statement]) {
			still[statement] = true
		}
	}
	w.suspects = still
	return min(pending, len(still))
}

// visibleOnMariaDB asks for the offset that belongs to a snapshot, which the server moves as it commits.
func (l *Log) visibleOnMariaDB(ctx context.Context, known, end position.Offset) (visible position.Offset, err error) {
	_, err = poll(ctx, commitPatience, func() (bool, error) {
		values, err := l.queryNamed(ctx, "SHOW STATUS LIKE 'Binlog_snapshot_%'")
		visible = position.Offset{File: values["Binlog_snapshot_file"], Pos: number(values["Binlog_snapshot_position"])}
		return visible.Compare(end) >= 0, err
	})
	if err == nil && visible.File != known.File {
		visible, err = l.confirmNewFile(ctx, visible)
	}
	if err != nil {
		return visible, err
	}
	l.noteStuck(visible, end)
	return earlier(visible, end), nil
}

// confirmNewFile guards against a flaw in MariaDB's snapshot offset: it moves to a new file at once, though
// commits in the old one may be unfinished. They have finished once the offset has passed a transaction, or
// a checkpoint names the new file. Until then the visible end is the start of the file that the last one names.
func (l *Log) confirmNewFile(ctx context.Context, snapshot position.Offset) (visible position.Offset, err error) {
	// A checkpoint waits for InnoDB's flush, which may come only once a second.
	const checkpointPatience, enoughEvents = 3 * time.Second, 8
	_, err = poll(ctx, checkpointPatience, func() (bool, error) {
		events, err := l.listEvents(ctx, snapshot.At(firstEvent), enoughEvents)
		visible = snapshot
		for _, event := range events {
			switch {
			case event.kind == "Gtid" && event.start < snapshot.Pos, event.kind == "Binlog_checkpoint" && event.info == snapshot.File:
				visible = snapshot
				return true, nil
			case event.kind == "Binlog_checkpoint":
				visible = position.Offset{File: event.info, Pos: firstEvent}
			}
		}
		return visible == snapshot, err
	})
	return visible, err
}
