package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/textfile"
)

const envPrefix = "TAP_MYSQL_"

// The limits on a config file. It is held decoded, and a value then takes hundreds of bytes.
const (
	MaxBytes  = 16 << 20
	maxValues = 500_000
)

// Values is a config that is being put together from files and the environment.
type Values map[string]any

// AddJSON lays a JSON object over the values.
func (v Values) AddJSON(data []byte) error {
	// A string may hold a comma list or JSON, so what is in strings counts too.
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxValues {
		return fmt.Errorf("it holds more than the limit of %d values; check that it is the right file, or name the tables with globs", maxValues)
	}
	object, ok := parseJSON(data).(map[string]any)
	if !ok {
		return errors.New(`it does not hold a JSON object; write the settings as {"host": "...", "user": "..."}`)
	}
	v.add(object)
	return nil
}

// AddEnvironment lays the TAP_MYSQL_* variables among "NAME=value" pairs over the values.
func (v Values) AddEnvironment(environment []string) {
	paths := map[string]string{}
	for _, name := range root().names() {
		paths[envName(name)] = name
	}
	for _, leaf := range root().leaves() {
		paths[envName(leaf.Name)] = leaf.Name
	}
	found := map[string]any{}
	for _, pair := range environment {
		name, text, _ := strings.Cut(pair, "=")
		if path, known := paths[name]; known {
			found[path] = text
		} else {
			warnIfMistyped(name)
		}
	}
	v.add(found)
}

// AddDefaults lays a JSON object, which may be nil, under the values. An object that they lack stays absent.
func (v Values) AddDefaults(data []byte) {
	defaults, _ := parseJSON(data).(map[string]any)
	fill(v, defaults)
}

func fill(object, defaults map[string]any) {
	for key, value := range defaults {
		if nested, isObject := value.(map[string]any); isObject {
			if into, isSet := object[key].(map[string]any); isSet {
				fill(into, nested)
			}
		} else if _, isSet := object[key]; !isSet {
			object[key] = value
		}
	}
}

func (v Values) add(object map[string]any) {
	var unknown textfile.Complaints
	merge(v, root().tidyObject("", object, &unknown))
	unknown.Close("config: %d more unknown keys are ignored")
}

func envName(path string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(path, ".", "_"))
}

// warnIfMistyped passes over names that resemble no setting, and Meltano's extras such as TAP_MYSQL__SELECT.
func warnIfMistyped(variable string) {
	key, ours := strings.CutPrefix(variable, envPrefix)
	if nearest := textfile.Nearest(key, root().names()); ours && nearest != "" && !strings.HasPrefix(key, "_") {
		slog.Warn(fmt.Sprintf("config: unknown variable %s is ignored; did you mean %s?", variable, envName(nearest)))
	}
}

// Decode checks the values against the schema, adds its defaults, and fills a struct with JSON tags.
func (v Values) Decode(into any) error {
	if err := v.checkUnsupported(); err != nil {
		return err
	}
	if err := root().refuseUnknown("", v); err != nil {
		return err
	}
	if err := validate(v); err != nil {
		return err
	}
	root().addDefaults(v)
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (v Values) checkUnsupported() error {
	for _, s := range root().Properties {
		if s.WhenSet == "" || isOff(v[s.Name]) {
			continue
		}
		switch s.WhenSet {
		case "refuse":
			return fmt.Errorf("%s is not supported. %s", s.Name, s.Description)
		case "warn":
			slog.Warn(fmt.Sprintf("config: %s is ignored. %s", s.Name, s.Description))
		}
	}
	return nil
}

func isOff(value any) bool {
	text := fmt.Sprint(value)
	on, isBoolean := textfile.Boolean(text)
	return value == nil || isBoolean && !on || slices.Contains([]string{"map[]", "{}", "[]", "null"}, text)
}

// addDefaults leaves an absent object absent, since batch_config acts by being there.
func (s *setting) addDefaults(object map[string]any) {
	for _, p := range s.Properties {
		if nested, ok := object[p.Name].(map[string]any); ok {
			p.addDefaults(nested)
		} else if _, set := object[p.Name]; !set && p.Default != nil {
			object[p.Name] = p.Default
		}
	}
}

// merge joins objects key by key, so that a file of secrets can complete ssh_tunnel.
func merge(into, from map[string]any) {
	for key, value := range from {
		older, wasObject := into[key].(map[string]any)
		if newer, isObject := value.(map[string]any); wasObject && isObject {
			merge(older, newer)
		} else {
			into[key] = value
		}
	}
}

// parseJSON keeps numbers exact, and gives nil for text that is not JSON.
func parseJSON(data []byte) any {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !json.Valid(data) || decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

func sortedKeys(object map[string]any) []string { return slices.Sorted(maps.Keys(object)) }
