package oracle

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Protocol checks, over one run, the rules that real targets and Meltano depend on.
type Protocol struct {
	// Follow allows STATE before the first record.
	Follow bool

	declared   map[string]bool
	sawRecord  bool
	earlyState bool
}

// Check takes the run's next message.
func (p *Protocol) Check(m Message) error {
	if p.earlyState {
		return errors.New("a STATE came before the first RECORD and was not the final message")
	}
	switch m.Type {
	case TypeSchema:
		if m.KeyProperties == nil {
			return errors.New("SCHEMA without key_properties")
		}
		if p.declared == nil {
			p.declared = map[string]bool{}
		}
		p.declared[m.Stream] = true
		return nil
	case TypeState:
		p.earlyState = !p.sawRecord && !p.Follow
		return checkState(m.Value)
	case TypeRecord, TypeBatch:
		p.sawRecord = true
	}
	if !p.declared[m.Stream] {
		return fmt.Errorf("%s for %s before its SCHEMA", m.Type, m.Stream)
	}
	return nil
}

func checkState(value json.RawMessage) error {
	var state struct {
		Bookmarks map[string]map[string]any `json:"bookmarks"`
	}
	if err := Decode(value, &state); err != nil {
		return fmt.Errorf("STATE: %w", err)
	}
	for stream, bookmark := range state.Bookmarks {
		if bookmark["state_version"] == nil {
			continue // Another tap's bookmark, passing through.
		}
		for key, value := range bookmark {
			if _, isObject := value.(map[string]any); isObject {
				return fmt.Errorf("bookmark %s: %s is an object, which Meltano's merge cannot clear", stream, key)
			}
			if hasFraction(value) {
				return fmt.Errorf("bookmark %s: %s holds a fractional number, which crashes SDK targets", stream, key)
			}
		}
	}
	return nil
}

func hasFraction(value any) bool {
	switch value := value.(type) {
	case json.Number:
		return strings.ContainsAny(string(value), ".eE")
	case []any:
		return slices.ContainsFunc(value, hasFraction)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasFraction)
	}
	return false
}
