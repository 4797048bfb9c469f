package runner

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"strings"

	"tap-mysql/internal/singer"
)

type object = map[string]json.RawMessage

// state is a Singer state, taken apart only as far as its bookmarks.
type state struct {
	// bookmarks is nil if the state has no such key.
	others, bookmarks object
}

// parseState also takes a whole STATE message.
func parseState(line []byte) (s state, ok bool) {
	if json.Unmarshal(line, &s.others) != nil {
		return s, false
	}
	if string(s.others["type"]) == `"STATE"` && s.others["bookmarks"] == nil {
		return parseState(s.others["value"])
	}
	if bookmarks, has := s.others["bookmarks"]; has && json.Unmarshal(bookmarks, &s.bookmarks) != nil {
		return s, false
	}
	delete(s.others, "bookmarks")
	return s, true
}

func (s state) clone() state { return state{maps.Clone(s.others), maps.Clone(s.bookmarks)} }

// encode gives the state on one line.
func (s state) encode() []byte {
	whole := maps.Clone(s.others)
	whole["bookmarks"] = compact(s.bookmarks)
	return compact(whole)
}

func compact(members object) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(members) // Each member has been parsed.
	return bytes.TrimSpace(line.Bytes())
}

// digestOf is the same for a bookmark however a target spells it, and whichever receipts of hints it has taken out.
func digestOf(bookmark json.RawMessage) [sha256.Size]byte {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(bookmark))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It has been parsed.
	if members, isObject := value.(map[string]any); isObject {
		delete(members, singer.UnconfirmedHints)
	}
	canonical, _ := json.Marshal(withDoubles(value)) // It came from JSON.
	return sha256.Sum256(canonical)
}

// withDoubles reads fractions as Python does. Only the bookmarks of other taps have any.
func withDoubles(value any) any {
	switch value := value.(type) {
	case json.Number:
		if double, err := value.Float64(); err == nil && strings.ContainsAny(string(value), ".eE") {
			return double
		}
	case []any:
		for i := range value {
			value[i] = withDoubles(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = withDoubles(value[key])
		}
	}
	return value
}
