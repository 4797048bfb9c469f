package repkey

import "bytes"

// Proof tells which of the log's changes a spell of key queries has delivered. It is shown the changes in the log's order.
//
// A change was delivered if the first query after it started at or below its key. The first query of the spell
// started at a known value. Each later one started at or below the key of some row that was there before the change:
// a row that the first query could see, or one that an earlier transaction of the log wrote. So a change was
// delivered if its key is at least the floor, which is the highest of all those.
type Proof struct {
	key *Key
	// floor holds for the current transaction, and rising includes that transaction's own keys.
	floor, rising []byte
	// isPastFirst is true once the changes are those that came after the first query had begun.
	isPastFirst bool
}

// NewProof starts with the changes before the spell's first query, which started at from. The key must be ordered.
func (k *Key) NewProof(from []byte) *Proof {
	return &Proof{key: k, floor: from, rising: bytes.Clone(from)}
}

// PassFirstQuery notes that the following changes came after the first query, which saw no key above highest.
func (p *Proof) PassFirstQuery(highest []byte) {
	p.isPastFirst = true
	p.Raise(highest)
	p.NextTransaction()
}

// IsPastFirstQuery reports whether PassFirstQuery has been called.
func (p *Proof) IsPastFirstQuery() bool { return p.isPastFirst }

// NextTransaction notes that the changes so far were committed before the next ones.
func (p *Proof) NextTransaction() { p.floor = bytes.Clone(p.rising) }

// Raise notes that queries after the current transaction may have started as high as the token.
func (p *Proof) Raise(token []byte) {
	if p.isPastFirst && p.key.Compare(token, p.rising) > 0 {
		p.rising = append(p.rising[:0], token...)
	}
}

// Covers reports whether a row to which the current transaction gave this key was delivered.
func (p *Proof) Covers(token []byte) bool { return p.key.Compare(token, p.floor) >= 0 }

// Floor gives the value from which a new Proof can take over after the current transaction.
func (p *Proof) Floor() []byte { return bytes.Clone(p.rising) }
