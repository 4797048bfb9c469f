package emit

import (
	"tap-mysql/internal/merge"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/step"
)

// isMerged reports whether the stream's feeds are members. It needs the lock. Other jobs may fill such a stream too, so
// it never gets ACTIVATE_VERSION.
func (s *Stream) isMerged() bool { return s.feeds[0].Spec.Member.IsSet() }

// noteRecords comes before records are written. Members go on writing while another is announced, and the lock keeps their
// first records from slipping in ahead of a SCHEMA that was sent because there were none.
func (s *Stream) noteRecords() {
	if !s.hasRecords.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hasRecords.Store(true)
	}
}

// Unite settles one SCHEMA for the members of each stream that are about to be announced, and for those that are running.
// It stops the feeds whose offers do not fit. Only one goroutine at a time may unite and announce.
func Unite(offers map[*Feed]merge.Offer) {
	isUnited := map[*Stream]bool{}
	for f := range offers {
		if !isUnited[f.Stream] {
			isUnited[f.Stream] = true
			f.Stream.unite(offers)
		}
	}
}

func (s *Stream) unite(fresh map[*Feed]merge.Offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var feeds []*Feed
	var offers []merge.Offer
	for _, f := range s.feeds {
		offer, isFresh := fresh[f]
		if !isFresh {
			offer = merge.Offer{Table: f.Spec.Table, Schema: f.schema, Claim: merge.Running}
		}
		if f.schema = offer.Schema; f.schema != nil && f.Stopped() == nil {
			feeds, offers = append(feeds, f), append(offers, offer)
		} else {
			f.schema = nil
		}
	}
	var refusals []error
	s.united, refusals = merge.Unite(s.schema, offers)
	for i, f := range feeds {
		_ = f.Stop(refusals[i]) // It concerns this feed alone.
	}
}

// SchemaFor gives the SCHEMA under which the feed's records go, given the one that it needs. Once a stream has been
// united, that is the target's if it serves, and else the united one.
func (f *Feed) SchemaFor(own *singer.Schema) *singer.Schema {
	s := f.Stream
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.united == nil || own == nil:
		return own
	case s.schema != nil && s.schema != s.united && merge.Covers(s.schema, own):
		return s.schema
	}
	return s.united
}

// IsVersioned reports whether the feed's records carry its version. Each member has versions of its own, and some targets
// drop or set aside a record whose version is not the stream's highest, so only one that knows of members is given them.
func (f *Feed) IsVersioned() bool {
	return !f.Spec.Member.IsSet() || f.Stream.output.run.RetiresMembers()
}

// recordVersion gives 0 for none.
func (f *Feed) recordVersion() int64 {
	if !f.IsVersioned() {
		return 0
	}
	return f.Bookmark().Version
}

// CanRetire reports whether a copy can tell the target to retire the rows that it lacks.
func (f *Feed) CanRetire() bool { return f.Stream.output.run.ActivateVersion && f.IsVersioned() }

func (f *Feed) activateMember(version int64) error {
	m := f.Spec.Member
	activation := &singer.MemberActivation{Stream: m.Stream, Version: version, Member: singer.MemberOf(m.SourceName, m.Table)}
	err := f.Stream.output.writer.ActivateMember(activation)
	if err == nil {
		f.Apply(step.AwaitHint(activation.Receipt()))
	}
	return err
}
