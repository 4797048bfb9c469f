package bookmarks

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/spec"
)

// storedSplit is a memo.Split and a memo.Owed as JSON.
type storedSplit struct {
	// Part is [split, number, count, sequence key, server], with forLake as a sixth if it is for one, and after a merge [split].
	Part []string `json:"split"`
	// Shares holds [[number], after, last] for each range, or [[number, sealed ranges], null, null].
	Shares         [][]keyset.Key   `json:"split_ranges"`
	OwedPosition   storedPosition   `json:"owed_position"`
	OwedDefinition storedDefinition `json:"owed_definition"`
}

const forLake = "lake"

func storeSplit(m *memo.Memo) (s storedSplit) {
	if p := m.Split.Part; p.IsSet() {
		s.Part = []string{p.Split, strconv.Itoa(p.Number), strconv.Itoa(p.Count), strconv.FormatInt(p.SequenceKey, 10), p.Server}
		if p.IsForLake {
			s.Part = append(s.Part, forLake)
		}
	} else if m.Split.IsMerged() {
		s.Part = []string{p.Split}
	}
	for _, share := range m.Split.Shares {
		owner := keyset.Key{strconv.Itoa(share.Part)}
		if share.Sealed != "" {
			owner = append(owner, share.Sealed)
		}
		for _, r := range share.Ranges {
			s.Shares = append(s.Shares, []keyset.Key{owner, r.After, r.Last})
		}
	}
	if m.Owed != nil {
		s.OwedPosition, s.OwedDefinition = storePosition(m.Owed.From), storeDefinition(m.Owed.Definition.WithLabelsHidden(m.Columns.Private))
	}
	return s
}

func (s *storedSplit) loadSplit(b *Bookmark) (err error) {
	split := &b.Memo.Split
	if split.Part, err = loadPart(s.Part); err != nil || s.Part != nil && b.Copy == nil {
		return damaged("split")
	}
	if split.Part.IsSet() != (len(s.Shares) > 0) {
		return damaged("split_ranges")
	}
	for _, stored := range s.Shares {
		share, ok := loadShare(stored, split.Part.Count, len(b.Copy.Key))
		switch last := len(split.Shares) - 1; {
		case !ok, last >= 0 && share.Part < split.Shares[last].Part:
			return damaged("split_ranges")
		case last >= 0 && share.Part == split.Shares[last].Part:
			split.Shares[last].Ranges = append(split.Shares[last].Ranges, share.Ranges...)
		default:
			split.Shares = append(split.Shares, share)
		}
	}
	return s.loadOwed(&b.Memo)
}

func loadPart(stored []string) (spec.Part, error) {
	switch len(stored) {
	case 0:
		return spec.Part{}, nil
	case 1:
		return spec.Part{Split: stored[0]}, nil
	case 5, 6:
		number, numberErr := strconv.Atoi(stored[1])
		count, countErr := strconv.Atoi(stored[2])
		key, keyErr := strconv.ParseInt(stored[3], 10, 64)
		part := spec.Part{Split: stored[0], Number: number, Count: count, SequenceKey: key, Server: stored[4], IsForLake: len(stored) == 6}
		if part.Split != "" && 1 <= number && number <= count && count <= spec.MostParts && (!part.IsForLake || stored[5] == forLake) {
			return part, errors.Join(numberErr, countErr, keyErr)
		}
	}
	return spec.Part{}, errors.New("it names no part")
}

func loadShare(stored []keyset.Key, parts, keyColumns int) (share memo.Share, ok bool) {
	if len(stored) != 3 || len(stored[0]) == 0 || len(stored[1]) > keyColumns || len(stored[2]) > keyColumns {
		return share, false
	}
	number, err := strconv.Atoi(stored[0][0])
	share = memo.Share{Part: number, Ranges: []keyset.Range{{After: stored[1], Last: stored[2]}}}
	if len(stored[0]) > 1 {
		share.Sealed = stored[0][1]
	}
	return share, err == nil && 1 <= number && number <= parts
}

func (s *storedSplit) loadOwed(m *memo.Memo) (err error) {
	if s.OwedPosition == nil {
		return nil
	}
	m.Owed = new(memo.Owed)
	if m.Owed.From, err = s.OwedPosition.load(); err != nil {
		return damaged("owed_position")
	}
	if m.Owed.Definition, err = s.OwedDefinition.load(); err != nil || len(s.OwedDefinition) > mostColumns {
		return damaged("owed_definition")
	}
	return nil
}

// Part says which part of a split the state is. It gives the zero value for an ordinary state, and refuses a part that has been edited.
func (s *State) Part() (part spec.Part, err error) {
	for _, name := range s.Names() {
		if !bytes.Contains(s.bookmarks[name], []byte(`"split":[`)) {
			continue
		}
		switch b, err := s.Get(name); {
		case err != nil:
			return spec.Part{}, err
		case !b.Memo.Split.Part.IsSet():
		case part.IsSet() && part != b.Memo.Split.Part:
			return spec.Part{}, fault.Input("the bookmark of %s belongs to another part than those before it; "+
				"keep each part's state apart, and join them with `tap-mysql state merge`", name)
		case b.Edits != Edits{} || b.Resync || !b.Memo.LogTime.At.IsZero():
			return spec.Part{}, fault.Input("the bookmark of %s was edited in %s of a split; undo that, and edit the state that `tap-mysql state merge` prints",
				name, b.Memo.Split.Part)
		default:
			part = b.Memo.Split.Part
		}
	}
	return part, nil
}

// describeSplit says how far a copy has come that is, or was, in a split.
func (b *Bookmark) describeSplit() string {
	split, left := &b.Memo.Split, "under way"
	switch count := len(b.Copy.Ranges); {
	case split.Part.IsSet() && !slices.ContainsFunc(split.Shares, func(s memo.Share) bool { return s.Part == split.Part.Number }):
		left = "no share"
	case count == 0:
		left = "all ranges read"
	case b.Memo.Columns.SealedRanges != "":
	case count == 1:
		left = "1 range left"
	default:
		left = fmt.Sprintf("%d ranges left", count)
	}
	if split.IsMerged() {
		return "merged, " + left
	}
	return split.Part.String() + ", " + left
}
