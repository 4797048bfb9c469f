package binlog

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"tap-mysql/internal/position"
)

// Cluster says how a node of a MariaDB Galera cluster numbers its transactions. It is zero for any other server.
type Cluster struct {
	IsMember bool
	// SharesGTIDs is wsrep_gtid_mode: every node gives the cluster's transactions the same GTIDs.
	SharesGTIDs bool
	// Domain is that of those GTIDs. LocalDomain is that of the writes that the cluster does not replicate, such
	// as those to Aria tables.
	Domain, LocalDomain uint32
}

func clusterOf(values map[string]string) Cluster {
	if values["wsrep_on"] != "ON" || values["wsrep_provider"] == "none" {
		return Cluster{}
	}
	return Cluster{
		IsMember: true, SharesGTIDs: values["wsrep_gtid_mode"] == "ON",
		Domain: uint32(number(values["wsrep_gtid_domain_id"])), LocalDomain: uint32(number(values["gtid_domain_id"])),
	}
}

// Cluster describes the server's part in a Galera cluster.
func (l *Log) Cluster() Cluster { return l.settings.cluster }

// MixesDomains reports whether a node's own writes take numbers that the cluster will use again.
func (c Cluster) MixesDomains() bool { return c.SharesGTIDs && c.Domain == c.LocalDomain }

const memberPrefix = "galera-"

// nodeOf gives a Position's Node on MariaDB.
func nodeOf(address string, cluster Cluster) string {
	node := fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(address)))
	if cluster.IsMember {
		return memberPrefix + node
	}
	return node
}

// keepShared narrows a set that comes from another server to the GTIDs that mean the same on this node. It reports
// whether those are enough to go on from.
func (s *search) keepShared() bool {
	cluster, heads := s.log.settings.cluster, s.saved.GTID.Heads()
	shared := slices.DeleteFunc(slices.Clone(heads), func(head position.GTID) bool {
		// What a node applies as a replica keeps its GTIDs.
		isReplicated := lastOfWriter(s.applied, head) != 0
		return !isReplicated && (!cluster.SharesGTIDs || head.Domain != cluster.Domain)
	})
	// Only a member's other GTIDs are known to stand for nothing but its own writes.
	mayDrop := cluster.SharesGTIDs && (s.saved.Node == "" || strings.HasPrefix(s.saved.Node, memberPrefix))
	if len(shared) == 0 || len(shared) < len(heads) && !mayDrop {
		return false
	}
	s.saved.GTID, s.onOtherNode = setOf(shared), true
	return true
}

// isOwnWrite reports whether a GTID of this node's log has no bearing on the position if it comes before the
// position's last transaction. All nodes log the cluster's transactions in one order.
func (s *search) isOwnWrite(g position.GTID) bool {
	cluster := &s.log.settings.cluster
	return s.onOtherNode && cluster.SharesGTIDs && hasDomain(s.saved.GTID, cluster.Domain) && !hasDomain(s.saved.GTID, g.Domain)
}

func setOf(gtids []position.GTID) position.GTIDSet {
	var set position.Builder
	for _, g := range gtids {
		set.Add(g)
	}
	return set.Set()
}
