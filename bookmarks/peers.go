package bookmarks

import (
	"encoding/json"
	"regexp"
	"strconv"

	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
)

// peerKeys are the keys that the Python taps write and this one does not. A merge of states brings them back.
var peerKeys = []string{
	"initial_full_table_complete", "initial_binlog_complete", "last_pk_fetched", "max_pk_values",
	"starting_replication_value", "replication_key_signpost", "progress_markers",
}

// adopt completes a bookmark that a Python tap or a person wrote.
func (b *Bookmark) adopt(raw json.RawMessage, hasOurFormat bool) error {
	var peer struct {
		Complete    flag                       `json:"initial_full_table_complete"`
		LastFetched map[string]json.RawMessage `json:"last_pk_fetched"`
		MaxValues   map[string]json.RawMessage `json:"max_pk_values"`
	}
	if err := json.Unmarshal(raw, &peer); err != nil {
		return describeJSONError(err)
	}
	copying := !hasOurFormat && len(peer.LastFetched)+len(peer.MaxValues) > 0
	if copying {
		b.Copy = &Copy{}
	}
	if !hasOurFormat && (b.Version != 0 || copying || bool(peer.Complete)) {
		b.Peer = &Peer{LastFetched: peer.LastFetched}
		b.Position.GTID = beforeLastTransaction(b.Position)
	} else if !b.Position.IsZero() {
		b.editPosition(true, true)
	}
	b.Key.Known = b.Key.Value != nil
	// A peer's interrupted FULL_TABLE copy does not save the version that its rows carry.
	b.Unversioned = b.Version == 0 || !copying
	switch {
	case b.SyncedMethod != "":
	case !b.Position.IsZero():
		b.SyncedMethod = spec.LogBased
	case b.Key.Known:
		b.SyncedMethod = spec.Incremental
	case copying || bool(peer.Complete):
		b.SyncedMethod = spec.FullTable
	}
	return nil
}

var oneTransaction = regexp.MustCompile(`^([0-9a-f-]{36}):([0-9]+)$`)

// beforeLastTransaction turns the GTID of the transaction that a peer had begun to read into the set before it.
func beforeLastTransaction(p position.Position) position.GTIDSet {
	match := oneTransaction.FindStringSubmatch(p.GTID.String())
	if match == nil {
		return p.GTID
	}
	number, _ := strconv.ParseUint(match[2], 10, 64)
	set, err := position.ParseGTIDSet(match[1] + ":1-" + strconv.FormatUint(number-1, 10))
	if err != nil {
		return position.GTIDSet{}
	}
	return set
}
