package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tap-mysql/internal/position"
)

// byGTID looks for a position whose offset, if it has one, means nothing on this server.
func (s *search) byGTID(ctx context.Context) (Location, error) {
	// A set that a person typed by itself is meant for this server.
	isTyped := s.saved.Server == "" && s.saved.Offset.IsZero()
	if s.log.settings.cluster.IsMember && s.saved.GTID.IsMariaDB() && !isTyped && !s.keepShared() {
		return unusable(Foreign, "the position %s is not in the log of this Galera node, and its GTIDs are not among those that "+
			"all nodes share under wsrep_gtid_mode", s.saved), nil
	}
	found, err := s.findSet(ctx)
	if err != nil || found.Standing != Usable {
		return found, err
	}
	doubt, err := s.doubtHistory(ctx)
	switch {
	case err != nil:
		return Location{}, err
	case doubt != "" && s.onOtherNode:
		return unusable(Foreign, "%s, as when a Galera node's own writes take numbers of the cluster's domain", doubt), nil
	case doubt != "":
		return unrelated(doubt), nil
	}
	if found.OnOtherNode = s.onOtherNode; found.Position.Witnesses == "" {
		found.Position.Witnesses = s.saved.Witnesses
	}
	err = s.keepStops(ctx, &found.Position, false)
	return found, err
}

func unrelated(doubt string) Location {
	return unusable(Behind, "%s, so this server is unrelated to the one that was read, or that one was reset or restored", doubt)
}

// doubtHistory says why the saved GTIDs, which this server has, may name other transactions here, or gives "".
func (s *search) doubtHistory(ctx context.Context) (string, error) {
	saved, cluster := s.saved, s.log.settings.cluster
	proven, doubt, err := s.hearWitnesses(ctx)
	if doubt != "" || err != nil {
		return doubt, err
	}
	if s.onOtherNode && cluster.MixesDomains() {
		// The position may end in a write of that node alone, so its very last transaction counts.
		isProven := proven.Domain == cluster.Domain && slices.Contains(saved.GTID.Heads(), proven)
		if !isProven && (saved.Node != "" || !s.lastBegan.Before(saved.Time)) {
			return fmt.Sprintf("nothing shows that %s names the same transaction here as it did", brief(saved.GTID)), nil
		}
	}
	// A position's time may be read a little before it, and on a replica from another clock.
	const slack = 5 * time.Second
	isExact := !proven.IsZero() && saved.Pos <= headLimit
	if !isExact && saved.Server != "" && !saved.Time.IsZero() && s.lastBegan.After(saved.Time.Add(slack)) {
		return fmt.Sprintf("the last transaction of the saved GTID set ran here at %s, after the position was saved", s.lastBegan.Format(time.RFC3339)), nil
	}
	return "", nil
}

// hearWitnesses gives the last of the position's witnesses that this server's log bears out, or says which one it contradicts.
func (s *search) hearWitnesses(ctx context.Context) (proven position.GTID, doubt string, err error) {
	for _, w := range parseWitnesses(s.saved.Witnesses) {
		here, found, err := s.likenessOf(ctx, w.gtid)
		switch {
		case err != nil:
			return proven, "", err
		case found && here.contradicts(w.likeness):
			return proven, fmt.Sprintf("the GTID %s names another transaction here than it did", w.gtid), nil
		case found:
			proven = w.gtid
		}
	}
	return proven, "", nil
}

func (s *search) met(tx *transaction) { s.lastBegan = time.Unix(int64(tx.began), 0).UTC() }

// findSet looks for the place before the first transaction that the saved set lacks.
func (s *search) findSet(ctx context.Context) (Location, error) {
	saved := s.saved
	switch {
	case saved.GTID.IsEmpty():
		return unusable(Foreign, "the position %s belongs to server %s and has no GTIDs to find it by on this one, which is %s",
			saved.Offset, saved.Server, s.log.server.Identity), nil
	case saved.GTID.IsMariaDB() != s.log.server.MariaDB:
		return unusable(Foreign, "the saved GTID set is in the form of another server product, and MySQL and MariaDB share no GTIDs"), nil
	case !s.log.settings.gtids:
		return unusable(Foreign, "the position can be found on this server only by its GTIDs, and gtid_mode is not ON"), nil
	case s.log.server.MariaDB:
		return s.byMariaDBGTID(ctx)
	case !s.executed.Contains(saved.GTID):
		return s.notContained(), nil
	case !saved.GTID.Contains(s.purged):
		return unusable(Purged, "the server has purged, or never logged, transactions that follow the position: %s",
			brief(s.purged.Without(saved.GTID))), nil
	}
	c, err := s.cursorBefore(ctx)
	if err != nil || c == nil {
		return unusable(Purged, "the server has purged transactions that follow the position"), err
	}
	defer c.close()
	err = c.walkFromHead(ctx, s.files.end(), saved.GTID, func(tx *transaction) bool {
		had := saved.GTID.Has(tx.gtid)
		if had {
			s.met(tx)
		}
		return had
	})
	if err != nil {
		return Location{}, err
	}
	return foundByGTID(c.position()), nil
}

func foundByGTID(p position.Position) Location {
	return Location{Position: p, Reason: fmt.Sprintf("the saved GTID set leads to %s on this server", p.Offset)}
}

// cursorBefore opens the newest file that no wanted transaction comes before, or gives nil if there is none.
func (s *search) cursorBefore(ctx context.Context) (*cursor, error) {
	at, err := s.log.newestFile(ctx, s.files, func(head *fileHead) bool {
		heads := head.previous.Heads()
		if !slices.ContainsFunc(heads, s.isOwnWrite) {
			return s.saved.GTID.Contains(head.previous)
		}
		// Only those of a node's own writes that come before the position's last transaction are passed over.
		return s.saved.GTID.Contains(setOf(slices.DeleteFunc(heads, s.isOwnWrite))) && !head.previous.Contains(s.saved.GTID)
	})
	if err != nil || at < 0 {
		return nil, err
	}
	return s.log.newCursor(s.files[at].At(firstEvent), sideID), nil
}

// brief gives as much of a set as fits in a message.
func brief(set position.GTIDSet) string {
	const limit = 200
	text := set.String()
	if len(text) > limit {
		return text[:limit] + "..."
	}
	return text
}

// notContained judges a server that lacks some of the position's transactions.
func (s *search) notContained() Location {
	saved := s.saved.GTID
	related, lacking := s.executed.Intersects(saved), "it lacks "+brief(saved.Without(s.executed))
	if s.log.server.MariaDB && saved.IsMariaDB() {
		related, lacking = s.sharesWriter(), fmt.Sprintf("it is at %s, and the position at %s", brief(s.executed), brief(saved))
	}
	if related {
		return unusable(Behind, "the server is behind the saved position: %s", lacking)
	}
	return unusable(Foreign, "the server shares no history with the saved GTID set %s", brief(saved))
}

// sharesWriter reports whether a MariaDB server has had transactions from a server that the position names.
func (s *search) sharesWriter() bool {
	return slices.ContainsFunc(s.saved.GTID.Heads(), func(head position.GTID) bool {
		return lastOfWriter(s.logged, head) != 0 || lastOfWriter(s.applied, head) != 0
	})
}

// lastOfWriter gives the number that a list of MariaDB GTIDs has for the domain and server of g, or 0.
func lastOfWriter(list string, g position.GTID) uint64 {
	_, rest, _ := strings.Cut(","+list, fmt.Sprintf(",%d-%d-", g.Domain, g.ServerID))
	last, _, _ := strings.Cut(rest, ",")
	return number(last)
}

// byMariaDBGTID looks for the last transaction of each domain, since a number alone proves no shared history.
// Where domains are interleaved differently here, the position is that of the earliest, and the rest repeat.
func (s *search) byMariaDBGTID(ctx context.Context) (Location, error) {
	c, err := s.cursorBefore(ctx)
	if err != nil {
		return Location{}, err
	}
	if c == nil {
		return s.missingOnMariaDB(), nil
	}
	defer c.close()
	if err := c.walkFromHead(ctx, c.at, position.GTIDSet{}, nil); err != nil {
		return Location{}, err
	}
	awaited := s.awaitedHeads(c.head.previous)
	var resume position.Position
	err = c.walk(ctx, s.files.end(), func(tx *transaction) bool {
		if len(awaited) > 0 && s.isOwnWrite(tx.gtid) {
			return true
		}
		head, repeats := awaited[tx.gtid.Domain]
		if tx.gtid == head {
			s.met(tx)
		}
		// A server that was restored from a dump taken at the position starts its log just after it.
		follows := repeats && tx.gtid.ServerID == head.ServerID && tx.gtid.Number == head.Number+1 && !hasDomain(c.gtids.Set(), head.Domain)
		if tx.gtid == head || follows {
			delete(awaited, head.Domain)
		}
		if (!repeats || follows) && resume.IsZero() {
			resume = c.position()
		}
		return len(awaited) > 0 || resume.IsZero()
	})
	switch {
	case err != nil:
		return Location{}, err
	case len(awaited) > 0:
		return s.missingOnMariaDB(), nil
	case resume.IsZero():
		resume = c.position()
	}
	return foundByGTID(resume), nil
}

func hasDomain(set position.GTIDSet, domain uint32) bool {
	return slices.ContainsFunc(set.Heads(), func(head position.GTID) bool { return head.Domain == domain })
}

// awaitedHeads gives, by domain, the position's transactions that must turn up in the log after those of the earlier files.
func (s *search) awaitedHeads(previous position.GTIDSet) map[uint32]position.GTID {
	awaited := map[uint32]position.GTID{}
	for _, head := range s.saved.GTID.Heads() {
		restoredAt := lastOfWriter(s.applied, head) == head.Number && lastOfWriter(s.logged, head) == 0
		if !restoredAt && !slices.Contains(previous.Heads(), head) {
			awaited[head.Domain] = head
		}
	}
	return awaited
}

func (s *search) missingOnMariaDB() Location {
	if !s.sharesWriter() || !s.executed.Contains(s.saved.GTID) {
		return s.notContained()
	}
	// A replica that was promoted while it lagged has used the missing numbers for writes of its own.
	for _, head := range s.saved.GTID.Heads() {
		if max(lastOfWriter(s.logged, head), lastOfWriter(s.applied, head)) < head.Number {
			return unusable(Behind, "the server is behind the saved position: it never received the transaction %s", head)
		}
	}
	return unusable(Purged, "the server has purged, or never logged, the transactions that follow %s", brief(s.saved.GTID))
}
