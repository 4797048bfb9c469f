package binlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tap-mysql/internal/position"
)

// Standing is how a saved position relates to the server's log.
type Standing int

const (
	// Usable means that the log goes on from the position.
	Usable Standing = iota
	// Purged means that some of what followed the position has been removed.
	Purged
	// Reset means that the server has started its log again.
	Reset
	// Foreign means that the position belongs to a log that this server has no part in.
	Foreign
	// Behind means that the server lacks transactions that the position has passed.
	Behind
)

// String gives the standing in one word.
func (s Standing) String() string {
	return [...]string{"usable", "purged", "reset", "foreign", "behind"}[s]
}

// Location is what Locate found.
type Location struct {
	Standing Standing
	// Position is set if the standing is Usable. It is whole, and on this server. Its GTID set may hold
	// transactions that come later in this server's log, which the caller has had and can skip.
	Position position.Position
	// Reason is a clause for a person. It is empty if the position is usable just as it was saved.
	Reason string
	// OnOtherNode is true if the position was found on a Galera node that it does not come from. The log then
	// goes on only for InnoDB tables, since each node has its own rows in any other.
	OnOtherNode bool
}

func unusable(standing Standing, format string, args ...any) Location {
	return Location{Standing: standing, Reason: fmt.Sprintf(format, args...)}
}

type locateKey struct {
	offset                    position.Offset
	gtid, server, fingerprint string
	node, witnesses           string
	time                      int64
}

// Locate finds a saved position in the log. It may lack its server and fingerprint, and either its offset
// or its GTID set; an offset without a fingerprint may lie inside a transaction.
func (l *Log) Locate(ctx context.Context, saved position.Position) (Location, error) {
	key := locateKey{saved.Offset, saved.GTID.String(), saved.Server, saved.Fingerprint, saved.Node, saved.Witnesses, saved.Time.Unix()}
	found, err := l.located.get(key, func() (Location, error) {
		found, err := l.locate(ctx, saved)
		if unreadable, ok := errors.AsType[*unreadableError](err); ok {
			return unusable(Purged, "the server's log cannot be read from the position on (%v)", unreadable.cause), nil
		}
		return found, err
	})
	if err != nil {
		return Location{}, fmt.Errorf("look for the position %s: %w", saved, err)
	}
	if found.Standing == Usable && !saved.Time.IsZero() {
		found.Position.Time = saved.Time
	}
	return found, nil
}

// search is one position being looked for.
type search struct {
	log   *Log
	saved position.Position
	// executed is read before files, so that the files hold all of it that is not purged.
	executed, purged position.GTIDSet
	files            fileList
	// On MariaDB, logged lists the last GTID of each domain and server, and applied the last that replication applied.
	logged, applied string
	// onOtherNode is true once saved has been narrowed to what the nodes of a cluster share.
	onOtherNode bool
	// lastBegan is when the last transaction of the saved set that was met in the log ran.
	lastBegan time.Time
}

func (l *Log) newSearch(ctx context.Context, saved position.Position) (s *search, err error) {
	s = &search{log: l, saved: saved}
	if s.executed, err = l.executedSet(ctx); err != nil {
		return nil, err
	}
	if l.server.MariaDB {
		row, err := l.queryRow(ctx, "SELECT @@GLOBAL.gtid_binlog_state, @@GLOBAL.gtid_slave_pos")
		if err != nil {
			return nil, err
		}
		s.logged, s.applied = row.Text(0), row.Text(1)
	}
	if s.files, err = l.files(ctx); err != nil {
		return nil, err
	}
	s.purged, err = l.purgedSet(ctx)
	return s, err
}

func (l *Log) locate(ctx context.Context, saved position.Position) (Location, error) {
	if saved.IsZero() {
		return unusable(Foreign, "no position is saved"), nil
	}
	s, err := l.newSearch(ctx, saved)
	if err != nil {
		return Location{}, err
	}
	at := s.files.index(saved.File)
	if at >= 0 {
		s.saved.Series = s.files[at].Series
	}
	if at >= 0 && saved.Fingerprint != "" {
		// A copy of the server's disk has another identity and the same files.
		if found, same, err := s.byFingerprint(ctx, s.files[at]); same || err != nil {
			return found, err
		}
	}
	switch {
	case saved.Offset.IsZero(), s.isFromElsewhere():
		return s.byGTID(ctx)
	case at >= 0 && saved.Fingerprint == "":
		return s.byOffset(ctx, s.files[at])
	case precedes(saved.Offset, s.files[0]):
		return s.afterPurge(ctx)
	case saved.Server != "" && at < 0 && baseName(saved.File) != baseName(s.files[0].File):
		return s.afterRename(ctx)
	case saved.Server != "":
		return s.afterRewrite(ctx)
	case !saved.GTID.IsEmpty():
		return s.byGTID(ctx)
	}
	return unusable(Foreign, "the server has no file %s: its binary log runs from %s to %s", saved.File, s.files[0].File, s.files.end().File), nil
}

// isFromElsewhere reports whether the position is another server's. The nodes of a cluster may share an identity.
func (s *search) isFromElsewhere() bool {
	own := &s.log.settings
	return s.saved.Server != "" && (s.saved.Server != s.log.server.Identity || own.cluster.IsMember && s.saved.Node != own.node)
}

// byFingerprint reports whether the file of the saved name is the same file.
func (s *search) byFingerprint(ctx context.Context, fileEnd position.Offset) (found Location, same bool, err error) {
	saved := s.saved
	head, err := s.log.readHead(ctx, earlier(saved.Offset, fileEnd))
	if err != nil || head.fingerprint(saved.Pos) != saved.Fingerprint {
		return found, false, err
	}
	if saved.Node != s.log.settings.node {
		// Two servers that one script set up in the same second have the same head.
		if _, doubt, err := s.hearWitnesses(ctx); doubt != "" || err != nil {
			return unrelated(doubt), true, err
		}
	}
	if saved.Pos > fileEnd.Pos {
		return unusable(Behind, "%s ends at byte %d, before the saved position %d, so the server has lost transactions "+
			"in a crash or was restored from a backup", saved.File, fileEnd.Pos, saved.Pos), true, nil
	}
	found.Position = s.log.positionAt(saved.Offset, head)
	if !s.log.settings.gtids || saved.GTID.IsEmpty() {
		return found, true, nil
	}
	if !saved.GTID.Contains(s.purged) {
		return unusable(Purged, "the server has transactions that follow the position and are in none of its log's files: %s",
			brief(s.purged.Without(saved.GTID))), true, nil
	}
	found.Position.GTID, found.Position.Witnesses = saved.GTID, saved.Witnesses
	return found, true, nil
}

// byOffset takes an offset on trust, as far as the log bears it out.
func (s *search) byOffset(ctx context.Context, fileEnd position.Offset) (Location, error) {
	saved := s.saved
	if !s.executed.Contains(saved.GTID) {
		return s.notContained(), nil
	}
	if saved.Pos > fileEnd.Pos {
		return unusable(Behind, "%s ends at byte %d, before the saved position %d, so that position is from another server, "+
			"or from before a reset or a restore", saved.File, fileEnd.Pos, saved.Pos), nil
	}
	p, onEvent, err := s.log.settle(ctx, saved.Offset)
	switch {
	case err != nil:
		return Location{}, err
	case !onEvent:
		return unusable(Foreign, "no event begins at %s, so that position is mistyped, from another server, "+
			"or from before a reset (the nearest transaction begins at byte %d)", saved.Offset, p.Pos), nil
	case p.Pos < saved.Pos:
		return Location{Position: p, Reason: fmt.Sprintf("%s is inside the transaction that begins at byte %d", saved.Offset, p.Pos)}, nil
	}
	return Location{Position: p}, nil
}

// afterPurge goes on from the oldest file, if GTIDs prove that the purged files held nothing after the position.
// They cannot show writes made while GTIDs were turned off and on again, if every file of that spell is purged.
func (s *search) afterPurge(ctx context.Context) (Location, error) {
	saved, oldest := s.saved, s.files[0]
	if !s.executed.Contains(saved.GTID) {
		return s.afterRewrite(ctx)
	}
	gone := saved.File + " has been purged"
	if !precedes(saved.Offset, oldest) {
		gone += ", or left behind when the log was renamed"
	}
	start, _, err := s.log.settle(ctx, oldest.At(firstEvent))
	switch {
	case err != nil:
		return Location{}, err
	case saved.GTID.IsEmpty() || start.GTID.IsEmpty() || !saved.GTID.Contains(start.GTID),
		saved.Node != "" && saved.Node != s.log.settings.node: // Another server with this server_id may have got as far.
		return unusable(Purged, "%s: the server's oldest binary log file is %s", gone, oldest.File), nil
	case start.GTID.Equal(saved.GTID):
		start.Witnesses = saved.Witnesses
		err := s.keepStops(ctx, &start, true)
		return Location{Position: start, Reason: gone + ", but nothing after the position went with it"}, err
	case saved.Server == "":
		return s.byGTID(ctx)
	}
	return s.afterRewrite(ctx)
}

// afterRename judges a position whose file is gone, where the names do not tell whether it came before the oldest.
func (s *search) afterRename(ctx context.Context) (Location, error) {
	switch older, err := s.hasOlderFiles(ctx); {
	case err != nil:
		return Location{}, err
	case older:
		return s.afterRewrite(ctx)
	}
	return s.afterPurge(ctx)
}

// hasOlderFiles reports whether the log began before the position's time.
func (s *search) hasOlderFiles(ctx context.Context) (bool, error) {
	oldest, err := s.log.head(ctx, s.files[0])
	return err == nil && oldest.created.Before(s.saved.Time.Truncate(time.Second)), err
}

// afterRewrite judges a server with the saved identity whose log no longer leads through the position. A
// reset leaves no trace of the old history, and a restore does.
func (s *search) afterRewrite(ctx context.Context) (Location, error) {
	saved := s.saved
	if saved.Server == "" {
		return s.notContained(), nil
	}
	keptFiles, err := s.hasOlderFiles(ctx)
	if err != nil {
		return Location{}, err
	}
	keptGTIDs := s.purged.Intersects(saved.GTID) && !s.purged.Contains(saved.GTID)
	switch {
	case keptGTIDs || keptFiles:
		return unusable(Behind, "the server's binary log has older history but not the saved position %s, "+
			"so the server was restored from a backup or is a copy of the one that was read", saved.Offset), nil
	case s.log.server.MariaDB:
		return unusable(Reset, "the binary log that held %s has been reset, or this is another server with the same server_id", saved.Offset), nil
	}
	return unusable(Reset, "the binary log that held %s has been reset", saved.Offset), nil
}
