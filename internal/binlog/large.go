package binlog

import (
	"context"

	"tap-mysql/internal/position"
)

// earlyBatch is how much is gathered at a time of a transaction that is known to commit.
const earlyBatch = 256 << 10

// relieve empties a full batch. If all that it holds is known to commit, it is given now. Otherwise it is
// dropped, and the transaction is read again once its fate is known.
func (r *Reader) relieve(ctx context.Context, until position.Offset) {
	tx := &r.cursor.tx
	if len(tx.savepoints.names) == 0 && (r.current.certain || r.endsInCommit(ctx, until)) {
		r.current.certain, r.current.given, r.phase = true, tx.events, draining
		return
	}
	r.current.overflowed = true
	r.batch.clear()
}

// endsInCommit looks at the last event of the current transaction, where its length is known. Any failure
// only costs the second reading.
func (r *Reader) endsInCommit(ctx context.Context, until position.Offset) bool {
	c := r.cursor
	end := c.tx.start.At(c.tx.start.Pos + c.tx.length)
	if c.tx.length == 0 || c.tx.xa || c.payload != nil || end.Compare(until) > 0 {
		return false
	}
	commitSize := uint64(headerSize + 8)
	if c.checksums {
		commitSize += checksumSize
	}
	last, err := r.log.listEvents(ctx, end.At(end.Pos-commitSize), 1)
	return err == nil && len(last) == 1 && last[0].kind == "Xid"
}

// replay is the second reading of a transaction, whose events it gives as they come.
type replay struct {
	feed *feed
	// side is true if the feed is the replay's own.
	side bool
	tx   transaction
	// The events up to given were given early.
	given int
	rollbacks
}

func (p *replay) close() {
	if p.side {
		p.feed.close()
	}
	p.feed, p.side = nil, false
}

func (r *Reader) startReplay(start position.Offset, rolledBack rollbacks) {
	side := &feed{dump: r.log.newDump(start, sideID)}
	r.replay = replay{feed: side, side: true, tx: transaction{start: start}, given: r.current.given, rollbacks: rolledBack}
	r.phase, r.maps.stale = replaying, true
}

func (r *Reader) replayCurrent() error {
	c := r.cursor
	r.startReplay(c.tx.start, c.tx.rollbacks)
	if c.payload == nil {
		return nil
	}
	// A compressed transaction is still in memory: all of it but the GTID, its first event.
	r.replay.feed, r.replay.side, r.replay.tx.events = &c.feed, false, 1
	return c.open(c.payload)
}

func (r *Reader) continueReplay(ctx context.Context) (ready bool, err error) {
	p := &r.replay
	for p.tx.fate == undecided {
		event, err := p.feed.next(ctx)
		if err != nil {
			return false, err
		}
		role, table, err := r.followReplay(event)
		if err != nil {
			return false, p.feed.failure(ctx, err)
		}
		switch {
		case p.tx.events <= p.given:
		case role == roleLoss:
			return true, r.present(role, []byte(p.tx.loss), nil)
		case role == roleStatement, table != nil && !p.undone.has(p.tx.events):
			err := r.present(role, event, table)
			r.event.Rows.Doubtful = p.doubtful.has(p.tx.events)
			return true, err
		}
	}
	p.close()
	r.phase = finished
	return false, nil
}

// followReplay gives an event's role, and for rows of a wanted table their map.
func (r *Reader) followReplay(event rawEvent) (role role, table *TableMap, err error) {
	role, err = r.replay.tx.follow(event)
	switch {
	case err != nil:
	case role == roleMap:
		err = r.maps.bind(event, r.want)
	case role == roleRows:
		table, err = r.maps.of(event)
	}
	return role, table, err
}
