package settings

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"

	"tap-mysql/internal/textfile"
)

// tidy brings a value to the form that the schema asks for, where its meaning is plain. It gives nil for a
// value that stands for "unset", and leaves the rest for validation to name.
func (s *setting) tidy(path string, value any, unknown *textfile.Complaints) any {
	switch value := value.(type) {
	case string:
		return s.tidyText(path, value, unknown)
	case json.Number:
		return s.tidyNumber(value)
	case []any:
		return s.tidyArray(path, value, unknown)
	case map[string]any:
		if s.Properties == nil && s.Entries == nil {
			return value
		}
		if s.Entries != nil {
			value = s.Entries.rejoin(value)
		}
		if object := s.tidyObject(path+".", value, unknown); len(object) > 0 {
			return object
		}
		return nil
	}
	return value
}

func (s *setting) tidyObject(prefix string, object map[string]any, unknown *textfile.Complaints) map[string]any {
	tidied := map[string]any{}
	for _, key := range sortedKeys(object) {
		value := object[key]
		// Meltano's spelling of a nested setting, "ssh_tunnel.host".
		if head, rest, dotted := strings.Cut(key, "."); dotted && s.Entries == nil && s.property(head) != nil &&
			s.property(head).Properties != nil {
			key, value = head, map[string]any{rest: value}
		}
		member := s.property(key)
		if member == nil {
			if s.mayConcernMask(object, key) {
				tidied[key] = value
			} else if unknown.Admit() {
				slog.Warn(fmt.Sprintf("config: unknown key %.200q is ignored; %s", prefix+key, s.adviseOn(key)))
			}
		} else if tidy := member.tidy(prefix+key, value, unknown); tidy != nil {
			merge(tidied, map[string]any{key: tidy})
		} else if member.IsStrict {
			merge(tidied, map[string]any{key: keepStrict(value)})
		}
	}
	return tidied
}

// rejoin undoes Meltano's splitting of keys at dots, which turns the stream "a.b" into {"a": {"b": {...}}}.
// An object under a key that is no option can only be the rest of a name.
func (s *setting) rejoin(entries map[string]any) map[string]any {
	joined := map[string]any{}
	for name, entry := range entries {
		options, isObject := entry.(map[string]any)
		if !isObject || len(options) == 0 && joined[name] == nil {
			joined[name] = entry
		}
		for key, option := range options {
			if _, nested := option.(map[string]any); nested && s.property(key) == nil {
				merge(joined, s.rejoin(map[string]any{name + "." + key: option}))
			} else {
				merge(joined, map[string]any{name: map[string]any{key: option}})
			}
		}
	}
	return joined
}

func (s *setting) adviseOn(unknown string) string {
	if s == root() {
		switch unknown {
		case "username":
			return `did you mean "user"?`
		case "replication_method":
			return `did you mean "default_replication_method"?`
		case "replication_key", "where", "merge_into":
			return `it belongs to a stream under "streams"`
		}
	}
	return textfile.Suggest(unknown, s.names(), "tap-mysql --about lists the settings")
}

func (s *setting) tidyArray(path string, array []any, unknown *textfile.Complaints) any {
	if s.Items == nil {
		return array
	}
	tidied := []any{}
	for _, item := range array {
		if item == "" && s.Items.Secret {
			tidied = append(tidied, item) // A command's argument may be empty.
		} else if item = s.Items.tidy(path, item, unknown); item != nil {
			tidied = append(tidied, item)
		}
	}
	return tidied
}

func (s *setting) tidyText(path, text string, unknown *textfile.Complaints) any {
	trimmed := strings.TrimSpace(text)
	switch {
	case s.Secret && s.is("string") && text != "":
		return text // A space may be part of a password.
	case trimmed == "":
		return nil
	case s.is("array") && trimmed[0] == '[', s.is("object"):
		if parsed := parseJSON([]byte(trimmed)); parsed != nil {
			if _, stillText := parsed.(string); !stillText {
				return s.tidy(path, parsed, unknown)
			}
		}
	case s.is("array") && !s.is("string"):
		return []any{trimmed}
	case s.is("boolean"):
		if flag, ok := textfile.Boolean(trimmed); ok {
			return flag
		}
	case s.is("integer"), s.is("number"):
		if number, ok := parseJSON([]byte(trimmed)).(json.Number); ok {
			return s.tidyNumber(number)
		}
	}
	for _, choice := range s.Enum {
		if strings.EqualFold(strings.ReplaceAll(choice, "-", "_"), strings.ReplaceAll(trimmed, "-", "_")) {
			return choice
		}
	}
	return trimmed
}

func (s *setting) tidyNumber(number json.Number) any {
	if flag, ok := textfile.Boolean(number.String()); ok && s.is("boolean") {
		return flag
	}
	if s.is("string") {
		return number.String()
	}
	// Through a float, so that 5e7 and 3306.0 are integers and a huge exponent costs the validator nothing.
	float, err := number.Float64()
	if err != nil {
		float = math.Copysign(math.MaxFloat64, float)
	}
	return json.Number(strconv.FormatFloat(float, 'f', -1, 64))
}
