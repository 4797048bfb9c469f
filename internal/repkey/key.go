// Package repkey does the arithmetic of a replication key: its values in the state, in time and in queries.
// It does no I/O.
//
// A token is a value in the printable form that package value gives it. A nil token stands for no value.
package repkey

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Key is a stream's replication key. A nil Key is that of a stream which has none.
type Key struct {
	Column *table.Column
	// compare is nil for a column that only the server can order.
	compare keyset.Comparison
}

// New gives the key on a column.
func New(column *table.Column) *Key {
	return &Key{Column: column, compare: keyset.ComparisonFor(column)}
}

// IsTime reports whether the key holds points in time.
func (k *Key) IsTime() bool { return k != nil && k.Column.IsPointInTime() }

// IsOrdered reports whether Compare may be called. Only the server can order text and bytes.
func (k *Key) IsOrdered() bool { return k != nil && k.compare != nil }

// Compare orders two tokens. No value comes before any.
func (k *Key) Compare(a, b []byte) int {
	if a == nil || b == nil {
		return len(a) - len(b)
	}
	return k.compare(a, b)
}

// Higher gives the higher of two tokens. For a key that only the server can order, that is the second if there is one.
func (k *Key) Higher(a, b []byte) []byte {
	if b == nil || k.IsOrdered() && k.Compare(a, b) >= 0 {
		return a
	}
	return b
}

// Token reads a value of the state. It gives nil if there is none, or no key.
func (k *Key) Token(saved json.RawMessage) []byte {
	if k == nil || saved == nil {
		return nil
	}
	token, err := value.TokenOf(k.Column, saved)
	if err != nil {
		return nil
	}
	return []byte(token)
}

// StateValue writes a token for the state: times as records have them, and no number with a fraction.
func (k *Key) StateValue(token []byte) json.RawMessage {
	switch {
	case token == nil:
		return nil
	case k.IsTime():
		day, clock, hasClock := strings.Cut(string(token), " ")
		if !hasClock {
			clock = "00:00:00"
		}
		return singer.Quote(day + "T" + strings.TrimSuffix(clock, ".000000") + "+00:00")
	case k.Column.IsInteger(), k.Column.Type == "year", k.Column.Type == "bit":
		return bytes.Clone(token)
	case k.Column.Charset == "":
		return singer.Quote(strings.TrimPrefix(string(token), "0x"))
	}
	return singer.Quote(string(value.TokenText(k.Column, token)))
}

// Raises reports whether a token can take the place of a saved value. For a key that only the server can order,
// the caller has had the server check that it is not lower.
func (k *Key) Raises(saved json.RawMessage, token []byte) bool {
	if _, isValid := k.parse(token); token == nil || k.IsTime() && !isValid {
		return false
	}
	return !k.IsOrdered() || k.Compare(token, k.Token(saved)) > 0
}

// Highest keeps the highest of the tokens that it is shown, without allocating for each.
type Highest struct {
	key   *Key
	token []byte
	// limit is nil, or the token above which a time is still to come.
	limit []byte
}

// Highest gives one that has seen nothing. The key must be ordered.
func (k *Key) Highest() *Highest { return &Highest{key: k} }

// IgnoreAfter has times that lie well after a moment passed over from now on.
func (h *Highest) IgnoreAfter(now time.Time, zone time.Duration) {
	if h.key.IsTime() {
		h.limit = h.key.At(now.Add(time.Second), zone)
	}
}

// Note takes in a token, which may be nil. It reports false for a time that is passed over.
func (h *Highest) Note(token []byte) bool {
	if h.key.Compare(token, h.token) <= 0 {
		return true
	}
	if h.limit != nil && h.key.Compare(token, h.limit) > 0 {
		return false
	}
	h.token = append(h.token[:0], token...)
	return true
}

// Token gives the highest so far, or nil. A nil Highest has none.
func (h *Highest) Token() []byte {
	if h == nil {
		return nil
	}
	return bytes.Clone(h.token)
}
