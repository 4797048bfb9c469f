package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"tap-mysql/tests/oracle"
)

// State is a decoded Singer state. Its numbers are json.Number.
type State map[string]any

// Bookmark is one stream's part of a State. Changing it changes that State.
type Bookmark map[string]any

// ParseState decodes a state.
func ParseState(t testing.TB, data []byte) State {
	t.Helper()
	var state State
	if err := oracle.Decode(data, &state); err != nil {
		t.Fatalf("%v in state %.2000s", err, data)
	}
	return state
}

// Bookmark returns a stream's bookmark, or nil.
func (s State) Bookmark(stream string) Bookmark {
	bookmarks, _ := s["bookmarks"].(map[string]any)
	bookmark, _ := bookmarks[stream].(map[string]any)
	return bookmark
}

// Clone returns a copy that shares no object with s.
func (s State) Clone() State { return cloneObjects(s) }

func cloneObjects(object map[string]any) map[string]any {
	clone := maps.Clone(object)
	for key, value := range clone {
		if nested, ok := value.(map[string]any); ok {
			clone[key] = cloneObjects(nested)
		}
	}
	return clone
}

// Merge returns s with newer laid over it as Meltano does: objects unite, anything else is
// replaced, an absent key keeps its old value, and an object over a non-object is an error.
func (s State) Merge(newer State) (State, error) {
	merged := State{}
	maps.Copy(merged, s.Clone())
	return merged, mergeInto(merged, newer.Clone())
}

func mergeInto(stored, newer map[string]any) error {
	for key, value := range newer {
		object, isObject := value.(map[string]any)
		old, known := stored[key]
		if !isObject || !known {
			stored[key] = value
			continue
		}
		oldObject, wasObject := old.(map[string]any)
		if !wasObject && len(object) > 0 {
			return fmt.Errorf("merging an object into %s, which holds %v", key, old)
		}
		if err := mergeInto(oldObject, object); err != nil {
			return err
		}
	}
	return nil
}

// Text returns a key's value as text, and "" for null.
func (b Bookmark) Text(key string) string {
	if b[key] == nil {
		return ""
	}
	return fmt.Sprint(b[key])
}

// Warnings returns the standing warnings, less the two that say only what a loader which was not named may have made of
// right messages. The model destination has no column types and keeps every order, so they never concern it.
func (b Bookmark) Warnings() []string {
	return slices.DeleteFunc(b.AllWarnings(), func(warning string) bool {
		return strings.HasPrefix(warning, "in the destination, a column may be") || strings.HasPrefix(warning, "in the destination, older rows may")
	})
}

// AllWarnings returns every standing warning.
func (b Bookmark) AllWarnings() []string {
	var warnings []string
	list, _ := b["warnings"].([]any)
	for _, warning := range list {
		warnings = append(warnings, fmt.Sprint(warning))
	}
	return warnings
}
