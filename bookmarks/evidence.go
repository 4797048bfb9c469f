package bookmarks

import "tap-mysql/internal/position"

// evidence is [node, witnesses] of a position. It has a key of its own, since a reader of the first format
// refuses a storedPosition of more parts. Without it, a position's GTIDs are checked only by their time.
type evidence []string

func storeEvidence(p position.Position) evidence {
	if p.Node == "" && p.Witnesses == "" {
		return nil
	}
	return evidence{p.Node, p.Witnesses}
}

func (e evidence) loadInto(p *position.Position) {
	if len(e) >= 2 {
		p.Node, p.Witnesses = e[0], e[1]
	}
}
