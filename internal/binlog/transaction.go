package binlog

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/position"
)

// role is what an event means to whoever wants the changes.
type role uint8

const (
	roleNone role = iota
	roleMap
	roleRows
	roleStatement
	// roleLoss marks changes that cannot be read.
	roleLoss
)

// fate is how a transaction ended.
type fate uint8

const (
	undecided fate = iota
	committed
	rolledBack
	// prepared is the first half of an XA transaction. A later transaction of one statement decides it.
	prepared
	xaCommitted
	xaRolledBack
)

// The compressed form of version 2 rows events, for which go-mysql has no names.
const (
	writeRowsCompressed replication.EventType = 169 + iota
	updateRowsCompressed
	deleteRowsCompressed
)

// transaction follows one group of events, from its GTID to its end.
type transaction struct {
	start position.Offset
	gtid  position.GTID
	// micros is the time of the commit, as nearly as the log tells it.
	micros int64
	// began is the earliest second that its events show, which a replica's log keeps.
	began uint32
	// length is its bytes in the file, which MySQL gives from 8.0 on.
	length uint64
	// events counts the events so far, and so numbers the current one.
	events int
	fate   fate
	// open is true when it takes a COMMIT or the like to end it. Otherwise its first statement does.
	open bool
	// inert marks the two halves of MariaDB's two-phase ALTER that change nothing.
	inert bool
	xa    bool
	xid   string

	savepoints savepoints
	rollbacks
	// loss explains the last event whose role was roleLoss.
	loss string

	// lastTag outlives the transaction, to spare the next one a copy of the same tag.
	lastTag  string
	query    query
	inflater inflater
}

func (t *transaction) begin(start position.Offset) {
	t.start, t.gtid, t.micros, t.length = start, position.GTID{}, 0, 0
	t.events, t.fate, t.open, t.inert, t.xa, t.xid = 0, undecided, false, false, false, ""
	t.savepoints, t.rollbacks, t.began = savepoints{}, rollbacks{}, math.MaxUint32
}

// follow takes in the transaction's next event.
func (t *transaction) follow(event rawEvent) (role, error) {
	if t.events++; t.micros == 0 {
		t.micros = int64(event.seconds()) * 1e6
	}
	t.began = min(t.began, event.seconds())
	switch kind := event.kind(); kind {
	case replication.TABLE_MAP_EVENT:
		return roleMap, nil
	case replication.XID_EVENT:
		t.fate = committed
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		if err := t.query.read(event, &t.inflater); err != nil {
			return roleNone, err
		}
		return t.followQuery(t.query.text), nil
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT:
		return roleNone, t.readGTID(event.body())
	case replication.GTID_TAGGED_LOG_EVENT:
		return roleNone, t.readTaggedGTID(event.body())
	case replication.MARIADB_GTID_EVENT:
		return roleNone, t.readMariaDBGTID(event)
	case replication.XA_PREPARE_LOG_EVENT:
		return roleNone, t.readPrepare(event.body())
	case replication.INCIDENT_EVENT:
		t.endIfAlone(committed)
		t.loss = "the server logged an incident, which means that it made changes that it could not log"
		return roleLoss, nil
	case replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.ROWS_QUERY_EVENT, replication.INTVAR_EVENT,
		replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.BEGIN_LOAD_QUERY_EVENT,
		replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT, replication.IGNORABLE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT:
	default:
		if rowsFormatOf(kind).known {
			return roleRows, nil
		}
		if event.flags()&replication.LOG_EVENT_IGNORABLE_F == 0 {
			return roleNone, damageError(fmt.Sprintf("an event of type %d is unknown to this release of the tap, and may hold changes", kind))
		}
	}
	return roleNone, nil
}

func (t *transaction) endIfAlone(end fate) {
	if !t.open {
		t.fate = end
	}
}

// followQuery acts on transaction control, which the server always writes in the same words.
func (t *transaction) followQuery(text []byte) role {
	after := func(prefix string) string { return strings.ToLower(string(text[len(prefix):])) }
	switch {
	case string(text) == "BEGIN":
		t.open = true
	case string(text) == "COMMIT":
		t.fate = committed
	case string(text) == "ROLLBACK":
		// Rows of tables that cannot roll back are always logged in a group of their own, which commits.
		t.undone.add(0, t.events)
		t.fate = rolledBack
	case bytes.HasPrefix(text, []byte("SAVEPOINT ")):
		t.savepoints.set(savepointName(string(text[len("SAVEPOINT "):])), t.events)
	case bytes.HasPrefix(text, []byte("ROLLBACK TO ")):
		return t.rollBackTo(string(text[len("ROLLBACK TO "):]))
	case bytes.HasPrefix(text, []byte("XA START ")):
		t.open, t.xa = true, true
	case bytes.HasPrefix(text, []byte("XA END ")):
	case bytes.HasPrefix(text, []byte("XA COMMIT ")):
		t.fate, t.xid = xaCommitted, after("XA COMMIT ")
	case bytes.HasPrefix(text, []byte("XA ROLLBACK ")):
		t.fate, t.xid = xaRolledBack, after("XA ROLLBACK ")
	default:
		t.endIfAlone(committed)
		if !t.inert {
			return roleStatement
		}
	}
	return roleNone
}

func (t *transaction) rollBackTo(identifier string) role {
	set := t.savepoints.rollBackTo(savepointName(identifier))
	if len(set) == 0 {
		t.loss = fmt.Sprintf("a transaction rolls back to the savepoint %s, which the log does not show being set", identifier)
		return roleLoss
	}
	first, latest := set[0], set[len(set)-1]
	if t.undone.add(latest, t.events); first < latest {
		t.doubtful.add(first, latest)
	}
	return roleNone
}

func (t *transaction) readPrepare(body []byte) error {
	f := fields{rest: body}
	if onePhase := f.uint(1); onePhase != 0 {
		t.fate = committed
		return nil
	}
	format, globalSize, branchSize := f.uint(4), f.uint(4), f.uint(4)
	t.fate, t.xid = prepared, fmt.Sprintf("x'%x',x'%x',%d", f.take(globalSize), f.take(branchSize), format)
	return f.err()
}
