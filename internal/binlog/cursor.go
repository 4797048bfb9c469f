package binlog

import (
	"context"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/position"
)

// cursor groups a feed's events into transactions, and keeps the position of the last boundary between them.
// When a transaction has ended, the boundary stays before it until pass is called.
type cursor struct {
	feed
	// event is the last one read.
	event rawEvent
	// inside is true from the first event of tx until it is passed.
	inside bool
	tx     transaction

	boundary position.Offset
	// head is nil if the cursor started inside a file and was not given it.
	head  *fileHead
	gtids *position.Builder
	// whole is true if gtids names every transaction up to the boundary. One without a GTID spoils that
	// for the rest of its file; the server starts a new file when it turns GTIDs on.
	whole bool
	// micros is the latest commit time that was passed.
	micros int64

	witnesses witnesses
	// sketches tells which transactions to take a likeness of.
	sketches func(*transaction) bool
	sketch   sketch

	seam seam
	// notices are the events that lie between files. They are gathered only if forReader.
	notices   []Event
	forReader bool
}

func (l *Log) newCursor(from position.Offset, serverID uint32) *cursor {
	c := &cursor{feed: feed{dump: l.newDump(from, serverID)}, gtids: new(position.Builder), sketches: l.isWitness}
	c.boundary, c.sketch.maps.log = c.at, l
	return c
}

// ended reports whether a transaction has been read to its end and not yet passed.
func (c *cursor) ended() bool { return c.inside && c.tx.fate != undecided }

// step reads one event, after passing the transaction before it if that has ended.
func (c *cursor) step(ctx context.Context) (role, error) {
	if c.ended() {
		c.pass()
	}
	c.event = nil // It may hold on to a huge buffer.
	event, err := c.next(ctx)
	if err != nil {
		return roleNone, err
	}
	if c.forReader && event.kind() == replication.FORMAT_DESCRIPTION_EVENT {
		if err := c.crossSeam(ctx, event); err != nil {
			return roleNone, c.failure(ctx, err)
		}
	}
	c.event = event
	c.seam.follow(event)
	role, err := c.follow(event)
	if err != nil {
		return roleNone, c.failure(ctx, err)
	}
	if role != roleNone && !c.sketch.taken && c.sketches(&c.tx) {
		c.sketch.follow(role, event, &c.tx)
	}
	return role, nil
}

func (c *cursor) follow(event rawEvent) (role, error) {
	kind := event.kind()
	if kind == replication.FORMAT_DESCRIPTION_EVENT {
		// A transaction that is still open was cut short by a crash, and never committed.
		c.head, c.inside, c.boundary = newHead(event, c.at.Pos), false, c.at
		return roleNone, nil
	}
	if c.head != nil && !c.head.complete {
		c.head.add(event, c.at.Pos)
	}
	switch kind {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		if c.inside {
			return roleNone, fmt.Errorf("%w: the transaction at %s has no end", errMalformed, c.tx.start)
		}
	case replication.PREVIOUS_GTIDS_EVENT, replication.MARIADB_GTID_LIST_EVENT:
		return roleNone, c.followList(event)
	case replication.ROTATE_EVENT, replication.STOP_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT:
		if !c.inside {
			c.boundary = c.at
		}
		return roleNone, nil
	}
	if c.inside {
		return c.tx.follow(event)
	}
	c.tx.begin(c.at.At(c.start))
	c.sketch.taken, c.sketch.maps.stale = false, true
	role, err := c.tx.follow(event)
	if c.inside = !isAside(event); !c.inside {
		c.boundary = c.at
	}
	return role, err
}

// isAside reports whether an event outside a transaction can be passed by itself.
func isAside(event rawEvent) bool {
	kind := event.kind()
	return !isMySQLGTID(kind) && (kind == replication.IGNORABLE_EVENT || event.flags()&replication.LOG_EVENT_IGNORABLE_F != 0)
}

func (c *cursor) followList(event rawEvent) error {
	if c.head == nil {
		return fmt.Errorf("%w: the position lies inside the file's header", errMalformed)
	}
	if err := c.head.readList(event, c.at.Pos); err != nil {
		return err
	}
	c.checkList()
	known := c.head.previous
	if !c.log.server.MariaDB {
		// The list leaves out what SET gtid_purged added, and what the position has from another server.
		known = known.Union(c.gtids.Set())
	}
	c.gtids, c.whole, c.boundary = position.NewBuilder(known), true, c.at
	return nil
}

// pass moves the boundary past the transaction that has ended.
func (c *cursor) pass() {
	if c.sketch.taken {
		c.witnesses.add(witness{c.tx.gtid, c.sketch.likeness})
	}
	c.gtids.Add(c.tx.gtid)
	c.whole = c.whole && !c.tx.gtid.IsZero()
	c.micros = max(c.micros, c.tx.micros)
	c.inside, c.boundary = false, c.at
}

// walk passes the transactions that end at or before until, for as long as visit, if there is one, agrees.
func (c *cursor) walk(ctx context.Context, until position.Offset, visit func(*transaction) bool) error {
	for c.boundary.Compare(until) < 0 {
		if _, err := c.step(ctx); err != nil {
			return err
		}
		if c.at.Compare(until) > 0 || (c.ended() && visit != nil && !visit(&c.tx)) {
			return nil
		}
		if c.ended() {
			c.pass()
		} else if c.inside && c.left == 0 && c.at == until {
			return nil
		}
	}
	return nil
}

// walk visits the transactions between two boundaries on a side dump, and gives the boundary that it reached.
func (l *Log) walk(ctx context.Context, from, until position.Offset, visit func(*transaction) bool) (position.Offset, error) {
	c := l.newCursor(from, sideID)
	defer c.close()
	err := c.walk(ctx, until, visit)
	return c.boundary, err
}

// position gives the boundary in full. The cursor must have its head.
func (c *cursor) position() position.Position {
	p := c.log.positionAt(c.boundary, c.head)
	if c.whole && c.log.settings.gtids {
		p.GTID, p.Witnesses = c.gtids.Set(), c.witnesses.String()
	}
	p.Time = c.head.created
	if passed := time.UnixMicro(c.micros).UTC(); passed.After(p.Time) {
		p.Time = passed
	}
	// A session can set its own clock to any time.
	if now := c.log.now(); p.Time.After(now) {
		p.Time = now
	}
	return p
}

// positionAt ties an offset to this server's log.
func (l *Log) positionAt(at position.Offset, head *fileHead) position.Position {
	return position.Position{Offset: at, Server: l.server.Identity, Node: l.settings.node, Fingerprint: head.fingerprint(at.Pos)}
}

// cursorAt opens a cursor at a position, and checks that the log is the one that the position belongs to.
func (l *Log) cursorAt(ctx context.Context, from position.Position, serverID uint32) (*cursor, error) {
	var c *cursor
	var err error
	start := func(at position.Offset) {
		c = l.newCursor(at, serverID)
		c.forReader, c.witnesses = true, parseWitnesses(from.Witnesses)
	}
	if from.Pos <= headLimit {
		// The head may still grow, so the cursor reads it itself.
		start(from.At(firstEvent))
		err = c.walkFromHead(ctx, from.Offset, from.GTID, nil)
	}
	// Damage between a whole head and the position is no obstacle.
	if from.Pos > headLimit || isUnreadable(err) {
		start(from.Offset)
		c.gtids, c.whole = position.NewBuilder(from.GTID), !from.GTID.IsEmpty()
		c.head, err = l.readHead(ctx, from.Offset)
	}
	switch {
	case err != nil:
	case from.Fingerprint != "" && from.Fingerprint != c.head.fingerprint(from.Pos):
		err = c.failure(ctx, fmt.Errorf("%w: %s is not the file that it was; run again", ErrMoved, from.File))
	case c.boundary != from.Offset && from.Pos > c.head.listEnd:
		err = c.failure(ctx, fmt.Errorf("%w: no transaction ends at %s; %s", ErrMoved, from.Offset, resyncRemedy))
	case c.conn == nil && serverID != sideID:
		// An open dump keeps its file from being purged.
		err = c.connect(ctx)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// walkFromHead walks from the start of a file, at least to the end of its header. On MySQL the position
// will hold the known transactions too.
func (c *cursor) walkFromHead(ctx context.Context, until position.Offset, known position.GTIDSet, visit func(*transaction) bool) error {
	if !c.log.server.MariaDB && !known.IsMariaDB() {
		c.gtids = position.NewBuilder(known)
	}
	for c.head == nil || (c.head.listEnd == 0 && !c.inside) {
		if _, err := c.step(ctx); err != nil {
			return err
		}
	}
	return c.walk(ctx, until, visit)
}
