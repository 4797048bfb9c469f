package binlog

import (
	"bytes"
	"fmt"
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
	// savepoints maps a name to the number of the event that set it.
	savepoints map[string]int
	undone     undone
	// loss explains the last event whose role was roleLoss.
	loss string

	// lastTag outlives the transaction, to spare the next one a copy of the same tag.
	lastTag  string
	query    query
	inflater inflater
}

// undone lists the events that were rolled back, as ranges in order.
type undone []struct{ first, last int }

// drops reports whether an event was rolled back. The numbers asked about must not fall.
func (u *undone) drops(event int) bool {
	for len(*u) > 0 && (*u)[0].last < event {
		*u = (*u)[1:]
	}
	return len(*u) > 0 && (*u)[0].first <= event
}

// undoSince marks the events from the given one to the current one as rolled back.
func (t *transaction) undoSince(first int) {
	for len(t.undone) > 0 && t.undone[len(t.undone)-1].first >= first {
		t.undone = t.undone[:len(t.undone)-1]
	}
	t.undone = append(t.undone, struct{ first, last int }{first, t.events})
}

func (t *transaction) begin(start position.Offset) {
	t.start, t.gtid, t.micros, t.length = start, position.GTID{}, 0, 0
	t.events, t.fate, t.open, t.inert, t.xa, t.xid = 0, undecided, false, false, false, ""
	t.savepoints, t.undone = nil, nil
}

// follow takes in the transaction's next event.
func (t *transaction) follow(event rawEvent) (role, error) {
	if t.events++; t.micros == 0 {
		t.micros = int64(event.seconds()) * 1e6
	}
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
			return roleNone, fmt.Errorf("an event of type %d is unknown and may hold changes: upgrade the tap", kind)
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
		t.undoSince(0)
		t.fate = rolledBack
	case bytes.HasPrefix(text, []byte("SAVEPOINT ")):
		if t.savepoints == nil {
			t.savepoints = map[string]int{}
		}
		t.savepoints[unquote(after("SAVEPOINT "))] = t.events
	case bytes.HasPrefix(text, []byte("ROLLBACK TO ")):
		return t.rollBackTo(unquote(after("ROLLBACK TO ")))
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

func (t *transaction) rollBackTo(name string) role {
	since, found := t.savepoints[name]
	if !found {
		t.loss = fmt.Sprintf("a transaction rolls back to the savepoint %q, which the log does not show being set", name)
		return roleLoss
	}
	t.undoSince(since)
	return roleNone
}

func unquote(identifier string) string {
	if len(identifier) < 2 || (identifier[0] != '`' && identifier[0] != '"') {
		return identifier
	}
	quote := identifier[:1]
	return strings.ReplaceAll(identifier[1:len(identifier)-1], quote+quote, quote)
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
